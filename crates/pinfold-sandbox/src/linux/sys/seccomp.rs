//! Seccomp filters and their notifications.

use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, Result};
use rustix::process::Pid;

use super::{check, new_descriptor};

/// `SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP`: caller and gate hand one processor back and forth.
const SYNC_WAKE_UP: libc::c_ulong = 1;

/// A call that waits for the gate's answer.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Notification {
    pub(crate) id: u64,
    pub(crate) thread: Pid,
    pub(crate) number: i64,
    pub(crate) arguments: [u64; 6],
}

/// The gate's end of the filter.
pub(crate) struct Listener(OwnedFd);

impl Listener {
    /// Puts this thread, and whatever it starts, under the filter.
    pub(crate) fn install(program: &[libc::sock_filter]) -> Result<Self> {
        let program = libc::sock_fprog {
            len: program.len() as u16,
            filter: program.as_ptr().cast_mut(),
        };
        let install = |more: libc::c_ulong| {
            let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | more;
            // SAFETY: the kernel only reads the program, and with this flag the call returns a new
            // descriptor.
            unsafe {
                new_descriptor(libc::syscall(
                    libc::SYS_seccomp,
                    libc::SECCOMP_SET_MODE_FILTER,
                    flags,
                    &program,
                ))
            }
        };
        // Without this flag (Linux 5.19), a signal can restart a call that the gate has already
        // performed.
        let listener = install(libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV).or_else(|errno| {
            if errno == Errno::INVAL {
                install(0)
            } else {
                Err(errno)
            }
        })?;
        // SAFETY: this request takes its argument by value. Kernels before 6.6 refuse it, and are
        // only slower.
        unsafe {
            libc::ioctl(
                listener.as_raw_fd(),
                libc::SECCOMP_IOCTL_NOTIF_SET_FLAGS,
                SYNC_WAKE_UP,
            )
        };
        Ok(Self(listener))
    }

    /// Puts this thread, and whatever it starts, under a filter that hands nothing over.
    pub(crate) fn install_without(program: &[libc::sock_filter]) -> Result<()> {
        let program = libc::sock_fprog {
            len: program.len() as u16,
            filter: program.as_ptr().cast_mut(),
        };
        // SAFETY: the kernel only reads the program.
        check(unsafe {
            libc::syscall(
                libc::SYS_seccomp,
                libc::SECCOMP_SET_MODE_FILTER,
                0,
                &program,
            )
        })
        .map(drop)
    }

    /// # Safety
    ///
    /// `T` must be the type that `request` reads or writes.
    unsafe fn request<T>(&self, request: libc::Ioctl, argument: &mut T) -> Result<i32> {
        // SAFETY: the caller has matched the type to the request.
        check(unsafe { libc::ioctl(self.0.as_raw_fd(), request, std::ptr::from_mut(argument)) })
    }

    pub(crate) fn receive(&self) -> Result<Notification> {
        let data = libc::seccomp_data {
            nr: 0,
            arch: 0,
            instruction_pointer: 0,
            args: [0; 6],
        };
        let mut call = libc::seccomp_notif {
            id: 0,
            pid: 0,
            flags: 0,
            data,
        };
        // SAFETY: this request fills a zeroed `seccomp_notif`.
        unsafe { self.request(libc::SECCOMP_IOCTL_NOTIF_RECV, &mut call) }?;
        let thread = Pid::from_raw(call.pid as i32).ok_or(Errno::NOENT)?;
        Ok(Notification {
            id: call.id,
            thread,
            number: call.data.nr.into(),
            arguments: call.data.args,
        })
    }

    /// Whether no process is left under the filter.
    pub(crate) fn has_no_callers(&self) -> bool {
        let mut watched = [PollFd::new(&self.0, PollFlags::empty())];
        poll(&mut watched, Some(&Timespec::default())).is_ok()
            && watched[0].revents().contains(PollFlags::HUP)
    }

    fn send(&self, mut response: libc::seccomp_notif_resp) {
        // SAFETY: this request reads a `seccomp_notif_resp`. It fails only if the caller is gone.
        let _ = unsafe { self.request(libc::SECCOMP_IOCTL_NOTIF_SEND, &mut response) };
    }

    /// Ends the call with this result.
    pub(crate) fn answer(&self, id: u64, result: Result<i32>) {
        let (val, error) = result.map_or_else(
            |errno| (0, -errno.raw_os_error()),
            |value| (value.into(), 0),
        );
        self.send(libc::seccomp_notif_resp {
            id,
            val,
            error,
            flags: 0,
        });
    }

    /// Lets the kernel run the call. It reads the caller's memory anew.
    pub(crate) fn proceed(&self, id: u64) {
        self.send(libc::seccomp_notif_resp {
            id,
            val: 0,
            error: 0,
            flags: libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32,
        });
    }

    /// Gives the caller a copy of `file`, and returns its number there. If `answering`, that ends
    /// the call.
    pub(crate) fn hand_over(
        &self,
        id: u64,
        file: BorrowedFd<'_>,
        close_on_exec: bool,
        answering: bool,
    ) -> Result<i32> {
        let mut request = libc::seccomp_notif_addfd {
            id,
            flags: if answering {
                libc::SECCOMP_ADDFD_FLAG_SEND as u32
            } else {
                0
            },
            srcfd: file.as_raw_fd() as u32,
            newfd: 0,
            newfd_flags: if close_on_exec {
                libc::O_CLOEXEC as u32
            } else {
                0
            },
        };
        // SAFETY: this request reads a `seccomp_notif_addfd`.
        unsafe { self.request(libc::SECCOMP_IOCTL_NOTIF_ADDFD, &mut request) }
    }

    /// Whether the caller still waits for an answer.
    pub(crate) fn is_waiting(&self, mut id: u64) -> bool {
        // SAFETY: this request reads a `u64`.
        unsafe { self.request(libc::SECCOMP_IOCTL_NOTIF_ID_VALID, &mut id) }.is_ok()
    }
}
