//! A line's scope and harm under a policy, and what it needs in order to work.

use std::path::Path;

use pinfold_policy::{
    Access, Approval, MatchKind, Policy, RUNTIME_BASE, RemoteAccess, Ruling, Verdict,
};
use pinfold_shell::{Concern, Finding, Harm, Reach, Role, Touch, is_credential};

use super::brokering;
use super::stops::access_of;
use crate::decision::{Reason, ReasonId, RequiredAccess, Run, Scope, ShellDetails};
use crate::request::{Line, Place};

/// The most paths, hosts or pieces of work that one sentence lists.
const MAX_LISTED: usize = 10;
/// Harm that is excused when no work would be lost.
const ONLY_LOSING: [Concern; 4] = [
    Concern::Delete,
    Concern::Overwrite,
    Concern::DiscardChanges,
    Concern::DropCommits,
];

pub(super) struct Assessment {
    pub(super) findings: Vec<Finding>,
    /// The places that the sandbox would have to be widened by, each with its index in the line's.
    pub(super) beyond: Vec<(usize, Approval)>,
    pub(super) scope: Scope,
    pub(super) needs: Run,
    /// The findings whose need the broker meets.
    pub(super) served: Vec<Finding>,
    harm: Harm,
    outside_read: bool,
    hosts: Vec<String>,
}

/// Whether a confined command has this by itself.
fn is_inside(place: &Place, access: Access, matched: MatchKind) -> bool {
    let real = place.target.subject.real();
    let is_base = || {
        RUNTIME_BASE
            .iter()
            .chain(&["/proc", "/dev"])
            .any(|base| real.starts_with(base))
    };
    matched == MatchKind::Granted
        || (matched < MatchKind::Granted
            && (place.is_scratch
                || real.starts_with("/dev/shm")
                || (access == Access::Read && is_base())))
}

