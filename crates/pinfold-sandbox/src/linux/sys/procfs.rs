//! Processes, as `/proc` shows them.

use std::ffi::CStr;
use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::fs::FileExt;

use rustix::io::Errno;
use rustix::process::{
    Gid, Pid, Resource, Rlimit, Uid, WaitOptions, getgid, getpid, getrlimit, getuid, setrlimit,
    wait,
};

use super::signal::send_signal;
use crate::outcome::{Context, SandboxError};

/// A process's user and group, saved because a new user namespace hides them until they are mapped.
#[derive(Clone, Copy)]
pub(crate) struct Identity(Uid, Gid);

impl Identity {
    pub(crate) fn own() -> Self {
        Self(getuid(), getgid())
    }

    /// Makes it the one user of this process's new namespace.
    pub(crate) fn map(self) -> Result<(), SandboxError> {
        let same = |id: u32| format!("{id} {id} 1");
        let maps = [
            ("setgroups", "deny".into()),
            ("uid_map", same(self.0.as_raw())),
            ("gid_map", same(self.1.as_raw())),
        ];
        maps.iter()
            .try_for_each(|(file, text)| fs::write(format!("/proc/self/{file}"), text))
            .or_cannot("map the user into the sandbox")
    }
}

/// The name under which this process can reach one of its own descriptors.
pub(crate) fn own_name(file: &impl AsFd) -> String {
    format!("/proc/self/fd/{}", file.as_fd().as_raw_fd())
}

pub(crate) fn numbers_in(folder: &str) -> io::Result<impl Iterator<Item = i32> + use<>> {
    Ok(fs::read_dir(folder)?.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok()))
}

/// Every process of this namespace.
pub(crate) fn all() -> impl Iterator<Item = Pid> {
    numbers_in("/proc")
        .into_iter()
        .flatten()
        .filter_map(Pid::from_raw)
}

/// A field of a process's `stat` file, numbered as in proc(5). It must be the third or later.
pub(crate) fn status_field(process: impl std::fmt::Display, field: usize) -> Option<u64> {
    let text = fs::read(format!("/proc/{process}/stat")).ok()?;
    str::from_utf8(text.rsplit(|&byte| byte == b')').next()?)
        .ok()?
        .split_whitespace()
        .nth(field - 3)?
        .parse()
        .ok()
}

/// A process's parent, that one's parent and so on. Empty if there is no such process.
pub(crate) fn ancestors(process: Pid) -> impl Iterator<Item = Pid> {
    let parent_of = |child: Pid| Pid::from_raw(status_field(child, 4)? as i32);
    // When an ancestor ends on the way, its orphans have a new parent.
    let mut fresh_starts = 0..3;
    std::iter::successors(parent_of(process), move |&ancestor| {
        match status_field(ancestor, 4) {
            Some(parent) => Pid::from_raw(parent as i32),
            None => fresh_starts.next().and_then(|_| parent_of(process)),
        }
    })
}

/// Renames this process. Its command line changes too, so that a `pkill -f` meant for the command
/// misses it.
pub(crate) fn rename(name: &CStr) {
    let _ = rustix::thread::set_name(name);
    if let (Some(start), Some(end)) = (status_field("self", 48), status_field("self", 49)) {
        let mut words = vec![0; end.saturating_sub(start) as usize];
        words
            .iter_mut()
            .rev()
            .skip(1)
            .rev()
            .zip(name.to_bytes())
            .for_each(|(old, new)| *old = *new);
        let _ = File::options()
            .write(true)
            .open("/proc/self/mem")
            .and_then(|own| own.write_all_at(&words, start));
    }
}

/// Each relayed connection takes two descriptors.
pub(crate) fn raise_descriptor_limit() {
    let limit = getrlimit(Resource::Nofile);
    let _ = setrlimit(
        Resource::Nofile,
        Rlimit {
            current: limit.maximum,
            ..limit
        },
    );
}

/// Kills and reaps this process's children, and the orphans that come to it, until it has none.
pub(crate) fn end_children() {
    let own = getpid().as_raw_pid() as u64;
    loop {
        match wait(WaitOptions::NOHANG) {
            Err(Errno::CHILD) => return,
            Ok(Some(_)) => {}
            _ => {
                for child in all().filter(|process| status_field(process, 4) == Some(own)) {
                    let _ = send_signal(child.as_raw_pid(), libc::SIGKILL);
                }
                std::thread::sleep(std::time::Duration::from_micros(200));
            }
        }
    }
}
