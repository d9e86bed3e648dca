//! An approval comes from the person, and is good for exactly one call.

use serde_json::json;

use crate::agent::approval_id;
use crate::fixture::{Fixture, with_sandbox};
use crate::terminal::Terminal;

const HIDDEN_WRITE: &str = "python3 -c \"open('../outside/made', 'w')\"";

#[test]
fn an_approval_is_good_for_that_call_once() {
    with_sandbox(|fixture| {
        for agent in ["codex", "gemini", "copilot", "opencode"].map(|client| fixture.agent(client))
        {
            let refused = agent.propose("cat ../outside/notes.txt");
            assert!(
                refused.verdict == "deny" && refused.input.is_null(),
                "{refused:?}"
            );
            let id = approval_id(&refused.reason);
            assert_ne!(
                fixture
                    .pinfold(&[
                        "run",
                        "--",
                        "env",
                        "-u",
                        "PINFOLD_SANDBOX",
                        fixture.binary.to_str().unwrap(),
                        "approve",
                        id
                    ])
                    .status,
                0
            );
            assert!(fixture.pinfold(&["approve"]).ok().contains(id));
            assert_eq!(agent.propose("cat ../outside/notes.txt").verdict, "deny");

            fixture.pinfold(&["approve", id]).ok();
            assert_eq!(
                agent.propose("cat ../outside/notes.txt ../.bashrc").verdict,
                "deny"
            );
            assert_eq!(agent.run("cat ../outside/notes.txt").ok(), "outside\n");
            assert_eq!(agent.propose("cat ../outside/notes.txt").verdict, "deny");
        }
    });
}

#[test]
fn an_approved_write_covers_that_content_alone() {
    let fixture = Fixture::new();
    let gemini = fixture.agent("gemini");
    let write = |content| {
        gemini.send(&gemini.with(
            "write",
            json!({"file_path": "../outside/new", "content": content}),
        ))
    };
    fixture
        .pinfold(&["approve", approval_id(&write("seen").reason)])
        .ok();
    assert_eq!(
        [write("other").verdict, write("seen").verdict],
        ["deny", "allow"]
    );
    assert_eq!(fixture.pinfold(&["approve", "000000000000"]).status, 2);
}

#[test]
fn at_a_terminal_the_person_sees_the_call_and_can_refuse_or_save_a_rule() {
    let fixture = Fixture::new();
    let gemini = fixture.agent("gemini");
    let call = gemini.with("mcp", json!({"text": "\u{1b}[2Jhi"}));
    for (answer, verdict) in [("n", "deny"), ("a", "allow")] {
        let mut terminal = Terminal::open(&fixture);
        terminal.press(&format!(
            "\"$PINFOLD\" approve {}; echo end$?\n",
            approval_id(&gemini.send(&call).reason)
        ));
        let shown = terminal.expect("[n]o: ");
        assert!(
            shown.contains("demo/echo")
                && shown.contains("u001b[2Jhi")
                && shown.contains("Mcp(demo/echo)"),
            "{shown}"
        );
        terminal.press(&format!("{answer}\n"));
        terminal.expect(if answer == "n" { "end1" } else { "end0" });
        assert_eq!(
            [gemini.send(&call).verdict, gemini.send(&call).verdict],
            [verdict; 2]
        );
    }
}

#[test]
fn claudes_own_prompt_widens_the_sandbox_by_what_was_asked() {
    with_sandbox(|fixture| {
        let claude = fixture.agent("claude");
        let asked = claude.propose("cat ../outside/notes.txt; python3 -c \"open('../.bashrc')\"");
        assert!(
            asked.verdict == "ask" && asked.reason.contains("widened only by reading"),
            "{asked:?}"
        );
        let ran = claude.execute(&asked, "");
        assert_eq!((ran.status, &*ran.out), (1, "outside\n"));
        let log = fixture.pinfold(&["log", "--event", "answer"]).ok();
        assert!(
            log.contains("once   [client, the client let it through") && !log.contains("person"),
            "{log}"
        );
        assert!(
            !fixture
                .pinfold(&["approve"])
                .ok()
                .contains(approval_id(&asked.reason))
        );
    });
}

