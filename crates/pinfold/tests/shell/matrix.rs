//! Every class of line, in every mode, with a sandbox and without.

use crate::fixture::{Fixture, lacks};
use crate::verdicts::{ASK, AUTO, NO_SANDBOX, YOLO};

const LINES: [&str; 6] = [
    "rm -rf .",
    "rm -rf src",
    "ls",
    "nc -z localhost 3000",
    "ls ../outside",
    "git push",
];
const NO_SANDBOX_YOLO: &[&str] = &["--assume-sandbox=no", "--mode=guarded-yolo"];
const REQUIRED: &str = "[sandbox]\nrequired = true";
const NO_BYPASS: &str = "[sandbox]\nallow_bypass = false";
const RULES: &str = "rules = ['Shell(rm)', 'Shell(ls)', 'Shell(nc)', 'Shell(git push)']";

#[rustfmt::skip]
const MATRIX: &[(&str, &[&str], &str)] = &[
    //                            harm deny   harm prompt contained     ambiguous     external path external host
    ("",        AUTO,            "ask,sandbox ask,sandbox allow,sandbox allow,sandbox ask,widened   ask,host"),
    ("",        YOLO,            "deny        ask,sandbox allow,sandbox allow,sandbox allow,widened allow,host"),
    ("",        ASK,             "ask,sandbox ask,sandbox ask,sandbox   ask,sandbox   ask,widened   ask,host"),
    ("",        NO_SANDBOX,      "ask,host    ask,host    ask,host      ask,host      ask,host      ask,host"),
    ("",        NO_SANDBOX_YOLO, "deny        ask,host    allow,host    allow,host    allow,host    allow,host"),
    (RULES,     AUTO,            "ask,sandbox ask,sandbox allow,sandbox allow,sandbox allow,widened allow,host"),
    (RULES,     ASK,             "ask,sandbox ask,sandbox allow,sandbox allow,sandbox allow,widened allow,host"),
    (RULES,     NO_SANDBOX,      "ask,host    ask,host    allow,host    allow,host    allow,host    allow,host"),
    (REQUIRED,  AUTO,            "ask,sandbox ask,sandbox allow,sandbox allow,sandbox ask,widened   ask,host"),
    (REQUIRED,  NO_SANDBOX,      "deny        deny        deny          deny          deny          deny"),
    (REQUIRED,  NO_SANDBOX_YOLO, "deny        deny        deny          deny          deny          deny"),
    (NO_BYPASS, AUTO,            "ask,sandbox ask,sandbox allow,sandbox allow,sandbox ask,widened   deny"),
    (NO_BYPASS, YOLO,            "deny        ask,sandbox allow,sandbox allow,sandbox allow,widened deny"),
    (NO_BYPASS, NO_SANDBOX,      "deny        deny        deny          deny          deny          deny"),
];

#[test]
fn the_platform_matrix_holds() {
    if lacks(&["python3"]) {
        return;
    }
    let fixture = Fixture::without_broker();
    let table = |cells: &str| -> String {
        let rows = cells.split_whitespace().zip(LINES);
        rows.map(|(cell, line)| format!("= {}\n{line}\n", cell.replace(',', " ")))
            .collect()
    };
    fixture.expect(
        AUTO,
        &table("harm-deny harm-prompt contained ambiguous external external"),
    );
    for (policy, flags, cells) in MATRIX {
        println!("{policy}");
        fixture.policy(policy);
        fixture.expect(flags, &table(cells));
    }
}
