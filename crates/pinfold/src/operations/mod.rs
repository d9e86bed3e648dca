//! Operations that need the real host. Each is a fixed list of commands, filled in from validated choices.

mod android;
mod journal;
mod runner;
mod xcode;

use std::collections::BTreeMap;
use std::time::Duration;

use pinfold_policy::Operation as Declared;
use serde::Serialize;
use serde_json::{Value, json};

pub(crate) use self::journal::{Entry, Journal, State};
use self::runner::{CutShort, Run};
use crate::args::Fallible;
use crate::progress::Observer;
use crate::{Authorization, Call, Engine, Evaluation, Policy};
use pinfold_engine::request::Fact;
use pinfold_engine::text::command_line;

const DEFAULT_SECONDS: u64 = 1800;
const MAX_CHOICE: usize = 300;

/// An operation of Pinfold's own: its name, what it does, its choices, and its work.
struct BuiltIn(&'static str, &'static str, &'static str, fn(&mut Run<'_>) -> Fallible<Value>);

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
    let declared = policy.composed().operations().into_iter().map(|each| Operation {
        name: &each.origin.text,
        description: &each.value.description,
        choices: each.value.choices.iter().map(|(name, values)| (&**name, Some(&values[..]))).collect(),
        work: Work::Declared(&each.value),
    });
    let own =
        xcode::OPERATIONS.iter().chain(android::OPERATIONS).map(|row @ BuiltIn(name, description, choices, _)| {
            let choices = choices.split_whitespace().map(|choice| (choice, None)).collect();
            Operation { name, description, choices, work: Work::BuiltIn(row) }
        });
    declared.chain(own).collect()
}

/// An operation, with choices that it has.
pub(crate) struct Order<'a> {
    engine: &'a Engine,
    operation: Operation<'a>,
    choices: BTreeMap<String, String>,
}

impl<'a> Order<'a> {
    pub(crate) fn new(engine: &'a Engine, name: &str, mut choices: BTreeMap<String, String>) -> Fallible<Self> {
        let operation = catalogue(engine.policy()).into_iter().find(|each| each.name == name);
        let operation =
            operation.ok_or_else(|| format!("there is no operation {name}. `pinfold op list` shows them"))?;
        if let Some(unknown) = choices.keys().find(|choice| !operation.choices.contains_key(choice.as_str())) {
            return Err(format!("{name} has no choice `{unknown}`").into());
        } else if choices.values().any(|value| value.len() > MAX_CHOICE) {
            return Err(format!("a choice has at most {MAX_CHOICE} bytes").into());
        }
        for (choice, values) in operation.choices.iter().filter_map(|(choice, values)| Some((*choice, (*values)?))) {
            let value = runner::pick(choice, choices.get(choice).map(String::as_str), values)?;
            choices.insert(choice.into(), value);
        }
        Ok(Self { engine, operation, choices })
    }

    /// A value is put in as it is, and not looked at again.
    fn filled(&self, declared: &Declared, scratch: &str) -> Vec<String> {
        let value = |name: &str| self.choices.get(name).map(String::as_str).or((name == "scratch").then_some(scratch));
        let fill = |word: &String| {
            let mut parts = word.split('{');
            let first = parts.next().unwrap_or_default().to_owned();
            parts.fold(first, |text, part| {
                match part.split_once('}').and_then(|(name, rest)| Some((value(name)?, rest))) {
                    Some((value, rest)) => text + value + rest,
                    None => text + "{" + part,
                }
            })
        };
        declared.command.iter().map(fill).collect()
    }

    /// The decision on it. A person's own order answers any question, and needs no enrolment.
    pub(crate) fn evaluate(&self, started_by_person: bool) -> Evaluation {
        let what = match self.operation.work {
            Work::Declared(declared) => format!("`{}`", command_line(&self.filled(declared, "{scratch}"))),
            Work::BuiltIn(_) => "the vendor's tools and the project's build scripts".into(),
        };
        let is_enrolled = Journal::of(self.engine.context()).is_enrolled();
        let call = Call::tool(format!("op.{}", self.operation.name), json!(self.choices));
        self.engine.evaluate(call).knowing([Fact::HostOperation { what, started_by_person, is_enrolled }])
    }

    /// Runs it, and returns its record and its log. `seconds` replaces its time limit.
    pub(crate) fn perform(
        &self,
        _: Authorization,
        seconds: Option<u64>,
        observer: &dyn Observer,
    ) -> Fallible<(Entry, String)> {
        let (policy, work) = (self.engine.policy(), self.operation.work);
        let journal = Journal::of(&policy.composed().context);
        journal
            .entries()
            .iter()
            .take(1)
            .filter(|last| last.state == State::Interrupted)
            .for_each(|last| observer.note(&last.summary()));
        let (mut entry, _authority) = journal.begin(self.operation.name, self.choices.clone(), self.engine.via())?;
        observer.note(&format!("operation {} has started", entry.id));
        let own_limit = if let Work::Declared(declared) = work { declared.timeout } else { None };
        let limit = Duration::from_secs(seconds.or(own_limit).unwrap_or(DEFAULT_SECONDS));
        let mut run = Run::new(policy, &journal, &entry, limit, observer)?;
        let outcome = match work {
            Work::BuiltIn(BuiltIn(.., work)) => work(&mut run),
            Work::Declared(declared) => {
                let words = self.filled(declared, &entry.scratch.to_string_lossy());
                run.step(&words.iter().map(String::as_str).collect::<Vec<_>>()).map(|_| Value::Null)
            }
        };
        let log = run.close()?;
        match outcome {
            Ok(result) => (entry.state, entry.result) = (State::Succeeded, result),
            Err(error) => {
                entry.state = error.downcast_ref().map_or(State::Failed, |CutShort(state, ..)| *state);
                entry.cause = Some(error.to_string());
            }
        }
        journal.write(&entry)?;
        Ok((entry, log))
    }
}
