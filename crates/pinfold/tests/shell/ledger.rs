//! What the ledger records, and how `log` shows it.

use std::process::Stdio;

use serde_json::{Value, json};

use crate::chain::{FIRST_FILE, FOLDER};
use crate::fixture::{Fixture, said, with_sandbox};
use crate::running::Running;
use crate::verdicts::{names, omits};

#[track_caller]
fn holds(record: &Value, fields: Value) {
    for (name, value) in fields.as_object().unwrap() {
        assert_eq!(&record[name], value, "{name} of {record}");
    }
}

#[test]
fn each_decision_answer_and_block_is_one_record() {
    with_sandbox(|fixture| {
        let file = fixture.policy("rules = ['!Shell(make)', '?Shell(echo)']");
        fixture.script("project/stray.sh", "touch ~/outside/new.txt");
        fixture.shell("ls").ok();
        fixture.shell("make");
        fixture.answering("", "API_TOKEN=dummy123 echo hi", &["y"]);
        fixture.policy("");
        fixture.shell("./stray.sh");
        fixture.pinfold(&["check", "shell", "ls"]).ok();
        let expected = [
            json!({"event": "decision", "decider": "policy", "verdict": "allow", "run": "sandbox", "subject": "ls"}),
            json!({"decider": "policy", "verdict": "deny", "rule": "!Shell(make)", "source": file}),
            json!({"decider": "policy", "verdict": "ask", "rule": "?Shell(echo)", "source": file}),
            json!({"event": "answer", "decider": "person", "verdict": "allow", "answer": "once"}),
            json!({"event": "decision", "subject": "./stray.sh"}),
            json!({"event": "block", "decider": "sandbox", "access": "write", "target": fixture.home.join("outside/new.txt")}),
        ];
        let records = fixture.records(&[]);
        assert_eq!(records.len(), expected.len(), "{records:#?}");
        for (index, (record, fields)) in records.iter().zip(expected).enumerate() {
            holds(record, fields);
            holds(
                record,
                json!({"version": 1, "seq": index + 1, "project": fixture.project}),
            );
            humantime::parse_rfc3339(record["time"].as_str().unwrap()).unwrap();
        }
        assert_eq!(records[0]["policy_digest"], records[3]["policy_digest"]);
        assert_ne!(records[0]["policy_digest"], records[4]["policy_digest"]);
        omits(&fixture.read(FIRST_FILE).unwrap(), &["dummy123"]);
    });
}

#[test]
fn an_ask_rule_that_shadows_an_allow_is_pointed_out() {
    let fixture = Fixture::new();
    fixture.policy("rules = ['?Shell(make)', 'Shell(make test)']");
    names(
        &fixture.pinfold(&["check", "shell", "make test"]).out,
        &["?Shell(make)", "Shell(make test)"],
    );
}

#[test]
fn secrets_are_masked_in_every_field() {
    let fixture = Fixture::new();
    fixture.policy("rules = ['!Shell(tool)']");
    for line in [
        "DB_PASSWORD='a dummy1' tool kept",
        "tool --token dummy2 kept",
        "tool --api-key=dummy3 kept",
        "tool -H 'Authorization: Bearer dummy4' kept",
        "tool https://me:dummy5@a.test/kept?access_token=dummy6",
        "tool ghp_dummydummydummydummy kept",
        "tool dummy-from-outside kept",
        "tool --password 'two dummy7' kept",
    ] {
        assert_eq!(
            said(
                fixture
                    .command(&["shell", "-c", line])
                    .env("MY_SECRET", "dummy-from-outside")
            )
            .status,
            77
        );
    }
    assert_eq!(fixture.records(&["--grep", "kept"]).len(), 8);
    omits(&fixture.read(FIRST_FILE).unwrap(), &["dummy"]);
}

#[test]
fn log_filters_narrow_the_records() {
    let fixture = Fixture::new();
    fixture.policy("rules = ['!Shell(one)', '?Shell(two)']");
    ["one a", "two a", "one b"]
        .into_iter()
        .for_each(|line| drop(fixture.shell(line)));
    fixture.pinfold(&["shell", "--project", "../project-two", "-c", "two b"]);
    for (filters, expected) in [
        ("--verdict deny", &[1, 3][..]),
        ("--verdict ask --grep b", &[4]),
        ("--verdict deny -n 1", &[3]),
        ("--event decision --since 1d", &[1, 2, 3, 4]),
        ("--event block", &[]),
        ("--project ../project-two", &[4]),
    ] {
        let records = fixture.records(&filters.split(' ').collect::<Vec<_>>());
        assert_eq!(
            records
                .iter()
                .map(|record| record["seq"].as_u64().unwrap())
                .collect::<Vec<_>>(),
            expected
        );
    }
    fixture.policy("mistake = 1");
    names(
        &fixture.pinfold(&["log"]).ok(),
        &["deny", "one a", "!Shell(one)", "policy.toml"],
    );
}

