//! The reaper stands in for a PID namespace. When init ends, for whatever reason, it kills every
//! process left beneath it and removes the temporary folders.
//!
//! It leaves the caller's process group and session, so that a signal to either does not kill it.

use std::os::fd::BorrowedFd;
use std::path::PathBuf;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::{Result as SysResult, retry_on_intr};
use rustix::process::{Pid, PidfdFlags, getpid, pidfd_open, set_child_subreaper, setsid};

use super::sys::{self, procfs};
use crate::outcome::{Context, SandboxError};
use crate::scratch;

/// The private folders that a sandbox has on the host, and must not leave there.
#[derive(Debug, Default)]
pub(super) struct TempDirs(pub(super) Vec<PathBuf>);

impl TempDirs {
    pub(super) fn make(&self) -> Result<(), SandboxError> {
        for folder in &self.0 {
            let made = scratch::create(folder).or_cannot(format_args!("make {}", folder.display()));
            made.map_err(|error| error.with_fix("Set TMPDIR to a folder that you can write to."))?;
        }
        Ok(())
    }

    pub(super) fn remove(&self) {
        for folder in &self.0 {
            // The links go first, so a folder that is gone has none.
            if folder.exists() {
                super::tmp::remove_links(folder);
                scratch::remove(folder);
            }
        }
    }
}

pub(super) struct Reaper<'a> {
    pub(super) temp_dirs: &'a TempDirs,
    /// The sandbox ends when its other end is shut down. Closed last, so that the launcher can wait
    /// for the clean-up.
    pub(super) channel: BorrowedFd<'a>,
    /// The sandbox also ends when this hangs up.
    pub(super) end_pipe: Option<BorrowedFd<'a>>,
}

impl Reaper<'_> {
    /// Starts the reaper, which runs `first` in a child of its own.
    pub(super) fn start(self, first: impl FnOnce()) -> SysResult<Pid> {
        sys::fork(|| {
            sys::keep_ended_children();
            let Ok(first) = set_child_subreaper(Some(getpid())).and_then(|()| sys::fork(first))
            else {
                return;
            };
            let _ = setsid();
            sys::forwarded_signals().block();
            #[expect(unsafe_code, reason = "it closes the parent's descriptors")]
            // SAFETY: this forked child never returns, and uses no other descriptor from here on.
            let _ = unsafe {
                sys::detach(
                    &self
                        .end_pipe
                        .into_iter()
                        .chain([self.channel])
                        .collect::<Vec<_>>(),
                )
            };
            let _ = std::env::set_current_dir("/");
            procfs::rename(c"sandbox-reaper");
            if let Ok(ended) = pidfd_open(first, PidfdFlags::empty()) {
                let mut watched = vec![
                    PollFd::new(&ended, PollFlags::IN),
                    PollFd::new(&self.channel, PollFlags::RDHUP),
                ];
                watched.extend(
                    self.end_pipe
                        .map(|channel| PollFd::from_borrowed_fd(channel, PollFlags::IN)),
                );
                let _ = retry_on_intr(|| poll(&mut watched, None));
            }
            procfs::end_children();
            self.temp_dirs.remove();
        })
    }
}
