//! Saves what a path holds before it is changed. Nothing here can fail a change: what cannot be
//! kept is recorded as lost.

use std::collections::HashMap;
use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use crate::coverage::{Coverage, Place, Places};
use crate::disk;
use crate::log::{self, Before, Header, Image};
use crate::state::{Content, FileId, FileState, LARGE, State, now, walk};
use crate::store::{Journal, Step};

/// An image up to this size goes into the log, which is much faster than a file of its own.
const MAX_INLINE: u64 = 64 << 10;
/// What is left free on the disk for the records, and for the ledger.
const DISK_RESERVE: u64 = 64 << 20;
/// The room for records, beyond that for images. It is enough for some million paths.
const MAX_RECORDS: u64 = 256 << 20;
/// Forgetting a path costs only a record that was not needed.
const MAX_REMEMBERED: usize = 200_000;

/// What the step has recorded of a path.
#[derive(Clone, Copy, PartialEq)]
enum Seen {
    /// The step has made what is there, so there is nothing to keep.
    New,
    Saved,
    /// What is there still has content that no image holds.
    Unsaved,
}

/// What a change may do to a file's content.
#[derive(Clone, Copy)]
enum Risk<'a> {
    None,
    Append,
    Overwrite,
    /// The file loses this name. The function links it to a new one, if that is safe.
    Removal(&'a dyn Fn(&Path) -> bool),
}

const COPY: Risk<'_> = Risk::Removal(&|_| false);

struct Writer {
    step: Step,
    log: File,
    size: u64,
    images: u32,
    /// How many bytes of images may be kept, and how many have been.
    budget: u64,
    used: u64,
}

/// Records one step, which begins with its first change.
pub struct Recorder {
    journal: Journal,
    header: Header,
    places: Places,
    max_size: u64,
    writer: Option<Writer>,
    failure: Option<io::Error>,
    /// How many images could not be kept.
    lost: usize,
    relies_on_appending: bool,
    seen: HashMap<u64, Seen>,
    hasher: RandomState,
    /// The names of each file in the project that has several. Found when first needed.
    shared_files: Option<HashMap<FileId, Vec<PathBuf>>>,
}

impl Recorder {
    /// A recorder that keeps at most `max_size` bytes of images.
    pub fn new(journal: Journal, header: Header, coverage: Coverage, max_size: u64) -> Self {
        Self {
            journal,
            header,
            places: Places::new(coverage),
            max_size,
            writer: None,
            failure: None,
            lost: 0,
            relies_on_appending: false,
            seen: HashMap::new(),
            hasher: RandomState::new(),
            shared_files: None,
        }
    }

    /// Goes on with a step whose writer was killed.
    pub(crate) fn resume(&mut self, step: &Step) -> io::Result<()> {
        let (mut reader, mut images) = (step.reader()?, 0);
        while let Some((record, _)) = reader.before() {
            if let Image::Copy(number) | Image::Link(number) = record.image {
                images = number + 1;
            }
        }
        let log = disk::open_private(&step.file("log"))?;
        log.lock()?;
        log.set_len(reader.end)?;
        self.writer = Some(Writer {
            images,
            ..self.writer_for(step.clone(), log)?
        });
        Ok(())
    }

    fn writer_for(&self, step: Step, mut log: File) -> io::Result<Writer> {
        let free = disk::free_space(&self.journal.folder);
        let budget = self.max_size.min(free - DISK_RESERVE.min(free / 4));
        Ok(Writer {
            step,
            size: log.seek(SeekFrom::End(0))?,
            log,
            images: 0,
            budget,
            used: 0,
        })
    }

    /// Begins the step, unless it has begun.
    pub fn begin(&mut self) {
        if self.writer.is_none() && self.failure.is_none() {
            let begun = self
                .journal
                .project(self.header.project())
                .begin(&self.header);
            match begun.and_then(|(step, log)| self.writer_for(step, log)) {
                Ok(writer) => self.writer = Some(writer),
                Err(error) => self.failure = Some(error),
            }
        }
    }

    /// The step, once it has begun.
    pub fn step(&self) -> Option<&Step> {
        self.writer.as_ref().map(|writer| &writer.step)
    }

    /// Why some change went unrecorded, if one did.
    pub fn failure(&self) -> Option<&io::Error> {
        self.failure.as_ref()
    }

    /// Whether a file was opened for appending and not copied.
    pub fn relies_on_appending(&self) -> bool {
        self.relies_on_appending
    }

