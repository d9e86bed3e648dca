//! Each conversation's calls in order, with what they changed, and undoing them from the page.

use std::collections::{BTreeMap, VecDeque};
use std::path::{Path, PathBuf};

use pinfold_engine::ledger::{Event, Ledger, Record};
use pinfold_journal::{Kind, Selection, Step};
use pinfold_policy::hash_of;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Api, PageError};
use crate::Verdict;
use crate::steps::{Names, Steps, StepsError, numbers_of, unseen_parts};

const MAX_CONVERSATIONS: usize = 100;
const MAX_CALLS: usize = 500;
const MAX_LINES: usize = 200;
const MAX_PATCH: usize = 512 << 10;

/// A session in a project. What ran in no session counts as one conversation.
#[derive(Deserialize)]
pub(super) struct Conversation {
    project: PathBuf,
    session: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct StepOf {
    project: PathBuf,
    step: u64,
}

#[derive(Deserialize)]
pub(super) struct UndoRequest {
    #[serde(flatten)]
    of: StepOf,
    /// Also take back the later steps of its conversation.
    back: bool,
    force: bool,
    /// The digest of the plan that the person has seen. Without it, the plan is only shown.
    seen: Option<String>,
}

/// One call, by what the ledger and the journal have of it.
#[derive(Default, serde::Serialize)]
struct Call {
    time: String,
    subject: String,
    /// What became of it, in a word or two.
    outcome: &'static str,
    #[serde(skip)]
    record: Option<u64>,
    step: Option<u64>,
    changes: Vec<String>,
    remark: Option<String>,
    blocks: Vec<String>,
}

fn time_of(step: &Step) -> String {
    humantime::format_rfc3339_millis(step.header.time()).to_string()
}

fn cut(lines: Vec<String>) -> Vec<String> {
    crate::steps::cut(lines, MAX_LINES, "")
}

/// Adds a record to the calls so far.
fn add_record(calls: &mut VecDeque<Call>, record: Record) {
    let Record {
        seq,
        time,
        subject,
        verdict,
        event,
        ..
    } = record;
    let same_call = calls.iter().rposition(|call| call.subject == subject);
    let new = Call {
        time,
        subject,
        outcome: "ran",
        ..Call::default()
    };
    match (event, same_call) {
        (Event::Decision(_), _) => {
            let outcome = match verdict {
                Verdict::Allow => "allowed",
                Verdict::Ask => "asked",
                Verdict::Deny => "denied",
            };
            calls.push_back(Call {
                outcome,
                record: Some(seq),
                ..new
            });
        }
        (Event::Answer(_), Some(index)) => {
            calls[index].outcome = if verdict == Verdict::Allow {
                "approved"
            } else {
                "declined"
            }
        }
        (Event::Block(block), index) if !block.noise => {
            let index = index.unwrap_or_else(|| {
                calls.push_back(new);
                calls.len() - 1
            });
            if calls[index].blocks.len() < MAX_LINES {
                calls[index]
                    .blocks
                    .push(format!("{} {}", block.access.name(), block.target));
            }
        }
        _ => {}
    }
    calls.drain(..calls.len().saturating_sub(MAX_CALLS));
}

impl Api {
    fn with_steps<T>(
        &self,
        act: impl FnOnce(&Steps<'_>) -> std::io::Result<T>,
    ) -> Result<T, PageError> {
        let policy = self.options.builder().load().ok();
        let steps = Steps::open(&self.context, policy.as_ref())?;
        Ok(act(&steps).map_err(|error| steps.failure(error))?)
    }

    /// Those that have changed something, the latest first.
    pub(super) fn conversations(&self) -> Result<Value, PageError> {
        let mut found = BTreeMap::<(PathBuf, Option<String>), (String, usize)>::new();
        self.with_steps(|steps| {
            for project in steps.journal.projects() {
                for step in project.steps_from(0) {
                    let step = step?;
                    let (last, count) = found
                        .entry((step.header.project().into(), step.header.session.clone()))
                        .or_default();
                    (*last, *count) = (time_of(&step), *count + 1);
                }
            }
            Ok(())
        })?;
        let mut found = Vec::from_iter(found);
        found.sort_by(|(_, one), (_, other)| other.cmp(one));
        let shown = found.into_iter().take(MAX_CONVERSATIONS);
        Ok(shown.map(|((project, session), (time, steps))| json!({"project": project.to_string_lossy(), "session": session, "time": time, "steps": steps})).collect())
    }

    pub(super) fn conversation(
        &self,
        Conversation { project, session }: &Conversation,
    ) -> Result<Value, PageError> {
        let mut calls = VecDeque::new();
        for record in Ledger::of(&self.context).records()?.readable() {
            let record = record?;
            if record.session == *session && Path::new(&record.project).starts_with(project) {
                add_record(&mut calls, record);
            }
        }
        self.with_steps(|steps| {
            let (mut numbers, names) = (Vec::new(), Names(project));
            let mut own = Vec::new();
            for step in steps.journal.project(project).steps_from(0) {
                let step = step?;
                let undoes_own = matches!(&step.header.kind, Kind::Undo { steps, .. } if steps.iter().any(|number| numbers.contains(number)));
                if step.header.session == *session || undoes_own {
                    numbers.push(step.number);
                    own.push(step);
                }
            }
            for step in own.iter().rev().take(MAX_CALLS) {
                let (header, time) = (&step.header, time_of(step));
                let is_its_call = |call: &Call| call.step.is_none() && call.record == header.record && call.subject == header.subject;
                let index = calls.iter().rposition(is_its_call).unwrap_or_else(|| {
                    calls.push_back(Call { time, subject: header.subject.clone(), outcome: "ran", ..Call::default() });
                    calls.len() - 1
                });
                let call = &mut calls[index];
                (call.step, call.remark, call.changes) = (Some(step.number), names.remark(step), cut(names.changes(&step.changes()?)));
            }
            Ok(())
        })?;
        calls
            .make_contiguous()
            .sort_by(|one, other| one.time.cmp(&other.time));
        Ok(json!(calls))
    }

    pub(super) fn diff(&self, StepOf { project, step }: &StepOf) -> Result<Value, PageError> {
        let (mut patch, names) = (Vec::new(), Names(project));
        let left_out = self.with_steps(|steps| {
            let step = Vec::from_iter(steps.journal.project(project).step(*step)?);
            Step::write_patch(&step, project, &mut patch)
        })?;
        let mut remarks: Vec<String> = left_out
            .iter()
            .map(|(path, cause)| format!("{} is not shown: {cause}.", names.of(path)))
            .collect();
        if patch.len() > MAX_PATCH {
            patch.truncate(MAX_PATCH);
            remarks.insert(
                0,
                format!(
                    "This is its start. `pinfold changes --diff --step {step}` prints all of it."
                ),
            );
        }
        Ok(json!({"patch": String::from_utf8_lossy(&patch), "remarks": cut(remarks)}))
    }

    pub(super) fn undo(
        &self,
        UndoRequest {
            of,
            back,
            force,
            seen,
        }: &UndoRequest,
    ) -> Result<Value, PageError> {
        let policy = self.options.builder().load().ok();
        let (steps, names) = (
            Steps::open(&self.context, policy.as_ref())?,
            Names(&of.project),
        );
        let project = steps.journal.project(&of.project);
        let plan = project.step(of.step).and_then(|step| {
            let selection = match (step, back) {
                (Some(step), true) => Selection {
                    from: Some(of.step),
                    session: step.header.session,
                    ..Selection::default()
                },
                _ => Selection {
                    step: Some(of.step),
                    ..Selection::default()
                },
            };
            project.plan_undo(&selection, &[], *force)
        });
        let plan = plan
            .map_err(|error| steps.failure(error))?
            .ok_or_else(|| StepsError::NoSuchStep("that step is no longer on record".into()))?;
        let (title, actions, unseen) =
            (numbers_of(&plan), names.actions(&plan), unseen_parts(&plan));
        let mut obstacles = plan.obstacles();
        let digest = hash_of(format!("{title} {actions:?} {obstacles:?}").as_bytes());
        let is_done = seen.as_ref() == Some(&digest);
        if is_done {
            obstacles = steps.carry_out(plan)?.obstacles;
        }
        let can_force = obstacles
            .iter()
            .any(|(_, obstacle)| obstacle.yields_to_force());
        let left = cut([names.obstacles(&obstacles), unseen].concat());
        Ok(
            json!({"title": title, "actions": cut(actions), "left": left, "can_force": can_force, "digest": digest, "done": is_done}),
        )
    }
}
