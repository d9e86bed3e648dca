//! The ledger's calls and blocks, decided again by a candidate policy.

use std::collections::BTreeMap;
use std::path::Path;

use pinfold_engine::ledger::{Event, Filter, Ledger};
use pinfold_engine::policy::Options;
use serde::Serialize;

use super::attempt::{Attempt, Judgement};
use super::error::Result;

#[derive(Default, Serialize)]
pub(crate) struct Comparison {
    /// The records that were decided again.
    pub(crate) replayed: usize,
    /// Those that were cut short, or whose project is gone.
    pub(crate) skipped: usize,
    pub(crate) differences: Vec<Difference>,
}

#[derive(Serialize)]
pub(crate) struct Difference {
    pub(crate) project: String,
    pub(crate) subject: String,
    pub(crate) count: usize,
    pub(crate) recorded: Judgement,
    pub(crate) candidate: Judgement,
}

/// Counts by attempt, by judgement and by the digest of the policy that made it.
type Tally = BTreeMap<Attempt, BTreeMap<Judgement, BTreeMap<String, usize>>>;

impl Comparison {
    /// Covers every project, unless the flags name one.
    pub(crate) fn with(candidate: &Path, options: &Options, filter: &Filter) -> Result<Self> {
        let load = |policy: Option<&Path>, project: Option<&Path>| {
            let (policy, project) = (policy.map(Into::into), project.map(Into::into));
            Options {
                policy,
                project,
                ..options.clone()
            }
            .builder()
            .load()
        };
        let context = load(Some(candidate), options.project.as_deref())?
            .composed()
            .context
            .clone();
        let matches = filter.matcher(options.project.as_ref().map(|_| &*context.project));
        let (mut found, mut projects) = (Self::default(), BTreeMap::<String, Tally>::new());
        for record in Ledger::of(&context).records()?.readable() {
            let record = record?;
            if !matches(&record) || matches!(record.event, Event::Answer(_)) {
                continue;
            }
            found.skipped += 1;
            if let Some(attempt) = Attempt::of(&record) {
                let judgement = Judgement::recorded(&record);
                let judgements = projects
                    .entry(record.project)
                    .or_default()
                    .entry(attempt)
                    .or_default();
                *judgements
                    .entry(judgement)
                    .or_default()
                    .entry(record.policy_digest)
                    .or_default() += 1;
            }
        }
        for (project, tally) in projects
            .into_iter()
            .filter(|(project, _)| Path::new(project).is_dir())
        {
            let candidate = load(Some(candidate), Some(project.as_ref()))?;
            let present = load(options.policy.as_deref(), Some(project.as_ref())).ok();
            let (own_digest, present_digest) = (
                candidate.composed().digest(),
                present.as_ref().map(|policy| policy.composed().digest()),
            );
            for (attempt, judgements) in tally {
                let judgement = attempt.judge(&candidate);
                found.replayed += judgements
                    .values()
                    .flat_map(BTreeMap::values)
                    .sum::<usize>();
                for (recorded, digests) in judgements
                    .into_iter()
                    .filter(|(recorded, _)| *recorded != judgement)
                {
                    // If the policy of that time now agrees with the candidate, it is the files
                    // that have changed.
                    let agrees = present
                        .as_ref()
                        .is_some_and(|present| attempt.judge(present) == judgement);
                    let counts = |digest: &String| {
                        *digest != own_digest
                            && !(agrees && Some(digest) == present_digest.as_ref())
                    };
                    let count = digests
                        .iter()
                        .filter(|(digest, _)| counts(digest))
                        .map(|(_, count)| count)
                        .sum();
                    let (project, subject, candidate) =
                        (project.clone(), attempt.to_string(), judgement.clone());
                    if count > 0 {
                        found.differences.push(Difference {
                            project,
                            subject,
                            count,
                            recorded,
                            candidate,
                        });
                    }
                }
            }
        }
        found.skipped -= found.replayed;
        Ok(found)
    }
}
