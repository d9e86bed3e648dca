//! Asks the policy, and reports what it refuses.

use std::fs::File;
use std::path::Path;

use pinfold_policy::{Access, MatchKind, Ruling, Target};
use rustix::fs::fstat;
use rustix::io::{Errno, Result};

use super::Gate;
use super::caller::Caller;
use super::paths::{Destination, Object, OpenFile, is_foreign, locate, process_of, target_at};
use super::terminals::TERMINALS;
use crate::layout::{Content, PRIVATE, is_open};
use crate::outcome::Attempt;

/// A process's files that any other could read.
const PUBLIC: [&str; 8] = [
    "",
    "stat",
    "statm",
    "status",
    "comm",
    "cmdline",
    "cgroup",
    "mountinfo",
];

impl Gate<'_> {
    pub(super) fn content_at(&self, real: &Path) -> Content {
        self.layout.zone_of(real).content
    }

    /// Whether the gate cannot see what the host has at this path.
    fn is_out_of_view(&self, real: &Path) -> bool {
        !self.layout.shows_host_at(real) && self.content_at(real) == Content::Skeleton
    }

    pub(super) fn ruling(&self, access: Access, target: &Target) -> Ruling<'_> {
        self.policy.files.judge(access, target)
    }

    /// Whether a confined process may have this access.
    pub(super) fn allows(&self, access: Access, target: &Target) -> bool {
        self.nested.allow(access, target.real())
            && !self.is_led_to_own_files(access, target)
            && (self.is_open(access, target) || self.is_widened_to(access, target))
    }

    fn is_open(&self, access: Access, target: &Target) -> bool {
        let real = target.real();
        match (self.content_at(real), access) {
            (Content::Host { .. }, _) => is_open(self.ruling(access, target).matched, access, real),
            (Content::Skeleton, _) if self.layout.shows_host_at(real) => false,
            (Content::Devices, _) if real.parent() == Some(TERMINALS.as_ref()) => {
                self.is_own_terminal(real)
            }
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
        if self.allows(access, target) {
            Ok(())
        } else {
            Err(self.refuse(access, target))
        }
    }

    /// As `permit`, for something that has to exist. Looking for what is not there is no block.
    pub(super) fn permit_existing(&self, access: Access, target: &Target) -> Result<()> {
        if self.allows(access, target) {
            return Ok(());
        }
        match locate(target.real()) {
            Err(errno @ (Errno::NOENT | Errno::NOTDIR)) if !self.is_out_of_view(target.real()) => {
                Err(errno)
            }
            _ => Err(self.refuse(access, target)),
        }
    }

    /// Reports a block, under the spelling of the path that the policy denies.
    pub(super) fn refuse(&self, access: Access, target: &Target) -> Errno {
        let match_of = |name: &Path| {
            self.policy
                .files
                .judge_real(access, name, target.git_part())
                .matched
        };
        let denied_name = target
            .spellings()
            .iter()
            .find(|name| match_of(name) == MatchKind::Denied);
        let name = match denied_name {
            Some(name) if match_of(target.real()) < MatchKind::Denied => name,
            _ => target.real(),
        };
        let cause = match self.content_at(name) {
            Content::Devices | Content::Processes => {
                Some("This part of /dev and /proc is closed in the sandbox.".into())
            }
            Content::Skeleton if self.is_in_place() && match_of(name) == MatchKind::Scratch => {
                Some("This name in /tmp belongs to another program or session. Use another name, or $TMPDIR.".into())
            }
            _ => None,
        };
        self.reporter.record(access.into(), name.as_os_str(), cause);
        Errno::ACCESS
    }

    /// Refuses to move or remove the root of a zone. For a name at the top of a session's shared
    /// folder, returns a lock that keeps other commands from mounting on it meanwhile.
    pub(super) fn unless_pinned(&self, real: &Path) -> Result<Option<File>> {
        // Mounts are pinned by the kernel.
        let zone = self.layout.zone_of(real);
        if (self.is_in_place() && zone.path == real) || self.nested.pin(real) {
            return Err(Errno::BUSY);
        }
        let is_shared = !self.is_in_place()
            && PRIVATE
                .iter()
                .any(|shared| real.parent() == Some(shared.as_ref()));
        match self.marks {
            Some(marks) if is_shared => marks.unless_pinned(real).map(Some),
            _ => Ok(None),
        }
    }

    /// Records a refused write that has a cause of its own.
    pub(super) fn refuse_because(&self, real: &Path, cause: impl Into<String>) -> Errno {
        self.reporter
            .record(Attempt::Write, real.as_os_str(), Some(cause.into()));
        Errno::ACCESS
    }

    /// Passes on the error for a missing name. If the name is out of view, the host may have it.
    pub(super) fn missing(&self, attempt: Attempt, real: &Path, errno: Errno) -> Errno {
        if errno == Errno::NOENT && self.is_out_of_view(real) {
            self.reporter.record(attempt, real.as_os_str(), None);
        }
        errno
    }

    /// Finds and holds the file that a call is aimed at, which it wants for `access`.
    pub(super) fn hold(&self, caller: &Caller, object: Object, access: Access) -> Result<OpenFile> {
        let (written, follows) = match object {
            Object::Open(file) => return OpenFile::of(file),
            Object::Path(written, follows) => (written, follows),
        };
        let follows = follows || written.means_folder();
        let held = |target: Target| {
            let file = locate(target.real())?;
            Ok(OpenFile {
                status: fstat(&file)?,
                file,
                flags: rustix::fs::OFlags::PATH,
                target: Some(target),
            })
        };
        let is_link = |found: &OpenFile| found.status.st_mode & libc::S_IFMT == libc::S_IFLNK;
        let fast = written
            .lexical()
            .and_then(|real| held(target_at(real)).ok())
            .filter(|found| !(follows && is_link(found)));
        let found = match fast {
            Some(found) => found,
            None => match written.follow(caller, follows)? {
                Destination::Open(file) => OpenFile::of(file)?,
                Destination::Name(target, walk_error) => {
                    if self.content_at(target.real()) == Content::Mask
                        || (access == Access::Write && self.is_out_of_view(target.real()))
                    {
                        return Err(self.refuse(access, &target));
                    }
                    let real = target.real().to_owned();
                    walk_error
                        .map_or_else(|| held(target), Err)
                        .map_err(|errno| self.missing(access.into(), &real, errno))?
                }
            },
        };
        let is_folder = found.status.st_mode & libc::S_IFMT == libc::S_IFDIR;
        if written.means_folder() && !is_folder {
            Err(Errno::NOTDIR)
        } else {
            Ok(found)
        }
    }
}
