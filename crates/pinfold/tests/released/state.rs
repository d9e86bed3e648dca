//! The policy, ledger, trust, operations, preparation, MCP tools and hook entries that the release
//! left.

use std::fs;

use serde_json::{Value, json};

use crate::fixture::lacks;
use crate::home::{Home, STORED, with_home};

const CLIENTS: [&str; 6] = ["claude", "codex", "gemini", "copilot", "opencode", "cursor"];
const LEDGER: &str = ".local/state/pinfold/ledger/000000000001.jsonl";

fn verdict(home: &Home, kind: &str, subject: &str) -> Value {
    home.pinfold(&["check", kind, subject, "--json"]).json()["verdict"].clone()
}

#[test]
fn the_policy_and_its_saved_rule_decide() {
    with_home(|home| {
        assert_eq!(verdict(home, "read", ".env"), "deny");
        assert_eq!(verdict(home, "url", "https://saved.test/page"), "allow");
        assert_eq!(verdict(home, "url", "https://other.test/page"), "ask");
    });
}

#[test]
fn a_project_is_trusted_until_its_policy_changes() {
    with_home(|home| {
        assert_eq!(verdict(home, "url", "https://trusted.test/page"), "allow");
        home.bash("echo '# changed' >> .pinfold.toml").ok();
        assert_eq!(verdict(home, "url", "https://trusted.test/page"), "ask");
    });
}

#[test]
fn the_ledger_verifies_is_listed_and_takes_new_records() {
    with_home(|home| {
        let old = STORED["log"].as_array().unwrap();
        let verify = || home.pinfold(&["log", "--verify", "--json"]).json()["records"].clone();
        assert_eq!(verify(), old.len());
        assert_eq!(&home.log(), old);
        for (event, subject) in [
            ("decision", "make deploy"),
            ("answer", "outside-read"),
            ("block", "waiting-é"),
        ] {
            let shown = home.pinfold(&["log", "--event", event, "-n", "1000"]).ok();
            assert!(shown.contains(subject), "{shown}");
        }

        home.send(&STORED["waiting"]["file read"]);
        assert_eq!(verify(), old.len() + 1);
        assert_eq!(home.log()[old.len()]["prev"], old[old.len() - 1]["hash"]);
    });
}

#[test]
fn the_ledgers_head_shows_that_its_last_record_is_gone() {
    with_home(|home| {
        home.bash(&format!("sed -i '$d' ~/{LEDGER}")).ok();
        assert_eq!(
            home.pinfold(&["log", "--verify", "--json"]).json()["intact"],
            false
        );
    });
}

#[test]
fn learning_reads_the_ledgers_answers_and_blocks() {
    with_home(|home| {
        let lesson = home.pinfold(&["learn", "--json"]).ok();
        assert!(
            lesson.contains("Mcp(demo/echo)") && lesson.contains("waiting-é"),
            "{lesson}"
        );
    });
}

#[test]
fn a_replay_decides_the_ledgers_calls_again() {
    with_home(|home| {
        home.write(
            "candidate.toml",
            "version = 1\nrules = ['!Shell(make deploy)']\n",
        );
        let replay = home
            .pinfold(&["policy", "replay", "../candidate.toml", "--json"])
            .json();
        let differences = replay["differences"].as_array().unwrap();
        let found = differences
            .iter()
            .find(|each| each["subject"] == "make deploy # waiting");
        let found = found.unwrap_or_else(|| panic!("{replay}"));
        assert_eq!(
            [
                &found["recorded"]["verdict"],
                &found["candidate"]["verdict"]
            ],
            ["ask", "deny"]
        );
    });
}

#[test]
fn a_project_stays_enrolled_and_keeps_its_operations() {
    with_home(|home| {
        let status = || home.pinfold(&["op", "status", "--json"]).json();
        let before = status();
        let old = &before["operations"][0];
        assert_eq!(before["enrolled"], true);
        assert_eq!(
            [&old["operation"], &old["state"], &old["choices"]["name"]],
            ["greet", "succeeded", "wörld"]
        );
        assert!(
            home.pinfold(&["op", "log", old["id"].as_str().unwrap()])
                .ok()
                .contains("hello wörld")
        );

        home.pinfold(&["op", "run", "greet"]).ok();
        home.pinfold(&["op", "unenroll"]).ok();
        let after = status();
        assert_eq!(after["enrolled"], false);
        assert!(
            matches!(&after["operations"].as_array().unwrap()[..], [a, b] if a == old || b == old),
            "{after}"
        );
    });
}

#[test]
fn a_prepared_project_is_ready_until_its_lockfile_changes() {
    with_home(|home| {
        let state = || home.pinfold(&["prepare", "--check", "--json"]).json()["state"].clone();
        // The stamp covers the processor that it was made on.
        assert_eq!(
            state(),
            if cfg!(target_arch = "x86_64") {
                "ready"
            } else {
                "stale"
            }
        );
        home.bash("echo '# changed' >> Cargo.lock").ok();
        assert_eq!(state(), "stale");
    });
}

#[test]
fn a_prepared_cache_is_lent_until_the_lockfile_changes() {
    with_home(|home| {
        let cache = || {
            home.pinfold(&["run", "--", "sh", "-c", "echo $CARGO_HOME"])
                .ok()
        };
        assert_eq!(cache(), "/home/user/.cache/pinfold/cargo\n");
        home.bash("touch Cargo.lock").ok();
        assert!(!cache().contains(".cache/pinfold"));
    });
}

#[test]
fn an_mcp_tool_is_held_to_its_pinned_definition() {
    if lacks(&["python3"]) {
        return;
    }
    with_home(|home| {
        let call = |description| {
            let parameters = json!({"name": "echo", "arguments": {}});
            let request =
                json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": parameters});
            let words = [
                "pinfold",
                "mcp",
                "wrap",
                "pinned",
                "--",
                "python3",
                "server.py",
                description,
            ];
            home.run(&words, &format!("{request}\n")).ok()
        };
        // The changed one comes first, since a tool that has no pin gets one at its first call.
        let changed = call("Says something else");
        assert!(
            changed.contains("has changed") && !changed.contains("served"),
            "{changed}"
        );
        assert!(call("Says \"é\"").contains("served"));
    });
}

fn installed_clients(home: &Home) -> Vec<String> {
    let status = home.pinfold(&["status", "--json"]).json();
    let installed = status["clients"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|client| client["installed"] == true);
    installed
        .map(|client| client["client"].as_str().unwrap().to_owned())
        .collect()
}

#[test]
fn hook_entries_count_as_installed_and_uninstall_removes_them() {
    with_home(|home| {
        let installed = installed_clients(home);
        assert!(
            CLIENTS
                .iter()
                .all(|client| installed.iter().any(|name| name == client)),
            "{installed:?}"
        );

        home.pinfold(&[&["uninstall"], &CLIENTS[..]].concat()).ok();
        assert_eq!(installed_clients(home), [""; 0]);
        for name in STORED["files"].as_object().unwrap().keys() {
            if CLIENTS.iter().any(|client| name.contains(client)) && home.path(name).is_file() {
                let text = fs::read_to_string(home.path(name)).unwrap();
                assert!(!text.contains("pinfold"), "{name}: {text}");
            }
        }
    });
}
