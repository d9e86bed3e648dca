//! What the rules say of one path, command, address or tool. The profile then turns that into a
//! verdict.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::git::Part;
use crate::origin::Origin;
use crate::precedence::precedence;

/// The answer to a call. The greater verdict is the stricter one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// The call may go ahead.
    Allow,
    /// The call needs the person's approval. Inside the sandbox it is refused.
    Ask,
    /// The call is refused.
    Deny,
}

precedence! { Verdict: Self::Allow => 0, Self::Ask => 1, Self::Deny => 2 }

impl fmt::Display for Verdict {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(match self {
            Self::Allow => "allow",
            Self::Ask => "ask",
            Self::Deny => "deny",
        })
    }
}

/// What kind of entry matched a subject. If several do, the one with the highest rank decides.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum MatchKind {
    /// Nothing covers the subject.
    Uncovered,
    /// Nothing covers the path, but confined commands can read it as part of the runtime base.
    RuntimeBase,
    /// Nothing covers the path, and confined commands have a private folder in its place.
    Scratch,
    /// The path holds credentials, which no automatic grant covers.
    Credential,
    /// A managed source lets nobody grant the path.
    BeyondCeiling,
    /// A grant or an allow rule covers the subject.
    Granted,
    /// The path makes git run code, or redirects it, in whichever repository it lies.
    GitPart(Part),
    /// The path makes the host run code by itself.
    Protected,
    /// An ask rule matches.
    Asked,
    /// The most specific place that covers the path does not give this access.
    Withheld,
    /// A deny matches.
    Denied,
    /// The path is Pinfold's own.
    Own,
}

// Whatever ranks below `Granted` gives way to a grant, and whatever ranks above it overrides one.
precedence! { MatchKind:
    Self::Uncovered => 0,
    Self::RuntimeBase => 1,
    Self::Scratch => 2,
    Self::Credential => 3,
    Self::BeyondCeiling => 4,
    Self::Granted => 5,
    Self::GitPart(Part::Settings) => 6,
    Self::GitPart(Part::Hook) => 7,
    Self::GitPart(Part::Pointer) => 8,
    Self::Protected => 9,
    Self::Asked => 10,
    Self::Withheld => 11,
    Self::Denied => 12,
    Self::Own => 13,
}

/// What a policy says of one subject, and which entry says so.
#[derive(Debug, Clone, Copy)]
pub struct Ruling<'a> {
    /// What kind of entry decided.
    pub matched: MatchKind,
    /// The entry that decided, if one did.
    pub origin: Option<&'a Arc<Origin>>,
    /// Whether a grant, or an ask rule of the user's, covers the subject. If not, the profile's
    /// default applies too.
    pub covered: bool,
    /// An allow rule that matches too, and has no effect here.
    pub shadowed: Option<&'a Arc<Origin>>,
}

impl<'a> Ruling<'a> {
    pub(crate) const UNCOVERED: Self = Self {
        matched: MatchKind::Uncovered,
        origin: None,
        covered: false,
        shadowed: None,
    };

    /// Replaces the match if `matched` outranks it. Origins break ties, so the result does not
    /// depend on the order of the rules.
    pub(crate) fn raise(&mut self, matched: MatchKind, origin: &'a Arc<Origin>) {
        if matched > self.matched
            || (matched == self.matched && self.origin.is_none_or(|present| origin < present))
        {
            (self.matched, self.origin) = (matched, Some(origin));
        }
    }

    /// Whether a confined process may go ahead.
    pub fn is_granted(&self) -> bool {
        self.matched == MatchKind::Granted
    }

    /// The verdict, where the profile gives `uncovered` to what nothing covers.
    pub fn verdict(&self, uncovered: Verdict) -> Verdict {
        let own = match self.matched {
            MatchKind::Uncovered
            | MatchKind::RuntimeBase
            | MatchKind::Scratch
            | MatchKind::Credential
            | MatchKind::Granted => Verdict::Allow,
            MatchKind::BeyondCeiling
            | MatchKind::GitPart(_)
            | MatchKind::Protected
            | MatchKind::Asked => Verdict::Ask,
            MatchKind::Withheld | MatchKind::Denied | MatchKind::Own => Verdict::Deny,
        };
        if self.covered {
            own
        } else {
            own.max(uncovered)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::MatchKind::*;
    use super::*;

    fn ascends<T: Ord>(values: &[T]) -> bool {
        values.is_sorted_by(|one, next| one < next)
    }

    #[test]
    fn the_stricter_verdict_and_the_stricter_match_win() {
        assert!(ascends(&[Verdict::Allow, Verdict::Ask, Verdict::Deny]));
        assert!(ascends(&[
            Uncovered,
            RuntimeBase,
            Scratch,
            Credential,
            BeyondCeiling,
            Granted
        ]));
        assert!(ascends(&[
            Granted,
            GitPart(Part::Settings),
            GitPart(Part::Hook),
            GitPart(Part::Pointer),
            Protected
        ]));
        assert!(ascends(&[Protected, Asked, Withheld, Denied, Own]));
    }
}
