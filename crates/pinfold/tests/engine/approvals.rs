//! Questions, answers, and their record.

use std::fs;
use std::path::Path;

use pinfold::ledger::Event;
use pinfold::ledger::RecordedAnswer::Given;
use pinfold::{
    Answer, Attempt, Call, Decider, Engine, Error, Nobody, Policy, Question, QuestionKind, Run,
    Verdict,
};
use serde_json::json;

use crate::embedder::*;
use crate::fixture::SECRET;

const WRITE_OUTSIDE: &str = "echo x >> ../outside/notes.txt";

fn notes() -> String {
    fs::read_to_string(home("outside/notes.txt")).unwrap()
}

#[test]
fn a_no_runs_nothing_and_a_yes_holds_once_for_what_was_shown() {
    embedded("", |engine| {
        let declined = engine.shell(WRITE_OUTSIDE, &captured(), &mut answering(Answer::No));
        let Err(Error::Declined(question)) = declined else {
            panic!("{declined:?}")
        };
        let access = question.access.as_ref().unwrap();
        assert_eq!(
            (access.run(), access.writable()),
            (Run::Widened, vec![home("outside/notes.txt")])
        );
        assert_eq!(notes(), "outside\n");

        succeeded(
            &engine
                .shell(WRITE_OUTSIDE, &captured(), &mut answering(Answer::Once))
                .unwrap(),
        );
        assert!(matches!(
            engine.shell(WRITE_OUTSIDE, &captured(), &mut Nobody),
            Err(Error::NeedsApproval(_))
        ));
        assert_eq!(notes(), "outside\nx\n");
        assert_eq!(answers(&engine), [Given(Answer::No), Given(Answer::Once)]);
        assert!(
            records(&engine)
                .iter()
                .all(|record| record.decider != Decider::Person)
        );
    });
}

#[test]
fn a_denied_line_is_recorded_and_never_put_to_the_approver() {
    embedded("rules = ['!Shell(touch no)']", |engine| {
        let denied = engine.shell("touch no", &captured(), &mut |_: &Question| -> Answer {
            panic!("asked")
        });
        assert!(matches!(denied, Err(Error::Denied(_))), "{denied:?}");
        output(&engine, "touch yes");
        assert!(!Path::new("no").exists() && Path::new("yes").exists());
        let record = &records(&engine)[0];
        assert_eq!(
            (record.verdict, record.rule.as_deref()),
            (Verdict::Deny, Some("!Shell(touch no)"))
        );
    });
}

#[test]
fn always_is_saved_only_by_an_engine_that_loaded_the_users_file() {
    embedded("", |loaded| {
        let call = || Call::url("https://docs.test/a");
        let own = Engine::new(Policy::builder().build().unwrap());
        for (engine, for_the_next) in [(own, Verdict::Ask), (loaded, Verdict::Allow)] {
            assert!(
                engine
                    .authorize(&engine.evaluate(call()), &mut answering(Answer::Always))
                    .unwrap()
                    .was_approved()
            );
            assert!(
                !engine
                    .authorize(&engine.evaluate(call()), &mut Nobody)
                    .unwrap()
                    .was_approved()
            );
            assert_eq!(load().evaluate(call()).decision().verdict(), for_the_next);
        }
    });
}

#[test]
fn a_kept_question_that_the_person_approves_lets_the_line_run_once() {
    embedded("", |engine| {
        let run = || engine.shell(WRITE_OUTSIDE, &captured(), &mut Nobody);
        let Err(Error::NeedsApproval(question)) = run() else {
            panic!("not asked")
        };
        let id = engine.keep(&question).unwrap();
        assert!(matches!(run(), Err(Error::NeedsApproval(_))));
        pinfold(&["approve", &id]).ok();
        succeeded(&run().unwrap());
        assert!(matches!(run(), Err(Error::NeedsApproval(_))));
        assert_eq!(notes(), "outside\nx\n");
        assert_eq!(
            records(&engine)
                .iter()
                .filter(|record| record.decider == Decider::Person)
                .count(),
            1
        );
    });
}

#[test]
fn an_mcp_approval_shows_the_arguments_and_holds_for_those_alone() {
    embedded("", |engine| {
        let send = |to: &str| {
            engine.authorize(
                &engine.evaluate(Call::mcp("mail", "send").with_input(json!({ "to": to }))),
                &mut Nobody,
            )
        };
        let Err(Error::NeedsApproval(question)) = send("ann") else {
            panic!("not asked")
        };
        assert_eq!(question.content, r#"{"to":"ann"}"#);
        pinfold(&["approve", &engine.keep(&question).unwrap()]).ok();
        assert!(matches!(send("bob"), Err(Error::NeedsApproval(_))));
        assert!(matches!(
            engine.spawn(send("ann").unwrap(), &captured()),
            Err(Error::NotACommand)
        ));
    });
}

#[test]
fn a_retry_is_widened_by_the_blocked_path_alone() {
    embedded("", |engine| {
        let line = script(
            "write.sh",
            &format!("{WRITE_OUTSIDE} && echo x > ../outside/other.txt"),
        );
        let mut asked = Vec::new();
        let mut approver = |question: &Question| {
            asked.push((question.kind, question.access.as_ref().unwrap().writable()));
            Answer::Once
        };
        let outcome = engine.shell(&line, &captured(), &mut approver).unwrap();
        assert_eq!(
            asked,
            [(QuestionKind::Retry, vec![home("outside/notes.txt")])]
        );
        assert_eq!(notes(), "outside\nx\n");
        assert!(outcome.status() != 0 && !home("outside/other.txt").exists());

        let blocked = |record: pinfold::ledger::Record| match record.event {
            Event::Block(block) if block.access == Attempt::Write => Some(block.target.into()),
            _ => None,
        };
        let blocks: Vec<std::path::PathBuf> =
            records(&engine).into_iter().filter_map(blocked).collect();
        assert_eq!(
            blocks,
            [home("outside/notes.txt"), home("outside/other.txt")]
        );
    });
}

#[test]
fn the_ledger_masks_secrets_and_verify_finds_a_changed_record() {
    embedded("", |engine| {
        let engine = engine.named("my-agent");
        output(&engine, &format!("echo {SECRET}"));
        output(&engine, "echo second");
        let first = &records(&engine)[0];
        assert!(matches!(&first.event, Event::Decision(event) if event.run == Some(Run::Sandbox)));
        assert_eq!((first.seq, first.via.as_deref()), (1, Some("my-agent")));
        assert!(!first.json().contains(SECRET), "{first:?}");
        assert_eq!(engine.ledger().verify().unwrap().unwrap().records, 2);

        let change =
            "grep -rl 'echo second' ~/.local/state | xargs sed -i 's/echo second/echo SECOND/'";
        crate::fixture::said(std::process::Command::new("sh").args(["-c", change])).ok();
        assert_eq!(engine.ledger().verify().unwrap().unwrap_err().record, 2);
    });
}
