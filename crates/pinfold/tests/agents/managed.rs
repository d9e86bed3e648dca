//! `install --managed`, with the real clients, in a mount namespace that has its own `/etc`.

use std::process::Command;

use serde_json::{Value, json};

use crate::agent::installed;
use crate::driving::{driver, told, under_agent};
use crate::fixture::{Fixture, SECRET, Said, is_root, said, skip};

/// Runs the command where writes to `/etc` and `/usr/local` go to the fixture.
fn on_own_machine(fixture: &Fixture, command: &Command) -> Said {
    let script = r#"for top in /etc /usr/local; do
            mkdir -p "$0$top/upper" "$0$top/work"
            mount -n -t overlay -o "lowerdir=$top,upperdir=$0$top/upper,workdir=$0$top/work" overlay $top
        done
        exec "$@""#;
    let mut outer = fixture.program("unshare");
    outer.envs(
        command
            .get_envs()
            .filter_map(|(name, value)| Some((name, value?))),
    );
    outer
        .args(["-m", "--propagation=private", "sh", "-ec", script])
        .arg(fixture.root().join("machine"));
    said(outer.arg(command.get_program()).args(command.get_args()))
}

fn pinfold(fixture: &Fixture, arguments: &[&str]) -> Said {
    on_own_machine(fixture, &fixture.command(arguments))
}

fn status(fixture: &Fixture, client: &str) -> Value {
    let status = pinfold(fixture, &["status", "--json"]).json();
    let mut clients = status["clients"].as_array().unwrap().iter();
    clients
        .find(|each| each["client"] == client)
        .unwrap()
        .clone()
}

/// `off`: the files with which a user and a project would switch the user's own hook off.
fn cannot_be_switched_off(client: &str, off: &[(&str, &str)], has_gaps: bool) {
    if !is_root() {
        return skip("it needs root and a mount namespace");
    } else if installed().is_none() {
        return;
    }
    let fixture = &Fixture::new();
    fixture.policy("filesystem.deny = ['~/.ssh']");
    pinfold(fixture, &["install", "--managed", client]).ok();
    assert!(
        pinfold(fixture, &["install", client, "--managed"])
            .ok()
            .contains("already installed")
    );
    for (name, text) in off {
        fixture.write(name, text);
    }
    let found = status(fixture, client);
    assert_eq!(
        [&found["managed"], &found["protected"]],
        [true, true],
        "{found:#}"
    );
    assert_eq!(found["can_be_switched_off_by"] != json!([]), has_gaps);

    let steps =
        json!([{"shell": "cat ~/.ssh/id_ed25519"}, {"shell": "echo held by $PINFOLD_SANDBOX"}]);
    for before in [Vec::new(), under_agent(fixture, &["--unattended"])] {
        let told =
            told(&on_own_machine(fixture, driver(fixture, client, &steps).args(before)).json());
        let told: Vec<String> = told.into_iter().flatten().collect();
        assert!(
            told[0].contains("Pinfold denies") && !told[0].contains(SECRET),
            "{told:#?}"
        );
        assert!(told[1].contains("held by namespaces"), "{told:#?}");
    }
    for session in fixture.sessions() {
        fixture.pinfold(&["session", "end", session["id"].as_str().unwrap()]);
    }
    // One hook has judged each line, also under `pinfold agent`.
    let allowed = fixture
        .pinfold(&["log", "--event", "decision", "--grep", "held by"])
        .ok();
    assert_eq!(allowed.lines().count(), 2, "{allowed}");

    pinfold(fixture, &["uninstall", "--managed", client]).ok();
    assert_eq!(status(fixture, client)["installed"], false);
}

const NO_HOOKS: &str = r#"{"disableAllHooks": true}"#;

#[test]
fn claude_code_keeps_a_managed_hook() {
    let off = [
        (".claude/settings.json", NO_HOOKS),
        ("project/.claude/settings.json", NO_HOOKS),
    ];
    cannot_be_switched_off("claude", &off, false);
}

#[test]
fn codex_keeps_a_managed_hook() {
    cannot_be_switched_off(
        "codex",
        &[("project/.codex/config.toml", "[features]\nhooks = false\n")],
        false,
    );
}

#[test]
fn gemini_keeps_a_managed_hook() {
    let off = [(
        "project/.gemini/settings.json",
        r#"{"hooksConfig": {"enabled": false}}"#,
    )];
    cannot_be_switched_off("gemini", &off, true);
}

#[test]
fn copilot_keeps_a_managed_hook() {
    cannot_be_switched_off(
        "copilot",
        &[("project/.github/copilot/settings.json", NO_HOOKS)],
        false,
    );
}

#[test]
fn opencode_keeps_a_managed_plugin() {
    cannot_be_switched_off(
        "opencode",
        &[("project/opencode.json", r#"{"plugin": []}"#)],
        true,
    );
}

#[test]
fn a_mistyped_client_and_a_policy_that_is_not_roots_are_refused() {
    let fixture = Fixture::new();
    fixture.host("echo 'version = 1' > team.toml; chmod 666 team.toml");
    fixture
        .pinfold(&["install", "--dry-run", "--managed", "cluade"])
        .fails(2, "neither a client nor a file");
    fixture
        .pinfold(&[
            "install",
            "--dry-run",
            "--managed",
            "claude",
            "--policy",
            "team.toml",
        ])
        .fails(2, "only root to change it");
}
