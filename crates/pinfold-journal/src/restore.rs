//! Carrying out an undo. It is a step itself, so whatever it removes or overwrites is saved first.

use std::collections::{HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use crate::coverage::Coverage;
use crate::disk;
use crate::entries::{ByPath, Entries};
use crate::log::Header;
use crate::net::{Net, Source};
use crate::plan::{Item, Obstacle, Plan};
use crate::recorder::Recorder;
use crate::state::{Content, FileId, FileState, LARGE, State, system_time};
use crate::store::Step;

/// What an undo has done.
pub struct Restored {
    /// The undo's own step, unless it has changed nothing.
    pub step: Option<Step>,
    /// The paths that it has not restored, and why.
    pub obstacles: Vec<(PathBuf, Obstacle)>,
}

struct Restorer<'a> {
    net: Net,
    items: &'a ByPath<Item>,
    recorder: Recorder,
    /// Where each file is that has been restored, for its other names.
    placed: HashMap<FileId, &'a Path>,
    done: HashSet<&'a OsStr>,
    /// The folders that are known to exist and to be writable.
    open_folders: HashSet<PathBuf>,
    failures: ByPath<io::Error>,
}

impl Plan {
    /// Carries it out, as a step with this subject.
    pub fn carry_out(self, subject: String) -> io::Result<Restored> {
        let mut obstacles = self.obstacles();
        let (journal, project) = (
            &self.steps[0].project.journal,
            self.steps[0].header.project(),
        );
        let header = Header::new(project, subject, self.kind);
        let coverage = Coverage {
            project: project.into(),
            keeps_rebuilt: true,
            ..Coverage::default()
        };
        let mut recorder = Recorder::new(journal.clone(), header, coverage, u64::MAX);
        match &self.interrupted {
            Some(step) => recorder.resume(step)?,
            None if self.items.values().all(|item| item.obstacle.is_some()) => {
                return Ok(Restored {
                    step: None,
                    obstacles,
                });
            }
            None => recorder.begin(),
        }
        let Some(step) = recorder.step().cloned() else {
            let cause = recorder
                .failure()
                .map(ToString::to_string)
                .unwrap_or_default();
            return Err(io::Error::other(format!(
                "the undo cannot be recorded: {cause}"
            )));
        };
        let (placed, done, open_folders, failures) = Default::default();
        let mut restorer = Restorer {
            net: self.net,
            items: &self.items,
            recorder,
            placed,
            done,
            open_folders,
            failures,
        };
        restorer.run(&step)?;
        let failures = restorer.failures.into_iter();
        obstacles.extend(
            failures.map(|(path, error)| (path.into(), Obstacle::Failed(error.to_string()))),
        );
        step.seal()?;
        Ok(Restored {
            step: step.project.step(step.number)?,
            obstacles,
        })
    }
}

impl<'a> Restorer<'a> {
    fn run(&mut self, own: &Step) -> io::Result<()> {
        let items: Vec<(&OsString, &Item)> = self
            .items
            .iter()
            .filter(|(_, item)| item.obstacle.is_none())
            .collect();
        // A move costs no room, however large the file. One that fails here is tried again below.
        for &(path, item) in items
            .iter()
            .filter(|(_, item)| item.holder.is_some() && item.present.is_absent())
        {
            if self.restore(path.as_ref(), item).is_ok() {
                self.done.insert(path);
            }
        }
        let needed: HashSet<&Path> = items
            .iter()
            .filter(|(path, _)| !self.done.contains(path.as_os_str()))
            .filter_map(|(_, item)| item.holder.as_deref())
            .collect();
        for &(path, item) in items.iter().rev().filter(|(_, item)| item.is_replaced()) {
            if let Err(error) = self.remove(path.as_ref(), item, needed.contains(Path::new(path))) {
                self.failures.insert(path.clone(), error);
            }
        }
        self.open_folders.clear();
        // Files that have changed places are among the undo's own images now.
        for file in needed
            .iter()
            .filter_map(|holder| self.items.get(holder.as_os_str())?.present.id())
        {
            self.net.watch(file);
        }
        self.net.add_images(own)?;
        let (in_place, others): (Vec<_>, Vec<_>) = items
            .iter()
            .partition(|(_, item)| item.present.file().is_some() && !item.is_replaced());
        for (path, item) in in_place.into_iter().chain(others) {
            if !self.done.contains(path.as_os_str())
                && !self.failures.contains_key(path)
                && let Err(error) = self.restore(path.as_ref(), item)
            {
                self.failures.insert(path.clone(), error);
            }
        }
        self.close_folders(own, &items)
    }

