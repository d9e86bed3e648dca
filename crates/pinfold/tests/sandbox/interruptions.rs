//! A signal interrupts the calls that it would interrupt outside, and no others.

#![cfg(target_arch = "x86_64")]

use crate::fixture::{Fixture, lacks, with_sandbox};

/// The second makes reads pass the gate too.
const POLICIES: [&str; 2] = ["", "rules = ['!Read(**/.env)']"];
const UNDISTURBED: &str = "interrupted 0, failed 0, ticked 1, unchanged 1\n";

fn with_program(flags: &str, test: impl Fn(&Fixture)) {
    if lacks(&["cc"]) {
        return;
    }
    with_sandbox(|fixture| {
        fixture.write("project/timed.c", include_str!("interruptions.c"));
        fixture.host(&format!("cc -w -pthread {flags} timed.c -o timed"));
        test(fixture);
    });
}

#[test]
fn a_fast_timer_fails_no_gated_call_and_repeats_none() {
    with_program("-static", |fixture| {
        for policy in POLICIES {
            fixture.policy(policy);
            let output = fixture.confined("./timed quick 0 500 100 && ./timed quick 3 500 40");
            assert_eq!(output.ok(), UNDISTURBED.repeat(2), "under {policy:?}");
        }
    });
}

#[test]
fn a_timer_that_is_faster_than_the_tracer_does_not_hang_the_program() {
    with_program("", |fixture| {
        let output = fixture.confined("./timed quick 0 20 5").ok();
        assert!(
            output.ends_with("failed 0, ticked 1, unchanged 1\n"),
            "{output}"
        );
    });
}

#[test]
fn calls_that_wait_are_interrupted_as_outside() {
    with_program("", |fixture| {
        let outside = fixture.host("./timed waiting");
        assert_eq!(outside.matches(" EINTR\n").count(), 8, "{outside}");
        for policy in POLICIES {
            fixture.policy(policy);
            assert_eq!(fixture.confined("./timed waiting").ok(), outside);
        }
    });
}

#[test]
fn debuggers_and_sanitizers_can_trace_a_program_that_has_a_handler() {
    if lacks(&["strace", "gdb"]) {
        return;
    }
    // The leak check traces the program's threads when it ends.
    with_program("-fsanitize=address", |fixture| {
        assert_eq!(fixture.confined("./timed quick 2 500 10").ok(), UNDISTURBED);
        let traced = fixture.confined("strace -e trace=mknodat,mknod ./timed waiting 2>&1");
        assert!(traced.out.contains("S_IFIFO"), "{traced:#?}");
        let debugged = fixture.confined("gdb -nx -batch -ex run --args sh -c 'exit 7'");
        assert!(
            debugged.out.contains("exited with code 07"),
            "{debugged:#?}"
        );
    });
}

#[test]
fn a_program_with_a_handler_can_be_stopped_continued_and_traced_by_its_parent() {
    with_sandbox(|fixture| {
        let output = fixture.python(
            "
import ctypes, signal
ptrace = ctypes.CDLL(None).ptrace
TRACEME, SEIZE = 0, 0x4206
signal.signal(signal.SIGUSR1, lambda *_: None)
if (child := os.fork()) == 0:
    while True: signal.pause()
os.kill(child, signal.SIGSTOP); print(os.WIFSTOPPED(os.waitpid(child, os.WUNTRACED)[1]))
os.kill(child, signal.SIGCONT); print(os.WIFCONTINUED(os.waitpid(child, os.WCONTINUED)[1]))
print(ptrace(SEIZE, child, 0, 0))
os.kill(child, signal.SIGKILL); print(os.waitpid(child, 0)[1])
if (child := os.fork()) == 0: os._exit(ptrace(TRACEME, 0, 0, 0))
print(os.waitpid(child, 0)[1])",
        );
        assert_eq!(output, "True\nTrue\n0\n9\n0\n");
    });
}
