//! The descriptors that a forked child inherits.

use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};

use rustix::fs::{FileType, OFlags};
use rustix::io::FdFlags;

use super::procfs::{numbers_in, own_name};
use crate::outcome::{Context, SandboxError};

/// The descriptors that the command gets.
#[derive(Default)]
pub(crate) struct Inherited {
    numbers: Vec<RawFd>,
    /// Copies of those that are files open for reading, which it may open again as `/dev/stdin` and
    /// the like.
    pub(crate) readable: Vec<OwnedFd>,
    /// Likewise for writing.
    pub(crate) writable: Vec<OwnedFd>,
}

impl Inherited {
    /// Keeps what the unconfined command would inherit, except folders, which lead into the host's
    /// tree. Closes everything else but `kept`.
    ///
    /// # Safety
    ///
    /// As for [`detach`].
    pub(crate) unsafe fn take(
        stdio: [Option<OwnedFd>; 3],
        kept: &[BorrowedFd<'_>],
    ) -> Result<Self, SandboxError> {
        for (file, number) in stdio.into_iter().zip(0..) {
            if let Some(file) = file {
                replace_standard(number, file).or_cannot("redirect a standard stream")?;
            }
        }
        let mut inherited = Self::default();
        for number in open_descriptors().or_cannot("list the open descriptors in /proc")? {
            // SAFETY: it is open, and there is no other thread to close it.
            let file = unsafe { BorrowedFd::borrow_raw(number) };
            if let Some(mode) = mode_if_inheritable(file) {
                inherited.add(file, mode);
            } else if number <= 2 {
                return Err(SandboxError::new(
                    "a standard stream is a folder, through which the host's files could be reached",
                ));
            } else if !kept.iter().any(|kept| kept.as_raw_fd() == number) {
                // SAFETY: the caller promises that its owner is not used again.
                unsafe { libc::close(number) };
            }
        }
        Ok(inherited)
    }

    fn add(&mut self, file: BorrowedFd<'_>, mode: OFlags) {
        self.numbers.push(file.as_raw_fd());
        // Landlock has no rules for pipes, sockets and files that have no name.
        let name = fs::read_link(own_name(&file)).unwrap_or_default();
        if !name.is_absolute() || name.as_os_str().as_encoded_bytes().starts_with(b"/memfd:") {
            return;
        }
        if mode != OFlags::WRONLY {
            self.readable.extend(file.try_clone_to_owned());
        }
        if mode != OFlags::RDONLY {
            self.writable.extend(file.try_clone_to_owned());
        }
    }

    /// Closes this process's copies once the command has them, so that a reader of its output sees
    /// the end of it.
    pub(crate) fn release(self, placeholder: BorrowedFd<'_>) {
        for number in self.numbers {
            if number > 2 || replace_standard(number, placeholder).is_err() {
                // SAFETY: `take` made this value the descriptor's only user.
                unsafe { libc::close(number) };
            }
        }
    }
}

fn mode_if_inheritable(file: BorrowedFd<'_>) -> Option<OFlags> {
    if rustix::io::fcntl_getfd(file)
        .ok()?
        .contains(FdFlags::CLOEXEC)
    {
        return None;
    }
    let flags = rustix::fs::fcntl_getfl(file).ok()?;
    let is_folder =
        FileType::from_raw_mode(rustix::fs::fstat(file).ok()?.st_mode) == FileType::Directory;
    if is_folder || flags.contains(OFlags::PATH) {
        None
    } else {
        Some(flags & OFlags::ACCMODE)
    }
}

/// Closes every descriptor but `kept`, and points the standard streams at `/dev/null`, so that
/// nobody who reads the parent's output waits for this process.
///
/// # Safety
///
/// This must be a forked child with one thread. It must never again use or drop the owner of any
/// other descriptor.
pub(crate) unsafe fn detach(kept: &[BorrowedFd<'_>]) -> io::Result<()> {
    for number in open_descriptors()? {
        if number > 2 && !kept.iter().any(|kept| kept.as_raw_fd() == number) {
            // SAFETY: the caller promises that its owner is not used again.
            unsafe { libc::close(number) };
        }
    }
    let null = File::options().read(true).write(true).open("/dev/null")?;
    Ok((0..3).try_for_each(|number| replace_standard(number, &null))?)
}

fn open_descriptors() -> io::Result<Vec<RawFd>> {
    let mut numbers: Vec<RawFd> = numbers_in("/proc/self/fd")?.collect();
    // SAFETY: asking for the flags of any number is harmless. It fails for the one that the listing
    // itself used.
    numbers.retain(|&number| unsafe { libc::fcntl(number, libc::F_GETFD) } >= 0);
    Ok(numbers)
}

fn replace_standard(number: RawFd, file: impl AsFd) -> rustix::io::Result<()> {
    match number {
        0 => rustix::stdio::dup2_stdin(file),
        1 => rustix::stdio::dup2_stdout(file),
        _ => rustix::stdio::dup2_stderr(file),
    }
}