    /// Has each path recorded again at its next change, which opens it again after a seal.
    pub fn forget_paths(&mut self) {
        self.seen.clear();
    }

    /// Before a name is made. Nothing happens to one that exists.
    pub fn creating(&mut self, path: &Path, is_folder: bool) {
        let is_free = || matches!(State::at(path), State::Absent);
        match self.places.of(path, is_folder) {
            Place::Kept => _ = self.save(path, Risk::None),
            // `mkdir -p` tries every folder on its way.
            Place::Rebuilt(root) if self.seen(&root).is_none() && is_free() => {
                self.save_rebuilt(&root)
            }
            Place::Rebuilt(_) | Place::Skipped => {}
        }
    }

    /// Before a file is opened for writing or cut short. It need not exist.
    pub fn writing(&mut self, path: &Path) {
        self.change(path, false, Risk::Overwrite);
    }

    /// Before a file is opened for appending alone. Whatever lets that descriptor do more has to
    /// call [`writing`](Self::writing) first.
    pub fn appending(&mut self, path: &Path) {
        self.change(path, false, Risk::Append);
    }

    /// Before the mode of a file or folder is changed.
    pub fn changing_mode(&mut self, path: &Path, is_folder: bool) {
        self.change(path, is_folder, Risk::None);
    }

    /// Before a file gets a second name.
    pub fn linking(&mut self, from: &Path, to: &Path) {
        self.creating(to, false);
        match (self.places.of(from, false), self.places.of(to, false)) {
            (Place::Kept, Place::Kept) => {
                self.save(from, Risk::None);
                self.carry(from, to);
            }
            // What is written under the other name will not be seen.
            (Place::Kept, _) => _ = self.save(from, Risk::Overwrite),
            _ => {}
        }
    }

    /// Removes a file or an empty folder by `remove`. `link` gives a file the name that it is
    /// passed, unless something could still write to it.
    pub fn removing<E>(
        &mut self,
        path: &Path,
        is_folder: bool,
        link: &dyn Fn(&Path) -> bool,
        remove: impl FnOnce() -> Result<(), E>,
    ) -> Result<(), E> {
        let images = self.images();
        self.change(path, is_folder, Risk::Removal(link));
        remove().inspect_err(|_| self.take_back_link(path, images))
    }

    /// Saves a file that is about to be removed, and tells whether it is kept.
    pub(crate) fn keeps(&mut self, path: &Path, link: &dyn Fn(&Path) -> bool) -> bool {
        let lost = self.lost;
        self.remember(path, Seen::Unsaved);
        self.save(path, Risk::Removal(link));
        self.lost == lost && self.failure.is_none()
    }

    /// Moves something by `rename`, over whatever is at `to`. `link` is for that, as in
    /// [`removing`](Self::removing).
    pub fn renaming<E>(
        &mut self,
        from: &Path,
        to: &Path,
        link: &dyn Fn(&Path) -> bool,
        rename: impl FnOnce() -> Result<(), E>,
    ) -> Result<(), E> {
        let source = State::at(from);
        if source.is_absent() || from == to {
            return rename();
        }
        let images = self.images();
        self.change(to, source.is_folder(), Risk::Removal(link));
        let linked = self.images();
        self.moving(from, to, source.is_folder());
        rename().inspect_err(|_| {
            if linked > images {
                self.take_back_link(to, images);
            }
        })
    }

    /// Before two names change places.
    pub fn exchanging(&mut self, one: &Path, other: &Path) {
        for (from, to) in [(one, other), (other, one)] {
            self.moving(from, to, State::at(from).is_folder());
        }
    }

    /// Before a tool writes to a path, and makes the folders above it.
    pub fn writing_with_folders(&mut self, path: &Path) {
        let missing = path
            .ancestors()
            .skip(1)
            .take_while(|folder| State::at(folder).is_absent());
        for folder in missing.collect::<Vec<_>>().into_iter().rev() {
            self.creating(folder, true);
        }
        self.writing(path);
    }

    /// Before a tool removes a file, or a folder with all that is in it.
    pub fn removing_tree(&mut self, path: &Path) {
        let is_folder = State::at(path).is_folder();
        if self.change(path, is_folder, COPY).is_some() && is_folder {
            walk(path, |path, kind| {
                self.change(path, kind.is_dir(), COPY).is_some()
            });
        }
    }

