//! The tools of `mcp serve` that prepare a project and run operations.

use serde_json::{Value, json};

use crate::agent::approval_id;
use crate::connection::Connection;
use crate::fixture::session::eventually;
use crate::fixture::{Fixture, with_sandbox};

const GREET: &str = "[operations.greet]\ncommand = ['sh', '-c', 'echo $0 | tee -a ~/outside/greeted', '{whom}']\n\
    choices = {whom = ['you', 'all']}";

/// A server for a project with one step, and the arguments that prepare it.
fn preparing(fixture: &Fixture, can_elicit: bool) -> (Connection, Value) {
    fixture.write(
        "project/.pinfold-prepare.toml",
        "version = 1\nprepare = [{command = 'touch', args = ['made']}]",
    );
    let mut server = Connection::open(fixture, &["mcp", "serve"], can_elicit);
    let report: Value =
        serde_json::from_str(&server.call("preflight_worktree", json!({})).unwrap()).unwrap();
    assert!(
        report["state"] == "absent" && server.asked.is_empty(),
        "{report}"
    );
    (server, json!({"fingerprint": report["fingerprint"]}))
}

#[test]
fn preparing_needs_the_fingerprint_and_then_the_persons_yes() {
    with_sandbox(|fixture| {
        fixture.policy("rules = ['Tool(prepare_worktree)']");
        let (mut server, plan) = preparing(fixture, true);
        for wrong in [
            json!({}),
            json!({"fingerprint": ""}),
            json!({"fingerprint": "0"}),
        ] {
            assert!(
                server
                    .call("prepare_worktree", wrong)
                    .unwrap_err()
                    .contains("fingerprint")
            );
        }
        assert!(server.asked.is_empty());
        assert!(
            server
                .call("prepare_worktree", plan.clone())
                .unwrap_err()
                .contains("declined")
        );
        assert!(
            fixture.read("project/made").is_none() && server.asked[0].contains("1. touch made")
        );
        server.answer = json!({"action": "accept"});
        assert!(
            server
                .call("prepare_worktree", plan)
                .unwrap()
                .contains(r#""state":"ready""#)
        );
        assert!(fixture.read("project/made").is_some() && server.asked.len() == 2);
    });
}

#[test]
fn a_client_that_cannot_ask_leaves_the_plan_for_pinfold_approve() {
    with_sandbox(|fixture| {
        let (mut server, plan) = preparing(fixture, false);
        let told = server.call("prepare_worktree", plan.clone()).unwrap_err();
        assert!(fixture.read("project/made").is_none());
        fixture.pinfold(&["approve", approval_id(&told)]).ok();
        server.call("prepare_worktree", plan).unwrap();
        assert!(fixture.read("project/made").is_some());
    });
}

#[test]
fn an_agents_operation_needs_an_enrolled_project_and_then_the_ordinary_decision() {
    with_sandbox(|fixture| {
        let order = || json!({"name": "greet", "choices": {"whom": "you"}});
        let mut server = Connection::open(fixture, &["mcp", "serve"], true);
        fixture.policy(&format!("rules = ['Tool(op.greet)']\n{GREET}"));
        assert!(
            server
                .call("run_operation", order())
                .unwrap_err()
                .contains("pinfold op enroll")
        );
        fixture.pinfold(&["op", "enroll"]).ok();
        assert!(
            server
                .call("list_operations", json!({}))
                .unwrap()
                .contains(r#""whom":["you","all"]"#)
        );
        assert!(
            server
                .call("run_operation", order())
                .unwrap()
                .contains("\nyou\n")
                && server.asked.is_empty()
        );

        fixture.policy(GREET);
        assert!(
            server
                .call("run_operation", order())
                .unwrap_err()
                .contains("declined")
        );
        assert!(
            server.asked[0].contains("OUTSIDE the sandbox")
                && server.asked[0].contains("greeted' you")
        );
        server.answer = json!({"action": "accept"});
        server
            .call(
                "run_operation",
                json!({"name": "greet", "choices": {"whom": "$(id)"}}),
            )
            .unwrap_err();
        server
            .call(
                "run_operation",
                json!({"name": "greet", "choices": {"whom": "all"}}),
            )
            .unwrap();
        fixture.pinfold(&["op", "unenroll"]).ok();
        server.call("run_operation", order()).unwrap_err();
        assert_eq!(fixture.read("outside/greeted").unwrap(), "you\nall\n");
    });
}

#[test]
fn a_cancelled_call_cancels_its_operation() {
    with_sandbox(|fixture| {
        fixture.policy("rules = ['Tool(op.wait)']\noperations.wait.command = ['sleep', '600']");
        fixture.pinfold(&["op", "enroll"]).ok();
        let is = |state: &str| {
            fixture.pinfold(&["op", "status", "--json"]).json()["operations"][0]["state"] == state
        };
        let mut server = Connection::open(fixture, &["mcp", "serve"], true);
        let call = json!({"name": "run_operation", "arguments": {"name": "wait"}});
        server.send(json!({"jsonrpc": "2.0", "id": 7, "method": "tools/call", "params": call}));
        eventually("it runs", || is("running"));
        server.send(json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 7}}));
        eventually("it is cancelled", || is("cancelled"));
    });
}
