//! Why a decision fell as it did: a stable id, and one plain sentence.

use std::fmt;
use std::sync::Arc;

use pinfold_policy::git::Part;
use pinfold_policy::{Kind, MatchKind, Origin, Ruling};

/// One reason for a [`Decision`](crate::Decision). It displays as one sentence.
///
/// The sentence can hold text from the agent, such as a path. Escape it for wherever it is shown.
#[derive(Debug, Clone)]
pub struct Reason(pub(crate) Cause);

#[derive(Debug, Clone)]
pub(crate) enum Cause {
    /// What the policy says of a subject. `passes`: the profile allows what nothing covers.
    Ruled {
        kind: Kind,
        subject: Arc<str>,
        matched: MatchKind,
        origin: Option<Arc<Origin>>,
        passes: bool,
    },
    Stated {
        id: &'static str,
        text: Arc<str>,
    },
}

impl Reason {
    pub(crate) fn ruled(kind: Kind, subject: &Arc<str>, ruling: &Ruling<'_>, passes: bool) -> Self {
        Self(Cause::Ruled {
            kind,
            subject: subject.clone(),
            matched: ruling.matched,
            origin: ruling.origin.cloned(),
            passes,
        })
    }

    pub(crate) fn stated(id: &'static str, text: impl Into<Arc<str>>) -> Self {
        Self(Cause::Stated { id, text: text.into() })
    }

    /// The stable name of this kind of reason.
    pub fn id(&self) -> &'static str {
        match &self.0 {
            Cause::Stated { id, .. } => id,
            Cause::Ruled { passes: true, .. } => "profile-allows",
            Cause::Ruled { matched, .. } => match matched {
                MatchKind::Uncovered => "not-covered",
                MatchKind::RuntimeBase => "runtime-base",
                MatchKind::Scratch => "private-scratch",
                MatchKind::Credential => "credential",
                MatchKind::BeyondCeiling => "managed-ceiling",
                MatchKind::Granted => "granted",
                MatchKind::GitPart(_) => "protected-git",
                MatchKind::Protected => "protected",
                MatchKind::Asked => "ask-rule",
                MatchKind::Withheld => "access-withheld",
                MatchKind::Denied => "deny-rule",
                MatchKind::Own => "pinfold-files",
            },
        }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (kind, subject, matched, origin, passes) = match &self.0 {
            Cause::Stated { text, .. } => return out.write_str(text),
            Cause::Ruled { kind, subject, matched, origin, passes } => (kind, subject, matched, origin, passes),
        };
        let by = origin.as_ref().map(ToString::to_string).unwrap_or_default();
        let act = ["Reading", "Writing", "Running", "Fetching", "Calling", "Calling"][*kind as usize];
        write!(out, "{act} {subject} ")?;
        match matched {
            _ if *passes => write!(out, "is allowed by the profile, since no rule stops it."),
            MatchKind::Granted if origin.as_ref().is_some_and(|origin| origin.source.is_automatic()) => {
                write!(out, "is granted automatically, for {by}.")
            }
            MatchKind::Granted => write!(out, "is allowed by {by}."),
            MatchKind::Uncovered => write!(out, "is not covered by any grant or rule."),
            MatchKind::RuntimeBase if *kind == Kind::Read => {
                write!(out, "is not granted to tools. Confined commands see {by}, without its secrets.")
            }
            MatchKind::RuntimeBase => write!(out, "is not granted: it is part of {by}, which is read-only."),
            MatchKind::Scratch => {
                write!(
                    out,
                    "is not granted: that is the host's /tmp, and confined commands have a private scratch folder."
                )
            }
            MatchKind::Credential => {
                write!(out, "is not granted: it holds credentials, which are never granted automatically.")
            }
            MatchKind::BeyondCeiling => write!(out, "cannot be granted: it is outside the managed {by}."),
            MatchKind::GitPart(Part::Hook) => write!(out, "is protected: git runs its hooks on the host."),
            MatchKind::GitPart(Part::Settings) => write!(out, "is protected: git's settings can run code on the host."),
            MatchKind::GitPart(Part::Pointer) => {
                write!(out, "is protected: it tells git where to find hooks and settings.")
            }
            MatchKind::Protected => write!(out, "is protected: {by} can make the host run code."),
            MatchKind::Asked => write!(out, "needs approval under {by}."),
            MatchKind::Withheld if *kind == Kind::Write => write!(out, "is refused: {by} is read-only."),
            MatchKind::Withheld => write!(out, "is refused: {by} is write-only."),
            MatchKind::Denied => write!(out, "is denied by {by}."),
            MatchKind::Own => write!(out, "is never allowed: it is one of {by}."),
        }
    }
}
