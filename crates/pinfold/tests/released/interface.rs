//! The released Rust API and command line.

use crate::api;
use crate::fixture::{Fixture, User, lacks_sandbox};

#[test]
fn released_enums_keep_their_variants_names_and_order() {
    api::enums();
}

#[test]
fn a_released_program_gets_the_same_decisions() {
    api::decisions(&Fixture::empty(User::Same).project).unwrap();
}

#[test]
fn a_released_program_runs_a_confined_command() {
    if !lacks_sandbox() {
        api::commands(&Fixture::empty(User::Same).project).unwrap();
    }
}

#[test]
fn a_released_program_gets_the_grammar() {
    api::grammar();
}

#[test]
fn every_released_subcommand_and_flag_still_parses() {
    let fixture = Fixture::empty(User::Same);
    // Help is printed only if all the words before `-h` have parsed.
    let help = |line: &str| fixture.pinfold(&line.split(' ').chain(["-h"]).collect::<Vec<_>>());
    for line in include_str!("fixtures/commands.txt").lines() {
        let said = help(line);
        assert!(
            said.status == 0 && !said.out.is_empty(),
            "{line}: {said:#?}"
        );
    }
    help("log --no-such-flag").fails(2, "--no-such-flag");
    help("log --verdict no-such-value").fails(2, "no-such-value");
    help("policy no-such-command").fails(2, "no-such-command");
}
