//! A sandbox's `/tmp`, which is a folder on the host's disk.
//!
//! With namespaces, the folder is mounted at `/tmp`. Without them, the kernel looks `/tmp/NAME` up
//! in the host's own `/tmp`, so each name at the top of the folder gets a link there. Landlock
//! judges where a link leads, so no other sandbox can use it.

use std::ffi::OsStr;
use std::fs::{self, File, TryLockError};
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::Duration;

use pinfold_policy::SCRATCH;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::{Mode, OFlags};
use rustix::process::{Pid, PidfdFlags, geteuid, pidfd_open, setsid};

use super::channel::Channel;
use super::sys::{self, procfs};
use crate::scratch;

/// How often, and how long each time, to wait for the folder of an earlier session to be removed.
const TRIES: u32 = 6000;
const PAUSE: Duration = Duration::from_millis(10);

/// The folder, inside one that only its owner can enter, whatever mode a command gives to `/tmp`.
pub(super) struct TmpFolder {
    pub(super) path: PathBuf,
    /// The outer folder, which is locked until it has been removed.
    lock: File,
}

impl TmpFolder {
    /// Makes the folder at `path`, and the one above it. What a crash has left there is removed.
    pub(super) fn create(path: PathBuf) -> io::Result<Self> {
        let outer = path.parent().ok_or(io::ErrorKind::InvalidInput)?.to_owned();
        for _ in 0..TRIES {
            let is_new = match scratch::create(&outer) {
                Ok(()) => true,
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => false,
                Err(error) => return Err(error),
            };
            let lock = match open_own(&outer) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                opened => opened?,
            };
            match lock.try_lock() {
                Err(TryLockError::WouldBlock) => std::thread::sleep(PAUSE),
                Err(TryLockError::Error(error)) => return Err(error),
                Ok(()) if is_new => {
                    fs::create_dir(&path)?;
                    fs::set_permissions(&path, fs::Permissions::from_mode(0o1777))?;
                    return Ok(Self { path, lock });
                }
                Ok(()) => {
                    remove_links(&path);
                    scratch::remove(&outer);
                    if outer.exists() {
                        return Err(io::ErrorKind::DirectoryNotEmpty.into());
                    }
                }
            }
        }
        Err(io::ErrorKind::ResourceBusy.into())
    }

    /// Starts a process that removes the folder when the child `last` has ended, or has said on
    /// `emptied` that no confined process is left. It does so even if the caller and its whole
    /// process group are killed. `has_links`: the sandbox has no namespaces.
    pub(super) fn remove_after(
        &self,
        last: Pid,
        emptied: &Channel,
        has_links: bool,
    ) -> rustix::io::Result<Pid> {
        let ended = pidfd_open(last, PidfdFlags::empty())?;
        fork_cleaner(&[ended.as_fd(), emptied.as_fd(), self.lock.as_fd()], || {
            // Process 1 of a namespace ends only when every zombie in it has been reaped, which in
            // a container without a real init is never.
            if emptied.receive_with::<bool>().is_none() {
                wait_for_end(&ended);
            }
            if has_links {
                remove_links(&self.path);
            }
            remove(&self.path);
        })
    }
}

/// Starts a process that makes one command's folder at `path`, tells `init` whether that worked,
/// and removes the folder when init has ended. So a launcher that is killed at any moment leaves
/// nothing behind, and init builds its other mounts meanwhile.
pub(super) fn provide(path: &Path, init: Pid, to_init: Channel) -> rustix::io::Result<Pid> {
    let ended = pidfd_open(init, PidfdFlags::empty())?;
    fork_cleaner(&[ended.as_fd(), to_init.as_fd()], || {
        to_init.send(&TmpFolder::create(path.into()).is_ok());
        wait_for_end(&ended);
        remove(path);
    })
}

/// Whether the process that [`provide`] starts has made the folder.
pub(super) fn wait_until_made(channel: &Channel) -> bool {
    channel.receive_with().is_some_and(|(is_made, _)| is_made)
}

/// Removes the folder at `path`, and the one above it. Call this only once no confined process is
/// left.
pub(super) fn remove(path: &Path) {
    scratch::remove(path);
    if let Some(outer) = path.parent() {
        scratch::remove(outer);
    }
}

/// Runs `work` in a process that outlives the caller's process group, and holds only `kept`.
fn fork_cleaner(kept: &[BorrowedFd<'_>], work: impl FnOnce()) -> rustix::io::Result<Pid> {
    sys::fork(|| {
        let _ = setsid();
        sys::forwarded_signals().block();
        #[expect(unsafe_code, reason = "it closes the parent's descriptors")]
        // SAFETY: this forked child never returns, and uses no other descriptor from here on.
        let _ = unsafe { sys::detach(kept) };
        let _ = std::env::set_current_dir("/");
        procfs::rename(c"tmp-cleaner");
        work();
    })
}

fn wait_for_end(process: &OwnedFd) {
    let _ = rustix::io::retry_on_intr(|| poll(&mut [PollFd::new(process, PollFlags::IN)], None));
}

/// A session's folder has a name that can be worked out, so another user may have taken it.
pub(super) fn open_own(outer: &Path) -> io::Result<File> {
    let flags = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let folder = File::from(rustix::fs::open(outer, flags, Mode::empty())?);
    if folder.metadata()?.uid() != geteuid().as_raw() {
        return Err(io::Error::other("it belongs to another user"));
    }
    Ok(folder)
}

/// Whether the host's `/tmp/NAME` is the link to that name in `folder`.
pub(super) fn is_linked(folder: &Path, name: &OsStr) -> bool {
    fs::read_link(Path::new(SCRATCH).join(name)).is_ok_and(|target| target == folder.join(name))
}

/// Whether programs on the host look for their sockets under such a name, as in `.X11-unix` and
/// `tmux-1000`. A link there would lead them to a confined process.
pub(super) fn is_reserved(name: &OsStr) -> bool {
    let name = name.to_string_lossy();
    (name.starts_with('.') && name.ends_with("-unix")) || name.ends_with(&format!("-{}", geteuid()))
}

/// Makes or removes the link for a name, according to whether `folder` has that name now. A name
/// that is a link itself gets none: it would send the host's writes wherever it leads.
pub(super) fn update_link(folder: &Path, name: &OsStr) {
    let target = folder.join(name);
    if !target
        .symlink_metadata()
        .is_ok_and(|found| !found.is_symlink())
    {
        remove_link(folder, name);
    } else if !is_reserved(name) {
        // It fails if the link is there already, or the host has the name.
        let _ = symlink(target, Path::new(SCRATCH).join(name));
    }
}

pub(super) fn remove_link(folder: &Path, name: &OsStr) {
    if is_linked(folder, name) {
        let _ = fs::remove_file(Path::new(SCRATCH).join(name));
    }
}

/// Links the names that file tools have made since the last command.
pub(super) fn add_links(folder: &Path) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        update_link(folder, &entry.file_name());
    }
}

pub(super) fn remove_links(folder: &Path) {
    for entry in fs::read_dir(SCRATCH).into_iter().flatten().flatten() {
        if entry.file_type().is_ok_and(|kind| kind.is_symlink())
            && is_linked(folder, &entry.file_name())
        {
            let _ = fs::remove_file(entry.path());
        }
    }
}
