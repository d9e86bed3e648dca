//! Tells the journal of each change before the gate makes it.

use std::os::fd::OwnedFd;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use pinfold_journal::{Header, Journal, Kind, Recorder};
use rustix::fs::{AtFlags, CWD, FileType, Mode, OFlags, fstat, linkat};
use rustix::io::Result;

use super::caller::{Caller, own_name};
use super::paths::{OpenFile, locate, open_real};
use super::{Gate, Reply};
use crate::Journalling;
use crate::layout::{Content, Layout};
use crate::linux::channel::{Channel, Event};
use crate::linux::sys::{Listener, has_no_writer};
use crate::notices::Notices;
use crate::outcome::Journalled;
use crate::unix::locked;

/// A file tool's step ends when it has changed nothing for this long.
const TOOL_PAUSE: Duration = Duration::from_millis(500);

/// The recorder of the command's step. A client has one step for each call of a file tool, and
/// others for what it changes in between.
pub(crate) struct StepRecorder {
    current: Mutex<Current>,
    plan: Journalling,
    notices: Option<Arc<Notices>>,
    channel: Channel,
    /// The way to the journal, which is not in the sandbox's tree. No confined process may get it.
    _host_folder: Option<OwnedFd>,
}

struct Current {
    recorder: Recorder,
    /// What the launcher has been told so far.
    told: Journalled,
    /// For a file tool's step: when it last changed something.
    last_change: Option<Instant>,
}

impl StepRecorder {
    /// Must run while the host's tree is still the root. Creates nothing, unless the session's
    /// background jobs hold files open.
    pub(crate) fn open(
        plan: &Journalling,
        layout: &Layout,
        channel: &Channel,
        notices: Option<Arc<Notices>>,
    ) -> Self {
        let folder = plan.journal.folder();
        let existing = folder.ancestors().find_map(|above| {
            let opened =
                rustix::fs::open(above, OFlags::PATH | OFlags::CLOEXEC, Mode::empty()).ok()?;
            Some((
                Path::new(&own_name(&opened)).join(folder.strip_prefix(above).ok()?),
                opened,
            ))
        });
        let (way, host_folder) = existing.unzip();
        let mut coverage = plan.coverage.clone();
        let private = layout
            .zones
            .iter()
            .filter(|zone| zone.content == Content::Private);
        coverage
            .skipped
            .extend(private.map(|zone| zone.path.clone()));
        let journal = Journal::at(way.unwrap_or_default());
        let recorder = Recorder::new(
            journal.clone(),
            plan.header.clone(),
            coverage.clone(),
            plan.max_size,
        );
        let this = Self {
            current: Mutex::new(Current {
                recorder,
                told: Journalled::default(),
                last_change: None,
            }),
            plan: Journalling {
                journal,
                coverage,
                header: plan.header.clone(),
                max_size: plan.max_size,
            },
            notices,
            channel: channel.clone(),
            _host_folder: host_folder,
        };
        if let Some(session) = &plan.header.session {
            for (file, only_appends) in plan
                .journal
                .project(plan.header.project())
                .held_files(session, &may_be_written)
            {
                this.record(|recorder| {
                    if only_appends {
                        recorder.appending(&file)
                    } else {
                        recorder.writing(&file)
                    }
                });
            }
        }
        this
    }

    pub(crate) fn record<T>(&self, change: impl FnOnce(&mut Recorder) -> T) -> T {
        let current = &mut *locked(&self.current);
        if let Some((subject, record)) = self
            .notices
            .as_ref()
            .and_then(|notices| notices.read().step.take())
        {
            self.next_step(current, subject, Kind::FileTool, record);
        }
        let result = change(&mut current.recorder);
        if current.last_change.is_some() {
            current.last_change = Some(Instant::now());
        }
        self.tell_launcher(current);
        result
    }

    /// Lets go of a file tool's step once the tool is done, so that it can be sealed. Returns when
    /// to call this again.
    pub(crate) fn end_idle_step(&self) -> Option<Duration> {
        self.notices.as_ref()?;
        let current = &mut *locked(&self.current);
        if current
            .last_change
            .is_some_and(|time| time.elapsed() >= TOOL_PAUSE)
        {
            self.next_step(
                current,
                self.plan.header.subject.clone(),
                Kind::Command,
                None,
            );
            self.tell_launcher(current);
        }
        Some(TOOL_PAUSE)
    }

    fn next_step(&self, current: &mut Current, subject: String, kind: Kind, record: Option<u64>) {
        let plan = &self.plan;
        current.last_change = (kind == Kind::FileTool).then(Instant::now);
        let mut header = Header::new(plan.header.project(), subject, kind);
        (header.session, header.record) = (plan.header.session.clone(), record);
        current.recorder = Recorder::new(
            plan.journal.clone(),
            header,
            plan.coverage.clone(),
            plan.max_size,
        );
    }

