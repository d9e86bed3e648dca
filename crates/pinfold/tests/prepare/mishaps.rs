//! What a preparation says and leaves when a step or a declaration goes wrong.

use std::process::Stdio;

use crate::checkout::Checkout;
use crate::fixture::session::eventually;
use crate::fixture::with_sandbox;

#[test]
fn a_steps_block_is_recorded_and_its_status_named_and_learn_proposes_no_rule_for_the_question() {
    with_sandbox(|fixture| {
        let said = Checkout::declaring(fixture, "", &["touch .git/hooks/pre-commit || exit 3"])
            .prepare(&[]);
        assert!(said.err.contains("failed with status 3"), "{said:#?}");
        assert!(
            fixture
                .pinfold(&["log", "--event", "block", "--json"])
                .ok()
                .contains("hooks/pre-commit")
        );
        assert_eq!(
            fixture.pinfold(&["learn", "--json"]).json()["steps"],
            serde_json::json!([])
        );
        assert_eq!(
            fixture
                .pinfold(&["learn", "--json", "--", "echo", "hello"])
                .json()["version"],
            1
        );
    });
}

#[test]
fn a_killed_preparation_leaves_no_scratch_folder() {
    with_sandbox(|fixture| {
        let checkout = Checkout::declaring(fixture, "", &["touch started; sleep 99"]);
        let (scratch, fingerprint) = (fixture.make_folder("../scratch"), checkout.fingerprint(&[]));
        let mut command = checkout.command(&["prepare", "--approve", &fingerprint]);
        let mut running = command
            .env("TMPDIR", &scratch)
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        eventually("the step runs", || checkout.has("started"));
        crate::fixture::kill(&mut running);
        eventually("the scratch folder is gone", || {
            scratch.read_dir().unwrap().next().is_none()
        });
    });
}

#[test]
fn a_wildcard_input_and_another_encoding_are_refused_by_name() {
    with_sandbox(|fixture| {
        let report = |checkout: &Checkout<'_>| checkout.preflight(&[]).to_string();
        let checkout = Checkout::declaring(fixture, "inputs = ['scripts/*.sh']", &["true"]);
        assert!(report(&checkout).contains("no wildcard"));
        std::fs::write(
            fixture.project.join(".pinfold-prepare.toml"),
            b"version = 1 # caf\xe9",
        )
        .unwrap();
        assert!(report(&checkout).contains("is not UTF-8"));
    });
}
