//! The fewest additions under which the wanted things pass and the refused ones still do not.

use std::collections::BTreeMap;

use pinfold_engine::policy::PolicyText;
use pinfold_sandbox::Layout;
use serde::Serialize;

use super::History;
use super::addition::{Addition, SkipReason, needed, widened};
use super::attempt::{Attempt, Judgement};
use super::error::Result;
use super::history::Occurrences;
use crate::Policy;

/// More than this cannot be reviewed at once.
const MAX_STEPS: usize = 100;

#[derive(Default, Serialize)]
pub(crate) struct Proposal {
    pub(crate) steps: Vec<Step>,
    /// How many prompts and blocks would remain, by cause.
    pub(crate) left_out: BTreeMap<SkipReason, usize>,
    /// What to look at before accepting, and what to do after.
    pub(crate) notes: Vec<String>,
    /// Additions known to allow a refused attempt. Later steps only widen the policy, so these are
    /// not tried again.
    #[serde(skip)]
    too_wide: Vec<Vec<Addition>>,
}

/// Additions, the first thing that needed them, and how many prompts and blocks they spare.
#[derive(Serialize)]
pub(crate) struct Step {
    pub(crate) additions: Vec<Addition>,
    pub(crate) subject: String,
    pub(crate) count: usize,
    pub(crate) approved: bool,
    pub(crate) let_through: bool,
    pub(crate) becomes: Judgement,
}

/// A confined command does not see a folder that is not granted, so `mkdir -p` is blocked there,
/// short of its goal.
fn whole_folder_note(attempt: &Attempt) -> Option<String> {
    let Attempt::Write(path) = attempt else {
        return None;
    };
    let doubt =
        "the command may only have been on its way to something in it, which is a narrower grant";
    path.is_dir().then(|| {
        format!(
            "All of the folder {} is proposed, but {doubt}.",
            path.display()
        )
    })
}

impl Proposal {
    pub(crate) fn of(history: &History, policy: &Policy) -> Self {
        let (mut proposal, mut wider, mut avoided) = (Self::default(), policy.clone(), Vec::new());
        for (attempt, occurrences) in history
            .stopped
            .iter()
            .filter(|(attempt, _)| !attempt.passes(policy))
        {
            match proposal.extend(attempt, &mut wider, history) {
                Ok(()) => avoided.push((attempt, *occurrences)),
                Err(reason) => *proposal.left_out.entry(reason).or_default() += occurrences.count,
            }
        }
        proposal.prune(
            &avoided
                .iter()
                .map(|(attempt, _)| *attempt)
                .collect::<Vec<_>>(),
            policy,
        );
        proposal.notes = avoided
            .iter()
            .filter_map(|(attempt, _)| whole_folder_note(attempt))
            .collect();
        proposal.count(&avoided, policy);
        let notes = |policy: &Policy| {
            Layout::of(policy.composed())
                .notes
                .into_iter()
                .map(|note| note.text)
        };
        let old: Vec<String> = notes(policy).collect();
        let new = widened(policy, proposal.additions())
            .into_iter()
            .flat_map(|wider| notes(&wider).collect::<Vec<_>>());
        proposal
            .notes
            .extend(new.filter(|note| !old.contains(note)));
        proposal
    }

    fn additions(&self) -> impl Iterator<Item = &Addition> + Clone {
        self.steps.iter().flat_map(|step| &step.additions)
    }

    /// Adds what `wider`, the policy with the steps so far, lacks for one more thing.
    fn extend(
        &mut self,
        attempt: &Attempt,
        wider: &mut Policy,
        history: &History,
    ) -> Result<(), SkipReason> {
        if attempt.passes(wider) {
            return Ok(());
        } else if self.steps.len() == MAX_STEPS {
            return Err(SkipReason::Later);
        }
        let additions = needed(attempt, wider)?;
        if self.too_wide.contains(&additions) {
            return Err(SkipReason::Refused);
        }
        if additions.is_empty() {
            return Err(SkipReason::NoRule);
        }
        let next = widened(wider, &additions)?;
        if !attempt.passes(&next) {
            return Err(SkipReason::NoRule);
        }
        for (policy, refused) in &history.refusals {
            let there = widened(policy, self.additions().chain(&additions))?;
            if refused.iter().any(|refused| refused.passes(&there)) {
                self.too_wide.push(additions);
                return Err(SkipReason::Refused);
            }
        }
        let (subject, becomes) = (attempt.to_string(), attempt.judge(&next));
        self.steps.push(Step {
            additions,
            subject,
            count: 0,
            approved: false,
            let_through: false,
            becomes,
        });
        *wider = next;
        Ok(())
    }

    /// Drops each addition that later ones have made needless.
    fn prune(&mut self, avoided: &[&Attempt], policy: &Policy) {
        for step in 0..self.steps.len() {
            for index in (0..self.steps[step].additions.len()).rev() {
                let removed = self.steps[step].additions.remove(index);
                let Step { subject, .. } = &self.steps[step];
                // Its own attempt is the likeliest to need it, so that one is tried first.
                let own = avoided
                    .iter()
                    .filter(|attempt| attempt.to_string() == *subject)
                    .take(1);
                let rest = widened(policy, self.additions());
                if !rest.is_ok_and(|rest| own.chain(avoided).all(|attempt| attempt.passes(&rest))) {
                    self.steps[step].additions.insert(index, removed);
                }
            }
        }
        self.steps.retain(|step| !step.additions.is_empty());
    }

    /// Counts each avoided prompt or block for the first step that allows it.
    fn count(&mut self, avoided: &[(&Attempt, Occurrences)], policy: &Policy) {
        let up_to = |last: usize| {
            widened(
                policy,
                self.steps[..=last].iter().flat_map(|step| &step.additions),
            )
        };
        let stages: Vec<Policy> = (0..self.steps.len()).flat_map(up_to).collect();
        for (attempt, occurrences) in avoided {
            if let Some(step) = self
                .steps
                .get_mut(stages.partition_point(|stage| !attempt.passes(stage)))
            {
                (step.count, step.approved) = (
                    step.count + occurrences.count,
                    step.approved || occurrences.was_approved,
                );
                step.let_through |= occurrences.was_let_through;
            }
        }
    }

    /// The file's text with the additions; `None` if there are none.
    pub(crate) fn applied_to(&self, revision: &PolicyText) -> Result<Option<String>> {
        let mut text = None;
        for Addition { key, entry } in self.additions() {
            text = Some(revision.format().with_entry(
                text.as_deref().or(revision.text.as_deref()),
                key,
                entry,
            )?);
        }
        Ok(text)
    }

    /// What each addition is for, and what is left out, a line each.
    pub(crate) fn explanation(&self) -> Vec<String> {
        let steps = self.steps.iter().map(
            |Step {
                 additions,
                 subject,
                 count,
                 approved,
                 let_through,
                 becomes,
             }| {
                let entries: Vec<&str> =
                    additions.iter().map(|addition| &*addition.entry).collect();
                let answer = match (approved, let_through) {
                    (true, _) => "you approved it",
                    (false, true) => "the client let it through",
                    (false, false) => "no answer recorded",
                };
                let place = becomes
                    .run
                    .as_ref()
                    .map(|run| format!("; would run: {run}"))
                    .unwrap_or_default();
                format!(
                    "{} ({count}x; {answer}{place}) for: {subject}",
                    entries.join(" and ")
                )
            },
        );
        let rest = self
            .left_out
            .iter()
            .map(|(reason, count)| format!("Left out {count}: {}.", reason.text()));
        steps
            .chain(self.notes.iter().cloned())
            .chain(rest)
            .collect()
    }
}
