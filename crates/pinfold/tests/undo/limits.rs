//! Large files, the size cap, expiry and a full disk.

use crate::fixture::{has_namespaces, said, skip, with_sandbox};
use crate::tree::assert_same;

const MIB: u64 = 1 << 20;

#[test]
fn appending_to_or_moving_a_large_file_copies_nothing() {
    with_sandbox(|fixture| {
        fixture.host("head -c 8M /dev/urandom > big");
        let before = fixture.tree();
        fixture
            .confined("for n in 1 2 3; do echo $n >> big; done; mv big moved; chmod 600 moved")
            .ok();
        assert!(fixture.journal_size() < MIB);
        fixture.pinfold(&["undo"]).ok();
        assert_same(&before, &fixture.tree(), "undone");
    });
}

#[test]
fn a_descriptor_for_appending_cannot_change_what_was_there_unseen() {
    with_sandbox(|fixture| {
        fixture.host("head -c 2M /dev/urandom > big");
        let before = fixture.tree();
        for change in [
            "os.ftruncate(f, 5)",
            "fcntl.fcntl(f, fcntl.F_SETFL, 0); os.pwrite(f, b'xxxx', 1 << 20)",
            "ctypes.CDLL(None).fallocate(f, 3, ctypes.c_long(1 << 20), ctypes.c_long(8192))",
            "os.pwritev(f, [b'xxxx'], 1 << 20, 0x20)",
            "os.pwrite(os.open(f'/proc/self/fd/{f}', os.O_WRONLY), b'xxxx', 1 << 20)",
        ] {
            let script = format!(
                "import ctypes, fcntl, os; f = os.open('big', os.O_WRONLY | os.O_APPEND); os.write(f, b'more'); {change}"
            );
            let ran = fixture.pinfold(&["run", "--", "python3", "-c", &script]);
            // `RWF_NOAPPEND` came with Linux 6.9.
            assert!(
                ran.status == 0 || ran.err.contains("not supported"),
                "{ran:?}"
            );
            fixture.pinfold(&["undo"]).ok();
            assert_same(&before, &fixture.tree(), change);
        }
    });
}

#[test]
fn a_file_past_the_cap_is_changed_all_the_same_and_named() {
    with_sandbox(|fixture| {
        fixture.policy("[undo]\nmax_size = \"1MiB\"");
        fixture.host("head -c 2M /dev/urandom > big");
        fixture
            .confined("echo x | tee big .env")
            .fails(0, "./big was NOT KEPT");
        assert_eq!(
            fixture.last_changes(),
            ["modified .env", "modified big (not kept)"]
        );
        fixture
            .pinfold(&["undo"])
            .fails(1, "big: its old content was not kept");
        assert_eq!(fixture.host("cat big .env"), "x\ndummy-secret-value");
    });
}

#[test]
fn ended_sessions_go_first_and_churn_never_evicts_a_first_image() {
    with_sandbox(|fixture| {
        fixture.policy("[undo]\nmax_size = \"2MiB\"");
        fixture.host(
            "for name in old one two; do head -c 500K /dev/urandom > $name; done; cp one two ..",
        );
        fixture.session("ended").run("rm old");
        let session = fixture.session("running");
        session.run("rm .env; mv one churned");
        for _ in 0..8 {
            session.run("head -c 500K /dev/urandom > churned");
            assert!(fixture.journal_size() <= 2 * MIB);
        }
        session.run("rm two");
        assert!(
            fixture
                .steps()
                .iter()
                .all(|step| step["session"] == "running")
        );
        fixture.pinfold(&["undo", "--session", "running"]).ok();
        fixture.host("cmp one ../one; cmp two ../two; test -e .env; test ! -e churned");
    });
}

#[test]
fn a_step_expires_and_a_managed_limit_is_a_ceiling() {
    with_sandbox(|fixture| {
        fixture.confined("rm .env").ok();
        fixture.policy("[undo]\nkeep = \" 30D \"");
        assert_eq!(fixture.steps().len(), 1);
        let managed = fixture.write("managed.toml", "version = 1\n[undo]\nkeep = \"1ms\"\n");
        assert_eq!(
            fixture
                .pinfold(&["changes", "--json", "--managed", managed.to_str().unwrap()])
                .ok(),
            ""
        );
        assert!(fixture.journal_size() < 100);
        fixture.policy("[undo]\nmax_size = \"plenty\"");
        fixture.confined("true").fails(
            125,
            "policy.toml:3: `undo.max_size = plenty`: the value must be a size",
        );
    });
}

#[test]
fn on_a_full_disk_the_change_goes_ahead_and_the_note_says_so() {
    if !has_namespaces() {
        return skip("a small disk needs a mount namespace");
    }
    with_sandbox(|fixture| {
        fixture.make_folder(".local/state");
        let script = r#"
            mount -t tmpfs -o size=512k tmpfs ~/.local/state
            head -c 1M /dev/urandom > big
            "$0" run -- sh -c 'echo x | tee big .env' 2>&1 | grep -c 'big was NOT KEPT'
            "$0" undo >/dev/null 2>&1 || cat .env big
            cat /dev/zero > ~/.local/state/filler 2>/dev/null || true
            "$0" run -- rm .env 2>&1 | grep -c 'CANNOT BE UNDONE'
            test ! -e .env"#;
        let run = said(
            fixture
                .program("unshare")
                .args(["-Urm", "sh", "-ec", script])
                .arg(&fixture.binary),
        );
        assert_eq!(run.ok(), "1\ndummy-secret-valuex\n1\n");
    });
}
