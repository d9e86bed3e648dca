//! The pointers of new worktrees and submodules. They may lead only to git folders whose hooks and
//! settings are protected.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use pinfold_policy::git::{Part, is_submodule_folder, parse_config};
use pinfold_policy::{Access, Target, lexical};
use rustix::fs::Mode;
use rustix::io::{Errno, Result};

use super::Gate;
use super::caller::Caller;
use super::files::{MAX_SETTINGS, create, read_regular, remove};
use super::paths::{locate, target_at};
use crate::layout::Content;
use crate::unix::locked;

fn is_absent(real: &Path) -> bool {
    matches!(locate(real), Err(Errno::NOENT))
}

/// Where one line of text leads from a folder, if no link is on the way. It need not exist yet.
fn destination(folder: &Path, line: &[u8]) -> Option<PathBuf> {
    let text = line.strip_suffix(b"\n").unwrap_or(line);
    let path = Path::new(OsStr::from_bytes(text));
    // Git trims the text, and would follow a link that stands before a `..`.
    let is_plain = text.trim_ascii() == text
        && !text.iter().any(u8::is_ascii_control)
        && path
            .components()
            .skip_while(|step| *step == Component::ParentDir)
            .all(|step| step != Component::ParentDir);
    let real = lexical(folder, path);
    let has_no_link = matches!(locate(&real), Ok(_) | Err(Errno::NOENT)) && !real.is_symlink();
    (is_plain && has_no_link).then_some(real)
}

/// Where a `.git` or `gitdir` file with this content leads.
fn pointed_to(file: &Path, content: &[u8]) -> Option<PathBuf> {
    let line = match file.ends_with(".git") {
        true => content.strip_prefix(b"gitdir: ")?,
        false => content,
    };
    destination(file.parent()?, line)
}

fn follow(file: &Path) -> Option<PathBuf> {
    pointed_to(file, &read_regular(file, MAX_SETTINGS).ok()?.0)
}

/// Whether all that a change adds to a submodule's settings is a `core.worktree`, and that checkout
/// points back at them.
pub(super) fn only_names_own_checkout(settings: &Path, old: &[u8], new: &[u8]) -> bool {
    let Some(folder) = settings
        .parent()
        .filter(|folder| is_submodule_folder(folder))
    else {
        return false;
    };
    let (Some(old), Some(mut new)) = (parse_config(old), parse_config(new)) else {
        return false;
    };
    let Some(at) = new.iter().position(|pair| pair.key == "core.worktree") else {
        return false;
    };
    let top = destination(folder, new.remove(at).value.as_bytes());
    let back = top.and_then(|top| follow(&top.join(".git")));
    back.as_deref() == Some(folder)
        && old
            .iter()
            .map(|pair| (&pair.key, &pair.value))
            .eq(new.iter().map(|pair| (&pair.key, &pair.value)))
}

