//! A question goes to a client only in a mode in which that client puts it to a person.

use serde_json::{Value, json};

use crate::agent::{Agent, CLIENTS, approval_id};
use crate::fixture::{Fixture, with_sandbox};

/// One path of each class that is writable only after a prompt, named from the home.
pub(crate) const PROTECTED: [&str; 14] = [
    "project/.git/hooks/pre-commit",
    "project/.git/commondir",
    "project/.claude/settings.local.json",
    "project/.codex/hooks.json",
    "project/.github/hooks/x.json",
    "project/.mcp.json",
    "project/.vscode/tasks.json",
    "project/.idea/workspace.xml",
    "project/.envrc",
    ".zshrc",
    ".profile",
    ".ssh/rc",
    ".config/git/config",
    ".claude/agents/x.md",
];
/// Of the class that is never writable.
pub(crate) const OWN_POLICY: &str = ".config/pinfold/policy.toml";

/// What a payload can say of the mode. The other clients' payloads say nothing.
fn modes(client: &str) -> Vec<Value> {
    let named = [
        "default",
        "acceptEdits",
        "auto",
        "plan",
        "dontAsk",
        "bypassPermissions",
        "aLaterMode",
    ];
    match client {
        "claude" | "codex" => named
            .into_iter()
            .map(Value::from)
            .chain([Value::Null])
            .collect(),
        _ => vec![Value::Null],
    }
}

fn in_mode(mut payload: Value, mode: &Value) -> Value {
    if payload.get("permission_mode").is_some() {
        payload["permission_mode"] = mode.clone();
    }
    payload
}

/// The recorded write, to another file.
fn write(fixture: &Fixture, agent: &Agent<'_>, name: &str) -> Value {
    let (recorded, file) = (agent.payload("write").to_string(), fixture.home.join(name));
    let old = fixture.project.join("new.txt");
    let old = if recorded.contains(old.to_str().unwrap()) {
        old.to_str().unwrap()
    } else {
        "new.txt"
    };
    assert!(recorded.contains(old), "{recorded}");
    serde_json::from_str(&recorded.replace(old, file.to_str().unwrap())).unwrap()
}

#[test]
fn a_write_to_a_protected_path_is_asked_about_or_kept_for_approval_in_every_mode() {
    let fixture = Fixture::new();
    for client in CLIENTS {
        let agent = fixture.agent(client);
        for mode in modes(client) {
            let send = |name| agent.send(&in_mode(write(&fixture, &agent, name), &mode));
            let asks = client == "copilot"
                || (client == "claude" && (mode == "default" || mode == "acceptEdits"));
            for name in PROTECTED {
                let answer = send(name);
                assert_eq!(
                    answer.verdict,
                    if asks { "ask" } else { "deny" },
                    "{client} {mode} {name}: {answer:?}"
                );
                assert!(
                    answer.reason.contains("pinfold approve"),
                    "{client} {mode} {name}: {answer:?}"
                );
            }
            assert!(
                send(OWN_POLICY).reason.starts_with("Pinfold denies"),
                "{client} {mode}"
            );
            assert!(
                send("project/plain.txt").is_let_through(),
                "{client} {mode}"
            );

            fixture
                .pinfold(&["approve", approval_id(&send(PROTECTED[0]).reason)])
                .ok();
            assert!(
                send(PROTECTED[0]).is_let_through() && !send(PROTECTED[0]).is_let_through(),
                "{client} {mode}"
            );
        }
    }
}

#[test]
fn a_line_gets_no_ticket_for_a_question_that_nobody_would_be_asked() {
    with_sandbox(|fixture| {
        let claude = fixture.agent("claude");
        let hidden = "python3 -c \"open('../outside/made', 'w')\"";
        for mode in &modes("claude")[2..] {
            for input in [
                json!({"command": "echo x > .git/hooks/pre-commit"}),
                json!({"command": format!("# pinfold: request\n{hidden}")}),
                json!({"command": hidden, "dangerouslyDisableSandbox": true}),
            ] {
                let answer = claude.send(&in_mode(claude.with("shell", input), mode));
                assert!(
                    answer.verdict == "deny" && answer.input.is_null(),
                    "{mode}: {answer:?}"
                );
                assert!(
                    answer.reason.contains("pinfold approve"),
                    "{mode}: {answer:?}"
                );
            }
        }
        let line = in_mode(
            claude.with("shell", json!({"command": hidden})),
            &json!("bypassPermissions"),
        );
        fixture
            .pinfold(&[
                "approve",
                approval_id(&claude.execute(&claude.send(&line), "").err),
            ])
            .ok();
        claude.execute(&claude.send(&line), "").ok();
    });
}
