//! Questions on a real terminal, and what each answer does.

use crate::fixture::{SECRET, with_sandbox};
use crate::verdicts::{names, omits};

#[test]
fn only_a_clear_yes_runs_the_line_and_only_once() {
    with_sandbox(|fixture| {
        // "Always" is not on offer for a harmful line, and control-D ends the input.
        for answers in [&["n"][..], &[""], &["\x04"], &["a", "maybe", "yn"]] {
            let refused = fixture.answering("", "rm -r src", answers);
            names(
                &refused.questions[0],
                &["rm -r src", "src/main.rs", "modified"],
            );
            assert_eq!(refused.status, 77);
            assert!(fixture.project.join("src/main.rs").exists());
        }
        assert_eq!(fixture.answering("", "rm -r src; exit 9", &["y"]).status, 9);
        assert!(!fixture.project.join("src").exists());
        assert_eq!(fixture.read(".config/pinfold/policy.toml"), None);
    });
}

#[test]
fn always_saves_one_short_rule_without_the_secret() {
    with_sandbox(|fixture| {
        fixture.policy("# my own note");
        fixture.script("project/report", "echo \"day $3\"");
        let first = fixture.answering(
            "--mode ask",
            "API_TOKEN=dummy123 ./report daily --day 1",
            &["a"],
        );
        names(&first.questions[0], &["Shell(./report daily)"]);
        names(&first.after, &["day 1"]);
        names(
            &fixture
                .answering(
                    "--mode ask",
                    "API_TOKEN=dummy123 ./report daily --day 2",
                    &[],
                )
                .after,
            &["day 2"],
        );
        assert_eq!(
            fixture
                .answering("--mode ask", "./report purge", &["n"])
                .status,
            77
        );
        let saved = fixture.read(".config/pinfold/policy.toml").unwrap();
        assert_eq!(saved.matches("Shell(").count(), 1);
        names(&saved, &["# my own note"]);
        omits(&saved, &["dummy123"]);
    });
}

#[test]
fn always_for_an_outside_read_opens_no_other_path() {
    with_sandbox(|fixture| {
        assert_eq!(
            fixture
                .answering("", "cat ~/outside/notes.txt", &["a"])
                .status,
            0
        );
        assert_eq!(fixture.shell("cat ~/outside/notes.txt").ok(), "outside\n");
        assert_eq!(fixture.shell("cat ~/project-two/notes.txt").status, 75);
    });
}

#[test]
fn every_spelling_of_a_push_asks_and_a_no_leaves_the_remote_alone() {
    with_sandbox(|fixture| {
        fixture.host("git init -q --bare ~/remote.git; git remote set-url origin ~/remote.git");
        fixture.host("git config push.default current");
        let policy = fixture.policy("rules = ['?Shell(git push)']");
        for line in [
            "git push",
            "git -C . push",
            "cd src && git push",
            "CI=1 git push",
        ] {
            let refused = fixture.answering("", line, &["n"]);
            names(
                &refused.questions[0],
                &["?Shell(git push)", policy.to_str().unwrap(), "OUTSIDE"],
            );
            assert_eq!(refused.status, 77);
        }
        assert_eq!(fixture.host("git ls-remote origin"), "");
        assert_eq!(fixture.answering("", "git push", &["y"]).status, 0);
        names(&fixture.host("git ls-remote origin"), &["refs/heads/main"]);
    });
}

#[test]
fn a_widened_run_gets_just_its_path() {
    with_sandbox(|fixture| {
        fixture.script(
            "project/stray.sh",
            "echo x > ~/outside/other.txt; cat ~/outside/notes.txt; true",
        );
        let run = fixture.answering("", "echo listed > link_out/list.txt; ./stray.sh", &["y"]);
        names(
            &run.questions[0],
            &[fixture.home.join("outside/list.txt").to_str().unwrap()],
        );
        assert_eq!(
            fixture.read("outside/list.txt").as_deref(),
            Some("listed\n")
        );
        assert_eq!(fixture.read("outside/other.txt"), None);
        omits(&run.after, &["outside\r\n"]);
        assert_eq!(fixture.shell("echo again >> link_out/list.txt").status, 75);
    });
}

#[test]
fn an_approved_read_of_a_folder_leaves_its_credentials_closed() {
    with_sandbox(|fixture| {
        fixture.write("outside/deep/.env", SECRET);
        let run = fixture.answering("", "grep -r . ~/outside", &["y"]);
        names(&run.after, &["notes.txt:outside"]);
        omits(&run.after, &[SECRET]);
    });
}

#[test]
fn control_characters_cannot_forge_a_prompt() {
    with_sandbox(|fixture| {
        let forgery = "\x1b[2J\rpinfold: harmless\x08\u{9b}1A\u{202e}\nAllow? forged";
        fixture.write(&format!("project/src/{forgery}"), "work");
        let refused = fixture.answering("", &format!("rm -r src; echo '{forgery}'"), &["n"]);
        let shown = refused.questions[0].replace("\r\n", "\n");
        names(&shown, &["rm -r src", "src/main.rs", "forged"]);
        omits(
            &shown,
            &[
                "\x1b",
                "\r",
                "\x08",
                "\u{9b}",
                "\u{202e}",
                "\npinfold: harmless",
                "\nAllow? forged",
            ],
        );
        omits(
            &fixture.pinfold(&["log"]).ok(),
            &["\x1b", "\r", "\u{202e}", "\nAllow?"],
        );
    });
}