    /// Gives each folder its mode, the innermost first: the old one, or else the one that it had
    /// before this undo opened it.
    fn close_folders(&mut self, own: &Step, items: &[(&OsString, &Item)]) -> io::Result<()> {
        let opened = Entries::stored(own)?
            .all
            .into_iter()
            .map(|(path, entry)| (path, entry.before));
        let old = items
            .iter()
            .map(|(path, item)| ((*path).clone(), item.before.clone()));
        let modes: ByPath<State> = opened
            .chain(old)
            .filter(|(_, state)| state.is_folder())
            .collect();
        for (name, wanted) in modes.into_iter().rev() {
            let (path, present) = (Path::new(&name), State::at(name.as_ref()));
            // An interrupted undo has given it its old mode already.
            let is_done = !self.items.contains_key(&name)
                && self
                    .net
                    .paths
                    .get(&name)
                    .is_some_and(|history| history.first().before.is_like(&present));
            if let Some(mode) = wanted
                .mode()
                .filter(|_| present.is_folder() && !present.is_like(&wanted) && !is_done)
                && let Err(error) = self.set_mode(path, true, mode)
            {
                self.failures.insert(name, error);
            }
        }
        Ok(())
    }

    fn set_mode(&mut self, path: &Path, is_folder: bool, mode: u32) -> io::Result<()> {
        self.recorder.changing_mode(path, is_folder);
        disk::set_mode(path, mode)
    }

    /// Sees to it that the folder of `path` exists, and that its owner may change what is in it.
    fn open_folder_of(&mut self, path: &Path) -> io::Result<()> {
        let Some(folder) = path
            .parent()
            .filter(|folder| !self.open_folders.contains(*folder))
        else {
            return Ok(());
        };
        let mut state = State::at(folder);
        if matches!(state, State::Absent | State::Unknown) {
            self.open_folder_of(folder)?;
            state = State::at(folder);
        }
        match state {
            State::Absent => self.make_folder(folder)?,
            // Another user's folder cannot be opened, and may be writable all the same.
            State::Folder { mode, .. } if mode & 0o700 != 0o700 => {
                _ = self.set_mode(folder, true, mode | 0o700)
            }
            State::Folder { .. } => {}
            _ => {
                return Err(io::Error::other(format!(
                    "{} is no longer a folder",
                    folder.display()
                )));
            }
        }
        self.open_folders.insert(folder.into());
        Ok(())
    }

    /// What is put into a private folder must not be readable on its way there.
    fn make_folder(&mut self, path: &Path) -> io::Result<()> {
        self.recorder.creating(path, true);
        fs::create_dir(&disk::pin(path)?.path)?;
        match self
            .net
            .paths
            .get(path.as_os_str())
            .map(|history| &history.first().before)
        {
            Some(State::Folder { mode, .. }) => disk::set_mode(path, mode | 0o700),
            _ => Ok(()),
        }
    }

    fn keep(&mut self, path: &Path, link: &dyn Fn(&Path) -> bool) -> io::Result<()> {
        match self.recorder.keeps(path, link) {
            true => Ok(()),
            false => Err(io::Error::other(
                "there is no room to keep what it holds now",
            )),
        }
    }

    /// `is_needed`: another name is still to get this file's content.
    fn remove(&mut self, path: &Path, item: &Item, is_needed: bool) -> io::Result<()> {
        if matches!(State::at(path), State::Unknown) {
            self.open_folder_of(path)?;
        }
        let present = State::at(path);
        let stays = item
            .before
            .file()
            .is_some_and(|file| present.id() == Some(file.id))
            || (present.is_folder() && item.before.is_folder());
        if present.is_absent() || stays {
            return Ok(());
        }
        self.open_folder_of(path)?;
        let pinned = disk::pin(path)?;
        let link = |image: &Path| fs::hard_link(&pinned.path, image).is_ok();
        if is_needed || item.is_others {
            self.keep(path, &link)?;
        }
        self.recorder
            .removing(path, present.is_folder(), &link, || {
                match present.is_folder() {
                    true => fs::remove_dir(&pinned.path),
                    false => fs::remove_file(&pinned.path),
                }
            })
    }

    fn restore(&mut self, path: &'a Path, item: &Item) -> io::Result<()> {
        if item.before.is_absent() {
            return Ok(());
        }
        self.open_folder_of(path)?;
        let present = State::at(path);
        match &item.before {
            State::Folder { .. } if present.is_folder() => Ok(()),
            State::Folder { .. } => self.make_folder(path),
            State::Link { target, .. } => {
                self.recorder.creating(path, false);
                disk::make_link(target.as_ref(), &disk::pin(path)?.path)
            }
            State::Pipe { mode } => {
                if present.is_absent() {
                    self.recorder.creating(path, false);
                    disk::make_pipe(&disk::pin(path)?.path)?;
                }
                self.set_mode(path, false, *mode)
            }
            State::File(file) => {
                if !item.needs_only_mode {
                    self.restore_content(path, file, item, &present)?;
                }
                self.set_mode(path, false, file.mode)
            }
            State::Absent | State::Special | State::Rebuilt { .. } | State::Unknown => Ok(()),
        }
    }

