//! The journal under a policy: what it covers, the steps of commands and file tools, and what the
//! person is told of them.

use std::path::{Path, PathBuf};
use std::time::Duration;

use pinfold_journal::{Change, Checkout, Coverage, Header, Journal, Kind, Limits, Recorder, Step};
use pinfold_policy::{Access, Amount, HostContext, Policy, Role, Setting, Source, Target};
use pinfold_sandbox::{Journalled, Journalling, Session};

use crate::mask::Mask;
use crate::request::Named;
use crate::resolve::is_build_output;

/// A note names this many files.
const MAX_NAMED: usize = 3;

pub(crate) const ON_THE_HOST: &str = "it ran on the host";
const NO_GATE: &str = "the sandbox has no gate here";

/// The user's journal.
pub fn journal(context: &HostContext) -> Journal {
    Journal::at(context.state_folder().join("journal"))
}

/// Removes what is past the policy's limits. After a failure, the next step tries again.
pub fn trim(policy: &Policy, newest: Option<&Step>) {
    let limits = Limits {
        max_size: policy.amount(Amount::UndoMaxSize).value,
        keep: Duration::from_millis(policy.amount(Amount::UndoKeep).value),
    };
    let is_running =
        |id: &str| !matches!(Session::find(&policy.context.state_folder(), id), Ok(None));
    if let Err(error) = journal(&policy.context).trim(limits, newest, &is_running) {
        tracing::debug!(%error, "the journal is not trimmed");
    }
}

/// All of a checkout has one list of steps, in whichever of its folders they start.
fn project_of(policy: &Policy) -> &Path {
    policy
        .repository
        .as_ref()
        .map_or(&policy.context.project, |repository| &repository.top)
}

fn checkout(policy: &Policy) -> Option<Checkout> {
    let repository = policy.repository.as_ref()?;
    let folders = repository.folders.as_ref()?;
    Some(Checkout {
        top: repository.top.clone(),
        own: folders.own.clone(),
        common: folders.common.clone(),
    })
}

fn coverage(policy: &Policy) -> Coverage {
    let mut coverage = Coverage {
        project: policy.context.project.clone(),
        checkout: checkout(policy),
        ..Coverage::default()
    };
    for entry in policy
        .files
        .entries()
        .iter()
        .filter(|entry| entry.role.grants(Access::Write))
    {
        match (entry.role, &entry.origin.source) {
            // Package caches, the session's `/tmp`, and a client's own state.
            (Role::Automatic(_) | Role::Approved(_), Source::DevTools | Source::BuiltIn) => {
                coverage.skipped.push(entry.root.clone())
            }
            _ => coverage.kept.push(entry.root.clone()),
        }
    }
    coverage
}

/// What a step is about, before it is known whether it changes anything.
pub(crate) struct Subject<'a> {
    pub(crate) policy: &'a Policy,
    pub(crate) text: &'a str,
    /// The number of its decision in the ledger.
    pub(crate) record: Option<u64>,
}

