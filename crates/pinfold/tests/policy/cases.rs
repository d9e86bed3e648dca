//! Holds `check --batch` to the files in `tests/cases`, which are written for `/home/user/project`.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::fixture::Fixture;
use crate::table::call;

const EXPECTATIONS: [&str; 7] = [
    "verdict",
    "code",
    "rule",
    "run",
    "scope",
    "harm",
    "outside_read",
];
const KINDS: [&str; 7] = ["read", "write", "edit", "shell", "url", "mcp", "tool"];

#[test]
fn rule_lists_give_their_recorded_verdicts() {
    conform(include_str!("../cases/rules.toml"));
}

#[test]
fn places_and_sources_give_their_recorded_verdicts() {
    conform(include_str!("../cases/places.toml"));
}

#[test]
fn shell_lines_give_their_recorded_verdicts() {
    conform(include_str!("../cases/shell.toml"));
}

#[derive(Deserialize)]
struct File {
    group: Vec<Group>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Group {
    name: String,
    /// The policy's file name, which chooses its format.
    file: Option<String>,
    flags: Option<Vec<String>>,
    policy: Option<String>,
    managed: Vec<String>,
    /// Policies that must be refused.
    invalid: Vec<String>,
    cases: Vec<Value>,
}

fn conform(text: &str) {
    let fixture = Fixture::new();
    let mut wrong = Vec::new();
    for group in toml::from_str::<File>(text).unwrap().group {
        wrong.extend(
            group
                .failures(&fixture)
                .iter()
                .map(|failure| format!("{}: {failure}", group.name)),
        );
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

impl Group {
    fn failures(&self, fixture: &Fixture) -> Vec<String> {
        let name = self.file.as_deref().unwrap_or("policy.toml");
        let mut flags = self
            .flags
            .clone()
            .unwrap_or_else(|| vec!["--assume-sandbox=yes".into()]);
        for (index, text) in self.managed.iter().enumerate() {
            flags.push(format!(
                "--managed={}",
                fixture.save(&format!("managed-{index}.toml"), text)
            ));
        }
        let mut flags: Vec<&str> = flags.iter().map(String::as_str).collect();
        let mut wrong = Vec::new();
        for text in &self.invalid {
            let file = fixture.save(name, text);
            let arguments = [&["check", "--batch", "--policy", &file], &flags[..]].concat();
            let said = fixture.pinfold_reading(
                &arguments,
                format!("{}\n", call("read", "README.md")).as_bytes(),
            );
            if said.status != 2 || !said.err.contains(name) || said.out.contains("\"allow\"") {
                wrong.push(format!(
                    "{text:?}: wanted exit 2 and the file named, got {said:?}"
                ));
            }
        }
        let policy = self
            .policy
            .as_ref()
            .map(|text| format!("--policy={}", fixture.save(name, text)));
        flags.extend(policy.as_deref());
        let localised =
            |case| serde_json::from_str(&fixture.localise(&call_of(case).to_string())).unwrap();
        let decisions = fixture.decide(
            &self.cases.iter().map(localised).collect::<Vec<_>>(),
            &flags,
        );
        wrong.extend(
            self.cases
                .iter()
                .zip(&decisions)
                .filter_map(|(case, decision)| mismatch(case, decision)),
        );
        wrong
    }
}

fn call_of(case: &Value) -> Value {
    match KINDS
        .into_iter()
        .find_map(|kind| Some((kind, case[kind].as_str()?)))
        .unwrap()
    {
        ("tool", name) => json!({"tool": name, "input": case.get("input").unwrap_or(&json!({}))}),
        (kind, subject) => call(kind, subject),
    }
}

/// An expectation is one value, or a list of the acceptable ones.
fn mismatch(case: &Value, decision: &Value) -> Option<String> {
    EXPECTATIONS.into_iter().find_map(|key| {
        let (expected, got) = (
            case.get(key)?,
            decision["shell"].get(key).unwrap_or(&decision[key]),
        );
        let holds = expected
            .as_array()
            .map_or(expected == got, |acceptable| acceptable.contains(got));
        (!holds).then(|| format!("{}: {key} is {got}, not {expected}", call_of(case)))
    })
}
