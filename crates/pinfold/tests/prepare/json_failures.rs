//! With `--json`, a failure is JSON too.

use serde_json::Value;

use crate::checkout::Checkout;
use crate::fixture::with_sandbox;

#[test]
fn each_failure_is_json_and_keeps_its_exit_status() {
    with_sandbox(|fixture| {
        Checkout::declaring(fixture, "", &["echo broken; exit 3"]);
        let fails = |flags: &[&str], kind: &str, status| {
            let said = fixture.pinfold(&[&["prepare", "--json"], flags].concat());
            let failure: Value = serde_json::from_str(&said.out).unwrap();
            assert_eq!(failure["error"], kind);
            said.fails(
                status,
                failure["message"].as_str().unwrap().lines().next().unwrap(),
            );
            failure
        };
        let asked = fails(&[], "needs-approval", 75);
        let failed = fails(
            &["--approve", asked["fingerprint"].as_str().unwrap()],
            "step-failed",
            1,
        );
        assert!(failed["output"].as_str().unwrap().contains("broken"));
        fails(&["--approve", "0"], "wrong-fingerprint", 1);
        fails(&["missing"], "cannot-run", 2);
        fixture.policy("rules = ['!Tool(prepare_worktree)']");
        fails(&[], "denied", 77);
        fixture.policy("rules = [");
        fails(&["--check"], "cannot-run", 2);
    });
}
