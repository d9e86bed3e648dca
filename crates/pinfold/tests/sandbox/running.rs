//! A command that a test talks to while it runs.

use std::io::{Read, Write};
use std::os::fd::AsFd;
use std::process::{Child, Command, Stdio};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Signal, kill_process};

/// Only a hung command takes this long.
const PATIENCE: Timespec = Timespec {
    tv_sec: 30,
    tv_nsec: 0,
};

/// Reads what comes next onto `seen`. Returns false at the end, which a terminal marks with an
/// error.
#[track_caller]
pub(crate) fn read_more(source: &mut (impl Read + AsFd), seen: &mut String) -> bool {
    let ready = rustix::io::retry_on_intr(|| {
        poll(&mut [PollFd::new(source, PollFlags::IN)], Some(&PATIENCE))
    });
    assert_eq!(ready, Ok(1), "nothing more came after {seen:?}");
    let mut buffer = [0; 4096];
    let count = source.read(&mut buffer).unwrap_or(0);
    seen.push_str(&String::from_utf8_lossy(&buffer[..count]));
    count > 0
}

/// Reads until `mark`, and takes everything up to its end out of `seen`.
#[track_caller]
pub(crate) fn read_through(
    source: &mut (impl Read + AsFd),
    seen: &mut String,
    mark: &str,
) -> String {
    loop {
        if let Some(start) = seen.find(mark) {
            return seen.drain(..start + mark.len()).collect();
        }
        assert!(
            read_more(source, seen),
            "the output ended without {mark:?}: {seen:?}"
        );
    }
}

pub(crate) struct Running {
    child: Child,
    seen: String,
}

impl Running {
    /// Starts a command, and waits for it to print `ready`.
    #[track_caller]
    pub(crate) fn until_ready(command: &mut Command) -> Self {
        let child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let mut running = Self {
            child,
            seen: String::new(),
        };
        running.expect("ready\n");
        running
    }

    /// The output up to and including `mark`.
    #[track_caller]
    pub(crate) fn expect(&mut self, mark: &str) -> String {
        read_through(self.child.stdout.as_mut().unwrap(), &mut self.seen, mark)
    }

    /// Lets a script past its `read`.
    pub(crate) fn proceed(&mut self) {
        self.child.stdin.as_mut().unwrap().write_all(b"\n").unwrap();
    }

    pub(crate) fn id(&self) -> Pid {
        Pid::from_child(&self.child)
    }

    pub(crate) fn signal(&self, signal: Signal) {
        kill_process(self.id(), signal).unwrap();
    }

    /// The exit status and the rest of the output. Returns only once no process holds the output
    /// open.
    #[track_caller]
    pub(crate) fn finish(mut self) -> (Option<i32>, String) {
        while read_more(self.child.stdout.as_mut().unwrap(), &mut self.seen) {}
        (
            self.child.wait().unwrap().code(),
            std::mem::take(&mut self.seen),
        )
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
