//! What the person grants for the length of a session.

use crate::fixture::{Fixture, SECRET, with_sandbox};

const SESSION: &str = "--session s";

impl Fixture {
    /// The verdict on a line in a session, and where it would run.
    fn in_session(&self, id: &str, line: &str) -> String {
        let decision = self
            .pinfold(&["check", "--session", id, "--json", "shell", line])
            .json();
        format!(
            "{} {}",
            decision["verdict"].as_str().unwrap(),
            decision["run"].as_str().unwrap()
        )
    }
}

#[test]
fn the_outside_read_grant_covers_plain_reads_in_that_session_alone() {
    with_sandbox(|fixture| {
        let session = fixture.session("s");
        let exchange = fixture.answering(SESSION, "cat ~/outside/notes.txt", &["s"]);
        assert!(exchange.questions[0].contains("[s]ession, every plain outside read"));
        fixture.write("project-two/.env", SECRET);
        let later = fixture.pinfold(&["shell", "--session", "s", "-c", "grep -r . ~/project-two"]);
        assert!(
            later.out.contains("a neighbour") && !later.out.contains(SECRET),
            "{later:#?}"
        );
        for line in [
            "cat ~/.ssh/id_ed25519",
            "touch ~/outside/new",
            "cat ~/outside/notes.txt | sh",
        ] {
            assert!(fixture.in_session("s", line).starts_with("ask"), "{line}");
        }
        assert_eq!(
            fixture.in_session("other", "cat ~/outside/notes.txt"),
            "ask widened"
        );
        let log = fixture.pinfold(&["log", "--json"]).ok();
        assert!(
            log.contains(r#""answer":"session""#)
                && log.contains("outside-read-grant")
                && log.contains(r#""session":"s""#)
        );
        drop(session);
        assert_eq!(
            fixture.in_session("s", "cat ~/outside/notes.txt"),
            "ask widened"
        );
        assert_eq!(fixture.read(".config/pinfold/policy.toml"), None);
    });
}

#[test]
fn a_line_approved_for_the_session_runs_again_while_it_means_the_same() {
    with_sandbox(|fixture| {
        let _session = fixture.session("s");
        let line = "echo more >> link_out/notes.txt";
        assert_eq!(fixture.answering(SESSION, line, &["s"]).status, 0);
        assert_eq!(fixture.answering(SESSION, line, &[]).status, 0);
        assert_eq!(
            fixture.read("outside/notes.txt").unwrap(),
            "outside\nmore\nmore\n"
        );
        assert_eq!(
            fixture.in_session("s", "echo other >> link_out/notes.txt"),
            "ask widened"
        );
        fixture.host("ln -sfn ../project-two link_out");
        assert_eq!(fixture.in_session("s", line), "ask widened");
    });
}

#[test]
fn neither_harm_nor_a_script_on_the_host_can_be_approved_for_the_session() {
    with_sandbox(|fixture| {
        let _session = fixture.session("s");
        for (flags, line) in [
            (SESSION, "git reset --hard"),
            (SESSION, "./build.sh; git push ../elsewhere"),
            ("", "cat ~/outside/notes.txt"),
        ] {
            let exchange = fixture.answering(flags, line, &["n"]);
            assert!(!exchange.questions[0].contains("[s]ession"), "{line}");
        }
    });
}

#[test]
fn yolo_and_the_opt_out_hold_until_revoked_and_only_where_the_policy_lets_them() {
    with_sandbox(|fixture| {
        let _session = fixture.session("s");
        let change = |verb, grant, flags: &[&str]| {
            fixture.pinfold(&[&["session", verb, "s", grant], flags].concat())
        };
        change("allow", "guarded-yolo", &[]).ok();
        assert_eq!(
            [
                fixture.in_session("s", "git push"),
                fixture.in_session("other", "git push")
            ],
            ["allow widened", "ask widened"]
        );
        change("allow", "no-sandbox", &[]).ok();
        assert_eq!(
            fixture
                .pinfold(&["shell", "--session", "s", "-c", "echo $PINFOLD_SANDBOX"])
                .ok(),
            "\n"
        );
        assert_eq!(
            fixture.sessions()[0]["grants"],
            serde_json::json!(["guarded-yolo", "no-sandbox"])
        );
        change("revoke", "guarded-yolo", &[]).ok();
        assert_eq!(fixture.in_session("s", "ls"), "ask host");

        fixture.policy("[sandbox]\nallow_bypass = false");
        assert_eq!(fixture.in_session("s", "ls"), "allow sandbox");
        assert!(
            change("allow", "no-sandbox", &[])
                .err
                .contains("allow_bypass")
        );
        let managed = fixture.write("managed.toml", "version = 1\n[shell]\nmode = 'auto'");
        assert_eq!(
            change(
                "allow",
                "guarded-yolo",
                &["--managed", managed.to_str().unwrap()]
            )
            .status,
            2
        );
    });
}

#[test]
fn an_agent_cannot_grant_itself_anything() {
    with_sandbox(|fixture| {
        let session = fixture.session("s");
        let grant = format!("{} session allow s guarded-yolo", fixture.binary.display());
        assert_eq!(
            fixture
                .pinfold(&["check", "--json", "shell", &grant])
                .json()["shell"]["harm"],
            "deny"
        );
        fixture.policy(&format!(
            "[filesystem]\nread_only = [{:?}]\nread_write = ['~']",
            fixture.binary
        ));
        assert_eq!(session.run(&format!("{grant} || echo $?")), "2\n");
        assert_eq!(fixture.sessions()[0]["grants"], serde_json::json!([]));
    });
}
