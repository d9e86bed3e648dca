//! What was stopped and might be allowed, and what was refused on purpose and must stay so.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use pinfold_engine::ledger::{Decider, Event, Filter, Ledger};
use pinfold_engine::mask::Mask;
use pinfold_engine::policy::Options;

use super::attempt::Attempt;
use super::error::Result;
use crate::{Block, Code, Policy, Verdict};

/// How often an attempt was stopped, and how that was answered.
#[derive(Default, Clone, Copy)]
pub(super) struct Occurrences {
    pub(super) count: usize,
    /// The person has said yes to it.
    pub(super) was_approved: bool,
    /// A client has allowed it, with or without asking the person.
    pub(super) was_let_through: bool,
}

#[derive(Default)]
pub(crate) struct History {
    pub(super) stopped: BTreeMap<Attempt, Occurrences>,
    /// What the person declined or a rule denied, and a grant could open, with the policy of its
    /// project.
    pub(super) refusals: Vec<(Policy, BTreeSet<Attempt>)>,
}

impl History {
    /// The prompts and blocks of this project that pass the filter. Refusals count from every
    /// project and time, because the user's policy holds for all.
    pub(crate) fn recorded(options: &Options, policy: &Policy, filter: &Filter) -> Result<Self> {
        let matches = filter.matcher(Some(&policy.composed().context.project));
        let (mut declined, mut approved, mut let_through) =
            (HashSet::new(), HashSet::new(), HashSet::new());
        let mut stopped = BTreeMap::<(String, String, Attempt), (usize, bool)>::new();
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
                (Event::Decision(decision), Verdict::Ask | Verdict::Deny) => {
                    decision.code == Code::RuleDenied
                }
                _ => continue,
            };
            if let Some(attempt) = Attempt::of(&record) {
                let is_wanted = matches(&record);
                let (count, by_rule) = stopped
                    .entry((record.project, record.subject, attempt))
                    .or_default();
                *count += usize::from(is_wanted);
                *by_rule |= is_by_rule;
            }
        }
        let (mut history, mut refused) = (
            Self::default(),
            BTreeMap::<String, BTreeSet<Attempt>>::new(),
        );
        for ((project, subject, attempt), (count, by_rule)) in stopped {
            if by_rule || declined.contains(&subject) {
                refused.entry(project).or_default().insert(attempt.clone());
            }
            if count > 0 {
                let occurrences = history.stopped.entry(attempt).or_default();
                occurrences.count += count;
                occurrences.was_approved |= approved.contains(&subject);
                occurrences.was_let_through |= let_through.contains(&subject);
            }
        }
        for (project, mut attempts) in refused {
            let there = Options {
                project: Some(project.into()),
                ..options.clone()
            }
            .builder()
            .load();
            let there = there.unwrap_or_else(|_| policy.clone());
            attempts.retain(|attempt| could_open(attempt, &there));
            if !attempts.is_empty() {
                history.refusals.push((there, attempts));
            }
        }
        Ok(history)
    }

    /// The same refusals, with the blocks of one run as all that is wanted.
    pub(crate) fn with_blocks(self, blocks: &[Block], policy: &Policy) -> Self {
        let mask = Mask::of(policy.composed());
        let seen = |block: &Block| {
            Attempt::of_block(
                block.attempt().name(),
                &mask.apply(block.target().to_str()?),
            )
        };
        let once = Occurrences {
            count: 1,
            ..Occurrences::default()
        };
        Self {
            stopped: blocks
                .iter()
                .filter_map(seen)
                .map(|attempt| (attempt, once))
                .collect(),
            ..self
        }
    }
}

/// Whether the policy stops it now, and a grant could allow it.
fn could_open(attempt: &Attempt, policy: &Policy) -> bool {
    match attempt.call() {
        Some(call) => !matches!(policy.decide(&call).code(), Code::Allow | Code::RuleDenied),
        None => attempt
            .matched(policy)
            .is_some_and(|matched| matched < pinfold_policy::MatchKind::Granted),
    }
}
