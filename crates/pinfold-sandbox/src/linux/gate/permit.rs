//! Asks the policy, and witnesses what it refuses.

use std::collections::{HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::path::Path;
use std::sync::Mutex;

use pinfold_policy::{Access, MatchKind, Ruling, Target};
use rustix::fs::fstat;
use rustix::io::{Errno, Result};

use super::Gate;
use super::caller::Caller;
use super::names::{Destination, Held, Object, is_foreign, locate, process_of, target_at};
use super::terminals::TERMINALS;
use crate::layout::{Content, PRIVATE, is_open};
use crate::linux::channel::{Channel, Event};
use crate::outcome::{Attempt, Block};

/// How many targets of one kind are remembered, to spare the launcher their repeats.
const MAX_REMEMBERED: usize = 5000;
/// A process's files that any other could read.
const PUBLIC: [&str; 8] = ["", "stat", "statm", "status", "comm", "cmdline", "cgroup", "mountinfo"];

/// Tells the launcher of each block. Only the launcher can tell which are looks for files that do not exist, so a limit
/// here would let a flood of those hide a real one.
pub(super) struct Witness<'a> {
    pub(super) channel: &'a Channel,
    seen: Mutex<HashMap<Attempt, HashSet<OsString>>>,
}

impl<'a> Witness<'a> {
    pub(super) fn new(channel: &'a Channel) -> Self {
        Self { channel, seen: Mutex::default() }
    }

    pub(super) fn record(&self, attempt: Attempt, target: &OsStr, mut cause: Option<String>) {
        // A message has to fit the channel.
        let fits = |path: &&Path| path.as_os_str().len() < libc::PATH_MAX as usize;
        let shown = Path::new(target).ancestors().find(fits).unwrap_or(Path::new("/")).as_os_str();
        if shown != target {
            cause = Some("The refused path lies beneath this folder, and is too long to show.".into());
        }
        let mut seen = super::locked(&self.seen);
        let seen = seen.entry(attempt).or_default();
        if seen.len() >= MAX_REMEMBERED {
            seen.clear();
        }
        if seen.insert(shown.to_owned()) {
            self.channel.send(&Event::Blocked(Block { attempt, target: shown.to_owned(), cause }));
        }
    }
}

