//! The thread that made a call: its memory, folders, descriptors and umask.

use std::cell::OnceCell;
use std::collections::VecDeque;
use std::ffi::OsString;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use rustix::fs::{AtFlags, Mode, OFlags, Stat, fstat, stat, statat};
use rustix::io::{Errno, Result};
use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags, pidfd_getfd, pidfd_open};

pub(super) use crate::linux::sys::procfs::own_name;
use crate::linux::sys::read_memory;

const MAX_PATH: usize = 4096;
/// Enough for most paths, and cheaper to copy than the most that one can be.
const USUAL_PATH: usize = 256;
/// Short enough that a thread's id cannot be reused while it is cached.
const CACHE_LIFETIME: Duration = Duration::from_millis(50);
const MAX_KNOWN: usize = 32;

pub(super) struct Caller {
    pub(super) thread: Pid,
    since: Instant,
    folder: OnceCell<OwnedFd>,
    handle: OnceCell<OwnedFd>,
    status: OnceCell<(Pid, Mode)>,
}

/// The threads that have called lately.
#[derive(Default)]
pub(super) struct Callers {
    known: VecDeque<Caller>,
    umask_changes: u32,
}

impl Callers {
    pub(super) fn get(&mut self, thread: Pid, umask_changes: u32) -> &Caller {
        // Threads can share a umask, so a change by any of them invalidates every cached one.
        if std::mem::replace(&mut self.umask_changes, umask_changes) != umask_changes {
            self.known
                .iter_mut()
                .for_each(|caller| caller.status = OnceCell::new());
        }
        while self.known.front().is_some_and(|oldest| {
            self.known.len() >= MAX_KNOWN || oldest.since.elapsed() > CACHE_LIFETIME
        }) {
            self.known.pop_front();
        }
        let known = self
            .known
            .iter()
            .position(|caller| caller.thread == thread)
            .unwrap_or_else(|| {
                self.known.push_back(Caller::new(thread));
                self.known.len() - 1
            });
        &self.known[known]
    }
}

/// A caller's open file, and how the caller has it open.
pub(super) struct CallerFile {
    pub(super) file: OwnedFd,
    pub(super) flags: OFlags,
}

impl From<OwnedFd> for CallerFile {
    fn from(file: OwnedFd) -> Self {
        Self {
            flags: rustix::fs::fcntl_getfl(&file).unwrap_or(OFlags::PATH),
            file,
        }
    }
}

/// A number from a file of `name: value` lines.
pub(super) fn field(text: &str, name: &str, radix: u32) -> Result<u64> {
    let value = text
        .lines()
        .find_map(|line| line.strip_prefix(name)?.strip_prefix(':'));
    value
        .and_then(|value| u64::from_str_radix(value.trim(), radix).ok())
        .ok_or(Errno::SRCH)
}

fn once<T>(cell: &OnceCell<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    match cell.get() {
        Some(known) => Ok(known),
        None => make().map(|made| cell.get_or_init(|| made)),
    }
}

/// What the kernel calls an open file: a path, or something like `pipe:[7]`.
pub(super) fn name_of(file: &impl AsFd) -> Result<PathBuf> {
    read_link(rustix::fs::CWD, own_name(file))
}

pub(super) fn read_link(folder: impl AsFd, path: impl rustix::path::Arg) -> Result<PathBuf> {
    Ok(OsString::from_vec(rustix::fs::readlinkat(folder, path, Vec::new())?.into_bytes()).into())
}

impl Caller {
    pub(super) fn new(thread: Pid) -> Self {
        Self {
            thread,
            since: Instant::now(),
            folder: OnceCell::new(),
            handle: OnceCell::new(),
            status: OnceCell::new(),
        }
    }

    fn folder(&self) -> Result<&OwnedFd> {
        once(&self.folder, || {
            rustix::fs::open(
                format!("/proc/{}", self.thread),
                OFlags::PATH | OFlags::CLOEXEC,
                Mode::empty(),
            )
        })
    }

    /// One of its small files in `/proc`.
    pub(super) fn read_own(&self, name: &str) -> Result<String> {
        let file = rustix::fs::openat(
            self.folder()?,
            name,
            OFlags::RDONLY | OFlags::CLOEXEC,
            Mode::empty(),
        )?;
        let mut content = Vec::with_capacity(8192);
        rustix::io::read(file, rustix::buffer::spare_capacity(&mut content))?;
        Ok(String::from_utf8_lossy(&content).into_owned())
    }

    /// Numbers from its `status` file: each field's name and radix.
    pub(super) fn status_fields<const N: usize>(
        &self,
        fields: [(&str, u32); N],
    ) -> Result<[u64; N]> {
        let status = self.read_own("status")?;
        let mut numbers = [0; N];
        for (number, (name, radix)) in numbers.iter_mut().zip(fields) {
            *number = field(&status, name, radix)?;
        }
        Ok(numbers)
    }

