//! Lets git's everyday work past the protection of hooks and settings, where the gate can see that
//! it is harmless.

use std::fs::{self, File};
use std::io::Write;
use std::os::fd::OwnedFd;
use std::path::Path;

use pinfold_journal::Recorder;
use pinfold_policy::git::{Part, completes_git_folder, harmful_change_except, is_sample_hook};
use pinfold_policy::{Access, MatchKind, Target, is_within};
use rustix::fs::{AtFlags, Mode, OFlags, openat, renameat, unlinkat};
use rustix::io::{Errno, Result};

use super::Gate;
use super::files::{MAX_SETTINGS, read_regular};
use super::git_pointers::only_names_own_checkout;
use super::paths::{Entry, locate, target_at};
use crate::layout::Content;
use crate::linux::sys::errno_of;

/// Protected like `config` itself, so that no other sandbox can write to it on its way there.
const CHECKED: &str = "config.checked";

/// Whether creating this name could make a git folder, judged by the name alone.
pub(super) fn may_complete(real: &Path) -> bool {
    real.file_name()
        .is_some_and(|name| name == "HEAD" || name == "objects")
}

/// The folder that a `.git` file points to.
fn git_folder_named_by(file: &Path) -> Option<std::path::PathBuf> {
    if !file.ends_with(".git") {
        return None;
    }
    let (text, _) = read_regular(file, MAX_SETTINGS).ok()?;
    file.with_file_name(String::from_utf8_lossy(text.strip_prefix(b"gitdir:")?).trim())
        .canonicalize()
        .ok()
}

/// Puts the checked content in a new file, since a caller may still hold the one that it wrote.
fn publish(folder: &OwnedFd, name: &std::ffi::OsStr, content: &[u8], mode: Mode) -> Result<()> {
    let _ = unlinkat(folder, CHECKED, AtFlags::empty());
    let file = openat(
        folder,
        CHECKED,
        OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC,
        Mode::RUSR,
    )?;
    rustix::fs::fchmod(&file, mode)
        .and_then(|()| {
            File::from(file)
                .write_all(content)
                .map_err(|error| errno_of(&error))
        })
        .and_then(|()| renameat(folder, CHECKED, folder, name))
        .inspect_err(|_| _ = unlinkat(folder, CHECKED, AtFlags::empty()))
}

