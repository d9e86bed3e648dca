//! One retry after a block that the sandbox witnessed, and none for anything else.

use crate::fixture::{Fixture, with_sandbox};
use crate::verdicts::{names, omits};

/// Counts its attempts, and writes where the line does not say.
fn with_job(fixture: &Fixture, rest: &str) {
    fixture.script(
        "project/job.sh",
        &format!("set -e; echo try >> out/tries\necho made > ~/outside/a.txt\n{rest}"),
    );
}

#[test]
fn a_blocked_failure_is_retried_on_a_yes_after_a_warning() {
    with_sandbox(|fixture| {
        with_job(fixture, "");
        let refused = fixture.answering("", "./job.sh", &["n"]);
        names(
            &refused.questions[0],
            &[
                fixture.home.join("outside/a.txt").to_str().unwrap(),
                "part of its work",
            ],
        );
        omits(&refused.questions[0], &["OUTSIDE"]);
        assert_ne!(refused.status, 0);
        assert_eq!(fixture.read("outside/a.txt"), None);
        assert_eq!(fixture.answering("", "./job.sh", &["y"]).status, 0);
        assert_eq!(fixture.read("outside/a.txt").as_deref(), Some("made\n"));
        assert_eq!(
            fixture.read("project/out/tries").unwrap().lines().count(),
            3
        );
    });
}

#[test]
fn the_retry_gets_just_what_was_blocked_and_is_the_last() {
    with_sandbox(|fixture| {
        with_job(fixture, "echo made > ~/outside/b.txt");
        let run = fixture.answering("", "./job.sh", &["y"]);
        assert_ne!(run.status, 0);
        names(&run.after, &["outside/b.txt"]);
        assert!(fixture.read("outside/a.txt").is_some() && fixture.read("outside/b.txt").is_none());
    });
}

#[test]
fn no_retry_is_offered_against_a_deny() {
    with_sandbox(|fixture| {
        with_job(fixture, "");
        fixture.policy("rules = ['!Write(~/outside/**)']");
        assert_ne!(fixture.answering("", "./job.sh", &[]).status, 0);
        fixture.policy("");
        assert_eq!(fixture.answering("", "./job.sh", &["y"]).status, 0);
    });
}

#[test]
fn only_the_sandbox_can_say_that_something_was_blocked() {
    with_sandbox(|fixture| {
        fixture.script(
            "project/claims.sh",
            "echo 'sandbox: permission denied' >&2; exit 1",
        );
        fixture.script(
            "project/shrugs.sh",
            "touch ~/outside/new.txt 2>/dev/null; exit 0",
        );
        let claimed = fixture.answering("", "./claims.sh", &[]);
        assert_eq!(
            (claimed.status, claimed.after.trim()),
            (1, "sandbox: permission denied")
        );
        let unmatched = fixture.answering("", "grep absent README.md", &[]);
        assert_eq!((unmatched.status, unmatched.after.trim()), (1, ""));
        let shrugged = fixture.answering("", "./shrugs.sh", &[]);
        assert_eq!(shrugged.status, 0);
        names(&shrugged.after, &["outside/new.txt"]);
    });
}

#[test]
fn an_expected_block_asks_first_and_a_no_runs_it_inside() {
    with_sandbox(|fixture| {
        with_job(fixture, "");
        assert_eq!(fixture.answering("--expect-block", "ls", &[]).status, 0);
        let inside = fixture.answering("--expect-block", "./job.sh", &["n"]);
        names(&inside.questions[0], &["expects", "OUTSIDE"]);
        assert_eq!(fixture.read("project/out/tries").as_deref(), Some("try\n"));
        assert_eq!(fixture.read("outside/a.txt"), None);
        assert_eq!(
            fixture
                .answering("--expect-block", "./job.sh", &["y"])
                .status,
            0
        );
        assert!(fixture.read("outside/a.txt").is_some());

        fixture.policy("[sandbox]\nallow_bypass = false");
        assert_eq!(
            fixture
                .answering("--expect-block", "./build.sh", &[])
                .status,
            0
        );
    });
}
