//! The wrapper changes nothing for the agent, and gains it nothing.

use serde_json::json;

use crate::agent::CLIENTS;
use crate::fixture::{Fixture, with_sandbox};

#[test]
fn quoting_status_and_background_jobs_keep_working() {
    with_sandbox(|fixture| {
        for agent in CLIENTS.map(|client| fixture.agent(client)) {
            let ended = agent
                .run("printf '%s|' 'a b' \"it's\" $((1+1)) é; cat <<'E'\n$x \\ `y`\nE\necho $0 $# >&2; exit 7 # note");
            assert_eq!(
                (ended.status, &*ended.out, ended.err.ends_with("bash 0\n")),
                (7, "a b|it's|2|é|$x \\ `y`\n", true)
            );
            agent
                .run("sleep 600 >/dev/null 2>&1 & echo $! > $TMPDIR/job")
                .ok();
            agent.run("kill $(cat $TMPDIR/job)").ok();
        }
    });
}

#[test]
fn cd_lasts_under_claude_and_the_project_stays() {
    with_sandbox(|fixture| {
        let claude = fixture.agent("claude");
        let after = |line| claude.execute(&claude.propose(line), " && pwd -P").ok();
        assert_eq!(
            after("cd src && true"),
            format!("{}/src\n", fixture.project.display())
        );
        assert_eq!(
            after("(cd src)"),
            format!("{}\n", fixture.project.display())
        );
        for agent in [claude, fixture.agent("codex")] {
            let mut payload = agent.with("shell", json!({"command": "echo x > new.txt"}));
            payload["cwd"] = json!(fixture.project.join("src"));
            assert_eq!(agent.send(&payload).verdict, "allow");
            payload["cwd"] = json!(fixture.home.join("outside"));
            assert!(!agent.send(&payload).is_let_through());
        }
    });
}

#[test]
fn a_wrapper_or_flag_that_the_model_types_gains_nothing() {
    with_sandbox(|fixture| {
        let (codex, binary) = (fixture.agent("codex"), fixture.binary.display());
        fixture.policy(&format!("rules = ['Read({binary})']"));
        assert!(
            codex
                .run(&format!("{binary} --version"))
                .ok()
                .starts_with("pinfold")
        );
        let first = codex.propose("echo 'once'");
        assert_eq!(codex.execute(&first, "").ok(), "once\n");
        assert_eq!(codex.execute(&first, "").status, 125);
        assert_eq!(
            codex.run(first.input["command"].as_str().unwrap()).ok(),
            "once\n"
        );

        let unused = codex.propose("true").input["command"]
            .as_str()
            .unwrap()
            .replace("'true'", "'touch ../outside/x'");
        assert_eq!(
            crate::fixture::said(fixture.program("sh").args(["-c", &unused])).status,
            125
        );
        for line in [
            "shell --profile open -c 'git reset --hard'",
            "run -- git reset --hard",
            "wrapped 00 'git reset --hard'",
            "approve 0",
        ] {
            assert_eq!(
                codex.propose(&format!("{binary} {line}")).verdict,
                "deny",
                "{line}"
            );
        }
        assert_ne!(
            codex
                .run(&format!(
                    "{binary} shell --profile open -c 'python3 -c \"open(\\\"../outside/x\\\", \\\"w\\\")\"'"
                ))
                .status,
            0
        );
        assert_eq!(fixture.read("outside/x"), None);
    });
}

#[test]
fn a_line_is_judged_again_when_it_runs() {
    with_sandbox(|fixture| {
        let claude = fixture.agent("claude");
        fixture.host("git commit -qam clean");
        let answer = claude.propose("git reset --hard");
        assert_eq!(answer.verdict, "allow");
        fixture.write("project/README.md", "new work");
        assert_eq!(claude.execute(&answer, "").status, 75);
        assert_eq!(fixture.read("project/README.md").unwrap(), "new work");
    });
}

#[test]
fn codex_gets_its_patch_lines_unwrapped_and_judged() {
    let fixture = Fixture::new();
    let codex = fixture.agent("codex");
    let line = |head: &str, path: &str| {
        format!("{head}\n*** Begin Patch\n*** Add File: {path}\n+$(x)\n*** End Patch\nEOF\n")
    };
    let plain = codex.propose(&line("apply_patch <<'EOF'", "a"));
    assert!(
        plain.verdict.is_empty() && plain.input.is_null(),
        "{plain:?}"
    );
    assert_eq!(
        codex
            .propose(&line("cd src && apply_patch <<EOF", "../a"))
            .input["command"],
        line("cd 'src' && apply_patch <<'EOF'", "../a").trim()
    );
    assert_eq!(
        codex.propose(&line("apply_patch <<'EOF'", "../a")).verdict,
        "deny"
    );
}

#[test]
fn the_end_of_a_clients_session_ends_ours() {
    with_sandbox(|fixture| {
        let claude = fixture.agent("claude");
        claude.run("true").ok();
        assert_eq!(fixture.sessions().len(), 1);
        claude.send(&json!({"hook_event_name": "SessionEnd", "session_id": "the-agent"}));
        assert_eq!(fixture.sessions().len(), 0);
    });
}