impl Subject<'_> {
    /// `None` if the journal is off.
    fn journalling(&self, kind: Kind) -> Option<Journalling> {
        let Self {
            policy,
            text,
            record,
        } = *self;
        if !policy.settings.is_on(Setting::Undo) {
            return None;
        }
        let mut header = Header::new(
            project_of(policy),
            Mask::of(policy).apply_and_cut(text),
            kind,
        );
        (header.session, header.record) = (policy.context.session.clone(), record);
        let max_size = policy.amount(Amount::UndoMaxSize).value;
        Some(Journalling {
            journal: journal(&policy.context),
            header,
            coverage: coverage(policy),
            max_size,
        })
    }

    fn recorder(&self, kind: Kind) -> Option<Recorder> {
        let Journalling {
            journal,
            header,
            coverage,
            max_size,
        } = self.journalling(kind)?;
        Some(Recorder::new(journal, header, coverage, max_size))
    }

    /// What a confined command is journalled with.
    pub(crate) fn for_command(&self) -> Option<Journalling> {
        self.journalling(Kind::Command)
            .inspect(|plan| plan.journal.seal_abandoned(false))
    }

    /// Saves the files that a tool is about to change. The step is sealed once they have changed.
    pub(crate) fn save_for_tool(&self, targets: &[Named<Target>], deletes: bool) {
        let Some(mut recorder) = self.recorder(Kind::FileTool) else {
            return;
        };
        for Named {
            subject: target, ..
        } in targets
        {
            // A tool that deletes or replaces a link does not follow it.
            for link in target.spellings().iter().filter(|name| name.is_symlink()) {
                recorder.writing(link);
            }
            match deletes {
                true => recorder.removing_tree(target.real()),
                false => recorder.writing_with_folders(target.real()),
            }
        }
        if recorder.step().is_some() {
            trim(self.policy, recorder.step());
        }
    }

    /// Leaves a step which says that a command was not journalled, and why.
    pub(crate) fn record_unseen(&self, cause: &str) {
        if let Some(mut recorder) = self.recorder(Kind::NotJournalled(cause.into())) {
            recorder.begin();
            if let Some(step) = recorder.step().filter(|step| step.seal().is_ok()) {
                trim(self.policy, Some(step));
            }
        }
    }

    /// Ends a confined command's step. Returns the notes on what it has destroyed.
    pub(crate) fn finish(&self, journalled: Option<&Journalled>) -> Vec<String> {
        let Some(Journalled {
            step,
            failure,
            has_jobs,
        }) = journalled
        else {
            self.record_unseen(NO_GATE);
            return Vec::new();
        };
        let unrecorded = |cause: &dyn std::fmt::Display| {
            format!(
                "some changes of this command CANNOT BE UNDONE, since the journal could not be written: {cause}."
            )
        };
        let mut notes = Vec::from_iter(failure.as_ref().map(|cause| unrecorded(cause)));
        let sealed = step.map_or(Ok(None), |number| seal(self.policy, number, *has_jobs));
        match sealed.and_then(|step| step.map_or(Ok(Vec::new()), |step| self.notes_on(&step))) {
            Ok(more) => notes.extend(more),
            Err(error) if notes.is_empty() => notes.push(unrecorded(&error)),
            Err(_) => {}
        }
        notes
    }

    fn notes_on(&self, step: &Step) -> std::io::Result<Vec<String>> {
        let (changes, mut losses) = step.changes_and_losses(checkout(self.policy).as_ref())?;
        let is_lost = |change: &&Change| !change.is_kept && !change.is_rebuilt;
        let lost: Vec<PathBuf> = changes
            .iter()
            .filter(is_lost)
            .map(|change| change.path.clone())
            .collect();
        let project = &self.policy.context.project;
        losses.retain(|path| !is_build_output(path.strip_prefix(project).unwrap_or(path)));
        let mut notes = Vec::new();
        let not_kept: std::collections::HashSet<&PathBuf> = lost.iter().collect();
        losses.retain(|path| !not_kept.contains(path));
        // An agent's run ends with a summary of its own.
        if !losses.is_empty() && !self.policy.context.is_client_with_hook() {
            let (files, number) = (self.listing(&losses), step.number);
            notes.push(format!("this removed or overwrote what git cannot bring back: {files}. The person can take it back with `pinfold undo --step {number}`."));
        }
        if !lost.is_empty() {
            let (files, limit) = (
                self.listing(&lost),
                self.policy.amount(Amount::UndoMaxSize).text,
            );
            notes.push(format!("the old content of {files} was NOT KEPT, and so cannot be undone: the disk is full, or it is too large for undo.max_size ({limit})."));
        }
        Ok(notes)
    }

    fn listing(&self, paths: &[PathBuf]) -> String {
        let name = |path: &PathBuf| {
            self.policy
                .context
                .abbreviate(Path::new(path))
                .display()
                .to_string()
        };
        let named = paths
            .iter()
            .take(MAX_NAMED)
            .map(name)
            .collect::<Vec<_>>()
            .join(", ");
        match paths.len().saturating_sub(MAX_NAMED) {
            0 => named,
            more => format!("{named} and {more} more"),
        }
    }
}

/// Seals a command's step, and returns it unless it has changed nothing.
pub(crate) fn seal(policy: &Policy, number: u64, has_jobs: bool) -> std::io::Result<Option<Step>> {
    let project = journal(&policy.context).project(project_of(policy));
    let Some(step) = project.step(number)? else {
        return Ok(None);
    };
    let sealed = if has_jobs {
        step.seal_so_far(&pinfold_sandbox::may_be_written)
    } else {
        step.seal()
    };
    trim(policy, Some(&step));
    match project.step(number)? {
        Some(step) => sealed.map(|()| Some(step)),
        None => Ok(None),
    }
}
