//! Why a decision fell as it did: a stable id, and one plain sentence.

use std::fmt;
use std::sync::Arc;

use pinfold_policy::git::Part;
use pinfold_policy::{Kind, MatchKind, Origin, Ruling};
use pinfold_shell::Concern;

macro_rules! reason_ids {
    ($($name:ident $id:literal)*) => {
        /// The kind of a [`Reason`]. The manual lists each under its name.
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub enum ReasonId {
            $(#[doc = $id] $name,)*
            /// Something that the analysis of a command line has found.
            Concern(Concern),
        }

        impl ReasonId {
            /// The stable name.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$name => $id,)*
                    Self::Concern(concern) => concern.id(),
                }
            }
        }
    };
}

reason_ids! {
    ProfileAllows "profile-allows"
    NotCovered "not-covered"
    RuntimeBase "runtime-base"
    PrivateScratch "private-scratch"
    Credential "credential"
    ManagedCeiling "managed-ceiling"
    Granted "granted"
    ProtectedGit "protected-git"
    Protected "protected"
    AskRule "ask-rule"
    AccessWithheld "access-withheld"
    DenyRule "deny-rule"
    PinfoldFiles "pinfold-files"
    ShadowedRule "shadowed-rule"
    RuleMayApply "rule-may-apply"
    Unattended "unattended"
    InvalidCall "invalid-call"
    PathRequired "path-required"
    UrlInvalid "url-invalid"
    PrivateNetwork "private-network"
    Contained "contained"
    GuardedYolo "guarded-yolo"
    Trusted "trusted"
    AutoApproved "auto-approved"
    AskMode "ask-mode"
    NoSandbox "no-sandbox"
    NoRule "no-rule"
    LeavesToo "leaves-too"
    ProtectedBranch "protected-branch"
    LosesWork "loses-work"
    MayLoseWork "may-lose-work"
    CanBeUndone "can-be-undone"
    CannotBeUndone "cannot-be-undone"
    SandboxRequired "sandbox-required"
    HostForbidden "host-forbidden"
    ShellDenied "shell-denied"
    ShellMetacharacter "shell-metacharacter"
    ShellEnvironment "shell-environment"
    StrictMode "strict-mode"
    ClassifierFailed "classifier-failed"
    PersonApproval "person-approval"
    SessionApproval "session-approval"
    OutsideReadGrant "outside-read-grant"
    ClientRule "client-rule"
    ClientTool "client-tool"
    ClientFiles "client-files"
    JudgedByServer "judged-by-server"
    SearchWithheld "search-withheld"
    DestructiveHint "destructive-hint"
    ReadOnlyHint "read-only-hint"
    DefinitionChanged "definition-changed"
    HostOperation "host-operation"
    NotEnrolled "not-enrolled"
    Preflight "preflight"
    Preparation "preparation"
}

/// One reason for a [`Decision`](super::Decision). It displays as one sentence.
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
        id: ReasonId,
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

    pub(crate) fn stated(id: ReasonId, text: impl Into<Arc<str>>) -> Self {
        Self(Cause::Stated {
            id,
            text: text.into(),
        })
    }

    /// The stable name of this kind of reason.
    pub fn id(&self) -> &'static str {
        self.kind().name()
    }

    #[doc(hidden)]
    pub fn kind(&self) -> ReasonId {
        match &self.0 {
            Cause::Stated { id, .. } => *id,
            Cause::Ruled { passes: true, .. } => ReasonId::ProfileAllows,
            Cause::Ruled { matched, .. } => match matched {
                MatchKind::Uncovered => ReasonId::NotCovered,
                MatchKind::RuntimeBase => ReasonId::RuntimeBase,
                MatchKind::Scratch => ReasonId::PrivateScratch,
                MatchKind::Credential => ReasonId::Credential,
                MatchKind::BeyondCeiling => ReasonId::ManagedCeiling,
                MatchKind::Granted => ReasonId::Granted,
                MatchKind::GitPart(_) => ReasonId::ProtectedGit,
                MatchKind::Protected => ReasonId::Protected,
                MatchKind::Asked => ReasonId::AskRule,
                MatchKind::Withheld => ReasonId::AccessWithheld,
                MatchKind::Denied => ReasonId::DenyRule,
                MatchKind::Own => ReasonId::PinfoldFiles,
            },
        }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (kind, subject, matched, origin, passes) = match &self.0 {
            Cause::Stated { text, .. } => return out.write_str(text),
            Cause::Ruled {
                kind,
                subject,
                matched,
                origin,
                passes,
            } => (kind, subject, matched, origin, passes),
        };
        let by = origin.as_ref().map(ToString::to_string).unwrap_or_default();
        let act = match kind {
            Kind::Read => "Reading",
            Kind::Write => "Writing",
            Kind::Shell => "Running",
            Kind::Url => "Fetching",
            Kind::Mcp | Kind::Tool => "Calling",
        };
        write!(out, "{act} {subject} ")?;
        match matched {
            _ if *passes => write!(out, "is allowed by the profile, since no rule stops it."),
            MatchKind::Granted
                if origin
                    .as_ref()
                    .is_some_and(|origin| origin.source.is_automatic()) =>
            {
                write!(out, "is granted automatically, for {by}.")
            }
            MatchKind::Granted => write!(out, "is allowed by {by}."),
            MatchKind::Uncovered => write!(out, "is not covered by any grant or rule."),
            MatchKind::RuntimeBase if *kind == Kind::Read => {
                write!(
                    out,
                    "is not granted to tools. Confined commands see {by}, without its secrets."
                )
            }
            MatchKind::RuntimeBase => write!(
                out,
                "is not granted: it is part of {by}, which is read-only."
            ),
            MatchKind::Scratch => {
                write!(
                    out,
                    "is not granted: that is the host's /tmp, and confined commands have a private scratch folder."
                )
            }
            MatchKind::Credential => {
                write!(
                    out,
                    "is not granted: it holds credentials, which are never granted automatically."
                )
            }
            MatchKind::BeyondCeiling => {
                write!(out, "cannot be granted: it is outside the managed {by}.")
            }
            MatchKind::GitPart(Part::Hook) => {
                write!(out, "is protected: git runs its hooks on the host.")
            }
            MatchKind::GitPart(Part::Settings) => write!(
                out,
                "is protected: git's settings can run code on the host."
            ),
            MatchKind::GitPart(Part::Pointer) => {
                write!(
                    out,
                    "is protected: it tells git where to find hooks and settings."
                )
            }
            MatchKind::Protected => write!(out, "is protected: {by} can make the host run code."),
            MatchKind::Asked => write!(out, "needs approval under {by}."),
            MatchKind::Withheld if *kind == Kind::Write => {
                write!(out, "is refused: {by} is read-only.")
            }
            MatchKind::Withheld => write!(out, "is refused: {by} is write-only."),
            MatchKind::Denied => write!(out, "is denied by {by}."),
            MatchKind::Own => write!(out, "is never allowed: it is one of {by}."),
        }
    }
}
