//! Nothing runs but the plan that the person saw.

use crate::checkout::Checkout;
use crate::fixture::with_sandbox;
use crate::terminal::Terminal;

#[test]
fn the_prompt_shows_each_command_and_its_scope_and_asks_once() {
    with_sandbox(|fixture| {
        let checkout = Checkout::declaring(
            fixture,
            "hosts = ['files.test']",
            &["touch one", "touch two"],
        );
        let mut terminal = Terminal::open(fixture);
        for (answer, status) in [("n\n", 77), ("y\n", 0)] {
            assert!(!checkout.has("one"));
            terminal.press("\"$PINFOLD\" prepare\n");
            let shown = terminal.expect("Allow? [y]es, once; [n]o: ");
            for part in [
                "1. sh -ec 'touch one'",
                "2. sh -ec 'touch two'",
                "network: files.test",
                "writes: ",
                "executable code",
            ] {
                assert!(shown.contains(part), "{part}: {shown}");
            }
            terminal.press(answer);
            assert_eq!(terminal.status(), status);
        }
        assert!(checkout.has("one") && checkout.has("two"));
        let ledger = fixture.pinfold(&["log", "--json"]).ok();
        assert_eq!(ledger.matches("PREPARATION_ASK").count(), 2, "{ledger}");
    });
}

#[test]
fn no_rule_or_mode_answers_the_question_but_a_rule_can_deny() {
    with_sandbox(|fixture| {
        let checkout = Checkout::declaring(fixture, "", &["touch made"]);
        fixture.policy("rules = ['Tool(prepare_worktree)', 'Shell(sh)']");
        for flag in ["--mode=auto", "--mode=guarded-yolo", "--profile=open"] {
            fixture
                .pinfold(&["prepare", flag])
                .fails(75, &format!("--approve {}", checkout.fingerprint(&[flag])));
        }
        fixture.policy("rules = ['!Tool(prepare_worktree)']");
        checkout.prepare(&[]).fails(77, "!Tool(prepare_worktree)");
        fixture.policy("rules = ['!Shell(touch)']");
        assert!(
            checkout.preflight(&[])["problems"][0]
                .as_str()
                .unwrap()
                .contains("!Shell(touch)")
        );
        assert!(!checkout.has("made"));
        fixture.policy("");
        checkout.prepare(&[]).ok();
        assert!(checkout.has("made"));
    });
}

#[test]
fn a_fingerprint_is_good_for_one_plan() {
    with_sandbox(|fixture| {
        let checkout =
            Checkout::declaring(fixture, "inputs = ['src', 'later.txt']", &["touch made"]);
        let changes: [&dyn Fn(); 4] = [
            &|| _ = fixture.write("project/src/main.rs", "changed"),
            &|| _ = fixture.write("project/src/new/file", ""),
            &|| _ = fixture.write("project/later.txt", ""),
            &|| _ = fixture.policy("[network]\nallow = ['more.test']"),
        ];
        for change in changes {
            let old = checkout.fingerprint(&[]);
            change();
            checkout
                .approving(&old, &[])
                .fails(1, "not the one with that fingerprint");
        }
        assert!(!checkout.has("made"));
        let fingerprint = checkout.fingerprint(&[]);
        fixture.write("project/README.md", "no input");
        checkout.approving(&fingerprint, &[]).ok();
        assert!(checkout.has("made"));
    });
}

#[test]
fn an_input_that_changes_while_the_question_is_open_stops_the_run() {
    with_sandbox(|fixture| {
        let checkout = Checkout::declaring(fixture, "inputs = ['build.sh']", &["touch made"]);
        let mut terminal = Terminal::open(fixture);
        terminal.press("\"$PINFOLD\" prepare\n");
        terminal.expect("[n]o: ");
        fixture.write("project/build.sh", "changed");
        terminal.press("y\n");
        terminal.expect("An input has changed since the approval");
        assert_eq!((terminal.status(), checkout.has("made")), (1, false));
    });
}

#[test]
fn an_input_that_a_step_changes_stops_the_next() {
    with_sandbox(|fixture| {
        let checkout = Checkout::declaring(
            fixture,
            "inputs = ['build.sh']",
            &["echo >> build.sh; touch one", "touch two"],
        );
        checkout
            .prepare(&[])
            .fails(1, "An input has changed since the approval");
        assert!(checkout.has("one") && !checkout.has("two"));
        checkout.is("absent");
    });
}

#[test]
fn an_agents_shell_cannot_give_the_approval() {
    with_sandbox(|fixture| {
        let checkout = Checkout::declaring(fixture, "", &["touch made"]);
        let fingerprint = checkout.fingerprint(&[]);
        for line in [
            format!("pinfold prepare --approve {fingerprint}"),
            format!("pinfold prepare --approve={fingerprint}"),
            "pinfold op enroll".into(),
        ] {
            assert_eq!(
                fixture
                    .pinfold(&["check", "shell", &line, "--mode=guarded-yolo"])
                    .status,
                1,
                "{line}"
            );
        }
        fixture
            .confined_with_pinfold(&format!("pinfold prepare --approve {fingerprint}"))
            .fails(2, "prepare_worktree");
        assert!(!checkout.has("made"));
    });
}
