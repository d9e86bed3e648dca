//! Starting init, and looking at other processes.

use std::os::fd::{AsFd, OwnedFd, RawFd};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;
use std::thread::JoinHandle;
use std::time::Duration;

use rustix::io::{Errno, Result};
use rustix::process::{Pid, WaitOptions, waitpid};
use rustix::thread::move_into_link_name_space;

use super::procfs::status_field;
use super::{check, exit_now};
use crate::outcome::SandboxError;
use crate::unix::locked;

/// How many milliseconds a thread that has been joined gets to disappear.
const RETRIES: u32 = 500;
const NAMESPACES: libc::c_int =
    libc::CLONE_NEWUSER | libc::CLONE_NEWNS | libc::CLONE_NEWPID | libc::CLONE_NEWIPC;

/// Runs `init` in a forked child: as process 1 of new namespaces, or in the `shared` ones with only
/// a new mount namespace.
pub(crate) fn start_in_namespaces(shared: Option<&[OwnedFd]>, init: impl FnOnce()) -> Result<Pid> {
    if shared.is_none() && has_one_thread() {
        // SAFETY: there is no other thread.
        return unsafe { clone_to(NAMESPACES, init) };
    }
    // This process must stay in the host's namespaces, so a short-lived child joins the shared
    // ones.
    let (answers, answer) =
        std::os::unix::net::UnixDatagram::pair().map_err(|error| super::errno_of(&error))?;

    let middle = fork(|| {
        let joined = shared
            .into_iter()
            .flatten()
            .try_for_each(|each| move_into_link_name_space(each.as_fd(), None));
        let new = if shared.is_some() {
            libc::CLONE_NEWNS
        } else {
            NAMESPACES
        };
        // SAFETY: this is the only thread of the forked child.
        let started = joined.and_then(|()| unsafe { clone_to(new | libc::CLONE_PARENT, init) });
        let code = started.map_or_else(|errno| -errno.raw_os_error(), Pid::as_raw_pid);
        let _ = answer.send(&code.to_ne_bytes());
    })?;
    while waitpid(Some(middle), WaitOptions::empty()).is_err_and(|errno| errno == Errno::INTR) {}
    let mut code = [0; 4];
    rustix::net::recv(&answers, &mut code, rustix::net::RecvFlags::DONTWAIT)?;
    match i32::from_ne_bytes(code) {
        errno @ ..0 => Err(Errno::from_raw_os_error(-errno)),
        pid => Pid::from_raw(pid).ok_or(Errno::SRCH),
    }
}

/// Runs `work` in a forked child, which then exits. Fails with `EDEADLK` if this process has other
/// threads, whose locks would stay locked in the child.
pub(crate) fn fork(work: impl FnOnce()) -> Result<Pid> {
    if !has_one_thread() {
        return Err(Errno::DEADLK);
    }
    // SAFETY: no other thread holds a lock, and the child never returns from this function.
    check(unsafe { libc::fork() }).map(|pid| run_in_child(pid, work))
}

/// The check that `fork` makes, with an explanation.
pub(crate) fn require_one_thread() -> std::result::Result<(), SandboxError> {
    if has_one_thread() {
        return Ok(());
    }
    Err(
        SandboxError::new("a process with several threads cannot start a sandbox")
            .with_fix("Start it from a helper process."),
    )
}

static TASKS: Mutex<Vec<JoinHandle<()>>> = Mutex::new(Vec::new());

/// Has the next fork wait for a thread that ends by itself. A dial can outlast the command that
/// asked for it.
pub(crate) fn join_before_fork(task: JoinHandle<()>) {
    let mut tasks = locked(&TASKS);
    tasks.retain(|task| !task.is_finished());
    tasks.push(task);
}

fn has_one_thread() -> bool {
    const THREADS: usize = 20;
    for task in locked(&TASKS).drain(..) {
        let _ = task.join();
    }
    // SAFETY: this changes nothing. It succeeds only if the process has one thread.
    if unsafe { libc::unshare(libc::CLONE_THREAD) } == 0 {
        return true;
    }
    // A container may forbid that call, and the kernel counts a thread for a moment after it has
    // been joined.
    for _ in 0..RETRIES {
        if status_field("self", THREADS) == Some(1) {
            return true;
        }
        std::thread::sleep(Duration::from_millis(1));
    }
    false
}

fn run_in_child(forked: i32, work: impl FnOnce()) -> Pid {
    Pid::from_raw(forked)
        .unwrap_or_else(|| exit_now(i32::from(catch_unwind(AssertUnwindSafe(work)).is_err())))
}

