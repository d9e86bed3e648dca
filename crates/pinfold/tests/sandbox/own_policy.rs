//! What `check` and `policy show` say of the sandbox: inside it, and of this machine's mode.

use crate::confinement::assert_mentions;
use crate::fixture::{enforcement, has_namespaces, host_status, with_sandbox};

#[test]
fn check_inside_answers_by_the_policy_that_holds_there() {
    with_sandbox(|fixture| {
        fixture.policy(
            "rules = ['!Read(**/.env)', '!Shell(make deploy)']\n[filesystem]\nread_write = ['~/outside']",
        );
        let checks = fixture.confined_with_pinfold(
            "cd src; for call in 'read ../.env' 'write ../README.md' 'write ../../outside/new' 'write ../../new'
             do pinfold check $call > /dev/null; echo $?; done
             pinfold check shell 'make deploy' | sed -n 1p; env -u PINFOLD_SANDBOX pinfold check read ../.env | sed -n 1p",
        );
        assert_eq!(
            (&*checks.out, &*checks.err),
            ("1\n0\n0\n3\ndeny\ndeny\n", "")
        );
        let shown = fixture.confined_with_pinfold("pinfold policy show").ok();
        assert_mentions(
            &shown,
            &["!Read(**/.env)", &format!("Mode: {}", enforcement())],
        );
    });
}

#[test]
fn check_inside_never_answers_by_another_policy_in_silence() {
    with_sandbox(|fixture| {
        fixture.write(
            "project/draft.toml",
            "version = 1\nrules = ['!Read(./README.md)']",
        );
        fixture
            .confined_with_pinfold("pinfold check read README.md --policy draft.toml")
            .fails(1, "not the policy of the sandbox");
        fixture
            .confined_with_pinfold("pinfold run -- pinfold check read README.md")
            .fails(2, "cannot tell its policy");
    });
}

#[test]
fn policy_show_describes_the_mode_that_this_machine_uses() {
    with_sandbox(|fixture| {
        let report = fixture.pinfold(&["policy", "show", "--json"]).json();
        assert_eq!(report["enforcement"], enforcement());
        assert_eq!(report["not_held"], host_status()["not_held"]);
        let shown = fixture.pinfold(&["policy", "show"]).ok();
        for with_namespaces in ["a loopback of its own", "held by mounts"] {
            assert_eq!(shown.contains(with_namespaces), has_namespaces(), "{shown}");
        }
    });
}
