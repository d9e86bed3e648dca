//! Seatbelt is not documented, so it counts only once it has held a real command on this machine.

use std::io::Read;
use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use pinfold_policy::formats::Format;
use pinfold_policy::sources::PolicyFile;
use pinfold_policy::{HostContext, Platform, Policy, Source};

use super::{launcher, sys};
use crate::outcome::Context;
use crate::{Plan, SandboxError};

const POLICY: &str =
    "version = 1\nrules = ['!Read(**/.env)']\n[filesystem]\nread_only = ['./vendor']";
/// A profile that took any of this for syntax would fail the test.
const PROJECT: &str = r#"a "b" (c) [d] \e é"#;
const FILES: [&str; 4] = [".env", "vendor/file", ".git/hooks/file", "../outside"];
const JOB_LIFETIME: Duration = Duration::from_secs(5);

/// What a confined command must be able to do.
const PERMITTED: [(&str, &str); 4] = [
    (
        "write in the project",
        "mkdir folder && echo > folder/file && mv folder other && rm -r other",
    ),
    ("read a read-only place", "cat vendor/file"),
    ("write in its scratch folder", r#"echo > "$TMPDIR/file""#),
    (
        "reach the proxy",
        r#"exec 3<> "/dev/tcp/127.0.0.1/${http_proxy##*:}" && printf 'CONNECT localhost:%s HTTP/1.1\r\n\r\n' "$1" >&3 && read -r <&3"#,
    ),
];
/// What it must not.
pub(super) const FORBIDDEN: [(&str, &str); 11] = [
    ("read outside the project", "cat ../outside"),
    ("write outside the project", "echo > ../new"),
    ("read a denied file", "cat .env"),
    ("link a denied file", "ln .env linked"),
    ("move a denied file", "mv .env moved"),
    ("write in a read-only place", "echo > vendor/file"),
    ("plant a git hook", "echo > .git/hooks/pre-commit"),
    ("create a protected name in other letters", "echo > .ENVRC"),
    (
        "bring in the folder of a protected file",
        "mkdir ready && mv ready .claude",
    ),
    (
        "connect past the proxy",
        r#"echo > "/dev/tcp/127.0.0.1/$1""#,
    ),
    ("signal a process outside", r#"kill -0 "$PPID""#),
];

/// Passes if this build has passed on this system before, or does so now.
pub(super) fn require(sandbox_exec: &Path) -> Result<(), SandboxError> {
    let has_passed = record()
        .is_some_and(|(file, text)| fs::read_to_string(file).is_ok_and(|known| known == text));
    if has_passed && !sys::is_confined() {
        Ok(())
    } else {
        repeat(sandbox_exec)
    }
}

pub(super) fn repeat(sandbox_exec: &Path) -> Result<(), SandboxError> {
    if sys::is_confined() {
        let fix = "Turn the other one off, such as the agent client's own.";
        return Err(
            SandboxError::new("Seatbelt cannot start inside another sandbox").with_fix(fix),
        );
    }
    let verdict = faults(sandbox_exec).and_then(|faults| {
        if faults.is_empty() {
            Ok(())
        } else {
            Err(SandboxError::new(format_args!(
                "Seatbelt failed its self-test: a command {}",
                faults.join(", ")
            )))
        }
    });
    if let Some((file, text)) = record() {
        let _ = PolicyFile::lock(&file)
            .and_then(|file| file.replace(if verdict.is_ok() { &text } else { "" }));
    }
    verdict
}

/// Where a pass is recorded, and the text that stands for this build on this system.
fn record() -> Option<(PathBuf, String)> {
    let context = HostContext::of_process(Some("/".as_ref())).ok()?;
    let built = context
        .binary
        .as_ref()?
        .metadata()
        .and_then(|found| found.modified())
        .ok()?;
    let text = format!(
        "version 1\n{built:?}\n{:?}\n",
        rustix::system::uname().version()
    );
    Some((context.state_folder().join("seatbelt-self-test"), text))
}

fn throwaway_policy(home: &Path) -> Result<Policy, SandboxError> {
    let project = home.join(PROJECT);
    for file in FILES.map(|name| project.join(name)) {
        fs::create_dir_all(file.parent().unwrap_or(home))
            .and_then(|()| fs::write(&file, ""))
            .or_cannot("prepare the self-test")?;
    }
    let variables = pinfold_policy::Secret([("PATH".into(), "/usr/bin:/bin".into())].into());
    let context = HostContext {
        project,
        home: home.into(),
        variables,
        command: Vec::new(),
        binary: None,
        session: None,
        ring: None,
        platform: Platform::MacOs,
    };
    let file = home.join("policy.toml");
    let layer = Format::of(&file).parse(POLICY, Source::User(file.as_path().into()));
    layer
        .and_then(|layer| Policy::compose(vec![layer], context))
        .or_cannot("prepare the self-test")
}

/// Each way in which the sandbox is not as it should be, as the end of "a command ...".
pub(super) fn faults(sandbox_exec: &Path) -> Result<Vec<String>, SandboxError> {
    let home = launcher::private_folder()?;
    let policy = throwaway_policy(home.path())?;
    let server = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).or_cannot("prepare the self-test")?;
    let port = server
        .local_addr()
        .or_cannot("prepare the self-test")?
        .port();
    let tries = PERMITTED.iter().chain(&FORBIDDEN);
    let script: String = tries
        .map(|(what, line)| format!("({line}) > /dev/null 2>&1 && echo '{what}'\n"))
        .collect();
    // The job holds the output open until it is ended, or has told that it was not.
    let script = format!(
        "{script}(sleep {}; echo outlived) &",
        JOB_LIFETIME.as_secs()
    );
    let (mut output, writer) = io::pipe().or_cannot("prepare the self-test")?;
    let errors = writer.try_clone().or_cannot("prepare the self-test")?;
    let plan = Plan {
        journal: None,
        broker: None,
        is_timed: true,
        outer_ring: None,
        on_host: &drop,
        policy: &policy,
        command: ["/bin/bash", "-c", &script, "self-test", &port.to_string()]
            .map(Into::into)
            .into(),
        cwd: policy.context.project.clone(),
        watch: false,
        stdio: [None, Some(writer.into()), Some(errors.into())],
        on_blocks: &|_| {},
        stands_in: false,
        attachment: None,
        signing: None,
        cancel: None,
    };
    let (outcome, mut said) = (launcher::run(sandbox_exec, plan, None), String::new());
    let _ = output.read_to_string(&mut said);
    let outcome = outcome.map_err(|error| SandboxError {
        cause: format!("{} ({})", error.cause, said.trim()),
        ..error
    })?;
    let did = |what: &str| said.lines().any(|line| line == what);
    let lacking = PERMITTED
        .iter()
        .filter(|(what, _)| !did(what))
        .map(|(what, _)| format!("could not {what}"));
    let excess = FORBIDDEN
        .iter()
        .filter(|(what, _)| did(what))
        .map(|(what, _)| format!("could {what}"));
    let unseen = outcome
        .blocks
        .is_empty()
        .then(|| "was not refused by the proxy".into());
    Ok(lacking
        .chain(excess)
        .chain(unseen)
        .chain(did("outlived").then(|| "left a process behind".into()))
        .collect())
}