    fn tell_launcher(&self, Current { recorder, told, .. }: &mut Current) {
        let step = recorder.step().map(|step| step.number);
        let failure = recorder.failure().filter(|_| told.failure.is_none());
        if step != told.step || failure.is_some() {
            told.step = step;
            told.failure = told.failure.take().or(failure.map(ToString::to_string));
            self.channel.send(&Event::Journalled(told.clone()));
        }
    }
}

pub(crate) fn may_be_written(real: &Path) -> bool {
    let is_file = |file: &OwnedFd| {
        fstat(file)
            .is_ok_and(|found| FileType::from_raw_mode(found.st_mode) == FileType::RegularFile)
    };
    locate(real).is_ok_and(|file| is_file(&file) && !is_idle(&file))
}

fn is_idle(file: &OwnedFd) -> bool {
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
    rustix::fs::open(own_name(file), flags, Mode::empty()).is_ok_and(has_no_writer)
}

/// Whether a filter can have a listener here. The one that is tried ends with its thread.
pub(crate) fn has_gate() -> bool {
    let try_it = || {
        rustix::thread::set_no_new_privs(true).is_ok()
            && Listener::install(&super::bpf::assemble(Vec::new(), u32::MAX)).is_ok()
    };
    std::thread::spawn(try_it).join().unwrap_or(false)
}

impl Gate<'_> {
    fn recorder_for(&self, real: &Path) -> Option<&StepRecorder> {
        self.recorder.filter(|_| match self.content_at(real) {
            Content::Host { .. } => true,
            Content::Skeleton => self.outer_ring.is_some(),
            _ => false,
        })
    }

    /// Tells the journal of a change to `real`, unless that is in the sandbox's own folders.
    pub(super) fn journal(&self, real: &Path, change: impl FnOnce(&mut Recorder, &Path)) {
        if let Some(recorder) = self.recorder_for(real) {
            recorder.record(|recorder| change(recorder, real));
        }
    }

    pub(super) fn journal_creation(&self, real: &Path) {
        self.journal(real, |recorder, real| recorder.creating(real, false));
    }

    pub(super) fn journal_open(&self, real: &Path, flags: OFlags) {
        let access = flags & (OFlags::ACCMODE | OFlags::APPEND | OFlags::TRUNC);
        if flags.contains(OFlags::CREATE | OFlags::EXCL)
            || (access.is_empty() && flags.contains(OFlags::CREATE))
        {
            self.journal_creation(real);
        } else if access == OFlags::WRONLY | OFlags::APPEND {
            self.journal(real, Recorder::appending);
        } else if !(access - OFlags::APPEND).is_empty() {
            self.journal(real, Recorder::writing);
        }
    }

    /// A descriptor that could only append is about to do more.
    pub(super) fn journal_rewrite(&self, caller: &Caller, descriptor: i32) -> Result<Reply> {
        if self.relies_on_appending()
            && let Ok(file) = caller.descriptor(descriptor)
            && file.flags.contains(OFlags::APPEND)
            && let Ok(OpenFile {
                target: Some(target),
                ..
            }) = OpenFile::of(file)
        {
            self.journal(target.real(), Recorder::writing);
        }
        Ok(Reply::Proceed)
    }

    /// As `journal_rewrite`, where the file is opened anew by way of such a descriptor.
    pub(super) fn journal_rewrite_of(&self, real: &Path, flags: OFlags) {
        if self.relies_on_appending() {
            self.journal_open(real, flags - OFlags::EXCL);
        }
    }

    fn relies_on_appending(&self) -> bool {
        self.recorder
            .is_some_and(|recorder| recorder.record(|recorder| recorder.relies_on_appending()))
    }

    pub(super) fn remove_journalled(
        &self,
        real: &Path,
        is_folder: bool,
        remove: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        match self.recorder_for(real) {
            Some(recorder) => recorder.record(|recorder| {
                recorder.removing(
                    real,
                    is_folder,
                    &|image| self.link_into_journal(real, image),
                    remove,
                )
            }),
            None => remove(),
        }
    }

    pub(super) fn rename_journalled(
        &self,
        from: &Path,
        to: &Path,
        exchanges: bool,
        rename: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        match self.recorder_for(from).or(self.recorder_for(to)) {
            Some(recorder) if exchanges => {
                recorder.record(|recorder| recorder.exchanging(from, to));
                rename()
            }
            Some(recorder) => recorder.record(|recorder| {
                recorder.renaming(from, to, &|image| self.link_into_journal(to, image), rename)
            }),
            None => rename(),
        }
    }

    /// Keeps a file at no cost, if it is on the journal's mount and nobody can write to it once its
    /// name is gone.
    fn link_into_journal(&self, real: &Path, image: &Path) -> bool {
        let link = || {
            let file = open_real(real, OFlags::PATH, Mode::empty())
                .ok()
                .filter(is_idle)?;
            let file = self.on_host_mount(real, &file).ok()?;
            linkat(CWD, own_name(&file), CWD, image, AtFlags::SYMLINK_FOLLOW).ok()
        };
        link().is_some()
    }
}
