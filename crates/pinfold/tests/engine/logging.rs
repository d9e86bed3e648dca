//! `PINFOLD_LOG`.

use crate::fixture::{SECRET, said, with_sandbox};

#[test]
fn the_debug_log_explains_the_verdict_and_the_launch_without_a_secret() {
    with_sandbox(|fixture| {
        let line = format!("echo {SECRET} > out/keep; echo ran");
        let mut command = fixture.command(&["shell", "-c", &line]);
        assert_eq!(said(command.env("GH_TOKEN", SECRET)).err, "");
        let logged = said(command.env("PINFOLD_LOG", "debug"));
        for step in ["verdict=allow", "reasons=", "launching", "status=0"] {
            assert!(logged.err.contains(step), "no {step}: {}", logged.err);
        }
        assert!(!logged.err.contains(SECRET), "{}", logged.err);
        assert_eq!(logged.ok(), "ran\n");
    });
}
