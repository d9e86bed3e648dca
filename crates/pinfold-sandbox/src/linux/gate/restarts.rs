//! Keeps a signal from failing a gated call with `EINTR`.
//!
//! Until the gate has taken a call, the kernel lets a signal interrupt it, and restarts it only if
//! the handler has `SA_RESTART`. So init traces a process from the moment that it installs a
//! handler without that flag, until it runs another program or a debugger wants it. A traced thread
//! stops at each signal, and at no system call. If the signal has interrupted a call that the gate
//! had not taken, init has the call restarted: to the program, the signal came just before the
//! call.
//!
//! The tracer is init's main thread, whose `wait` would get the stops in any case.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::OFlags;
use rustix::io::Result;
use rustix::process::{Pid, WaitOptions, WaitStatus, getpid, wait};

use super::caller::Caller;
use super::filter::{self, Needs};
use super::{Gate, Reply};
use crate::linux::sys::{
    self, Listener, Notification, Position, RESTART_ALWAYS, Trace, procfs, trace,
};
use crate::unix::locked;

/// A timer that fires again before its last signal has been through the tracer leaves a thread no
/// time to run. After this many signals at one instruction, the thread is given up.
const MAX_SIGNALS_IN_PLACE: u32 = 200;

/// Calls that the gate has left for the tracer to answer.
static REQUESTS: Mutex<Vec<Request>> = Mutex::new(Vec::new());
/// Threads whose call really waited, and which the gate has ended for a signal.
static INTERRUPTED: Mutex<BTreeSet<i32>> = Mutex::new(BTreeSet::new());

struct Request {
    listener: Arc<Listener>,
    call: Notification,
    change: Change,
}

#[derive(Clone, Copy, PartialEq)]
enum Change {
    /// Trace this process.
    Watch(Pid),
    /// Give this thread up.
    Release(Pid),
}

impl Gate<'_> {
    /// `rt_sigaction`. Nothing is enforced here, so it is harmless if the caller swaps the action.
    pub(super) fn set_handler(
        &self,
        call: &Notification,
        caller: &Caller,
        handler: u64,
        flags: u64,
    ) -> Result<Reply> {
        if handler <= libc::SIG_IGN as u64 || flags & libc::SA_RESTART as u64 != 0 {
            return Ok(Reply::Proceed);
        }
        match caller.process() {
            Ok(process) => self.ask_tracer(call, Change::Watch(process)),
            Err(_) => Ok(Reply::Proceed),
        }
    }

    /// The `ptrace` requests that begin to trace. A thread can have only one tracer.
    pub(super) fn make_way_for_debugger(&self, call: &Notification) -> Result<Reply> {
        let thread = match call.arguments {
            [0, ..] => Some(call.thread),
            [_, target, ..] => Pid::from_raw((target as i32).max(0)),
        };
        match thread {
            Some(thread) => self.ask_tracer(call, Change::Release(thread)),
            None => Ok(Reply::Proceed),
        }
    }

    fn ask_tracer(&self, call: &Notification, change: Change) -> Result<Reply> {
        // With namespaces, the tracer is under the filter too.
        if call.thread == getpid() {
            return Ok(Reply::Proceed);
        }
        locked(&REQUESTS).push(Request {
            listener: self.listener.clone(),
            call: *call,
            change,
        });
        sys::send_signal(getpid().as_raw_pid(), libc::SIGCHLD).map(|()| Reply::Later)
    }
}

/// Has the thread's call fail or restart as its handler says, as it would outside.
pub(super) fn leave_interrupted(thread: Pid) {
    locked(&INTERRUPTED).insert(thread.as_raw_pid());
}

pub(crate) struct Tracer {
    needs: Needs,
    /// Requests to release a thread that has not stopped yet.
    releases: RefCell<Vec<Request>>,
    /// For each thread, the address where signals have last found it, and how many in a row.
    stalls: RefCell<HashMap<Pid, (u64, u32)>>,
}

impl Tracer {
    pub(crate) fn new(needs: Needs) -> Self {
        Self {
            needs,
            releases: RefCell::default(),
            stalls: RefCell::default(),
        }
    }

    /// The next process that has ended or stopped, without waiting. Traced threads are seen to on
    /// the way.
    pub(crate) fn next_change(&self) -> Result<Option<(Pid, WaitStatus)>> {
        loop {
            let requests = std::mem::take(&mut *locked(&REQUESTS));
            for request in requests {
                self.answer(request);
            }
            match wait(WaitOptions::NOHANG | WaitOptions::UNTRACED)? {
                Some((thread, state)) if self.resume(thread, state) => {}
                change => return Ok(change),
            }
        }
    }

