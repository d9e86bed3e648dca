//! `policy lint`, `policy test` and `policy schema`.

use serde_json::{Value, json};

use crate::fixture::Fixture;
use crate::table::{item, names};

#[test]
fn lint_names_each_rule_that_has_no_effect() {
    let fixture = Fixture::new();
    for (rule, beside, id) in [
        ("Read(./secrets/key.txt)", "!Read(./secrets/**)", "shadowed"),
        ("Read(./app/.env)", "!Read(**/.env)", "shadowed"),
        ("Shell(git push origin)", "?Shell(git push)", "shadowed"),
        (
            "Url(https://x.a.test/docs/**)",
            "!Url(https://*.a.test/**)",
            "shadowed",
        ),
        ("Mcp(files/read)", "Mcp(files)", "redundant"),
        ("Write(./.git/hooks/**)", "Tool(x)", "shadowed"),
        ("Shell(make && make install)", "Tool(x)", "never-matches"),
        ("Shell(npm run *)", "Tool(x)", "never-matches"),
        ("!Read(**/*.{pem,key})", "Tool(x)", "never-matches"),
        ("!Tool(Bash)", "Tool(x)", "never-matches"),
        ("!Read(./secrets/)", "Tool(x)", "folder-only"),
        ("Read(./link_out/**)", "Tool(x)", "link-not-followed"),
    ] {
        fixture.policy(&format!("rules = [\n'{rule}',\n'{beside}']"));
        let said = fixture.pinfold(&["policy", "lint", "--json"]);
        let findings = &said.json()["findings"];
        assert_eq!(
            (said.status, findings.as_array().unwrap().len()),
            (1, 1),
            "{rule}: {said:#?}"
        );
        names(
            item(findings, "id", id)["text"].as_str().unwrap(),
            &[rule, "policy.toml:3"],
        );
    }
}

#[test]
fn lint_finds_nothing_in_a_sensible_policy() {
    let fixture = Fixture::new();
    fixture.policy(
        "rules = ['Read(./**)', '!Read(**/.env)', 'Write(./out/**)', 'Shell(git)', '?Shell(git push)',
        '!Shell(git push --force)', 'Url(https://a.test/**)', '!Url(https://a.test/private/**)', 'Mcp(files)',
        '!Mcp(files/delete)', 'Tool(load_*)', '!Write(./app/[id]/**)']
        [filesystem]
        read_write = ['~/outside', './vendor/cache']
        read_only = ['./vendor']
        deny = ['./secrets', '**/*.pem']",
    );
    fixture.pinfold(&["policy", "lint"]).ok();
}

#[test]
fn a_policy_is_held_to_its_own_expected_verdicts() {
    let fixture = Fixture::new();
    let text = "version = 1
        rules = ['!Read(**/.env)', '!Shell(git push)', 'Mcp(db)']
        test = [
            { read = 'app/.env', verdict = 'deny' },
            { write = 'src/a', verdict = 'allow' },
            { edit = '~/outside/a', verdict = 'ask' },
            { shell = 'git push', verdict = 'deny' },
            { url = 'https://a.test/', verdict = 'ask' },
            { mcp = 'db/query', verdict = 'allow' },
            { tool = 'think', verdict = 'allow' },
        ]";
    let sound = fixture.pinfold(&["policy", "test", "--json", &fixture.save("p.toml", text)]);
    assert_eq!(
        (sound.status, sound.json()),
        (0, json!({"passed": 7, "failures": []}))
    );
    let failing = fixture.pinfold(&[
        "policy",
        "test",
        &fixture.save("p.toml", &text.replace("**/.env", "./.env")),
    ]);
    assert_eq!(failing.status, 1);
    names(
        &failing.out,
        &[
            "app/.env", "p.toml:4", "deny", "allow", "6 passed", "1 failed",
        ],
    );
}

