//! What was stopped and might be allowed, and what was refused on purpose and must stay so.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::sighting::Sighting;
use crate::args::Fallible;
use crate::{Block, Code, Policy, Verdict};
use pinfold_engine::ledger::{Decider, Event, Filter, Ledger};
use pinfold_engine::mask::Mask;
use pinfold_engine::policy::Options;

#[derive(Default, Clone, Copy)]
pub(super) struct Want {
    pub(super) count: usize,
    /// The person has said yes to it.
    pub(super) was_approved: bool,
    /// A client has, with or without asking the person.
    pub(super) was_let_through: bool,
}

#[derive(Default)]
pub(crate) struct Experience {
    pub(super) wants: BTreeMap<Sighting, Want>,
    /// What the person declined or a rule denied, and a grant could open, with the policy of its project.
    pub(super) refusals: Vec<(Policy, BTreeSet<Sighting>)>,
}

impl Experience {
    /// The prompts and blocks of this project that pass the filter. Refusals count from every project and time,
    /// because the user's policy holds for all.
    pub(crate) fn recorded(options: &Options, policy: &Policy, filter: &Filter) -> Fallible<Self> {
        let matches = filter.matcher(Some(&policy.composed().context.project));
        let (mut declined, mut approved, mut let_through) = (HashSet::new(), HashSet::new(), HashSet::new());
        let mut stopped = BTreeMap::<(String, String, Sighting), (usize, bool)>::new();
        for record in Ledger::of(&policy.composed().context).records()?.readable() {
            let record = record?;
            let is_by_rule = match (&record.event, record.verdict) {
                (Event::Answer(_), verdict) => {
                    match (verdict, record.decider) {
                        (Verdict::Allow, Decider::Person) => approved.insert(record.subject),
                        (Verdict::Allow, _) => let_through.insert(record.subject),
                        _ => declined.insert(record.subject),
                    };
                    continue;
                }
                (Event::Block(block), _) if !block.noise => record.rule.is_some(),
                (Event::Decision(decision), Verdict::Ask | Verdict::Deny) => decision.code == Code::RuleDenied,
                _ => continue,
            };
            if let Some(sighting) = Sighting::of(&record) {
                let is_wanted = matches(&record);
                let (count, by_rule) = stopped.entry((record.project, record.subject, sighting)).or_default();
                *count += usize::from(is_wanted);
                *by_rule |= is_by_rule;
            }
        }
        let (mut experience, mut refused) = (Self::default(), BTreeMap::<String, BTreeSet<Sighting>>::new());
        for ((project, subject, sighting), (count, by_rule)) in stopped {
            if by_rule || declined.contains(&subject) {
                refused.entry(project).or_default().insert(sighting.clone());
            }
            if count > 0 {
                let want = experience.wants.entry(sighting).or_default();
                want.count += count;
                want.was_approved |= approved.contains(&subject);
                want.was_let_through |= let_through.contains(&subject);
            }
        }
        for (project, mut sightings) in refused {
            let there = Options { project: Some(project.into()), ..options.clone() }.builder().load();
            let there = there.unwrap_or_else(|_| policy.clone());
            sightings.retain(|sighting| could_open(sighting, &there));
            experience.refusals.extend((!sightings.is_empty()).then_some((there, sightings)));
        }
        Ok(experience)
    }

    /// The same refusals, with the blocks of one run as all that is wanted.
    pub(crate) fn wanting(self, blocks: &[Block], policy: &Policy) -> Self {
        let mask = Mask::of(policy.composed());
        let seen = |block: &Block| Sighting::of_block(block.attempt().name(), &mask.apply(block.target().to_str()?));
        let once = Want { count: 1, ..Want::default() };
        Self { wants: blocks.iter().filter_map(seen).map(|sighting| (sighting, once)).collect(), ..self }
    }
}

/// Whether it is stopped now, by something that gives way to a grant.
fn could_open(sighting: &Sighting, policy: &Policy) -> bool {
    match sighting.call() {
        Some(call) => !matches!(policy.decide(&call).code(), Code::Allow | Code::RuleDenied),
        None => sighting.matched(policy).is_some_and(|matched| matched < pinfold_policy::MatchKind::Granted),
    }
}