    fn moving(&mut self, from: &Path, to: &Path, is_folder: bool) {
        let (mut old, new) = (
            self.places.of(from, is_folder),
            self.places.of(to, is_folder),
        );
        // A rebuilt folder that is put aside can be moved back.
        if matches!((&old, &new), (Place::Rebuilt(root), Place::Kept) if root == from) {
            old = Place::Kept;
        }
        for place in [&old, &new] {
            if let Place::Rebuilt(root) = place {
                self.save_rebuilt(root);
            }
        }
        let (was_kept, is_kept) = (matches!(old, Place::Kept), matches!(new, Place::Kept));
        let mut record = |from: &Path, to: &Path| {
            self.notice(from);
            if was_kept {
                // Where it goes, it may be changed unseen.
                self.save(from, if is_kept { Risk::None } else { COPY });
            }
            if is_kept {
                self.save(to, Risk::None);
                self.carry(from, to);
            }
        };
        record(from, to);
        if is_folder && (was_kept || is_kept) {
            walk(from, |path, _| {
                record(path, &to.join(path.strip_prefix(from).unwrap_or(path)));
                true
            });
        }
    }

    /// The content at `from` is about to be at `to` too.
    fn carry(&mut self, from: &Path, to: &Path) {
        if self.seen(from) == Some(Seen::Unsaved) {
            self.remember(to, Seen::Unsaved);
        }
    }

    fn images(&self) -> u32 {
        self.writer.as_ref().map_or(0, |writer| writer.images)
    }

    /// After a removal has failed: an image that is the file itself would change with it.
    fn take_back_link(&mut self, path: &Path, image: u32) {
        let file = self.step().map(|step| step.file(image));
        if let Some(file) =
            file.filter(|file| file.metadata().is_ok_and(|found| disk::links(&found) > 1))
        {
            let _ = fs::remove_file(file);
            self.remember(path, Seen::Unsaved);
        }
    }

    fn seen(&self, path: &Path) -> Option<Seen> {
        self.seen
            .get(&self.hasher.hash_one(path.as_os_str()))
            .copied()
    }

    fn remember(&mut self, path: &Path, seen: Seen) {
        if self.seen.len() >= MAX_REMEMBERED {
            self.seen.clear();
        }
        self.seen
            .insert(self.hasher.hash_one(path.as_os_str()), seen);
    }

    fn notice(&mut self, path: &Path) {
        let Self {
            places,
            seen,
            hasher,
            ..
        } = self;
        places.notice(path, |folder| {
            seen.get(&hasher.hash_one(folder.as_os_str())) == Some(&Seen::New)
        });
    }

    /// Returns the state that it has recorded, if it had to.
    fn change(&mut self, path: &Path, is_folder: bool, risk: Risk<'_>) -> Option<State> {
        match self.places.of(path, is_folder) {
            Place::Kept => {
                self.notice(path);
                return self.save(path, risk);
            }
            Place::Rebuilt(root) => self.save_rebuilt(&root),
            Place::Skipped => {}
        }
        None
    }

    fn save_rebuilt(&mut self, root: &Path) {
        if self.seen(root) != Some(Seen::Saved) {
            let existed = !State::at(root).is_absent();
            self.write(root, State::Rebuilt { existed }, Image::None, &[]);
            self.remember(root, Seen::Saved);
        }
    }

    fn save(&mut self, path: &Path, risk: Risk<'_>) -> Option<State> {
        let seen = self.seen(path);
        match (seen, risk) {
            (Some(Seen::New | Seen::Saved), _) | (Some(Seen::Unsaved), Risk::None) => return None,
            (None | Some(Seen::Unsaved), _) => {}
        }
        let (mut state, mut image, mut inline) = (State::at(path), Image::None, Vec::new());
        if let State::File(file) = &mut state {
            self.save_other_names(path, file);
            image = self
                .keep(path, file, risk, &mut inline)
                .unwrap_or(Image::Lost);
        }
        let now_seen = match (&state, image) {
            (State::Absent, _) => Seen::New,
            (_, Image::None | Image::Prefix) => Seen::Unsaved,
            _ => Seen::Saved,
        };
        // A log that is opened for each of its lines needs one record, not one for each.
        if seen.is_none() || now_seen == Seen::Saved || self.is_first_append(path, image) {
            self.write(path, state.clone(), image, &inline);
        }
        self.remember(path, now_seen);
        Some(state)
    }

    fn is_first_append(&mut self, path: &Path, image: Image) -> bool {
        image == Image::Prefix
            && self
                .seen
                .insert(!self.hasher.hash_one(path.as_os_str()), Seen::Saved)
                .is_none()
    }

