//! The ledger's chain of hashes: damage is named, and crowds and crashes do none.

use std::process::{Child, Stdio};

use serde_json::json;

use crate::fixture::Fixture;

pub(crate) const FOLDER: &str = ".local/state/pinfold/ledger";
pub(crate) const FIRST_FILE: &str = ".local/state/pinfold/ledger/000000000001.jsonl";

/// Never regenerate these: later versions must go on reading them.
const VERSION_1_RECORDS: &str = r#"{"version":1,"seq":1,"time":"2026-01-05T10:00:01.000Z","code":"SHELL_EXTERNAL","decider":"policy","event":"decision","policy_digest":"0000000000000000000000000000000000000000000000000000000000000000","project":"/home/user/project","reasons":[{"id":"git-push","text":"Sends commits to a remote repository."}],"rule":null,"run":"host","shell":{"harm":"allow","outside_read":false,"scope":"external"},"source":null,"subject":"git push","verdict":"ask","prev":"genesis","hash":"a2444b504f00991c00d1bb8c698534e965bfc01bad9e24d536dace7b9c12226c"}
{"version":1,"seq":2,"time":"2026-01-05T10:00:02.000Z","answer":"once","decider":"person","event":"answer","policy_digest":"0000000000000000000000000000000000000000000000000000000000000000","project":"/home/user/project","question":"run","rule":null,"run":"host","source":null,"subject":"git push","verdict":"allow","prev":"a2444b504f00991c00d1bb8c698534e965bfc01bad9e24d536dace7b9c12226c","hash":"ce099ff349f8451b43f8c08f04b66ecd9e36d54c9088a39a73b5d7e2a2efafb3"}
"#;
const VERSION_1_HEAD: &str = r#"{"version":1,"seq":2,"hash":"ce099ff349f8451b43f8c08f04b66ecd9e36d54c9088a39a73b5d7e2a2efafb3","current":1,"oldest":1}"#;

/// A fixture whose ledger has this many records. Each is a denial, so nothing runs.
fn with_records(count: usize) -> Fixture {
    let fixture = Fixture::new();
    fixture.policy("rules = ['!Shell(tool)']");
    (1..=count).for_each(|n| assert_eq!(fixture.shell(&format!("tool {n}")).status, 77));
    fixture
}

fn writer(fixture: &Fixture, n: usize) -> Child {
    fixture
        .command(&["shell", "-c", &format!("tool {n} {}", "x".repeat(1500))])
        .stderr(Stdio::null())
        .spawn()
        .unwrap()
}

/// The number of records, given that the ledger verifies.
#[track_caller]
fn intact(fixture: &Fixture) -> u64 {
    let said = fixture.pinfold(&["log", "--verify", "--json"]);
    assert_eq!(said.status, 0, "{said:?}");
    said.json()["records"].as_u64().unwrap()
}

#[test]
fn verify_names_the_first_damaged_record() {
    let fixture = with_records(5);
    let whole = fixture.read(FIRST_FILE).unwrap();
    let lines: Vec<&str> = whole.split_inclusive('\n').collect();
    let only = |numbers: &[usize]| numbers.iter().map(|n| lines[n - 1]).collect::<String>();
    for (damaged, first) in [
        (
            whole
                .replace("tool 2", "tool 9")
                .replace("tool 4", "tool 9"),
            2,
        ),
        (whole.replace("tool 5", "tool 9"), 5),
        (only(&[2, 3, 4, 5]), 1),
        (only(&[1, 2, 4, 5]), 3),
        (only(&[1, 3, 2, 4, 5]), 2),
        (only(&[1, 2, 3]), 4),
        (whole[..whole.len() - 20].into(), 5),
        (String::new(), 1),
    ] {
        fixture.write(FIRST_FILE, &damaged);
        let said = fixture.pinfold(&["log", "--verify", "--json"]);
        assert_eq!(
            (said.status, &said.json()["record"]),
            (1, &json!(first)),
            "{damaged}"
        );
    }
    fixture.write(FIRST_FILE, &whole);
    assert_eq!(intact(&fixture), 5);
}