impl Assessment {
    pub(super) fn of(policy: &Policy, line: &Line) -> Self {
        // What the policy's network already gives is within the sandbox.
        let is_needed = |host: &str| {
            !policy
                .network
                .judge_entry(host, &line.registries)
                .iter()
                .all(Ruling::is_granted)
        };
        let connects = |finding: &Finding| {
            matches!(
                finding.concern,
                Concern::Network | Concern::Upload | Concern::PackageInstall
            )
        };
        let mut findings = line.effects.findings.clone();
        for finding in findings.iter_mut().filter(|finding| {
            connects(finding)
                && finding
                    .detail
                    .as_deref()
                    .is_some_and(|host| !is_needed(host))
        }) {
            finding.concern = Concern::MayUseNetwork;
        }
        let hosts: Vec<String> = line
            .effects
            .hosts
            .iter()
            .filter(|host| is_needed(host))
            .cloned()
            .collect();
        let (mut beyond, mut can_widen, mut is_ordinary) = (
            Vec::new(),
            hosts.iter().all(|host| {
                pinfold_policy::AllowedHost::parse(host).is_ok() && !host.contains('*')
            }),
            true,
        );
        for (index, place) in line.places.iter().enumerate() {
            let (access, usage) = (access_of(place), &place.usage);
            let ruling = policy.files.judge(access, &place.target.subject);
            let picks_protected = access == Access::Write
                && usage.pattern.as_ref().is_some_and(|pattern| {
                    let makes_pointers = usage.touch == Touch::Write
                        && pattern.ends_with("/.git")
                        && !place.is_scratch;
                    makes_pointers
                        || policy
                            .files
                            .is_nested_protection(&place.target.subject.real().join(pattern))
                });
            let matched = if picks_protected {
                MatchKind::Protected
            } else {
                ruling.matched
            };
            let name = usage
                .pattern
                .as_ref()
                .map_or(place.target.name.to_string(), |pattern| {
                    format!("{}/{pattern}", place.target.name.trim_end_matches('/'))
                });
            let mut note = |concern| {
                findings.push(Finding {
                    concern,
                    detail: Some(name.clone()),
                    command: usage.command,
                    in_script: usage.in_script,
                })
            };
            let picks_credential = usage
                .pattern
                .as_ref()
                .is_some_and(|pattern| is_credential(Path::new(&pattern.replace(['*', '?'], ""))));
            let is_own = is_inside(place, access, matched);
            // What the user has granted is no longer another's secret.
            let is_a_read =
                |harm: &Concern| matches!(harm, Concern::ReadCredential | Concern::ReadEverything);
            let harm = match matched {
                MatchKind::Own => Some(Concern::ChangePinfold),
                MatchKind::Credential if access == Access::Read && place.missing.is_none() => {
                    place.harm.or(Some(Concern::ReadCredential))
                }
                _ if picks_credential && access == Access::Read && !is_own => {
                    Some(Concern::ReadCredential)
                }
                _ => place
                    .harm
                    .filter(|harm| !(is_a_read(harm) && matched == MatchKind::Granted)),
            };
            if let Some(harm) = harm {
                note(harm);
            }
            let is_idle = match usage.touch {
                Touch::Mention => {
                    place.missing.is_some() || place.is_broad || matched > MatchKind::Granted
                }
                Touch::Enter => place.is_broad,
                _ => false,
            };
            if is_own || is_idle || usage.in_script || matched >= MatchKind::Withheld {
                continue;
            }
            if matched < MatchKind::Granted {
                note(if access == Access::Read {
                    Concern::OutsideRead
                } else {
                    Concern::OutsideWrite
                });
            }
            let is_recursive = usage.is_recursive
                || usage.pattern.is_some()
                || (access == Access::Write && place.missing.is_some());
            let is_picky = usage.pattern.as_ref().is_some_and(|pattern| {
                !pattern.contains('[')
                    && !pattern.starts_with("**")
                    && (access == Access::Read || !pattern.starts_with(['*', '.', '?']))
            });
            can_widen &= matched != MatchKind::BeyondCeiling
                && (!place.is_broad || is_picky || (!is_recursive && access == Access::Read));
            is_ordinary &=
                access == Access::Read && matched < MatchKind::Granted && !place.is_broad;
            let real = place.target.subject.real();
            let path = match (&place.missing, access) {
                // A protection is lifted only by an approval that names it.
                (Some(missing), Access::Write) if matched < MatchKind::Granted => missing.clone(),
                (Some(missing), Access::Write) if !ruling.covered && missing != real => {
                    let above = Approval {
                        path: missing.clone(),
                        pattern: None,
                        is_recursive,
                        access,
                    };
                    beyond.push((index, above));
                    real.to_owned()
                }
                _ => real.to_owned(),
            };
            beyond.push((
                index,
                Approval {
                    path,
                    pattern: usage.pattern.clone(),
                    is_recursive,
                    access,
                },
            ));
        }
        let is_served =
            |finding: &Finding| !finding.in_script && brokering::serves(policy, line, finding);
        let capped = |finding: &Finding| {
            if finding.in_script {
                finding.concern.reach().min(Reach::Unclear)
            } else if is_served(finding) {
                Reach::Wider
            } else {
                finding.concern.reach()
            }
        };
        let reach = findings
            .iter()
            .map(capped)
            .chain(
                (!beyond.is_empty() || !hosts.is_empty()).then_some(if can_widen {
                    Reach::Wider
                } else {
                    Reach::Host
                }),
            )
            .max();
        let (scope, needs) = match reach.unwrap_or(Reach::Inside) {
            Reach::Inside => (Scope::Contained, Run::Sandbox),
            Reach::Unclear => (Scope::Ambiguous, Run::Sandbox),
            Reach::Wider => (Scope::External, Run::Widened),
            Reach::Host => (Scope::External, Run::Host),
        };
        // On the host, `gh auth token` prints the token. Inside there is only a placeholder.
        let mut served = Vec::new();
        for finding in findings
            .iter_mut()
            .filter(|finding| needs != Run::Host && is_served(finding))
        {
            if finding.concern == Concern::ShowCredential {
                finding.concern = Concern::ForgeRead;
            }
            served.push(finding.clone());
        }
        let loses = if line.lost.items.is_empty() {
            Harm::Allow
        } else {
            Harm::Prompt
        };
        let harm = findings
            .iter()
            .map(|finding| finding.concern.harm())
            .fold(loses, Harm::max);
        let only_reads = !line.effects.is_compound
            && line.effects.commands.iter().all(|command| {
                matches!(
                    command.role,
                    Role::Reader | Role::GitReader | Role::ChangesFolder
                )
            })
            && line
                .places
                .iter()
                .all(|place| access_of(place) == Access::Read)
            && findings
                .iter()
                .all(|finding| finding.concern == Concern::OutsideRead);
        let outside_read = only_reads && is_ordinary && can_widen && !beyond.is_empty();
        Self {
            findings,
            beyond,
            scope,
            needs,
            served,
            harm,
            outside_read,
            hosts,
        }
    }

