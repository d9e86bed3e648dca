//! Where a statement of a policy came from.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::error::PolicyError;
use crate::note::{Note, NoteId};
use crate::precedence::precedence;

/// Where a statement came from.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Source {
    /// An administrator's file, which can only narrow.
    Managed(#[serde(with = "crate::stored_path")] Arc<Path>),
    /// The user's file.
    User(#[serde(with = "crate::stored_path")] Arc<Path>),
    /// The project's file, once trusted.
    Project(#[serde(with = "crate::stored_path")] Arc<Path>),
    /// A flag, or a program that builds its policy.
    Inline,
    /// The project and its repository.
    WorkingDirectory,
    /// Toolchains and caches.
    DevTools,
    /// Protected paths, credentials and the runtime base.
    BuiltIn,
}

impl Source {
    /// The file, for the sources that are one.
    pub fn file(&self) -> Option<&Path> {
        match self {
            Self::Managed(file) | Self::User(file) | Self::Project(file) => Some(file),
            _ => None,
        }
    }

    /// Whether this source can only narrow.
    pub fn is_managed(&self) -> bool {
        matches!(self, Self::Managed(_))
    }

    /// Whether Pinfold made the statement by itself.
    pub fn is_automatic(&self) -> bool {
        matches!(
            self,
            Self::WorkingDirectory | Self::DevTools | Self::BuiltIn
        )
    }

    /// The stable name of this kind of source.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Managed(_) => "managed",
            Self::User(_) => "user",
            Self::Project(_) => "project",
            Self::Inline => "inline",
            Self::WorkingDirectory => "working_directory",
            Self::DevTools => "dev_tools",
            Self::BuiltIn => "built_in",
        }
    }
}

// When several sources state the same thing, messages name the one that ranks lowest.
precedence! { Source:
    Self::Managed(file) => (0, Some(file)),
    Self::User(file) => (1, Some(file)),
    Self::Project(file) => (2, Some(file)),
    Self::Inline => (3, None),
    Self::WorkingDirectory => (4, None),
    Self::DevTools => (5, None),
    Self::BuiltIn => (6, None),
}

/// A statement as it was written, and where.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Origin {
    /// Who made it.
    pub source: Source,
    /// The rule or place as written; for an automatic entry, what it is for.
    pub text: String,
    /// The line in the source's file.
    pub line: Option<usize>,
}

impl Origin {
    pub(crate) fn automatic(source: Source, text: impl Into<String>) -> Arc<Self> {
        Arc::new(Self {
            source,
            text: text.into(),
            line: None,
        })
    }

    pub(crate) fn error(&self, cause: impl fmt::Display) -> PolicyError {
        PolicyError::new(format_args!("`{}`: {cause}", self.text))
            .at_line(self.line)
            .in_file(self.source.file())
    }

    /// A note about this statement.
    pub fn note(&self, id: NoteId, text: impl fmt::Display) -> Note {
        Note {
            id,
            text: format!("{self} {text}"),
            source: self.source.file().map(Path::to_owned),
        }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.source.file(), self.line) {
            (Some(file), Some(line)) => write!(out, "`{}` ({}:{line})", self.text, file.display()),
            (Some(file), None) => write!(out, "`{}` ({})", self.text, file.display()),
            (None, _) if self.source.is_automatic() => out.write_str(&self.text),
            (None, _) => write!(out, "`{}`", self.text),
        }
    }
}

/// A parsed value with its origin.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Stated<T> {
    /// What was said.
    pub value: T,
    /// Where, and in which words.
    #[serde(with = "shared")]
    pub origin: Arc<Origin>,
}

/// Stores the value behind an `Arc`.
mod shared {
    use super::*;

    pub(super) fn serialize<S: serde::Serializer>(
        origin: &Origin,
        out: S,
    ) -> Result<S::Ok, S::Error> {
        origin.serialize(out)
    }

    pub(super) fn deserialize<'de, D: serde::Deserializer<'de>>(
        input: D,
    ) -> Result<Arc<Origin>, D::Error> {
        Origin::deserialize(input).map(Arc::new)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_administrators_source_is_named_first_and_files_break_ties() {
        use Source::*;
        let file = |name| Path::new(name).into();
        let files = [
            Managed(file("c")),
            Managed(file("d")),
            User(file("b")),
            Project(file("a")),
        ];
        assert!(
            [files, [Inline, WorkingDirectory, DevTools, BuiltIn]]
                .concat()
                .is_sorted_by(|one, next| one < next)
        );
    }
}
