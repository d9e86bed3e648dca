//! What a step and a check can do.

use std::process::Stdio;

use crate::checkout::Checkout;
use crate::fixture::server::Server;
use crate::fixture::session::eventually;
use crate::fixture::{SECRET, lacks, said, with_sandbox};

#[test]
fn a_step_writes_only_the_project_and_the_managed_caches() {
    with_sandbox(|fixture| {
        fixture.policy("[filesystem]\nread_write = ['~/outside']\ndeny = ['**/.env']");
        let (home, npm) = (fixture.home.display(), fixture.make_folder(".npm"));
        let closed = format!(
            "{home}/outside/new {}/new {home}/new .git/hooks/pre-commit .mcp.json",
            npm.display()
        );
        let script = format!(
            "for each in {closed}; do touch $each || true; done; cat {home}/outside/notes.txt $(printf '.%s ' env) > seen || true
             mkdir -p deps/one/.vscode; touch deps/one/.vscode/settings.json ~/built $TMPDIR/file; echo $TMPDIR > scratch"
        );
        let checkout = Checkout::declaring(fixture, "", &[&script]);
        checkout.prepare(&[]).ok();
        assert_eq!(closed.split(' ').find(|name| checkout.has(name)), None);
        assert_eq!(fixture.read("project/seen").unwrap(), "outside\n");
        assert!(!checkout.has(fixture.read("project/scratch").unwrap().trim()));
        checkout
            .confined("test -f ~/.cache/pinfold/build-home/built; touch ~/outside/new")
            .ok();
    });
}

#[test]
fn later_commands_cannot_write_the_managed_caches_even_before_there_are_any() {
    with_sandbox(|fixture| {
        fixture.make_folder(".cache");
        fixture.policy("[filesystem]\nread_write = ['~/.cache']");
        let checkout = Checkout::declaring(fixture, "", &["echo kept > ~/built"]);
        checkout
            .confined(
                "cd ~/.cache; mkdir other; if mkdir pinfold || mv other pinfold; then exit 1; fi",
            )
            .ok();
        checkout.prepare(&[]).ok();
        let script =
            "cd ~/.cache/pinfold/build-home; echo changed > built || touch new || cat built";
        assert_eq!(checkout.confined(script).ok(), "kept\n");
    });
}

#[test]
fn a_cache_that_is_a_link_is_refused() {
    with_sandbox(|fixture| {
        let checkout = Checkout::declaring(fixture, "", &["touch ~/built"]);
        fixture.host("mkdir -p ~/.cache/pinfold; ln -s ~/outside ~/.cache/pinfold/build-home");
        checkout.prepare(&[]).fails(2, "is a link");
        assert_eq!(fixture.read("outside/built"), None);
    });
}

#[test]
fn offline_closes_even_the_hosts_that_the_policy_allows() {
    if lacks(&["curl"]) {
        return;
    }
    with_sandbox(|fixture| {
        let server = Server::start(|_| ("200 OK".into(), Vec::new()));
        let host = &server.url["http://".len()..];
        let fetch = format!("curl -sS {}", server.url);
        // A project cannot open a private host by itself.
        let checkout = Checkout::declaring(fixture, &format!("hosts = ['{host}']"), &[&fetch]);
        checkout.prepare(&[]).fails(1, "add it to network.allow");
        fixture.policy(&format!("[network]\nallow = ['{host}']"));
        checkout
            .prepare(&["--offline"])
            .fails(1, "prepare once with the network");
        assert_eq!(server.requests(), []);
        checkout.prepare(&[]).ok();
        assert_eq!(server.requests().len(), 1);
    });
}

#[test]
fn a_check_has_no_network_and_writes_only_its_scratch() {
    with_sandbox(|fixture| {
        let server = Server::start(|_| ("200 OK".into(), Vec::new()));
        fixture.policy(&format!(
            "[network]\nallow = ['{}']\n[filesystem]\ndeny = ['**/.env']",
            &server.url["http://".len()..]
        ));
        let script = format!(
            "curl -s {}; touch made; cat $(printf .%s env); touch $TMPDIR/file && echo scratch-works; false",
            server.url
        );
        let keys = format!(
            "checks = [{{name = 'probe', command = {{command = 'sh', args = ['-c', '{script}']}}}}]"
        );
        let checkout = Checkout::declaring(fixture, &keys, &[]);
        let detail = checkout.preflight(&[])["checks"][0]["detail"].to_string();
        assert!(
            detail.contains("scratch-works (") && !detail.contains(SECRET),
            "{detail}"
        );
        assert!(!checkout.has("made") && server.requests().is_empty());
    });
}

