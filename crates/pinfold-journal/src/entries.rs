//! A step's records, folded into one entry for each path.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::path::{MAIN_SEPARATOR_STR, Path};
use std::sync::Arc;

use crate::log::{After, Before, Image, Reader};
use crate::state::{Content, FileId, FileState, LARGE, State, Time, now};
use crate::store::Step;

/// A moved file is read, so that a later `touch` is not taken for an edit. But reading all of a
/// large folder would cost far more than its move.
const MAX_MOVED_BYTES: u64 = 16 << 20;

/// A record that says where a file's content is.
#[derive(Debug, Clone)]
pub(crate) struct Kept {
    pub(crate) time: Time,
    pub(crate) state: FileState,
    pub(crate) image: Image,
    /// The journal's file that holds the image, and where in it that starts.
    place: Option<(Arc<Path>, u64)>,
}

impl Kept {
    /// `None` if the record has no image.
    pub(crate) fn of(record: &Before, offset: u64, step: &Step, log: &Arc<Path>) -> Option<Self> {
        let place = match record.image {
            Image::None => return None,
            Image::Prefix | Image::Lost => None,
            Image::Inline => Some((log.clone(), offset)),
            Image::Copy(number) => Some((step.file(number).into(), 0)),
            Image::Link(number) => Some((
                Some(step.file(number)).filter(|file| file.exists())?.into(),
                0,
            )),
        };
        Some(Self {
            time: record.time,
            state: *record.state.file()?,
            image: record.image,
            place,
        })
    }

    pub(crate) fn content(&self) -> io::Result<Content> {
        let (file, start) = self.place.as_ref().ok_or(io::ErrorKind::NotFound)?;
        Ok(Content {
            file: File::open(file)?,
            start: *start,
            size: self.state.size,
        })
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Entry {
    pub(crate) before: State,
    pub(crate) after: State,
    pub(crate) has_same_content: bool,
    /// The times of its first and last records, and of its seal.
    pub(crate) first: Time,
    pub(crate) last: Time,
    pub(crate) sealed: Option<Time>,
}

impl Entry {
    /// Whether the step may have changed the path since it was last sealed.
    pub(crate) fn is_open(&self) -> bool {
        self.sealed.is_none()
    }

    pub(crate) fn is_mode_only(&self) -> bool {
        match &self.before {
            State::File(_) => self.has_same_content,
            before => before.has_content_of(&self.after),
        }
    }

    pub(crate) fn is_changed(&self) -> bool {
        match (&self.before, &self.after) {
            // A server's socket comes and goes with the server.
            (State::Absent | State::Special, State::Absent | State::Special) => false,
            (State::Rebuilt { existed: false }, State::Absent) => false,
            (before, after) => !self.is_mode_only() || before.mode() != after.mode(),
        }
    }
}

/// Ordered by their bytes, which puts each folder before what is in it.
pub(crate) type ByPath<T> = BTreeMap<OsString, T>;

pub(crate) fn beneath<'a, T>(
    all: &'a ByPath<T>,
    folder: &Path,
) -> impl Iterator<Item = (&'a OsString, &'a T)> + use<'a, T> {
    let mut start = folder.as_os_str().to_owned();
    start.push(MAIN_SEPARATOR_STR);
    all.range(start.clone()..).take_while(move |(path, _)| {
        path.as_encoded_bytes()
            .starts_with(start.as_encoded_bytes())
    })
}

pub(crate) struct Entries {
    pub(crate) all: ByPath<Entry>,
    /// The first image that the step has of each file, or else its first append.
    pub(crate) kept: HashMap<FileId, Kept>,
    /// Where the last whole record of `after` ends.
    pub(crate) after_size: u64,
}

