//! The disk under the ledger fills up.

use crate::fixture::{has_namespaces, said, skip, with_sandbox};

#[test]
fn a_call_that_cannot_be_recorded_does_not_run_and_the_ledger_stays_whole() {
    if !has_namespaces() {
        return skip("a small disk needs a mount namespace");
    }
    with_sandbox(|fixture| {
        fixture.make_folder(".local/state");
        let script = r#"
            mount -t tmpfs -o size=64k tmpfs ~/.local/state
            "$0" shell -c 'touch 0.ran'
            cat /dev/zero > ~/.local/state/filler 2>/dev/null || true
            n=1; while "$0" shell -c "touch $n.ran" 2> said; do n=$((n + 1)); test $n -lt 100; done
            test ! -e $n.ran; grep -q 'No space left' said
            call='{"hook_event_name": "PreToolUse", "session_id": "s", "cwd": "'$PWD'", "tool_name": "Read", "tool_input": {"file_path": "README.md"}}'
            echo "$call" | "$0" hook claude 2>/dev/null || echo hook: $?
            rm ~/.local/state/filler
            "$0" shell -c 'touch last.ran'
            "$0" log --verify > /dev/null
            test $("$0" log --json | grep -c '[.]ran') = $(ls *.ran | wc -l)"#;
        let run = said(
            fixture
                .program("unshare")
                .args(["-Urm", "sh", "-ec", script])
                .arg(&fixture.binary),
        );
        assert_eq!(run.ok(), "hook: 2\n");
    });
}
