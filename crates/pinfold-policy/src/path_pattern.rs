//! A path pattern as a policy writes it.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::glob::Segment;
use crate::platform::Platform;

/// A path pattern that is not tied to a project or a home folder yet.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct PathPattern {
    /// The part before the first wildcard. It may start with `~`; a relative one is in the project.
    #[serde(with = "crate::stored_path")]
    pub(crate) root: PathBuf,
    pub(crate) tail: Vec<Segment>,
    /// It starts with `**`.
    pub(crate) matches_anywhere: bool,
}

impl PathPattern {
    /// Parses a pattern. The error is the cause alone.
    pub fn parse(text: &str) -> Result<Self, String> {
        let text = &*Platform::HOST.slashed(text);
        if text.is_empty() {
            return Err("the path is empty".into());
        }
        if text.contains(char::is_control) {
            return Err("a path cannot hold a control character; write folders with `/`".into());
        }
        if text.starts_with('$')
            || (text.starts_with('~') && text != "~" && !text.starts_with("~/"))
        {
            return Err(
                "only `~/` (your home) and `./` (the project) are expanded: start with one of them"
                    .into(),
            );
        }
        if text.starts_with(".\\") {
            return Err("write folders with `/`: a backslash is part of a name".into());
        }
        let tail_start = text
            .find(['*', '?'])
            .map(|wild| text[..wild].rfind('/').map_or(0, |slash| slash + 1));
        let (root, rest) = text.split_at(tail_start.unwrap_or(text.len()));
        let mut tail = Vec::new();
        for part in rest.split('/').filter(|part| !matches!(*part, "" | ".")) {
            if part == ".." {
                return Err("`..` cannot follow a wildcard".into());
            }
            Segment::push_part(&mut tail, part)?;
        }
        Ok(Self {
            root: root.into(),
            tail,
            matches_anywhere: text.starts_with("**"),
        })
    }

    /// Parses a granted place: one path, with its subtree.
    pub(crate) fn place(text: &str) -> Result<Self, String> {
        let place = Self::parse(text)?.with_subtree();
        if place.tail.len() > 1 {
            return Err(
                "a granted place takes no wildcard: name the folder, or use a Read or Write rule"
                    .into(),
            );
        }
        Ok(place)
    }

    pub(crate) fn with_subtree(mut self) -> Self {
        Segment::push_any_depth(&mut self.tail);
        self
    }
}

/// The names along a path that has no `.` or `..` in it.
pub(crate) fn path_steps(path: &Path) -> impl Iterator<Item = &[u8]> {
    path.as_os_str()
        .as_encoded_bytes()
        .split(|&byte| Platform::HOST.is_separator(byte))
        .filter(|name| !name.is_empty())
}
