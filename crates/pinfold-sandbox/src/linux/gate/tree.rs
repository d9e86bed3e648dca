//! Creating and removing names.

use std::ffi::OsStr;
use std::path::Path;

use pinfold_policy::git::holds_git_metadata;
use pinfold_policy::{Access, Target};
use rustix::fs::{
    AtFlags, CWD, FileType, Mode, OFlags, linkat, mkdirat, mknodat, symlinkat, unlinkat,
};
use rustix::io::{Errno, Result};

use super::caller::{Caller, own_name};
use super::paths::{Entry, Object, WrittenPath};
use super::{Gate, Reply};
use crate::layout::{Content, Zone};

/// The mode for a new file. A set-id program left in a host folder would give its owner's rights to
/// other users.
pub(super) fn new_mode(mode: u32) -> Mode {
    Mode::from_raw_mode(mode & 0o1777)
}

impl Gate<'_> {
    /// Refuses unless this name may be created.
    pub(super) fn permit_creation(&self, target: &Target) -> Result<()> {
        self.permit(Access::Write, target)?;
        self.check_new_git_folder(target.real())
    }

    /// The entry for a new name. One that exists is `EEXIST` and no block, since `mkdir -p` tries
    /// every folder on its way.
    pub(super) fn free_slot(&self, caller: &Caller, written: &WrittenPath) -> Result<Entry> {
        let slot = written.slot(caller)?;
        if written.ends_in_dots()
            || (!self.allows(Access::Write, &slot.target) && slot.status().is_ok())
        {
            return Err(slot.folder().err().unwrap_or(Errno::EXIST));
        }
        Ok(slot)
    }

    pub(super) fn link_would_redirect(&self, real: &Path) -> bool {
        let files = &self.policy.files;
        let redirects = files.is_pinned(real)
            || self.layout.zone_of(real).path == real
            || (holds_git_metadata(real) && files.protects_git_at(real));
        redirects && self.content_at(real) != Content::Private
    }

    /// Whether a link may stand at this path.
    pub(super) fn permit_link_at(&self, real: &Path) -> Result<()> {
        if self.link_would_redirect(real) {
            return Err(self.refuse_because(
                real,
                "A link here would redirect a rule of the policy, or a protected path.",
            ));
        }
        Ok(())
    }

    pub(super) fn make_folder(
        &self,
        caller: &Caller,
        written: &WrittenPath,
        mode: u32,
    ) -> Result<Reply> {
        let slot = self.free_slot(caller, written)?;
        let leads_to_a_grant = || {
            let is_beneath = |zone: &Zone| {
                zone.content == Content::Host { writable: true }
                    && zone.path.starts_with(slot.real())
            };
            self.is_in_place()
                && self.content_at(slot.real()) == Content::Skeleton
                && self.layout.zones.iter().any(is_beneath)
                && self.nested.allow(Access::Write, slot.real())
        };
        let is_copy = || {
            self.original_of(slot.real())
                .is_some_and(|original| original.is_dir() && !original.is_symlink())
        };
        if !self.is_new_git_folder(&slot.target) && !leads_to_a_grant() && !is_copy() {
            self.permit_creation(&slot.target)?;
        }
        self.adopt_umask(caller)?;
        self.journal(slot.real(), |recorder, real| recorder.creating(real, true));
        mkdirat(slot.folder()?, &slot.name, Mode::from_raw_mode(mode)).map(|()| Reply::Done)
    }

    pub(super) fn make_node(
        &self,
        caller: &Caller,
        written: &WrittenPath,
        mode: u32,
    ) -> Result<Reply> {
        let kind = match FileType::from_raw_mode(mode) {
            _ if mode & libc::S_IFMT == 0 => FileType::RegularFile,
            kind @ (FileType::RegularFile | FileType::Fifo | FileType::Socket) => kind,
            _ => return Err(Errno::PERM),
        };
        let slot = self.free_slot(caller, written)?;
        self.permit_creation(&slot.target)?;
        self.adopt_umask(caller)?;
        self.journal_creation(slot.real());
        mknodat(slot.folder()?, &slot.name, kind, new_mode(mode), 0).map(|()| Reply::Done)
    }

    pub(super) fn make_link(
        &self,
        caller: &Caller,
        content: &OsStr,
        written: &WrittenPath,
    ) -> Result<Reply> {
        let slot = self.free_slot(caller, written)?;
        self.permit_creation(&slot.target)?;
        // Git tries such a link in each new git folder, and checks links out as plain files if it
        // fails. It leads only to a neighbour, which is as protected as the link's own place.
        let is_gits_probe = content == "testing"
            && slot.name.len() == "tXXXXXX".len()
            && slot.name.as_encoded_bytes().starts_with(b"t")
            && holds_git_metadata(slot.real())
            && !self.policy.files.is_pinned(slot.real());
        if !is_gits_probe {
            self.permit_link_at(slot.real())?;
        }
        self.journal_creation(slot.real());
        symlinkat(content, slot.folder()?, &slot.name).map(|()| Reply::Done)
    }

    /// A second name gives whatever access that name has, so the first must already give all of it.
    pub(super) fn hard_link(
        &self,
        caller: &Caller,
        from: Object,
        to: &WrittenPath,
    ) -> Result<Reply> {
        let held = self.hold(caller, from, Access::Read)?;
        let slot = self.free_slot(caller, to)?;
        // The kernel says this before it looks at mounts, and `ln file folder` relies on it.
        if slot.status().is_ok() {
            return Err(Errno::EXIST);
        }
        let mut on_host = None;
        match &held.target {
            Some(target) => {
                self.permit(Access::Read, target)?;
                self.permit(Access::Write, &slot.target)?;
                let (old, new) = (target.real(), slot.real());
                if self.crosses_zones(old, new) {
                    // Package managers copy from a cache that they may only read, if told this.
                    if !self.may_cross(old, new) {
                        return Err(Errno::XDEV);
                    }
                    let folder = self.folder_on_host_mount(&slot)?;
                    on_host = Some((self.on_host_mount(old, &held.file)?, folder));
                }
                self.permit(Access::Write, target)?;
                if self.outlasts_an_approval(old, new) {
                    return Err(Errno::XDEV);
                }
            }
            None if held.status.st_nlink == 0 && held.is_open_for(OFlags::WRONLY) => {}
            None => return Err(Errno::NOENT),
        }
        self.permit_creation(&slot.target)?;
        if FileType::from_raw_mode(held.status.st_mode) == FileType::Symlink {
            self.permit_link_at(slot.real())?;
        }
        let (file, folder) = match &on_host {
            Some((file, folder)) => (file, folder),
            None => (&held.file, slot.folder()?),
        };
        match (&held.target, self.recorder) {
            (Some(from), Some(recorder)) => {
                recorder.record(|recorder| recorder.linking(from.real(), slot.real()))
            }
            _ => self.journal_creation(slot.real()),
        }
        linkat(
            CWD,
            own_name(file),
            folder,
            &slot.name,
            AtFlags::SYMLINK_FOLLOW,
        )
        .map(|()| Reply::Done)
    }

    /// An agent client's file in a subfolder may be removed. That cannot make the host run code,
    /// and the folder could not be deleted otherwise.
    pub(super) fn is_nested_client_file(&self, real: &Path) -> bool {
        self.policy.files.is_nested_protection(real)
            && self.content_at(real) == (Content::Host { writable: true })
            && self.nested.allow(Access::Write, real)
    }

    pub(super) fn remove(
        &self,
        caller: &Caller,
        written: &WrittenPath,
        is_folder: bool,
    ) -> Result<Reply> {
        let slot = written.slot(caller)?;
        if written.ends_in_dots() {
            return Err(match is_folder {
                true if written.text.ends_with("..") => Errno::NOTEMPTY,
                true => Errno::INVAL,
                false => Errno::ISDIR,
            });
        }
        // Git tidies up by trying to remove each folder above a file, until one is not empty.
        let has_entries =
            || std::fs::read_dir(slot.real()).is_ok_and(|mut entries| entries.next().is_some());
        if is_folder && slot.target.git_part().is_some() && has_entries() {
            return Err(Errno::NOTEMPTY);
        }
        if !is_folder && self.is_about_to_be_rewritten(caller, &slot.target) {
            return Ok(Reply::Done);
        }
        if !self.is_part_of_other_repository(&slot.target)
            && !self.is_left_by_worktree(&slot.target)
            && !self.is_nested_client_file(slot.real())
        {
            self.permit_existing(Access::Write, &slot.target)?;
        }
        self.keep_unseen_worktree(slot.real())?;
        self.keep_hidden_from_git(caller, slot.real())?;
        let _free = self.unless_pinned(slot.real())?;
        let flags = if is_folder {
            AtFlags::REMOVEDIR
        } else {
            AtFlags::empty()
        };
        let folder = slot.folder()?;
        self.remove_journalled(slot.real(), is_folder, || {
            unlinkat(folder, &slot.name, flags)
        })
        .map(|()| Reply::Done)
    }
}
