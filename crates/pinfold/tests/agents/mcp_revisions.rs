//! `mcp wrap` and `mcp serve` in revision 2026-07-28, and in the one before.

use std::process::Stdio;

use serde_json::{Value, json};

use crate::agent::installed;
use crate::connection::Connection;
use crate::fixture::session::eventually;
use crate::fixture::{Fixture, kill, said, with_sandbox};

const NEW: &str = "2026-07-28";

/// Makes each call with the official client, on a host with these `lacks`. A row is the tool, its
/// arguments and the answer to its forms; then whether it fails, how many forms come, and a part of
/// its text.
fn expect(fixture: &Fixture, revision: &str, lacks: &str, arguments: &[&str], rows: &Value) {
    let agents = installed().unwrap();
    let script = fixture.write(
        "../driver/client.cjs",
        include_str!("driver/revision_client.cjs"),
    );
    let node = agents.join("node/bin/node");
    let mut client = match lacks {
        "" => fixture.program(node),
        _ => fixture.lacking(lacks, node),
    };
    client
        .env(
            "PATH",
            format!("{}/node/bin:/usr/bin:/bin", agents.display()),
        )
        .env("NODE_PATH", agents.join("node_modules"));
    client.arg(script).args([revision, &rows.to_string()]);
    let seen = said(client.arg(&fixture.binary).args(arguments)).json();
    assert!(seen["tools"].as_u64().unwrap() >= 4);
    for (place, row) in rows.as_array().unwrap().iter().enumerate() {
        let result = &seen["results"][place];
        let has_text = result[2]
            .as_str()
            .unwrap()
            .contains(row[5].as_str().unwrap());
        assert!(
            result[0] == row[3] && result[1] == row[4] && has_text,
            "{revision}: {row} gave {result}"
        );
    }
}

const RUNS: [(&str, &str); 3] = [("legacy", ""), (NEW, ""), (NEW, "namespaces")];

#[test]
fn the_official_client_and_server_work_through_the_wrapper() {
    let Some(agents) = installed() else { return };
    with_sandbox(|fixture| {
        let server = fixture.write(
            "servers/demo.cjs",
            include_str!("driver/revision_server.cjs"),
        );
        let packages = agents.join("node_modules");
        fixture.policy(&format!(
            "rules = ['!Mcp(demo/wipe)']\n[mcp]\nauto_read_only = true\n[filesystem]\nread_only = [{agents:?}]"
        ));
        let wrap = [
            "mcp",
            "wrap",
            "demo",
            "--",
            "node",
            server.to_str().unwrap(),
            packages.to_str().unwrap(),
        ];
        let rows = json!([
            ["get_note", {}, "decline", false, 0, "a note"],
            ["wipe", {}, "accept", true, 0, "denies"],
            ["send", {}, "accept", false, 1, "sent undefined undefined"],
            ["send", {}, "decline", true, 1, "pinfold approve"],
            ["send", {}, "cancel", true, 1, "pinfold approve"],
            ["deploy", {}, "accept", false, 2, "own accept"],
            ["deploy", {}, "decline", true, 1, "pinfold approve"],
        ]);
        for (revision, lacks) in RUNS {
            expect(fixture, revision, lacks, &wrap, &rows);
        }
    });
}

#[test]
fn the_official_client_works_with_the_served_tools() {
    if installed().is_none() {
        return;
    }
    with_sandbox(|fixture| {
        fixture.policy("rules = ['!Read(**/.env)']");
        let rows = json!([
            ["run_command", {"command": "echo hello"}, "decline", false, 0, "hello"],
            ["read_file", {"path": ".env"}, "accept", true, 0, "denies"],
            ["write_file", {"path": "../outside/yes", "content": "x"}, "accept", false, 1, "Wrote"],
            ["write_file", {"path": "../outside/no", "content": "x"}, "decline", true, 1, "pinfold approve"],
            ["run_command", {"command": "cat ../outside/yes"}, "accept", false, 1, "x"],
        ]);
        for (revision, lacks) in RUNS {
            expect(fixture, revision, lacks, &["mcp", "serve"], &rows);
        }
        assert!(fixture.read("outside/no").is_none());
    });
}