/// # Safety
///
/// The calling process must have one thread.
unsafe fn clone_to(flags: libc::c_int, init: impl FnOnce()) -> Result<Pid> {
    let flags = (flags | libc::SIGCHLD) as libc::c_ulong;
    // SAFETY: with no stack and no shared memory this is a fork, and the child never returns from
    // this function.
    let pid =
        check(unsafe { libc::syscall(libc::SYS_clone, flags, 0usize, 0usize, 0usize, 0usize) })?;
    Ok(run_in_child(pid as i32, init))
}

/// Copies from another process's memory, up to the first page that is not mapped. Returns how much
/// was copied.
pub(crate) fn read_memory(thread: Pid, address: u64, buffer: &mut [u8]) -> Result<usize> {
    let here = libc::iovec {
        iov_base: buffer.as_mut_ptr().cast(),
        iov_len: buffer.len(),
    };
    let there = libc::iovec {
        iov_base: address as *mut libc::c_void,
        iov_len: buffer.len(),
    };
    // SAFETY: the kernel writes only to `buffer`; the other address is never used in this process.
    check(unsafe { libc::process_vm_readv(thread.as_raw_pid(), &here, 1, &there, 1, 0) })
        .map(|size| size as usize)
}

/// Copies into another process's memory. Refuses a thread of this process.
pub(crate) fn write_memory(thread: Pid, address: u64, bytes: &[u8]) -> Result<()> {
    // SAFETY: this takes no pointer, and signal 0 only asks whether the thread is there.
    if unsafe { libc::syscall(libc::SYS_tgkill, libc::getpid(), thread.as_raw_pid(), 0) } == 0 {
        return Err(Errno::PERM);
    }
    let here = libc::iovec {
        iov_base: bytes.as_ptr().cast_mut().cast(),
        iov_len: bytes.len(),
    };
    let there = libc::iovec {
        iov_base: address as *mut libc::c_void,
        iov_len: bytes.len(),
    };
    // SAFETY: the kernel only reads `bytes`; the other address is never used in this process.
    check(unsafe { libc::process_vm_writev(thread.as_raw_pid(), &here, 1, &there, 1, 0) }).map(drop)
}

/// A process's group. In a PID namespace, the launcher's has the number 0.
pub(crate) fn group_of(process: Pid) -> Result<i32> {
    // SAFETY: this takes no pointer.
    check(unsafe { libc::getpgid(process.as_raw_pid()) })
}

/// An option of `prctl` that no kernel has, by which a Pinfold inside a sandbox speaks to that
/// sandbox's gate.
pub(crate) const TO_OUTER_GATE: u32 = u32::from_be_bytes(*b"Pnf1");

/// In place of a message's size, this asks the gate for its policy.
pub(crate) const ASK_FOR_POLICY: u64 = u64::MAX;

/// Likewise for the link to an agent's supervisor.
pub(crate) const ASK_FOR_LINK: u64 = u64::MAX - 1;

/// A file that holds the policy of the gate around this process. `EINVAL` if there is no gate.
pub(crate) fn outer_policy() -> Result<OwnedFd> {
    ask_outer_gate(ASK_FOR_POLICY)
}

pub(crate) fn ask_outer_gate(what: u64) -> Result<OwnedFd> {
    // SAFETY: this takes no pointer, and the kernel refuses the option.
    let number = check(unsafe { libc::prctl(TO_OUTER_GATE as i32, 0usize, what, 0usize, 0usize) })?;
    // SAFETY: the gate has just made this descriptor, for this call alone.
    Ok(unsafe { std::os::fd::FromRawFd::from_raw_fd(number) })
}

/// Fails unless there is such a gate, and it takes the message.
pub(crate) fn tell_outer_gate(message: &[u8]) -> Result<()> {
    // SAFETY: the kernel refuses the option, and a gate only reads the slice.
    check(unsafe {
        libc::prctl(
            TO_OUTER_GATE as i32,
            message.as_ptr(),
            message.len(),
            0usize,
            0usize,
        )
    })
    .map(drop)
}

/// Has the program join these control groups, and write no file beyond this size.
pub(crate) fn limit_program(
    command: &mut std::process::Command,
    groups: Vec<RawFd>,
    file_size: Option<u64>,
) {
    use std::os::unix::process::CommandExt;

    use rustix::process::{Resource, Rlimit, setrlimit};
    let before_exec = move || {
        for &group in &groups {
            // SAFETY: the kernel only reads the one byte, and a number that is not open fails.
            check(unsafe { libc::write(group, c"0".as_ptr().cast(), 1) })?;
        }
        if file_size.is_some() {
            setrlimit(
                Resource::Fsize,
                Rlimit {
                    current: file_size,
                    maximum: file_size,
                },
            )?;
        }
        Ok(())
    };
    // SAFETY: the closure makes system calls, and neither allocates nor locks.
    unsafe { command.pre_exec(before_exec) };
}
