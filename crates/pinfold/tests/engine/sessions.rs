//! What the lines of a session share.

use pinfold::ledger::RecordedAnswer::{Given, Revoked};
use pinfold::{Answer, Decider, Error, Grant, Nobody};

use crate::embedder::*;

const READ_OUTSIDE: &str = "cat ../outside/notes.txt";

#[test]
fn lines_share_their_temporary_folder_until_the_session_ends() {
    embedded("", |alone| {
        let engine = load().in_session(SESSION).unwrap();
        let look = script("look.sh", "cat \"${TMPDIR:-/tmp}/shared\" || echo none");
        output(
            &engine,
            &script("put.sh", "echo kept > \"${TMPDIR:-/tmp}/shared\""),
        );
        assert_eq!(
            [output(&engine, &look), output(&alone, &look)],
            ["kept\n", "none\n"]
        );
        assert_eq!(alone.sessions().unwrap()[0].id, SESSION);
        assert!(matches!(alone.end_session(), Err(Error::NoSession)));
        assert!(engine.end_session().unwrap());
        assert_eq!(output(&engine, &look), "none\n");
    });
}

#[test]
fn a_grant_holds_until_it_is_revoked_or_the_session_ends() {
    embedded("", |engine| {
        let engine = engine.in_session(SESSION).unwrap();
        let asks = || {
            matches!(
                engine.shell(READ_OUTSIDE, &captured(), &mut Nobody),
                Err(Error::NeedsApproval(_))
            )
        };
        assert!(asks());
        engine.grant(Grant::OutsideRead, Decider::Client).unwrap();
        assert_eq!(output(&engine, READ_OUTSIDE), "outside\n");
        engine.revoke(Grant::OutsideRead, Decider::Client).unwrap();
        assert!(asks());

        succeeded(
            &engine
                .shell(READ_OUTSIDE, &captured(), &mut answering(Answer::Session))
                .unwrap(),
        );
        assert_eq!(
            output(&load().in_session(SESSION).unwrap(), READ_OUTSIDE),
            "outside\n"
        );
        engine.end_session().unwrap();
        assert!(asks());
        assert_eq!(
            answers(&engine),
            [Given(Answer::Session), Revoked, Given(Answer::Session)]
        );
    });
}
