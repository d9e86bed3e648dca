//! How a session starts and ends, and what is left when a part of it is killed.

use std::{fs, thread};

use rustix::process::{Pid, Signal, kill_process};

use crate::fixture::session::{Session, eventually};
use crate::fixture::{has_namespaces, lacks, said, with_sandbox};
use crate::running::Running;

/// Holds the output open, so that its end shows that the job has ended too.
const JOB: &str = "setsid sleep 99 & echo ready; read x";

fn count_in(session: &Session<'_>, folder: &str) -> Option<usize> {
    fs::read_dir(format!("/proc/{}/{folder}", session.daemon()))
        .ok()
        .map(Iterator::count)
}

#[test]
fn many_commands_sixteen_at_a_time_make_one_daemon_and_leak_nothing() {
    if lacks(&["ps"]) {
        return;
    }
    with_sandbox(|fixture| {
        let session = fixture.session("busy");
        thread::scope(|scope| {
            for _ in 0..16 {
                scope.spawn(|| (0..8).for_each(|_| drop(session.run("echo >> $TMPDIR/count"))));
            }
        });
        assert_eq!(fixture.sessions().len(), 1);
        assert_eq!(session.run("wc -l < $TMPDIR/count"), "128\n");

        let fresh = fixture.session("fresh");
        fresh.run("true");
        let census = |session: &Session<'_>| {
            let inside = has_namespaces().then(|| {
                session.run("ps -e --no-headers | wc -l; wc -l < /proc/1/mountinfo; wc -l < /proc/self/mountinfo")
            });
            (inside, count_in(session, "fd"), count_in(session, "task"))
        };
        eventually("it is as a fresh session", || {
            census(&session) == census(&fresh)
        });
    });
}

#[test]
fn a_session_ends_where_nothing_reaps_orphans() {
    with_sandbox(|fixture| {
        let script = r#"for id in a a; do
            "$0" run --session $id -- sh -ec 'test ! -e $TMPDIR/left; touch $TMPDIR/left; sleep 99 >/dev/null 2>&1 &'
            timeout 60 "$0" session end $id
        done"#;
        said(
            fixture
                .lacking("init", "sh")
                .args(["-ec", script])
                .arg(&fixture.binary),
        )
        .ok();
        assert!(fixture.sessions().is_empty());
    });
}

#[test]
fn ending_or_killing_the_daemon_ends_everything_and_the_next_command_starts_anew() {
    with_sandbox(|fixture| {
        let session = fixture.session("s");
        for signal in [None, Some(Signal::TERM), Some(Signal::KILL)] {
            let running = Running::until_ready(&mut session.script(
                &[],
                &format!("test ! -e $TMPDIR/old; touch $TMPDIR/old; {JOB}"),
            ));
            match signal {
                Some(signal) => {
                    kill_process(Pid::from_raw(session.daemon()).unwrap(), signal).unwrap()
                }
                None => drop(fixture.pinfold(&["session", "end", "s"]).ok()),
            }
            assert_eq!(running.finish().0, Some(125));
            eventually("it is not listed", || fixture.sessions().is_empty());
            assert_eq!(
                fixture.host("find ~/.local/state/pinfold/sessions -mindepth 2"),
                ""
            );
        }
    });
}

#[test]
fn a_command_whose_launcher_or_gate_is_killed_leaves_no_job_and_spares_its_neighbours() {
    with_sandbox(|fixture| {
        let session = fixture.session("s");
        session.run("echo kept > $TMPDIR/file; tail -f /dev/null >/dev/null 2>&1 & echo $! > job");
        let running = Running::until_ready(&mut session.script(&[], JOB));
        running.signal(Signal::KILL);
        assert_eq!(running.finish().0, None);

        // Without namespaces, the command cannot even signal it.
        let script = format!("{JOB}; kill -9 $PPID || {{ kill $!; exit 3; }}; sleep 99");
        let mut running = Running::until_ready(&mut session.script(&[], &script));
        running.proceed();
        assert_eq!(
            running.finish().0,
            Some(if has_namespaces() { 125 } else { 3 })
        );
        let daemon = if has_namespaces() {
            1
        } else {
            session.daemon()
        };
        assert_eq!(
            session.run(&format!(
                "kill {daemon} || true; kill -0 $(cat job); cat $TMPDIR/file"
            )),
            "kept\n"
        );
    });
}

#[test]
fn a_session_expires_when_idle_but_not_while_a_job_runs() {
    with_sandbox(|fixture| {
        let session = fixture.session("s");
        let job = "mkfifo $TMPDIR/go; cat $TMPDIR/go >/dev/null 2>&1 &";
        said(
            session
                .script(&[], job)
                .env("PINFOLD_SESSION_IDLE", "100ms"),
        )
        .ok();
        thread::sleep(std::time::Duration::from_millis(300));
        session.run("test -p $TMPDIR/go; echo > $TMPDIR/go");
        eventually("it has expired", || fixture.sessions().is_empty());
        assert_eq!(
            said(
                session
                    .script(&[], "true")
                    .env("PINFOLD_SESSION_IDLE", "soon")
            )
            .status,
            125
        );
    });
}

#[test]
fn a_command_in_a_session_has_its_own_status_and_signals() {
    with_sandbox(|fixture| {
        let session = fixture.session("s");
        assert_eq!(said(&mut session.script(&[], "exit 7")).status, 7);
        let mut neighbour =
            Running::until_ready(&mut session.script(&[], "echo ready; read x; echo alive"));
        assert_eq!(said(&mut session.script(&[], "kill -TERM 0")).status, 143);
        let running = Running::until_ready(&mut session.script(&[], "echo ready; exec sleep 99"));
        running.signal(Signal::TERM);
        assert_eq!(running.finish().0, Some(143));
        neighbour.proceed();
        assert_eq!(neighbour.finish(), (Some(0), "alive\n".into()));
    });
}

#[test]
fn a_grant_to_a_session_that_is_not_running_says_that_it_starts_one() {
    with_sandbox(|fixture| {
        let session = fixture.session("mistyped");
        let warns = || {
            fixture
                .pinfold(&["session", "allow", session.1, "outside-read"])
                .err
                .contains("starts one")
        };
        assert_eq!([warns(), warns()], [true, false]);
    });
}
