//! Linux and macOS.

use std::fs::{self, File, Metadata};
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::{DirBuilderExt, FileTypeExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags};

/// Opens a path that has no link on it.
#[cfg(target_os = "linux")]
fn open(path: &Path, flags: OFlags) -> io::Result<OwnedFd> {
    let mode = if flags.contains(OFlags::CREATE) {
        Mode::RUSR | Mode::WUSR
    } else {
        Mode::empty()
    };
    let no_links = rustix::fs::ResolveFlags::NO_SYMLINKS;
    Ok(rustix::fs::openat2(
        rustix::fs::CWD,
        path,
        flags | OFlags::CLOEXEC,
        mode,
        no_links,
    )?)
}

#[cfg(not(target_os = "linux"))]
fn open(path: &Path, flags: OFlags) -> io::Result<OwnedFd> {
    let no_links = OFlags::from_bits_retain(0x2000_0000); // O_NOFOLLOW_ANY
    Ok(rustix::fs::open(
        path,
        flags | no_links | OFlags::CLOEXEC,
        Mode::RUSR | Mode::WUSR,
    )?)
}

pub(crate) fn open_to_read(path: &Path) -> io::Result<File> {
    open(path, OFlags::RDONLY | OFlags::NONBLOCK).map(File::from)
}

pub(crate) fn open_to_write(path: &Path) -> io::Result<File> {
    open(path, OFlags::WRONLY | OFlags::NONBLOCK).map(File::from)
}

pub(crate) fn create(path: &Path) -> io::Result<File> {
    open(path, OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL).map(File::from)
}

/// A name in a folder that was reached through no link. On Linux it stays in that folder, whatever
/// is put in the folder's place.
pub(crate) struct Pinned {
    _folder: OwnedFd,
    pub(crate) path: PathBuf,
}

pub(crate) fn pin(path: &Path) -> io::Result<Pinned> {
    let (folder, name) = path
        .parent()
        .zip(path.file_name())
        .ok_or(io::ErrorKind::InvalidInput)?;
    #[cfg(target_os = "linux")]
    let folder = open(folder, OFlags::PATH | OFlags::DIRECTORY)?;
    #[cfg(not(target_os = "linux"))]
    let folder = open(folder, OFlags::RDONLY | OFlags::DIRECTORY)?;
    let path = match cfg!(target_os = "linux") {
        true => Path::new(&format!("/proc/self/fd/{}", folder.as_raw_fd())).join(name),
        false => path.into(),
    };
    Ok(Pinned {
        _folder: folder,
        path,
    })
}

/// What is at a path itself, if no link is on the way there.
#[cfg(target_os = "linux")]
pub(crate) fn metadata(path: &Path) -> io::Result<Metadata> {
    File::from(open(path, OFlags::PATH | OFlags::NOFOLLOW)?).metadata()
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn metadata(path: &Path) -> io::Result<Metadata> {
    pin(path)?.path.symlink_metadata()
}

/// Sets the mode of a file or folder, and never that of a link's target.
pub(crate) fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    let mode = fs::Permissions::from_mode(mode);
    #[cfg(target_os = "linux")]
    {
        let file = open(path, OFlags::PATH)?;
        fs::set_permissions(format!("/proc/self/fd/{}", file.as_raw_fd()), mode)
    }
    #[cfg(not(target_os = "linux"))]
    match metadata(path)?.is_symlink() {
        true => Err(rustix::io::Errno::LOOP.into()),
        false => fs::set_permissions(path, mode),
    }
}

/// Whether an error says that a link is on the way.
pub(crate) fn is_link_error(error: &io::Error) -> bool {
    error.raw_os_error() == Some(rustix::io::Errno::LOOP.raw_os_error())
}

/// The device and the inode.
pub(crate) fn inode(found: &Metadata) -> (u64, u64) {
    (found.dev(), found.ino())
}

pub(crate) fn links(found: &Metadata) -> u64 {
    found.nlink()
}

/// Another user's file comes back as this user's, and so must not be set-id then.
pub(crate) fn mode(found: &Metadata) -> u32 {
    let is_set_id = found.mode() & 0o6000 != 0 && found.is_file();
    match is_set_id && found.uid() != rustix::process::geteuid().as_raw() {
        true => found.mode() & 0o1777,
        false => found.mode() & 0o7777,
    }
}

pub(crate) fn is_pipe(found: &Metadata) -> bool {
    found.file_type().is_fifo()
}

pub(crate) fn make_link(target: &Path, path: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(target, path)
}

#[cfg(target_os = "linux")]
pub(crate) fn make_pipe(path: &Path) -> io::Result<()> {
    Ok(rustix::fs::mkfifoat(rustix::fs::CWD, path, Mode::RUSR)?)
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn make_pipe(_: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

/// Makes a folder of the journal's. The gate has its caller's umask, which must not count here.
pub(crate) fn make_private_folder(path: &Path) -> io::Result<()> {
    fs::DirBuilder::new().mode(0o700).create(path)?;
    fs::set_permissions(path, fs::Permissions::from_mode(0o700))
}

/// Opens a file of the journal's, and makes it if need be.
pub(crate) fn open_private(path: &Path) -> io::Result<File> {
    let file = File::options()
        .read(true)
        .write(true)
        .create(true)
        .truncate(false)
        .open(path)?;
    file.set_permissions(fs::Permissions::from_mode(0o600))?;
    Ok(file)
}

/// How many bytes this user may still write to the file system of `folder`.
pub(crate) fn free_space(folder: &Path) -> u64 {
    rustix::fs::statvfs(folder).map_or(u64::MAX, |space| {
        space.f_bavail.saturating_mul(space.f_frsize)
    })
}

/// When its inode last changed, in nanoseconds since 1970.
pub(crate) fn changed(found: &Metadata) -> i128 {
    i128::from(found.ctime()) * 1_000_000_000 + i128::from(found.ctime_nsec())
}
