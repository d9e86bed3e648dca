//! The launcher, the proxy and the self-test, with real processes and servers on the loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, thread};

use pinfold_policy::Policy;

use super::Home;
use crate::macos::{launcher, self_test};
use crate::{Outcome, Plan, SandboxError, Signing};

/// Takes the arguments of `sandbox-exec`, and confines nothing.
const UNCONFINED: &str = r#"[ "$1 $3" = '-p --' ] && shift 3 && exec "$@""#;

impl Home {
    /// Another process writes it, since a file that any fork of this one holds open for writing
    /// cannot be run.
    fn stand_in(&self, body: &str) -> PathBuf {
        let (file, script) = (
            self.home.join("sandbox-exec"),
            r#"printf '#!/bin/sh\n%s\n' "$1" > "$0" && chmod +x "$0""#,
        );
        assert!(
            Command::new("sh")
                .args(["-c", script])
                .arg(&file)
                .arg(body)
                .status()
                .unwrap()
                .success()
        );
        file
    }

    fn launch(
        &self,
        stand_in: &str,
        policy: &Policy,
        script: &str,
        signing: Option<Signing>,
    ) -> Result<(Outcome, String), SandboxError> {
        let file = self.home.join("output");
        let stdio = [None, Some(fs::File::create(&file).unwrap().into()), None];
        let command = ["sh", "-c", script].map(Into::into).into();
        let plan = Plan {
            journal: None,
            broker: None,
            is_timed: true,
            outer_ring: None,
            on_host: &drop,
            policy,
            command,
            cwd: self.project.clone(),
            watch: false,
            stdio,
            on_blocks: &|_| {},
            stands_in: false,
            attachment: None,
            cancel: None,
            signing,
        };
        launcher::run(&self.stand_in(stand_in), plan, None)
            .map(|outcome| (outcome, fs::read_to_string(file).unwrap()))
    }
}

/// Answers each of `count` requests with its first line.
fn echo_server(count: usize) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    thread::spawn(move || {
        for mut client in listener.incoming().flatten().take(count) {
            let head: Vec<String> = BufReader::new(&client)
                .lines()
                .map(Result::unwrap)
                .take_while(|line| !line.is_empty())
                .collect();
            write!(
                client,
                "HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{}\n",
                head[0].len() + 1,
                head[0]
            )
            .unwrap();
        }
    });
    port
}

fn lacks(program: &str) -> bool {
    let is_missing = !Path::new("/usr/bin").join(program).exists();
    if is_missing {
        assert!(std::env::var_os("CI").is_none(), "{program} is missing");
        writeln!(std::io::stderr(), "skipped a test: {program} is missing").unwrap();
    }
    is_missing
}

#[test]
fn the_proxy_relays_what_the_policy_allows_and_witnesses_the_rest() {
    if lacks("curl") {
        return;
    }
    let (home, open, closed) = (Home::new(), echo_server(3), echo_server(3));
    let policy = home.policy(&format!("network.allow = ['localhost:{open}']"));
    let script = format!(
        r#"for port in {open} {closed}; do for how in '' --proxytunnel "--proxy socks5h://${{http_proxy#*//}}"; do
            curl -qfs --noproxy '' $how "http://localhost:$port/a?b" || echo refused; done; done"#
    );
    let (outcome, said) = home.launch(UNCONFINED, &policy, &script, None).unwrap();
    assert_eq!(
        said,
        "GET /a?b HTTP/1.1\n".repeat(3) + &"refused\n".repeat(3)
    );
    let targets: Vec<_> = outcome
        .blocks
        .iter()
        .map(|block| block.target.to_str().unwrap())
        .collect();
    assert_eq!(targets, [format!("localhost:{closed}")]);
}

#[test]
fn a_command_gets_a_scratch_folder_that_ends_with_it_and_no_secret() {
    let home = Home::new();
    fs::write(
        home.home.join(".gitconfig"),
        "[user]\nname = Test\n[http]\nextraHeader = Authorization: dummy-secret-value\n",
    )
    .unwrap();
    let script =
        r#"echo "$TMPDIR" && touch "$TMPDIR/file" && env && cat "$GIT_CONFIG_GLOBAL"; exit 7"#;
    let (outcome, said) = home
        .launch(UNCONFINED, &home.policy(""), script, None)
        .unwrap();
    assert_eq!(
        (outcome.status, outcome.enforcement.name()),
        (7, "seatbelt")
    );
    assert!(
        said.contains("PINFOLD_SANDBOX=seatbelt")
            && said.contains("Test")
            && !said.contains("dummy-secret"),
        "{said}"
    );
    assert!(!Path::new(said.lines().next().unwrap()).exists());
}

#[test]
fn the_signing_socket_lists_its_one_key_and_asks_the_agent_nothing() {
    if lacks("ssh-add") {
        return;
    }
    let home = Home::new();
    let folder = launcher::private_folder().unwrap();
    let (agent, key) = (
        folder.path().join("agent"),
        format!("ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAI{}", "A".repeat(43)),
    );
    let listener = UnixListener::bind(&agent).unwrap();
    let signing = Signing {
        agent,
        public_key: key.clone(),
    };
    let (_, said) = home
        .launch(
            UNCONFINED,
            &home.policy(""),
            "ssh-add -L; echo $GIT_CONFIG_VALUE_0",
            Some(signing),
        )
        .unwrap();
    assert_eq!(said, format!("{key} git signatures only\nkey::{key}\n"));
    assert_eq!(listener.accept().unwrap().0.read(&mut [0]).unwrap(), 0);
}

#[test]
fn a_profile_that_is_refused_is_a_failure_and_not_a_status() {
    let home = Home::new();
    let error = home
        .launch("exit 65", &home.policy(""), "true", None)
        .unwrap_err();
    assert!(
        error.cause.contains("status 65 before the command started"),
        "{error}"
    );
    assert_eq!(
        home.launch(UNCONFINED, &home.policy(""), "exit 65", None)
            .unwrap()
            .0
            .status,
        65
    );
}

#[test]
fn the_self_test_finds_every_fault_of_a_sandbox_that_holds_nothing() {
    let expected = self_test::FORBIDDEN
        .iter()
        .map(|(what, _)| format!("could {what}"))
        .chain(["left a process behind".into()]);
    assert_eq!(
        self_test::faults(&Home::new().stand_in(UNCONFINED)).unwrap(),
        expected.collect::<Vec<_>>()
    );
}

#[test]
#[cfg(target_os = "macos")]
fn seatbelt_passes_the_self_test() {
    assert_eq!(
        self_test::faults(crate::macos::SANDBOX_EXEC.as_ref()).unwrap(),
        [""; 0]
    );
}
