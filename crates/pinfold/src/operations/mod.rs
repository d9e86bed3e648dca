//! Operations that need the real host. Each is a fixed list of commands, filled in from validated
//! choices.

mod android;
mod error;
mod journal;
mod runner;
mod xcode;

use std::collections::BTreeMap;
use std::time::Duration;

use pinfold_engine::request::Fact;
use pinfold_engine::text::command_line;
use pinfold_policy::Operation as Declared;
use serde::Serialize;
use serde_json::{Value, json};

pub(crate) use self::error::OperationError;
use self::error::Result;
pub(crate) use self::journal::{Entry, Journal, State};
use self::runner::Run;
use crate::progress::Observer;
use crate::{Authorization, Call, Engine, Evaluation, Policy};

const DEFAULT_SECONDS: u64 = 1800;
const MAX_CHOICE: usize = 300;

/// An operation of Pinfold's own: its name, what it does, its choices, and its work.
struct BuiltIn(
    &'static str,
    &'static str,
    &'static str,
    fn(&mut Run<'_>) -> Result<Value>,
);

#[derive(Clone, Copy)]
enum Work<'a> {
    BuiltIn(&'static BuiltIn),
    Declared(&'a Declared),
}

#[derive(Serialize)]
pub(crate) struct Operation<'a> {
    pub(crate) name: &'a str,
    pub(crate) description: &'a str,
    /// Each choice, with its values unless they are found when it runs.
    pub(crate) choices: BTreeMap<&'a str, Option<&'a [String]>>,
    #[serde(skip)]
    work: Work<'a>,
}

pub(crate) fn catalogue(policy: &Policy) -> Vec<Operation<'_>> {
    let declared = policy
        .composed()
        .operations()
        .into_iter()
        .map(|each| Operation {
            name: &each.origin.text,
            description: &each.value.description,
            choices: each
                .value
                .choices
                .iter()
                .map(|(name, values)| (&**name, Some(&values[..])))
                .collect(),
            work: Work::Declared(&each.value),
        });
    let own = xcode::OPERATIONS.iter().chain(android::OPERATIONS).map(
        |row @ BuiltIn(name, description, choices, _)| {
            let choices = choices
                .split_whitespace()
                .map(|choice| (choice, None))
                .collect();
            Operation {
                name,
                description,
                choices,
                work: Work::BuiltIn(row),
            }
        },
    );
    declared.chain(own).collect()
}

/// An operation with validated choices.
pub(crate) struct Request<'a> {
    engine: &'a Engine,
    operation: Operation<'a>,
    choices: BTreeMap<String, String>,
}

impl<'a> Request<'a> {
    pub(crate) fn new(
        engine: &'a Engine,
        name: &str,
        mut choices: BTreeMap<String, String>,
    ) -> Result<Self> {
        let operation = catalogue(engine.policy())
            .into_iter()
            .find(|each| each.name == name);
        let operation = operation.ok_or_else(|| OperationError::UnknownOperation(name.into()))?;
        if let Some(unknown) = choices
            .keys()
            .find(|choice| !operation.choices.contains_key(choice.as_str()))
        {
            return Err(OperationError::UnknownChoice {
                operation: name.into(),
                choice: unknown.clone(),
            });
        } else if choices.values().any(|value| value.len() > MAX_CHOICE) {
            return Err(OperationError::ChoiceTooLong { limit: MAX_CHOICE });
        }
        for (choice, values) in operation
            .choices
            .iter()
            .filter_map(|(choice, values)| Some((*choice, (*values)?)))
        {
            let value = runner::pick(choice, choices.get(choice).map(String::as_str), values)?;
            choices.insert(choice.into(), value);
        }
        Ok(Self {
            engine,
            operation,
            choices,
        })
    }

    /// The command with its placeholders replaced. Braces inside a value are not expanded.
    fn filled(&self, declared: &Declared, scratch: &str) -> Vec<String> {
        let value = |name: &str| {
            self.choices
                .get(name)
                .map(String::as_str)
                .or((name == "scratch").then_some(scratch))
        };
        let fill = |word: &String| {
            let mut parts = word.split('{');
            let first = parts.next().unwrap_or_default().to_owned();
            parts.fold(first, |text, part| {
                match part
                    .split_once('}')
                    .and_then(|(name, rest)| Some((value(name)?, rest)))
                {
                    Some((value, rest)) => text + value + rest,
                    None => text + "{" + part,
                }
            })
        };
        declared.command.iter().map(fill).collect()
    }

    /// Asks the policy. An operation that the person starts needs no approval and no enrolment.
    pub(crate) fn evaluate(&self, started_by_person: bool) -> Evaluation {
        let what = match self.operation.work {
            Work::Declared(declared) => {
                format!("`{}`", command_line(&self.filled(declared, "{scratch}")))
            }
            Work::BuiltIn(_) => "the vendor's tools and the project's build scripts".into(),
        };
        let is_enrolled = Journal::of(self.engine.context()).is_enrolled();
        let call = Call::tool(format!("op.{}", self.operation.name), json!(self.choices));
        self.engine.evaluate(call).knowing([Fact::HostOperation {
            what,
            started_by_person,
            is_enrolled,
        }])
    }

    /// Runs it, and returns its record and its log. `seconds` replaces its time limit.
    pub(crate) fn perform(
        &self,
        _: Authorization,
        seconds: Option<u64>,
        observer: &dyn Observer,
    ) -> Result<(Entry, String)> {
        let (policy, work) = (self.engine.policy(), self.operation.work);
        let journal = Journal::of(&policy.composed().context);
        if let Some(last) = journal.entries().first()
            && last.state == State::Interrupted
        {
            observer.note(&last.summary());
        }
        let (mut entry, _locks) =
            journal.begin(self.operation.name, self.choices.clone(), self.engine.via())?;
        observer.note(&format!("operation {} has started", entry.id));
        let own_limit = if let Work::Declared(declared) = work {
            declared.timeout
        } else {
            None
        };
        let limit = Duration::from_secs(seconds.or(own_limit).unwrap_or(DEFAULT_SECONDS));
        let mut run = Run::new(policy, &journal, &entry, limit, observer)?;
        let outcome = match work {
            Work::BuiltIn(BuiltIn(.., work)) => work(&mut run),
            Work::Declared(declared) => {
                let words = self.filled(declared, &entry.scratch.to_string_lossy());
                run.step(&words.iter().map(String::as_str).collect::<Vec<_>>())
                    .map(|_| Value::Null)
            }
        };
        let log = run.close()?;
        match outcome {
            Ok(result) => (entry.state, entry.result) = (State::Succeeded, result),
            Err(error) => {
                entry.state = match error {
                    OperationError::Cancelled => State::Cancelled,
                    OperationError::TimedOut => State::TimedOut,
                    _ => State::Failed,
                };
                entry.cause = Some(error.to_string());
            }
        }
        journal.write(&entry)?;
        Ok((entry, log))
    }
}
