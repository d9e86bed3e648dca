//! The repository's other checkouts, which may be read as the project is.

use std::path::PathBuf;

use super::collector::Collector;
use crate::access::{Access, Rights};
use crate::files::{Entry, Role};
use crate::git::Repository;
use crate::origin::{Origin, Source};

impl Collector<'_> {
    /// It comes after the stated entries, since it repeats some of them.
    pub(crate) fn grant_other_worktrees(&mut self) {
        let Some(Repository {
            top,
            folders: Some(folders),
        }) = self.repository
        else {
            return;
        };
        let origin =
            Origin::automatic(Source::WorkingDirectory, "the repository's other worktrees");
        // What `./secrets` hides in this checkout is as secret in the others.
        let hides = |entry: &&Entry| {
            entry.role.limits_reading()
                && !entry.origin.source.is_automatic()
                && !entry.matches_anywhere
        };
        let limits: Vec<Entry> = self.entries.iter().filter(hides).cloned().collect();
        for other in folders.other_checkouts(top) {
            let is_granted = self.entries.iter().any(|entry| {
                entry.role.grants(Access::Read)
                    && entry.is_subtree()
                    && other.starts_with(&entry.root)
            });
            if !is_granted && self.grant_tool(Rights::READ, &other, &origin).is_none() {
                continue;
            }
            for limit in &limits {
                if let Ok(rest) = limit.root.strip_prefix(top) {
                    let root: PathBuf = other.components().chain(rest.components()).collect();
                    let (tail, origin) = (limit.tail.clone(), limit.origin.clone());
                    // A write-only place must hide its twin, and not make it writable.
                    let role = match limit.role {
                        Role::Ask(_) => Role::Ask(Rights::READ),
                        _ => Role::Deny(Rights::READ),
                    };
                    self.entries.push(Entry::new(role, root, tail, origin));
                }
            }
        }
    }
}
