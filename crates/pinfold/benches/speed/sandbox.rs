//! The sandbox beside bubblewrap and the unconfined command. Needs `bwrap`, `rg` and `cc`.

use std::ffi::OsString;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use crate::fixture::{Fixture, HOST, User};
use crate::timing::{medians, memory_row, row, time};

const GLOBS: &str =
    "env pem key p12 pfx jks keystore ppk asc kdbx tfstate ovpn secret token credentials";

const BUBBLEWRAP: [&str; 10] = [
    "/usr/bin/bwrap",
    "--unshare-all",
    "--ro-bind",
    "/",
    "/",
    "--dev",
    "/dev",
    "--proc",
    "/proc",
    "/bin/true",
];
/// A sandbox leaves the kernel some tearing down, which must not count against the next.
pub(crate) const SETTLING: Duration = Duration::from_millis(10);
pub(crate) const TIMER: &str = "timer";

pub(crate) struct Bench {
    pub(crate) fixture: Fixture,
    denies: String,
}

impl Bench {
    /// A repository with this many files, 100 to a folder, and a policy of 15 glob denies beside
    /// it.
    pub(crate) fn with_files(count: usize, content: &str) -> Self {
        let fixture = Fixture::empty(User::Same);
        fixture.host("git init -q");
        for index in 0..count {
            let folder = fixture
                .project
                .join(format!("tree/{}/{}", index / 2000, index / 100));
            if index % 100 == 0 {
                fs::create_dir_all(&folder).unwrap();
            }
            fs::write(folder.join(format!("file{index}.txt")), content).unwrap();
        }
        rustix::fs::sync();
        let globs: Vec<String> = GLOBS
            .split(' ')
            .map(|ending| format!("**/*.{ending}"))
            .collect();
        let denies = fixture.write(
            "denies.toml",
            &format!("version = 1\n[filesystem]\ndeny = {globs:?}"),
        );
        Self {
            fixture,
            denies: denies.to_str().unwrap().into(),
        }
    }

    fn bare(&self, words: &[&str]) -> Command {
        let mut command = self.fixture.program(words[0]);
        command.args(&words[1..]);
        command
    }

    fn confined(&self, with_denies: bool, words: &[&str]) -> Command {
        let policy: &[&str] = if with_denies {
            &["--policy", &self.denies]
        } else {
            &[]
        };
        self.fixture
            .command(&[&["run"], policy, &["--"], words].concat())
    }

    /// The bare command, the default sandbox, and the sandbox with read denies by name.
    fn contender(&self, index: usize, words: &[&str]) -> Command {
        if index == 0 {
            self.bare(words)
        } else {
            self.confined(index == 2, words)
        }
    }
}

pub(crate) fn launch() {
    let bench = Bench::with_files(200_000, "");
    let session = bench.fixture.session("bench");
    let [theirs, ours, with_denies, joining] = medians(300, |index| {
        std::thread::sleep(SETTLING);
        time(&mut match index {
            0 => bench.bare(&BUBBLEWRAP),
            3 => bench
                .fixture
                .command(&["run", "--session", session.1, "--", "/bin/true"]),
            _ => bench.contender(index, &["/bin/true"]),
        })
    });
    row("Launch", ours, ("bubblewrap", theirs), 0.6);
    row(
        "Launch, 15 glob denies, 200,000 files",
        with_denies,
        ("bubblewrap", theirs),
        0.7,
    );
    row("Joining a session", joining, ("bubblewrap", theirs), 0.7);
    memory_row(
        "Memory of an idle session daemon",
        peak_memory(&session.daemon().to_string()),
        5.0,
    );
}

pub(crate) fn work() {
    let bench = Bench::with_files(
        20_000,
        &"a line of text in a file of the usual kind\n".repeat(40),
    );
    let functions: String = (0..40)
        .map(|n| format!("int f{n}(char *s) {{ return printf(\"%s\", s) + atoi(s) * {n}; }}\n"))
        .collect();
    bench.fixture.write(
        "project/main.c",
        &format!("#include <stdio.h>\n#include <stdlib.h>\n{functions}int main() {{}}\n"),
    );
    let [bare, ours] = medians(60, |index| {
        time(&mut bench.contender(index, &["cc", "-O2", "main.c", "-o", "main"]))
    });
    row(
        "Compile and link one C file",
        ours,
        ("unconfined", bare),
        1.15,
    );

    let [bare, ours, with_denies] = medians(30, |index| {
        time(&mut bench.contender(index, &["rg", "-c", "usual", "tree"]))
    });
    row("`rg` over 20,000 files", ours, ("unconfined", bare), 1.25);
    row(
        "`rg` over 20,000 files, read denies by name",
        with_denies,
        ("unconfined", bare),
        2.2,
    );

    // Each copy is kept: a file system is slow to reuse what was just deleted, which would flatter
    // the ratio.
    let mut copies = 0;
    let [bare, ours] = medians(7, |index| {
        copies += 1;
        rustix::fs::sync();
        time(&mut bench.contender(index, &["cp", "-r", "tree", &format!("copy{copies}")]))
    });
    row("`cp -r` of 20,000 files", ours, ("unconfined", bare), 1.7);
    memory(&bench);
}