#[test]
fn the_checks_decide_between_ready_corrupt_and_stale() {
    with_sandbox(|fixture| {
        fixture.write("project/tool", "tool 1");
        let declaration = r#"{"version": 1, "prepare": [{"command": "sh", "args": ["-c", "echo run >> made"]}], "checks": [
            {"name": "product", "path": "made"},
            {"name": "tool", "command": {"command": "cat", "args": ["tool"]}, "outputIncludes": "tool", "fingerprintOutput": true}]}"#;
        fixture.write(
            "project/.copse/worktree-preparation.json",
            &format!("\u{feff}{}", declaration.replace('\n', "\r\n")),
        );
        let checkout = Checkout::of(fixture);
        checkout.is("absent");
        checkout.prepare(&[]).ok();
        fixture.pinfold(&["prepare"]).ok();
        assert_eq!(fixture.read("project/made").unwrap(), "run\n");
        fixture.host("rm made");
        checkout.is("corrupt");
        fixture.write("project/tool", "tool 2");
        checkout.is("stale");
        fixture.write("project/tool", "other");
        checkout.prepare(&[]).fails(1, "Its output lacks \"tool\"");
        checkout.is("absent");
    });
}

#[test]
fn a_nested_project_is_all_that_its_steps_write() {
    with_sandbox(|fixture| {
        let checkout = Checkout::declaring(fixture, "", &["touch made; touch ../above || true"]);
        fixture.host("mv .pinfold-prepare.toml app");
        checkout.prepare(&["app"]).ok();
        assert!(checkout.has("app/made") && !checkout.has("above"));
        for outside in ["../outside", "link_out", "missing"] {
            fixture
                .pinfold(&["prepare", "--check", outside])
                .fails(2, "is not a folder in");
        }
    });
}

#[test]
fn progress_is_shown_as_text_and_a_missing_program_is_named() {
    with_sandbox(|fixture| {
        let checkout =
            Checkout::declaring(fixture, "", &[r"printf 'half\033[2J\n'", "no-such-program"]);
        let run = checkout.prepare(&[]);
        for part in [
            "[1/2] sh -ec",
            "  | half\\u{1b}[2J\n",
            "[2/2] sh -ec no-such-program",
            "put it on PATH",
        ] {
            run.fails(1, part);
        }
    });
}

#[test]
fn a_step_ends_with_pinfold_and_keeps_a_second_run_out_until_then() {
    with_sandbox(|fixture| {
        let checkout = Checkout::declaring(
            fixture,
            "",
            &["test -e held || flock held sh -c 'touch started; sleep 600'"],
        );
        let fingerprint = checkout.fingerprint(&[]);
        let mut first = checkout
            .command(&["prepare", "--approve", &fingerprint])
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        eventually("the step starts", || checkout.has("started"));
        checkout.prepare(&[]).fails(1, "being prepared already");
        crate::fixture::kill(&mut first);
        eventually("the step ends", || {
            said(fixture.program("flock").args(["-n", "held", "true"])).status == 0
        });
        checkout.is("absent");
        checkout.prepare(&[]).ok();
    });
}

#[test]
fn an_install_goes_behind_socket_firewall_unless_an_agent_could_have_planted_that() {
    if lacks(&["npm"]) {
        return;
    }
    with_sandbox(|fixture| {
        fixture.write("project/package.json", "{}");
        fixture.write(
            "project/package-lock.json",
            r#"{"lockfileVersion": 3, "packages": {"": {}}}"#,
        );
        let with_firewall_in = |folder: &str| {
            let program = fixture.write(
                &format!("{folder}/sfw"),
                "#!/bin/sh\necho \"$@\" > guarded\n",
            );
            fixture.host(&format!("chmod +x {}", program.display()));
            let path = format!(
                "{}:/usr/local/bin:/usr/bin:/bin",
                program.parent().unwrap().display()
            );
            Checkout {
                fixture,
                variables: vec![("PATH", path)],
            }
        };
        assert_eq!(
            with_firewall_in("project/bin").preflight(&[])["steps"][0]["argv"][0],
            "npm"
        );
        let checkout = with_firewall_in("tools/bin");
        assert_eq!(
            checkout.preflight(&["--offline"])["steps"][0]["argv"][0],
            "npm"
        );
        checkout.prepare(&[]).ok();
        assert!(
            fixture
                .read("project/guarded")
                .unwrap()
                .starts_with("npm ci --ignore-scripts")
        );
    });
}

#[test]
fn a_new_checkout_at_the_same_path_is_not_ready() {
    with_sandbox(|fixture| {
        let checkout = Checkout::declaring(fixture, "", &["touch made"]);
        checkout.prepare(&[]).ok();
        checkout.is("ready");
        fixture.host("cd; mv project old; mkdir project; cp old/.pinfold-prepare.toml project");
        checkout.is("stale");
    });
}

#[test]
fn a_lesser_sandbox_holds_a_step_to_the_project_and_offline() {
    with_sandbox(|fixture| {
        let server = Server::start(|_| ("200 OK".into(), Vec::new()));
        fixture.policy(&format!(
            "[network]\nallow = ['{}']",
            &server.url["http://".len()..]
        ));
        for lack in ["container", "gate"] {
            let script = format!(
                "curl -s {} || touch ../outside/new || touch {lack} $TMPDIR/file ~/built",
                server.url
            );
            let checkout = Checkout::declaring(fixture, "", &[&script]);
            let words = [
                "prepare",
                "--offline",
                "--approve",
                &checkout.fingerprint(&[]),
            ];
            said(fixture.lacking(lack, &fixture.binary).args(words)).ok();
            assert!(
                checkout.has(lack)
                    && !checkout.has("../outside/new")
                    && server.requests().is_empty(),
                "{lack}"
            );
        }
    });
}
