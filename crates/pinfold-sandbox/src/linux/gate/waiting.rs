//! Calls that wait for another process. Each gets a thread, so that the gate goes on serving that
//! other process.

use std::time::Duration;

use rustix::io::{Errno, Result};

use super::caller::Caller;
use super::restarts::leave_interrupted;
use super::workers::send;
use super::{Gate, Reply};
use crate::linux::sys::{Interruptions, RESTART_IF_ASKED};
use crate::net::relay::in_background;

/// How long a signal to a waiting caller can go unnoticed.
const SIGNAL_CHECK_INTERVAL: Duration = Duration::from_millis(25);

impl Gate<'_> {
    /// Runs `attempt` until it ends other than by being interrupted, or the caller gets a signal or
    /// is gone.
    pub(super) fn on_worker(
        &self,
        caller: &Caller,
        id: u64,
        mut attempt: impl FnMut() -> Result<Reply> + Send + 'static,
    ) -> Result<Reply> {
        let (listener, thread) = (self.listener.clone(), caller.thread);
        let work = move || {
            let reply = Interruptions::every(SIGNAL_CHECK_INTERVAL).and_then(|_interruptions| {
                loop {
                    match attempt() {
                        Err(Errno::INTR) if listener.is_waiting(id) => {
                            pending_signal(&Caller::new(thread))?
                        }
                        reply => return reply,
                    }
                }
            });
            drop(attempt);
            if matches!(reply, Err(RESTART_IF_ASKED)) {
                leave_interrupted(thread);
            }
            send(&listener, id, reply);
        };
        in_background(work)
            .map(|_| Reply::Later)
            .map_err(|_| Errno::AGAIN)
    }
}

/// Once the gate has taken a call, only a fatal signal ends the caller's wait. This ends it for any
/// other.
pub(super) fn pending_signal(caller: &Caller) -> Result<()> {
    let fields = [
        ("SigPnd", 16),
        ("ShdPnd", 16),
        ("SigBlk", 16),
        ("Threads", 10),
    ];
    let [own, shared, blocked, threads] = caller.status_fields(fields)?;
    match (own & !blocked, shared & !blocked) {
        (0, 0) => Ok(()),
        // The signal may go to another thread. This one would then see the raw restart code as its
        // error.
        (0, _) if threads > 1 => Err(Errno::INTR),
        _ => Err(RESTART_IF_ASKED),
    }
}