#[test]
fn a_new_record_does_not_hide_a_cut_end() {
    let fixture = with_records(3);
    fixture.write(
        FIRST_FILE,
        fixture
            .read(FIRST_FILE)
            .unwrap()
            .split_inclusive('\n')
            .next()
            .unwrap(),
    );
    fixture.shell("tool 4");
    assert_eq!(
        fixture.pinfold(&["log", "--verify", "--json"]).json()["record"],
        2
    );
}

#[test]
fn concurrent_writers_each_leave_one_record() {
    let fixture = with_records(0);
    let writers: Vec<Child> = (0..48).map(|n| writer(&fixture, n)).collect();
    writers
        .into_iter()
        .for_each(|mut writer| assert_eq!(writer.wait().unwrap().code(), Some(77)));
    assert_eq!(intact(&fixture), 48);
    let records = fixture.records(&[]);
    let subjects: std::collections::HashSet<_> = records
        .iter()
        .map(|record| record["subject"].as_str())
        .collect();
    assert_eq!(subjects.len(), 48);
}

#[test]
fn killed_writers_leave_a_ledger_that_verifies() {
    let fixture = with_records(0);
    let mut finished = 0;
    for _ in 0..12 {
        // When the first has finished, the others are at every stage of their own work.
        let mut writers: Vec<Child> = (0..8).map(|n| writer(&fixture, n)).collect();
        writers[0].wait().unwrap();
        writers.iter_mut().for_each(|writer| writer.kill().unwrap());
        finished += writers
            .iter_mut()
            .filter_map(|writer| writer.wait().unwrap().code())
            .count() as u64;
        assert!(intact(&fixture) >= finished);
    }
    assert!(
        finished < 12 * 8,
        "every writer had finished before its kill"
    );
    let before = intact(&fixture);
    fixture.shell("tool last");
    assert_eq!(intact(&fixture), before + 1);
}

#[test]
fn a_torn_last_line_is_dropped_and_a_whole_one_adopted() {
    let fixture = with_records(2);
    let head = fixture.read(&format!("{FOLDER}/head")).unwrap();
    fixture.shell("tool 3");
    let whole = fixture.read(FIRST_FILE).unwrap();
    for (left, count) in [(&whole[..whole.len() - 30], 2), (&whole[..], 3)] {
        fixture.write(&format!("{FOLDER}/head"), &head);
        fixture.write(FIRST_FILE, left);
        assert_eq!(intact(&fixture), count);
        fixture.shell("tool next");
        assert_eq!(intact(&fixture), count + 1);
    }
}

#[test]
fn a_version_1_ledger_still_verifies_and_takes_new_records() {
    let fixture = with_records(0);
    fixture.write(FIRST_FILE, VERSION_1_RECORDS);
    fixture.write(
        &format!("{FOLDER}/head"),
        &format!("{VERSION_1_HEAD:<255}\n"),
    );
    assert_eq!(intact(&fixture), 2);
    fixture.shell("tool new");
    assert_eq!(intact(&fixture), 3);
    let records = fixture.records(&[]);
    assert_eq!(
        (&records[0]["subject"], &records[2]["prev"]),
        (&json!("git push"), &records[1]["hash"])
    );
}

#[test]
fn a_ledger_without_its_head_is_never_called_intact() {
    for is_removed in [false, true] {
        let fixture = with_records(2);
        assert!(
            fixture
                .pinfold(&["log", "--verify"])
                .ok()
                .contains("no key")
        );
        fixture.write(
            FIRST_FILE,
            fixture
                .read(FIRST_FILE)
                .unwrap()
                .split_inclusive('\n')
                .next()
                .unwrap(),
        );
        let head = fixture.write(&format!("{FOLDER}/head"), "");
        if is_removed {
            std::fs::remove_file(head).unwrap();
        }
        // A new record brings a new head, which must not cover up the loss.
        for _ in 0..2 {
            let said = fixture.pinfold(&["log", "--verify"]);
            assert!(
                said.status == 1 && said.out.contains("Record 2") && said.out.contains("head"),
                "{said:?}"
            );
            fixture.shell("tool next");
        }
    }
}
