//! Blocks are witnessed, reported and explained; previews create nothing.

use crate::confinement::assert_mentions;
use crate::fixture::with_sandbox;

#[test]
fn the_report_lists_each_block_once_in_order_of_first_sight() {
    with_sandbox(|fixture| {
        fixture.policy("rules = ['!Read(**/.env)']");
        let attempts =
            "echo > ~/z; cat link_env; echo > link_out/a; touch fine; echo > ~/z; cat .env; exit 4";
        let (said, report) = fixture.reporting(&[], attempts);
        assert_eq!(
            (said.status, &report["status"], &report["enforcement"]),
            (4, &4.into(), &crate::fixture::enforcement().into())
        );
        assert_eq!(
            fixture.blocks_in(&report),
            ["write ~/z", "read ~/project/.env", "write ~/outside/a"]
        );
    });
}

#[test]
fn watching_witnesses_refused_reads_of_what_exists() {
    with_sandbox(|fixture| {
        let script = "cat README.md absent ~/absent ~/outside/notes.txt";
        let (said, report) = fixture.reporting(&["--watch"], script);
        assert_eq!(fixture.blocks_in(&report), ["read ~/outside/notes.txt"]);
        assert_mentions(
            &said.err,
            &["blocked", "\"~/outside/notes.txt\"", "read_only"],
        );
        assert_eq!(said.out, "hello\n");
        assert_eq!(fixture.reporting(&[], script).0.out, "hello\n");
    });
}

#[test]
fn a_refused_socket_is_reported_as_a_connect() {
    with_sandbox(|fixture| {
        let _server =
            std::os::unix::net::UnixListener::bind(fixture.project.join("host.sock")).unwrap();
        let script =
            "python3 -Bc 'import socket; socket.socket(socket.AF_UNIX).connect(\"host.sock\")'";
        assert_eq!(
            fixture.blocks_in(&fixture.reporting(&[], script).1),
            ["connect ~/project/host.sock"]
        );
    });
}

#[test]
fn the_note_names_the_path_and_the_rule_with_its_source() {
    with_sandbox(|fixture| {
        fixture.policy("rules = ['!Read(**/.env)']");
        let note = fixture.confined("cat app/deep/.env 2>/dev/null").err;
        assert_mentions(
            &note,
            &[
                "blocked",
                "app/deep/.env",
                "!Read(**/.env)",
                "policy.toml:2",
            ],
        );
    });
}

#[test]
fn the_grant_that_the_note_offers_is_narrow_and_is_enough() {
    with_sandbox(|fixture| {
        let script = "exec 2>/dev/null; echo more >> ~/outside/notes.txt";
        assert_mentions(
            &fixture.confined(script).err,
            &["\"~/outside/notes.txt\"", "filesystem.read_write"],
        );
        fixture.policy("[filesystem]\nread_write = ['~/outside/notes.txt']");
        fixture.allows(script);
        fixture.refuses(&["touch ~/outside/other"]);
    });
}

#[test]
fn harmless_probing_stays_out_of_the_note() {
    with_sandbox(|fixture| {
        let script = "exec 2>/dev/null; cat ~/.bashrc ~/.absent; echo > ~/.bash_history; mkdir -p $PWD/src $TMPDIR/a; id";
        let (said, report) = fixture.reporting(&["--watch"], script);
        assert_eq!(said.err, "");
        assert!(
            fixture
                .blocks_in(&report)
                .contains(&"write ~/.bash_history".into()),
            "{report}"
        );
    });
}

#[test]
fn the_note_escapes_control_characters() {
    with_sandbox(|fixture| {
        let note = fixture
            .confined("touch \"$HOME/a\x1b[2J\rb\nforged\u{9b}\" 2>/dev/null")
            .err;
        assert_mentions(&note, &["blocked", "forged"]);
        assert!(!note.trim_end().contains(char::is_control), "{note:?}");
    });
}

#[test]
fn many_blocks_make_a_short_note_and_a_full_report() {
    with_sandbox(|fixture| {
        let (said, report) =
            fixture.reporting(&[], "for n in $(seq 50); do mkdir ~/$n; done 2>/dev/null");
        assert_eq!(fixture.blocks_in(&report).len(), 50);
        assert!(said.err.lines().count() < 10, "{}", said.err);
    });
}

#[test]
fn a_block_comes_from_what_happened_and_never_from_output_text() {
    with_sandbox(|fixture| {
        let (said, report) =
            fixture.reporting(&[], "echo 'sandbox: permission denied' >&2; exit 1");
        assert_eq!(
            (said.status, &*said.err),
            (1, "sandbox: permission denied\n")
        );
        assert!(fixture.blocks_in(&report).is_empty());
        let (said, report) = fixture.reporting(&[], "grep absent README.md");
        assert_eq!((said.status, &*said.err), (1, ""));
        assert!(fixture.blocks_in(&report).is_empty());
        let (said, report) =
            fixture.reporting(&[], "exec 2>/dev/null; echo > ~/outside/log; exit 0");
        assert_eq!(
            (said.status, fixture.blocks_in(&report)),
            (0, vec!["write ~/outside/log".into()])
        );
        assert_mentions(&said.err, &["outside/log"]);
    });
}

#[test]
fn the_report_is_not_written_through_a_link_that_the_command_leaves() {
    with_sandbox(|fixture| {
        fixture
            .pinfold(&[
                "run",
                "--report",
                "r.json",
                "--",
                "ln",
                "-sf",
                "../outside/notes.txt",
                "r.json",
            ])
            .ok();
        assert_eq!(fixture.read("outside/notes.txt").unwrap(), "outside\n");
        assert_mentions(&fixture.read("project/r.json").unwrap(), &["\"blocks\""]);
    });
}

#[test]
fn policy_show_previews_a_commands_grants_and_creates_nothing() {
    with_sandbox(|fixture| {
        fixture.policy("[filesystem]\nread_write = ['~/absent/place']\ndeny = ['./absent.key']");
        let before = fixture.names();
        let shown = fixture
            .pinfold(&["policy", "show", "--", "npm", "test"])
            .ok();
        assert_mentions(&shown, &["absent/place", "absent.key", ".npm"]);
        assert!(
            fixture
                .pinfold(&["policy", "show", "--json", "--", "cargo", "test"])
                .json()
                .is_object()
        );
        assert_eq!(fixture.names(), before);
    });
}

#[test]
fn status_tells_of_a_working_sandbox_and_of_a_broken_policy() {
    with_sandbox(|fixture| {
        let before = fixture.names();
        assert_mentions(
            &fixture.pinfold(&["status"]).ok(),
            &["active", crate::fixture::enforcement()],
        );
        assert_eq!(fixture.names(), before);
        fixture.policy("rules = ['Raed(x)']");
        let said = fixture.pinfold(&["status", "--json"]);
        assert_eq!(said.status, 2);
        assert_eq!(
            (&said.json()["sandbox"], &said.json()["policy"]["valid"]),
            (&true.into(), &false.into())
        );
    });
}
