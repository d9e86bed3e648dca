//! What a step has changed, as a person would put it.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};

use crate::entries::{Entries, Entry};
use crate::git::{self, Checkout, Index, IndexEntry};
use crate::log::Image;
use crate::state::{FileId, FileState, LARGE, State};
use crate::store::Step;

/// A change to one path.
#[derive(Debug, Clone, PartialEq)]
pub struct Change {
    /// Its real path.
    pub path: PathBuf,
    /// What happened to it.
    pub kind: ChangeKind,
    /// Whether what was there before can be brought back.
    pub is_kept: bool,
    /// It is a folder that a build makes again, and stands for all that is in it.
    pub is_rebuilt: bool,
}

/// What happened to a path.
#[derive(Debug, Clone, PartialEq)]
pub enum ChangeKind {
    /// It did not exist.
    Created,
    /// It has other content.
    Modified,
    /// It no longer exists.
    Deleted,
    /// It was moved here from this path, unchanged. A folder stands for all that moved with it.
    Renamed(PathBuf),
    /// Only its mode differs.
    Mode,
}

impl ChangeKind {
    /// The stable name.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Created => "created",
            Self::Modified => "modified",
            Self::Deleted => "deleted",
            Self::Renamed(_) => "renamed",
            Self::Mode => "mode",
        }
    }
}

impl Change {
    /// Whether it is in a git folder.
    fn is_in_git(&self) -> bool {
        git::is_internal(&self.path)
    }
}

/// Whether a path holds the very thing that another had.
pub(crate) fn has_moved(old: &State, new: &State) -> bool {
    match (old, new) {
        (State::File(old), State::File(new)) => old.is_untouched(new) && old.mode == new.mode,
        _ => old.id().is_some() && old.id() == new.id() && old.is_like(new),
    }
}

impl Step {
    /// What it has changed, by path.
    pub fn changes(&self) -> io::Result<Vec<Change>> {
        Ok(Entries::of(self)?.changes())
    }

    /// As `changes`, with the files among them whose old content git could not bring back.
    pub fn changes_and_losses(
        &self,
        checkout: Option<&Checkout>,
    ) -> io::Result<(Vec<Change>, Vec<PathBuf>)> {
        let entries = Entries::of(self)?;
        let changes = entries.changes();
        let losses = entries.losses(&changes, checkout);
        Ok((changes, losses))
    }
}

impl Entries {
    /// The new name of each thing that has moved to a free one, with its old name.
    fn moves(&self) -> HashMap<&OsStr, &Path> {
        let is_new = |entry: &&Entry| entry.before.is_absent();
        let arrived: HashMap<FileId, &OsStr> = self
            .all
            .iter()
            .filter(|(_, entry)| is_new(entry))
            .filter_map(|(path, entry)| Some((entry.after.id()?, &**path)))
            .collect();
        let gone = self.all.iter().filter(|(_, entry)| entry.after.is_absent());
        let moves = gone.filter_map(|(from, entry)| {
            let id = entry.before.id()?;
            let to = *arrived.get(&id)?;
            (!self.kept.contains_key(&id) && has_moved(&entry.before, &self.all[to].after))
                .then_some((to, Path::new(from)))
        });
        moves.collect()
    }

    fn is_kept(&self, entry: &Entry) -> bool {
        match &entry.before {
            State::File(file) => {
                entry.has_same_content
                    || self
                        .kept
                        .get(&file.id)
                        .is_none_or(|kept| kept.image != Image::Lost)
            }
            State::Special | State::Rebuilt { .. } | State::Unknown => false,
            State::Absent | State::Folder { .. } | State::Link { .. } | State::Pipe { .. } => true,
        }
    }

