//! The profiles that are in force once every source is taken into account.

use crate::layer::Layer;
use crate::note::{Note, NoteId};
use crate::origin::Source;
use crate::profile::Profile;
use crate::rule::Kind;
use crate::ruling::Verdict;

/// The profiles in force. No profile is stricter than another in every respect, so all of them
/// apply at once and each question gets its strictest answer.
#[derive(Debug, Clone)]
pub struct ActiveProfiles {
    profiles: Vec<Profile>,
    locked: bool,
    /// The kinds of call that the user's or the project's sources have rules for.
    kinds_with_rules: Vec<Kind>,
}

impl ActiveProfiles {
    /// The profiles that these sources put in force.
    pub fn compose(layers: &[Layer], notes: &mut Vec<Note>) -> Self {
        let of =
            |wanted: fn(&Source) -> bool| layers.iter().filter(move |layer| wanted(&layer.source));
        let own = || of(|source| matches!(source, Source::User(_) | Source::Inline));
        let named = own().filter_map(|layer| layer.profile.as_ref());
        let named = named.max_by_key(|profile| profile.origin.source == Source::Inline);
        let default = own()
            .map(|layer| layer.default_profile)
            .min()
            .unwrap_or(Profile::Standard);
        let mut profiles = vec![named.map_or(default, |profile| profile.value)];
        if default == Profile::PathScope {
            profiles.push(default);
        }

        let mut locked = false;
        let narrowing = of(|source| matches!(source, Source::Managed(_) | Source::Project(_)));
        for profile in narrowing.filter_map(|layer| layer.profile.as_ref()) {
            if matches!(profile.value, Profile::Open | Profile::PathScope) {
                notes.push(
                    profile
                        .origin
                        .note(NoteId::Ignored, "is ignored: this source can only narrow."),
                );
                continue;
            }
            locked |= profile.origin.source.is_managed();
            if let Some(named) = named.filter(|named| named.value != profile.value) {
                notes.push(named.origin.note(
                    NoteId::Ignored,
                    format_args!("is narrowed by the profile {}.", profile.origin),
                ));
            }
            profiles.push(profile.value);
        }
        profiles.sort_unstable();
        profiles.dedup();

        let unmanaged = of(|source| !source.is_managed());
        let kinds_with_rules = unmanaged
            .flat_map(|layer| layer.kinds.iter().copied())
            .collect();
        Self {
            profiles,
            locked,
            kinds_with_rules,
        }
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

    /// Whether the project and the tools are granted by themselves. `open` has them because `run`
    /// always confines.
    pub fn grants_automatically(&self) -> bool {
        self.profiles
            .iter()
            .all(|profile| matches!(profile, Profile::Standard | Profile::Open))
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
        judging
            .map(|profile| profile.uncovered(kind, self.kinds_with_rules.contains(&kind)))
            .max()
            .unwrap_or(Verdict::Allow)
    }

    /// The kinds of call that are stopped unless something allows them.
    pub fn coverage(&self) -> impl Iterator<Item = Kind> + '_ {
        Kind::ALL
            .into_iter()
            .filter(|&kind| self.uncovered(kind) != Verdict::Allow)
    }
}
