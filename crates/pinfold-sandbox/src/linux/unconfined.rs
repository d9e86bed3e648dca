//! Whether this host can have a sandbox, and running a command without one.

use std::process::Command;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::{Pid, PidfdFlags, pidfd_open};

use super::sys::{SignalQueue, Signals, landlock_version, send_signal};
use crate::outcome::{Context, SandboxError};

/// A sandbox can do without namespaces and without a gate, but not without Landlock.
pub(crate) fn is_available() -> bool {
    landlock_version() > 0
}

pub(crate) fn run_unconfined(mut command: Command) -> Result<u8, SandboxError> {
    let mut child = command.spawn().or_cannot("start the shell")?;
    // The terminal signals the whole group by itself, and stops this process along with the
    // command.
    let passed_on = Signals::of(crate::unix::PASSED_ON);
    passed_on.block();
    let signals = SignalQueue::of(&passed_on).or_cannot("watch for signals")?;
    let ended =
        pidfd_open(Pid::from_child(&child), PidfdFlags::empty()).or_cannot("watch the command")?;
    loop {
        if let Some(status) = child.try_wait().or_cannot("wait for the command")? {
            return Ok(crate::status_of(status));
        }
        let _ = poll(
            &mut [
                PollFd::new(&ended, PollFlags::IN),
                PollFd::new(&signals, PollFlags::IN),
            ],
            None,
        );
        if let Some((signal, false)) = signals.take() {
            let _ = send_signal(child.id() as i32, signal);
        }
    }
}
