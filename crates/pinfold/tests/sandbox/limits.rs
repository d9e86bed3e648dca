//! `[limits]`. Root has control groups where the host does, and the ordinary user has none.

use serde_json::Value;

use crate::fixture::{Fixture, Said, lacks, said, with_sandbox};

/// Runs a script with and without namespaces and a session, and returns each run with its report.
fn runs(fixture: &Fixture, script: &str) -> Vec<(Said, Value)> {
    let _session = fixture.session("limited");
    let file = fixture.home.join("report");
    let commands = [
        (fixture.command(&[]), None),
        (fixture.command(&[]), Some("--session=limited")),
        (fixture.lacking("mounts", &fixture.binary), None),
    ];
    let run = |(mut command, flag): (std::process::Command, Option<&str>)| {
        let said = said(
            command
                .arg("run")
                .args(flag)
                .arg("--report")
                .arg(&file)
                .args(["--", "bash", "-ec", script]),
        );
        (
            said,
            serde_json::from_str(&fixture.read("report").unwrap()).unwrap(),
        )
    };
    commands.into_iter().map(run).collect()
}

#[track_caller]
fn holds(fixture: &Fixture, (name, value): (&str, &str), within: &str, beyond: &str) {
    fixture.policy(&format!("[limits]\n{name} = {value}"));
    for (said, report) in runs(fixture, within) {
        assert_eq!(
            (said.status, &report["limit"]),
            (0, &Value::Null),
            "{said:#?}"
        );
    }
    for (said, report) in runs(fixture, beyond) {
        assert!(
            said.status != 0
                && said
                    .err
                    .contains(&format!("hit the limit `limits.{name} = "))
                && report["limit"] == name,
            "{said:#?}"
        );
    }
}

#[test]
fn memory_counts_all_processes_and_shared_pages_once() {
    let fill = |size| {
        format!(
            "python3 -c 'import os, time; held = bytes(range(256)) * ({size} << 12); FORK; time.sleep(PAUSE)'"
        )
    };
    let forking = fill(120)
        .replace("FORK", "os.fork(); os.fork()")
        .replace("PAUSE", "0.3");
    let one = fill(120).replace("FORK", "pass").replace("PAUSE", "60");
    with_sandbox(|fixture| {
        holds(
            fixture,
            ("memory", "'200MiB'"),
            &forking,
            &format!("exec >/dev/null 2>&1; {one} & {one} & wait -n"),
        )
    });
}

#[test]
fn node_the_jvm_and_go_start_under_a_memory_limit() {
    if lacks(&["node", "java", "go"]) {
        return;
    }
    with_sandbox(|fixture| {
        fixture.policy("[limits]\nmemory = '256 mib'");
        fixture
            .confined("node -e 0 && java -version && go version")
            .fails(0, "version");
    });
}

#[test]
fn a_runaway_build_is_stopped_at_the_limit_on_processes() {
    let start = |count| {
        format!(
            "exec >/dev/null 2>&1; python3 -c 'import subprocess as s; all = [s.Popen([\"sleep\", \"PAUSE\"]) for _ in range({count})]; [each.wait() for each in all]'"
        )
    };
    with_sandbox(|fixture| {
        holds(
            fixture,
            ("processes", "30"),
            &start(20).replace("PAUSE", "0.2"),
            &start(300).replace("PAUSE", "60"),
        )
    });
}

#[test]
fn no_file_grows_past_its_limit_and_a_larger_one_can_still_be_undone() {
    with_sandbox(|fixture| {
        holds(
            fixture,
            ("file_size", "'1MiB'"),
            "head -c 1M /dev/zero > file",
            "head -c 2M /dev/zero > file",
        );
        fixture
            .confined("python3 -c 'import os; os.truncate(\"file\", 1 << 30)'")
            .fails(1, "too large");
        fixture.host("head -c 3M /dev/urandom > large");
        fixture.confined("echo > large").fails(0, "pinfold undo");
        fixture.pinfold(&["undo"]).ok();
        assert_eq!(fixture.host("stat -c %s file large"), "1048576\n3145728\n");
    });
}

#[test]
fn time_ends_a_command_that_ignores_signals() {
    with_sandbox(|fixture| {
        fixture.policy("[limits]\ntime = '1h'");
        fixture.confined("true").ok();
        fixture.policy("[limits]\ntime = '300ms'");
        for (said, report) in runs(fixture, "trap '' TERM INT; sleep 600") {
            assert!(said.status == 137 && report["limit"] == "time", "{said:#?}");
        }
    });
}

#[test]
fn a_managed_limit_is_a_ceiling_and_there_is_a_default_on_processes() {
    with_sandbox(|fixture| {
        assert!(
            fixture
                .confined("bash -c 'ulimit -u'")
                .ok()
                .trim()
                .parse::<u32>()
                .unwrap()
                < 20_000
        );
        fixture.policy("[limits]\ntime = '1h'");
        let managed = fixture.write("managed.toml", "version = 1\n[limits]\ntime = '200ms'");
        fixture
            .pinfold(&[
                "shell",
                "--managed",
                managed.to_str().unwrap(),
                "-c",
                "sleep 600",
            ])
            .fails(137, "managed.toml:3");
        fixture.policy("[limits]\nprocesses = 0");
        fixture
            .pinfold(&["policy", "show"])
            .fails(2, "more than nothing");
    });
}
