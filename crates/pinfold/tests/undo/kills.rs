//! `SIGKILL` at random moments of a command and of an undo.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use crate::fixture::session::eventually;
use crate::fixture::{count_from, lacks, with_sandbox};
use crate::tree::assert_same;

const DESTROY: &str = "mv data/1 moved; for file in moved/* data/2/*; do echo changed > $file; done; rm -r data/3 big/1; echo more >> big/2; mv big/3 big/4; chmod 500 data/2; mkdir new; cp -r data new";

/// Kills it after this share of `longest`, unless it has ended.
fn kill_during(command: &mut Command, longest: Duration, round: usize) {
    let mut child = command
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    std::thread::sleep(longest.mul_f64((round as f64 * 0.618_034).fract()));
    child.kill().unwrap();
    child.wait().unwrap();
}

#[test]
fn nothing_is_lost_when_a_command_or_an_undo_is_killed() {
    with_sandbox(|fixture| {
        fixture.host("mkdir big data; for n in 1 2 3 4; do head -c 1100K /dev/urandom > big/$n; mkdir data/$n; for m in $(seq 40); do echo $n $m > data/$n/$m; done; done");
        let before = fixture.tree();
        let timed = |arguments: &[&str]| {
            let start = Instant::now();
            fixture.pinfold(arguments).ok();
            start.elapsed()
        };
        let run = ["run", "--", "sh", "-c", DESTROY];
        let (run_time, undo_time) = (timed(&run), timed(&["undo"]));
        for round in 0..count_from("PINFOLD_TEST_UNDO_KILLS", 24).div_ceil(4) {
            let known = fixture.steps().pop().unwrap()["step"].clone();
            kill_during(&mut fixture.command(&run), run_time, round);
            let mut last = serde_json::Value::Null;
            eventually("the sandbox ends with its launcher", || {
                last = fixture.steps().pop().unwrap();
                last["running"] == false
            });
            if last["step"] != known {
                assert!(
                    fixture
                        .changes_of(&last)
                        .iter()
                        .all(|line| !line.ends_with("(not kept)"))
                );
                let undo = ["undo", "--step", &last["step"].to_string()];
                kill_during(&mut fixture.command(&undo), undo_time, round * 7 + 3);
                fixture.pinfold(&undo).ok();
            }
            assert_same(&before, &fixture.tree(), &format!("round {round}"));
        }
    });
}

#[test]
fn a_bare_undo_finishes_one_that_was_interrupted() {
    if lacks(&["strace"]) {
        return;
    }
    with_sandbox(|fixture| {
        fixture.host("mkdir data; for n in $(seq 30); do echo $n > data/$n; done");
        let before = fixture.tree();
        fixture.confined("rm -r data").ok();
        let changed = fixture.tree();
        let killed = crate::fixture::said(
            fixture
                .program("strace")
                .args([
                    "-o",
                    "/dev/null",
                    "-e",
                    "inject=ftruncate:signal=KILL:when=9",
                ])
                .arg(&fixture.binary)
                .arg("undo"),
        );
        assert!(
            killed.status != 0 && ![&before, &changed].contains(&&fixture.tree()),
            "{killed:?}"
        );
        assert!(
            fixture
                .pinfold(&["undo"])
                .ok()
                .starts_with("Finishing the undo of step 1")
        );
        assert_same(&before, &fixture.tree(), "finished");
        fixture.pinfold(&["undo"]).ok();
        assert_same(&changed, &fixture.tree(), "the undo is undone");
    });
}
