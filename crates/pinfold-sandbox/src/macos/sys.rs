//! Safe wrappers for the system calls that `rustix` does not offer.

use std::ffi::c_int;
use std::sync::atomic::{AtomicI32, Ordering};

use rustix::process::Pid;

use crate::unix::PASSED_ON;

static COMMAND: AtomicI32 = AtomicI32::new(0);

extern "C" fn pass_on(signal: c_int) {
    if let command @ 1.. = COMMAND.load(Ordering::SeqCst) {
        // SAFETY: `kill` takes no pointer, and may be called in a signal handler.
        unsafe { libc::kill(command, signal) };
    }
}

/// While this lives, the signals that would end this process go to a command.
pub(super) struct Forwarding([libc::sighandler_t; 6]);

impl Forwarding {
    /// `shares_terminal`: the terminal's keys reach the command by themselves.
    pub(super) fn to(command: Pid, shares_terminal: bool) -> Self {
        COMMAND.store(command.as_raw_pid(), Ordering::SeqCst);
        Self(PASSED_ON.map(|signal| {
            let is_key = shares_terminal && matches!(signal, libc::SIGINT | libc::SIGQUIT);
            let handler = if is_key {
                libc::SIG_IGN
            } else {
                pass_on as extern "C" fn(c_int) as libc::sighandler_t
            };
            // SAFETY: the handler only reads an atomic and calls `kill`.
            unsafe { libc::signal(signal, handler) }
        }))
    }
}

impl Drop for Forwarding {
    fn drop(&mut self) {
        COMMAND.store(0, Ordering::SeqCst);
        for (signal, handler) in PASSED_ON.into_iter().zip(self.0) {
            // SAFETY: it is the handler that this signal had before.
            unsafe { libc::signal(signal, handler) };
        }
    }
}

#[cfg(target_os = "macos")]
pub(super) use self::seatbelt::{is_confined, marked_processes};

#[cfg(target_os = "macos")]
mod seatbelt {
    use std::ffi::{CStr, CString, c_char, c_int};

    use super::Pid;

    /// The filter for a service's global name, with the flag that keeps the question out of the
    /// system's log.
    const BY_NAME_QUIETLY: c_int = 2 | 0x4000_0000;

    unsafe extern "C" {
        fn sandbox_check(
            process: libc::pid_t,
            operation: *const c_char,
            filter: c_int,
            ...
        ) -> c_int;
    }

    /// Whether this process is under a profile already. It can then apply no other.
    pub(in crate::macos) fn is_confined() -> bool {
        // SAFETY: with no operation, no further argument is read.
        unsafe { sandbox_check(libc::getpid(), std::ptr::null(), 0) == 1 }
    }

    /// The processes whose profile lets them look up the service `mark`, and not one of a like
    /// name. A process cannot change its profile, so this finds those too that have left their
    /// group and their parent.
    pub(in crate::macos) fn marked_processes(mark: &str) -> Vec<Pid> {
        let (Ok(unmarked), Ok(mark)) = (CString::new(format!("{mark}.not")), CString::new(mark))
        else {
            return Vec::new();
        };
        let mut all: Vec<libc::pid_t> = vec![0; 1 << 15];
        // SAFETY: the size is that of the buffer, in bytes.
        unsafe { libc::proc_listallpids(all.as_mut_ptr().cast(), size_of_val(&all[..]) as c_int) };
        let check = |process: Pid, name: &CStr| {
            // SAFETY: both strings end in NUL, and this filter takes exactly one.
            unsafe {
                sandbox_check(
                    process.as_raw_pid(),
                    c"mach-lookup".as_ptr(),
                    BY_NAME_QUIETLY,
                    name.as_ptr(),
                )
            }
        };
        let all = all.into_iter().filter_map(Pid::from_raw);
        // An unconfined process that ends between two questions must not pass, so the refusal is
        // asked for first.
        all.filter(|&process| check(process, &unmarked) == 1 && check(process, &mark) == 0)
            .collect()
    }
}

#[cfg(not(target_os = "macos"))]
pub(super) fn is_confined() -> bool {
    false
}

#[cfg(not(target_os = "macos"))]
pub(super) fn marked_processes(_: &str) -> Vec<Pid> {
    Vec::new()
}
