//! Windows. Only file tools are journalled there, so nothing depends on inodes.

use std::fs::{self, File, Metadata};
use std::io;
use std::path::{Path, PathBuf};

/// `ERROR_STOPPED_ON_SYMLINK`.
const LINK_ERROR: i32 = 681;

fn without_links(path: &Path) -> io::Result<&Path> {
    match path.ancestors().any(Path::is_symlink) {
        true => Err(io::Error::from_raw_os_error(LINK_ERROR)),
        false => Ok(path),
    }
}

pub(crate) fn open_to_read(path: &Path) -> io::Result<File> {
    File::open(without_links(path)?)
}

pub(crate) fn open_to_write(path: &Path) -> io::Result<File> {
    File::options().write(true).open(without_links(path)?)
}

pub(crate) fn create(path: &Path) -> io::Result<File> {
    File::create_new(without_links(path)?)
}

/// A name in a folder that was reached through no link.
pub(crate) struct Pinned {
    pub(crate) path: PathBuf,
}

pub(crate) fn pin(path: &Path) -> io::Result<Pinned> {
    without_links(path.parent().ok_or(io::ErrorKind::InvalidInput)?)?;
    Ok(Pinned { path: path.into() })
}

pub(crate) fn metadata(path: &Path) -> io::Result<Metadata> {
    pin(path)?.path.symlink_metadata()
}

pub(crate) fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    let mut permissions = without_links(path)?.metadata()?.permissions();
    permissions.set_readonly(mode & 0o200 == 0);
    fs::set_permissions(path, permissions)
}

pub(crate) fn is_link_error(error: &io::Error) -> bool {
    error.raw_os_error() == Some(LINK_ERROR)
}

pub(crate) fn inode(_: &Metadata) -> (u64, u64) {
    (0, 0)
}

pub(crate) fn links(_: &Metadata) -> u64 {
    1
}

pub(crate) fn mode(found: &Metadata) -> u32 {
    match (found.is_dir(), found.permissions().readonly()) {
        (true, _) => 0o755,
        (false, true) => 0o444,
        (false, false) => 0o644,
    }
}

pub(crate) fn is_pipe(_: &Metadata) -> bool {
    false
}

pub(crate) fn make_link(target: &Path, path: &Path) -> io::Result<()> {
    std::os::windows::fs::symlink_file(target, path)
}

pub(crate) fn make_pipe(_: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

pub(crate) fn make_private_folder(path: &Path) -> io::Result<()> {
    fs::create_dir(path)
}

pub(crate) fn open_private(path: &Path) -> io::Result<File> {
    File::options()
        .read(true)
        .write(true)
        .create(true)
        .truncate(false)
        .open(path)
}

pub(crate) fn free_space(_: &Path) -> u64 {
    u64::MAX
}

pub(crate) fn changed(_: &Metadata) -> i128 {
    0
}
