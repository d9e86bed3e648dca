//! Hands the folder in which a wrapped line ended back to the client's shell, so that `cd` lasts.

use std::ffi::OsStr;
use std::io::{self, PipeReader, PipeWriter, Read};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

pub(super) struct LastFolder(PipeReader, PipeWriter);

impl LastFolder {
    pub(super) fn new() -> io::Result<Self> {
        let (reader, writer) = io::pipe()?;
        // Scripts take the low numbers for themselves, and background jobs keep the pipe open.
        let writer = rustix::io::fcntl_dupfd_cloexec(writer, 60)?;
        rustix::io::fcntl_setfd(&writer, rustix::io::FdFlags::empty())?;
        rustix::io::ioctl_fionbio(&reader, true)?;
        Ok(Self(reader, writer.into()))
    }

    pub(super) fn preamble(&self) -> String {
        format!(
            "trap '{{ pwd -P >&{}; }} 2>/dev/null' EXIT; ",
            self.1.as_raw_fd()
        )
    }

    /// A folder that only the sandbox has leaves the client at `start`.
    pub(super) fn leave_link(mut self, link: &Path, start: &Path) -> io::Result<()> {
        let mut said = [0; 4097];
        let size = self.0.read(&mut said).unwrap_or(0);
        let folder = said[..size]
            .strip_suffix(b"\n")
            .map(|name| Path::new(OsStr::from_bytes(name)));
        std::os::unix::fs::symlink(
            folder
                .filter(|folder| folder.is_absolute() && folder.is_dir())
                .unwrap_or(start),
            link,
        )
    }
}
