//! A call is judged by all that its client acts on, and by nothing that the client ignores.

use serde_json::{Value, json};

use crate::agent::Answer;
use crate::fixture::{Fixture, said};

/// Sends a call of any tool in the envelope of a recorded one.
fn call(fixture: &Fixture, client: &'static str, tool: &str, input: Value) -> Answer {
    let agent = fixture.agent(client);
    let mut payload = agent.with("shell", input);
    let name = ["/tool_name", "/toolName", "/input/tool"]
        .into_iter()
        .find(|name| payload.pointer(name).is_some());
    *payload.pointer_mut(name.unwrap()).unwrap() = tool.into();
    agent.send(&payload)
}

fn with_denied_files() -> Fixture {
    let fixture = Fixture::new();
    fixture.policy("[filesystem]\ndeny = ['./.env', './secrets']");
    fixture.write(
        ".gemini/settings.json",
        r#"{"tools": {"useRipgrep": false}}"#,
    );
    fixture
}

#[test]
fn a_field_that_the_client_ignores_does_not_narrow_a_search() {
    let fixture = with_denied_files();
    for (client, tool, folder, filter) in [
        ("claude", "Grep", "path", "glob"),
        ("gemini", "grep_search", "dir_path", "include_pattern"),
        ("copilot", "grep", "paths", "glob"),
        ("opencode", "grep", "path", "include"),
    ] {
        let is_guarded = |input: Value| {
            let answer = call(&fixture, client, tool, input);
            answer.reason.contains("may not be read")
                || answer.input.to_string().contains("secrets")
        };
        for field in ["path", "dir_path", "paths", "file_path", "cwd"] {
            assert_eq!(
                is_guarded(json!({"pattern": "x", field: "src"})),
                field != folder,
                "{client} {field}"
            );
        }
        assert!(
            is_guarded(json!({"pattern": "x", folder: ["", "src"]})),
            "{client}"
        );
        for field in ["glob", "include", "include_pattern"]
            .into_iter()
            .filter(|field| *field != filter)
        {
            assert!(
                is_guarded(json!({"pattern": "x", field: "*.rs"})),
                "{client} {field}"
            );
        }
    }
}

#[test]
fn a_line_is_judged_in_the_folder_that_the_client_runs_it_in() {
    let fixture = with_denied_files();
    for (client, tool, own) in [
        ("claude", "Bash", ""),
        ("gemini", "run_shell_command", "dir_path"),
        ("copilot", "bash", ""),
        ("opencode", "bash", "workdir"),
    ] {
        for field in [
            "cwd",
            "workdir",
            "dir_path",
            "directory",
            "working_directory",
        ] {
            let answer = call(
                &fixture,
                client,
                tool,
                json!({"command": "cat .env", field: "src"}),
            );
            assert_eq!(
                answer.reason.starts_with("Pinfold denies"),
                field != own,
                "{client} {field}: {answer:?}"
            );
        }
    }
}

#[test]
fn a_glob_cannot_leave_its_folder_behind_a_wildcard() {
    let fixture = Fixture::new();
    let glob = |pattern: &str| call(&fixture, "gemini", "glob", json!({"pattern": pattern}));
    let many = "{a,b}".repeat(20);
    for pattern in [
        "*/../../outside/*",
        "{..,src}/*",
        ".{.,}/*",
        "[.][.]/*",
        "\\.\\./*",
        "{/root,x}/*",
        "{a},..}/*",
        ".{Z..a}./*",
        &many,
    ] {
        assert!(glob(pattern).reason.contains("may lead out"), "{pattern}");
    }
    for pattern in [
        "**/*.{rs,c}",
        "app/[...slug]/*",
        "src/../vendor/*",
        "{src,app/{a,b}}/**",
        "log{1..3}",
        "src{,/a}/*",
    ] {
        assert_eq!(glob(pattern).verdict, "allow", "{pattern}");
    }
}

