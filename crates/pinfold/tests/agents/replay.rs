//! Every recorded payload, and what is made of broken ones.

use serde_json::{Value, json};

use crate::agent::{CLIENTS, here};
use crate::fixture::{Fixture, with_sandbox};

fn recorded(client: &str) -> Vec<String> {
    let files = std::fs::read_dir(here().join("payloads").join(client)).unwrap();
    files
        .map(|file| {
            file.unwrap()
                .path()
                .file_stem()
                .unwrap()
                .to_str()
                .unwrap()
                .to_owned()
        })
        .collect()
}

fn is_call(name: &str) -> bool {
    !["post", "permission", "notification"]
        .iter()
        .any(|start| name.starts_with(start))
}

fn records(fixture: &Fixture) -> usize {
    fixture
        .pinfold(&["log", "--json", "--event", "decision"])
        .ok()
        .lines()
        .count()
}

#[test]
fn ordinary_calls_pass_and_are_recorded_once_while_other_events_are_left_alone() {
    with_sandbox(|fixture| {
        for (client, name) in CLIENTS
            .into_iter()
            .flat_map(|client| recorded(client).into_iter().map(move |name| (client, name)))
        {
            let (agent, before) = (fixture.agent(client), records(fixture));
            let answer = agent.send(&agent.payload(&name));
            let asks = ["fetch", "mcp"].contains(&&*name);
            let is_shell = is_call(&name) && (name.contains("shell") || name == "monitor");
            let context = format!("{client} {name}: {answer:?}");
            match client {
                _ if !is_call(&name) => assert_eq!(answer.verdict, "", "{context}"),
                "claude" | "copilot" if asks => assert_eq!(answer.verdict, "ask", "{context}"),
                _ if asks => {
                    assert!(
                        answer.verdict == "deny" && answer.reason.contains("pinfold approve"),
                        "{context}"
                    )
                }
                // To Codex, a bare allow is a failure.
                "codex" if !is_shell => assert_eq!(answer.verdict, "", "{context}"),
                _ => assert_eq!(answer.verdict, "allow", "{context}"),
            }
            let is_marked = client == "gemini" && ["write", "edit"].contains(&&*name);
            assert_eq!(!answer.input.is_null(), is_shell || is_marked, "{context}");
            if is_shell {
                agent.execute(&answer, "").ok();
            }
            assert_eq!(
                records(fixture) - before,
                usize::from(is_call(&name)),
                "{context}"
            );
        }
    });
}

#[test]
fn every_call_is_denied_where_rules_say_so_and_blocked_by_a_broken_policy() {
    let fixture = Fixture::new();
    for agent in CLIENTS.map(|client| (fixture.agent(client), recorded(client))) {
        for name in agent.1.iter().filter(|name| is_call(name)) {
            fixture.policy("rules = ['!Shell(echo)', '!Mcp(demo/echo)', '!Url(http://127.0.0.1:8080/**)']\n[filesystem]\ndeny = ['./']");
            let payload = agent.0.payload(name);
            let answer = agent.0.send(&payload);
            assert!(
                answer.verdict == "deny" && answer.reason.contains("policy.toml"),
                "{payload}: {answer:?}"
            );
            fixture.policy("rules = [");
            let failed = agent.0.send_bytes(payload.to_string().as_bytes());
            assert!(
                failed.status == 2 && failed.out.is_empty() && failed.err.contains("policy.toml"),
                "{failed:?}"
            );
        }
    }
}

