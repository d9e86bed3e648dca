//! Runs one confined command from this process, records its blocks and explains them.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use pinfold_policy::{Policy, StepRestrictions, real_path, stored_path};
#[cfg(target_os = "linux")]
use pinfold_sandbox::notices::Notice;
use pinfold_sandbox::{OuterRing, Plan, Session, SessionAttachment, Stream};
use serde::{Deserialize, Serialize};

use super::error::{Failure, RunError};
use super::signing;
use crate::ledger::Entry;
use crate::outcome::{Block, Outcome, advice, is_noise};
use crate::policy::UNRECORDED;
#[cfg(target_os = "linux")]
use crate::ring;
use crate::undo;

/// A command to confine.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Launch {
    pub(crate) words: Vec<OsString>,
    /// From the project.
    #[serde(with = "stored_path")]
    pub(crate) cwd: PathBuf,
    pub(crate) watch: bool,
    /// What the ledger calls it. Without one, nothing is recorded.
    pub(crate) subject: Option<String>,
    /// The number of its decision in the ledger.
    pub(crate) record: Option<u64>,
    /// It runs for as long as its client does, so it has no time limit, and no record waits for its
    /// exit status.
    pub(crate) is_server: bool,
    /// For a step of a preparation: all that it may change and reach.
    pub(crate) restrictions: Option<StepRestrictions>,
}

/// An outcome, in the form in which a helper process sends it.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Report {
    pub(super) status: u8,
    pub(super) not_started: Option<String>,
    pub(super) sandbox: Option<pinfold_sandbox::Outcome>,
    pub(super) notes: Vec<String>,
    pub(super) ledger_error: Option<String>,
}

impl From<Report> for Outcome {
    fn from(
        Report {
            status,
            not_started,
            sandbox,
            notes,
            ledger_error,
        }: Report,
    ) -> Self {
        let outcome = sandbox.map_or(
            Self {
                status,
                not_started,
                ..Self::default()
            },
            Self::from,
        );
        Self {
            notes,
            ledger_error,
            ..outcome
        }
    }
}

impl Launch {
    /// Runs the command with this process standing in for it: it takes the command's signals, and
    /// should end soon after. Only a process with one thread may call this.
    pub(crate) fn stand_in(
        self,
        policy: &Policy,
        session: Option<&Session>,
        stdout: Option<Stream>,
        outer_ring: Option<OuterRing<'_>>,
    ) -> Result<Outcome, RunError> {
        Ok(self.run(policy, session, stdout, None, outer_ring)?.into())
    }

