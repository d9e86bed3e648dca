//! A client's own rules keep their effect on the line inside the wrapper.

use crate::fixture::{Fixture, SECRET, with_sandbox};

#[test]
fn each_clients_deny_rules_still_stop_a_command() {
    for (client, file, text) in [
        (
            "claude",
            "project/.claude/settings.local.json",
            r#"{"permissions": {"deny": ["Bash(touch:*)"]}}"#,
        ),
        (
            "claude",
            ".claude/settings.json",
            "\u{feff}{\"permissions\": {\"deny\": [\"Bash(t*ch *)\"]}} // mine\r\n",
        ),
        (
            "codex",
            ".codex/rules/default.rules",
            "# prefix_rule(pattern=['ls'], decision='forbidden')\nprefix_rule(\n  pattern = [['touch', 'rm'], \"x\"],\n  decision = \"forbidden\",\n)",
        ),
        (
            "gemini",
            ".gemini/settings.json",
            r#"{"tools": {"exclude": ["run_shell_command(touch)"]}}"#,
        ),
        (
            "gemini",
            ".gemini/policies/mine.toml",
            "[[rule]]\ncommandRegex = 'tou?ch\\s'\ndecision = 'deny'",
        ),
        (
            "opencode",
            "project/opencode.json",
            r#"{"permission": {"bash": {"l*": "deny", "touch *": "deny", "ls *": "allow"}}}"#,
        ),
    ] {
        let fixture = Fixture::new();
        fixture.policy("rules = ['Shell(ls)']");
        fixture.write(file, text);
        let agent = fixture.agent(client);
        let refused = agent.propose("ls && env touch x");
        assert!(
            refused.verdict == "deny" && refused.reason.contains(file),
            "{client}: {refused:?}"
        );
        assert!(agent.propose("ls touch").is_let_through(), "{client}");
    }
}

#[test]
fn claudes_denies_on_paths_are_held_by_the_sandbox() {
    with_sandbox(|fixture| {
        let (claude, line) = (
            fixture.agent("claude"),
            "python3 -c \"print(open('.env').read())\"",
        );
        assert!(claude.run(line).out.contains(SECRET));
        fixture.write(
            ".claude/settings.json",
            r#"{"permissions": {"deny": ["Read(./.env)"], "ask": ["Bash(make *)"]}}"#,
        );
        assert!(!claude.run(line).out.contains(SECRET));
        assert_eq!(
            [
                claude.propose("cat .env").verdict,
                claude.propose("make").verdict
            ],
            ["deny", "ask"]
        );
    });
}

#[test]
fn one_yes_answers_both_the_clients_ask_rule_and_pinfolds_question() {
    with_sandbox(|fixture| {
        fixture.write(
            ".claude/settings.json",
            r#"{"permissions": {"ask": ["Bash(cat:*)"]}}"#,
        );
        let claude = fixture.agent("claude");
        let asked = claude.propose("cat ../outside/notes.txt");
        assert!(
            asked.verdict == "ask" && asked.reason.contains("own ask rule"),
            "{asked:?}"
        );
        assert_eq!(claude.execute(&asked, "").ok(), "outside\n");
    });
}

#[test]
fn a_rule_that_is_long_or_partly_understood_is_not_dropped() {
    let (codex, gemini) = (".codex/rules/default.rules", ".gemini/policies/mine.toml");
    let others: String = (0..70).map(|number| format!("'w{number}', ")).collect();
    let lists = format!(
        "prefix_rule(pattern=['touch', {}], decision='forbidden')",
        "['x'], ".repeat(70)
    );
    let choices =
        format!("prefix_rule(pattern=[[{others}'touch'], [{others}'x']], decision='forbidden')");
    let large = format!(
        "{}{{\"permissions\": {{\"deny\": [\"Bash(touch:*)\"]}}}}",
        " ".repeat(5 << 20)
    );
    for (client, file, text, is_readable) in [
        ("codex", codex, &*lists, true),
        ("codex", codex, &choices, true),
        ("codex", codex, "prefix_rule(['touch'], 'forbidden')", true),
        (
            "codex",
            codex,
            "WORDS = ['touch']\nprefix_rule(pattern=WORDS, decision='forbidden')",
            false,
        ),
        (
            "gemini",
            gemini,
            "[[rule]]\ncommandRegex = 'touchy?(?= )'\ndecision = 'deny'",
            true,
        ),
        (
            "gemini",
            gemini,
            "[[rule]]\ncommandRegex = 'rm(?= )|touch'\ndecision = 'deny'",
            false,
        ),
        ("claude", ".claude/settings.json", &large, true),
    ] {
        let fixture = Fixture::new();
        fixture.policy("rules = ['Shell(ls)', 'Shell(touch)']");
        fixture.write(file, text);
        let agent = fixture.agent(client);
        let refused = agent.propose(&format!("touch{}", " x".repeat(70)));
        assert!(
            refused.verdict == "deny" && refused.reason.contains(file),
            "{client}: {refused:?}"
        );
        assert_eq!(
            refused.reason.contains("cannot read"),
            !is_readable,
            "{refused:?}"
        );
        assert_eq!(
            agent.propose("ls").is_let_through(),
            is_readable,
            "{client}"
        );
    }
}
