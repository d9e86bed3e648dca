//! `policy import`: the same verdicts in TOML, with the losses listed.

use serde_json::{Value, json};

use crate::fixture::Fixture;
use crate::table::{call, names};

/// The converted policy's path, and the losses.
fn import(fixture: &Fixture, file: &str) -> (String, String) {
    let said = fixture.pinfold(&["policy", "import", file]);
    let losses = said.err.clone();
    (fixture.save("imported.toml", &said.ok()), losses)
}

/// Returns the losses.
#[track_caller]
fn keeps_its_verdicts(name: &str, text: &str) -> String {
    let fixture = Fixture::new();
    let paths = "README.md src src/main.rs vendor/lib.c secrets secrets/key.txt app/deep/.env link_env link_out/a \
        ~/project-two/notes.txt .git/config";
    let on_path = |path| ["read", "write", "edit"].map(|kind| call(kind, path));
    let mut calls: Vec<Value> = paths.split_whitespace().flat_map(on_path).collect();
    calls.extend([
        call("shell", "git status"),
        call("shell", "ls"),
        call("url", "https://a.test/"),
        call("mcp", "db/x"),
    ]);
    calls.extend(
        ["new", "Task", "Grep", r#"new {"path": "vendor/a"}"#].map(|tool| call("tool", tool)),
    );
    let file = fixture.save(name, text);
    let (imported, losses) = import(&fixture, &file);
    let [before, after] = [file, imported].map(|file| fixture.decide(&calls, &["--policy", &file]));
    assert!(["allow", "deny"].iter().all(|verdict| {
        before
            .iter()
            .any(|decision| decision["verdict"] == *verdict)
    }));
    for (call, (before, after)) in calls.iter().zip(before.iter().zip(&after)) {
        assert_eq!(
            (&before["verdict"], &before["code"]),
            (&after["verdict"], &after["code"]),
            "{call}"
        );
    }
    losses
}

#[test]
fn a_rule_list_keeps_its_verdicts() {
    let text = "\u{feff}Read(./**)\r\n!read(**/.env)\r\n?Write(./src/**)\r\nShell(git \"status\")\r\nMcp(files)";
    assert_eq!(keeps_its_verdicts("rules.txt", text), "");
}

#[test]
fn a_path_scope_keeps_its_verdicts() {
    let text = r#"{"version": 1, "shell_scope": "deny", "exclusions": ["**/.env", "**/secrets/**", "**/src"],
        "allowed_roots": [{"path": "~/project/**", "access": ["read"]}, {"path": "~/project", "access": ["write"]},
        {"path": "~/project/vendor", "access": ["read"]}, {"path": "~/outside", "access": ["write"]}]}"#;
    assert_eq!(keeps_its_verdicts("paths.json", text), "");
}

#[test]
fn copilot_settings_keep_their_verdicts_and_list_their_losses() {
    let text = r#"{"sandbox": {"addCurrentWorkingDirectory": false, "auth": {"gh": true}, "userPolicy": {
        "seatbelt": {"keychainAccess": true}, "filesystem": {"readwritePaths": ["/home/user/project"],
        "readonlyPaths": ["/home/user/project/vendor"], "deniedPaths": ["/home/user/project/secrets"]}}}}"#;
    names(
        &keeps_its_verdicts("settings.json", text),
        &["sandbox.auth", "seatbelt", "settings.json:2"],
    );
}

fn import_claude(fixture: &Fixture, permissions: &Value) -> (String, String) {
    import(
        fixture,
        &fixture.save(
            "settings.json",
            &json!({ "permissions": permissions }).to_string(),
        ),
    )
}

#[test]
fn claude_code_permissions_become_rules() {
    let fixture = Fixture::new();
    let permissions = json!({
        "allow": ["Bash(git:*)", "Bash(make test)", "WebFetch(domain:a.test)", "mcp__files", "Read(~/project-two/**)"],
        "ask": ["Edit(/vendor/**)"],
        "deny": ["Bash(git push *)", "Read(.env)", "Read(./secrets)", "mcp__files__delete", "WebSearch"],
        "additionalDirectories": ["../outside"],
    });
    let (file, losses) = import_claude(&fixture, &permissions);
    assert_eq!(losses, "");
    let table = "
        allow url https://a.test/x
        ask url https://b.test/x
        allow mcp files/read
        deny mcp files/delete
        deny tool WebSearch
        allow read ~/project-two/notes.txt
        ask write ~/project-two/notes.txt
        allow write ~/outside/a
        ask write vendor/lib.c
        deny read app/deep/.env
        deny read secrets/key.txt";
    fixture.expect(&["--policy", &file], table);
    let table = "allow shell git log\ndeny shell git push origin\nallow shell make test\ndeny shell make test install";
    fixture.expect(&["--policy", &file, "--profile=legacy"], table);
}

#[test]
fn an_inexact_allow_is_left_out_and_an_inexact_deny_covers_more() {
    let fixture = Fixture::new();
    let permissions = json!({
        "allow": ["Bash(npm * build)", "Skill(review)", "Bash(git:*)"],
        "deny": ["Bash(git push * main)", "Agent(Explore)"],
        "defaultMode": "acceptEdits",
    });
    let (file, losses) = import_claude(&fixture, &permissions);
    names(
        &losses,
        &[
            "Bash(npm * build)",
            "Skill(review)",
            "Bash(git push * main)",
            "Agent(Explore)",
            "defaultMode",
        ],
    );
    let table = "allow shell git log\ndeny shell npm install\ndeny shell git push a main\ndeny tool Skill\ndeny tool Agent";
    fixture.expect(&["--policy", &file, "--profile=legacy"], table);
}

#[test]
fn a_deny_with_a_character_class_still_denies() {
    let fixture = Fixture::new();
    let (file, losses) =
        import_claude(&fixture, &json!({"deny": ["Read(./secrets/key[0-9].txt)"]}));
    names(&losses, &["key[0-9].txt"]);
    fixture.expect(
        &["--policy", &file],
        "allow read README.md\ndeny read secrets/key1.txt",
    );
}

#[test]
fn an_allow_does_not_outlive_the_deny_that_limited_it() {
    let fixture = Fixture::new();
    let (file, losses) = import_claude(
        &fixture,
        &json!({"allow": ["Bash(git:*)"], "deny": ["Bash(* --force)"]}),
    );
    names(&losses, &["Bash(* --force)"]);
    fixture.expect(
        &["--policy", &file, "--profile=legacy"],
        "deny shell git push --force",
    );
}
