//! The first install asks once, and "always" holds for that project and that registry.

use serde_json::json;

use crate::agent::approval_id;
use crate::fixture::server::Server;
use crate::fixture::{Fixture, with_sandbox};

/// The verdict and the place of a line.
fn judged(fixture: &Fixture, line: &str, flags: &[&str]) -> String {
    let call = json!({"tool": "run_command", "input": {"command": line}});
    let decision = &fixture.decide(&[call], flags)[0];
    format!("{} {}", decision["verdict"], decision["run"]).replace('"', "")
}

#[test]
fn always_holds_for_one_project_and_one_registry_until_it_is_taken_back() {
    with_sandbox(|fixture| {
        let agent = fixture.agent("codex");
        for (first, later) in [
            ("npm install", "pnpm add left-pad && yarn install"),
            ("pip install requests", "uv sync"),
            ("cargo fetch", "cargo add serde"),
            ("go mod download", "go get example.com/lib"),
        ] {
            let reason = agent.propose(first).reason;
            fixture
                .pinfold(&["approve", approval_id(&reason), "--always"])
                .ok();
            assert_eq!(judged(fixture, later, &[]), "allow sandbox", "{later}");
        }
        assert_eq!(fixture.read(".config/pinfold/policy.toml"), None);
        assert_eq!(
            judged(fixture, "npm install", &["--project", "../project-two"]),
            "ask widened"
        );
        assert_eq!(
            judged(fixture, "curl https://example.com", &[]),
            "ask widened"
        );
        assert_eq!(judged(fixture, "npm publish", &[]), "ask host");
        let forge = fixture.confined("cd ~/.local/state/pinfold/registries && ls && echo > new");
        assert!(forge.status != 0 && forge.out.is_empty(), "{forge:?}");

        fixture.pinfold(&["approve", "--forget"]).ok();
        assert_eq!(judged(fixture, "npm install", &[]), "ask widened");
    });
}

#[test]
fn a_yes_in_the_client_holds_always_only_if_its_prompt_said_so() {
    with_sandbox(|fixture| {
        let (agent, line) = (fixture.agent("claude"), "true || npm install");
        let once = agent.propose(line);
        assert!(
            once.verdict == "ask" && once.reason.contains("Yes holds once"),
            "{once:?}"
        );
        agent.execute(&once, "").ok();
        assert_eq!(judged(fixture, line, &[]), "ask widened");

        let always = agent.propose(&format!("# pinfold: always\n{line}"));
        assert!(
            always.verdict == "ask" && always.reason.starts_with("Pinfold: Yes means ALWAYS"),
            "{always:?}"
        );
        assert_eq!(judged(fixture, line, &[]), "ask widened");
        agent.execute(&always, "").ok();
        assert_eq!(judged(fixture, line, &[]), "allow sandbox");

        let read = "cat ../outside/notes.txt";
        agent
            .execute(&agent.propose(&format!("# pinfold: always\n{read}")), "")
            .ok();
        assert_eq!(judged(fixture, read, &[]), "ask widened");
    });
}

#[test]
fn a_build_that_is_blocked_at_a_registry_offers_always_too() {
    with_sandbox(|fixture| {
        let registry = Server::start(|_| ("200 OK".into(), b"package".into()));
        fixture.write(".npmrc", &format!("registry={}\n", registry.url));
        let fetch = format!(
            "import urllib.request as u; print(u.urlopen('{}').read())",
            registry.url
        );
        fixture.write("project/build.py", &fetch);

        let agent = fixture.agent("codex");
        let blocked = agent.run("python3 build.py");
        assert!(blocked.status != 0 && registry.requests().is_empty());
        fixture
            .pinfold(&["approve", approval_id(&blocked.err), "--always"])
            .ok();
        for _ in 0..2 {
            assert_eq!(agent.run("python3 build.py").ok(), "b'package'\n");
        }
    });
}
