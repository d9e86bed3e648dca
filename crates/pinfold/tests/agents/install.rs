//! `install`, `uninstall`, and what `status` says of each client.

use serde_json::Value;

use crate::fixture::Fixture;

const MINE: &str = "\u{feff}{\r\n  // mine\r\n  \"theme\": \"dark\",\r\n  \"hooks\": {\r\n    \"PreToolUse\": [\r\n      {\"hooks\": [{\"command\": \"mine\"}]}\r\n    ]\r\n  }\r\n}\r\n";

fn standing(fixture: &Fixture, client: &str) -> Value {
    let status = fixture.pinfold(&["status", "--json"]).json();
    status["clients"]
        .as_array()
        .unwrap()
        .iter()
        .find(|each| each["client"] == client)
        .unwrap()
        .clone()
}

fn snapshot(fixture: &Fixture) -> String {
    fixture.host("cd ~ && find . -path ./project -prune -o -type f -exec md5sum {} + | sort")
}

#[test]
fn installing_is_idempotent_and_uninstalling_restores_every_file() {
    for (client, file) in [
        ("claude", ".claude/settings.json"),
        ("codex", ".codex/hooks.json"),
        ("gemini", ".gemini/settings.json"),
        ("copilot", ""),
        ("opencode", ""),
        ("cursor", ""),
    ] {
        let fixture = Fixture::new();
        let own = (!file.is_empty()).then(|| fixture.write(file, MINE));
        let before = snapshot(&fixture);
        assert!(
            fixture
                .pinfold(&["install", client, "--dry-run"])
                .ok()
                .contains("+")
        );
        assert_eq!(
            (snapshot(&fixture), &standing(&fixture, client)["installed"]),
            (before.clone(), &false.into())
        );

        fixture.pinfold(&["install", client]).ok();
        let once = snapshot(&fixture);
        assert!(
            fixture
                .pinfold(&["install", client])
                .ok()
                .contains("already")
        );
        assert_eq!(snapshot(&fixture), once);
        let standing = standing(&fixture, client);
        assert!(
            standing["installed"] == true && standing["protected"] == (client != "codex"),
            "{standing}"
        );
        assert!(
            own.is_none()
                || ["// mine\r\n", "\"dark\"", "\"mine\"", " hook "]
                    .iter()
                    .all(|kept| fixture.read(file).unwrap().contains(kept))
        );

        fixture.pinfold(&["uninstall", client]).ok();
        assert_eq!(
            snapshot(&fixture),
            before,
            "{client}: {:?}",
            fixture.read(file)
        );
    }
}

#[test]
fn with_no_name_the_clients_that_are_present_are_installed() {
    let fixture = Fixture::new();
    assert_eq!(fixture.pinfold(&["install"]).status, 2);
    fixture.make_folder(".gemini");
    assert!(
        fixture
            .pinfold(&["install"])
            .ok()
            .contains("Gemini CLI: installed")
    );
    assert!(!fixture.home.join(".claude").exists());
}

#[test]
fn a_file_that_cannot_be_understood_is_left_as_it_is() {
    let fixture = Fixture::new();
    for text in [
        "{\"a\": ",
        "[]",
        "{\"hooks\": 3}",
        "{\"hooks\": {}, \"hooks\": {}}",
    ] {
        fixture.write(".claude/settings.json", text);
        let refused = fixture.pinfold(&["install", "claude"]);
        assert!(
            refused.status == 2 && refused.err.contains("settings.json"),
            "{refused:?}"
        );
        assert_eq!(fixture.read(".claude/settings.json").unwrap(), text);
    }
}

#[test]
fn status_names_what_turns_an_installed_hook_off() {
    for (client, file, text) in [
        (
            "claude",
            ".claude/settings.local.json",
            r#"{"disableAllHooks": true}"#,
        ),
        ("codex", ".codex/config.toml", "[features]\nhooks = false"),
        (
            "gemini",
            ".gemini/settings.json",
            r#"{"hooksConfig": {"enabled": false}}"#,
        ),
        (
            "gemini",
            ".gemini/settings.json",
            r#"{"hooksConfig": {"disabled": ["/bin/pinfold hook gemini || exit 2"]}}"#,
        ),
        (
            "copilot",
            ".github/copilot/settings.json",
            r#"{"disableAllHooks": true}"#,
        ),
    ] {
        let fixture = Fixture::new();
        fixture.pinfold(&["install", client]).ok();
        fixture.write(&format!("project/{file}"), text);
        let standing = standing(&fixture, client);
        assert!(
            standing["protected"] == false && standing["problems"].to_string().contains(file),
            "{standing}"
        );
    }
}

#[test]
fn a_hook_that_no_longer_blocks_on_failure_is_reported_and_mended() {
    let fixture = Fixture::new();
    fixture
        .pinfold(&["install", "claude", "--profile", "standard"])
        .ok();
    assert_eq!(standing(&fixture, "claude")["protected"], true);
    fixture.host("sed -i s/onFailure/note/ ~/.claude/settings.json");
    assert_eq!(standing(&fixture, "claude")["protected"], false);
    fixture.pinfold(&["install", "claude"]).ok();
    assert_eq!(standing(&fixture, "claude")["protected"], true);
    assert_eq!(
        fixture
            .read(".claude/settings.json")
            .unwrap()
            .matches("hook claude")
            .count(),
        4
    );
}

#[test]
fn one_broken_file_does_not_keep_the_other_clients_unprotected() {
    let fixture = Fixture::new();
    fixture.write(".claude/settings.json", "{");
    fixture.make_folder(".gemini");
    assert_eq!(fixture.pinfold(&["install"]).status, 2);
    assert_eq!(standing(&fixture, "gemini")["protected"], true);
}

#[test]
fn status_shows_a_hooks_own_flags_and_does_not_call_an_open_one_protected() {
    let fixture = Fixture::new();
    for client in ["claude", "gemini", "copilot", "opencode"] {
        for (profile, is_protected) in [("open", false), ("standard", true)] {
            fixture
                .pinfold(&["install", client, "--profile", profile])
                .ok();
            let standing = standing(&fixture, client);
            assert!(
                standing["flags"] == format!("--profile {profile}")
                    && standing["protected"] == is_protected,
                "{standing}"
            );
        }
        fixture.pinfold(&["install", client]).ok();
        assert_eq!(standing(&fixture, client)["flags"], Value::Null);
    }
}
