//! Random programs of file operations on random trees.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use crate::fixture::{Fixture, User, count_from, has_namespaces, lacks_sandbox, said, skip, users};
use crate::tree::assert_same;

const OPERATIONS: &str = include_str!("operations.py");
/// Each case has a folder of its own, and this many share one launch.
const BATCH: usize = 25;

fn check_batch(seed: usize, user: User, has_namespaces: bool, state: Option<&Path>) {
    let fixture = Fixture::empty(user);
    let elsewhere = state.map(|folder| Fixture::empty_in(folder, user));
    let state = elsewhere.as_ref().unwrap_or(&fixture).home.join("state");
    let pinfold = |arguments: &[&str]| {
        let mut command = match has_namespaces || arguments[0] != "run" {
            true => fixture.program(&fixture.binary),
            false => fixture.lacking("mounts", &fixture.binary),
        };
        let said = said(command.args(arguments).env("XDG_STATE_HOME", &state));
        assert_eq!(
            said.status, 0,
            "seed {seed}, {user:?}, {}: {}",
            arguments[0], said.err
        );
    };
    let cases = BATCH.to_string();
    said(fixture.program("python3").args([
        "-c",
        OPERATIONS,
        &format!("tree {seed}"),
        &cases,
        "30",
    ]))
    .ok();
    let mut trees = vec![fixture.tree()];
    let steps = 1 + seed % 3;
    for step in 0..steps {
        pinfold(&[
            "run",
            "--",
            "python3",
            "-c",
            OPERATIONS,
            &format!("step {seed} {step}"),
            &cases,
            "10",
        ]);
        trees.push(fixture.tree());
        assert_ne!(trees[step], trees[step + 1]);
    }
    let undo = |flags: &[&str], expected: usize| {
        pinfold(&[&["undo"], flags].concat());
        assert_same(
            &trees[expected],
            &fixture.tree(),
            &format!("seed {seed}, {user:?}, undo {flags:?}"),
        );
    };
    undo(&["--since", "1h"], 0);
    undo(&[], steps);
    for step in (1..=steps).rev() {
        undo(&["--step", &step.to_string()], step - 1);
    }
}

#[test]
fn undo_gives_back_the_same_tree_and_undoing_that_the_changed_one() {
    if lacks_sandbox() {
        return;
    }
    let other = Path::new("/dev/shm");
    let is_other = other.metadata().is_ok_and(|found| {
        found.dev() != Fixture::empty(User::Same).home.metadata().unwrap().dev()
    });
    if !is_other || !has_namespaces() {
        return skip("it needs user namespaces, and /dev/shm on a file system of its own");
    }
    let first = count_from("PINFOLD_TEST_UNDO_SEED", 1);
    for seed in first..first + count_from("PINFOLD_TEST_UNDO_CASES", 200).div_ceil(BATCH) {
        let user = users()[seed % users().len()];
        check_batch(seed, user, seed & 2 == 0, (seed & 4 != 0).then_some(other));
    }
}
