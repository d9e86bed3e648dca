//! Signal masks, signal descriptors and a timer that interrupts one thread.

use std::mem::zeroed;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::ptr::null_mut;
use std::time::Duration;

use rustix::io::Result;

use super::{check, new_descriptor};

/// A set of signals.
#[derive(Clone, Copy)]
pub(crate) struct Signals(libc::sigset_t);

impl Signals {
    pub(crate) fn of(signals: impl IntoIterator<Item = i32>) -> Self {
        // SAFETY: an all-zero set is the empty one.
        let mut set = unsafe { zeroed() };
        for signal in signals {
            // SAFETY: the set is valid; a number that is no signal is refused.
            unsafe { libc::sigaddset(&mut set, signal) };
        }
        Self(set)
    }

    fn mask(&self, how: i32) -> Self {
        let mut before = Self::of([]);
        // SAFETY: both sets are valid and outlive the call.
        unsafe { libc::pthread_sigmask(how, &self.0, &mut before.0) };
        before
    }

    /// Blocks these in this thread, and returns the mask as it was.
    pub(crate) fn block(&self) -> Self {
        self.mask(libc::SIG_BLOCK)
    }

    /// Unblocks these in this thread, and returns the mask as it was.
    pub(crate) fn unblock(&self) -> Self {
        self.mask(libc::SIG_UNBLOCK)
    }

    /// Makes this the thread's mask, and returns the mask as it was.
    pub(crate) fn set_mask(&self) -> Self {
        self.mask(libc::SIG_SETMASK)
    }
}

/// A descriptor that blocked signals can be read from.
pub(crate) struct SignalQueue(OwnedFd);

impl SignalQueue {
    pub(crate) fn of(signals: &Signals) -> Result<Self> {
        let flags = libc::SFD_CLOEXEC | libc::SFD_NONBLOCK;
        // SAFETY: the set is valid, and the call returns a new descriptor.
        unsafe { new_descriptor(libc::signalfd(-1, &signals.0, flags).into()) }.map(Self)
    }

    /// The next pending signal, and whether the kernel sent it.
    pub(crate) fn take(&self) -> Option<(i32, bool)> {
        let mut record = [0; size_of::<libc::signalfd_siginfo>()];
        rustix::io::read(&self.0, &mut record).ok()?;
        let [signal, _, code] = record.as_chunks().0.first_chunk()?.map(i32::from_ne_bytes);
        Some((signal, code == libc::SI_KERNEL))
    }

    pub(crate) fn take_all(&self) -> Vec<(i32, bool)> {
        std::iter::from_fn(|| self.take()).collect()
    }
}

