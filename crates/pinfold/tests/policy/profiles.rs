//! The four profiles, and the kinds of call that each covers.

use serde_json::json;

use crate::fixture::Fixture;

const ALL: [&str; 6] = ["Read", "Write", "Shell", "Url", "Mcp", "Tool"];

#[test]
fn each_profile_has_its_answer_to_what_nothing_covers() {
    let fixture = Fixture::new();
    let calls = [
        "write a",
        "read ~/outside/a",
        "url https://a.test/",
        "mcp db/query",
        "tool new",
        "tool search_tools",
    ];
    for (profile, verdicts, coverage) in [
        ("standard", "allow ask ask ask ask allow", &ALL[..]),
        ("legacy", "deny deny allow allow allow allow", &ALL[..3]),
        (
            "restricted-unattended",
            "deny deny deny deny deny allow",
            &ALL[..],
        ),
        ("open", "allow allow allow allow allow allow", &[]),
    ] {
        let table: String = verdicts
            .split(' ')
            .zip(calls)
            .map(|(verdict, call)| format!("{verdict} {call}\n"))
            .collect();
        fixture.policy(&format!("profile = '{profile}'"));
        fixture.expect(&[], &table);
        let report = fixture.show(&[]);
        assert_eq!(
            (&report["profile"], &report["coverage"]),
            (&json!(profile), &json!(coverage))
        );
        fixture.policy("profile = 'legacy'");
        fixture.expect(&["--profile", profile], &table);
    }
}

#[test]
fn a_deny_beats_an_allow_under_every_profile() {
    let fixture = Fixture::new();
    let rules = [
        "Read(./a)",
        "Write(./a)",
        "Shell(git push)",
        "Url(https://a.test/)",
        "Mcp(db)",
        "Tool(search_tools)",
    ];
    let calls = [
        "read a",
        "write a",
        "shell git push",
        "url https://a.test/",
        "mcp db/query",
        "tool search_tools",
    ];
    fixture.policy(&format!(
        "rules = {:?}",
        rules
            .map(|rule| [rule.to_owned(), format!("!{rule}")])
            .concat()
    ));
    for profile in ["standard", "legacy", "restricted-unattended", "open"] {
        fixture.expect(
            &["--profile", profile],
            &calls.map(|call| format!("deny {call}")).join("\n"),
        );
    }
    fixture.policy(&format!("rules = {rules:?}"));
    fixture.expect(
        &["--profile", "legacy"],
        &calls.map(|call| format!("allow {call}")).join("\n"),
    );
}

#[test]
fn a_rule_list_covers_a_kind_once_any_rule_uses_it() {
    let fixture = Fixture::new();
    let flags = [
        "--policy",
        &fixture.save("rules.txt", "!Url(https://a.test/)"),
    ];
    fixture.expect(
        &flags,
        "deny url https://b.test/\nallow mcp db/query\nallow tool new",
    );
    let report = fixture.show(&flags);
    assert_eq!(
        (&report["profile"], &report["coverage"]),
        (&json!("legacy"), &json!(ALL[..4]))
    );
}

#[test]
fn nothing_asks_when_nobody_attends() {
    let fixture = Fixture::new();
    fixture.policy("rules = ['Read(./**)', '?Read(./src/**)']");
    fixture.expect(&["--profile", "legacy"], "ask read src/main.rs");
    fixture.expect(
        &["--profile", "RestrictedUnattended"],
        "deny read src/main.rs\nallow read README.md",
    );
}
