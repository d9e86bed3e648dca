//! Without namespaces, sends a call on `/tmp/NAME` to that name in the scratch folder. The calls
//! that the gate does not see get there by a link: see `linux::tmp`.

use std::cell::RefCell;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use pinfold_policy::SCRATCH;

use super::paths::WrittenPath;
use crate::layout::{Content, Layout};
use crate::linux::tmp::{is_linked, is_reserved, update_link};

/// Redirects the paths of one call. When it is dropped, after the call, it brings the links up to
/// date for the names that the call may have made or removed.
pub(super) struct TmpRedirect<'a> {
    layout: &'a Layout,
    names: RefCell<Vec<OsString>>,
}

/// The first name beneath `folder` that a path goes through, and the steps after it. The name is
/// empty for the folder itself.
fn split<'p>(path: &'p Path, folder: &Path) -> Option<(&'p OsStr, &'p Path)> {
    let mut steps = path.strip_prefix(folder).ok()?.components();
    match steps.next() {
        None => Some(("".as_ref(), "".as_ref())),
        Some(Component::Normal(name)) => Some((name, steps.as_path())),
        Some(_) => None,
    }
}

impl<'a> TmpRedirect<'a> {
    pub(super) fn new(layout: &'a Layout) -> Self {
        Self {
            layout,
            names: RefCell::default(),
        }
    }

    /// Where a path in `/tmp` is in the scratch folder. What the host has there stays the host's.
    pub(super) fn moved(&self, written: &WrittenPath) -> Option<PathBuf> {
        if !self.layout.links_tmp() {
            return None;
        }
        let (path, scratch) = (written.base.join(&written.text), &self.layout.scratch);
        let (name, rest) = split(&path, SCRATCH.as_ref())?;
        if name.is_empty() {
            return Some(scratch.join("."));
        }
        let top = Path::new(SCRATCH).join(name);
        let is_free = top.symlink_metadata().is_err()
            && !is_reserved(name)
            && self.layout.zone_of(&path).content == Content::Skeleton;
        if !is_free && !is_linked(scratch, name) {
            return None;
        }
        let mut moved = scratch.join(name);
        moved.extend(rest);
        // A final slash or dot asks for a folder.
        let text = written.text.as_os_str().as_bytes();
        if text.ends_with(b"/") {
            moved.push("");
        } else if text.ends_with(b"/.") {
            moved.push(".");
        }
        Some(moved)
    }

    pub(super) fn apply(&self, mut written: WrittenPath) -> WrittenPath {
        if !self.layout.links_tmp() {
            return written;
        }
        if let Some(text) = self.moved(&written) {
            written = WrittenPath {
                base: PathBuf::new(),
                text,
            };
        }
        let path = written.base.join(&written.text);
        if let Some((name, rest)) = split(&path, &self.layout.scratch)
            && !name.is_empty()
            && rest.as_os_str().is_empty()
        {
            self.names.borrow_mut().push(name.into());
        }
        written
    }

    /// `rm -r /tmp/NAME` sees a link, and so removes only that. This is the folder that it means.
    pub(super) fn linked_folder(&self, written: &WrittenPath) -> Option<PathBuf> {
        let moved = self.moved(written)?;
        let is_top = moved.parent() == Some(&self.layout.scratch) && !written.ends_in_dots();
        // Without its final slash, which would follow a link.
        let moved: PathBuf = moved.components().collect();
        (is_top && moved.symlink_metadata().is_ok_and(|found| found.is_dir())).then_some(moved)
    }
}

impl Drop for TmpRedirect<'_> {
    fn drop(&mut self) {
        for name in self.names.get_mut() {
            update_link(&self.layout.scratch, name);
        }
    }
}