    /// The command is killed when `cancel` becomes readable.
    pub(super) fn run(
        self,
        own: &Policy,
        session: Option<&Session>,
        stdout: Option<Stream>,
        cancel: Option<Stream>,
        outer_ring: Option<OuterRing<'_>>,
    ) -> Result<Report, Failure> {
        let restricted = self
            .restrictions
            .as_ref()
            .map(|step| own.restricted(step, self.words.clone()))
            .transpose()?;
        let policy = restricted.as_ref().unwrap_or(own);
        let cwd = real_path(&policy.context.project.join(&self.cwd)).map_err(|error| {
            Failure::Folder {
                folder: self.cwd.display().to_string(),
                cause: error.to_string(),
            }
        })?;
        let mut notes = Vec::from_iter(session.and_then(take_unrecorded));
        let on_late_block = &|block| self.record_late(&Block(block), policy);
        let progress = Mutex::new((0_usize, Vec::<Block>::new()));
        let on_blocks = &|blocks: &[pinfold_sandbox::Block]| {
            let (reported, waiting) = &mut *progress.lock().unwrap_or_else(PoisonError::into_inner);
            *reported += blocks.len();
            waiting.extend(self.record_early(blocks, policy, own));
        };
        let typed = || self.words.join(" ".as_ref()).to_string_lossy().into_owned();
        let text = &self.subject.clone().unwrap_or_else(typed);
        let step = undo::Subject {
            policy,
            text,
            record: self.record,
        };
        let on_jobs_end = &|number| _ = undo::seal(policy, number, false);
        let sandbox = pinfold_sandbox::run(Plan {
            journal: step.for_command(),
            #[cfg(target_os = "linux")]
            broker: super::broker::for_command(policy, text)?,
            #[cfg(not(target_os = "linux"))]
            broker: None,
            is_timed: !self.is_server,
            outer_ring,
            on_host: &|_host| {
                #[cfg(target_os = "linux")]
                ring::post(&policy.context, Notice::Reached(_host));
            },
            on_blocks,
            policy,
            command: self.words.clone(),
            cwd: cwd.clone(),
            watch: self.watch,
            stdio: [None, stdout, None],
            stands_in: true,
            attachment: session.map(|session| SessionAttachment {
                session,
                on_late_block,
                on_jobs_end,
            }),
            signing: signing::key_for(policy).and_then(Result::ok),
            cancel,
        });
        let (reported, mut unrecorded) = progress
            .into_inner()
            .unwrap_or_else(PoisonError::into_inner);
        let sandbox = sandbox.inspect_err(|_| _ = self.record(&unrecorded, false, policy, own))?;
        unrecorded.extend(sandbox.blocks.iter().skip(reported).cloned().map(Block));
        let outcome = Outcome::from(sandbox.clone());
        tracing::debug!(
            status = outcome.status(),
            blocks = outcome.blocks().len(),
            "the command has ended"
        );

        notes.extend(outcome.not_started.clone());
        #[cfg(target_os = "linux")]
        if let Some(limit) = outcome.limit {
            let subject = crate::mask::Mask::of(policy).apply_and_cut(text);
            ring::post(&policy.context, Notice::Limit(subject, limit));
        }
        if let Some(origin) = outcome
            .limit
            .and_then(|limit| policy.amount(limit.amount()).origin)
        {
            notes.push(format!("the command has hit the limit {origin}."));
        } else if outcome.limit.is_some() {
            let count = policy.amount(pinfold_policy::Amount::Processes).value;
            notes.push(format!("the command has passed {count} processes and threads. To allow more, set `limits.processes`."));
        }
        if outcome.not_started.is_some() && outcome.blocks.is_empty() {
            notes.extend(advice::for_missing_program(
                self.words[0].as_ref(),
                &cwd,
                policy,
            ));
        }
        // The command has run, so a ledger that fails can only be reported.
        let ledger_error = self
            .record(&unrecorded, outcome.status() == 0, policy, own)
            .err();
        notes.extend(
            ledger_error
                .iter()
                .map(|error| format!("the blocks of this command are NOT RECORDED: {error}")),
        );
        if self.subject.is_some() || restricted.is_none() {
            notes.extend(advice::for_blocks(
                &outcome.meaningful_blocks(policy),
                policy,
                restricted.is_some(),
            ));
        }
        if let Some(cause) = self
            .subject
            .as_ref()
            .and_then(|line| signing::hindrance(line, outcome.status(), policy))
        {
            notes.push(format!("git cannot sign a commit in the sandbox: {cause}."));
        }
        notes.extend(step.finish(sandbox.journalled.as_ref()));
        Ok(Report {
            sandbox: Some(sandbox),
            notes,
            ledger_error,
            ..Report::default()
        })
    }

    /// Records blocks of a run that was `held` by one policy, under the person's `own`.
    fn record(
        &self,
        blocks: &[Block],
        has_succeeded: bool,
        held: &Policy,
        own: &Policy,
    ) -> Result<(), String> {
        let Some(subject) = &self.subject else {
            return Ok(());
        };
        let entries = blocks
            .iter()
            .map(|block| Entry::block(block, is_noise(block, has_succeeded, held), own));
        Entry::record(entries.collect(), subject, None, own)
            .map(drop)
            .map_err(|error| error.to_string())
    }

    /// Records blocks while the command runs, so that they outlast a launcher that is killed.
    /// Returns those that are left for its end: what the ledger did not take, and a program's own
    /// probing, where the exit status tells whether it mattered.
    fn record_early(
        &self,
        blocks: &[pinfold_sandbox::Block],
        held: &Policy,
        own: &Policy,
    ) -> Vec<Block> {
        let (now, mut later): (Vec<_>, Vec<_>) = blocks
            .iter()
            .cloned()
            .map(Block)
            .partition(|block| self.is_server || !is_noise(block, true, held));
        if self.record(&now, false, held, own).is_err() {
            later.extend(now);
        }
        later
    }

    /// Records what is refused to a background job. Nobody waits for that job, so a failure is left
    /// with the session for its next command to report.
    fn record_late(&self, block: &Block, policy: &Policy) {
        if self
            .record(std::slice::from_ref(block), true, policy, policy)
            .is_err()
            && let Some(id) = &policy.context.session
            && let Ok(Some(session)) = Session::find(&policy.context.state_folder(), id)
        {
            let _ = session.set(UNRECORDED, true);
        }
    }
}

/// The note on a failure that `record_late` has left, once.
fn take_unrecorded(session: &Session) -> Option<String> {
    if !session.description.grants.contains(UNRECORDED) {
        return None;
    }
    let _ = session.set(UNRECORDED, false);
    Some("blocks of a background job of this session are NOT RECORDED: the ledger could not be written.".into())
}