#[test]
fn log_follows_new_records() {
    let fixture = Fixture::new();
    fixture.policy("rules = ['!Shell(tool)']");
    fixture.shell("tool ready");
    let mut log = Running::until_ready(fixture.command(&["log", "--follow"]).stderr(Stdio::null()));
    fixture.shell("tool later");
    assert_eq!(log.expect("tool later\n").lines().count(), 1);
}

#[test]
fn a_call_that_cannot_be_recorded_is_refused() {
    with_sandbox(|fixture| {
        let obstacle = fixture.write(FOLDER, "a file, where the folder belongs");
        let refused = fixture.shell("touch made");
        assert_eq!((refused.status, fixture.read("project/made")), (125, None));
        names(&refused.err, &[obstacle.to_str().unwrap()]);
        std::fs::remove_file(obstacle).unwrap();
        fixture.shell("touch made").ok();
    });
}

#[test]
fn a_confined_command_cannot_change_the_ledger_even_with_its_folder_granted() {
    with_sandbox(|fixture| {
        fixture.shell("true").ok();
        fixture.policy("[filesystem]\nread_write = ['~/.local']");
        let before = fixture.read(FIRST_FILE).unwrap();
        for attempt in [
            format!("echo forged >> ~/{FIRST_FILE}"),
            format!("rm ~/{FIRST_FILE}"),
            format!("ln ~/{FIRST_FILE} ~/.local/link && : > ~/.local/link"),
            "mv ~/.local/state ~/.local/moved".into(),
        ] {
            assert_ne!(fixture.confined(&attempt).status, 0, "{attempt}");
        }
        fixture.confined("touch ~/.local/other").ok();
        assert!(fixture.read(FIRST_FILE).unwrap().starts_with(&before));
        fixture.pinfold(&["log", "--verify"]).ok();
    });
}

#[test]
fn every_block_is_recorded_and_only_known_places_stay_out_of_the_note() {
    with_sandbox(|fixture| {
        for name in [
            "telemetry",
            "dbus",
            "systemd",
            "fontconfig",
            "__pycache__",
            ".bash_history",
        ] {
            fixture.make_folder(format!("outside/{name}"));
            fixture.write(&format!("outside/{name}/file"), "");
            let target = format!("outside/{name}/file");
            names(
                &fixture
                    .confined(&format!("exec 2>/dev/null; echo > ~/{target}"))
                    .err,
                &["blocked", &target],
            );
            holds(
                &fixture.records(&["--grep", &target])[0],
                json!({"event": "block", "noise": false}),
            );
        }
        assert_eq!(
            fixture
                .confined("exec 2>/dev/null; echo > ~/.bash_history")
                .err,
            ""
        );
        holds(
            fixture.records(&[]).last().unwrap(),
            json!({"target": fixture.home.join(".bash_history"), "noise": true}),
        );
        fixture.confined("for n in $(seq 150); do echo > ~/many-$n; done 2>/dev/null");
        assert_eq!(fixture.records(&["--grep", "many-"]).len(), 150);
    });
}

#[test]
fn blocks_that_cannot_be_recorded_are_reported_also_those_of_a_background_job() {
    with_sandbox(|fixture| {
        let session = fixture.session("late");
        session
            .run("mkfifo go done; (read _ < go; touch ~/late || echo > done) > /dev/null 2>&1 &");
        fixture.write(FOLDER, "a file, where the folder belongs");
        let blocked = fixture.pinfold(&["run", "--report", "r.json", "--", "touch", "../now"]);
        names(&blocked.err, &["NOT RECORDED"]);
        names(
            &fixture.read("project/r.json").unwrap(),
            &["\"ledger_error\":\"the ledger"],
        );
        fixture.host("echo > go; cat done");
        crate::fixture::session::eventually("the next command reports it", || {
            said(&mut session.script(&[], "true"))
                .err
                .contains("background job of this session are NOT RECORDED")
        });
        assert_eq!(said(&mut session.script(&[], "true")).err, "");
    });
}