    fn status(&self) -> Result<&(Pid, Mode)> {
        once(&self.status, || {
            let [process, umask] = self.status_fields([("Tgid", 10), ("Umask", 8)])?;
            Ok((
                Pid::from_raw(process as i32).ok_or(Errno::SRCH)?,
                Mode::from_raw_mode(umask as u32),
            ))
        })
    }

    pub(super) fn process(&self) -> Result<Pid> {
        Ok(self.status()?.0)
    }

    pub(super) fn umask(&self) -> Result<Mode> {
        Ok(self.status()?.1)
    }

    /// What one of its descriptors is open on.
    pub(super) fn status_of(&self, number: i32) -> Result<Stat> {
        let found = rustix::fs::statat(
            self.folder()?,
            format!("fd/{number}"),
            rustix::fs::AtFlags::empty(),
        );
        found.map_err(|errno| {
            if errno == Errno::NOENT {
                Errno::BADF
            } else {
                errno
            }
        })
    }

    /// The file behind one of its descriptors.
    pub(super) fn descriptor(&self, number: i32) -> Result<CallerFile> {
        match self.copy_of(number) {
            // Containers refuse the copy. The file can still be held by its link in `/proc`.
            Err(Errno::PERM | Errno::NOSYS) => {
                let link = format!("fd/{number}");
                let file = rustix::fs::openat(
                    self.folder()?,
                    link,
                    OFlags::PATH | OFlags::CLOEXEC,
                    Mode::empty(),
                );
                let file = file.map_err(|errno| {
                    if errno == Errno::NOENT {
                        Errno::BADF
                    } else {
                        errno
                    }
                })?;
                let theirs = self.read_own(&format!("fdinfo/{number}"))?;
                let ours = Self::new(rustix::process::getpid())
                    .read_own(&format!("fdinfo/{}", file.as_raw_fd()))?;
                // The caller may have put another file under that number meanwhile.
                let identity =
                    |info| Ok::<_, Errno>([field(info, "mnt_id", 10)?, field(info, "ino", 10)?]);
                let flags = OFlags::from_bits_retain(field(&theirs, "flags", 8)? as u32);
                if identity(&theirs)? == identity(&ours)? {
                    Ok(CallerFile { file, flags })
                } else {
                    Err(Errno::BADF)
                }
            }
            copy => copy.map(CallerFile::from),
        }
    }

    /// A copy of one of its descriptors.
    pub(super) fn copy_of(&self, number: i32) -> Result<OwnedFd> {
        // A handle on a single thread needs Linux 6.9.
        let handle = once(&self.handle, || {
            pidfd_open(
                self.thread,
                PidfdFlags::from_bits_retain(libc::PIDFD_THREAD),
            )
            .or_else(|_| pidfd_open(self.process()?, PidfdFlags::empty()))
        });
        pidfd_getfd(handle?, number, PidfdGetfdFlags::empty())
    }

    /// The path of the folder that its relative paths start from.
    pub(super) fn base(&self, folder: i32) -> Result<PathBuf> {
        let path = match folder {
            libc::AT_FDCWD => read_link(self.folder()?, c"cwd")?,
            // Only root may look into the `fd` folder of a process that has made itself
            // non-dumpable.
            _ => read_link(self.folder()?, format!("fd/{folder}"))
                .or_else(|_| name_of(&self.descriptor(folder)?.file))?,
        };
        // A folder that has been moved out of its mount has lost its name, and reads as the root.
        if path.as_os_str() == "/" {
            let found = match folder {
                libc::AT_FDCWD => statat(self.folder()?, c"cwd", AtFlags::empty())?,
                _ => fstat(self.descriptor(folder)?.file)?,
            };
            let root = stat("/")?;
            if (found.st_dev, found.st_ino) != (root.st_dev, root.st_ino) {
                return Err(Errno::NOENT);
            }
        }
        if path.is_absolute() {
            Ok(path)
        } else {
            Err(Errno::NOTDIR)
        }
    }

    pub(super) fn bytes(&self, address: u64, size: usize) -> Result<Vec<u8>> {
        let mut bytes = vec![0; size];
        if size == 0 || read_memory(self.thread, address, &mut bytes)? == size {
            Ok(bytes)
        } else {
            Err(Errno::FAULT)
        }
    }

    pub(super) fn text(&self, address: u64) -> Result<OsString> {
        for size in [USUAL_PATH, MAX_PATH] {
            let mut bytes = vec![0; size];
            let copied = read_memory(self.thread, address, &mut bytes)?;
            if let Some(end) = bytes[..copied].iter().position(|&byte| byte == 0) {
                bytes.truncate(end);
                return Ok(OsString::from_vec(bytes));
            }
            if copied < size {
                return Err(Errno::FAULT);
            }
        }
        Err(Errno::NAMETOOLONG)
    }
}
