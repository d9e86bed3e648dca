//! Keeping the journal within its age and its size.

use std::collections::{BTreeMap, HashSet};
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::time::Duration;

use crate::disk;
use crate::entries::Entries;
use crate::log::{self, Image, Kind};
use crate::state::{Content, FileId, Time, now};
use crate::store::{Counters, Journal, Step};

const MAX_SWEEP_INTERVAL: Duration = Duration::from_secs(60 * 60);

/// How much the journal keeps.
#[derive(Debug, Clone, Copy)]
pub struct Limits {
    /// The most bytes, for all projects.
    pub max_size: u64,
    /// The greatest age of a step.
    pub keep: Duration,
}

impl Journal {
    /// Removes what is too old, and then what it takes to fit the size. `newest` has just ended.
    ///
    /// The oldest steps of ended sessions go first. A running session loses only images that are
    /// not its first of a file. If that is not enough, `newest` loses its largest images.
    pub fn trim(
        &self,
        limits: Limits,
        newest: Option<&Step>,
        is_running: &dyn Fn(&str) -> bool,
    ) -> io::Result<()> {
        let mut usage = Counters::<2>::lock(&self.folder.join("usage"))?;
        let [size, swept] = usage.values;
        let interval = (limits.keep / 64).min(MAX_SWEEP_INTERVAL).as_nanos() as Time;
        if size <= limits.max_size && (0..interval).contains(&(now() - Time::from(swept))) {
            return Ok(());
        }
        let steps = self.unexpired(limits.keep);
        let is_newest =
            |step: &Step| newest.is_some_and(|newest| newest.file("log") == step.file("log"));
        // An undo keeps all that it replaces. One that is too large for the journal stays until the
        // next step, and no other step makes room for it.
        let (oversized, mut steps): (Vec<_>, Vec<_>) = steps.into_iter().partition(|step| {
            matches!(step.header.kind, Kind::Undo { .. }) && step.size() > limits.max_size
        });
        let mut extra = 0;
        for step in oversized {
            if newest.is_none() || is_newest(&step) {
                extra += step.size()
            } else {
                step.remove()
            }
        }
        let mut size: u64 = steps.iter().map(Step::size).sum();
        if size > limits.max_size {
            // With some room to spare, so that the next steps need no sweep.
            let goal = limits.max_size - limits.max_size / 16;
            let own = newest.and_then(|step| step.header.session.clone());
            let mut running = BTreeMap::from_iter(own.map(|session| (session, true)));
            steps.retain(|step| {
                if size <= goal || is_newest(step) {
                    return true;
                }
                let stays =
                    step.header.session.as_ref().is_some_and(|id| {
                        *running.entry(id.clone()).or_insert_with(|| is_running(id))
                    });
                if !stays {
                    size -= step.size().min(size);
                    step.remove();
                }
                stays
            });
            if size > limits.max_size {
                size -= drop_later_images(&steps, size - goal)?.min(size);
            }
            if let Some(newest) = newest.filter(|step| {
                size > limits.max_size && step.header.kind == Kind::Command && !step.is_open()
            }) {
                size -= drop_largest_images(newest, size - limits.max_size)?.min(size);
            }
        }
        usage.values = [size + extra, now() as u64];
        usage.store()
    }

    /// Removes the steps that are too old, and returns the other sealed ones, the oldest first.
    fn unexpired(&self, keep: Duration) -> Vec<Step> {
        let mut steps = Vec::new();
        for project in self.projects() {
            for number in project.numbers() {
                let folder = project.folder_of(number);
                match project.step(number) {
                    Ok(Some(step)) if step.is_open() => {}
                    Ok(Some(step)) if now() - step.header.time > keep.as_nanos() as Time => {
                        step.remove()
                    }
                    Ok(Some(step)) => steps.push(step),
                    // What a kill has left of a step that was being made or removed.
                    Ok(None) => {
                        let age = folder
                            .metadata()
                            .and_then(|found| found.modified())
                            .ok()
                            .and_then(|time| time.elapsed().ok());
                        if age > Some(MAX_SWEEP_INTERVAL) {
                            let _ = fs::remove_dir_all(folder);
                        }
                    }
                    Err(_) => {}
                }
            }
        }
        steps.sort_by_key(|step| step.header.time);
        steps
    }
}

/// Frees about `wanted` bytes, from images that no undo of a whole session needs.
fn drop_later_images(steps: &[Step], wanted: u64) -> io::Result<u64> {
    let (mut paths, mut needed, mut freed) = (HashSet::new(), HashSet::new(), 0);
    for step in steps {
        let Some(session) = step.header.session.as_ref().filter(|_| freed < wanted) else {
            continue;
        };
        let entries = Entries::stored(step)?;
        for (path, entry) in entries
            .all
            .into_iter()
            .filter(|(_, entry)| entry.is_changed())
        {
            if paths.insert((session, path)) {
                needed.extend(entry.before.file().map(|file| (session, file.id)));
            }
        }
        let images = entries
            .kept
            .iter()
            .filter(|(_, kept)| !matches!(kept.image, Image::Prefix | Image::Lost));
        // A file that was moved or appended to has its first image in a later step.
        let later = images.filter(|(id, _)| !needed.remove(&(session, **id)));
        freed += drop_images(step, &later.map(|(id, _)| *id).collect())?;
    }
    Ok(freed)
}

fn drop_largest_images(step: &Step, wanted: u64) -> io::Result<u64> {
    let mut images: Vec<_> = Entries::stored(step)?
        .kept
        .into_values()
        .filter(|kept| !matches!(kept.image, Image::Prefix | Image::Lost))
        .collect();
    images.sort_by_key(|kept| std::cmp::Reverse(kept.state.size));
    let (mut chosen, mut size) = (HashSet::new(), 0);
    for kept in images {
        if size < wanted {
            size += kept.state.size;
            chosen.insert(kept.state.id);
        }
    }
    drop_images(step, &chosen)
}

/// Writes the log anew, with the images of these files marked as lost. Returns the bytes freed.
fn drop_images(step: &Step, files: &HashSet<FileId>) -> io::Result<u64> {
    if files.is_empty() {
        return Ok(0);
    }
    let (size, draft) = (step.size(), step.file("log.new"));
    let _ = fs::remove_file(&draft);
    let (mut reader, mut out) = (step.reader()?, BufWriter::new(disk::open_private(&draft)?));
    let old = Content {
        file: File::open(step.file("log"))?,
        start: 0,
        size,
    };
    out.write_all(&log::encode_start(
        &step.header,
        if step.is_whole {
            log::WHOLE
        } else {
            log::INCOMPLETE
        },
    )?)?;
    let mut unused = Vec::new();
    while let Some((mut record, offset)) = reader.before() {
        if record.state.id().is_some_and(|id| files.contains(&id)) {
            match record.image {
                Image::Copy(number) | Image::Link(number) => {
                    unused.push(step.file(number));
                    record.image = Image::Lost;
                }
                Image::Inline => record.image = Image::Lost,
                Image::None | Image::Prefix | Image::Lost => {}
            }
        }
        let mut bytes = Vec::new();
        log::encode(&record, &mut bytes)?;
        bytes.extend(old.read(offset, record.inline_size())?);
        out.write_all(&bytes)?;
    }
    out.flush()?;
    fs::rename(draft, step.file("log"))?;
    unused
        .into_iter()
        .for_each(|file| _ = fs::remove_file(file));
    Ok(size.saturating_sub(step.size()))
}
