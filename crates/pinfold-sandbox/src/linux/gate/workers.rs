//! The threads that answer calls.
//!
//! Calls are handled one at a time, so that no confined call comes between a check and its act.
//! Only opening a plain file for reading, which changes nothing, goes on beside them.

use std::os::fd::AsFd;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering;
use std::thread::{self, Scope};

use rustix::io::{Errno, Result};
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

use super::caller::Callers;
use super::{Gate, Reply};
use crate::linux::channel::Event;
use crate::linux::sys::{Listener, exit_now};
use crate::outcome::SandboxError;

/// The kernel wakes every idle thread for every call, so more would cost more than they bring.
const MAX_THREADS: usize = 4;
/// After the reading thread has changed this often, the command is taken to be parallel, and more
/// workers start.
const MAX_SWITCHES: u32 = 100;

impl Gate<'_> {
    /// Answers calls for as long as any process is under the filter.
    pub(crate) fn serve(&self) {
        thread::scope(|scope| self.answer_calls(Some(scope)));
    }

    /// The first thread has the `scope` in which to start the others.
    fn answer_calls<'scope>(&'scope self, mut scope: Option<&'scope Scope<'scope, '_>>) {
        let mut callers = Callers::default();
        let (mut last_reader, mut switches) = (None, 0);
        let served = catch_unwind(AssertUnwindSafe(|| {
            loop {
                let call = match self.listener.receive() {
                    Ok(call) => call,
                    Err(Errno::NOENT) if self.listener.has_no_callers() => return None,
                    // The caller was killed or interrupted before its call was taken.
                    Err(Errno::NOENT | Errno::INTR) => continue,
                    Err(errno) => return Some(errno.to_string()),
                };
                let caller = callers.get(call.thread, self.umask_changes.load(Ordering::Acquire));
                let Some(reply) = self.handle_plain_read(&call, caller) else {
                    let _serial = super::locked(&self.serial);
                    let _narrowed = self.nested.enter(caller);
                    let reply = self
                        .settle_staged(caller)
                        .and_then(|()| self.handle(&call, caller));
                    send(&self.listener, call.id, reply);
                    continue;
                };
                send(&self.listener, call.id, reply);
                if let Some(pool) = scope
                    && last_reader.replace(call.thread) != Some(call.thread)
                {
                    switches += 1;
                    if switches > MAX_SWITCHES {
                        self.start_workers(pool);
                        scope = None;
                    }
                }
            }
        }));
        let Some(cause) = served.unwrap_or_else(|_| Some("it panicked".into())) else {
            return;
        };
        self.reporter
            .channel
            .send(&Event::Failed(SandboxError::new(format_args!(
                "the gate broke down: {cause}"
            ))));
        exit_now(1)
    }

    /// Starts more workers. The kernel wakes a worker on its caller's processor, so they would all
    /// end up on one. If there can be a worker for each processor, each is pinned to its own.
    fn start_workers<'scope>(&'scope self, scope: &'scope Scope<'scope, '_>) {
        let Ok(allowed) = sched_getaffinity(None) else {
            return;
        };
        let pin_to = move |processor| {
            let mut one = CpuSet::new();
            one.set(processor);
            if allowed.count() as usize <= MAX_THREADS {
                let _ = sched_setaffinity(None, &one);
            }
        };
        let mut processors = (0..CpuSet::MAX_CPU)
            .filter(|&processor| allowed.is_set(processor))
            .take(MAX_THREADS);
        let own = processors.next();
        for processor in processors {
            let _ = thread::Builder::new().spawn_scoped(scope, move || {
                pin_to(processor);
                self.answer_calls(None);
            });
        }
        if let Some(processor) = own {
            pin_to(processor);
        }
    }
}

pub(super) fn send(listener: &Listener, id: u64, reply: Result<Reply>) {
    match reply {
        Ok(Reply::Done) => listener.answer(id, Ok(0)),
        Ok(Reply::Proceed) => listener.proceed(id),
        Ok(Reply::Later) => {}
        // A program that is still open for writing here cannot be run, so this copy is closed
        // before the answer.
        Ok(Reply::File {
            file,
            close_on_exec,
            may_be_run: true,
        }) => {
            let number = listener.hand_over(id, file.as_fd(), close_on_exec, false);
            drop(file);
            listener.answer(id, number);
        }
        Ok(Reply::File {
            file,
            close_on_exec,
            ..
        }) => {
            if let Err(errno) = listener.hand_over(id, file.as_fd(), close_on_exec, true) {
                listener.answer(id, Err(errno));
            }
        }
        Err(errno) => listener.answer(id, Err(errno)),
    }
}