#[test]
fn after_a_block_the_model_is_told_how_to_request_what_was_refused() {
    with_sandbox(|fixture| {
        let (claude, codex) = (fixture.agent("claude"), fixture.agent("codex"));
        let blocked = codex.run(HIDDEN_WRITE);
        assert!(
            blocked.err.contains("outside/made") && fixture.read("outside/made").is_none(),
            "{blocked:?}"
        );
        fixture
            .pinfold(&["approve", approval_id(&blocked.err)])
            .ok();
        codex.run(HIDDEN_WRITE).ok();
        fixture.host("rm ../outside/made");

        assert!(claude.run(HIDDEN_WRITE).err.contains("# pinfold: request"));
        let asked = claude.propose(&format!("# pinfold: request\n{HIDDEN_WRITE}"));
        assert!(
            asked.verdict == "ask" && asked.reason.contains("widened only by"),
            "{asked:?}"
        );
        claude.execute(&asked, "").ok();
        assert!(fixture.read("outside/made").is_some());
        // A contained line has to be blocked first.
        assert_ne!(
            claude
                .run("# pinfold: request\nprintenv PINFOLD_SANDBOX")
                .ok(),
            ""
        );
    });
}

#[test]
fn a_line_that_asks_and_is_then_blocked_can_request_the_rest() {
    with_sandbox(|fixture| {
        let (claude, line) = (
            fixture.agent("claude"),
            format!("cat ../project-two/notes.txt && {HIDDEN_WRITE}"),
        );
        assert!(
            claude
                .execute(&claude.propose(&line), "")
                .err
                .contains("# pinfold: request")
        );
        let asked = claude.propose(&format!("# pinfold: request\n{line}"));
        assert!(
            ["Reads", "project-two", "outside/made"]
                .iter()
                .all(|part| asked.reason.contains(part)),
            "{asked:?}"
        );
        assert_eq!(claude.execute(&asked, "").ok(), "a neighbour\n");
        assert!(fixture.read("outside/made").is_some());
    });
}

#[test]
fn a_call_that_the_client_lets_through_is_recorded_once_and_not_as_the_persons_yes() {
    for (client, field, value) in [
        ("claude", "hook_event_name", json!("PostToolUse")),
        ("copilot", "toolResult", json!({})),
    ] {
        let fixture = Fixture::new();
        let agent = fixture.agent(client);
        let answers = || {
            fixture
                .pinfold(&["log", "--json", "--event", "answer"])
                .ok()
                .lines()
                .count()
        };
        let finish = |name| {
            let mut payload = agent.payload(name);
            payload[field] = value.clone();
            agent.send(&payload)
        };
        assert_eq!(agent.send(&agent.payload("mcp")).verdict, "ask");
        assert_eq!(agent.send(&agent.payload("read")).verdict, "allow");
        finish("read");
        assert_eq!(answers(), 0, "{client}");
        finish("mcp");
        finish("mcp");
        assert_eq!(
            (answers(), fixture.pinfold(&["approve"]).ok()),
            (1, String::new()),
            "{client}"
        );
        let record = fixture
            .pinfold(&["log", "--json", "--event", "answer"])
            .json();
        assert_eq!([&record["decider"], &record["via"]], ["client", client]);
        let lesson = || {
            let said = fixture.pinfold(&["learn"]);
            said.out + &said.err
        };
        assert!(
            lesson().contains("the client let it through"),
            "{}",
            lesson()
        );

        fixture
            .pinfold(&[
                "approve",
                approval_id(&agent.send(&agent.payload("mcp")).reason),
            ])
            .ok();
        assert_eq!(
            fixture
                .pinfold(&["log", "--json", "--event", "answer", "-n", "1"])
                .json()["decider"],
            "person"
        );
        assert!(lesson().contains("you approved it"), "{}", lesson());
    }
}