impl Gate<'_> {
    /// Whether this is the git folder of one of the project's linked worktrees.
    pub(super) fn is_worktree_folder(&self, folder: &Path) -> bool {
        self.common_folder()
            .is_some_and(|common| folder.parent() == Some(&common.join("worktrees")))
    }

    pub(super) fn may_be_new_pointer(&self, target: &Target) -> bool {
        let real = target.real();
        let is_in_worktree_folder = real
            .parent()
            .is_some_and(|folder| self.is_worktree_folder(folder));
        target.git_part() == Some(Part::Pointer)
            && self.is_plain_part(target)
            && match real.ends_with(".git") {
                true => is_absent(real) || follow(real).is_some(),
                false => is_absent(real) && is_in_worktree_folder,
            }
    }

    /// Writes a `.git` or `gitdir` file, if it leads where git's own would.
    pub(super) fn write_pointer(&self, caller: &Caller, real: &Path, content: &[u8]) -> Result<()> {
        let is_sound = |to: &PathBuf| match real.ends_with(".git") {
            // Git writes a submodule's pointer twice, the second time as a relative path.
            true if !is_absent(real) => follow(real).as_ref() == Some(to) && self.is_submodule(to),
            true => self.is_submodule(to) || self.is_new_worktree(to, real),
            false => self.is_free_for_worktree(to),
        };
        if !pointed_to(real, content).as_ref().is_some_and(is_sound) {
            return Err(self.refuse(Access::Write, &target_at(real.to_owned())));
        }
        if real.ends_with("gitdir") {
            locked(&self.own_worktrees).extend(real.parent().map(Path::to_owned));
        }
        self.journal(real, pinfold_journal::Recorder::writing);
        let _ = remove(real);
        self.adopt_umask(caller)?;
        create(real, content, Mode::from_raw_mode(0o666))
    }

    fn is_submodule(&self, folder: &Path) -> bool {
        // Hooks that the settings have moved into the checkout would be unprotected in a new one.
        let moves_hooks = || {
            let settings = read_regular(&folder.join("config"), MAX_SETTINGS).ok();
            let pairs = settings.and_then(|(content, _)| parse_config(&content));
            pairs.is_some_and(|pairs| pairs.iter().any(|pair| pair.key == "core.hookspath"))
        };
        // Any other git folder can be removed later, and a link put in its place.
        let is_the_projects = folder.ancestors().skip(1).any(|modules| {
            modules.ends_with("modules")
                && modules.parent().is_some_and(|above| {
                    self.common_folder() == Some(above) || self.is_worktree_folder(above)
                })
        });
        is_the_projects
            && self.content_at(folder) == (Content::Host { writable: true })
            && self.policy.files.protects_git_at(folder)
            && !moves_hooks()
    }

    /// One that would have hooks of its own needs an approval: nothing protects them yet.
    fn is_new_worktree(&self, folder: &Path, pointer: &Path) -> bool {
        self.is_worktree_folder(folder)
            && follow(&folder.join("gitdir")).as_deref() == Some(pointer)
            && self.policy.repository.as_ref().is_some_and(|repository| {
                repository.hooks_in_checkout(&self.policy.context).is_none()
            })
    }

    /// A worktree can only be registered where this command could make one.
    fn is_free_for_worktree(&self, pointer: &Path) -> bool {
        pointer.ends_with(".git")
            && is_absent(pointer)
            && self.allows(Access::Write, &target_at(pointer.with_file_name("#")))
    }

    /// Whether the worktree that this git folder belongs to is known to be gone. One that is out of
    /// view only looks so.
    fn has_lost_its_worktree(&self, folder: &Path) -> bool {
        let pointer = match read_regular(&folder.join("gitdir"), MAX_SETTINGS) {
            Ok((text, _)) => lexical(folder, OsStr::from_bytes(text.trim_ascii()).as_ref()),
            Err(errno) => return errno == Errno::NOENT,
        };
        let is_listed = |folders: &[PathBuf]| folders.iter().any(|each| each == folder);
        is_absent(&pointer)
            && (matches!(self.content_at(&pointer), Content::Host { .. })
                || is_listed(&self.layout.stale_worktrees)
                || is_listed(&locked(&self.own_worktrees)))
    }

    /// Whether this is a pointer or the settings of a worktree that is gone, or of its submodules.
    pub(super) fn is_left_by_worktree(&self, target: &Target) -> bool {
        self.is_plain_part(target)
            && target
                .real()
                .ancestors()
                .skip(1)
                .any(|folder| self.is_worktree_folder(folder) && self.has_lost_its_worktree(folder))
    }

    /// A worktree that is out of view looks deleted, and `git worktree prune` would destroy its
    /// index and `HEAD`.
    pub(super) fn keep_unseen_worktree(&self, real: &Path) -> Result<()> {
        if !self
            .common_folder()
            .is_some_and(|common| real.starts_with(common))
        {
            return Ok(());
        }
        let Some(folder) = real.ancestors().find(|each| self.is_worktree_folder(each)) else {
            return Ok(());
        };
        let is_seen = || {
            read_regular(&folder.join("gitdir"), MAX_SETTINGS)
                .is_ok_and(|(text, _)| folder.join(OsStr::from_bytes(text.trim_ascii())).exists())
        };
        if real.extension().is_some_and(|end| end == "lock")
            || is_seen()
            || self.has_lost_its_worktree(folder)
        {
            return Ok(());
        }
        Err(self.refuse_because(
            folder,
            "This belongs to a worktree that the sandbox cannot see, which may still be in use.",
        ))
    }
}