    pub(super) fn has(&self, concern: Concern) -> bool {
        self.findings
            .iter()
            .any(|finding| finding.concern == concern)
    }

    /// The harm, where deleting or resetting what holds no work counts as none.
    pub(super) fn unexcused_harm(&self, line: &Line) -> Harm {
        let is_excused = |finding: &&Finding| {
            ONLY_LOSING.contains(&finding.concern)
                && line.lost.is_nothing()
                && !self.has(Concern::OutsideWrite)
        };
        let loses = if line.lost.is_nothing() {
            Harm::Allow
        } else {
            Harm::Prompt
        };
        self.findings
            .iter()
            .filter(|finding| !is_excused(finding))
            .map(|finding| finding.concern.harm())
            .fold(loses, Harm::max)
    }

    /// One sentence a concern, the worst first.
    pub(super) fn reasons(&self, line: &Line, verdict: Verdict) -> Vec<Reason> {
        let is_harmless = self.unexcused_harm(line) == Harm::Allow;
        let is_worth_saying = |concern: &Concern| {
            verdict == Verdict::Allow
                || concern.reach() > Reach::Unclear
                || *concern == Concern::GitHooks
                || (concern.harm() > Harm::Allow && !is_harmless)
        };
        let mut concerns: Vec<Concern> = Concern::ALL
            .iter()
            .copied()
            .filter(|concern| self.has(*concern))
            .filter(is_worth_saying)
            .collect();
        concerns.sort_by_key(|concern| std::cmp::Reverse(concern.harm()));
        let sentence = |concern: Concern| {
            let mut details: Vec<&str> = self
                .findings
                .iter()
                .filter(|finding| finding.concern == concern)
                .filter_map(|finding| finding.detail.as_deref())
                .collect();
            details.sort_unstable();
            details.dedup();
            Reason::stated(
                ReasonId::Concern(concern),
                listing(concern.sentence(), &details),
            )
        };
        let lost: Vec<&str> = line.lost.items.iter().map(String::as_str).collect();
        let lost = (!lost.is_empty()).then(|| {
            Reason::stated(
                ReasonId::LosesWork,
                listing("This work would be lost.", &lost),
            )
        });
        let unsure = line.lost.is_unsure.then(|| {
            Reason::stated(
                ReasonId::MayLoseWork,
                "What would be lost cannot be seen beforehand.",
            )
        });
        concerns
            .into_iter()
            .map(sentence)
            .chain(lost)
            .chain(unsure)
            .collect()
    }

    pub(super) fn into_details(self, run: Run, remote: RemoteAccess) -> ShellDetails {
        let Self {
            scope,
            harm,
            outside_read,
            hosts,
            beyond,
            ..
        } = self;
        let paths = beyond.into_iter().map(|(_, approval)| approval).collect();
        let named = RequiredAccess {
            run,
            paths,
            hosts,
            outside_read,
            remote: RemoteAccess::default(),
        };
        let access = match run {
            Run::Widened => RequiredAccess {
                remote,
                ..named.clone()
            },
            Run::Sandbox | Run::Host => RequiredAccess {
                run,
                outside_read,
                remote,
                ..RequiredAccess::HOST
            },
        };
        ShellDetails {
            scope,
            harm,
            outside_read,
            access,
            named,
            was_reviewed: false,
        }
    }
}

/// A sentence that ends with a list.
pub(super) fn listing(sentence: &str, items: &[&str]) -> String {
    let shown: Vec<String> = items
        .iter()
        .take(MAX_LISTED)
        .map(|item| item.chars().take(300).collect())
        .collect();
    match items.len() - shown.len() {
        _ if items.is_empty() => sentence.into(),
        0 => format!("{}: {}.", sentence.trim_end_matches('.'), shown.join(", ")),
        more => format!(
            "{}: {}, and {more} more.",
            sentence.trim_end_matches('.'),
            shown.join(", ")
        ),
    }
}
