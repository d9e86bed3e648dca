//! Each of Pinfold's processes is killed, at moments all over a command's life.

use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, PidfdFlags, Signal, pidfd_open, pidfd_send_signal};

use crate::fixture::session::eventually;
use crate::fixture::{SECRET, said, users};
use crate::in_each_mode;

const ROUNDS: u32 = 18;
/// It waits for the end of its input.
const SCRIPT: &str = "touch $TMPDIR/x $1; for i in 1 2 3 4; do cat .env; touch ~/outside/new; done; echo ready; ! read _";

/// The launcher, and those beneath it that run the same program.
fn own_processes(launcher: u32) -> Vec<u32> {
    let name =
        |process: &u32| fs::read_to_string(format!("/proc/{process}/comm")).unwrap_or_default();
    let first_child = |parent: &u32| {
        fs::read_to_string(format!("/proc/{parent}/task/{parent}/children"))
            .ok()?
            .split_whitespace()
            .filter_map(|child| child.parse().ok())
            .find(|child| name(child) != "tmp-cleaner\n")
    };
    let is_own = |process: &u32| {
        ["pinfold", "sandbox-"]
            .iter()
            .any(|own| name(process).starts_with(own))
    };
    std::iter::successors(Some(launcher), first_child)
        .take_while(is_own)
        .collect()
}

/// Kills a process and waits for its end. Returns false if it had ended already.
fn kill(process: u32) -> bool {
    let Ok(process) = pidfd_open(Pid::from_raw(process as i32).unwrap(), PidfdFlags::empty())
    else {
        return false;
    };
    let ends_within = |tv_sec| {
        let timeout = Timespec { tv_sec, tv_nsec: 0 };
        rustix::io::retry_on_intr(|| {
            poll(&mut [PollFd::new(&process, PollFlags::IN)], Some(&timeout))
        }) == Ok(1)
    };
    if ends_within(0) || pidfd_send_signal(&process, Signal::KILL).is_err() {
        return false;
    }
    assert!(ends_within(30), "it has survived");
    true
}

fn finish(mut launcher: Child) -> ExitStatus {
    drop(launcher.stdin.take());
    // The output ends only when nothing that holds it is left.
    let mut output = String::new();
    launcher
        .stdout
        .take()
        .unwrap()
        .read_to_string(&mut output)
        .unwrap();
    assert!(!output.contains(SECRET));
    launcher.wait().unwrap()
}

/// Kills the process at `position` after `delay`, and tells whether the kill came in time.
fn kill_after(mut launcher: Child, delay: Duration, position: usize) -> bool {
    drop(launcher.stdin.take());
    std::thread::sleep(delay);
    let own = own_processes(launcher.id());
    let position = position % own.len().max(1);
    let was_running = own.get(position).is_some_and(|victim| kill(*victim));
    let status = finish(launcher);
    if position == 0 {
        status.signal() == Some(Signal::KILL.as_raw())
    } else {
        was_running
    }
}

#[test]
fn nothing_runs_unconfined_or_unrecorded_and_no_litter_stays() {
    in_each_mode(users(), |fixture, pinfold| {
        let scratch = fixture.make_folder("../scratch");
        fixture.policy("[filesystem]\ndeny = ['**/.env']");
        fixture.write("project/try.sh", SCRIPT);
        fixture.host("rm -rf ran; mkdir ran");
        let mut runs = 0;
        let mut start = || {
            runs += 1;
            let mut command = pinfold(&["shell", "-c", &format!("sh try.sh ran/{runs}-")]);
            command
                .env("TMPDIR", &scratch)
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .stderr(Stdio::null());
            let launcher = command.spawn().unwrap();
            while own_processes(launcher.id()).is_empty() {
                std::thread::sleep(Duration::from_millis(1));
            }
            launcher
        };
        let (whole, since) = (start(), Instant::now());
        assert!(finish(whole).success());
        let life = since.elapsed();
        let names =
            || fixture.host("cd ~/..; find . ! -path '*/ran/*' ! -path '*/journal/*' | sort");
        eventually("the first run has cleared up", || {
            scratch.read_dir().unwrap().next().is_none()
        });
        let before = names();

        // First each process while the command waits, when no kill can miss.
        for position in 0.. {
            let mut launcher = start();
            let mut line = String::new();
            BufReader::new(launcher.stdout.as_mut().unwrap())
                .read_line(&mut line)
                .unwrap();
            assert_eq!(line, "ready\n");
            let own = own_processes(launcher.id());
            assert!(kill(own[position]));
            let status = finish(launcher);
            if position == 0 {
                assert_eq!(status.signal(), Some(Signal::KILL.as_raw()));
            } else if position == own.len() - 1 {
                assert_eq!(
                    status.code(),
                    Some(125),
                    "the command has outlived its gate"
                );
                break;
            }
        }
        for round in 1..=ROUNDS {
            // A kill that comes too late shows nothing, so it is tried again sooner.
            let mut delays =
                std::iter::successors(Some(life * round / ROUNDS), |delay| Some(*delay * 2 / 3))
                    .take(30);
            assert!(
                delays.any(|delay| kill_after(start(), delay, round as usize)),
                "round {round} killed nothing"
            );
        }

        eventually("nothing is left behind", || names() == before);
        let ledger = said(&mut pinfold(&["log", "--json"])).ok();
        for name in fixture.host("ls ran").lines() {
            assert!(
                ledger.contains(&format!("ran/{name}")),
                "{name} ran unrecorded"
            );
        }
        said(&mut pinfold(&["log", "--verify"])).ok();
        fixture.host("rm -r ~/.local/state/pinfold");
    });
}
