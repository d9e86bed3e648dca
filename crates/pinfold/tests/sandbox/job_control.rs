//! On a real terminal, a confined command is a job like any other.

use std::os::unix::process::CommandExt;

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, waitid};
use rustix::thread::{CpuSet, sched_getcpu, sched_setaffinity};

use crate::fixture::{Fixture, lacks, with_sandbox};
use crate::running::Running;
use crate::terminal::{PROMPT, Terminal};

/// Types a line that runs `source` confined, and goes on once the program has printed `ready`.
fn with_program(source: &str, test: impl Fn(&mut Terminal)) {
    if lacks(&["bash", "setsid", "python3"]) {
        return;
    }
    with_sandbox(|fixture| {
        fixture.write("project/program.py", source);
        let mut terminal = Terminal::open(fixture);
        terminal.press("$PINFOLD run -- python3 program.py\n");
        terminal.expect("ready");
        test(&mut terminal);
    });
}

#[test]
fn ctrl_c_ends_the_command() {
    with_program(
        "import signal; signal.signal(signal.SIGINT, signal.SIG_DFL); print('ready'); input()",
        |terminal| {
            terminal.press("\x03");
            assert_eq!(terminal.status(), 130);
        },
    );
}

#[test]
fn ctrl_c_reaches_a_command_that_handles_it_once() {
    let source = "
import signal
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
print('ready'); signal.sigwait([signal.SIGINT]); print('caught'); input()
print('again:', signal.sigtimedwait([signal.SIGINT], 0.2))";
    with_program(source, |terminal| {
        terminal.press("\x03");
        terminal.expect("caught");
        terminal.press("\n");
        terminal.expect("again: None");
        assert_eq!(terminal.status(), 0);
    });
}

#[test]
fn ctrl_z_stops_the_job_and_fg_resumes_it() {
    with_program(
        "print('ready')\nwhile line := input(): print(line.upper())",
        |terminal| {
            for word in ["first", "second"] {
                terminal.press("\x1a");
                terminal.expect("Stopped");
                assert_eq!(terminal.status(), 148);
                terminal.press(&format!("fg\n{word}\n"));
                terminal.expect(&word.to_uppercase());
            }
            terminal.press("\n");
            assert_eq!(terminal.status(), 0);
        },
    );
}

/// Waits until the launcher has stopped or ended.
fn has_stopped(launcher: Pid) -> bool {
    let changes = WaitIdOptions::STOPPED | WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
    waitid(WaitId::Pid(launcher), changes)
        .unwrap()
        .unwrap()
        .stopped()
}

/// Sends the stopped launcher "continue" and then Ctrl-Z's signal, before it has had a turn: it
/// shares the sender's processor, and a batch process does not push another aside when it wakes.
fn continue_and_stop_at_once(fixture: &Fixture, launcher: &Running) {
    let (number, id) = (sched_getcpu(), launcher.id());
    fixture.host(&format!(
        "chrt --batch --pid 0 {id}; taskset --cpu-list --pid {number} {id}"
    ));
    let send = || {
        let mut processor = CpuSet::new();
        processor.set(number);
        sched_setaffinity(None, &processor).unwrap();
        launcher.signal(Signal::CONT);
        launcher.signal(Signal::TSTP);
    };
    std::thread::scope(|scope| _ = scope.spawn(send));
}

#[test]
fn a_ctrl_z_that_comes_as_the_launcher_resumes_is_left_to_the_command() {
    if lacks(&["chrt", "taskset", "python3"]) {
        return;
    }
    let source = "
import signal
print('ready', flush=True); signal.raise_signal(signal.SIGTSTP)
print('resumed', flush=True); input()";
    let resumed_first = "
import signal
if os.fork() == 0: input(); os.kill(os.getppid(), signal.SIGCONT); os._exit(0)
print('ready', flush=True); signal.raise_signal(signal.SIGTSTP)
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTSTP])
print('resumed', flush=True); signal.sigwait([signal.SIGTSTP]); print('handled')";
    with_sandbox(|fixture| {
        // As after `fg` on a busy machine, the command runs again before the launcher does.
        let mut running =
            Running::until_ready(fixture.python_command(resumed_first).process_group(0));
        assert!(has_stopped(running.id()));
        running.proceed();
        running.expect("resumed\n");
        continue_and_stop_at_once(fixture, &running);
        assert!(
            !has_stopped(running.id()),
            "the launcher has stopped, and the command has not"
        );
        assert_eq!(running.finish(), (Some(0), "handled\n".into()));

        // A command that does not handle the signal stops, and the launcher with it.
        let mut running = Running::until_ready(fixture.python_command(source).process_group(0));
        assert!(has_stopped(running.id()));
        continue_and_stop_at_once(fixture, &running);
        assert!(has_stopped(running.id()));
        running.signal(Signal::CONT);
        running.proceed();
        assert_eq!(running.finish(), (Some(0), "resumed\n".into()));
    });
}

#[test]
fn a_full_screen_program_gets_raw_keys_and_resizes() {
    let source = "
import os, signal, termios, tty
screen = os.open('/dev/tty', os.O_RDWR)
saved = termios.tcgetattr(screen)
tty.setraw(screen)
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGWINCH])
print('ready', tuple(os.get_terminal_size(screen))); signal.sigwait([signal.SIGWINCH])
print(tuple(os.get_terminal_size(screen))); print('key', os.read(screen, 1)[0])
termios.tcsetattr(screen, termios.TCSANOW, saved)";
    with_program(source, |terminal| {
        terminal.expect("(80, 24)");
        terminal.resize(50, 132);
        terminal.expect("(132, 50)");
        terminal.press("\x03");
        terminal.expect("key 3");
        assert_eq!(terminal.status(), 0);
    });
}

#[test]
fn the_command_cannot_type_into_its_terminal() {
    let source = "
import fcntl, termios
print('ready')
fcntl.ioctl(0, termios.TIOCGWINSZ, bytes(8))
try: fcntl.ioctl(0, termios.TIOCSTI, b' ')
except PermissionError: raise SystemExit(7)";
    with_program(source, |terminal| assert_eq!(terminal.status(), 7));
}

#[test]
fn an_interactive_shell_inside_controls_its_own_jobs_and_gives_the_terminal_back() {
    if lacks(&["bash", "setsid"]) {
        return;
    }
    with_sandbox(|fixture| {
        let mut terminal = Terminal::open(fixture);
        terminal.press("$PINFOLD run -- bash --norc --noediting +o history -i\n");
        terminal.expect(PROMPT);
        terminal.press("sh -c 'echo in $PINFOLD_SANDBOX; exec cat'\n");
        terminal.expect(&format!("in {}", crate::fixture::enforcement()));
        terminal.press("\x1a");
        assert_eq!(terminal.status(), 148);
        terminal.press("fg\n\x04");
        assert_eq!(terminal.status(), 0);
        terminal.press("exit 9\n");
        assert_eq!(terminal.status(), 9);
    });
}
