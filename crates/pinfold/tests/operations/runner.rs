//! Limits and endings, with real process trees.

use std::process::{Child, Stdio};

use rustix::process::{Pid, Signal, kill_process};

use crate::fixture::session::eventually;
use crate::fixture::{Fixture, said};
use crate::host::as_each_user;

/// A child, a child that ignores signals, and an orphan in a session of its own. Each holds the
/// lock on `held`.
const TREE: &str = "echo begun | tee -a runs; exec 9> held; flock 9; sleep 600 & (trap '' TERM INT HUP; sleep 600) & \
    (setsid sh -c 'touch started; sleep 600' &); wait";

fn is_alive(fixture: &Fixture) -> bool {
    said(fixture.program("flock").args(["-n", "held", "true"])).status != 0
}

fn start(fixture: &Fixture, script: &str) -> (Child, String) {
    fixture.declare(script);
    let runner = fixture
        .command(&["op", "run", "work"])
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    eventually("the tree is up", || {
        fixture.read("project/started").is_some()
    });
    let entry = fixture.latest();
    assert!(entry["state"] == "running" && is_alive(fixture), "{entry}");
    (runner, entry["id"].as_str().unwrap().into())
}

#[test]
fn cancelling_ends_the_whole_tree() {
    as_each_user(|fixture| {
        let (mut runner, id) = start(fixture, TREE);
        fixture.op("run work").fails(2, "another operation runs");
        assert!(
            fixture
                .op(&format!("cancel {id}"))
                .ok()
                .contains("work cancelled")
        );
        assert!(!is_alive(fixture));
        assert_eq!(runner.wait().unwrap().code(), Some(130));
    });
}

#[test]
fn the_time_limit_ends_the_whole_tree() {
    as_each_user(|fixture| {
        fixture.declare(TREE);
        fixture.op("run work --timeout 3").fails(124, "timed-out");
        assert!(fixture.read("project/started").is_some() && !is_alive(fixture));
        fixture.policy("[operations.work]\ncommand = ['sleep', '600']\ntimeout = 1");
        fixture.op("run work").fails(124, "timed-out");
    });
}

#[test]
fn a_flood_leaves_a_bounded_log_with_its_start_and_its_end() {
    as_each_user(|fixture| {
        fixture.declare("printf 'first\\033[2J\\n'; yes 'a line of the flood that goes on and on' | head -c 40000000; echo; echo last");
        let run = fixture.op("run work");
        assert!(run.status == 0 && run.err.len() < 2 << 20 && run.err.contains("is not shown"));
        let log = fixture
            .op(&format!("log {}", fixture.latest()["id"].as_str().unwrap()))
            .ok();
        assert!(
            log.len() < (1 << 20) + 200
                && log.contains("bytes left out]")
                && log.ends_with("\nlast\n")
        );
        assert!(log.contains("\nfirst\\u{1b}[2J\n") && !run.err.contains('\x1b'));

        fixture.declare("yes");
        assert_eq!(fixture.op("run work --timeout 1").status, 124);
    });
}

#[test]
fn after_sigkill_the_tree_ends_and_the_operation_is_reported_and_not_replayed() {
    as_each_user(|fixture| {
        let (mut runner, id) = start(fixture, TREE);
        eventually("the log has its start", || {
            fixture.op(&format!("log {id}")).ok().ends_with("\nbegun\n")
        });
        crate::fixture::kill(&mut runner);
        eventually("the tree ends", || !is_alive(fixture));
        assert_eq!(fixture.latest()["state"], "interrupted");
        fixture.declare("true");
        fixture.op("run work").fails(0, "work interrupted");
        assert_eq!(fixture.read("project/runs").unwrap(), "begun\n");
        assert_eq!(
            fixture.op("status --json").json()["operations"][1]["state"],
            "interrupted"
        );
    });
}

#[test]
fn nothing_starts_while_a_process_of_an_interrupted_operation_lives() {
    as_each_user(|fixture| {
        let (mut runner, id) = start(
            fixture,
            "exec 9> held; flock 9; echo $PPID $$ > ids; touch started; exec sleep 600",
        );
        let ids = fixture.read("project/ids").unwrap();
        let ids: Vec<Pid> = ids
            .split_whitespace()
            .map(|id| Pid::from_raw(id.parse().unwrap()).unwrap())
            .collect();
        // All of Pinfold goes at once, so that nothing is left to end the tree.
        kill_process(Pid::from_child(&runner), Signal::STOP).unwrap();
        kill_process(ids[0], Signal::KILL).unwrap();
        crate::fixture::kill(&mut runner);
        fixture.declare("true");
        let refused = fixture.op("run work");
        kill_process(ids[1], Signal::KILL).unwrap();
        refused.fails(2, &format!("interrupted operation {id} still runs"));
        fixture.op("run work").ok();
    });
}

#[test]
fn each_operation_has_its_own_scratch_folder_and_the_oldest_go() {
    as_each_user(|fixture| {
        fixture.declare("test -z \"$(ls $0)\" && touch $0/product && echo $0 >> folders");
        (0..12).for_each(|_| _ = fixture.op("run work").ok());
        let folders = fixture.read("project/folders").unwrap();
        let kept: Vec<bool> = folders
            .lines()
            .map(|folder| std::path::Path::new(folder).join("product").exists())
            .collect();
        assert_eq!(kept, [[false; 2].as_slice(), &[true; 10]].concat());
    });
}