#[test]
fn a_payload_that_cannot_be_understood_blocks_with_a_message() {
    let fixture = Fixture::new();
    let deep = format!("{{\"tool_input\": {}", "[".repeat(100_000));
    let huge = format!("{{\"x\": \"{}\"}}", "a".repeat(17 << 20));
    for agent in CLIENTS
        .into_iter()
        .chain(["cursor"])
        .map(|client| fixture.agent(client))
    {
        for payload in [
            "",
            "{",
            "[]",
            "null",
            "{}",
            r#"{"tool_name": 7, "toolName": 7, "input": 7}"#,
            &deep,
            &huge,
        ] {
            let failed = agent.send_bytes(payload.as_bytes());
            assert!(
                failed.status == 2 && failed.out.is_empty() && failed.err.contains("blocked"),
                "{failed:?}"
            );
        }
    }
    let agent = fixture.agent("claude");
    assert_eq!(
        agent
            .send_bytes(
                agent
                    .with("shell", json!({"command": ["ls"]}))
                    .to_string()
                    .as_bytes()
            )
            .status,
        2
    );
    assert_eq!(
        agent
            .send_bytes(format!("\u{feff}{:#}\r\n", agent.payload("read")).as_bytes())
            .status,
        0
    );
    fixture.host("rm -r ~/.local/state/pinfold/ledger && touch ~/.local/state/pinfold/ledger");
    assert_eq!(
        agent
            .send_bytes(agent.payload("read").to_string().as_bytes())
            .status,
        2
    );
}

#[test]
fn every_path_of_a_patch_and_every_reading_of_a_path_is_judged() {
    let fixture = Fixture::new();
    fixture.policy("[filesystem]\ndeny = ['**/.env']");
    let (codex, gemini) = (fixture.agent("codex"), fixture.agent("gemini"));
    let patch = |last: &str| json!({"command": format!("*** Begin Patch\n*** Add File: a\n+x\n{last}\n*** End Patch")});
    assert!(
        codex
            .send(&codex.with("apply_patch", patch("*** Delete File: README.md")))
            .is_let_through()
    );
    for last in [
        "*** Delete File: .env",
        "*** Update File: README.md\n*** Move to: ../outside/x",
        "*** Add File: .git/hooks/x",
    ] {
        assert_eq!(
            codex.send(&codex.with("apply_patch", patch(last))).verdict,
            "deny",
            "{last}"
        );
    }
    fixture.host("ln -s app/deep down");
    for path in [
        "@.env",
        " .env ",
        "%2Eenv",
        "down/../../outside/notes.txt",
        &format!("file://{}/.bashrc", fixture.home.display()),
    ] {
        assert_eq!(
            gemini
                .send(&gemini.with("read", json!({"file_path": path})))
                .verdict,
            "deny",
            "{path}"
        );
    }
    assert_eq!(
        gemini
            .send(&gemini.with("read", json!({"file_path": "@types/a b%20c.ts"})))
            .verdict,
        "allow"
    );
}

#[test]
fn each_address_in_a_prompt_is_judged() {
    let fixture = Fixture::new();
    fixture.policy("rules = ['Url(https://docs.test/**)']");
    let gemini = fixture.agent("gemini");
    let verdict = |prompt| {
        gemini
            .send(&gemini.with("fetch", json!({"prompt": prompt})))
            .verdict
    };
    assert_eq!(verdict("Read https://docs.test/a please"), "allow");
    assert_eq!(
        verdict("Compare https://docs.test/a and https://other.test/"),
        "deny"
    );
}

#[test]
fn a_search_skips_denied_files_or_is_refused() {
    let fixture = Fixture::new();
    fixture.policy("[filesystem]\ndeny = ['**/.env', './secrets']");
    let search = |client, input: Value| {
        let agent = fixture.agent(client);
        agent.send(&agent.with("grep", input))
    };
    assert_eq!(
        search("claude", json!({"pattern": "x", "glob": "*"})).input["glob"],
        "* !**/.env !**/secrets"
    );
    assert_eq!(
        search("copilot", json!({"pattern": "x"})).input["glob"],
        "!**/{.env,secrets}"
    );
    fixture.write(
        ".gemini/settings.json",
        r#"{"tools": {"useRipgrep": false}}"#,
    );
    assert_eq!(
        search("opencode", json!({"pattern": "x", "include": "*"})).verdict,
        "deny"
    );
    assert_eq!(
        search("opencode", json!({"pattern": "x", "include": "*.txt"})).verdict,
        "deny"
    );
    assert_eq!(
        search("opencode", json!({"pattern": "x", "include": "*.{rs,c}"})).verdict,
        "allow"
    );
    assert!(
        search("gemini", json!({"pattern": "x", "dir_path": "app"}))
            .reason
            .contains("app/deep/.env")
    );
    assert_eq!(
        search("gemini", json!({"pattern": "x", "dir_path": "src"})).verdict,
        "allow"
    );
}

