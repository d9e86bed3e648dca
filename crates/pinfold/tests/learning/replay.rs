//! The ledger, decided again.

use serde_json::json;

use crate::fixture::{Fixture, with_sandbox};
use crate::history::OWN;

impl Fixture {
    /// The lines that `policy replay` prints for a candidate, with the home as `~`.
    #[track_caller]
    fn replay(&self, body: &str, flags: &[&str]) -> Vec<String> {
        self.write("candidate.toml", &format!("version = 1\n{body}\n"));
        let shown = self
            .pinfold(&[&["policy", "replay", "../candidate.toml"], flags].concat())
            .ok();
        shown
            .replace(self.home.to_str().unwrap(), "~")
            .lines()
            .map(Into::into)
            .collect()
    }
}

#[test]
fn only_what_the_candidate_decides_differently_is_listed() {
    with_sandbox(|fixture| {
        for name in [
            "project/.env",
            "project/.env",
            "project/README.md",
            "outside/notes.txt",
        ] {
            fixture.attempt_read(name);
        }
        fixture.attempt_line("touch made");
        fixture.confined("touch ~/outside/new");
        let ledger = fixture.pinfold(&["log", "--json"]).ok();
        assert_eq!(
            fixture.replay("", &[]),
            ["0 of 6 recorded calls and blocks would be decided differently."]
        );
        let candidate =
            "rules = ['!Read(**/.env)', '?Shell(touch)']\n[filesystem]\nread_write = ['~/outside']";
        assert_eq!(
            fixture.replay(candidate, &[]),
            [
                "In ~/project:",
                "  deny -> allow  1x  a command's write to ~/outside/new",
                "  ask -> allow  1x  read ~/outside/notes.txt",
                "  allow -> deny  2x  read ~/project/.env",
                "  allow (sandbox) -> ask  1x  touch made",
                "5 of 6 recorded calls and blocks would be decided differently.",
            ]
        );
        assert_eq!(fixture.replay(candidate, &["--grep", ".env"]).len(), 3);
        assert_eq!(fixture.pinfold(&["log", "--json"]).ok(), ledger);
        assert_eq!(
            [fixture.read(OWN), fixture.read("project/made")],
            [None, None]
        );
    });
}

#[test]
fn each_call_is_decided_in_its_own_project() {
    let fixture = Fixture::new();
    fixture.make_folder("gone");
    for project in ["project", "project-two", "gone"] {
        fixture.attempt_in(project, "Read", json!({"file_path": "notes.txt"}));
    }
    fixture.host("rmdir ~/gone");
    fixture.attempt_line(&format!("echo {}", "long ".repeat(500)));
    fixture.write("rules.txt", "Read(./**)\r\n!Read(./notes.txt)\r\n");
    let found = fixture
        .pinfold(&["policy", "replay", "../rules.txt", "--json"])
        .json();
    assert_eq!([&found["replayed"], &found["skipped"]], [2, 2]);
    assert_eq!(
        found["differences"][1]["project"],
        json!(fixture.home.join("project-two"))
    );
    assert_eq!(found["differences"][1]["candidate"]["verdict"], "deny");
    assert!(fixture.replay("", &["--project", "../project-two"])[0].starts_with("0 of 1 "));
}

#[test]
fn an_approved_call_counts_as_asked() {
    let fixture = Fixture::new();
    fixture.attempt_read("outside/notes.txt");
    fixture
        .pinfold(&[
            "approve",
            fixture.pinfold(&["approve", "--json"]).json()[0]["id"]
                .as_str()
                .unwrap(),
        ])
        .ok();
    assert_eq!(fixture.attempt_read("outside/notes.txt"), "allow");
    assert!(fixture.replay("rules = ['Tool(x)']", &[])[0].starts_with("0 of 2 "));
    assert!(fixture.replay("rules = ['Read(~/outside/**)']", &[])[1].contains("ask -> allow  2x"));
}

#[test]
fn a_bad_candidate_is_named_even_with_no_ledger() {
    let fixture = Fixture::new();
    fixture.write("bad.toml", "version = 1\nrules = ['Raed(x)']\n");
    for (file, cause) in [
        ("../bad.toml", "bad.toml:2:"),
        ("absent.toml", "absent.toml"),
    ] {
        let refused = fixture.pinfold(&["policy", "replay", file]);
        assert!(
            refused.status == 2 && refused.err.contains(cause),
            "{refused:?}"
        );
    }
    assert!(fixture.replay("", &[])[0].starts_with("0 of 0 "));
}
