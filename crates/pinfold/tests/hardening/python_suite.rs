//! Python's own tests of files and processes, inside and outside.

use std::collections::BTreeSet;

use crate::fixture::{User, is_root, said, skip};
use crate::in_each_mode;

/// `PINFOLD_TEST_PYTHON_SUITES` names others, such as `test_subprocess`, which takes minutes.
const SUITES: &str = "test_os test_shutil test_tempfile";
/// What passes outside and not inside, each with its reason.
const DIFFERENCES: &str = include_str!("python_differences.txt");

/// The names of the tests that have failed or were skipped.
fn failures(output: &str) -> BTreeSet<String> {
    assert!(output.contains("\nRan "), "{output}");
    let failed = output
        .lines()
        .filter_map(|line| line.strip_prefix("FAIL: ").or(line.strip_prefix("ERROR: ")));
    failed
        .chain(output.lines().filter(|line| line.contains(" ... skipped")))
        .filter_map(|line| Some(line.split(' ').next()?.to_owned()))
        .collect()
}

#[test]
fn every_difference_from_an_unconfined_run_has_a_stated_reason() {
    let suites = std::env::var("PINFOLD_TEST_PYTHON_SUITES").unwrap_or(SUITES.into());
    let suites: Vec<_> = suites
        .split_whitespace()
        .map(|suite| format!("test.{suite}"))
        .collect();
    let words: Vec<&str> = ["/usr/bin/python3", "-B", "-m", "unittest", "-v"]
        .into_iter()
        .chain(suites.iter().map(|suite| &**suite))
        .collect();
    let outside = std::sync::OnceLock::new();
    // Not as root, which has no capabilities inside and so differs in much.
    let user = if is_root() {
        User::Ordinary
    } else {
        User::Same
    };
    in_each_mode(&[user], |fixture, pinfold| {
        if said(
            fixture
                .program(words[0])
                .args(["-c", "import test.test_os"]),
        )
        .status
            != 0
        {
            return skip("Python's test suite is missing");
        }
        let outside = outside
            .get_or_init(|| failures(&said(fixture.program(words[0]).args(&words[1..])).err));
        let inside = said(&mut pinfold(&[&["run", "--"], &words[..]].concat())).err;
        let is_explained = |name: &&String| {
            DIFFERENCES
                .lines()
                .any(|line| line.split(':').next() == Some(name))
        };
        let failed = failures(&inside);
        let unexplained: Vec<_> = failed
            .difference(outside)
            .filter(|name| !is_explained(name))
            .collect();
        assert!(unexplained.is_empty(), "{unexplained:#?}\n{inside}");
    });
}
