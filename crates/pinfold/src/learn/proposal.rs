//! The fewest additions under which the wanted things pass and the refused ones still do not.

use std::collections::BTreeMap;

use pinfold_sandbox::Layout;
use serde::Serialize;

use super::Experience;
use super::addition::{Addition, Obstacle, needed, widened};
use super::experience::Want;
use super::sighting::{Fate, Sighting};
use crate::Policy;
use crate::args::Fallible;
use pinfold_engine::policy::PolicyText;

/// More than this cannot be reviewed at once.
const MAX_STEPS: usize = 100;

#[derive(Default, Serialize)]
pub(crate) struct Proposal {
    pub(crate) steps: Vec<Step>,
    /// How many prompts and blocks would remain, by cause.
    pub(crate) left_out: BTreeMap<Obstacle, usize>,
    /// What to look at before accepting, and what to do after.
    pub(crate) notes: Vec<String>,
    /// What has been found to let a refused thing pass. More steps only let more pass.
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
    pub(crate) becomes: Fate,
}

/// A confined command does not see a folder that is not granted, so `mkdir -p` is blocked there, short of its goal.
fn on_the_way(sighting: &Sighting) -> Option<String> {
    let Sighting::Write(path) = sighting else { return None };
    let doubt = "the command may only have been on its way to something in it, which is a narrower grant";
    path.is_dir().then(|| format!("All of the folder {} is proposed, but {doubt}.", path.display()))
}

impl Proposal {
    pub(crate) fn of(experience: &Experience, policy: &Policy) -> Self {
        let (mut proposal, mut wider, mut avoided) = (Self::default(), policy.clone(), Vec::new());
        for (sighting, want) in experience.wants.iter().filter(|(sighting, _)| !sighting.passes(policy)) {
            match proposal.extend(sighting, &mut wider, experience) {
                Ok(()) => avoided.push((sighting, *want)),
                Err(obstacle) => *proposal.left_out.entry(obstacle).or_default() += want.count,
            }
        }
        proposal.prune(&avoided.iter().map(|(sighting, _)| *sighting).collect::<Vec<_>>(), policy);
        proposal.notes = avoided.iter().filter_map(|(sighting, _)| on_the_way(sighting)).collect();
        proposal.count(&avoided, policy);
        let notes = |policy: &Policy| Layout::of(policy.composed()).notes.into_iter().map(|note| note.text);
        let old: Vec<String> = notes(policy).collect();
        let new = widened(policy, proposal.additions()).into_iter().flat_map(|wider| notes(&wider).collect::<Vec<_>>());
        proposal.notes.extend(new.filter(|note| !old.contains(note)));
        proposal
    }

    fn additions(&self) -> impl Iterator<Item = &Addition> + Clone {
        self.steps.iter().flat_map(|step| &step.additions)
    }

    /// Adds what `wider`, the policy with the steps so far, lacks for one more thing.
    fn extend(&mut self, sighting: &Sighting, wider: &mut Policy, experience: &Experience) -> Result<(), Obstacle> {
        if sighting.passes(wider) {
            return Ok(());
        } else if self.steps.len() == MAX_STEPS {
            return Err(Obstacle::Later);
        }
        let additions = needed(sighting, wider)?;
        if self.too_wide.contains(&additions) {
            return Err(Obstacle::Refused);
        }
        let next = (!additions.is_empty()).then(|| widened(wider, &additions)).transpose()?;
        let next = next.filter(|next| sighting.passes(next)).ok_or(Obstacle::NoRule)?;
        for (policy, refused) in &experience.refusals {
            let there = widened(policy, self.additions().chain(&additions))?;
            if refused.iter().any(|refused| refused.passes(&there)) {
                self.too_wide.push(additions);
                return Err(Obstacle::Refused);
            }
        }
        let (subject, becomes) = (sighting.to_string(), sighting.fate(&next));
        self.steps.push(Step { additions, subject, count: 0, approved: false, let_through: false, becomes });
        *wider = next;
        Ok(())
    }

    /// Drops each addition that later ones have made needless.
    fn prune(&mut self, avoided: &[&Sighting], policy: &Policy) {
        for step in 0..self.steps.len() {
            for index in (0..self.steps[step].additions.len()).rev() {
                let removed = self.steps[step].additions.remove(index);
                let Step { subject, .. } = &self.steps[step];
                // Its own sighting is the likeliest to need it, so that one is tried first.
                let own = avoided.iter().filter(|sighting| sighting.to_string() == *subject).take(1);
                let rest = widened(policy, self.additions());
                if !rest.is_ok_and(|rest| own.chain(avoided).all(|sighting| sighting.passes(&rest))) {
                    self.steps[step].additions.insert(index, removed);
                }
            }
        }
        self.steps.retain(|step| !step.additions.is_empty());
    }

    /// Credits each avoided thing to the step from which on it passes.
    fn count(&mut self, avoided: &[(&Sighting, Want)], policy: &Policy) {
        let up_to = |last: usize| widened(policy, self.steps[..=last].iter().flat_map(|step| &step.additions));
        let stages: Vec<Policy> = (0..self.steps.len()).flat_map(up_to).collect();
        for (sighting, want) in avoided {
            if let Some(step) = self.steps.get_mut(stages.partition_point(|stage| !sighting.passes(stage))) {
                (step.count, step.approved) = (step.count + want.count, step.approved || want.was_approved);
                step.let_through |= want.was_let_through;
            }
        }
    }

    /// The file's text with the additions; `None` if there are none.
    pub(crate) fn applied_to(&self, revision: &PolicyText) -> Fallible<Option<String>> {
        let mut text = None;
        for Addition { key, entry } in self.additions() {
            text = Some(revision.format().with_entry(text.as_deref().or(revision.text.as_deref()), key, entry)?);
        }
        Ok(text)
    }

    /// What each addition is for, and what is left out, a line each.
    pub(crate) fn explanation(&self) -> Vec<String> {
        let steps = self.steps.iter().map(|Step { additions, subject, count, approved, let_through, becomes }| {
            let entries: Vec<&str> = additions.iter().map(|addition| &*addition.entry).collect();
            let answer = match (approved, let_through) {
                (true, _) => "you approved it",
                (false, true) => "the client let it through",
                (false, false) => "no answer recorded",
            };
            let place = becomes.run.as_ref().map(|run| format!("; would run: {run}")).unwrap_or_default();
            format!("{} ({count}x; {answer}{place}) for: {subject}", entries.join(" and "))
        });
        let rest = self.left_out.iter().map(|(obstacle, count)| format!("Left out {count}: {}.", obstacle.text()));
        steps.chain(self.notes.iter().cloned()).chain(rest).collect()
    }
}