/// The peak resident sizes of the launcher and init, added up, after the gate has served a search.
fn memory(bench: &Bench) {
    let mut command = bench.confined(
        true,
        &["sh", "-c", "rg -c usual tree > /dev/null; echo done; cat"],
    );
    let mut launcher = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    BufReader::new(launcher.stdout.take().unwrap())
        .read_line(&mut String::new())
        .unwrap();
    let id = launcher.id().to_string();
    let children = fs::read_to_string(format!("/proc/{id}/task/{id}/children")).unwrap();
    memory_row(
        "Memory of Pinfold's processes",
        peak_memory(&id) + children.split_whitespace().map(peak_memory).sum::<f64>(),
        8.0,
    );
    launcher.wait().unwrap();
}

/// In MiB.
fn peak_memory(process: &str) -> f64 {
    let status = fs::read_to_string(format!("/proc/{}/status", process.trim())).unwrap();
    let peak = status.lines().find_map(|line| {
        line.strip_prefix("VmHWM:")?
            .trim_end_matches("kB")
            .trim()
            .parse::<f64>()
            .ok()
    });
    peak.unwrap() / 1024.0
}

/// The same on a host without user namespaces. Each launch is timed from inside such a host, by
/// this program.
pub(crate) fn landlock() {
    let bench = Bench::with_files(
        20_000,
        &"a line of text in a file of the usual kind\n".repeat(40),
    );
    let mut timer = Command::new("python3");
    timer
        .args(["-c", HOST, "namespaces"])
        .arg(std::env::current_exe().unwrap())
        .arg(TIMER);
    let mut timer = timer
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut answers = BufReader::new(timer.stdout.take().unwrap()).lines();
    let mut time_there = |command: Command| {
        let words: Vec<_> = [command.get_program()]
            .into_iter()
            .chain(command.get_args())
            .collect();
        let variables: Vec<_> = command.get_envs().collect();
        let order = serde_json::json!([words, variables, command.get_current_dir()]);
        writeln!(timer.stdin.as_ref().unwrap(), "{order}").unwrap();
        Duration::from_nanos(answers.next().unwrap().unwrap().parse().unwrap())
    };
    let [theirs, ours] = medians(300, |index| {
        std::thread::sleep(SETTLING);
        if index == 0 {
            time(&mut bench.bare(&BUBBLEWRAP))
        } else {
            time_there(bench.confined(false, &["/bin/true"]))
        }
    });
    row("Launch, Landlock mode", ours, ("bubblewrap", theirs), 0.7);
    let [bare, with_denies] = medians(30, |index| {
        time_there(bench.contender(index * 2, &["rg", "-c", "usual", "tree"]))
    });
    row(
        "`rg` over 20,000 files, read denies by name, Landlock mode",
        with_denies,
        ("unconfined", bare),
        2.2,
    );
    timer.wait().unwrap();
}

/// Times each command that standard input names.
pub(crate) fn serve_as_timer() {
    for order in std::io::stdin().lines() {
        let (words, variables, folder): (Vec<OsString>, Vec<(OsString, OsString)>, PathBuf) =
            serde_json::from_str(&order.unwrap()).unwrap();
        let mut command = Command::new(&words[0]);
        command
            .args(&words[1..])
            .env_clear()
            .envs(variables)
            .current_dir(folder)
            .stdin(Stdio::null());
        println!("{}", time(&mut command).as_nanos());
    }
}

/// Beside the sandboxes of other agents' tools, from the folder that `.ci/install-agents` fills.
pub(crate) fn peers() {
    let Some(folder) = std::env::var_os("PINFOLD_TEST_AGENTS").map(PathBuf::from) else {
        return;
    };
    let bench = Bench::with_files(20_000, "");
    let settings = r#"{"network": {"allowedDomains": [], "deniedDomains": []},
        "filesystem": {"denyRead": [], "allowWrite": ["."], "denyWrite": []}}"#;
    bench.fixture.write(".srt-settings.json", settings);
    let path = format!(
        "{0}/node_modules/.bin:{0}/node/bin:/usr/bin:/bin",
        folder.display()
    );
    let peers: [(&str, &[&str]); 2] = [
        ("sandbox-runtime", &["srt", "/bin/true"]),
        ("Codex's sandbox", &["codex", "sandbox", "--", "/bin/true"]),
    ];
    for (name, words) in peers
        .into_iter()
        .filter(|(_, words)| folder.join("node_modules/.bin").join(words[0]).exists())
    {
        let [theirs, ours] = medians(20, |index| {
            std::thread::sleep(SETTLING);
            time(
                if index == 0 {
                    bench.bare(words)
                } else {
                    bench.confined(false, &["/bin/true"])
                }
                .env("PATH", &path)
                .stderr(Stdio::null()),
            )
        });
        row("Launch", ours, (name, theirs), 1.0);
    }
}
