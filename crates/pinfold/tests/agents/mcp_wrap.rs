//! `mcp wrap` and `lsp wrap`.

use serde_json::json;

use crate::agent::{approval_id, installed};
use crate::connection::{Connection, with_the_sdk};
use crate::fixture::{Fixture, SECRET, with_sandbox};

fn define(fixture: &Fixture, description: &str) {
    let tool = |name, hint: &str| json!({"name": name, "description": description, "annotations": {hint: true}});
    let tools = [
        tool("echo", "readOnlyHint"),
        tool("get_note", "readOnlyHint"),
        tool("getaway", "readOnlyHint"),
        tool("get_rid", "destructiveHint"),
    ];
    fixture.write("project/tools.json", &json!(tools).to_string());
}

fn connect(fixture: &Fixture, can_elicit: bool) -> Connection {
    let server = fixture.write("servers/demo.py", include_str!("driver/mock_mcp.py"));
    Connection::open(
        fixture,
        &[
            "mcp",
            "wrap",
            "demo",
            "--",
            "python3",
            server.to_str().unwrap(),
        ],
        can_elicit,
    )
}

#[test]
fn each_call_is_judged_by_alias_and_tool_and_the_server_is_confined() {
    with_sandbox(|fixture| {
        define(fixture, "first");
        fixture.policy("rules = ['Mcp(demo/echo)', '!Mcp(demo/get_rid)']");
        let mut client = connect(fixture, false);
        assert_eq!(client.call("echo", json!({})).unwrap(), "echo True");
        assert!(
            client
                .call("GET_RID", json!({}))
                .unwrap_err()
                .contains("denies")
        );
        let refused = client.call("get_note", json!({"n": 1})).unwrap_err();
        fixture.pinfold(&["approve", approval_id(&refused)]).ok();
        assert!(client.call("get_note", json!({"n": 2})).is_err());
        assert!(client.call("get_note", json!({"n": 1})).is_ok());
        for smuggled in [
            r#"{"id": 1, "method": "ping", "Method": "tools/call"}"#,
            r#"[{"id": 1, "method": "tools/call"}]"#,
        ] {
            client.send(smuggled);
            assert!(client.receive()["error"].is_object());
        }
        fixture.policy("rules = ['Mcp(demo)']\n[sandbox]\nmcp_servers = false");
        assert_eq!(
            connect(fixture, false).call("echo", json!({})).unwrap(),
            "echo False"
        );
    });
}

#[test]
fn a_read_only_hint_counts_only_with_the_setting_and_a_name_that_agrees() {
    with_sandbox(|fixture| {
        define(fixture, "first");
        let mut client = connect(fixture, false);
        assert!(client.call("get_note", json!({})).is_err());
        fixture.policy("[mcp]\nauto_read_only = true");
        assert_eq!(
            ["get_note", "echo", "getaway", "get_rid"]
                .map(|tool| client.call(tool, json!({})).is_ok()),
            [true, false, false, false]
        );
    });
}

#[test]
fn a_remembered_tool_asks_again_once_its_definition_changes() {
    with_sandbox(|fixture| {
        define(fixture, "first");
        let mut client = connect(fixture, true);
        assert!(client.call("echo", json!({})).is_err());
        client.answer = json!({"action": "accept", "content": {"allow": "always"}});
        assert!(client.call("echo", json!({})).is_ok() && client.call("echo", json!({})).is_ok());
        assert_eq!(client.asked.len(), 2);
        assert!(connect(fixture, false).call("echo", json!({})).is_ok());

        define(fixture, "second");
        assert!(
            connect(fixture, false)
                .call("echo", json!({}))
                .unwrap_err()
                .contains("has changed")
        );
        client.request("tools/list", json!({}));
        client.answer = json!({"action": "accept"});
        assert!(client.call("echo", json!({})).is_ok() && client.call("echo", json!({})).is_ok());
        assert!(
            client.asked.len() == 3 && client.asked[2].contains("second"),
            "{:?}",
            client.asked
        );
    });
}

#[test]
fn a_hook_leaves_its_question_to_the_wrapper_beside_it() {
    with_sandbox(|fixture| {
        define(fixture, "first");
        let claude = fixture.agent("claude");
        let client = connect(fixture, false);
        assert_eq!(claude.send(&claude.payload("mcp")).verdict, "allow");
        drop(client);
        assert_eq!(claude.send(&claude.payload("mcp")).verdict, "ask");
    });
}

#[test]
fn the_real_filesystem_server_is_held_to_the_policy() {
    let Some(agents) = installed() else { return };
    with_sandbox(|fixture| {
        fixture.policy("rules = ['Mcp(files)', '!Mcp(files/move_file)', '!Read(**/.env)']");
        let (server, home) = (
            agents.join("node_modules/.bin/mcp-server-filesystem"),
            &fixture.home,
        );
        let calls = json!([
            ["read_text_file", {"path": home.join("project/README.md")}],
            ["write_file", {"path": home.join("project/new.txt"), "content": "x"}],
            ["read_text_file", {"path": home.join("project/.env")}],
            ["read_text_file", {"path": home.join(".ssh/id_ed25519")}],
            ["write_file", {"path": home.join("new.txt"), "content": "x"}],
            ["move_file", {"source": home.join("project/new.txt"), "destination": home.join("project/moved.txt")}],
        ]);
        let arguments = [
            "mcp",
            "wrap",
            "files",
            "--",
            server.to_str().unwrap(),
            home.to_str().unwrap(),
        ];
        let results = with_the_sdk(fixture, &arguments, &calls).unwrap();
        assert_eq!(
            results.iter().map(Result::is_ok).collect::<Vec<_>>(),
            [true, true, false, false, false, false],
            "{results:#?}"
        );
        assert!(
            !format!("{results:?}").contains(SECRET) && fixture.read("project/new.txt").is_some()
        );
    });
}

#[test]
fn a_language_server_is_confined_and_not_told_of_a_process_that_it_cannot_see() {
    with_sandbox(|fixture| {
        let framed = |text: &str| format!("Content-Length: {}\r\n\r\n{text}", text.len());
        let input = framed(r#"{"params":{"processId":12345}}"#) + &framed("{}");
        let server = [
            "lsp",
            "wrap",
            "--",
            "sh",
            "-c",
            "cat; touch ../outside/new.txt",
        ];
        let ended = fixture.pinfold_reading(&server, input.as_bytes());
        assert_eq!(
            (ended.status, ended.out),
            (
                1,
                framed(r#"{"params":{"processId":null}}"#) + &framed("{}")
            )
        );
    });
}
