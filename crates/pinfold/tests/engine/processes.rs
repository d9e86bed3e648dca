//! Streams, and the ways in which a line ends: confined, in a session and on the host.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::fd::AsRawFd;
use std::process::Stdio;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use pinfold::{Answer, Call, Child, Decider, Engine, Grant, Run, RunOptions, Stop};

use crate::embedder::*;
use crate::fixture::session::eventually;
use crate::fixture::{SECRET, kill, with_sandbox};

/// Gives `test` an engine for each place where a line can run.
fn everywhere(test: impl Fn(&Engine, Run)) {
    test(&load(), Run::Sandbox);
    let engine = load().in_session(SESSION).unwrap();
    test(&engine, Run::Sandbox);
    engine.grant(Grant::NoSandbox, Decider::Client).unwrap();
    test(&engine, Run::Host);
}

fn spawn(engine: &Engine, run: Run, line: &str, options: &RunOptions<'_>) -> Child {
    let evaluation = engine.evaluate(Call::shell(line));
    assert_eq!(evaluation.decision().run(), Some(run));
    engine
        .spawn(
            engine
                .authorize(&evaluation, &mut answering(Answer::Once))
                .unwrap(),
            options,
        )
        .unwrap()
}

/// A line that starts two sleepers, one of them an orphan outside its process group. The owner's id
/// marks them.
fn sleeping_line() -> String {
    let sleep = format!("sleep 100.{}", std::process::id());
    script("sleep.sh", &format!("(setsid {sleep} &); {sleep}"))
}

fn sleepers(owner: u32) -> usize {
    let words = format!("sleep\x00100.{owner}\0");
    let processes = fs::read_dir("/proc").unwrap().flatten();
    processes
        .filter(|entry| {
            fs::read(entry.path().join("cmdline")).is_ok_and(|line| line == words.as_bytes())
        })
        .count()
}

#[test]
fn a_spawned_line_answers_its_input_as_it_comes() {
    embedded("", |_| {
        let line = script(
            "echo.sh",
            "while read word; do echo \"got $word\"; done; echo done >&2; exit 3",
        );
        everywhere(|engine, run| {
            let mut child = spawn(engine, run, &line, &RunOptions::new());
            let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
            for word in ["one", "two"] {
                writeln!(child.stdin.as_ref().unwrap(), "{word}").unwrap();
                assert_eq!(lines.next().unwrap().unwrap(), format!("got {word}"));
            }
            let outcome = child.wait_with_output(100).unwrap();
            assert_eq!(
                (outcome.status(), outcome.stopped(), outcome.stderr()),
                (3, None, &b"done\n"[..])
            );
            assert_eq!(outcome.enforcement() == "none", run == Run::Host);
        });
    });
}

#[test]
fn the_time_limit_ends_every_process_while_the_caller_is_blocked_reading() {
    embedded("", |_| {
        everywhere(|engine, run| {
            let options = RunOptions::new().timeout(Duration::from_millis(200));
            let mut child = spawn(engine, run, &sleeping_line(), &options);
            child
                .stdout
                .take()
                .unwrap()
                .read_to_end(&mut Vec::new())
                .unwrap();
            let outcome = child.wait().unwrap();
            assert_eq!(
                (outcome.status(), outcome.stopped()),
                (137, Some(Stop::TimedOut))
            );
            assert_eq!(sleepers(std::process::id()), 0);
        });
    });
}

#[test]
fn kill_drop_and_cancel_leave_no_process() {
    embedded("", |_| {
        let (line, own) = (sleeping_line(), std::process::id());
        everywhere(|engine, run| {
            let child = spawn(engine, run, &line, &RunOptions::new());
            eventually("both sleep", || sleepers(own) == 2);
            child.kill();
            assert_eq!(
                (child.wait().unwrap().stopped(), sleepers(own)),
                (Some(Stop::Killed), 0)
            );

            let child = spawn(engine, run, &line, &RunOptions::new());
            eventually("both sleep", || sleepers(own) == 2);
            drop(child);
            eventually("both end", || sleepers(own) == 0);

            let flag = AtomicBool::new(false);
            std::thread::scope(|scope| {
                let caller = scope.spawn(|| {
                    engine.shell(
                        &line,
                        &captured().cancel_on(&flag),
                        &mut answering(Answer::Once),
                    )
                });
                eventually("both sleep", || sleepers(own) == 2);
                flag.store(true, Ordering::Relaxed);
                assert_eq!(
                    (caller.join().unwrap().unwrap().stopped(), sleepers(own)),
                    (Some(Stop::Killed), 0)
                );
            });
        });
    });
}

