//! Background jobs that hold a file open across steps.

use crate::fixture::session::{Session, eventually};
use crate::fixture::{Fixture, with_sandbox};

/// Starts a job that writes each line from `/tmp/in` to a descriptor that it has opened with
/// `opening`, and then answers on `/tmp/out`.
fn start_job(session: &Session<'_>, opening: &str) {
    session.run(&format!("mkfifo /tmp/in /tmp/out; exec 3{opening}; (while read -r line < /tmp/in; do echo $line >&3; echo > /tmp/out; done) >/dev/null 2>&1 &"));
}

fn send(session: &Session<'_>, line: &str) {
    session.run(&format!("echo {line} > /tmp/in; cat /tmp/out"));
}

fn end(fixture: &Fixture, session: Session<'_>) {
    drop(session);
    eventually("the job's step ends", || {
        fixture.steps().iter().all(|step| step["running"] == false)
    });
}

#[test]
fn what_a_job_writes_during_a_later_command_is_undone_with_that_or_with_the_session() {
    with_sandbox(|fixture| {
        let session = fixture.session("s");
        start_job(&session, ">> README.md");
        send(&session, "one");
        send(&session, "two");
        assert_eq!(fixture.last_changes(), ["modified README.md"]);
        fixture.pinfold(&["undo"]).ok();
        assert_eq!(fixture.host("cat README.md"), "hello\none\n");

        send(&session, "three");
        end(fixture, session);
        fixture.pinfold(&["undo", "--session", "s"]).ok();
        assert_eq!(fixture.host("cat README.md"), "hello\n");
    });
}

#[test]
fn a_job_cannot_write_to_the_image_of_a_file_that_was_deleted_under_it() {
    with_sandbox(|fixture| {
        fixture.host("head -c 17M /dev/urandom > big; cp big ../big");
        let session = fixture.session("s");
        start_job(&session, "<> big");
        session.run("rm big");
        send(&session, "overwritten");
        fixture.pinfold(&["undo"]).ok();
        fixture.host("cmp big ../big");
    });
}

#[test]
fn an_edit_by_the_person_is_seen_while_a_job_of_the_step_runs() {
    with_sandbox(|fixture| {
        let session = fixture.session("s");
        session.run("echo agent > README.md; sleep 600 >/dev/null 2>&1 &");
        fixture.host("echo mine > README.md");
        end(fixture, session);
        fixture
            .pinfold(&["undo"])
            .fails(1, "README.md: it has changed since");
    });
}
