//! What a policy says of one subject, before a profile turns that into a verdict.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::git::Part;
use crate::layer::Origin;

/// The answer to a call. The greater verdict is the stricter one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// The call may go ahead.
    Allow,
    /// The call needs the person's approval. Inside the sandbox it is refused.
    Ask,
    /// The call is refused.
    Deny,
}

impl fmt::Display for Verdict {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(match self {
            Self::Allow => "allow",
            Self::Ask => "ask",
            Self::Deny => "deny",
        })
    }
}

/// Why a policy answers as it does. Where several apply, the greatest decides.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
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

/// What a policy says of one subject, and which entry says so.
#[derive(Debug, Clone, Copy)]
pub struct Ruling<'a> {
    /// Why.
    pub matched: MatchKind,
    /// The entry that decided, if one did.
    pub origin: Option<&'a Arc<Origin>>,
    /// Whether a grant, or an ask rule of the user's, covers the subject. If not, the profile has its say too.
    pub covered: bool,
    /// An allow rule that matches too, and has no effect here.
    pub shadowed: Option<&'a Arc<Origin>>,
}

impl<'a> Ruling<'a> {
    pub(crate) const UNCOVERED: Self =
        Self { matched: MatchKind::Uncovered, origin: None, covered: false, shadowed: None };

    /// Takes `matched` if it outranks the present one. Origins break ties, so that the order of rules never shows.
    pub(crate) fn raise(&mut self, matched: MatchKind, origin: &'a Arc<Origin>) {
        if matched > self.matched || (matched == self.matched && self.origin.is_none_or(|present| origin < present)) {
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
            MatchKind::BeyondCeiling | MatchKind::GitPart(_) | MatchKind::Protected | MatchKind::Asked => Verdict::Ask,
            MatchKind::Withheld | MatchKind::Denied | MatchKind::Own => Verdict::Deny,
        };
        if self.covered { own } else { own.max(uncovered) }
    }
}