    /// A change to a file is one to each of its names.
    fn save_other_names(&mut self, path: &Path, file: &FileState) {
        if !file.has_other_names {
            return;
        }
        let Self {
            shared_files,
            places,
            ..
        } = self;
        let names = shared_files.get_or_insert_with(|| {
            let mut names = HashMap::<FileId, Vec<PathBuf>>::new();
            walk(&places.coverage.project.clone(), |path, kind| {
                if kind.is_file()
                    && let Some(found) = path
                        .symlink_metadata()
                        .ok()
                        .filter(|found| disk::links(found) > 1)
                {
                    names
                        .entry(FileId::of(&found))
                        .or_default()
                        .push(path.into());
                }
                kind.is_dir() && matches!(places.of(path, true), Place::Kept)
            });
            names
        });
        for name in names.remove(&file.id).unwrap_or_default() {
            if name != path && self.seen(&name).is_none() {
                self.write(&name, State::at(&name), Image::None, &[]);
                self.remember(&name, Seen::Unsaved);
            }
        }
    }

    fn keep(
        &mut self,
        path: &Path,
        file: &mut FileState,
        risk: Risk<'_>,
        inline: &mut Vec<u8>,
    ) -> io::Result<Image> {
        let size = file.size;
        match risk {
            Risk::None => return Ok(Image::None),
            Risk::Append if size > LARGE => {
                file.digest = file.digest_of(path, &Content::at(path, size)?);
                self.relies_on_appending = true;
                return Ok(Image::Prefix);
            }
            Risk::Append | Risk::Overwrite | Risk::Removal(_) => self.begin(),
        }
        let writer = self.writer.as_mut().ok_or(io::ErrorKind::NotFound)?;
        // Large files leave a part of the room to small ones, which are likelier to be work.
        let room = if size > MAX_INLINE {
            writer.budget - writer.budget / 16
        } else {
            writer.budget
        };
        if writer.used + size > room {
            return Ok(Image::Lost);
        }
        writer.used += size;
        if size <= MAX_INLINE {
            *inline = Content::at(path, size)?.read(0, size)?;
            return Ok(Image::Inline);
        }
        let (number, place) = (writer.images, writer.step.file(writer.images));
        writer.images += 1;
        // A writer that was killed may have left one.
        let _ = fs::remove_file(&place);
        if let Risk::Removal(link) = risk
            && !file.has_other_names
            && file.mode & 0o400 != 0
            && link(&place)
        {
            return Ok(Image::Link(number));
        }
        let copied = Content::at(path, size)
            .and_then(|content| content.copy_to(&disk::open_private(&place)?));
        copied.map(|()| Image::Copy(number)).inspect_err(|_| {
            writer.used -= size;
            let _ = fs::remove_file(&place);
        })
    }

    fn write(&mut self, path: &Path, state: State, image: Image, inline: &[u8]) {
        self.begin();
        let Some(writer) = &mut self.writer else {
            return;
        };
        let mut record = Before {
            path: path.into(),
            time: now(),
            state,
            image,
        };
        let mut written = writer.append(&record, inline);
        if written.is_err() && image == Image::Inline {
            record.image = Image::Lost;
            written = writer.append(&record, &[]);
        }
        self.lost += usize::from(record.image == Image::Lost);
        if let Err(error) = written {
            let _ = writer.mark_incomplete();
            self.failure.get_or_insert(error);
        }
    }
}

impl Writer {
    fn append(&mut self, record: &Before, inline: &[u8]) -> io::Result<()> {
        if self.size > self.budget.saturating_add(MAX_RECORDS) {
            return Err(io::Error::other(
                "the command has changed more paths than one step can list",
            ));
        }
        let mut bytes = Vec::with_capacity(record.path.len() + inline.len() + 128);
        log::encode(record, &mut bytes)?;
        bytes.extend_from_slice(inline);
        if let Err(error) = self.log.write_all(&bytes) {
            self.log.set_len(self.size)?;
            self.log.seek(SeekFrom::End(0))?;
            return Err(error);
        }
        self.size += bytes.len() as u64;
        Ok(())
    }

    fn mark_incomplete(&mut self) -> io::Result<()> {
        self.log.seek(SeekFrom::Start(log::FORMAT.len() as u64))?;
        self.log.write_all(&[log::INCOMPLETE])?;
        self.log.seek(SeekFrom::End(0)).map(drop)
    }
}
