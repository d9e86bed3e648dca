//! A program with many threads runs and cancels commands through a helper, on the real kernel.

#![cfg(target_os = "linux")]
#![forbid(unsafe_code)]

use std::io::{BufRead, BufReader, Read};
use std::os::fd::AsFd;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Child, Stdio};
use std::time::Duration;
use std::{env, fs, io};

use pinfold_policy::formats::Format;
use pinfold_policy::{HostContext, Policy, Source};
use pinfold_sandbox::{Outcome, Plan, ScratchDir, Session, SessionAttachment, helper};

pinfold_sandbox::helper_main!(run_script);

/// Runs `$SCRIPT` until its own input ends, and writes the outcome to standard error.
fn run_script() -> u8 {
    let context = HostContext::of_process(None).unwrap();
    let file = Path::new("/policy.toml");
    let layer = Format::of(file)
        .parse("version = 1", Source::User(file.into()))
        .unwrap();
    let policy = Policy::compose(vec![layer], context).unwrap();
    let open = |id: String| {
        Session::open(&policy.context.state_folder(), &id, Duration::from_secs(20)).unwrap()
    };
    let session = env::var("SESSION").ok().map(open);
    let null = || {
        Some(
            fs::File::options()
                .read(true)
                .write(true)
                .open("/dev/null")
                .unwrap()
                .into(),
        )
    };
    let outcome = pinfold_sandbox::run(Plan {
        policy: &policy,
        command: vec!["sh".into(), "-c".into(), env::var_os("SCRIPT").unwrap()],
        cwd: policy.context.project.clone(),
        watch: false,
        stdio: [null(), None, null()],
        on_blocks: &|_| {},
        stands_in: true,
        attachment: session.as_ref().map(|session| SessionAttachment {
            session,
            on_late_block: &drop,
            on_jobs_end: &drop,
        }),
        signing: None,
        journal: None,
        broker: None,
        is_timed: true,
        outer_ring: None,
        on_host: &drop,
        cancel: Some(io::stdin().as_fd().try_clone_to_owned().unwrap()),
    });
    serde_json::to_writer(io::stderr(), &outcome.unwrap()).unwrap();
    3
}

fn start(home: &Path, session: Option<&str>, script: &str) -> Child {
    let project = home.join("project");
    fs::create_dir_all(&project).unwrap();
    let mut command = helper::command().unwrap();
    command
        .current_dir(project)
        .env("HOME", home)
        .env("XDG_STATE_HOME", home.join("state"))
        .env("SCRIPT", script);
    command.envs(session.map(|id| ("SESSION", id)));
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap()
}

fn outcome_of(mut helper: Child) -> Outcome {
    let mut text = String::new();
    helper
        .stderr
        .take()
        .unwrap()
        .read_to_string(&mut text)
        .unwrap();
    assert_eq!(helper.wait().unwrap().code(), Some(3), "{text}");
    serde_json::from_str(&text).unwrap()
}

#[test]
fn a_helper_runs_the_registered_function_and_its_marker_goes_no_further() {
    let home = ScratchDir::new().unwrap();
    let outcome = outcome_of(start(
        home.path(),
        None,
        r#"[ -z "${PINFOLD_HELPER+set}" ] && exit 7"#,
    ));
    assert_eq!(outcome.status, 7);
}

#[test]
fn cancelling_kills_all_of_one_command_and_keeps_its_blocks() {
    for session in [None, Some("one")] {
        let home = ScratchDir::new().unwrap();
        let first_line =
            |helper: &mut Child| BufReader::new(helper.stdout.take().unwrap()).lines().next();
        let mut neighbour = start(
            home.path(),
            session,
            "echo; until [ -e done ]; do sleep 0.02; done",
        );
        first_line(&mut neighbour).unwrap().unwrap();

        // Where the command can stop its init, that must not hold the cancelling up.
        let script = "echo > ../outside; setsid flock held sh -c \"kill -STOP $PPID; echo; exec sleep 600\" & sleep 600";
        let mut helper = start(home.path(), session, script);
        first_line(&mut helper).unwrap().unwrap();
        let held = fs::File::open(home.path().join("project/held")).unwrap();
        assert!(held.try_lock().is_err());
        drop(helper.stdin.take());
        let outcome = outcome_of(helper);
        assert_eq!(outcome.status, 137);
        assert!(held.try_lock().is_ok(), "a process is left");
        let is_witnessed = outcome
            .blocks
            .iter()
            .any(|block| block.target == home.path().join("outside"));
        assert!(is_witnessed || outcome.not_held.iter().any(|gap| gap.id == "blocks"));

        fs::write(home.path().join("project/done"), "").unwrap();
        assert_eq!(outcome_of(neighbour).status, 0);
        Session::all(&home.path().join("state/pinfold"))
            .unwrap()
            .into_iter()
            .for_each(Session::end);
    }
}

#[test]
fn cancelling_works_without_namespaces_too() {
    let script = r#"echo 0 > /proc/sys/user/max_user_namespaces && exec "$0" cancelling_kills"#;
    let unshare = || std::process::Command::new("unshare");
    if !unshare().args(["-Ur", "true"]).status().unwrap().success() {
        return eprintln!("this host has no namespaces, so the test above has covered this");
    }
    let output = unshare()
        .args(["-Ur", "sh", "-c", script])
        .arg(env::current_exe().unwrap())
        .output()
        .unwrap();
    assert!(
        String::from_utf8_lossy(&output.stdout).contains("ok. 1 passed"),
        "{output:?}"
    );
}

#[test]
fn a_gap_comes_back_from_its_json() {
    let json = r#"{"id":"names","text":"A \"text\"."}"#;
    assert_eq!(
        serde_json::to_string(&serde_json::from_str::<pinfold_sandbox::Gap>(json).unwrap())
            .unwrap(),
        json
    );
}

#[test]
fn a_scratch_folder_is_private_and_goes_with_all_that_is_in_it() {
    let scratch = ScratchDir::new().unwrap();
    let path = scratch.path().to_owned();
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o700);
    fs::create_dir_all(path.join("closed/inner")).unwrap();
    fs::set_permissions(path.join("closed"), fs::Permissions::from_mode(0o500)).unwrap();
    drop(scratch);
    assert!(!path.exists());
}
