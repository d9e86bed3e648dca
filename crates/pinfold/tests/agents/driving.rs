//! Runs a real client through scripted steps.

#![allow(dead_code, reason = "the benchmark uses a part of this")]

use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::fixture::{Fixture, User, is_root, said};

/// Copies a file of the driver's to where the ordinary user can read it.
pub(crate) fn copy_from_driver(fixture: &Fixture, script: &str, to: &str) -> std::path::PathBuf {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/agents/driver");
    fixture.write(to, &std::fs::read_to_string(folder.join(script)).unwrap())
}

/// The driver, not started yet.
pub(crate) fn driver(fixture: &Fixture, client: &str, steps: &Value) -> Command {
    let agents = std::env::var("PINFOLD_TEST_AGENTS").unwrap();
    for script in [
        "drive.py",
        "clients.py",
        "mock_model.py",
        "mock_person.py",
        "terminal_ui.py",
    ] {
        copy_from_driver(fixture, script, &format!("../driver/{script}"));
    }
    let script = fixture.write("../driver/steps.json", &steps.to_string());
    let mut driver = fixture.program("python3");
    driver.env(
        "PATH",
        format!("{agents}/node/bin:{agents}/node_modules/.bin:/usr/bin:/bin:{agents}/aider/bin"),
    );
    driver
        .arg(script.with_file_name("drive.py"))
        .args([client, "--client-bin", client, "--script"])
        .arg(&script);
    driver
        .arg("--home")
        .arg(&fixture.home)
        .arg("--project")
        .arg(&fixture.project);
    driver.arg("--requests").arg(fixture.home.join("requests"));
    driver
}

/// The driver's options that put the client under `pinfold agent` with these flags.
pub(crate) fn under_agent(fixture: &Fixture, flags: &[&str]) -> Vec<String> {
    [&[fixture.binary.to_str().unwrap(), "agent"], flags]
        .concat()
        .iter()
        .map(|word| format!("--before={word}"))
        .collect()
}

/// What the model is told of each step; `None` where the client has no such tool.
#[track_caller]
pub(crate) fn told(report: &Value) -> Vec<Option<String>> {
    let told = |call: &Value| {
        assert!(
            ["answered", "unsupported"].contains(&call["status"].as_str().unwrap()),
            "{report:#}"
        );
        call["result"].as_str().map(Into::into)
    };
    report["calls"]
        .as_array()
        .unwrap()
        .iter()
        .map(told)
        .collect()
}

/// `options` are the driver's.
pub(crate) fn drive_with(
    fixture: &Fixture,
    client: &str,
    steps: &Value,
    options: &[&str],
) -> Vec<Option<String>> {
    let report = said(driver(fixture, client, steps).args(options)).json();
    for session in fixture.sessions() {
        fixture.pinfold(&["session", "end", session["id"].as_str().unwrap()]);
    }
    told(&report)
}

/// Claude Code does not bypass its permissions for root.
pub(crate) fn as_ordinary_user() -> Fixture {
    Fixture::of(if is_root() {
        User::Ordinary
    } else {
        User::Same
    })
}
