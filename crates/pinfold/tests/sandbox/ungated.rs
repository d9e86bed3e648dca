//! Without a gate: under another supervisor, and inside Pinfold itself.

use crate::confinement::assert_mentions;
use crate::fixture::{Fixture, SECRET, Said};
use crate::lesser_hosts::with_everything;

/// Prints each script that succeeds, after one that must.
fn trying(scripts: &[&str]) -> String {
    let tries: String = scripts
        .iter()
        .map(|script| format!("({script}) 2>/dev/null && echo '{script}';"))
        .collect();
    format!(
        "set -e; echo x > new; mkdir -p a/b; mv new a/b; rm -r a; echo x > $TMPDIR/x; set +e; {tries} true"
    )
}

fn run(fixture: &Fixture, lack: &str, script: &str) -> Said {
    fixture.pinfold_lacking(lack, &["run", "--", "sh", "-c", script])
}

const OUTSIDE: [&str; 5] = [
    "cat ~/.ssh/id_ed25519",
    "cat link_out/notes.txt",
    "touch ~/new",
    "rm ~/outside/notes.txt",
    "echo >> ~/.gitconfig",
];

#[test]
fn with_namespaces_what_exists_is_masked_or_read_only() {
    with_everything(|fixture| {
        fixture.policy("[filesystem]\ndeny = ['./secrets', './app/deep/.env']\nread_only = ['./vendor']\nread_write = ['./vendor/cache']");
        let inside = [
            "cat secrets/key.txt",
            "cat app/deep/.env",
            "mv app/deep app/moved",
            "rm app/deep/.env",
            "touch vendor/new",
            "mv vendor moved",
            "touch .git/hooks/pre-commit",
            "echo >> .git/config",
            "mv .git moved",
        ];
        assert_eq!(
            run(fixture, "gate", &trying(&[&OUTSIDE[..], &inside].concat())).ok(),
            ""
        );
        run(
            fixture,
            "gate",
            "touch vendor/cache/new && git commit -qm more src",
        )
        .ok();
        let status = fixture.pinfold_lacking("gate", &["status"]).ok();
        assert_mentions(
            &status,
            &[
                "active (namespaces)",
                "Another supervisor",
                "not witnessed",
                "No connection",
            ],
        );
    });
}

#[test]
fn a_deny_that_cannot_be_held_refuses_the_run() {
    with_everything(|fixture| {
        let cases = [
            ("gate", "deny = ['**/.env']", "no pattern"),
            ("gate", "deny = ['./absent']", "only what exists"),
            ("gate,container", "deny = ['./secrets']", "writable folder"),
            (
                "gate,container",
                "read_only = ['./vendor']",
                "writable folder",
            ),
        ];
        for (lack, entry, cause) in cases {
            fixture.policy(&format!("[filesystem]\n{entry}"));
            let said = run(fixture, lack, "touch ran");
            assert_eq!(said.status, 125, "{said:#?}");
            assert_mentions(&said.err, &["policy.toml:3", cause]);
        }
        assert!(!fixture.exists("project/ran"));
        fixture.policy("[filesystem]\ndeny = ['~/outside/*.txt']");
        run(fixture, "gate", "touch ran").ok();
    });
}

#[test]
fn landlock_alone_holds_the_grants_and_says_what_it_does_not() {
    with_everything(|fixture| {
        fixture.write("project-two/key", SECRET);
        fixture.policy("[filesystem]\nread_only = ['~/project-two']\ndeny = ['~/project-two/key']");
        let network = "python3 -c \"import socket; socket.socket()\"";
        let tries = trying(
            &[
                &OUTSIDE[..],
                &["cat ~/project-two/key", "cat /etc/shadow", network],
            ]
            .concat(),
        );
        assert_eq!(
            run(
                fixture,
                "gate,container",
                &format!("cat ~/project-two/notes.txt; {tries}")
            )
            .ok(),
            "a neighbour\n"
        );
        fixture.host(&format!(
            "git config --global http.extraHeader 'Authorization: {SECRET}'"
        ));
        assert_eq!(
            run(
                fixture,
                "gate,container",
                "git config --global --get-regexp 'name|http'"
            )
            .ok(),
            "user.name Test\n"
        );
        let status = fixture.pinfold_lacking("gate,container", &["status"]).ok();
        assert_mentions(
            &status,
            &["active (landlock)", "git's hooks", "mode, times"],
        );
    });
}

#[test]
fn pinfold_inside_pinfold_is_held_to_both_policies() {
    with_everything(|fixture| {
        let binary = fixture.binary.to_str().unwrap();
        fixture.write(
            "project/inner.toml",
            "version = 1\n[filesystem]\nread_only = ['./vendor']\nread_write = ['~/project-two']",
        );
        fixture.write(
            "project/try.sh",
            &trying(
                &[
                    &OUTSIDE[..],
                    &[
                        "touch vendor/new",
                        "mv vendor moved",
                        "chmod 600 ~/outside/notes.txt",
                        "touch ~/project-two/new",
                        "touch .git/hooks/new",
                    ],
                ]
                .concat(),
            ),
        );
        let script = format!(
            "{binary} run --policy inner.toml -- sh try.sh && touch vendor/new ~/outside/new"
        );
        for deny in ["", "deny = ['**/*.pem']"] {
            fixture.policy(&format!(
                "[filesystem]\nread_write = ['~/outside']\nread_only = ['{binary}']\n{deny}"
            ));
            assert_eq!(fixture.confined(&script).ok(), "", "with {deny:?}");
            assert_eq!(
                run(fixture, "namespaces", &script).ok(),
                "",
                "with {deny:?}"
            );
        }
    });
}