impl Entries {
    /// As they are stored. An open entry's `after` is unknown.
    pub(crate) fn stored(step: &Step) -> io::Result<Self> {
        let (mut all, mut kept) = (ByPath::<Entry>::new(), HashMap::<FileId, Kept>::new());
        let (mut reader, log, mut rebuilt) = (step.reader()?, step.file("log").into(), Vec::new());
        while let Some((record, offset)) = reader.before() {
            if let Some(new) = Kept::of(&record, offset, step, &log) {
                let known = kept.entry(new.state.id).or_insert_with(|| new.clone());
                if known.image == Image::Prefix && new.image != Image::Prefix {
                    *known = new;
                }
            }
            if matches!(record.state, State::Rebuilt { .. }) {
                rebuilt.push(record.path.clone());
            }
            let (before, first) = (record.state, record.time);
            let new = || Entry {
                before,
                after: State::Unknown,
                has_same_content: false,
                first,
                last: first,
                sealed: None,
            };
            all.entry(record.path).or_insert_with(new).last = record.time;
        }
        // A new folder is known to be rebuilt only once its tag or its ignore file is there.
        for root in rebuilt {
            let inside = beneath(&all, root.as_ref()).filter(|(_, entry)| entry.before.is_absent());
            for path in inside.map(|(path, _)| path.clone()).collect::<Vec<_>>() {
                all.remove(&path);
            }
            if let Some(entry) = all.get_mut(&root).filter(|entry| entry.before.is_absent()) {
                entry.before = State::Rebuilt { existed: false };
            }
        }
        let mut after_size = 0;
        if let Ok(mut reader) = Reader::open(&step.file("after")) {
            let is_final = !step.is_open();
            while let Some(After {
                path,
                time,
                state,
                has_same_content,
            }) = reader.record()
            {
                if let Some(entry) = all
                    .get_mut(&path)
                    .filter(|entry| is_final || entry.last <= time)
                {
                    (entry.after, entry.has_same_content, entry.sealed) =
                        (state, has_same_content, Some(time));
                }
            }
            after_size = reader.end;
        }
        Ok(Self {
            all,
            kept,
            after_size,
        })
    }

    /// With the present state for each path that a running step is not done with.
    pub(crate) fn of(step: &Step) -> io::Result<Self> {
        let mut entries = Self::stored(step)?;
        if step.is_open() {
            entries.observe(|_, entry| entry.is_open());
        }
        Ok(entries)
    }

    /// Takes the present state of the chosen paths as their `after`, and returns those paths.
    pub(crate) fn observe(
        &mut self,
        mut is_chosen: impl FnMut(&Path, &Entry) -> bool,
    ) -> Vec<OsString> {
        let time = now();
        let chosen = self
            .all
            .iter()
            .filter(|(path, entry)| is_chosen(path.as_ref(), entry));
        let chosen: Vec<OsString> = chosen.map(|(path, _)| path.clone()).collect();
        let unread = self
            .all
            .values()
            .filter_map(|entry| entry.before.file())
            .filter(|file| !self.kept.contains_key(&file.id));
        let unread: HashMap<FileId, FileState> = unread.map(|file| (file.id, *file)).collect();
        let mut moved_bytes = 0;
        for name in &chosen {
            let (path, mut after) = (Path::new(name), State::at(name.as_ref()));
            let only_moved = after.file().filter(|file| {
                unread
                    .get(&file.id)
                    .is_some_and(|old| old.is_untouched(file))
            });
            moved_bytes += only_moved.map_or(0, |file| file.size.clamp(16 << 10, LARGE));
            if only_moved.is_none() || moved_bytes <= MAX_MOVED_BYTES {
                after = after.with_digest(path);
            }
            self.set_after(path, after, time);
        }
        chosen
    }

    pub(crate) fn set_after(&mut self, path: &Path, after: State, time: Time) {
        let Some(entry) = self.all.get_mut(path.as_os_str()) else {
            return;
        };
        entry.has_same_content = match (&entry.before, &after) {
            (State::File(old), State::File(new)) => {
                is_same_content(path, old, self.kept.get(&old.id), new)
            }
            _ => false,
        };
        (entry.after, entry.sealed) = (after, Some(time));
    }
}

/// Times cannot tell: they can be set, and a write through a mapping may leave them as they are.
fn is_same_content(path: &Path, old: &FileState, kept: Option<&Kept>, new: &FileState) -> bool {
    let is_index = crate::git::is_index(path);
    if old.size != new.size && !is_index {
        return false;
    }
    let Some(kept) = kept.filter(|kept| kept.image != Image::Prefix) else {
        return old.id == new.id;
    };
    match kept.content() {
        Ok(image) if new.digest.is_some() && (is_index || old.size <= LARGE) => {
            old.digest_of(path, &image) == new.digest
        }
        Ok(image) => Content::at(path, new.size).is_ok_and(|present| image.equals(&present)),
        Err(_) => old.is_untouched(new),
    }
}
