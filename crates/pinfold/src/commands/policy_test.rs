//! `pinfold policy test`.

use std::fs::File;
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};

use clap::Args;
use pinfold_engine::call::{next_line, parse_call};
use pinfold_policy::formats::without_bom;
use serde_json::{Map, Value, json};

use super::error::Exit;
use crate::args::{Common, load};
use crate::terminal::{print_json, say};
use crate::{Call, Verdict};

const KINDS: [&str; 7] = ["read", "write", "edit", "shell", "url", "mcp", "tool"];

#[derive(Args)]
pub(crate) struct Test {
    /// A list of calls with their verdicts (.jsonl), or the policy to examine in place of yours
    file: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    common: Common,
}

struct Case {
    kind: String,
    subject: String,
    /// How a message names it.
    name: String,
    file: Option<PathBuf>,
    line: Option<usize>,
    call: Call,
    expected: Verdict,
}

/// A line is `{"shell": "git push", "verdict": "ask"}`, or a call of `check --batch` with a verdict.
fn parse_case(text: &[u8], file: &Path, line: usize) -> Result<Case, String> {
    let mut fields: Map<String, Value> = parse_call(text).map_err(|cause| cause.to_string())?;
    let verdict = fields
        .remove("verdict")
        .and_then(|verdict| Some(verdict.as_str()?.trim().to_lowercase()));
    let expected = serde_json::from_value(verdict.into())
        .map_err(|_| "its `verdict` must be allow, ask or deny")?;
    let cwd = fields.remove("cwd");
    let (kind, subject, mut call) = match Vec::from_iter(&fields)[..] {
        [(kind, Value::String(subject))] if KINDS.contains(&kind.as_str()) => {
            (kind.clone(), subject.clone(), Call::of_kind(kind, subject))
        }
        _ if fields.contains_key("tool")
            && fields
                .keys()
                .all(|key| ["tool", "input", "server"].contains(&key.as_str())) =>
        {
            let call: Call =
                serde_json::from_value(fields.into()).map_err(|cause| cause.to_string())?;
            ("tool".into(), call.tool_name().into(), call)
        }
        _ => {
            return Err(format!(
                "it must have one of {}, or else `tool` and `input`",
                KINDS.join(", ")
            ));
        }
    };
    if let Some(cwd) = cwd {
        call = call.in_folder(cwd.as_str().ok_or("its `cwd` must be a text")?);
    }
    let name = format!("{subject} ({}:{line})", file.display());
    Ok(Case {
        kind,
        subject,
        name,
        file: Some(file.into()),
        line: Some(line),
        call,
        expected,
    })
}

fn read_cases(file: &Path) -> io::Result<Vec<Case>> {
    let failure =
        |cause: &dyn std::fmt::Display| io::Error::other(format!("{}{cause}", file.display()));
    let mut input =
        BufReader::new(File::open(file).map_err(|cause| failure(&format_args!(": {cause}")))?);
    let (mut cases, mut line) = (Vec::new(), 0);
    while let Some(text) = next_line(&mut input)? {
        line += 1;
        if !without_bom(&String::from_utf8_lossy(&text))
            .trim()
            .is_empty()
        {
            cases.push(
                parse_case(&text, file, line)
                    .map_err(|cause| failure(&format_args!(":{line}: {cause}")))?,
            );
        }
    }
    if cases.is_empty() {
        return Err(failure(&": it lists no call"));
    }
    Ok(cases)
}

impl Test {
    pub(crate) fn run(self) -> Exit {
        let (mut options, mut listed) = (self.common.options(), Vec::new());
        match self.file {
            Some(file)
                if file
                    .extension()
                    .is_some_and(|ending| ending.eq_ignore_ascii_case("jsonl")) =>
            {
                listed = read_cases(&file)?
            }
            Some(_) if options.policy.is_some() => {
                return Err(io::Error::other(
                    "beside --policy, FILE must be a list of calls, and end in .jsonl",
                )
                .into());
            }
            file => options.policy = options.policy.or(file),
        }
        let policy = load(options.builder())?;
        let stated = policy
            .composed()
            .layers
            .iter()
            .flat_map(|layer| &layer.expectations);
        let stated = stated.map(|test| Case {
            kind: test.value.kind.name().into(),
            subject: test.origin.text.clone(),
            name: test.origin.to_string(),
            file: test.origin.source.file().map(Into::into),
            line: test.origin.line,
            call: Call::of_kind(test.value.kind.name(), &test.origin.text),
            expected: test.value.verdict,
        });
        let cases: Vec<Case> = stated.chain(listed).collect();
        let decided = cases.iter().map(|case| (case, policy.decide(&case.call)));
        let failures: Vec<_> = decided
            .filter(|(case, decision)| decision.verdict() != case.expected)
            .collect();
        let passed = cases.len() - failures.len();
        if self.json {
            let failures = failures.iter().map(|(case, decision)| {
                let file = case.file.as_ref().map(|file| file.to_string_lossy());
                json!({"kind": case.kind, "subject": case.subject, "file": file, "line": case.line, "expected": case.expected, "decision": decision})
            });
            print_json(&json!({"passed": passed, "failures": failures.collect::<Vec<_>>()}))?;
        } else {
            for (
                Case {
                    kind,
                    name,
                    expected,
                    ..
                },
                decision,
            ) in &failures
            {
                say(format_args!(
                    "{kind} {name}: expected {expected}, got {}.",
                    decision.verdict()
                ))?;
                decision
                    .reasons()
                    .iter()
                    .try_for_each(|reason| say(format_args!("  {reason}")))?;
            }
            if cases.is_empty() {
                say("The policy has no [[test]] entries.")?;
            }
            say(format_args!("{passed} passed, {} failed", failures.len()))?;
        }
        Ok(u8::from(!failures.is_empty()))
    }
}
