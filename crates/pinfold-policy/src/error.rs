//! The one error of this crate: a file, a line and a cause.

use std::fmt;
use std::path::{Path, PathBuf};

use crate::secret::without_logins;

/// Why a policy cannot be used. Nothing is decided or run under a policy that has one.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub struct PolicyError {
    file: Option<PathBuf>,
    line: Option<usize>,
    cause: String,
}

impl PolicyError {
    /// An error that no file is known for yet.
    pub fn new(cause: impl fmt::Display) -> Self {
        Self {
            file: None,
            line: None,
            cause: without_logins(&cause.to_string()),
        }
    }

    /// Names the line, counted from 1.
    pub fn at_line(self, line: Option<usize>) -> Self {
        Self { line, ..self }
    }

    /// Names the file.
    pub fn in_file(self, file: Option<&Path>) -> Self {
        Self {
            file: file.map(Path::to_owned),
            ..self
        }
    }

    /// The file at fault, if the policy came from one.
    pub fn file(&self) -> Option<&Path> {
        self.file.as_deref()
    }

    /// The line at fault, counted from 1.
    pub fn line(&self) -> Option<usize> {
        self.line
    }

    /// What is wrong, without the file and line.
    pub fn cause(&self) -> &str {
        &self.cause
    }
}

impl fmt::Display for PolicyError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.file, self.line) {
            (Some(file), Some(line)) => write!(out, "{}:{line}: ", file.display())?,
            (Some(file), None) => write!(out, "{}: ", file.display())?,
            (None, Some(line)) => write!(out, "line {line}: ")?,
            (None, None) => {}
        }
        out.write_str(&self.cause)
    }
}
