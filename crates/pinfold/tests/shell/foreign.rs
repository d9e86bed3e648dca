//! Lines for PowerShell and cmd, which every line on Windows is taken for.

use serde_json::json;

use crate::fixture::Fixture;
use crate::verdicts::{AUTO, YOLO, has};

#[track_caller]
fn expect(fixture: &Fixture, flags: &[&str], facts: &str, lines: &[&str]) {
    for tool in ["PowerShell", "cmd"] {
        let calls: Vec<_> = lines
            .iter()
            .map(|line| json!({"tool": tool, "input": {"command": line}}))
            .collect();
        for (line, decision) in lines.iter().zip(fixture.decide(&calls, flags)) {
            assert!(
                has(&decision, &format!("{facts} !contained !ambiguous host")),
                "{line}: wanted {facts}\n{decision}"
            );
        }
    }
}

#[test]
fn such_a_line_is_never_contained_and_asks_in_every_mode() {
    let fixture = Fixture::new();
    let lines = [
        "echo hi",
        "ls",
        "# nothing",
        "cd src",
        "Get-ChildItem | % { $_.Name }",
        r"type src\main.rs",
        "iex $x",
        "rd /s /q src",
    ];
    for flags in [AUTO, YOLO] {
        expect(&fixture, flags, "ask foreign-shell", &lines);
    }
    fixture.expect(AUTO, "= allow contained\necho hi\nls");
}

#[test]
fn a_rule_allows_one_plain_command_and_denies_in_any_spelling() {
    let fixture = Fixture::new();
    fixture.policy("rules = ['Shell(git)', 'Shell(cat)', '!Shell(git push)', '!Read(**/.env)']");
    expect(&fixture, AUTO, "allow", &["git status", r"cat src\main.rs"]);
    // Bash reads each of these as one harmless command. PowerShell or cmd does not.
    let smuggling = [
        "git log 'a & calc'",
        r"git log a\; calc",
        "git log %EVIL%",
        "git log @more",
        "git log '\u{2019}; calc; \u{2018}'",
    ];
    expect(&fixture, AUTO, "ask", &smuggling);
    expect(
        &fixture,
        AUTO,
        "deny",
        &[
            "git push",
            "GIT.EXE push",
            r"C:\tools\git.exe push",
            r"cat app\deep\.env",
        ],
    );
}

#[test]
fn a_policy_that_requires_the_sandbox_refuses_it() {
    let fixture = Fixture::new();
    fixture.policy("sandbox.required = true");
    expect(&fixture, AUTO, "deny sandbox-required", &["echo hi"]);
}

#[test]
fn a_bash_line_that_starts_such_a_shell_is_not_contained_either() {
    let table = r#"
        = ask external foreign-shell
        powershell.exe -Command ls
        env CMD.EXE /c dir
        = ambiguous sandbox
        pwsh -c ls"#;
    Fixture::new().expect(AUTO, table);
}
