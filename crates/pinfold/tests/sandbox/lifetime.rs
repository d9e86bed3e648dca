//! How a run starts and ends: exit status, signals, survivors and failures to start.

use rustix::process::Signal;

use crate::confinement::assert_mentions;
use crate::fixture::{lacks, with_sandbox};
use crate::running::Running;

/// Leaves behind a process that has its own session, ignores polite signals and holds the output
/// open.
const DAEMON: &str = "setsid sh -c 'trap \"\" HUP TERM; echo ready; exec sleep 60' &";

#[test]
fn the_exit_status_is_the_commands_own() {
    with_sandbox(|fixture| {
        for (script, status) in [
            ("true", 0),
            ("exit 3", 3),
            ("exit 255", 255),
            ("kill $$", 143),
            ("kill -9 $$", 137),
        ] {
            let said = fixture.confined(script);
            assert_eq!((said.status, &*said.err), (status, ""), "{script}");
        }
    });
}

#[test]
fn a_program_that_cannot_run_gives_126_and_a_missing_one_127() {
    with_sandbox(|fixture| {
        assert_eq!(
            fixture.pinfold(&["run", "--", "./build.sh"]).ok(),
            "built\n"
        );
        for (program, status) in [
            ("./README.md", 126),
            ("./src", 126),
            ("./absent", 127),
            ("no-such-program", 127),
        ] {
            let said = fixture.pinfold(&["run", "--", program]);
            assert_eq!(said.status, status, "{said:#?}");
            assert_mentions(&said.err, &[program]);
        }
    });
}

#[test]
fn a_closed_pipe_ends_the_command_as_it_would_outside() {
    with_sandbox(|fixture| {
        let said = fixture.launching("{ $PINFOLD run -- yes || echo $? >&2; } | head -1");
        assert_eq!((&*said.out, &*said.err), ("y\n", "141\n"));
    });
}

#[test]
fn each_signal_to_the_launcher_reaches_the_command_once() {
    with_sandbox(|fixture| {
        let source = "
import signal
signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
print('ready', flush=True)
for _ in range(6): print(int(signal.sigwait(signal.valid_signals())), flush=True)
print(signal.sigtimedwait(signal.valid_signals(), 0.2))";
        let mut running = Running::until_ready(&mut fixture.python_command(source));
        for signal in [
            Signal::HUP,
            Signal::INT,
            Signal::QUIT,
            Signal::USR1,
            Signal::TERM,
            Signal::WINCH,
        ] {
            running.signal(signal);
            assert_eq!(running.expect("\n"), format!("{}\n", signal.as_raw()));
        }
        assert_eq!(running.finish(), (Some(0), "None\n".into()));
    });
}

#[test]
fn an_unhandled_signal_to_the_launcher_ends_the_command() {
    with_sandbox(|fixture| {
        let running = Running::until_ready(&mut fixture.script("echo ready; read _"));
        running.signal(Signal::TERM);
        assert_eq!(running.finish().0, Some(143));
    });
}

#[test]
fn signalling_the_process_group_reaches_nothing_outside() {
    if lacks(&["setsid"]) {
        return;
    }
    with_sandbox(|fixture| {
        // The new session keeps the test runner out of the group, should the signal get through.
        let script = "setsid -w sh -c '$PINFOLD run -- sh -c \"kill 0; sleep 30\"; echo $?'";
        assert_eq!(fixture.launching(script).ok(), "143\n");
    });
}

#[test]
fn nothing_survives_the_command() {
    if lacks(&["setsid"]) {
        return;
    }
    with_sandbox(|fixture| {
        let mut running = Running::until_ready(&mut fixture.script(&format!("{DAEMON} read _")));
        running.proceed();
        assert_eq!(running.finish().0, Some(0));
    });
}

#[test]
fn nothing_survives_a_killed_launcher() {
    if lacks(&["setsid"]) {
        return;
    }
    with_sandbox(|fixture| {
        let running = Running::until_ready(&mut fixture.script(&format!("{DAEMON} sleep 60")));
        running.signal(Signal::KILL);
        assert_eq!(running.finish().0, None);
    });
}

#[test]
fn a_bad_policy_gives_125_with_its_file_line_and_cause_and_nothing_runs() {
    with_sandbox(|fixture| {
        fixture.policy("[filesystem]\ndenny = ['./.env']");
        let said = fixture.confined("touch ran");
        assert_eq!(said.status, 125);
        assert_mentions(&said.err, &["policy.toml:3", "denny"]);
        assert_eq!(
            fixture
                .pinfold(&["run", "--policy", "absent.toml", "--", "touch", "ran"])
                .status,
            125
        );
        assert!(!fixture.exists("project/ran"));
        fixture.policy("[filesystem]\ndeny = ['./.env']");
        fixture.allows("touch ran");
    });
}
