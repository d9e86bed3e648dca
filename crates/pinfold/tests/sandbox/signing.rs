//! Signed commits, with a real ssh-agent and throwaway keys.

use std::path::PathBuf;

use crate::confinement::assert_mentions;
use crate::fixture::{Fixture, Said, lacks, said, with_sandbox};
use crate::running::Running;

const ON: &str = "[sandbox]\ncommit_signing = true";
const COMMIT: &str = "git commit -q --allow-empty -m signed";

/// An agent that holds the keys `signing` and `login`, of which git is set to use the first.
struct Agent<'a> {
    fixture: &'a Fixture,
    socket: PathBuf,
    _process: Running,
}

impl<'a> Agent<'a> {
    fn start(fixture: &'a Fixture) -> Self {
        let socket = fixture.root().join("run/agent");
        let mut agent = fixture.program("sh");
        let script =
            "(until test -S \"$0\"; do sleep 0.01; done; echo ready) & exec ssh-agent -D -a \"$0\"";
        let _process = Running::until_ready(agent.args(["-c", script]).arg(&socket));
        fixture.host(&format!(
            "cd ~/.ssh; for key in signing login; do ssh-keygen -q -t ed25519 -N '' -f $key; SSH_AUTH_SOCK={} ssh-add -q $key; done
            echo \"test@example.com $(cat signing.pub)\" > ~/signers; cp login.pub ~/project/
            git config --global gpg.format ssh; git config --global commit.gpgsign true
            git config --global gpg.ssh.allowedSignersFile ~/signers; git config --global user.signingKey '~/.ssh/signing'",
            socket.display()
        ));
        Self {
            fixture,
            socket,
            _process,
        }
    }

    fn pinfold(&self, arguments: &[&str]) -> Said {
        said(
            self.fixture
                .command(arguments)
                .env("SSH_AUTH_SOCK", &self.socket),
        )
    }

    fn confined(&self, script: &str) -> Said {
        self.pinfold(&["run", "--", "sh", "-ec", script])
    }
}

#[test]
fn a_commit_is_signed_once_signing_is_on_however_the_key_is_named() {
    if lacks(&["ssh-agent", "ssh-keygen"]) {
        return;
    }
    with_sandbox(|fixture| {
        let agent = Agent::start(fixture);
        let refused = agent.confined(COMMIT);
        assert!(
            refused.status == 128 && refused.err.contains("sandbox.commit_signing is off"),
            "{refused:?}"
        );
        fixture.policy(ON);
        for key in [
            "'~/.ssh/signing'",
            "~/.ssh/signing.pub",
            "\"key::$(cat ~/.ssh/signing.pub)\"",
        ] {
            fixture.host(&format!(
                "git config --global user.signingKey {key}; git commit -q --allow-empty --no-gpg-sign -m plain"
            ));
            agent.confined(COMMIT).ok();
            fixture.host("git verify-commit HEAD");
        }
        agent.confined("git verify-commit HEAD").ok();
        let session = fixture.session("s");
        agent
            .pinfold(&[
                "shell",
                "--session",
                session.1,
                "-c",
                "git tag -s v1 -m one",
            ])
            .ok();
        fixture.host("git verify-tag v1");
    });
}

#[test]
fn the_agent_inside_signs_nothing_else_and_the_key_stays_unread() {
    if lacks(&["ssh-agent", "ssh-keygen"]) {
        return;
    }
    with_sandbox(|fixture| {
        let agent = Agent::start(fixture);
        fixture.policy(ON);
        assert_eq!(
            agent
                .confined("ssh-add -L | tee signing.pub")
                .ok()
                .lines()
                .count(),
            1
        );
        agent
            .confined("ssh-keygen -Y sign -n git -f signing.pub < README.md")
            .ok();
        // `ssh-add -T` has arbitrary bytes signed, as a login does.
        assert_mentions(
            &agent.confined("ssh-add -T signing.pub").err,
            &["Connecting to ssh-agent is refused"],
        );
        for script in [
            "ssh-add -T signing.pub",
            "ssh-keygen -Y sign -n file -f signing.pub < README.md",
            "ssh-keygen -Y sign -n git -f login.pub < README.md",
            "ssh-add -D",
            "cat ~/.ssh/signing",
            "git config user.signingKey login.pub",
            &format!("SSH_AUTH_SOCK={} ssh-add -L", agent.socket.display()),
        ] {
            assert!(
                ![0, 125, 127].contains(&agent.confined(script).status),
                "{script}"
            );
        }
        agent.confined(COMMIT).ok();
    });
}

#[test]
fn status_says_why_signing_cannot_work() {
    if lacks(&["ssh-agent", "ssh-keygen"]) {
        return;
    }
    with_sandbox(|fixture| {
        let agent = Agent::start(fixture);
        fixture.policy(ON);
        assert_mentions(
            &agent.pinfold(&["status"]).ok(),
            &["Commit signing: with ssh-ed25519 AAAA"],
        );
        assert_mentions(
            &fixture.pinfold(&["status"]).ok(),
            &["NOT AVAILABLE; SSH_AUTH_SOCK"],
        );
        fixture.host(&format!(
            "SSH_AUTH_SOCK={} ssh-add -qd ~/.ssh/signing",
            agent.socket.display()
        ));
        assert_mentions(
            &agent.pinfold(&["status"]).ok(),
            &["NOT AVAILABLE; the ssh-agent does not have the key"],
        );
        assert_mentions(&agent.confined(COMMIT).err, &["cannot sign", "ssh-add"]);
        for (change, cause) in [
            (
                "ln -sf signing ~/.ssh/signing.pub",
                "does not hold a public key",
            ),
            (
                "git config user.signingKey login.pub",
                "could put another key",
            ),
            ("git config gpg.format openpgp", "gpg.format"),
        ] {
            fixture.host(change);
            assert_mentions(&agent.pinfold(&["status"]).ok(), &[cause]);
            assert_eq!(agent.confined("echo $SSH_AUTH_SOCK").ok(), "\n");
        }
    });
}