fn round(client: &mut Connection, tool: &str, arguments: &Value, state: &Value) -> Value {
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": NEW,
        "io.modelcontextprotocol/clientCapabilities": {"elicitation": {"form": {}}},
    });
    let yes = json!({"pinfold": {"action": "accept", "content": {"allow": "once"}}});
    let call = json!({"name": tool, "arguments": arguments, "_meta": meta, "requestState": state, "inputResponses": yes});
    client.request("tools/call", call)
}

#[test]
fn a_yes_is_good_once_and_only_for_the_call_that_was_asked_about() {
    with_sandbox(|fixture| {
        fixture.write("project/tools.json", "[]");
        let server = fixture.write("servers/demo.py", include_str!("driver/mock_mcp.py"));
        let wrap = [
            "mcp",
            "wrap",
            "demo",
            "--",
            "python3",
            server.to_str().unwrap(),
        ];
        let [asked, other] =
            ["a", "b"].map(|text| json!({"path": "../outside/new", "content": text}));
        for arguments in [&wrap[..], &["mcp", "serve"]] {
            let mut client = Connection::open(fixture, arguments, false);
            let mut state_after = |input, state: &Value| {
                round(&mut client, "write_file", input, state)["requestState"].take()
            };
            let for_asked = state_after(&asked, &json!("pinfold-made-up"));
            let for_other = state_after(&other, &for_asked);
            let again = state_after(&asked, &for_asked);
            assert!(for_asked.is_string() && for_other.is_string() && again.is_string());
            assert!(fixture.read("outside/new").is_none());
            assert!(state_after(&asked, &again).is_null());
            assert!(state_after(&asked, &again).is_string());
        }
        assert_eq!(fixture.read("outside/new").unwrap(), "a");
        assert!(
            !fixture
                .pinfold(&["approve", "--list"])
                .ok()
                .contains("outside")
        );
    });
}

#[test]
fn a_yes_does_not_follow_a_link_that_has_changed_since_the_question() {
    with_sandbox(|fixture| {
        fixture.host(
            "echo one > ../outside/one; echo two > ../outside/two; ln -s ../outside/one link",
        );
        let mut client = Connection::open(fixture, &["mcp", "serve"], false);
        let mut read =
            |state: &Value| round(&mut client, "read_file", &json!({"path": "link"}), state);
        let first = read(&Value::Null);
        fixture.host("ln -sf ../outside/two link");
        let second = read(&first["requestState"]);
        assert_eq!(second["resultType"], "input_required");
        assert_eq!(read(&second["requestState"])["content"][0]["text"], "two\n");
    });
}

#[test]
fn a_block_is_in_the_ledger_while_its_server_or_command_still_runs() {
    with_sandbox(|fixture| {
        let starts: [&[&str]; 3] = [&["mcp", "wrap", "demo"], &["lsp", "wrap"], &["run"]];
        for (number, start) in starts.into_iter().enumerate() {
            for has_namespaces in [true, false] {
                let mut command = match has_namespaces {
                    true => fixture.command(&[]),
                    false => fixture.lacking("namespaces", &fixture.binary),
                };
                let name = format!("outside/{number}-{has_namespaces}");
                let script = format!("touch ../{name}; read line");
                command.args(start).args(["--", "sh", "-c", &script]);
                let mut running = command
                    .stdin(Stdio::piped())
                    .stderr(Stdio::null())
                    .spawn()
                    .unwrap();
                let records = || {
                    fixture
                        .pinfold(&["log", "--json"])
                        .out
                        .matches(&format!("{name}\""))
                        .count()
                };
                eventually("the block is recorded", || records() > 0);
                assert!(running.try_wait().unwrap().is_none());
                if has_namespaces {
                    drop(running.stdin.take());
                    running.wait().unwrap();
                } else {
                    kill(&mut running);
                }
                assert_eq!(records(), 1);
            }
        }
    });
}
