//! The operations that a policy declares, and who may start one.

use crate::fixture::{Fixture, User, with_sandbox};

const DEPLOY: &str = "[operations.deploy]\ncommand = ['deploy', '--to={stage}', '{note}']\n\
    choices = {stage = ['test', 'live'], note = ['a b; $(c) {stage}']}";

fn deployer() -> Fixture {
    let fixture = Fixture::empty(User::Same);
    fixture.stand_in("bin/deploy", "");
    fixture.policy(DEPLOY);
    fixture
}

#[test]
fn only_listed_values_reach_the_command_each_as_one_word() {
    let fixture = deployer();
    assert!(fixture.op("list").ok().contains("stage=test|live"));
    for (words, cause) in [
        ("deploy", "Choose `stage` from: test, live"),
        ("deploy stage=test;id", "Choose `stage`"),
        ("deploy stage=test more=1", "has no choice `more`"),
        ("deploy --force", "unexpected argument"),
        ("sh", "there is no operation sh"),
    ] {
        fixture.op(&format!("run {words}")).fails(2, cause);
    }
    fixture.op("run deploy stage=live").ok();
    assert_eq!(fixture.calls(), ["deploy|--to=live|a b; $(c) {stage}"]);
    assert!(
        fixture
            .pinfold(&["log", "--json"])
            .ok()
            .contains("op.deploy")
    );
}

#[test]
fn a_program_is_not_taken_from_a_folder_that_an_agent_can_write() {
    let fixture = deployer();
    fixture.stand_in("project/bin/deploy", "touch ~/planted");
    fixture.op("run deploy stage=test").ok();
    fixture.host("rm ~/bin/deploy");
    fixture
        .op("run deploy stage=test")
        .fails(1, "deploy could not be run");
    assert_eq!((fixture.calls().len(), fixture.read("planted")), (1, None));
}

#[test]
fn a_policy_can_forbid_even_the_persons_own_order() {
    let fixture = deployer();
    for (lines, cause) in [
        ("rules = ['!Tool(op.deploy)']", "!Tool(op.deploy)"),
        ("sandbox.allow_bypass = false", "lets nothing run"),
    ] {
        fixture.policy(&format!("{lines}\n{DEPLOY}"));
        fixture.op("run deploy stage=test").fails(77, cause);
    }
    let managed = fixture.write("managed.toml", &format!("version = 1\n{DEPLOY}"));
    fixture.policy("");
    fixture
        .op(&format!(
            "run deploy stage=test --managed {}",
            managed.display()
        ))
        .fails(2, "there is no operation");
    assert!(fixture.calls().is_empty());
}

#[test]
fn a_projects_own_file_declares_nothing_until_it_is_trusted() {
    let fixture = deployer();
    fixture.policy("");
    fixture.write("project/.pinfold.toml", &format!("version = 1\n{DEPLOY}"));
    fixture
        .op("run deploy stage=test")
        .fails(2, "there is no operation");
    fixture.pinfold(&["trust"]).ok();
    fixture.op("run deploy stage=test").ok();
}

#[test]
fn a_mistake_in_a_declaration_is_named() {
    let fixture = deployer();
    for (table, cause) in [
        ("a = {command = []}", "must start with a program"),
        (
            "a = {command = ['{p}'], choices = {p = ['sh']}}",
            "must start with a program",
        ),
        (
            "a = {command = ['x'], choices = {unused = ['1']}}",
            "each choice needs",
        ),
        ("a = {command = ['x'], timeout = 0}", "timeout must be"),
        ("xcode-build = {command = ['x']}", "Pinfold's own"),
        ("'A b' = {command = ['x']}", "lower-case letters"),
    ] {
        fixture.policy(&format!("[operations]\n{table}"));
        fixture.op("list").fails(2, cause);
    }
}

#[test]
fn a_confined_command_can_neither_run_one_nor_enrol() {
    with_sandbox(|fixture| {
        fixture.declare("touch ~/outside/made");
        for words in ["run work", "enroll"] {
            fixture
                .confined_with_pinfold(&format!("pinfold op {words}"))
                .fails(2, "run_operation");
            // The marker only brings the message. Without it, the walls are what holds.
            assert_ne!(
                fixture
                    .confined_with_pinfold(&format!("env -u PINFOLD_SANDBOX pinfold op {words}"))
                    .status,
                127
            );
        }
        assert!(
            fixture.read("outside/made").is_none()
                && fixture.op("status --json").json()["enrolled"] == false
        );
        fixture.op("run work").ok();
        assert!(fixture.read("outside/made").is_some());
    });
}
