//! Ending a step. What each path holds then is how an undo later knows that nobody has changed it
//! since.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use crate::disk;
use crate::entries::{Entries, Entry};
use crate::log::{self, After, Image, Kind};
use crate::state::{State, Time, now, time_of};
use crate::store::{Counters, Journal, Project, Step};

const SECOND: Time = 1_000_000_000;
/// Where nobody saw a step end, a change counts as the step's if it was made within this time of
/// the step's last sign of life.
const GRACE: Time = 10 * SECOND;
/// A client's own prompt may wait overnight before its tool runs.
const MAX_TOOL_WAIT: Time = 24 * 60 * 60 * SECOND;
/// A larger file that a background job holds open is not copied again for each command.
const MAX_HELD: u64 = 16 << 20;
const CLOSING_TIME: std::time::Duration = std::time::Duration::from_millis(25);

impl Step {
    /// Ends a step whose command has just ended.
    pub fn seal(&self) -> io::Result<()> {
        let (after, mut entries) = self.start_seal()?;
        // Another process may have taken the step for abandoned a moment ago.
        let paths =
            entries.observe(|_, entry| entry.is_open() || matches!(entry.after, State::Unknown));
        self.write_seal(after, &entries, &paths)?;
        self.finish(&entries)
    }

    /// Seals what a command has changed so far, while its background jobs go on. The files that
    /// they hold open stay unsealed.
    pub fn seal_so_far(&self, is_held: &dyn Fn(&Path) -> bool) -> io::Result<()> {
        let (after, mut entries) = self.start_seal()?;
        let mut paths = entries.observe(|path, entry| entry.is_open() && !is_held(path));
        // The gate closes its own copy of a descriptor only after the command has gone on with it.
        if entries.all.values().any(Entry::is_open) {
            std::thread::sleep(CLOSING_TIME);
            paths.extend(entries.observe(|path, entry| entry.is_open() && !is_held(path)));
        }
        self.write_seal(after, &entries, &paths)
    }

    fn start_seal(&self) -> io::Result<(File, Entries)> {
        let after = disk::open_private(&self.file("after"))?;
        after.lock()?;
        Ok((after, Entries::stored(self)?))
    }

    fn write_seal(&self, mut file: File, entries: &Entries, paths: &[OsString]) -> io::Result<()> {
        let mut bytes = Vec::new();
        for path in paths {
            let Entry {
                after,
                has_same_content,
                sealed,
                ..
            } = &entries.all[path];
            let record = After {
                path: path.clone(),
                time: sealed.unwrap_or_default(),
                state: after.clone(),
                has_same_content: *has_same_content,
            };
            log::encode(&record, &mut bytes)?;
        }
        file.set_len(entries.after_size)?;
        file.seek(SeekFrom::End(0))?;
        file.write_all(&bytes)
    }

    fn finish(&self, entries: &Entries) -> io::Result<()> {
        let is_worth_keeping = matches!(self.header.kind, Kind::NotJournalled(_))
            || !self.is_whole
            || entries.all.values().any(Entry::is_changed);
        if !is_worth_keeping {
            self.remove();
            return Ok(());
        }
        // A kill between the link and the removal leaves an image that is the file itself.
        for kept in entries.kept.values() {
            if let Image::Link(number) = kept.image
                && self
                    .file(number)
                    .metadata()
                    .is_ok_and(|found| disk::links(&found) > 1)
            {
                let _ = fs::remove_file(self.file(number));
            }
        }
        if self.close() {
            let mut usage = Counters::<2>::lock(&self.project.journal.folder.join("usage"))?;
            usage.values[0] += self.size();
            usage.store()?;
        }
        Ok(())
    }

