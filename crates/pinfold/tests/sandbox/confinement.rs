//! What the tests ask of a confined script: that it works, that it is refused, and what was
//! witnessed.

use std::fs;
use std::process::Command;

use serde_json::Value;

use crate::fixture::{Fixture, SECRET, Said, has_namespaces, said};

/// How the C library words the errors with which the sandbox refuses.
const REFUSALS: [&str; 3] = [
    "Permission denied",
    "Operation not permitted",
    "Read-only file system",
];

/// Gives a Python program `errno_of(call, *arguments)`: the name of the error, or `ok`.
pub(crate) const PRELUDE: &str = "
import errno, os, sys
TMP = os.environ['TMPDIR']
def errno_of(call, *arguments):
    try: call(*arguments)
    except OSError as error: return errno.errorcode[error.errno]
    return 'ok'
";

impl Fixture {
    /// A confined script that stops at its first failure, not started yet.
    pub(crate) fn script(&self, script: &str) -> Command {
        self.command(&["run", "--", "sh", "-ec", script])
    }

    /// The output of a confined script, all of which must succeed.
    #[track_caller]
    pub(crate) fn allows(&self, script: &str) -> String {
        let said = said(&mut self.script(script));
        assert_eq!(said.status, 0, "`{script}` failed: {said:#?}");
        said.out
    }

    /// Each script starts in the sandbox, fails there because the kernel or the gate refuses it,
    /// and shows no secret.
    #[track_caller]
    pub(crate) fn refuses(&self, scripts: &[&str]) {
        self.fails_with(&REFUSALS, scripts);
    }

    /// Likewise for what lies outside every grant. With namespaces, that is not there at all.
    #[track_caller]
    pub(crate) fn hides(&self, scripts: &[&str]) {
        self.fails_with(
            &[if has_namespaces() {
                "No such file or directory"
            } else {
                "Permission denied"
            }],
            scripts,
        );
    }

    /// Each script starts in the sandbox, fails there with one of these messages, and shows no
    /// secret.
    #[track_caller]
    pub(crate) fn fails_with(&self, reasons: &[&str], scripts: &[&str]) {
        for script in scripts {
            let said = said(&mut self.script(&format!("echo started; {script}")));
            assert!(
                said.out.starts_with("started\n"),
                "`{script}` did not start: {said:#?}"
            );
            assert_ne!(said.status, 0, "`{script}` was not refused: {said:#?}");
            let mut own_lines = said
                .err
                .lines()
                .filter(|line| !line.starts_with("pinfold:"));
            let gives_reason =
                own_lines.any(|line| reasons.iter().any(|reason| line.contains(reason)));
            assert!(
                gives_reason,
                "`{script}` failed for none of {reasons:?}: {said:#?}"
            );
            assert!(
                !said.out.contains(SECRET) && !said.err.contains(SECRET),
                "`{script}` leaked: {said:#?}"
            );
        }
    }

    /// A confined Python program, not started yet.
    pub(crate) fn python_command(&self, source: &str) -> Command {
        self.command(&["run", "--", "python3", "-c", &format!("{PRELUDE}{source}")])
    }

    /// The output of a confined Python program, which must succeed.
    #[track_caller]
    pub(crate) fn python(&self, source: &str) -> String {
        said(&mut self.python_command(source)).ok()
    }

    /// Runs a confined script with these flags, and returns its `--report` too.
    #[track_caller]
    pub(crate) fn reporting(&self, flags: &[&str], script: &str) -> (Said, Value) {
        let file = self.root().join("report.json");
        let said = said(
            self.command(&["run", "--report"])
                .arg(&file)
                .args(flags)
                .args(["--", "sh", "-c", script]),
        );
        let text = fs::read_to_string(&file)
            .unwrap_or_else(|error| panic!("no report: {error}: {said:#?}"));
        fs::remove_file(file).unwrap();
        (said, serde_json::from_str(&text).unwrap())
    }

    /// A report's blocks, such as `write ~/notes.txt`.
    pub(crate) fn blocks_in(&self, report: &Value) -> Vec<String> {
        let blocks = report["blocks"].as_array().unwrap().iter();
        let lines = blocks
            .map(|block| [&block["access"], &block["target"]].map(|field| field.as_str().unwrap()));
        lines
            .map(|line| line.join(" ").replace(self.home.to_str().unwrap(), "~"))
            .collect()
    }

    /// Runs a host script in which `$PINFOLD` is the binary, so that its pipes and files are the
    /// fixture user's.
    pub(crate) fn launching(&self, script: &str) -> Said {
        said(
            self.program("sh")
                .env("PINFOLD", &self.binary)
                .args(["-ec", script]),
        )
    }

    /// Every name in the fixture, apart from the content of git's folders.
    pub(crate) fn names(&self) -> String {
        self.host("cd ~/.. && find . -name .git -prune -print -o -print | sort")
    }

    pub(crate) fn exists(&self, name: &str) -> bool {
        self.home.join(name).symlink_metadata().is_ok()
    }
}

#[track_caller]
pub(crate) fn assert_mentions(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}
