//! The library reads its folders from the environment, so each test runs in a copy of this program
//! that has a fixture's.

use std::path::PathBuf;
use std::process::Command;

use pinfold::ledger::{Event, Record, RecordedAnswer};
use pinfold::{Answer, Engine, Nobody, Outcome, Question, RunOptions};

use crate::fixture::{Fixture, SECRET, Said, said, with_sandbox};

/// Holds the path of the `pinfold` binary, and marks the copy.
const BINARY: &str = "TEST_PINFOLD_BINARY";
pub(crate) const SESSION: &str = "embedded";

pub(crate) fn is_embedder() -> bool {
    std::env::var_os(BINARY).is_some()
}

/// A copy of this program that runs the current test in the fixture.
pub(crate) fn embedder(fixture: &Fixture) -> Command {
    // The build folder may be closed to the fixture's user.
    let (own, copy) = (
        std::env::current_exe().unwrap(),
        fixture.root().join("embedder"),
    );
    if std::fs::hard_link(&own, &copy).is_err() {
        said(Command::new("cp").arg(&own).arg(&copy)).ok();
    }
    let mut command = fixture.program(copy);
    command.args([
        "--exact",
        "--nocapture",
        std::thread::current().name().unwrap(),
    ]);
    command.env(BINARY, &fixture.binary).env("GH_TOKEN", SECRET);
    command
}

/// Runs `test` for each user, with an engine that has loaded this policy.
pub(crate) fn embedded(policy: &str, test: impl Fn(Engine)) {
    if is_embedder() {
        return test(load());
    }
    with_sandbox(|fixture| {
        let _ended_afterwards = fixture.session(SESSION);
        fixture.policy(policy);
        let printed = said(&mut embedder(fixture)).ok();
        assert!(printed.contains(" 1 passed"), "{printed}");
    });
}

pub(crate) fn load() -> Engine {
    Engine::load(".").unwrap()
}

pub(crate) fn home(name: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("HOME").unwrap()).join(name)
}

pub(crate) fn pinfold(arguments: &[&str]) -> Said {
    said(Command::new(std::env::var_os(BINARY).unwrap()).args(arguments))
}

pub(crate) fn captured() -> RunOptions<'static> {
    RunOptions::new().capture(4096)
}

pub(crate) fn answering(answer: Answer) -> impl FnMut(&Question) -> Answer {
    move |_| answer
}

/// The output of a line that needs no approval and succeeds.
#[track_caller]
pub(crate) fn output(engine: &Engine, line: &str) -> String {
    succeeded(&engine.shell(line, &captured(), &mut Nobody).unwrap())
}

#[track_caller]
pub(crate) fn succeeded(outcome: &Outcome) -> String {
    assert_eq!(
        outcome.status(),
        0,
        "{outcome:?} {}",
        String::from_utf8_lossy(outcome.stderr())
    );
    String::from_utf8_lossy(outcome.stdout()).into()
}

/// Writes a script, whose effects the judge cannot see, and returns the line that runs it.
pub(crate) fn script(name: &str, body: &str) -> String {
    std::fs::write(name, body).unwrap();
    format!("sh {name}")
}

pub(crate) fn records(engine: &Engine) -> Vec<Record> {
    engine
        .ledger()
        .records()
        .unwrap()
        .map(Result::unwrap)
        .collect()
}

pub(crate) fn answers(engine: &Engine) -> Vec<RecordedAnswer> {
    let answer = |record: Record| match record.event {
        Event::Answer(event) => Some(event.answer),
        _ => None,
    };
    records(engine).into_iter().filter_map(answer).collect()
}