    /// Seals a step whose end nobody saw: a client's tool call, or a command that was killed with
    /// its launcher.
    pub(crate) fn seal_late(&self, client_is_active: bool) -> io::Result<()> {
        let (after, mut entries) = self.start_seal()?;
        let (time, last_record) = (
            now(),
            entries
                .all
                .values()
                .map(|entry| entry.last)
                .max()
                .unwrap_or_default(),
        );
        let mut paths = entries.observe(|_, entry| entry.is_open());
        let is_tool = self.header.kind == Kind::FileTool;
        let is_unchanged = |entries: &Entries| !entries.all.values().any(Entry::is_changed);
        let may_still_run = is_tool && time - self.header.time < MAX_TOOL_WAIT;
        if may_still_run && is_unchanged(&entries) {
            return Ok(());
        }
        // A later step has seen what this one left.
        paths.sort();
        let mut unseen = paths.clone();
        for later in self.project.steps_from(self.number + 1) {
            let later = Entries::stored(&later?)?;
            unseen.retain(|path| {
                let Some(next) = later
                    .all
                    .get(path)
                    .filter(|next| next.first > entries.all[path].last)
                else {
                    return true;
                };
                let mut state = next.before.clone();
                if let State::File(file) = &mut state {
                    let content = later
                        .kept
                        .get(&file.id)
                        .and_then(|kept| kept.content().ok());
                    file.digest =
                        content.and_then(|content| file.digest_of(path.as_ref(), &content));
                }
                entries.set_after(path.as_ref(), state, next.first);
                false
            });
        }
        for path in &paths {
            let entry = &entries.all[path];
            let is_the_steps = |changed: Time| {
                changed <= last_record + GRACE
                    || (is_tool && client_is_active && changed >= time - GRACE)
            };
            let changed = match &entry.after {
                State::Folder { .. } => None,
                state if unseen.binary_search(path).is_err() => {
                    state.file().map(|file| file.modified)
                }
                _ => last_change(path.as_ref()),
            };
            if entry.is_changed() && changed.is_some_and(|time| !is_the_steps(time)) {
                entries.set_after(path.as_ref(), State::Unknown, time);
            }
        }
        self.write_seal(after, &entries, &paths)?;
        self.finish(&entries)
    }
}

/// When a name was last written to, put in place or removed. Its folder tells of a removal.
fn last_change(path: &Path) -> Option<Time> {
    let found = path
        .ancestors()
        .find_map(|each| disk::metadata(each).ok())?;
    Some(disk::changed(&found).max(found.modified().map_or(0, time_of)))
}

impl Journal {
    /// Seals the steps that have ended unseen. `client_is_active`: an agent client has just sent an
    /// event, so a tool of its has probably made any change of the last seconds.
    pub fn seal_abandoned(&self, client_is_active: bool) {
        for step in self.open_steps() {
            // The next undo finishes an interrupted one, unless something has happened since.
            let may_resume = || {
                matches!(step.header.kind, Kind::Undo { .. })
                    && step.project.numbers().last() == Some(&step.number)
            };
            if !step.is_running() && !may_resume() {
                // It stays open, and the next call tries again.
                let _ = step.seal_late(client_is_active);
            }
        }
    }
}

impl Project {
    /// The files that this session's background jobs hold open for writing, and whether only for
    /// appending. A command may change them by way of those jobs, with no call that the gate sees.
    pub fn held_files(
        &self,
        session: &str,
        is_held: &dyn Fn(&Path) -> bool,
    ) -> Vec<(PathBuf, bool)> {
        let mut held = Vec::new();
        let is_ours = |step: &Step| {
            step.header.session.as_deref() == Some(session)
                && step.project.folder() == self.folder()
                && step.is_running()
        };
        for step in self.journal.open_steps().into_iter().filter(is_ours) {
            let Ok(entries) = Entries::stored(&step) else {
                continue;
            };
            for (path, _) in entries.all.iter().filter(|(_, entry)| entry.is_open()) {
                let State::File(file) = State::at(path.as_ref()) else {
                    continue;
                };
                let only_appends = entries
                    .kept
                    .get(&file.id)
                    .is_some_and(|kept| kept.image == Image::Prefix);
                if (only_appends || file.size <= MAX_HELD) && is_held(path.as_ref()) {
                    held.push((path.into(), only_appends));
                }
            }
        }
        held
    }
}
