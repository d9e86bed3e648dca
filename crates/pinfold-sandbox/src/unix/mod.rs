//! What the sandboxes of Linux and macOS share.

pub(crate) mod blocks;
pub(crate) mod caches;
pub(crate) mod git_settings;
pub(crate) mod signing;

use std::os::fd::BorrowedFd;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, poll};

/// The signals that a stand-in passes on to its program.
pub(crate) const PASSED_ON: [i32; 6] = [
    libc::SIGHUP,
    libc::SIGINT,
    libc::SIGQUIT,
    libc::SIGTERM,
    libc::SIGUSR1,
    libc::SIGUSR2,
];

/// Whether a descriptor is readable or has hung up, or does so within `timeout`.
pub(crate) fn is_ready(file: BorrowedFd<'_>, timeout: Duration) -> bool {
    poll(
        &mut [PollFd::new(&file, PollFlags::IN)],
        timeout.try_into().ok().as_ref(),
    ) == Ok(1)
}

/// Locks a mutex, even one that a panic has poisoned.
pub(crate) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
