//! Changing an existing file's size, mode, owner, times and extended attributes.

use std::ffi::OsString;

use pinfold_journal::Recorder;
use pinfold_policy::Access;
use rustix::fs::{
    self, AtFlags, FileType, Gid, Mode, OFlags, Timespec, Timestamps, Uid, XattrFlags,
};
use rustix::io::{Errno, Result};

use super::caller::{Caller, own_name};
use super::paths::{Object, OpenFile};
use super::{Gate, Reply};
use crate::layout::Content;

pub(super) enum Change {
    Size(i64),
    Mode(u32),
    Owner(u32, u32),
    Times(Timestamps),
    SetAttribute(OsString, Vec<u8>, u32),
    RemoveAttribute(OsString),
}

/// The unit of a call's two timestamps.
#[derive(Clone, Copy, PartialEq)]
#[cfg_attr(
    not(target_arch = "x86_64"),
    expect(dead_code, reason = "only x86-64 has the older calls")
)]
pub(super) enum Times {
    Seconds,
    Microseconds,
    Nanoseconds,
}

impl Times {
    pub(super) fn size(self) -> usize {
        if self == Self::Seconds { 16 } else { 32 }
    }

    /// The change that these bytes ask for. None means "now".
    pub(super) fn change(self, given: Option<&[u8]>) -> Result<Change> {
        let numbers: Vec<i64> = given
            .unwrap_or_default()
            .as_chunks()
            .0
            .iter()
            .map(|bytes| i64::from_ne_bytes(*bytes))
            .collect();
        let micro = |fraction: i64| {
            (0..1_000_000)
                .contains(&fraction)
                .then(|| fraction * 1000)
                .ok_or(Errno::INVAL)
        };
        let [accessed, modified] = match (self, &numbers[..]) {
            (Self::Seconds, &[accessed, modified]) => [(accessed, 0), (modified, 0)],
            (Self::Microseconds, &[a, a_fraction, m, m_fraction]) => {
                [(a, micro(a_fraction)?), (m, micro(m_fraction)?)]
            }
            (_, &[a, a_fraction, m, m_fraction]) => [(a, a_fraction), (m, m_fraction)],
            _ => [(0, fs::UTIME_NOW); 2],
        }
        .map(|(tv_sec, tv_nsec)| Timespec { tv_sec, tv_nsec });
        Ok(Change::Times(Timestamps {
            last_access: accessed,
            last_modification: modified,
        }))
    }
}

impl Gate<'_> {
    pub(super) fn change(&self, caller: &Caller, object: Object, change: Change) -> Result<Reply> {
        let held = self.hold(caller, object, Access::Write)?;
        let kind = FileType::from_raw_mode(held.status.st_mode);
        let is_device = matches!(kind, FileType::CharacterDevice | FileType::BlockDevice);
        match (&held.target, &change) {
            // `touch /dev/null`. The node is the host's, and its times mean nothing.
            (_, Change::Times(_)) if is_device && held.is_open_for(OFlags::WRONLY) => {
                return Ok(Reply::Done);
            }
            (Some(target), &Change::Mode(mode))
                if self.is_git_mode_probe(target, held.status.st_mode, mode) => {}
            // An archive sets these on what it has unpacked.
            (Some(target), Change::Mode(_) | Change::Owner(..) | Change::Times(_))
                if self.original_of(target.real()).is_some() => {}
            (Some(target), _) => self.permit(Access::Write, target)?,
            (None, _)
                if held.is_anonymous() || (!is_device && held.is_open_for(OFlags::WRONLY)) => {}
            (None, _) => return Err(Errno::ACCESS),
        }
        if let Change::Mode(mode) = change {
            self.permit_mode(&held, kind, mode)?;
        }
        // The gate's own process is not under the command's limit.
        if let Change::Size(size) = change
            && size.max(0) as u64 > self.policy.amount(pinfold_policy::Amount::FileSize).value
        {
            return Err(Errno::FBIG);
        }
        match (&held.target, &change) {
            (Some(target), Change::Size(_)) => self.journal(target.real(), Recorder::writing),
            (_, Change::Times(_)) | (None, _) => {}
            // An access list and a new owner can change the mode too.
            (Some(target), _) => self.journal(target.real(), |recorder, real| {
                recorder.changing_mode(real, kind == FileType::Directory)
            }),
        }
        perform(&held, kind, change).map(|()| Reply::Done)
    }

    /// A set-id program left in a host folder would give its owner's rights to other users.
    fn permit_mode(&self, held: &OpenFile, kind: FileType, mode: u32) -> Result<()> {
        let real = held.target.as_ref().map(|target| target.real());
        let gains = mode & !held.status.st_mode & (libc::S_ISUID | libc::S_ISGID) != 0;
        if !gains
            || kind != FileType::RegularFile
            || real.is_some_and(|real| self.content_at(real) == Content::Private)
        {
            return Ok(());
        }
        if let Some(real) = real {
            self.refuse_because(
                real,
                "A confined command cannot make a set-user-ID or set-group-ID program.",
            );
        }
        Err(Errno::PERM)
    }
}

fn perform(held: &OpenFile, kind: FileType, change: Change) -> Result<()> {
    let name = own_name(&held.file);
    match change {
        Change::Size(_) if kind == FileType::Directory => Err(Errno::ISDIR),
        Change::Size(size) if size < 0 || kind != FileType::RegularFile => Err(Errno::INVAL),
        Change::Size(size) => fs::ftruncate(
            fs::open(name, OFlags::WRONLY | OFlags::CLOEXEC, Mode::empty())?,
            size as u64,
        ),
        Change::Mode(_) if kind == FileType::Symlink => Err(Errno::OPNOTSUPP),
        Change::Mode(mode) => fs::chmod(name, Mode::from_raw_mode(mode)),
        Change::Owner(user, group) => {
            let (user, group) = (
                (user != u32::MAX).then(|| Uid::from_raw(user)),
                (group != u32::MAX).then(|| Gid::from_raw(group)),
            );
            // Other users do not exist in the sandbox. Programs expect the error that an ordinary
            // user gets.
            let changed = fs::chownat(&held.file, "", user, group, AtFlags::EMPTY_PATH);
            changed.map_err(|errno| {
                if errno == Errno::INVAL {
                    Errno::PERM
                } else {
                    errno
                }
            })
        }
        Change::Times(times) => fs::utimensat(&held.file, "", &times, AtFlags::EMPTY_PATH),
        Change::SetAttribute(key, value, flags) => {
            fs::setxattr(name, key, &value, XattrFlags::from_bits_retain(flags))
        }
        Change::RemoveAttribute(key) => fs::removexattr(name, key),
    }
}
