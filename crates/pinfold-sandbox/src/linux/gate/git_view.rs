//! Keeps git working beside files that it may not read.
//!
//! Git gives up `add -A`, `commit -a` and `stash` at the first file that it cannot open. So it is
//! shown an exclude file that lists the denied names, and an index in which the tracked ones are
//! marked "skip-worktree". The marks are taken out again when it writes the index. None of this is
//! a protection, and nothing of it reaches the disk.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{Seek, Write};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use pinfold_journal::git::{Index, MAX_INDEX};
use pinfold_policy::{Access, MatchKind, Role, Segment};
use rustix::fs::{MemfdFlags, Mode, OFlags, memfd_create};
use rustix::io::{Errno, Result};

use super::caller::Caller;
use super::files::read_regular;
use super::paths::{Entry, open_real};
use super::{Gate, Reply};
use crate::layout::Content;
use crate::linux::sys::errno_of;

const EXCLUDES: &[u8] = b"/info/exclude";

impl Gate<'_> {
    /// The top of the working tree, if the caller is git: it moves there before it reads its index.
    fn git_top(&self, caller: &Caller) -> Option<PathBuf> {
        if !self.layout.gates_reads || caller.read_own("comm").ok()? != "git\n" {
            return None;
        }
        let top = caller.base(libc::AT_FDCWD).ok()?;
        matches!(self.content_at(&top), Content::Host { .. }).then_some(top)
    }

    fn is_hidden(&self, real: &Path) -> bool {
        self.policy
            .files
            .judge_real(Access::Read, real, None)
            .matched
            >= MatchKind::Asked
    }

    /// What to hand a caller that has opened `real` for reading.
    pub(super) fn as_git_sees(
        &self,
        caller: &Caller,
        real: &Path,
        opened: Result<OwnedFd>,
    ) -> Result<OwnedFd> {
        let name = real.as_os_str().as_bytes();
        let view = match opened {
            Ok(_) if name.ends_with(b"/index") => Self::marked_index,
            Ok(_) | Err(Errno::NOENT) if name.ends_with(EXCLUDES) => Self::extended_excludes,
            _ => return opened,
        };
        let Some(top) = self.git_top(caller) else {
            return opened;
        };
        let content = if opened.is_ok() {
            read_regular(real, MAX_INDEX).map(|(content, _)| content)
        } else {
            Ok(Vec::new())
        };
        let original = opened.map(File::from);
        if let Ok(content) = content
            && let Some(shown) = view(self, &top, &content)
            && let Ok(file) = in_memory(&shown, original.as_ref().ok())
        {
            return Ok(file.into());
        }
        original.map(Into::into)
    }

    /// Git takes an ignored file to be expendable, and would replace it in a checkout.
    pub(super) fn keep_hidden_from_git(&self, caller: &Caller, real: &Path) -> Result<()> {
        let is_hidden = self.layout.gates_reads && self.is_hidden(real);
        if is_hidden && real.symlink_metadata().is_ok() && self.git_top(caller).is_some() {
            return Err(self.refuse_because(
                real,
                "Git may not read this file, so it cannot tell whether replacing it loses work.",
            ));
        }
        Ok(())
    }

    /// Git asks whether its exclude file is there before it opens it. The answer gives no access.
    pub(super) fn probe(&self, caller: &Caller, path: &OsStr) -> Reply {
        if path.as_bytes().ends_with(EXCLUDES) && self.git_top(caller).is_some() {
            Reply::Done
        } else {
            Reply::Proceed
        }
    }

    fn marked_index(&self, top: &Path, content: &[u8]) -> Option<Vec<u8>> {
        let mut index = Index::parse(content)?;
        let mut is_changed = false;
        for entry in &mut index.entries {
            if !entry.is_skipped() && self.is_hidden(&top.join(OsStr::from_bytes(&entry.name))) {
                entry.set_skipped(true);
                is_changed = true;
            }
        }
        is_changed.then(|| index.to_bytes())
    }

    fn extended_excludes(&self, top: &Path, content: &[u8]) -> Option<Vec<u8>> {
        let mut excludes = [content, b"\n"].concat();
        let limits = self.policy.files.entries().iter();
        let limits = limits.filter(
            |entry| matches!(entry.role, Role::Deny(rights) | Role::Ask(rights) if rights.read),
        );
        for mut pattern in limits.flat_map(|entry| entry.beneath(top)) {
            pattern.pop_if(|last| *last == Segment::AnyDepth);
            for segment in &pattern {
                excludes.push(b'/');
                for &byte in segment.as_bytes() {
                    let is_wildcard =
                        b"*?".contains(&byte) && !matches!(segment, Segment::Literal(_));
                    if !is_wildcard && b"*?[\\ ".contains(&byte) {
                        excludes.push(b'\\');
                    }
                    excludes.push(byte);
                }
            }
            excludes.push(b'\n');
        }
        Some(excludes)
    }

    /// Before git's new index replaces the old one: takes out the marks that the old one did not
    /// have.
    pub(super) fn restore_index(&self, caller: &Caller, from: &Entry, to: &Entry) -> Result<()> {
        if to.name != "index" {
            return Ok(());
        }
        let Some(top) = self.git_top(caller) else {
            return Ok(());
        };
        let Ok((content, _)) = read_regular(from.real(), MAX_INDEX) else {
            return Ok(());
        };
        let Some(mut index) = Index::parse(&content) else {
            return Ok(());
        };
        let mut marked = index
            .entries
            .iter_mut()
            .filter(|entry| {
                entry.is_skipped() && self.is_hidden(&top.join(OsStr::from_bytes(&entry.name)))
            })
            .peekable();
        if marked.peek().is_none() {
            return Ok(());
        }
        let old = read_regular(to.real(), MAX_INDEX)
            .map(|(content, _)| content)
            .unwrap_or_default();
        let old = Index::parse(&old)
            .map(|index| index.entries)
            .unwrap_or_default();
        let by_the_user: HashSet<&[u8]> = old
            .iter()
            .filter(|entry| entry.is_skipped())
            .map(|entry| &*entry.name)
            .collect();
        marked.for_each(|entry| entry.set_skipped(by_the_user.contains(&*entry.name)));

        self.journal(from.real(), pinfold_journal::Recorder::writing);
        let mut file = File::from(open_real(from.real(), OFlags::WRONLY, Mode::empty())?);
        let restored = index.to_bytes();
        let mut rewrite = || {
            let written_at = file.metadata()?.modified()?;
            file.write_all(&restored)?;
            file.set_len(restored.len() as u64)?;
            file.set_modified(written_at)
        };
        rewrite().map_err(|error| errno_of(&error))
    }
}

/// A file in memory with the time of `original`, by which git tells which entries it must not
/// trust.
pub(super) fn in_memory(content: &[u8], original: Option<&File>) -> std::io::Result<File> {
    let mut file = File::from(memfd_create("git-view", MemfdFlags::CLOEXEC)?);
    file.write_all(content)?;
    file.rewind()?;
    if let Some(original) = original {
        file.set_modified(original.metadata()?.modified()?)?;
    }
    Ok(file)
}
