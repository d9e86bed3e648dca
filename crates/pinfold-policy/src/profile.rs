//! Profiles: what is granted unasked, and what happens to a call that nothing covers.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::layer::{Layer, Note, Source};
use crate::rule::Kind;
use crate::ruling::Verdict;

/// The stance that a policy starts from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Profile {
    /// No automatic grants; whatever no rule allows is denied, and nothing ever asks.
    RestrictedUnattended,
    /// No automatic grants; a call that nothing covers is denied if its kind is covered.
    Legacy,
    /// That of a path scope file: files outside its roots are denied, and other calls are not judged.
    PathScope,
    /// Automatic grants and protected paths; a call that nothing covers asks.
    Standard,
    /// Whatever no rule stops is allowed.
    Open,
}

/// Tools that only keep an agent's own notes, or talk to the person. The first two need no person.
const BOOKKEEPING: &[&str] = &[
    "manage_todo_list",
    "search_tools",
    "ask_user",
    "askuserquestion",
    "enterplanmode",
    "exitplanmode",
    "report_intent",
    "request_user_input",
    "think",
    "todoread",
    "todowrite",
    "toolsearch",
    "update_plan",
    "update_todo",
    "write_todos",
];

impl Profile {
    /// The profiles that a policy file or a flag can name.
    pub(crate) const NAMED: [Self; 5] =
        [Self::Standard, Self::Legacy, Self::RestrictedUnattended, Self::Open, Self::PathScope];

    /// The name used in policy files and reports.
    pub fn name(self) -> &'static str {
        match self {
            Self::Standard => "standard",
            Self::Legacy => "legacy",
            Self::RestrictedUnattended => "restricted-unattended",
            Self::Open => "open",
            Self::PathScope => "path-scope",
        }
    }

    fn uncovered(self, kind: Kind, has_rules: bool) -> Verdict {
        match (self, kind) {
            (Self::Standard, _) => Verdict::Ask,
            (Self::RestrictedUnattended, _) => Verdict::Deny,
            (Self::Legacy | Self::PathScope, Kind::Read | Kind::Write) | (Self::Legacy, Kind::Shell) => Verdict::Deny,
            (Self::Legacy, _) if has_rules => Verdict::Deny,
            (Self::Legacy | Self::PathScope | Self::Open, _) => Verdict::Allow,
        }
    }

    fn passes(self, tool: &str) -> bool {
        let passed = match self {
            Self::Standard => BOOKKEEPING,
            Self::RestrictedUnattended => &BOOKKEEPING[..2],
            _ => &[],
        };
        passed.iter().any(|name| name.eq_ignore_ascii_case(tool))
    }
}

impl FromStr for Profile {
    type Err = String;

    /// Letter case, `-` and `_` do not matter.
    fn from_str(name: &str) -> Result<Self, String> {
        let bare = |name: &str| name.trim().replace(['-', '_'], "").to_ascii_lowercase();
        let found = Self::NAMED.into_iter().find(|profile| bare(profile.name()) == bare(name));
        found.ok_or_else(|| format!("the profile must be one of {}", Self::NAMED.map(Self::name).join(", ")))
    }
}

/// The profiles in force. No two profiles are stricter than each other in everything, so all of them apply at once
/// and each question gets its strictest answer.
#[derive(Debug, Clone)]
pub struct ActiveProfiles {
    profiles: Vec<Profile>,
    locked: bool,
    has_rules: [bool; Kind::ALL.len()],
}

impl ActiveProfiles {
    pub(crate) fn compose(layers: &[Layer], notes: &mut Vec<Note>) -> Self {
        let of = |wanted: fn(&Source) -> bool| layers.iter().filter(move |layer| wanted(&layer.source));
        let own = || of(|source| matches!(source, Source::User(_) | Source::Inline));
        let named = own().filter_map(|layer| layer.profile.as_ref());
        let named = named.max_by_key(|profile| profile.origin.source == Source::Inline);
        let default = own().map(|layer| layer.default_profile).min().unwrap_or(Profile::Standard);
        let mut profiles = vec![named.map_or(default, |profile| profile.value)];
        profiles.extend((default == Profile::PathScope).then_some(default));

        let mut locked = false;
        let narrowing = of(|source| matches!(source, Source::Managed(_) | Source::Project(_)));
        for profile in narrowing.filter_map(|layer| layer.profile.as_ref()) {
            if matches!(profile.value, Profile::Open | Profile::PathScope) {
                notes.push(profile.origin.note("ignored", "is ignored: this source can only narrow."));
                continue;
            }
            locked |= profile.origin.source.is_managed();
            if let Some(named) = named.filter(|named| named.value != profile.value) {
                notes
                    .push(named.origin.note("ignored", format_args!("is narrowed by the profile {}.", profile.origin)));
            }
            profiles.push(profile.value);
        }
        profiles.sort_unstable();
        profiles.dedup();

        let has_rules =
            Kind::ALL.map(|kind| of(|source| !source.is_managed()).any(|layer| layer.kinds.contains(&kind)));
        Self { profiles, locked, has_rules }
    }

    /// The profiles in force, the strictest first.
    pub fn all(&self) -> &[Profile] {
        &self.profiles
    }

    /// Whether a managed source names one of them.
    pub fn is_locked(&self) -> bool {
        self.locked
    }

    /// Whether `profile` is in force.
    pub fn has(&self, profile: Profile) -> bool {
        self.profiles.contains(&profile)
    }

    /// Whether the project and the tools are granted by themselves. `open` has them because `run` always confines.
    pub fn grants_automatically(&self) -> bool {
        self.profiles.iter().all(|profile| matches!(profile, Profile::Standard | Profile::Open))
    }

    /// Whether a command line with a shell metacharacter is refused outright.
    pub fn refuses_metacharacters(&self) -> bool {
        self.has(Profile::Legacy) || self.has(Profile::RestrictedUnattended)
    }

    /// The verdict for a call of this kind that nothing covers.
    pub fn uncovered(&self, kind: Kind) -> Verdict {
        self.strictest(kind, |_| false)
    }

    /// The verdict for a named tool that nothing covers.
    pub fn uncovered_tool(&self, tool: &str) -> Verdict {
        self.strictest(Kind::Tool, |profile| profile.passes(tool))
    }

    fn strictest(&self, kind: Kind, passes: impl Fn(Profile) -> bool) -> Verdict {
        let judging = self.profiles.iter().filter(|profile| !passes(**profile));
        judging.map(|profile| profile.uncovered(kind, self.has_rules[kind as usize])).max().unwrap_or(Verdict::Allow)
    }

    /// The kinds of call that are stopped unless something allows them.
    pub fn coverage(&self) -> impl Iterator<Item = Kind> + '_ {
        Kind::ALL.into_iter().filter(|&kind| self.uncovered(kind) != Verdict::Allow)
    }
}
