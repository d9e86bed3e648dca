//! Any file name goes through the hook, the shell analysis, the sandbox, the note, the ledger and
//! the page.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use proptest::prelude::*;
use proptest::test_runner::{Config, TestRunner};
use serde_json::{Value, json};

use crate::fixture::{Fixture, Said, said, with_sandbox};
use crate::page::Page;

/// Pieces that mean something to a shell or to the masking of secrets, characters of every length,
/// and bad UTF-8.
const PIECES: &[&[u8]] = &[
    b"-",
    b"u",
    b"-p",
    b"=",
    b":",
    b" ",
    b"'",
    b"*",
    b"token",
    b"\xc3\xa9",
    b"\xe8\xaa\x9e",
    b"\xf0\x9f\xa6\x80",
    b"e\xcc\x81",
    b"\xe2\x80\xae",
    b"\xff",
    b"\xc3",
    b"\xed\xa0\x80",
];

/// The hook's answer to a line, from a client that cannot ask.
fn propose(fixture: &Fixture, line: &str) -> Value {
    let payload =
        json!({"tool_name": "Bash", "tool_input": {"command": line}, "cwd": fixture.project});
    let answer = fixture.pinfold_reading(&["hook", "codex"], payload.to_string().as_bytes());
    assert_eq!(answer.status, 0, "{answer:?}");
    answer.json()["hookSpecificOutput"].take()
}

fn run(fixture: &Fixture, line: &str) -> Said {
    let answer = propose(fixture, line);
    let wrapped = answer["updatedInput"]["command"]
        .as_str()
        .unwrap_or_else(|| panic!("{line}: {answer}"));
    said(fixture.program("bash").args(["-c", wrapped]))
}

fn survives(fixture: &Fixture, page: &Page, name: &[u8]) {
    let name = OsStr::from_bytes(name);
    let (text, outside) = (
        name.to_string_lossy(),
        fixture.home.join("outside").join(name),
    );
    fixture.host("rm -rf names && mkdir -m 777 names");
    std::fs::write(fixture.project.join("names").join(name), "inside").unwrap();
    std::fs::write(&outside, "outside").unwrap();
    std::os::unix::fs::symlink(&outside, fixture.project.join("names/.link")).unwrap();

    let quoted = text.replace('\'', r"'\''");
    assert_eq!(
        run(fixture, &format!("cat names/*; : '{quoted}' # {text}")).ok(),
        "inside"
    );
    assert_eq!(
        propose(fixture, "cat names/.link")["permissionDecision"],
        "deny"
    );
    let blocked = run(
        fixture,
        r#"tee "$(ls -d names/.l*)" < /dev/null 2> /dev/null"#,
    );
    blocked.fails(1, "pinfold approve");

    let newest = page.ask("records", &json!({"filter": {"event": "block"}}))["rows"][0].take();
    let target = newest["target"].as_str().unwrap();
    assert!(
        target == outside.to_string_lossy() || target.contains("***"),
        "{newest}"
    );
    page.ask("approvals", &json!({}));
    std::fs::remove_file(outside).unwrap();
}

#[test]
fn any_name_is_judged_held_noted_recorded_and_shown() {
    with_sandbox(|fixture| {
        let page = Page::open(fixture, &[]);
        survives(fixture, &page, "a-écrou.txt".as_bytes());
        survives(fixture, &page, b"a\xff");
        let names = prop::collection::vec(prop::sample::select(PIECES), 1..6);
        let mut runner = TestRunner::new(Config {
            cases: 12,
            failure_persistence: None,
            ..Config::default()
        });
        let checked = runner.run(&names, |pieces| {
            survives(fixture, &page, &pieces.concat());
            Ok(())
        });
        checked.unwrap();
        fixture.pinfold(&["log", "--verify"]).ok();
        fixture.pinfold(&["learn", "--json"]).ok();
    });
}