    fn restore_content(
        &mut self,
        path: &'a Path,
        file: &FileState,
        item: &Item,
        present: &State,
    ) -> io::Result<()> {
        if present.is_absent()
            && let Some(other) = self.other_name(file)
        {
            self.recorder.linking(&other, path);
            return fs::hard_link(&disk::pin(&other)?.path, &disk::pin(path)?.path);
        }
        if present.id() == Some(file.id)
            && self
                .placed
                .get(&file.id)
                .is_some_and(|other| State::at(other).id() == Some(file.id))
        {
            return Ok(());
        }
        // The file itself is better than an image that this undo has just made of it.
        let holder = item
            .holder
            .as_deref()
            .filter(|holder| State::at(holder).file().is_some() && !self.was_replaced(holder));
        match (
            holder,
            self.net.source(&self.held_file(file, item), item.time),
        ) {
            (Some(holder), _) => self.bring_back(holder, path, file, item)?,
            (None, Source::Image(kept)) => {
                let content = self
                    .net
                    .without_appended(file, item.time, path, kept.content()?)?;
                if item.is_others {
                    self.keep(path, &|_| false)?;
                }
                self.recorder.writing(path);
                let out = if present.is_absent() {
                    disk::create(path)?
                } else {
                    open_to_change(path)?
                };
                content.copy_to(&out)?;
                finish_file(&out, file, content.size)?;
            }
            (None, Source::Itself | Source::Lost) => {
                return Err(io::Error::other(Obstacle::NotKept.to_string()));
            }
        }
        self.placed.insert(file.id, path);
        Ok(())
    }

    /// Another name that the file had, and that has its old content now.
    fn other_name(&self, file: &FileState) -> Option<PathBuf> {
        let is_unchanged = |name: &&OsString| {
            let path = Path::new(name);
            !self.items.contains_key(*name)
                && State::at(path)
                    .with_digest(path)
                    .is_like(&State::File(*file))
        };
        match self.placed.get(&file.id) {
            _ if !file.has_other_names => None,
            Some(placed) => Some(placed.into()),
            None => self
                .net
                .other_names
                .get(&file.id)
                .filter(is_unchanged)
                .map(Into::into),
        }
    }

    /// Whether the undo has put something else at this path.
    fn was_replaced(&self, path: &Path) -> bool {
        self.items
            .get(path.as_os_str())
            .is_some_and(|item| item.present.id() != State::at(path).id())
    }

    /// The file whose image has the content: what the holder had, if that is no longer the original.
    fn held_file(&self, file: &FileState, item: &Item) -> FileState {
        let holder = item
            .holder
            .as_ref()
            .and_then(|holder| self.items.get(holder.as_os_str()));
        *holder
            .and_then(|holder| holder.present.file())
            .unwrap_or(file)
    }

    /// Gives `path` the file that is at `holder`, without what was appended to it.
    fn bring_back(
        &mut self,
        holder: &Path,
        path: &Path,
        file: &FileState,
        item: &Item,
    ) -> io::Result<()> {
        let size = disk::metadata(holder)?.len();
        let old_size = self
            .net
            .without_appended(file, item.time, path, Content::at(holder, size)?)?
            .size;
        if holder != path {
            self.open_folder_of(holder)?;
            let (from, to) = (disk::pin(holder)?, disk::pin(path)?);
            if self
                .items
                .get(holder.as_os_str())
                .is_some_and(Item::is_replaced)
            {
                self.recorder.renaming(holder, path, &|_| false, || {
                    fs::rename(&from.path, &to.path)
                })?;
            } else {
                self.recorder.linking(holder, path);
                fs::hard_link(&from.path, &to.path)?;
            }
        }
        if old_size != size {
            self.recorder.writing(path);
            finish_file(&open_to_change(path)?, file, old_size)?;
        }
        Ok(())
    }
}

/// Writing in place keeps the file's other names, its owner, and whoever has it open.
fn open_to_change(path: &Path) -> io::Result<File> {
    disk::open_to_write(path).or_else(|_| {
        disk::set_mode(path, 0o600)?;
        disk::open_to_write(path)
    })
}

/// A small file gets the present time, or a build would take it for older than its output. A large
/// one is no source file, and its time is part of its digest.
fn finish_file(out: &File, old: &FileState, size: u64) -> io::Result<()> {
    out.set_len(size)?;
    if size > LARGE {
        out.set_modified(system_time(old.modified))?;
    }
    Ok(())
}
