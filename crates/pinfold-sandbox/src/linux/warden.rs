//! Does without namespaces what the kernel does with them: when the sandbox's first process ends, for whatever reason,
//! the warden ends every process beneath it and removes the private folders.
//!
//! It leaves the caller's process group and session, so that a signal to either does not take it along.

use std::os::fd::BorrowedFd;
use std::path::PathBuf;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::{Result as SysResult, retry_on_intr};
use rustix::process::{Pid, PidfdFlags, getpid, pidfd_open, set_child_subreaper, setsid};

use super::{processes, sys};
use crate::outcome::{SandboxError, Step};
use crate::scratch;

/// The private folders that a sandbox has on the host, and must not leave there.
#[derive(Debug, Default)]
pub(super) struct Belongings(pub(super) Vec<PathBuf>);

impl Belongings {
    pub(super) fn make(&self) -> Result<(), SandboxError> {
        for folder in &self.0 {
            let made = scratch::create(folder).step(format_args!("make {}", folder.display()));
            made.map_err(|error| error.with_fix("Set TMPDIR to a folder that you can write to."))?;
        }
        Ok(())
    }

    pub(super) fn remove(&self) {
        self.0.iter().for_each(|folder| scratch::remove(folder));
    }
}

pub(super) struct Warden<'a> {
    pub(super) belongings: &'a Belongings,
    /// The sandbox ends when its other end is shut down. Closed last, so that the launcher can wait for the clean-up.
    pub(super) line: BorrowedFd<'a>,
    /// The sandbox also ends when this hangs up.
    pub(super) lifeline: Option<BorrowedFd<'a>>,
}

impl Warden<'_> {
    /// Starts the warden, which runs `first` in a child of its own.
    pub(super) fn start(self, first: impl FnOnce()) -> SysResult<Pid> {
        sys::start_copy(|| {
            sys::keep_ended_children();
            let Ok(first) = set_child_subreaper(Some(getpid())).and_then(|()| sys::start_copy(first)) else { return };
            let _ = setsid();
            super::launcher::forwarded_signals().block();
            let _ = processes::detach(&self.lifeline.into_iter().chain([self.line]).collect::<Vec<_>>());
            let _ = std::env::set_current_dir("/");
            processes::rename(c"sandbox-warden");
            if let Ok(ended) = pidfd_open(first, PidfdFlags::empty()) {
                let mut watched = vec![PollFd::new(&ended, PollFlags::IN), PollFd::new(&self.line, PollFlags::RDHUP)];
                watched.extend(self.lifeline.map(|line| PollFd::from_borrowed_fd(line, PollFlags::IN)));
                let _ = retry_on_intr(|| poll(&mut watched, None));
            }
            processes::end_children();
            self.belongings.remove();
        })
    }
}
