//! The journal's steps as the commands and the page show and undo them.

mod describe;

use std::io;
use std::path::{Path, PathBuf};

use pinfold_engine::undo;
use pinfold_journal::{Change, Journal, Kind, Plan, Project, Restored, Step};
use pinfold_policy::HostContext;

pub(crate) use self::describe::{Names, cut, title, to_json};
use crate::Policy;

/// Why steps cannot be shown or undone.
#[derive(Debug, thiserror::Error)]
pub(crate) enum StepsError {
    #[error(
        "the journal is closed to confined commands: only the person can see and undo changes, from their own terminal"
    )]
    InsideSandbox,
    #[error("{0}")]
    NoSuchStep(String),
    #[error("the journal in {} cannot be used: {}", .0.display(), .1)]
    Unusable(PathBuf, io::Error),
}

/// The journal, with its ended steps sealed and its old ones removed.
pub(crate) struct Steps<'a> {
    pub(crate) journal: Journal,
    /// `None` if the policy is broken, which must not keep the person from their files.
    policy: Option<&'a Policy>,
}

impl<'a> Steps<'a> {
    pub(crate) fn open(
        context: &HostContext,
        policy: Option<&'a Policy>,
    ) -> Result<Self, StepsError> {
        if !matches!(pinfold_sandbox::policy_in_force(), Ok(None)) {
            return Err(StepsError::InsideSandbox);
        }
        let journal = undo::journal(context);
        journal.seal_abandoned(false);
        let steps = Self { journal, policy };
        steps.trim(None);
        Ok(steps)
    }

    fn trim(&self, newest: Option<&pinfold_journal::Step>) {
        if let Some(policy) = self.policy {
            undo::trim(policy.composed(), newest);
        }
    }

    pub(crate) fn failure(&self, error: io::Error) -> StepsError {
        StepsError::Unusable(self.journal.folder().into(), error)
    }

    /// The innermost project at or above this folder that has steps, with its path.
    pub(crate) fn project_around<'p>(&self, folder: &'p Path) -> (Project, &'p Path) {
        // A repository is no part of the project that it happens to lie in.
        let depth = folder
            .ancestors()
            .position(|above| above.join(".git").exists());
        let mut candidates = folder
            .ancestors()
            .take(depth.map_or(usize::MAX, |depth| depth + 1));
        let path = candidates
            .find(|above| !self.journal.project(above).numbers().is_empty())
            .unwrap_or(folder);
        (self.journal.project(path), path)
    }

    pub(crate) fn carry_out(&self, plan: Plan) -> Result<Restored, StepsError> {
        let subject = format!("undo of {}", numbers_of(&plan));
        let restored = plan
            .carry_out(subject)
            .map_err(|error| self.failure(error))?;
        self.trim(restored.step.as_ref());
        Ok(restored)
    }
}

/// Such as `step 3`, or `steps 3 to 9`.
pub(crate) fn numbers_of(plan: &Plan) -> String {
    match &plan.steps[..] {
        [first, last] => format!("steps {} and {}", first.number, last.number),
        [first, .., last] => format!(
            "{} steps, from {} to {}",
            plan.steps.len(),
            first.number,
            last.number
        ),
        steps => steps
            .iter()
            .map(|step| format!("step {}", step.number))
            .collect(),
    }
}

/// A sentence for each of the plan's steps whose changes are not all on record.
pub(crate) fn unseen_parts(plan: &Plan) -> Vec<String> {
    let sentence = |step: &pinfold_journal::Step| {
        let (number, subject) = (step.number, title(step));
        match &step.header.kind {
            Kind::NotJournalled(cause) => Some(format!(
                "step {number} ({subject}) was not journalled: {cause}"
            )),
            _ if !step.is_whole => Some(format!(
                "some changes of step {number} could not be recorded"
            )),
            _ => None,
        }
    };
    plan.steps.iter().filter_map(sentence).collect()
}

/// The real path of a name that need not exist. A link at its end is meant itself.
pub(crate) fn real_name(start: &Path, path: &Path) -> std::io::Result<PathBuf> {
    let start = pinfold_policy::real_path(start)?;
    let resolve = |path: &Path| {
        pinfold_policy::resolve(&start, path)
            .map(|found| found.real)
            .map_err(std::io::Error::other)
    };
    match path.parent().zip(path.file_name()) {
        Some((folder, name)) => Ok(resolve(&Path::new(".").join(folder))?.join(name)),
        None => resolve(path),
    }
}

/// What a step has changed. `None` if that is known to be nothing, or the step has just expired.
pub(crate) fn changes_to_list(step: &Step) -> io::Result<Option<Vec<Change>>> {
    let is_all_recorded = step.is_whole && !matches!(step.header.kind, Kind::NotJournalled(_));
    match step.changes() {
        Ok(changes) if changes.is_empty() && is_all_recorded => Ok(None),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        changes => changes.map(Some),
    }
}