#[test]
fn a_search_skips_no_more_than_it_must_and_the_model_is_told() {
    let fixture = Fixture::new();
    let claude = fixture.agent("claude");
    let mut search = claude.with("grep", json!({"pattern": "x", "path": fixture.project}));
    fixture.policy("[filesystem]\ndeny = ['./src/lib.rs']");
    assert!(claude.send(&search).input.is_null());
    fixture.policy("[filesystem]\ndeny = ['./app/deep/.env', './secrets/*']");
    assert_eq!(
        claude.send(&search).input["glob"],
        "!**/app/deep/.env !**/secrets/*"
    );
    let reply = claude.send_bytes(search.to_string().as_bytes()).json();
    assert!(
        reply["hookSpecificOutput"]["additionalContext"]
            .as_str()
            .unwrap()
            .contains("app/deep/.env")
    );
    search["cwd"] = json!(fixture.project.join("app"));
    assert_eq!(
        claude.send(&search).input["glob"],
        "!**/app/deep/.env !**/deep/.env !**/secrets/*"
    );
}

#[test]
fn a_rule_for_a_folder_alone_does_not_open_its_files_to_a_search() {
    let fixture = Fixture::new();
    let claude = fixture.agent("claude");
    let search = claude.with(
        "grep",
        json!({"pattern": "x", "path": fixture.home.join("outside")}),
    );
    assert_eq!(claude.send(&search).verdict, "ask");
    assert_eq!(
        fixture.pinfold(&["approve", "--json"]).json()[0]["rules"],
        json!(["Read(~/outside/**)"])
    );
    for (policy, verdict) in [
        ("rules = ['Read(~/outside)']", "ask"),
        ("rules = ['Read(~/outside)']\nprofile = 'legacy'", "deny"),
        ("rules = ['Read(~/outside/**)']", "allow"),
    ] {
        fixture.policy(policy);
        assert_eq!(claude.send(&search).verdict, verdict, "{policy}");
    }
}

#[test]
fn a_joined_name_is_split_by_the_clients_servers() {
    let fixture = Fixture::new();
    fixture.policy("rules = ['Mcp(git)']");
    fixture.write(
        ".copilot/mcp-config.json",
        r#"{"mcpServers": {"git": {}, "git-other": {}}}"#,
    );
    let copilot = fixture.agent("copilot");
    let verdict = |name: &str| {
        let mut payload = copilot.payload("mcp");
        payload["toolName"] = name.into();
        copilot.send(&payload).verdict
    };
    assert_eq!(
        [verdict("git-show-log"), verdict("git-other-log")],
        ["allow", "ask"]
    );
}

#[test]
fn a_sub_agent_starts_unasked_and_an_unknown_tool_asks() {
    let fixture = Fixture::new();
    let claude = fixture.agent("claude");
    let verdict = |tool: &str| {
        let mut payload = claude.with("read", json!({}));
        payload["tool_name"] = tool.into();
        claude.send(&payload).verdict
    };
    assert_eq!(
        ["Agent", "ExitPlanMode", "Teleport"].map(verdict),
        ["", "", "ask"]
    );
    fixture.policy("rules = ['!Tool(agent)']");
    assert_eq!(verdict("Agent"), "deny");
}

#[test]
fn cursor_is_answered_as_its_documentation_says() {
    with_sandbox(|fixture| {
        let cursor = fixture.agent("cursor");
        let send = |tool: &str, input: Value| {
            cursor.send(&json!({"hook_event_name": "preToolUse", "conversation_id": "the-agent", "workspace_roots": [fixture.project], "tool_name": tool, "tool_input": input}))
        };
        let answer = send("Shell", json!({"command": "echo $PINFOLD_SANDBOX"}));
        assert_ne!(cursor.execute(&answer, "").ok(), "\n");
        assert_eq!(
            send("Write", json!({"file_path": "../outside/x"})).verdict,
            "deny"
        );
        assert_eq!(
            send("Shell", json!({"command": "git reset --hard"})).verdict,
            "deny"
        );
    });
}
