//! The net change of several steps, and where the old content of each file is now.

use std::collections::{HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::io;
use std::path::Path;

use crate::entries::{ByPath, Entries, Entry, Kept};
use crate::log::Image;
use crate::state::{Content, FileId, FileState, State, Time};
use crate::store::Step;

/// All that the steps have done to one path, in order.
pub(crate) struct History(Vec<Entry>);

impl History {
    pub(crate) fn first(&self) -> &Entry {
        &self.0[0]
    }

    fn last(&self) -> &Entry {
        self.0
            .iter()
            .max_by_key(|entry| entry.sealed)
            .unwrap_or(self.first())
    }

    pub(crate) fn after(&self) -> &State {
        &self.last().after
    }

    pub(crate) fn is_single(&self) -> bool {
        self.0.len() == 1
    }

    pub(crate) fn is_mode_only(&self) -> bool {
        self.0.iter().all(Entry::is_mode_only)
    }

    fn was_seen(entries: &[Entry], state: &State) -> bool {
        entries
            .iter()
            .any(|entry| entry.after.is_like(state) || entry.before.is_like(state))
    }

    /// Whether somebody else has changed the path, between the steps or since.
    pub(crate) fn conflicts_with(&self, present: &State) -> bool {
        !Self::was_seen(&self.0, present) || self.edits_between().next().is_some()
    }

    /// What the steps have found here that no earlier one has left.
    fn edits_between(&self) -> impl Iterator<Item = &State> {
        let follows_on = |&(index, entry): &(usize, &Entry)| {
            // A step whose background job was still running has no state to follow on from.
            let overlaps =
                |earlier: &Entry| earlier.sealed.is_none_or(|sealed| sealed > entry.first);
            Self::was_seen(&self.0[..index], &entry.before)
                || self.0[..index].iter().rev().any(overlaps)
        };
        let later = self.0.iter().enumerate().skip(1);
        later
            .filter(move |each| !follows_on(each))
            .map(|(_, entry)| &entry.before)
    }
}

/// Where a file's old content can be had.
#[derive(Debug, Clone)]
pub(crate) enum Source {
    Image(Kept),
    /// The file still has it, under whatever name.
    Itself,
    Lost,
}

pub(crate) struct Net {
    pub(crate) paths: ByPath<History>,
    /// The names that each file with several had, and that the steps have left alone.
    pub(crate) other_names: HashMap<FileId, OsString>,
    /// The files that the steps have found, under whatever name.
    found: HashSet<FileId>,
    /// Each file that a step has left, with its size and its time, and the last digest of that.
    left: HashMap<(FileId, u64, Time), Option<u128>>,
    /// The files that somebody else has changed between the steps.
    edited: HashSet<FileId>,
    /// What these and all later steps have kept of those files, in order.
    kept: HashMap<FileId, Vec<Kept>>,
}

impl Net {
    /// `steps` are of one project, and in order.
    pub(crate) fn of(steps: &[Step]) -> io::Result<Self> {
        let mut net = Self {
            paths: ByPath::new(),
            other_names: HashMap::new(),
            found: HashSet::new(),
            left: HashMap::new(),
            edited: HashSet::new(),
            kept: HashMap::new(),
        };
        for step in steps {
            let entries = Entries::of(step)?.all;
            net.found.extend(
                entries
                    .values()
                    .filter_map(|entry| Some(entry.before.file()?.id)),
            );
            for (path, entry) in entries {
                net.left.extend(
                    entry
                        .after
                        .file()
                        .map(|file| ((file.id, file.size, file.modified), file.digest)),
                );
                if entry.is_changed() || net.is_anothers(&entry.before, &entry.after) {
                    net.paths
                        .entry(path)
                        .or_insert(History(Vec::new()))
                        .0
                        .push(entry);
                } else if let Some(file) = entry.before.file().filter(|file| file.has_other_names) {
                    net.other_names.insert(file.id, path);
                }
            }
        }
        net.paths
            .values_mut()
            .for_each(|history| history.0.sort_by_key(|entry| entry.first));
        let entries = net.paths.values().flat_map(|history| &history.0);
        let files = entries
            .flat_map(|entry| [&entry.before, &entry.after])
            .filter_map(State::file);
        net.kept = files.map(|file| (file.id, Vec::new())).collect();
        if let Some(first) = steps.first() {
            for step in first.project.steps_from(first.number) {
                net.add_images(&step?)?;
            }
        }
        net.add_digests();
        let edits = net.paths.values().flat_map(History::edits_between);
        net.edited = edits.filter_map(|state| Some(state.file()?.id)).collect();
        Ok(net)
    }

    /// A file is not read before it is moved, so its digest comes from a later record or seal.
    fn add_digests(&mut self) {
        let digest = |file: &FileState, time, path: &Path| {
            let Some(next) = record_of(&self.kept, file, time) else {
                return *self.left.get(&(file.id, file.size, file.modified))?;
            };
            // The record of an append has no content, but a digest.
            let of_content = || file.digest_of(path, &next.content().ok()?);
            next.state.digest.or_else(of_content)
        };
        for (path, history) in &mut self.paths {
            for entry in &mut history.0 {
                let sealed = entry.sealed.unwrap_or_default();
                for (state, time) in [(&mut entry.before, entry.first), (&mut entry.after, sealed)]
                {
                    if let State::File(file @ FileState { digest: None, .. }) = state {
                        file.digest = digest(file, time, path.as_ref());
                    }
                }
            }
        }
    }

    /// Whether the steps have left a file here that somebody else had edited, under any name.
    pub(crate) fn holds_an_edit(&self, history: &History) -> bool {
        history
            .after()
            .file()
            .is_some_and(|file| self.edited.contains(&file.id))
    }

    /// Whether a name has come to hold another name's file. That has to go back, even if the two look alike.
    pub(crate) fn is_anothers(&self, before: &State, now: &State) -> bool {
        before
            .file()
            .zip(now.file())
            .is_some_and(|(before, now)| before.id != now.id && self.found.contains(&now.id))
    }

    /// Has `add_images` take those of this file too.
    pub(crate) fn watch(&mut self, file: FileId) {
        self.kept.entry(file).or_default();
    }

    pub(crate) fn add_images(&mut self, step: &Step) -> io::Result<()> {
        let (mut reader, log) = (step.reader()?, step.file("log").into());
        while let Some((record, offset)) = reader.before() {
            if let Some(known) = record.state.id().and_then(|id| self.kept.get_mut(&id))
                && let Some(kept) = Kept::of(&record, offset, step, &log)
            {
                known.insert(known.partition_point(|each| each.time <= kept.time), kept);
            }
        }
        Ok(())
    }

    fn kept_since(&self, file: &FileState, time: Time) -> impl Iterator<Item = &Kept> {
        self.kept
            .get(&file.id)
            .into_iter()
            .flatten()
            .filter(move |kept| kept.time >= time)
    }

    /// The first image since `time` has the content of that time, since no change goes unsaved.
    pub(crate) fn source(&self, file: &FileState, time: Time) -> Source {
        match self
            .kept_since(file, time)
            .find(|kept| kept.image != Image::Prefix)
        {
            None => Source::Itself,
            Some(kept) if kept.image == Image::Lost => Source::Lost,
            Some(kept) => Source::Image(kept.clone()),
        }
    }

    /// Whether a file that had no image was changed, unseen, before a later step saved it.
    pub(crate) fn was_edited_after_move(&self, entry: &Entry) -> bool {
        let Some(file) = entry.before.file() else {
            return false;
        };
        let next = self
            .kept_since(file, entry.first)
            .next()
            .filter(|next| Some(next.time) > entry.sealed);
        next.is_some_and(|next| {
            !next.state.is_untouched(file)
                && !self
                    .left
                    .contains_key(&(file.id, next.state.size, next.state.modified))
        })
    }

    /// Takes off what was appended to a file after `time`. It fails if the start has changed too.
    pub(crate) fn without_appended(
        &self,
        file: &FileState,
        time: Time,
        path: &Path,
        content: Content,
    ) -> io::Result<Content> {
        let Some(Kept { state, .. }) = self
            .kept_since(file, time)
            .next()
            .filter(|kept| kept.image == Image::Prefix)
        else {
            return Ok(content);
        };
        let start = Content {
            size: state.size,
            ..content
        };
        match state.digest_of(path, &start) == state.digest {
            true => Ok(start),
            false => Err(io::Error::other(
                "it was only appended to, so no copy was kept, and its start has changed since",
            )),
        }
    }

    /// The content that the steps have left at a path, if a later image has just that.
    pub(crate) fn image_after(&self, history: &History) -> Option<Content> {
        let next = record_of(&self.kept, history.after().file()?, history.last().sealed?)?;
        next.content().ok()
    }

    /// The path at which the steps have left each file.
    pub(crate) fn last_names(&self) -> HashMap<FileId, &OsStr> {
        self.paths
            .iter()
            .filter_map(|(path, history)| Some((history.after().file()?.id, &**path)))
            .collect()
    }

    /// These paths and all beneath them, with the other end of each move. No paths mean all.
    pub(crate) fn chosen(&self, paths: &[OsString]) -> HashSet<&OsStr> {
        let is_named = |path: &OsStr| {
            paths.is_empty() || paths.iter().any(|named| Path::new(path).starts_with(named))
        };
        let (names, mut chosen) = (self.last_names(), HashSet::new());
        for (path, history) in &self.paths {
            let new_name = history
                .first()
                .before
                .file()
                .and_then(|file| names.get(&file.id))
                .copied();
            if is_named(path) || new_name.is_some_and(is_named) {
                chosen.insert(path.as_os_str());
                chosen.extend(new_name);
            }
        }
        chosen
    }
}

/// The first record of a file since `time`, if that found it still in this state.
fn record_of<'a>(
    kept: &'a HashMap<FileId, Vec<Kept>>,
    file: &FileState,
    time: Time,
) -> Option<&'a Kept> {
    let next = kept.get(&file.id)?.iter().find(|kept| kept.time >= time)?;
    next.state.is_untouched(file).then_some(next)
}