#[test]
fn gemini_is_judged_by_the_files_that_it_makes_of_a_name() {
    let fixture = with_denied_files();
    let many = |pattern| {
        call(
            &fixture,
            "gemini",
            "read_many_files",
            json!({"include": [pattern]}),
        )
    };
    for pattern in [".ENV", "SECRETS/*", "@(.env)"] {
        assert!(
            many(pattern).reason.contains("may not be read"),
            "{pattern}"
        );
    }
    fixture.policy(
        "rules = ['Read(/notes/**)', 'Write(/notes/**)']\n[filesystem]\ndeny = ['./notes']",
    );
    assert_eq!(many("src/*").verdict, "allow");
    for tool in ["read_file", "write_file"] {
        let verdict = |path| call(&fixture, "gemini", tool, json!({"file_path": path})).verdict;
        assert_eq!(
            [verdict("@/notes/a"), verdict("@src/main.rs")],
            ["deny", "allow"],
            "{tool}"
        );
    }
}

#[test]
fn in_an_editor_gemini_is_given_the_full_path_that_was_judged() {
    let fixture = Fixture::new();
    let gemini = fixture.agent("gemini");
    let payload = gemini.with("write", json!({"file_path": "notes.md"}));
    assert_eq!(gemini.send(&payload).input["file_path"], "notes.md");
    let mut hook = fixture.command(&["hook", "gemini"]);
    hook.env("GEMINI_CLI_IDE_WORKSPACE_PATH", &fixture.project);
    hook.stdin(std::fs::File::open(fixture.write("payload", &payload.to_string())).unwrap());
    let reply = said(&mut hook).json();
    assert_eq!(
        reply["hookSpecificOutput"]["tool_input"]["file_path"],
        json!(fixture.project.join("notes.md"))
    );
}

#[test]
fn gemini_fetches_from_the_prompt_whatever_the_url_says() {
    let fixture = Fixture::new();
    fixture.policy("rules = ['Url(https://docs.test/**)']");
    let fetch = |prompt| {
        call(
            &fixture,
            "gemini",
            "web_fetch",
            json!({"url": "https://docs.test/a", "prompt": prompt}),
        )
    };
    assert_eq!(fetch("Read https://docs.test/b").verdict, "allow");
    assert!(
        fetch("Read https://other.test/")
            .reason
            .contains("other.test")
    );
}

#[test]
fn the_files_that_opencode_attaches_to_a_task_are_judged() {
    let fixture = with_denied_files();
    let task = |prompt| call(&fixture, "opencode", "task", json!({"prompt": prompt}));
    for prompt in [
        "@.env",
        "See\u{a0}@secrets/key.txt.",
        "@README.md,@~/project/.env",
    ] {
        assert!(
            task(prompt).reason.starts_with("Pinfold denies"),
            "{prompt}"
        );
    }
    assert!(
        task("Read @../outside/notes.txt")
            .reason
            .contains("pinfold approve")
    );
    assert_eq!(
        task("Read @README.md on @types/node, and write to me@.env @ once").verdict,
        "allow"
    );
}

#[test]
fn a_monitor_cannot_open_a_connection_beside_its_command() {
    let fixture = Fixture::new();
    let claude = fixture.agent("claude");
    let send = |input| claude.send_bytes(claude.with("monitor", input).to_string().as_bytes());
    send(json!({"command": "ls"})).ok();
    send(json!({"command": "ls", "ws": {"url": "ws://feed.test/"}})).fails(2, "`ws`");
}

#[test]
fn every_reading_of_a_joined_name_is_judged_or_the_name_is_refused() {
    let fixture = Fixture::new();
    let server = ["a"; 40].join("-");
    fixture.policy(&format!("rules = ['Mcp(a)', '!Mcp({server})']"));
    let verdict = |name: &str| call(&fixture, "copilot", name, json!({})).verdict;
    assert_eq!(
        [verdict("a-tool"), verdict(&format!("{server}-tool"))],
        ["allow", "deny"]
    );
    let copilot = fixture.agent("copilot");
    let mut payload = copilot.payload("mcp");
    payload["toolName"] = ["a"; 200].join("-").into();
    copilot
        .send_bytes(payload.to_string().as_bytes())
        .fails(2, "more than 128 ways");
}
