//! Expected decisions on command lines, written as tables.

use serde_json::{Value, json};

use crate::fixture::{Fixture, Said};

pub(crate) const AUTO: &[&str] = &["--assume-sandbox=yes"];
pub(crate) const ASK: &[&str] = &["--assume-sandbox=yes", "--mode=ask"];
pub(crate) const YOLO: &[&str] = &["--assume-sandbox=yes", "--mode=guarded-yolo"];
pub(crate) const NO_SANDBOX: &[&str] = &["--assume-sandbox=no"];

fn call(line: &str) -> Value {
    json!({"tool": "run_command", "input": {"command": line}})
}

/// Whether a decision has each of `facts`, and none of those that start with `!`. A fact is a
/// verdict, a code, a place to run, a scope, a reason's id, `harm-CLASS` or `plain-read`.
pub(crate) fn has(decision: &Value, facts: &str) -> bool {
    let shell = &decision["shell"];
    let holds = |fact: &str| match fact.strip_prefix("harm-") {
        Some(class) => shell["harm"] == class,
        None if fact == "plain-read" => shell["outside_read"] == true,
        None => {
            let reasons = decision["reasons"]
                .as_array()
                .unwrap()
                .iter()
                .map(|reason| &reason["id"]);
            let fields = [
                &decision["verdict"],
                &decision["code"],
                &decision["run"],
                &shell["scope"],
            ];
            reasons.chain(fields).any(|value| value == fact)
        }
    };
    facts.split(' ').all(|fact| {
        fact.strip_prefix('!')
            .map_or_else(|| holds(fact), |fact| !holds(fact))
    })
}

impl Fixture {
    pub(crate) fn judge(&self, flags: &[&str], line: &str) -> Value {
        self.decide(&[call(line)], flags).remove(0)
    }

    /// Holds each line of `table` to the facts of the `= FACTS` row above it. `⏎` is a line break.
    #[track_caller]
    pub(crate) fn expect(&self, flags: &[&str], table: &str) {
        let (mut facts, mut rows) = ("", Vec::new());
        for row in table.trim().lines().map(str::trim) {
            match row.strip_prefix("= ") {
                Some(heading) => facts = heading,
                None => rows.push((facts, row.replace('⏎', "\n"))),
            }
        }
        let calls: Vec<Value> = rows.iter().map(|(_, line)| call(line)).collect();
        let decided = rows.iter().zip(self.decide(&calls, flags));
        let wrong = decided.filter(|((facts, _), decision)| !has(decision, facts));
        let wrong: Vec<_> = wrong
            .map(|((facts, line), got)| format!("{line:?}: wanted {facts}\n  {got}"))
            .collect();
        assert!(wrong.is_empty(), "under {flags:?}:\n{}", wrong.join("\n"));
    }

    /// Writes an executable script, named from the home.
    pub(crate) fn script(&self, name: &str, body: &str) {
        self.write(name, &format!("#!/bin/sh\n{body}\n"));
        self.host(&format!("chmod +x \"$HOME/{name}\""));
    }

    /// `pinfold shell`, with no terminal.
    pub(crate) fn shell(&self, line: &str) -> Said {
        self.pinfold(&["shell", "-c", line])
    }

    /// The ledger's records that pass these filters.
    #[track_caller]
    pub(crate) fn records(&self, filters: &[&str]) -> Vec<Value> {
        let lines = self.pinfold(&[&["log", "--json"], filters].concat()).ok();
        lines
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }
}

#[track_caller]
pub(crate) fn names(text: &str, facts: &[&str]) {
    for fact in facts {
        assert!(text.contains(fact), "{fact:?} is missing from:\n{text}");
    }
}

#[track_caller]
pub(crate) fn omits(text: &str, facts: &[&str]) {
    for fact in facts {
        assert!(!text.contains(fact), "{fact:?} is in:\n{text}");
    }
}
