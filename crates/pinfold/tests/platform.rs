//! What works on every operating system, and what each does about a sandbox. It needs no program
//! but the binary.

use std::fs;
use std::io::{Seek, Write};
use std::process::Command;

use serde_json::{Value, json};

/// A throwaway home folder with a project in it.
struct Home(tempfile::TempDir);

impl Home {
    fn new() -> Self {
        let home = Self(tempfile::tempdir().unwrap());
        let policy = "version = 1\nrules = ['!Read(**/.env)', 'Shell(make test)']";
        for (name, text) in [
            ("project/.env", "dummy"),
            ("project/src/a.txt", "hello"),
            (".config/pinfold/policy.toml", policy),
        ] {
            let file = home.0.path().join(name);
            fs::create_dir_all(file.parent().unwrap())
                .and_then(|()| fs::write(file, text))
                .unwrap();
        }
        home
    }

    /// The exit status, and all that was printed.
    fn pinfold(&self, arguments: &[&str], input: &str) -> (i32, String) {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(input.as_bytes())
            .and_then(|()| file.rewind())
            .unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_pinfold"));
        command
            .args(arguments)
            .current_dir(self.0.path().join("project"))
            .stdin(file)
            .env_clear();
        command
            .envs(std::env::vars_os().filter(|(name, _)| name.eq_ignore_ascii_case("SystemRoot")));
        let output = command
            .env("HOME", self.0.path())
            .env("USERPROFILE", self.0.path())
            .output()
            .unwrap();
        (
            output.status.code().unwrap(),
            String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
        )
    }

    fn verdict(&self, arguments: &[&str]) -> &'static str {
        ["allow", "deny", "error", "ask"]
            [self.pinfold(&[&["check"], arguments].concat(), "").0 as usize]
    }
}

#[test]
fn paths_are_judged_by_the_spelling_rules_of_the_system() {
    let home = Home::new();
    let verdicts =
        ["src/a.txt", "src/../.env", "../other"].map(|path| home.verdict(&["read", path]));
    assert_eq!(verdicts, ["allow", "deny", "ask"]);
    let ignores_case = cfg!(any(windows, target_os = "macos"));
    assert_eq!(
        home.verdict(&["read", "new/.ENV"]),
        if ignores_case { "deny" } else { "allow" }
    );
    assert_eq!(
        home.verdict(&["write", ".GIT/Hooks/pre-commit"]),
        if ignores_case { "ask" } else { "allow" }
    );
    for path in [r"src\..\.env", ".env. ", ".env::$DATA"] {
        assert_eq!(
            home.verdict(&["read", path]),
            if cfg!(windows) { "deny" } else { "allow" },
            "{path}"
        );
    }
}

#[test]
fn with_no_sandbox_every_line_asks_unless_a_rule_allows_it() {
    let home = Home::new();
    let verdict = |line| home.verdict(&["shell", "--assume-sandbox=no", line]);
    for line in [
        "true",
        "ls",
        "cd src",
        "cat src/a.txt",
        "git status",
        "cargo test",
        "A=1",
        "make test; ls",
    ] {
        assert_eq!(verdict(line), "ask", "{line}");
    }
    assert_eq!(
        (verdict("make test"), verdict("cat .env")),
        ("allow", "deny")
    );
}

#[test]
fn a_hook_denies_and_the_ledger_records_it() {
    let home = Home::new();
    let project = home.0.path().join("project");
    let hook = |file| {
        let input = json!({"file_path": project.join(file)});
        let call = json!({"hook_event_name": "PreToolUse", "cwd": project, "tool_name": "Read", "tool_input": input});
        home.pinfold(&["hook", "claude"], &call.to_string()).1
    };
    assert!(
        hook(".env").contains("Pinfold denies this")
            && !hook("src/a.txt").contains("Pinfold denies this")
    );
    assert_eq!(home.pinfold(&["log", "--verify"], "").0, 0);
    assert!(
        home.pinfold(&["log", "--json"], "")
            .1
            .lines()
            .any(|line| line.contains(".env") && line.contains("deny"))
    );
}

#[test]
fn the_sandbox_is_active_only_where_it_holds() {
    let home = Home::new();
    let status: Value = serde_json::from_str(&home.pinfold(&["status", "--json"], "").1).unwrap();
    fs::write(
        home.0.path().join(".config/pinfold/policy.toml"),
        "version = 1",
    )
    .unwrap();
    let run = |script| home.pinfold(&["run", "--", "/bin/sh", "-c", script], "");
    if status["sandbox"] == true {
        assert_eq!(run("/bin/cat src/a.txt"), (0, "hello".into()));
        assert_eq!(run("/bin/cat ../.config/pinfold/policy.toml").0, 1);
    } else {
        assert_eq!(run("true").0, 125);
        assert_eq!(home.pinfold(&["shell", "-c", "echo hi"], "").0, 75);
    }
    if cfg!(windows) {
        let error = status["error"].as_str().unwrap();
        assert!(error.contains("Windows has no sandbox"), "{error}");
    }
    let expected = [
        (cfg!(windows), Value::Null),
        (cfg!(target_os = "macos"), "seatbelt".into()),
    ];
    expected
        .iter()
        .filter(|(is_host, _)| *is_host)
        .for_each(|(_, name)| assert_eq!(&status["enforcement"], name, "{status}"));
}
