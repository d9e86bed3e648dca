//! Whole files that the gate reads and writes itself, by real path and through no link.

use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;

use rustix::fs::{AtFlags, Mode, OFlags, unlinkat};
use rustix::io::{Errno, Result};

use super::paths::{locate, open_real};
use crate::linux::sys::errno_of;

pub(super) const MAX_SETTINGS: u64 = 4 << 20;

/// A regular file's content and mode.
pub(super) fn read_regular(real: &Path, limit: u64) -> Result<(Vec<u8>, Mode)> {
    let file = File::from(open_real(
        real,
        OFlags::RDONLY | OFlags::NONBLOCK,
        Mode::empty(),
    )?);
    let found = rustix::fs::fstat(&file)?;
    if found.st_mode & libc::S_IFMT != libc::S_IFREG || found.st_size as u64 > limit {
        return Err(Errno::ACCESS);
    }
    let mut content = Vec::with_capacity(found.st_size as usize + 1);
    file.take(limit)
        .read_to_end(&mut content)
        .map_err(|error| errno_of(&error))?;
    Ok((content, Mode::from_raw_mode(found.st_mode & 0o775)))
}

pub(super) fn create(real: &Path, content: &[u8], mode: Mode) -> Result<()> {
    let file = open_real(real, OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL, mode)?;
    File::from(file)
        .write_all(content)
        .map_err(|error| errno_of(&error))
}

pub(super) fn remove(real: &Path) -> Result<()> {
    let (folder, name) = real.parent().zip(real.file_name()).ok_or(Errno::INVAL)?;
    unlinkat(locate(folder)?, name, AtFlags::empty())
}