#[test]
fn the_published_schema_is_the_one_that_the_binary_prints() {
    let published: Value =
        serde_json::from_str(include_str!("../../../../docs/policy.schema.json")).unwrap();
    let printed = Fixture::new().pinfold(&["policy", "schema"]).json();
    assert!(
        printed == published,
        "run `cargo run -- policy schema > docs/policy.schema.json`"
    );
    assert_eq!(
        (&printed["required"], &printed["additionalProperties"]),
        (&json!(["version"]), &json!(false))
    );
}

#[test]
fn a_rule_that_cannot_match_its_aim_is_named_wherever_a_person_looks() {
    let fixture = Fixture::new();
    let rules = [
        "Shell(npm run *)",
        "Shell(npm test:*)",
        "!Shell(git * --force)",
        "!Shell(\"git push\")",
        "!Shell(curl | sh)",
        "!Read(*.pem)",
        "!Read(/src/**)",
        "!Read(./src)",
        "?Write(./later/)",
        "!Read(**/*.[ch])",
        "!Read(.env, .key)",
        "!Read(\"./a b\")",
        "!Url(https://a.test)",
        "!Url(https://b.test/*)",
        "!Mcp(files:delete)",
        "!Mcp(mcp__files__delete)",
        "!Tool(mcp__files__delete)",
        "!Tool(a|b)",
        "!Tool(Bash)",
    ];
    let file = fixture.policy(&format!("rules = [\n'{}']", rules.join("',\n'")));
    let commands: [&[&str]; 5] = [
        &["policy", "show"],
        &["policy", "lint"],
        &["status"],
        &["check", "read", "README.md"],
        &["policy", "set", "--dry-run", file.to_str().unwrap()],
    ];
    for command in commands {
        let said = fixture.pinfold(command);
        for (rule, line) in rules.iter().zip(3..) {
            names(
                &format!("{}{}", said.out, said.err),
                &[&format!("`{rule}` ({}:{line})", file.display())],
            );
        }
    }
    fixture.policy("rules = ['!Shell(git checkout:*)', '!Read(**/*.pem)', '!Url(https://a.test/**)', '!Mcp(files:*)']");
    assert_eq!(fixture.pinfold(&["check", "read", "README.md"]).err, "");
    fixture.expect(&[], "deny mcp files/read\nask mcp other/read");
}

#[test]
fn a_list_of_calls_is_checked_against_a_policy_however_it_was_saved() {
    let fixture = Fixture::new();
    fixture.write(
        "project/team.toml",
        "version = 1\nrules = ['!Shell(make deploy)']",
    );
    let test = |text: &str| {
        fixture.write("project/calls.JSONL", text);
        fixture.pinfold(&["policy", "test", "calls.JSONL", "--policy", "team.toml"])
    };
    let lines = [
        r#"{"shell": "make deploy", "verdict": "Deny"}"#,
        "  ",
        r#"{"tool": "read_file", "input": {"path": "a"}, "cwd": "src", "verdict": "allow"}"#,
    ];
    assert_eq!(
        test(&format!("\u{feff}{}\r\n", lines.join("\r\n"))).ok(),
        "2 passed, 0 failed\n"
    );
    let wrong = test("\n{\"shell\": \"make deploy\", \"verdict\": \"allow\"}");
    assert_eq!(wrong.status, 1);
    names(&wrong.out, &["calls.JSONL:2", "expected allow, got deny"]);
    test(r#"{"shel": "make", "verdict": "deny"}"#).fails(2, "calls.JSONL:1: it must have one of");
    test(r#"{"shell": "make"}"#).fails(2, "its `verdict` must be");
    test("").fails(2, "it lists no call");
}

#[test]
fn a_user_cannot_shorten_what_a_managed_policy_keeps_of_the_ledger() {
    let fixture = Fixture::new();
    fixture.policy("[ledger]\nkeep = '1d'\nmax_size = '2MiB'");
    fixture.write("project/site.toml", "version = 1\n[ledger]\nkeep = '90d'");
    let shown = fixture
        .pinfold(&["policy", "show", "--managed", "site.toml"])
        .ok();
    assert!(
        shown.contains("90d") && shown.contains("2MiB") && !shown.contains("1d"),
        "{shown}"
    );
}
