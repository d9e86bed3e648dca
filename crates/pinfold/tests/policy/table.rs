//! Expected verdicts, written as a table.

use serde_json::{Value, json};

use crate::fixture::{Fixture, Said};

/// The call that `pinfold check KIND SUBJECT` stands for. A tool's name may be followed by its
/// input, as JSON.
pub(crate) fn call(kind: &str, subject: &str) -> Value {
    match kind {
        "read" | "write" | "edit" => {
            json!({"tool": format!("{kind}_file"), "input": {"path": subject}})
        }
        "shell" => json!({"tool": "run_command", "input": {"command": subject}}),
        "url" => json!({"tool": "fetch_url", "input": {"url": subject}}),
        "mcp" => {
            let (server, tool) = subject.split_once('/').unwrap();
            json!({"server": server, "tool": tool, "input": {}})
        }
        "tool" => {
            let (name, input) = subject.split_once(' ').unwrap_or((subject, "{}"));
            json!({"tool": name, "input": serde_json::from_str::<Value>(input).unwrap()})
        }
        _ => panic!("unknown kind of call: {kind}"),
    }
}

impl Fixture {
    /// Holds the policy to rows of `VERDICT[:CODE[:RULE]] KIND SUBJECT`.
    #[track_caller]
    pub(crate) fn expect(&self, flags: &[&str], table: &str) {
        let rows: Vec<Vec<&str>> = table
            .trim()
            .lines()
            .map(|row| row.trim().splitn(3, ' ').collect())
            .collect();
        let calls: Vec<Value> = rows.iter().map(|row| call(row[1], row[2])).collect();
        let holds = |row: &[&str], decision: &Value| {
            row[0]
                .split(':')
                .zip(["verdict", "code", "rule"])
                .all(|(expected, key)| decision[key] == expected)
        };
        let decided = rows.iter().zip(self.decide(&calls, flags));
        let wrong = decided.filter(|(row, decision)| !holds(row, decision));
        let wrong: Vec<_> = wrong
            .map(|(row, decision)| format!("{}\n  got {decision}", row.join(" ")))
            .collect();
        assert!(wrong.is_empty(), "under {flags:?}:\n{}", wrong.join("\n"));
    }

    /// `text`, which is written for `/home/user`, for this home.
    pub(crate) fn localise(&self, text: &str) -> String {
        text.replace("/home/user", self.home.to_str().unwrap())
    }

    /// Saves a policy outside the project, and returns its path.
    pub(crate) fn save(&self, name: &str, text: &str) -> String {
        self.write(&format!("policies/{name}"), &self.localise(text))
            .to_str()
            .unwrap()
            .to_owned()
    }

    /// The report of `policy show --json`.
    #[track_caller]
    pub(crate) fn show(&self, flags: &[&str]) -> Value {
        self.pinfold(&[&["policy", "show", "--json"], flags].concat())
            .json()
    }
}

impl Said {
    /// It ended with `status`, and its standard error names each fact.
    #[track_caller]
    pub(crate) fn complains(&self, status: i32, facts: &[&str]) {
        assert_eq!(self.status, status, "{self:#?}");
        names(&self.err, facts);
    }
}

#[track_caller]
pub(crate) fn names(text: &str, facts: &[&str]) {
    for fact in facts {
        assert!(text.contains(fact), "{fact:?} is missing from:\n{text}");
    }
}

/// The first item of a JSON list whose `key` holds `text`.
#[track_caller]
pub(crate) fn item<'a>(list: &'a Value, key: &str, text: &str) -> &'a Value {
    let found = list
        .as_array()
        .unwrap()
        .iter()
        .find(|item| item[key].as_str().is_some_and(|it| it.contains(text)));
    found.unwrap_or_else(|| panic!("no {key} holds {text:?} in {list:#}"))
}