    pub(crate) fn changes(&self) -> Vec<Change> {
        let moves = self.moves();
        let sources: std::collections::HashSet<&OsStr> =
            moves.values().map(|from| from.as_os_str()).collect();
        let mut changes = Vec::new();
        for (name, entry) in self
            .all
            .iter()
            .filter(|(name, entry)| entry.is_changed() && !sources.contains(name.as_os_str()))
        {
            let path = Path::new(name);
            let moved_with_folder = |from: &Path| {
                from.file_name() == path.file_name()
                    && path
                        .parent()
                        .and_then(|folder| moves.get(folder.as_os_str()).copied())
                        == from.parent()
            };
            let kind = match (&entry.before, &entry.after, moves.get(name.as_os_str())) {
                (.., Some(from)) if moved_with_folder(from) => continue,
                (.., Some(from)) => ChangeKind::Renamed(from.into()),
                // A new object changes nothing until a reference names it, and no undo removes it.
                (State::Absent, ..) if git::store_of_object(path).is_some() => continue,
                (State::Absent | State::Rebuilt { existed: false }, ..) => ChangeKind::Created,
                (_, State::Absent, _) => ChangeKind::Deleted,
                _ if entry.is_mode_only() => ChangeKind::Mode,
                _ => ChangeKind::Modified,
            };
            let is_rebuilt = matches!(entry.before, State::Rebuilt { .. });
            changes.push(Change {
                path: path.into(),
                kind,
                is_kept: self.is_kept(entry),
                is_rebuilt,
            });
        }
        changes
    }

    /// Whether the old content still stands at the start of the file.
    fn was_appended_to(&self, path: &Path, old: &FileState, entry: &Entry) -> bool {
        let Some(kept) = self
            .kept
            .get(&old.id)
            .filter(|_| entry.after.file().is_some_and(|new| new.size >= old.size))
        else {
            return false;
        };
        let is_prefix = |image| {
            crate::state::Content::at(path, old.size).is_ok_and(|start| start.equals(&image))
        };
        kept.image == Image::Prefix || kept.content().is_ok_and(is_prefix)
    }

    fn losses(&self, changes: &[Change], checkout: Option<&Checkout>) -> Vec<PathBuf> {
        let (mut losses, mut files) = (Vec::new(), Vec::new());
        for change in changes
            .iter()
            .filter(|change| matches!(change.kind, ChangeKind::Deleted | ChangeKind::Modified))
        {
            let (path, entry) = (&change.path, &self.all[change.path.as_os_str()]);
            match &entry.before {
                State::Folder { .. } if path.ends_with(".git") => losses.push(path.clone()),
                State::File(old)
                    if old.size > 0
                        && !change.is_in_git()
                        && !self.was_appended_to(path, old, entry) =>
                {
                    files.push((path, old))
                }
                _ => {}
            }
        }
        let checkout =
            checkout.filter(|checkout| !files.is_empty() && !losses.contains(&checkout.common));
        let index = checkout
            .and_then(|checkout| self.index_before(&checkout.own.join("index")))
            .unwrap_or_default();
        let tracked = Index::parse(&index)
            .map(|index| index.entries)
            .unwrap_or_default();
        let is_in_git = |path: &Path, old: &FileState| {
            let name = path
                .strip_prefix(&checkout?.top)
                .ok()?
                .as_os_str()
                .as_encoded_bytes();
            let entry = &tracked[tracked
                .binary_search_by(|entry| (*entry.name).cmp(name))
                .ok()?];
            Some(self.is_staged(old, entry))
        };
        losses.extend(
            files
                .into_iter()
                .filter(|(path, old)| is_in_git(path, old) != Some(true))
                .map(|(path, _)| path.clone()),
        );
        losses
    }

    fn index_before(&self, path: &Path) -> Option<Vec<u8>> {
        let before = self
            .all
            .get(path.as_os_str())
            .and_then(|entry| entry.before.file());
        match before.and_then(|file| self.kept.get(&file.id)) {
            Some(kept) => kept
                .content()
                .and_then(|content| content.read(0, content.size.min(git::MAX_INDEX)))
                .ok(),
            None => git::read_regular(path, git::MAX_INDEX),
        }
    }

    fn is_staged(&self, file: &FileState, entry: &IndexEntry<'_>) -> bool {
        let has_content = || {
            let content = self
                .kept
                .get(&file.id)?
                .content()
                .ok()
                .filter(|content| content.size <= LARGE)?;
            Some(git::blob_name(&content.read(0, content.size).ok()?) == entry.object())
        };
        entry.has_stat(file.size, file.modified) || has_content() == Some(true)
    }
}
