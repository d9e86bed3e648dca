//! How far the grants reach once managed ceilings have cut them: what a sandbox has to show.

use std::path::Path;

use super::entry::Entry;
use super::policy::FilePolicy;
use crate::note::{Note, NoteId};

/// The part of a grant that survives the ceilings.
#[derive(Debug, Clone, Copy)]
pub struct Reach<'a> {
    /// The grant.
    pub entry: &'a Entry,
    /// Nothing outside this path is granted by it.
    pub root: &'a Path,
}

impl FilePolicy {
    /// Every surviving part of every grant.
    pub fn reaches(&self) -> impl Iterator<Item = Reach<'_>> {
        let grants = self.entries.iter().filter(|entry| entry.role.is_grant());
        grants.flat_map(|entry| {
            self.surviving_roots(entry)
                .into_iter()
                .map(move |root| Reach { entry, root })
        })
    }

    fn surviving_roots<'a>(&'a self, grant: &'a Entry) -> Vec<&'a Path> {
        let mut roots = vec![grant.root.as_path()];
        if grant.origin.source.is_automatic() {
            return roots;
        }
        for list in self.ceilings_on(grant.role) {
            let ceiling_places = || {
                self.entries
                    .iter()
                    .filter(|entry| entry.is_ceiling_for(list, grant.role))
            };
            let overlap = |root: &'a Path, ceiling: &'a Path| {
                if root.starts_with(ceiling) {
                    Some(root)
                } else if ceiling.starts_with(root) && !grant.beneath(ceiling).is_empty() {
                    Some(ceiling)
                } else {
                    None
                }
            };
            let overlaps = roots.into_iter().flat_map(|root| {
                ceiling_places().filter_map(move |ceiling| overlap(root, &ceiling.root))
            });
            roots = overlaps.collect();
            roots.sort_unstable();
            roots.dedup();
        }
        roots
    }

    /// A note for each grant that a ceiling removes or cuts.
    pub(crate) fn ceiling_notes(&self) -> impl Iterator<Item = Note> {
        let grants = self
            .entries
            .iter()
            .filter(|entry| entry.role.is_grant() && !entry.origin.source.is_automatic());
        grants.filter_map(|grant| {
            self.ceilings_on(grant.role).next()?;
            let list = self.ceiling_over(grant.role, &self.hits(&grant.root))?;
            let roots: Vec<String> = self
                .surviving_roots(grant)
                .iter()
                .map(|root| root.display().to_string())
                .collect();
            let text = if roots.is_empty() {
                format!("grants nothing: it is outside the managed {list}.")
            } else {
                format!("is cut to {} by the managed {list}.", roots.join(", "))
            };
            Some(grant.origin.note(NoteId::Ignored, text))
        })
    }
}
