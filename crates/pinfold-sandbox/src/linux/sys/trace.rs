//! Tracing a thread. Only the thread that began to trace it may make the other requests.

use rustix::io::{Errno, Result};
use rustix::process::Pid;

use super::check;

/// The kernel's own code for "run the signal's handler, then restart the call if the handler has
/// `SA_RESTART`, and otherwise fail it with `EINTR`".
pub(crate) const RESTART_IF_ASKED: Errno = Errno::from_raw_os_error(512);
/// Its code for "run the signal's handler, then restart the call".
pub(crate) const RESTART_ALWAYS: Errno = Errno::from_raw_os_error(513);

/// A request that takes a number, and no pointer.
#[derive(Clone, Copy)]
pub(crate) enum Trace {
    /// Trace the thread, and those that it starts other than by `vfork`. It goes on running.
    Begin,
    Stop,
    /// Let it go on, with this signal or 0.
    Resume(i32),
    /// Leave it stopped until its process is continued.
    Listen,
    /// Let it go on untraced, with this signal or 0.
    End(i32),
}

pub(crate) fn trace(thread: Pid, request: Trace) -> Result<()> {
    let events = libc::PTRACE_O_TRACECLONE | libc::PTRACE_O_TRACEFORK | libc::PTRACE_O_TRACEEXEC;
    let (request, number) = match request {
        Trace::Begin => (libc::PTRACE_SEIZE, events),
        Trace::Stop => (libc::PTRACE_INTERRUPT, 0),
        Trace::Resume(signal) => (libc::PTRACE_CONT, signal),
        Trace::Listen => (libc::PTRACE_LISTEN, 0),
        Trace::End(signal) => (libc::PTRACE_DETACH, signal),
    };
    // SAFETY: none of these requests takes a pointer.
    check(unsafe { libc::ptrace(request, thread.as_raw_pid(), 0usize, number as usize) }).map(drop)
}

/// Where a signal has found a thread.
#[cfg_attr(
    not(target_arch = "x86_64"),
    expect(dead_code, reason = "see `position`")
)]
pub(crate) enum Position {
    /// In the program's own code, at this address.
    Running(u64),
    /// In the call with this number and these arguments, which it has ended with
    /// [`RESTART_IF_ASKED`].
    Interrupted(i64, [u64; 6]),
    Returning,
}

#[cfg(target_arch = "x86_64")]
pub(crate) fn position(thread: Pid) -> Result<Position> {
    // SAFETY: all-zero is valid for the structure, which holds only numbers.
    let mut now: libc::user_regs_struct = unsafe { std::mem::zeroed() };
    // SAFETY: this request fills a `user_regs_struct`.
    check(unsafe {
        libc::ptrace(
            libc::PTRACE_GETREGS,
            thread.as_raw_pid(),
            0usize,
            &raw mut now,
        )
    })?;
    let arguments = [now.rdi, now.rsi, now.rdx, now.r10, now.r8, now.r9];
    Ok(match now.orig_rax as i64 {
        ..0 => Position::Running(now.rip),
        number if now.rax as i64 == -i64::from(RESTART_IF_ASKED.raw_os_error()) => {
            Position::Interrupted(number, arguments)
        }
        _ => Position::Returning,
    })
}

/// Has a stopped thread's interrupted call restarted, whatever the handler's flags.
#[cfg(target_arch = "x86_64")]
pub(crate) fn restart_call(thread: Pid) -> Result<()> {
    let place = std::mem::offset_of!(libc::user_regs_struct, rax);
    let result = -i64::from(RESTART_ALWAYS.raw_os_error());
    // SAFETY: this request takes an offset and a value, and no pointer.
    check(unsafe { libc::ptrace(libc::PTRACE_POKEUSER, thread.as_raw_pid(), place, result) })
        .map(drop)
}

/// On AArch64 the kernel has rewound the call and forgotten its result before a tracer can look.
#[cfg(not(target_arch = "x86_64"))]
pub(crate) fn position(_: Pid) -> Result<Position> {
    Err(Errno::NOSYS)
}

#[cfg(not(target_arch = "x86_64"))]
pub(crate) fn restart_call(_: Pid) -> Result<()> {
    Err(Errno::NOSYS)
}
