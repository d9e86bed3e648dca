//! Renames. A rule holds by name, so a move must not take anything out from under its rule, or
//! bring a forbidden name into being.

use std::fs;
use std::path::Path;

use pinfold_policy::git::{Part, holds_git_metadata};
use pinfold_policy::{Access, MatchKind};
use rustix::fs::{FileType, RenameFlags, renameat_with};
use rustix::io::{Errno, Result};

use super::caller::Caller;
use super::paths::{Entry, WrittenPath};
use super::{Gate, Reply};
use crate::layout::Content;
use crate::linux::tmp::remove_link;

impl Gate<'_> {
    pub(super) fn rename(
        &self,
        caller: &Caller,
        from: &WrittenPath,
        to: &WrittenPath,
        flags: RenameFlags,
    ) -> Result<Reply> {
        if !(RenameFlags::NOREPLACE | RenameFlags::EXCHANGE).contains(flags) {
            return Err(Errno::INVAL);
        }
        if from.ends_in_dots() || to.ends_in_dots() {
            return Err(Errno::BUSY);
        }
        let (from, to) = (from.slot(caller)?, to.slot(caller)?);
        // `mv a folder` first tries to take the folder's own name.
        if flags == RenameFlags::NOREPLACE && from.status().is_ok() && to.status().is_ok() {
            return Err(Errno::EXIST);
        }
        if flags.is_empty() && self.is_new_git_settings(&from, &to) {
            return self.replace_git_settings(&from, &to).map(|()| Reply::Done);
        }
        self.permit_move(&from, &to)?;
        if flags.contains(RenameFlags::EXCHANGE) {
            self.permit_move(&to, &from)?;
        }
        let _free = (
            self.unless_pinned(from.real())?,
            self.unless_pinned(to.real())?,
        );
        self.restore_index(caller, &from, &to)?;
        let mut on_host = None;
        if self.crosses_zones(from.real(), to.real()) {
            on_host = Some((
                self.folder_on_host_mount(&from)?,
                self.folder_on_host_mount(&to)?,
            ));
        }
        let (old, new) = match &on_host {
            Some((old, new)) => (old, new),
            None => (from.folder()?, to.folder()?),
        };
        let exchanges = flags.contains(RenameFlags::EXCHANGE);
        self.rename_journalled(from.real(), to.real(), exchanges, || {
            renameat_with(old, &from.name, new, &to.name, flags)
        })?;
        Ok(Reply::Done)
    }

    fn permit_move(&self, from: &Entry, to: &Entry) -> Result<()> {
        self.permit_existing(Access::Write, &from.target)?;
        self.permit_existing(Access::Read, &from.target)?;
        let kind = FileType::from_raw_mode(from.status()?.st_mode);
        self.permit_creation(&to.target)?;
        // The host's `/tmp` must not lead to this name once it is a link.
        if kind == FileType::Symlink
            && self.layout.links_tmp()
            && to.real().parent() == Some(&self.layout.scratch)
        {
            remove_link(&self.layout.scratch, &to.name);
        }
        if self.crosses_zones(from.real(), to.real()) {
            to.folder()?;
            return match self.may_move_across(from.real(), to.real()) {
                Ok(true) => Ok(()),
                Ok(false) | Err(_) => Err(Errno::XDEV),
            };
        }
        match kind {
            _ if self.content_at(from.real()) == Content::Private => Ok(()),
            FileType::Symlink => self.permit_link_at(to.real()),
            FileType::Directory => self.permit_folder_move(from.real(), to.real()),
            _ => Ok(()),
        }
    }

    /// Looks only where the rules for the old and the new path differ, which for most moves is
    /// nowhere.
    fn permit_folder_move(&self, from: &Path, to: &Path) -> Result<()> {
        let files = &self.policy.files;
        if holds_git_metadata(to) && files.protects_git_at(to) {
            return Err(self.refuse_because(
                to,
                "A folder moved here would bring its own git hooks and settings.",
            ));
        }
        let mut pending = vec![(from.to_owned(), to.to_owned())];
        while let Some((from, to)) = pending.pop() {
            if files.same_beneath(&from, &to) {
                continue;
            }
            let unseen = |_| {
                self.refuse_because(
                    &from,
                    "The folder cannot be listed, so what a move would do to the rules is unknown.",
                )
            };
            for entry in fs::read_dir(&from).map_err(unseen)? {
                let (name, kind) = entry
                    .and_then(|entry| Ok((entry.file_name(), entry.file_type()?)))
                    .map_err(unseen)?;
                let (old, new) = (from.join(&name), to.join(&name));
                self.permit_carrying(&old, &new)?;
                if kind.is_symlink() {
                    self.permit_link_at(&new)?;
                } else if kind.is_dir() {
                    pending.push((old, new));
                }
            }
        }
        Ok(())
    }

    /// An entry may move with its folder if it is granted under both names, or if the same rule
    /// limits it under both.
    fn permit_carrying(&self, old: &Path, new: &Path) -> Result<()> {
        for access in [Access::Read, Access::Write] {
            let files = &self.policy.files;
            // A repository from where git's files are not protected, such as a cache, may bring any
            // hooks and settings.
            let part = if files.protects_git_at(old) {
                None
            } else {
                Part::at(old)
            };
            let (before, after) = (
                files.judge_real(access, old, None),
                files.judge_real(access, new, part),
            );
            if matches!(after.matched, MatchKind::GitPart(_)) {
                return Err(self.refuse_because(
                    new,
                    "A repository moved here would bring its own hooks and settings.",
                ));
            }
            let same_rule = before
                .origin
                .is_some_and(|rule| !rule.source.is_automatic())
                && before.origin == after.origin;
            if !(same_rule || (before.is_granted() && after.is_granted())) {
                let held = if before.is_granted() { new } else { old };
                return Err(self.refuse(access, &super::paths::target_at(held.to_owned())));
            }
        }
        Ok(())
    }
}