#[test]
fn the_lines_of_a_killed_embedder_end() {
    if is_embedder() {
        let (line, children) = (sleeping_line(), Mutex::new(Vec::new()));
        everywhere(|engine, run| {
            children
                .lock()
                .unwrap()
                .push(spawn(engine, run, &line, &RunOptions::new()))
        });
        std::io::stdin().read_to_end(&mut Vec::new()).unwrap();
        return;
    }
    with_sandbox(|fixture| {
        let _ended_afterwards = fixture.session(SESSION);
        let mut process = embedder(fixture)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .spawn()
            .unwrap();
        let (id, _input) = (process.id(), process.stdin.take());
        eventually("all sleep", || sleepers(id) == 6);
        kill(&mut process);
        eventually("all end", || sleepers(id) == 0);
    });
}

#[test]
fn a_block_before_a_kill_is_kept() {
    embedded("", |alone| {
        let line = script(
            "block.sh",
            "echo x > ../outside/new.txt; echo tried; sleep 100",
        );
        for engine in [alone, load().in_session(SESSION).unwrap()] {
            let mut child = spawn(&engine, Run::Sandbox, &line, &RunOptions::new());
            child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
            child.kill();
            assert_eq!(
                child.wait().unwrap().blocks()[0].target(),
                home("outside/new.txt")
            );
            assert_eq!(records(&engine).last().unwrap().decider, Decider::Sandbox);
        }
    });
}

#[test]
fn large_output_keeps_its_ends_in_bounded_memory() {
    embedded("", |engine| {
        let kept = output(&engine, "echo start; head -c 200000000 /dev/zero; echo end");
        assert!(
            kept.starts_with("start\n") && kept.ends_with("end\n") && kept.len() < 4200,
            "{}",
            kept.len()
        );
        let status = fs::read_to_string("/proc/self/status").unwrap();
        let peak = status
            .split("VmHWM:")
            .nth(1)
            .unwrap()
            .split_whitespace()
            .next()
            .unwrap();
        assert!(peak.parse::<u32>().unwrap() < 100_000, "{peak} kB");
    });
}

#[test]
fn a_confined_line_gets_no_descriptor_or_secret_of_the_embedder() {
    embedded("", |alone| {
        let key = fs::File::open(home(".ssh/id_ed25519")).unwrap();
        let inheritable = rustix::io::fcntl_dupfd_cloexec(&key, 7).unwrap();
        rustix::io::fcntl_setfd(&inheritable, rustix::io::FdFlags::empty()).unwrap();
        let body = format!(
            "cat <&{}; env; cat /proc/*/environ; ls /proc/$$/fd >&2",
            inheritable.as_raw_fd()
        );
        let line = script("look.sh", &body);
        for engine in [alone, load().in_session(SESSION).unwrap()] {
            let child = spawn(
                &engine,
                Run::Sandbox,
                &line,
                &RunOptions::new().merge_stderr(),
            );
            let seen = String::from_utf8_lossy(child.wait_with_output(1 << 20).unwrap().stdout())
                .into_owned();
            assert!(
                seen.contains("HOME=")
                    && !seen.contains(SECRET)
                    && !seen.contains("PINFOLD_HELPER"),
                "{seen}"
            );
        }
    });
}

#[test]
fn many_threads_run_lines_while_others_hold_locks_and_allocate() {
    embedded("", |alone| {
        let (engines, is_done) = (
            [alone, load().in_session(SESSION).unwrap()],
            AtomicBool::new(false),
        );
        std::thread::scope(|scope| {
            scope.spawn(|| {
                while !is_done.load(Ordering::Relaxed) {
                    let _held = (std::io::stdout().lock(), std::io::stderr().lock());
                    std::hint::black_box((vec![1_u8; 100_000], std::env::vars_os().count()));
                    std::thread::sleep(Duration::from_micros(200));
                }
            });
            let engines = &engines;
            let start = |number: usize| {
                scope.spawn(move || output(&engines[number % 2], &format!("echo {number}")))
            };
            let callers: Vec<_> = (0..16).map(start).collect();
            let outputs: Vec<_> = callers
                .into_iter()
                .map(|caller| caller.join().ok())
                .collect();
            is_done.store(true, Ordering::Relaxed);
            assert_eq!(
                outputs,
                (0..16)
                    .map(|number| Some(format!("{number}\n")))
                    .collect::<Vec<_>>()
            );
        });
        assert_eq!(engines[0].sessions().unwrap().len(), 1);
        assert_eq!(engines[0].ledger().verify().unwrap().unwrap().records, 16);
    });
}
