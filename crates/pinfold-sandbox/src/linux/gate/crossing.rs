//! Links and renames from one writable zone to another.
//!
//! Each zone is a mount of its own, and the kernel neither links nor renames across mounts. So the
//! gate does it by way of the host's mounts, and only where the file has the same rights under both
//! names. Any other crossing is `EXDEV`, on which programs copy, and each step of that is judged.

use std::fs;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use pinfold_policy::git::holds_git_metadata;
use pinfold_policy::{Access, Role, is_within};
use rustix::fs::{Mode, OFlags, ResolveFlags, fstat, openat2};
use rustix::io::{Errno, Result, fcntl_dupfd_cloexec};

use super::Gate;

use super::paths::{Entry, is_same, locate, target_at};
use crate::layout::{Content, Layout};

/// The writable zones, opened on the host's own mounts. No confined process may get one of these:
/// `..` leads from them to the host's whole tree.
#[derive(Default)]
pub(crate) struct HostFolders(Vec<(PathBuf, OwnedFd)>);

impl HostFolders {
    /// Must run while the host's tree is still the root.
    pub(crate) fn open(layout: &Layout, is_journalled: bool) -> Self {
        let mut folders = Vec::new();
        for zone in &layout.zones {
            if zone.is_folder
                && zone.content == (Content::Host { writable: true })
                && let Ok(folder) = locate(&zone.path)
            {
                folders.push((zone.path.clone(), folder));
            }
        }
        // They keep the host's mounts in use, which is not worth it with nowhere to cross to.
        if folders.len() < 2 && !is_journalled {
            folders.clear();
        }
        Self(folders)
    }
}

impl Gate<'_> {
    pub(super) fn crosses_zones(&self, from: &Path, to: &Path) -> bool {
        !std::ptr::eq(self.layout.zone_of(from), self.layout.zone_of(to))
    }

    /// Whether the right to write one name ends with an approval that the other does not depend on.
    /// A file with both names would stay writable afterwards.
    pub(super) fn outlasts_an_approval(&self, one: &Path, other: &Path) -> bool {
        self.policy.files.entries().iter().any(|entry| {
            matches!(entry.role, Role::Approved(rights) if rights.write)
                && is_within(one, &entry.root) != is_within(other, &entry.root)
        })
    }

    /// Whether a file may be known by both names. A preparation step fills caches that later
    /// commands may only read, so nothing crosses there.
    pub(super) fn may_cross(&self, from: &Path, to: &Path) -> bool {
        let is_open = |real: &Path| {
            let target = target_at(real.to_owned());
            self.allows(Access::Read, &target) && self.allows(Access::Write, &target)
        };
        !self.policy.is_step()
            && is_open(from)
            && is_open(to)
            && !self.outlasts_an_approval(from, to)
    }

    /// Whether this, and all that is in it, may move to another zone in one step. A repository may
    /// not: the place that it comes from may let anyone write its hooks and settings.
    pub(super) fn may_move_across(&self, from: &Path, to: &Path) -> std::io::Result<bool> {
        let holds_a_zone = |real: &Path| {
            let mut zones = self.layout.zones.iter();
            zones.any(|zone| is_within(&zone.path, real))
        };
        if holds_a_zone(from) || holds_a_zone(to) {
            return Ok(false);
        }
        let kind = fs::symlink_metadata(from)?.file_type();
        let mut pending = vec![(from.to_owned(), to.to_owned(), kind)];
        while let Some((old, new, kind)) = pending.pop() {
            let is_git = holds_git_metadata(&new) || new.ends_with("HEAD");
            if !self.may_cross(&old, &new)
                || (is_git && self.policy.files.protects_git_at(&new))
                || (kind.is_symlink() && self.link_would_redirect(&new))
            {
                return Ok(false);
            }
            if kind.is_dir() {
                for entry in fs::read_dir(&old)? {
                    let entry = entry?;
                    pending.push((
                        entry.path(),
                        new.join(entry.file_name()),
                        entry.file_type()?,
                    ));
                }
            }
        }
        Ok(true)
    }

    /// The very file that is held as `inside`, opened on the host's mount.
    pub(super) fn on_host_mount(&self, real: &Path, inside: &OwnedFd) -> Result<OwnedFd> {
        if self.is_in_place() {
            return fcntl_dupfd_cloexec(inside, 0);
        }
        let zone = &self.layout.zone_of(real).path;
        let mut folders = self.host_folders.0.iter();
        let (_, folder) = folders.find(|(path, _)| path == zone).ok_or(Errno::XDEV)?;
        let rest = real.strip_prefix(zone).map_err(|_| Errno::XDEV)?;
        let file = openat2(
            folder,
            Path::new(".").join(rest),
            OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC,
            Mode::empty(),
            ResolveFlags::NO_SYMLINKS | ResolveFlags::BENEATH,
        )
        .map_err(|_| Errno::XDEV)?;
        if is_same(&fstat(&file)?, &fstat(inside)?) {
            Ok(file)
        } else {
            Err(Errno::XDEV)
        }
    }

    pub(super) fn folder_on_host_mount(&self, entry: &Entry) -> Result<OwnedFd> {
        self.on_host_mount(entry.real().parent().ok_or(Errno::BUSY)?, entry.folder()?)
    }
}
