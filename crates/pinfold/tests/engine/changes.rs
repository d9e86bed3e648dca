//! An engine that lives long follows what the person changes meanwhile.

use std::os::unix::fs::PermissionsExt;

use pinfold::{Answer, Call, Decider, Error, Grant, Nobody, Verdict};

use crate::embedder::*;
use crate::fixture::is_root;

#[test]
fn a_grant_that_the_person_revokes_ends_for_a_running_engine() {
    embedded("", |engine| {
        let engine = engine.in_session(SESSION).unwrap();
        engine.grant(Grant::GuardedYolo, Decider::Client).unwrap();
        engine.grant(Grant::NoSandbox, Decider::Client).unwrap();
        pinfold(&["session", "end", SESSION]).ok();
        let result = engine.shell("echo x > ../outside/new.txt", &captured(), &mut Nobody);
        assert!(!home("outside/new.txt").exists(), "{result:?}");
    });
}

#[test]
fn a_grant_of_the_person_reaches_a_running_engine() {
    embedded("", |engine| {
        let engine = engine.in_session(SESSION).unwrap();
        load()
            .in_session(SESSION)
            .unwrap()
            .grant(Grant::OutsideRead, Decider::Client)
            .unwrap();
        output(&engine, "cat ../outside/notes.txt");
    });
}

#[test]
fn a_changed_policy_file_holds_for_the_next_call_and_a_broken_one_denies() {
    embedded("", |engine| {
        output(&engine, "touch made");
        for text in ["version = 1\nrules = ['!Shell(touch)']", "rules = ["] {
            std::fs::write(home(".config/pinfold/policy.toml"), text).unwrap();
            assert!(
                matches!(
                    engine.shell("touch made", &captured(), &mut Nobody),
                    Err(Error::Denied(_))
                ),
                "{text}"
            );
        }
    });
}

#[test]
fn an_always_that_cannot_be_saved_is_recorded_as_once() {
    embedded("", |engine| {
        let set_mode = |mode| {
            std::fs::set_permissions(home(".config/pinfold"), PermissionsExt::from_mode(mode))
                .unwrap()
        };
        let call = || engine.evaluate(Call::url("https://docs.test/a"));
        set_mode(0o500);
        engine
            .authorize(&call(), &mut answering(Answer::Always))
            .unwrap();
        set_mode(0o700);
        // Root can write the folder all the same.
        let is_saved = call().decision().verdict() == Verdict::Allow;
        assert_eq!(
            (is_saved, records(&engine).last().unwrap().rule.is_some()),
            (is_root(), is_root())
        );
    });
}
