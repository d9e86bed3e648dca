//! What the user should know about a policy.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

/// Something that the person should know about a policy, such as a setting that has no effect.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Note {
    /// The name of its [`NoteId`].
    pub id: Cow<'static, str>,
    /// One or two sentences.
    pub text: String,
    /// The file that it is about. It is only shown, so JSON has it as text even if it is not UTF-8.
    #[serde(serialize_with = "lossy")]
    pub source: Option<PathBuf>,
}

fn lossy<S: serde::Serializer>(path: &Option<PathBuf>, out: S) -> Result<S::Ok, S::Error> {
    path.as_deref().map(Path::to_string_lossy).serialize(out)
}

/// The kinds of note.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum NoteId {
    /// The statement has no effect, or less than it says.
    Ignored,
    /// A stricter statement overrides it.
    Shadowed,
    /// Another statement already says the same.
    Redundant,
    /// It cannot match what it plainly aims at.
    NeverMatches,
    /// It matches at one level only.
    TopOnly,
    /// It matches a folder, but nothing in it.
    FolderOnly,
    /// It misses other spellings of the same command.
    AsWritten,
    /// A grant stops at a link that leads out.
    LinkNotFollowed,
    /// The sandbox leaves a grant out.
    GrantOmitted,
    /// The project is too broad to be granted.
    ProjectNotGranted,
    /// The git folder is not provably that of the checkout.
    GitFolderNotGranted,
    /// A file that holds a credential is withheld.
    CredentialNotGranted,
    /// A tool's folder is not safe to grant.
    ToolNotGranted,
    /// The project's policy was never trusted.
    TrustMissing,
    /// The project's policy has changed since it was trusted.
    TrustOutdated,
}

impl NoteId {
    /// The stable name, as in JSON output.
    pub fn name(self) -> &'static str {
        match self {
            Self::Ignored => "ignored",
            Self::Shadowed => "shadowed",
            Self::Redundant => "redundant",
            Self::NeverMatches => "never-matches",
            Self::TopOnly => "top-only",
            Self::FolderOnly => "folder-only",
            Self::AsWritten => "as-written",
            Self::LinkNotFollowed => "link-not-followed",
            Self::GrantOmitted => "grant-omitted",
            Self::ProjectNotGranted => "project-not-granted",
            Self::GitFolderNotGranted => "git-folder-not-granted",
            Self::CredentialNotGranted => "credential-not-granted",
            Self::ToolNotGranted => "tool-not-granted",
            Self::TrustMissing => "trust-missing",
            Self::TrustOutdated => "trust-outdated",
        }
    }
}

impl From<NoteId> for Cow<'static, str> {
    fn from(id: NoteId) -> Self {
        id.name().into()
    }
}