    fn answer(&self, request: Request) {
        let Request {
            listener,
            call,
            change,
        } = &request;
        match *change {
            Change::Watch(process) => watch(call.thread, process),
            Change::Release(thread) if trace(thread, Trace::Stop).is_ok() && !has_ended(thread) => {
                // A thread cannot stop while it waits for the gate. It will make the call again.
                if thread == call.thread {
                    listener.answer(call.id, Err(RESTART_ALWAYS));
                }
                return self.releases.borrow_mut().push(request);
            }
            Change::Release(_) => {}
        }
        listener.proceed(call.id);
    }

    /// Lets a traced thread go on. Returns whether it had stopped only because it is traced.
    fn resume(&self, thread: Pid, state: WaitStatus) -> bool {
        let is_for_it = |request: &mut Request| request.change == Change::Release(thread);
        let releases: Vec<Request> = self
            .releases
            .borrow_mut()
            .extract_if(.., is_for_it)
            .collect();
        let stall = self.stalls.borrow_mut().remove(&thread);
        let is_resumed = state.stopping_signal().is_some_and(|signal| {
            let event = state.as_raw() >> 16;
            let is_job_stopped = event == libc::PTRACE_EVENT_STOP && signal != libc::SIGTRAP;
            let (delivered, is_starved) = match event {
                0 => (signal, self.before_signal(thread, stall)),
                _ => (0, false),
            };
            // A new program starts with no handlers.
            let next = if event == libc::PTRACE_EVENT_EXEC || is_starved || !releases.is_empty() {
                Trace::End(delivered)
            } else if is_job_stopped {
                Trace::Listen
            } else {
                Trace::Resume(delivered)
            };
            // This fails for a child that is not traced.
            trace(thread, next).is_ok() && !is_job_stopped
        });
        for request in releases {
            request.listener.proceed(request.call.id);
        }
        is_resumed
    }

    /// Restarts a call that the gate had not taken. Returns whether signals starve the thread.
    fn before_signal(&self, thread: Pid, stall: Option<(u64, u32)>) -> bool {
        let has_waited = locked(&INTERRUPTED).remove(&thread.as_raw_pid());
        match sys::position(thread) {
            Ok(Position::Running(address)) => {
                let count = match stall {
                    Some((last, count)) if last == address => count + 1,
                    _ => 1,
                };
                self.stalls.borrow_mut().insert(thread, (address, count));
                return count >= MAX_SIGNALS_IN_PLACE;
            }
            Ok(Position::Interrupted(number, arguments))
                if !has_waited
                    && filter::is_gated(self.needs, number, arguments)
                    && !would_wait(thread, number, arguments) =>
            {
                let _ = sys::restart_call(thread);
            }
            _ => {}
        }
        false
    }
}

/// Traces every thread of the caller's process, unless it has a tracer already.
fn watch(caller: Pid, process: Pid) {
    let begin = |thread: Pid| {
        let has_begun = trace(thread, Trace::Begin).is_ok();
        if has_begun {
            locked(&INTERRUPTED).remove(&thread.as_raw_pid());
        }
        has_begun
    };
    let mut has_found_more = begin(caller);
    // A thread may start another before its turn comes.
    while has_found_more {
        has_found_more = false;
        let threads = procfs::numbers_in(&format!("/proc/{process}/task"));
        for thread in threads.into_iter().flatten().filter_map(Pid::from_raw) {
            has_found_more |= thread != caller && begin(thread);
        }
    }
}

/// A main thread that has ended is not reported while others run.
fn has_ended(thread: Pid) -> bool {
    Caller::new(thread)
        .read_own("status")
        .is_ok_and(|status| status.contains("\nState:\tZ"))
}

/// Whether this is a call that the gate leaves to the kernel, and that waits there. Such a call
/// can be interrupted outside too.
fn would_wait(thread: Pid, number: i64, arguments: [u64; 6]) -> bool {
    let (flags, awaited) = match number {
        libc::SYS_recvmsg => (arguments[2], PollFlags::IN),
        libc::SYS_recvfrom => (arguments[3], PollFlags::IN),
        libc::SYS_sendto => (arguments[3], PollFlags::OUT),
        _ => return false,
    };
    if flags & libc::MSG_DONTWAIT as u64 != 0 {
        return false;
    }
    let Ok(socket) = Caller::new(thread).descriptor(arguments[0] as i32) else {
        return false;
    };
    let mut watched = [PollFd::new(&socket.file, awaited)];
    // Where only a path to the socket can be had, nothing is known of its readiness.
    let is_ready = poll(&mut watched, Some(&Timespec::default())) == Ok(1)
        && !watched[0].revents().contains(PollFlags::NVAL);
    !socket.flags.contains(OFlags::NONBLOCK) && !is_ready
}