impl AsFd for SignalQueue {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// Takes `signal` if it is pending, and tells whether it came from outside the sandbox. Without
/// namespaces, the command cannot signal this process, so it always did.
pub(crate) fn take_signal_from_outside(signal: i32, has_namespaces: bool) -> bool {
    // SAFETY: all-zero is valid for both structures, which outlive the call. Every kind of
    // `siginfo_t` has an initialised integer where the sender's id goes.
    unsafe {
        let mut info: libc::siginfo_t = zeroed();
        libc::sigtimedwait(&Signals::of([signal]).0, &mut info, &zeroed()) == signal
            && (info.si_pid() == 0 || !has_namespaces)
    }
}

/// `kill`, for any signal and any kind of target.
pub(crate) fn send_signal(target: i32, signal: i32) -> Result<()> {
    // SAFETY: this takes no pointer.
    check(unsafe { libc::kill(target, signal) }).map(drop)
}

extern "C" fn do_nothing(_: i32) {}

/// Stops this process with `signal`, which is blocked, and returns when it is continued.
///
/// Merely unblocking the signal would leave it unblocked until this thread runs again, and a second
/// one that came meanwhile would stop the process once more. So a marker signal waits behind the
/// first. The kernel takes a thread's own signals before those of its process, and blocks
/// everything again as it enters the marker's handler.
pub(crate) fn stop_once(signal: i32) {
    let marker = libc::SIGRTMIN();
    let all_but =
        |open: &[i32]| Signals::of((1..=libc::SIGRTMAX()).filter(|other| !open.contains(other)));
    let mask = all_but(&[]).block();
    // SAFETY: all-zero is valid for both structures, which outlive the calls, and the handler does
    // nothing.
    unsafe {
        let (mut action, mut before): (libc::sigaction, libc::sigaction) = zeroed();
        action.sa_sigaction = do_nothing as *const () as usize;
        action.sa_mask = all_but(&[]).0;
        libc::sigaction(marker, &action, &mut before);
        // Queueing the marker fails at the limit on pending signals. Without it, the wait would
        // never end.
        if libc::raise(marker) == 0 {
            libc::raise(signal);
            libc::sigsuspend(&all_but(&[signal, marker]).0);
        } else {
            libc::raise(libc::SIGSTOP);
        }
        libc::sigaction(marker, &before, null_mut());
    }
    mask.set_mask();
}

/// Makes ended children wait to be reaped, even if the parent process had them reaped
/// automatically.
pub(crate) fn keep_ended_children() {
    // SAFETY: the default disposition involves no handler.
    unsafe { libc::signal(libc::SIGCHLD, libc::SIG_DFL) };
}

/// Ends this process with `status` and `message` if it still runs after `timeout`. A thread would
/// cost a tenth of a millisecond more.
pub(crate) fn give_up_after(timeout: Duration, message: &'static str, status: u8) {
    static EXIT: std::sync::OnceLock<(&str, u8)> = std::sync::OnceLock::new();
    extern "C" fn give_up(_: i32) {
        let (message, status) = EXIT.get().copied().unwrap_or(("", 1));
        let _ = rustix::io::write(rustix::stdio::stderr(), message.as_bytes());
        super::exit_now(status.into())
    }
    EXIT.get_or_init(|| (message, status));
    Signals::of([libc::SIGALRM]).unblock();
    // SAFETY: the handler takes no lock and allocates nothing.
    unsafe {
        libc::signal(libc::SIGALRM, give_up as *const () as usize);
        libc::alarm(timeout.as_secs().max(1) as u32);
    }
}

/// While this lives, the thread that made it has its blocking calls interrupted at intervals.
pub(crate) struct Interruptions(libc::timer_t);

impl Interruptions {
    pub(crate) fn every(interval: Duration) -> Result<Self> {
        let signal = libc::SIGRTMIN();
        let interval = libc::timespec {
            tv_sec: interval.as_secs() as _,
            tv_nsec: interval.subsec_nanos().into(),
        };
        Signals::of([signal]).unblock();
        // SAFETY: all-zero is valid for these structures, which outlive the calls, and the handler
        // does nothing.
        unsafe {
            let mut action: libc::sigaction = zeroed();
            action.sa_sigaction = do_nothing as *const () as usize;
            check(libc::sigaction(signal, &action, null_mut()))?;
            let mut event: libc::sigevent = zeroed();
            (event.sigev_notify, event.sigev_signo) = (libc::SIGEV_THREAD_ID, signal);
            event.sigev_notify_thread_id = rustix::thread::gettid().as_raw_pid();
            let mut timer = zeroed();
            check(libc::timer_create(
                libc::CLOCK_MONOTONIC,
                &mut event,
                &mut timer,
            ))?;
            let made = Self(timer);
            check(libc::timer_settime(
                timer,
                0,
                &libc::itimerspec {
                    it_interval: interval,
                    it_value: interval,
                },
                null_mut(),
            ))?;
            Ok(made)
        }
    }
}

impl Drop for Interruptions {
    fn drop(&mut self) {
        // SAFETY: the timer is this value's own, and is deleted once.
        unsafe { libc::timer_delete(self.0) };
    }
}

/// Signals about the launcher itself, or that cannot be caught.
const NOT_FORWARDED: [i32; 8] = [
    libc::SIGKILL,
    libc::SIGSTOP,
    libc::SIGCHLD,
    libc::SIGPIPE,
    libc::SIGSEGV,
    libc::SIGBUS,
    libc::SIGILL,
    libc::SIGFPE,
];

pub(crate) fn forwarded_signals() -> Signals {
    Signals::of((1..=libc::SIGRTMAX()).filter(|signal| !NOT_FORWARDED.contains(signal)))
}
