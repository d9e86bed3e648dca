//! What was stopped and might be allowed, and what was refused on purpose and must stay so.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::sighting::Sighting;
use crate::flags::{Common, Fallible};
use crate::ledger::{Filter, Ledger, Mask, field};
use crate::{Block, Code, Policy};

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
    pub(crate) fn recorded(flags: &Common, policy: &Policy, filter: &Filter) -> Fallible<Self> {
        let matches = filter.matcher(Some(&policy.0.context.project));
        let (mut declined, mut approved, mut let_through) = (HashSet::new(), HashSet::new(), HashSet::new());
        let mut stopped = BTreeMap::<(String, String, Sighting), (usize, bool)>::new();
        Ledger::of(&policy.0.context).records(&mut Default::default(), |record, _| {
            let text = |name| field(&record, name).to_owned();
            match (field(&record, "event"), field(&record, "verdict")) {
                ("answer", "allow") if record["decider"] == "person" => _ = approved.insert(text("subject")),
                ("answer", "allow") => _ = let_through.insert(text("subject")),
                ("answer", _) => _ = declined.insert(text("subject")),
                (_, "allow") => {}
                _ if record["noise"] == true => {}
                (event, _) => {
                    let Some(sighting) = Sighting::of(&record) else { return Ok(()) };
                    let (count, by_rule) = stopped.entry((text("project"), text("subject"), sighting)).or_default();
                    *count += usize::from(matches(&record));
                    *by_rule |= record["code"] == "RULE_DENIED" || (event == "block" && record["rule"].is_string());
                }
            }
            Ok(())
        })?;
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
            let there = Common { project: Some(project.into()), ..flags.clone() }.builder().load();
            let there = there.unwrap_or_else(|_| policy.clone());
            sightings.retain(|sighting| could_open(sighting, &there));
            experience.refusals.extend((!sightings.is_empty()).then_some((there, sightings)));
        }
        Ok(experience)
    }

    /// The same refusals, with the blocks of one run as all that is wanted.
    pub(crate) fn wanting(self, blocks: &[Block], policy: &Policy) -> Self {
        let mask = Mask::of(&policy.0);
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