impl Gate<'_> {
    pub(super) fn content_at(&self, real: &Path) -> Content {
        self.layout.zone_of(real).content
    }

    /// Whether the gate cannot see what the host has at this path.
    fn is_out_of_view(&self, real: &Path) -> bool {
        !self.is_in_place() && self.content_at(real) == Content::Skeleton
    }

    pub(super) fn ruling(&self, access: Access, target: &Target) -> Ruling<'_> {
        self.policy.files.judge(access, target)
    }

    /// Whether a confined process may have this access.
    pub(super) fn allows(&self, access: Access, target: &Target) -> bool {
        let real = target.real();
        if !self.nests.allow(access, real) {
            return false;
        }
        match (self.content_at(real), access) {
            (Content::Host { .. }, _) => is_open(self.ruling(access, target).matched, access, real),
            (Content::Skeleton, _) if self.is_in_place() => false,
            (Content::Devices, _) if real.parent() == Some(TERMINALS.as_ref()) => self.is_own_terminal(real),
            (Content::Private, _) | (Content::Skeleton | Content::Devices, Access::Read) => true,
            (Content::Processes, _) => match process_of(real) {
                Some((process, rest)) if is_foreign(process) => {
                    access == Access::Read && PUBLIC.map(Path::new).contains(&rest)
                }
                Some(_) => true,
                // The kernel's own settings obey user 0, with or without capabilities.
                None => access == Access::Read,
            },
            (Content::Mask, _) | (Content::Skeleton | Content::Devices, Access::Write) => false,
        }
    }

    pub(super) fn permit(&self, access: Access, target: &Target) -> Result<()> {
        if self.allows(access, target) { Ok(()) } else { Err(self.refuse(access, target)) }
    }

    /// As `permit`, for something that has to exist. Looking for what is not there is no block.
    pub(super) fn permit_existing(&self, access: Access, target: &Target) -> Result<()> {
        if self.allows(access, target) {
            return Ok(());
        }
        match locate(target.real()) {
            Err(errno @ (Errno::NOENT | Errno::NOTDIR)) if !self.is_out_of_view(target.real()) => Err(errno),
            _ => Err(self.refuse(access, target)),
        }
    }

    /// Records a block that the policy's ruling explains, under the name that the ruling is about.
    pub(super) fn refuse(&self, access: Access, target: &Target) -> Errno {
        let ground_of = |name: &Path| self.policy.files.judge_real(access, name, target.git_part()).matched;
        let denied_name = target.spellings().iter().find(|name| ground_of(name) == MatchKind::Denied);
        let name =
            denied_name.filter(|_| ground_of(target.real()) < MatchKind::Denied).map_or(target.real(), |name| name);
        let cause = match self.content_at(name) {
            Content::Devices | Content::Processes => {
                Some("This part of /dev and /proc is closed in the sandbox.".into())
            }
            Content::Skeleton if self.is_in_place() && ground_of(name) == MatchKind::Scratch => {
                Some("On this host the sandbox has no /tmp of its own. Use $TMPDIR.".into())
            }
            _ => None,
        };
        self.witness.record(access.into(), name.as_os_str(), cause);
        Errno::ACCESS
    }

    /// Refuses a name that a zone stands on. One at the top of a session's shared folder stays free to be moved or removed
    /// while the result lives.
    pub(super) fn unless_pinned(&self, real: &Path) -> Result<Option<File>> {
        // Mounts are pinned by the kernel.
        let zone = self.layout.zone_of(real);
        if (self.is_in_place() && zone.path == real) || self.nests.pin(real) {
            return Err(Errno::BUSY);
        }
        let marks = self
            .marks
            .filter(|_| !self.is_in_place() && PRIVATE.iter().any(|shared| real.parent() == Some(shared.as_ref())));
        marks.map(|marks| marks.unless_pinned(real)).transpose()
    }

    /// Records a refused write that has a cause of its own.
    pub(super) fn refuse_because(&self, real: &Path, cause: impl Into<String>) -> Errno {
        self.witness.record(Attempt::Write, real.as_os_str(), Some(cause.into()));
        Errno::ACCESS
    }

    /// Passes on the error for a missing name. If the name is out of view, the host may have it.
    pub(super) fn missing(&self, attempt: Attempt, real: &Path, errno: Errno) -> Errno {
        if errno == Errno::NOENT && self.is_out_of_view(real) {
            self.witness.record(attempt, real.as_os_str(), None);
        }
        errno
    }

    /// Finds and holds the file that a call is aimed at, which it wants for `access`.
    pub(super) fn hold(&self, caller: &Caller, object: Object, access: Access) -> Result<Held> {
        let (written, follows) = match object {
            Object::Open(file) => return Held::of(file),
            Object::Path(written, follows) => (written, follows),
        };
        let follows = follows || written.means_folder();
        let held = |target: Target| {
            let file = locate(target.real())?;
            Ok(Held { status: fstat(&file)?, file, flags: rustix::fs::OFlags::PATH, target: Some(target) })
        };
        let is_link = |found: &Held| found.status.st_mode & libc::S_IFMT == libc::S_IFLNK;
        let guessed =
            written.guess().and_then(|real| held(target_at(real)).ok()).filter(|found| !(follows && is_link(found)));
        let found = match guessed {
            Some(found) => found,
            None => match written.follow(caller, follows)? {
                Destination::Open(file) => Held::of(file)?,
                Destination::Name(target, flaw) => {
                    if self.content_at(target.real()) == Content::Mask
                        || (access == Access::Write && self.is_out_of_view(target.real()))
                    {
                        return Err(self.refuse(access, &target));
                    }
                    let real = target.real().to_owned();
                    flaw.map_or_else(|| held(target), Err).map_err(|errno| self.missing(access.into(), &real, errno))?
                }
            },
        };
        let is_folder = found.status.st_mode & libc::S_IFMT == libc::S_IFDIR;
        if written.means_folder() && !is_folder { Err(Errno::NOTDIR) } else { Ok(found) }
    }
}