impl Gate<'_> {
    /// How a git file is protected, if that protection is all that keeps it from being written.
    fn only_protected(&self, target: &Target, part: Part) -> Option<MatchKind> {
        if target.git_part() != Some(part) {
            return None;
        }
        self.protection_of(target)
    }

    /// As `only_protected`, for any file.
    pub(super) fn protection_of(&self, target: &Target) -> Option<MatchKind> {
        if self.content_at(target.real()) != (Content::Host { writable: true })
            || !self.nested.allow(Access::Write, target.real())
        {
            return None;
        }
        let ruling = self.ruling(Access::Write, target);
        (ruling.covered && matches!(ruling.matched, MatchKind::GitPart(_) | MatchKind::Protected))
            .then_some(ruling.matched)
    }

    pub(super) fn is_plain_part(&self, target: &Target) -> bool {
        target
            .git_part()
            .is_some_and(|part| self.only_protected(target, part) == Some(MatchKind::GitPart(part)))
    }

    /// A new `.git` or `hooks` folder is harmless, since each file that goes into it is judged
    /// separately.
    pub(super) fn is_new_git_folder(&self, target: &Target) -> bool {
        target
            .real()
            .file_name()
            .is_some_and(|name| name == ".git" || name == "hooks")
            && self.is_plain_part(target)
    }

    /// Another repository's hooks and settings may be deleted, since that cannot make the host run
    /// code.
    pub(super) fn is_part_of_other_repository(&self, target: &Target) -> bool {
        if !self.is_plain_part(target) {
            return false;
        }
        let Some(common) = self.common_folder() else {
            return true;
        };
        let is_submodule = || {
            git_folder_named_by(target.real())
                .is_some_and(|folder| is_within(&folder, &common.join("modules")))
        };
        !is_within(target.real(), common) && !is_submodule()
    }

    pub(super) fn common_folder(&self) -> Option<&Path> {
        Some(&self.policy.repository.as_ref()?.folders.as_ref()?.common)
    }

    /// `git init` flips the execute bit of its settings, to learn whether the file system keeps it.
    pub(super) fn is_git_mode_probe(&self, target: &Target, old_mode: u32, new_mode: u32) -> bool {
        (old_mode ^ new_mode) & 0o7777 == 0o100
            && self.only_protected(target, Part::Settings).is_some()
    }

    /// Git changes its settings by renaming `config.lock` over them.
    pub(super) fn is_new_git_settings(&self, from: &Entry, to: &Entry) -> bool {
        self.only_protected(&to.target, Part::Settings).is_some()
            && to.name != CHECKED
            && from.real() == to.real().with_added_extension("lock")
            && self.allows(Access::Write, &from.target)
            && self.allows(Access::Read, &from.target)
    }

    pub(super) fn replace_git_settings(&self, from: &Entry, to: &Entry) -> Result<()> {
        let old = match read_regular(to.real(), MAX_SETTINGS) {
            Err(Errno::NOENT) => Vec::new(),
            read => read?.0,
        };
        // A new submodule works without `core.worktree`. With it, a link put in place of the
        // checkout would send the host's git anywhere.
        let (new, _) = read_regular(from.real(), MAX_SETTINGS)?;
        if !only_names_own_checkout(to.real(), &old, &new) {
            self.check_and_publish(&old, from.real(), to.folder()?, to.real())?;
        }
        self.journal(from.real(), Recorder::writing);
        unlinkat(from.folder()?, &from.name, AtFlags::empty())
    }

    fn check_and_publish(
        &self,
        old: &[u8],
        new: &Path,
        folder: &OwnedFd,
        settings: &Path,
    ) -> Result<()> {
        let (content, mode) = read_regular(new, MAX_SETTINGS)?;
        // Whoever may write any hook gains nothing by moving them.
        let is_accepted = |key: &str| {
            key == "core.hookspath"
                && self.common_folder().is_some_and(|common| {
                    settings == common.join("config")
                        && self.allows(Access::Write, &target_at(common.join("hooks/#")))
                })
        };
        if let Some(setting) = harmful_change_except(old, &content, is_accepted) {
            let setting: String = setting.chars().take(200).collect();
            return Err(self.refuse_because(
                settings,
                format!("The change to {setting} could make git run code, or redirect it."),
            ));
        }
        self.journal(settings, Recorder::writing);
        publish(
            folder,
            settings.file_name().ok_or(Errno::INVAL)?,
            &content,
            mode,
        )
    }

    /// If creating `real` turns its folder into a repository, the hooks and settings already there
    /// must be harmless.
    pub(super) fn check_new_git_folder(&self, real: &Path) -> Result<()> {
        let is_shared = || {
            matches!(self.content_at(real), Content::Host { .. })
                && self.policy.files.protects_git_at(real)
        };
        if !(may_complete(real) && is_shared() && completes_git_folder(real)) {
            return Ok(());
        }
        let Some(folder) = real.parent() else {
            return Ok(());
        };
        let is_absent = |name: &str| matches!(locate(&folder.join(name)), Err(Errno::NOENT));
        let hooks = folder.join("hooks");
        let only_samples = |mut hooks: fs::ReadDir| {
            hooks.all(|hook| hook.is_ok_and(|hook| is_sample_hook(&hook.path())))
        };
        let has_no_hooks = is_absent("hooks")
            || (!hooks.is_symlink() && fs::read_dir(&hooks).is_ok_and(only_samples));
        let leads_home = || {
            self.is_worktree_folder(folder)
                && read_regular(&folder.join("commondir"), MAX_SETTINGS)
                    .is_ok_and(|(text, _)| text == b"../..\n")
        };
        if !has_no_hooks
            || !(is_absent("commondir") || leads_home())
            || !is_absent("config.worktree")
        {
            return Err(self.refuse_because(
                real,
                "This would make a git repository of a folder that already holds hooks or pointers.",
            ));
        }
        let settings = folder.join("config");
        if is_absent("config") {
            return Ok(());
        }
        let target = target_at(settings.clone());
        [Access::Read, Access::Write]
            .into_iter()
            .try_for_each(|access| self.permit(access, &target))?;
        self.check_and_publish(&[], &settings, &locate(folder)?, &settings)
    }
}
