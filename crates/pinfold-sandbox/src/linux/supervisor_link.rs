//! How a process in the outer ring has a program started outside, and stands in for it.
//!
//! The link is a socket that only the outer ring's gate hands out, so no name leads to it.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::Duration;

use rustix::fs::{MemfdFlags, memfd_create};
use rustix::process::{
    Pid, PidfdFlags, WaitOptions, getpid, pidfd_open, set_child_subreaper, wait,
};
use rustix::stdio::{stderr, stdin, stdout};

use super::channel::Channel;
use super::sys::{self, SignalQueue, Signals};

const MAX_REQUEST: u64 = 4 << 20;
const MAX_AT_ONCE: usize = 1000;
const REAPING_INTERVAL: Duration = Duration::from_secs(1);

/// The program is not on the terminal, and so has to be told of a resize too.
fn forwarded() -> impl Iterator<Item = i32> {
    crate::unix::PASSED_ON.into_iter().chain([libc::SIGWINCH])
}

/// One end of the link.
pub struct SupervisorLink(Channel);

impl SupervisorLink {
    /// The end for the outer ring, and the one for the supervisor.
    pub fn pair() -> io::Result<(OwnedFd, OwnedFd)> {
        let (one, other) = Channel::pair().map_err(io::Error::other)?;
        Ok((
            one.as_fd().try_clone_to_owned()?,
            other.as_fd().try_clone_to_owned()?,
        ))
    }

    /// `None` unless this process is in an outer ring.
    pub fn find() -> Option<Self> {
        Some(Self(sys::ask_outer_gate(sys::ASK_FOR_LINK).ok()?.into()))
    }

    /// Has the supervisor start a program for this request, with this process's streams and
    /// signals. Returns its exit status.
    pub fn call(self, request: &[u8]) -> io::Result<u8> {
        let forwarded = Signals::of(forwarded());
        forwarded.block();
        let signals = SignalQueue::of(&forwarded)?;
        let (own, other) = Channel::pair().map_err(io::Error::other)?;
        // A command line can be larger than a message.
        let mut text = File::from(memfd_create("request", MemfdFlags::CLOEXEC)?);
        text.write_all(request)?;
        text.rewind()?;
        self.0.send_with(
            &(),
            [other.as_fd(), text.as_fd(), stdin(), stdout(), stderr()],
        );
        drop(other);
        while own.wait_with(&[signals.as_fd()]).is_some() {
            signals
                .take_all()
                .iter()
                .for_each(|(signal, _)| own.send(signal));
        }
        match own.receive_with::<Result<u8, String>>() {
            Some((status, _)) => status.map_err(io::Error::other),
            None => Err(io::Error::other(
                "the supervisor of this run has ended, or is too busy",
            )),
        }
    }

    /// Serves requests until the outer ring has ended. `program_for` has to distrust each of them.
    /// Call this on the main thread.
    pub fn serve(socket: OwnedFd, program_for: impl Fn(&[u8]) -> Result<Command, String> + Sync) {
        let (link, running) = (Channel::from(socket), AtomicUsize::new(0));
        // Each command's init outlives its launcher, and a container's process 1 may never reap it.
        let _ = set_child_subreaper(Some(getpid()));
        thread::scope(|scope| {
            while !link.has_hung_up() {
                reap_orphans();
                if link.wait_at_most(&[], Some(REAPING_INTERVAL)).is_some() {
                    continue;
                }
                let Some(((), files)) = link.receive_with_all() else {
                    continue;
                };
                let Ok([caller, request, input, output, errors]) = <[OwnedFd; 5]>::try_from(files)
                else {
                    continue;
                };
                if running.load(Ordering::Relaxed) >= MAX_AT_ONCE {
                    continue;
                }
                let (running, program_for) = (&running, &program_for);
                let _ = thread::Builder::new().spawn_scoped(scope, move || {
                    running.fetch_add(1, Ordering::Relaxed);
                    let (caller, mut text) = (Channel::from(caller), Vec::new());
                    let _ = File::from(request).take(MAX_REQUEST).read_to_end(&mut text);
                    caller.send(&program_for(&text).and_then(|mut program| {
                        program.stdin(input).stdout(output).stderr(errors);
                        run_for(&caller, program).map_err(|error| error.to_string())
                    }));
                    running.fetch_sub(1, Ordering::Relaxed);
                });
            }
        });
    }
}

/// The kernel gives orphans to the main thread. The children of other threads are left to those.
fn reap_orphans() {
    let this_thread = WaitOptions::from_bits_retain(libc::__WNOTHREAD as u32);
    while let Ok(Some(_)) = wait(WaitOptions::NOHANG | this_thread) {}
}

/// The program is killed if its caller ends first.
fn run_for(caller: &Channel, mut program: Command) -> io::Result<u8> {
    let mut child = program.process_group(0).spawn()?;
    // A reader of its output must see the end of it.
    drop(program);
    let group = -(child.id() as i32);
    let ended = pidfd_open(Pid::from_child(&child), PidfdFlags::empty());
    let mut has_ended = false;
    while let Ok(ended) = &ended {
        has_ended = caller.wait_with(&[ended.as_fd()]).is_some();
        match if has_ended {
            None
        } else {
            caller.receive_with()
        } {
            Some((signal, _)) if forwarded().any(|each| each == signal) => {
                _ = sys::send_signal(group, signal)
            }
            _ => break,
        }
    }
    if !has_ended {
        let _ = sys::send_signal(group, libc::SIGKILL);
    }
    Ok(crate::status_of(child.wait()?))
}
