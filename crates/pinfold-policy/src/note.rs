//! What the user should know about a policy.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::precedence::precedence;

/// Something that the person should know about a policy, such as a setting that has no effect.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Note {
    /// Its kind.
    pub id: NoteId,
    /// One or two sentences.
    pub text: String,
    /// The file that it is about. It is only shown, so JSON has it as text even if it is not UTF-8.
    #[serde(serialize_with = "lossy")]
    pub source: Option<PathBuf>,
}

fn lossy<S: serde::Serializer>(path: &Option<PathBuf>, out: S) -> Result<S::Ok, S::Error> {
    path.as_deref().map(Path::to_string_lossy).serialize(out)
}

macro_rules! note_ids {
    ($($variant:ident $name:literal $meaning:literal)*) => {
        /// The kinds of note.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
        pub enum NoteId {
            $(#[doc = $meaning] #[serde(rename = $name)] $variant,)*
        }

        impl NoteId {
            /// The stable name, as in JSON output.
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }
        }
    };
}

note_ids! {
    Ignored "ignored" "The statement has no effect, or less than it says."
    Shadowed "shadowed" "A stricter statement overrides it."
    Redundant "redundant" "Another statement already says the same."
    NeverMatches "never-matches" "It cannot match what it plainly aims at."
    TopOnly "top-only" "It matches at one level only."
    FolderOnly "folder-only" "It matches a folder, but nothing in it."
    AsWritten "as-written" "It misses other spellings of the same command."
    LinkNotFollowed "link-not-followed" "A grant stops at a link that leads out."
    GrantOmitted "grant-omitted" "The sandbox leaves a grant out."
    ProjectNotGranted "project-not-granted" "The project is too broad to be granted."
    GitFolderNotGranted "git-folder-not-granted" "The git folder is not provably that of the checkout."
    CredentialNotGranted "credential-not-granted" "A file that holds a credential is withheld."
    ToolNotGranted "tool-not-granted" "A tool's folder is not safe to grant."
    TrustMissing "trust-missing" "The project's policy was never trusted."
    TrustOutdated "trust-outdated" "The project's policy has changed since it was trusted."
}

// Notes are listed by name.
precedence! { NoteId: id => id.name() }
