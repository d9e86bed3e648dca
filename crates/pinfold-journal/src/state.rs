//! What a path holds at one moment. These types are a stored format.

use std::ffi::OsString;
use std::fs::{self, File, Metadata};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_128;

use crate::{disk, git};

/// A file above this size is large: it is not copied for an append, and its digest is a sample.
pub(crate) const LARGE: u64 = 1 << 20;
const SAMPLE: u64 = 64 << 10;

/// Nanoseconds since 1970.
pub(crate) type Time = i128;

pub(crate) fn time_of(time: SystemTime) -> Time {
    match time.duration_since(UNIX_EPOCH) {
        Ok(after) => after.as_nanos() as Time,
        Err(before) => -(before.duration().as_nanos() as Time),
    }
}

pub(crate) fn system_time(time: Time) -> SystemTime {
    let span = std::time::Duration::from_nanos(time.unsigned_abs() as u64);
    if time < 0 {
        UNIX_EPOCH - span
    } else {
        UNIX_EPOCH + span
    }
}

pub(crate) fn now() -> Time {
    time_of(SystemTime::now())
}

/// Tells a file from all others, whatever its name. Inode numbers are used again, so the time of
/// its birth is part of this.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct FileId {
    device: u64,
    inode: u64,
    born: i64,
}

impl FileId {
    pub(crate) fn of(found: &Metadata) -> Self {
        let (device, inode) = disk::inode(found);
        let born = found.created().map_or(0, time_of) as i64;
        // A device may get another number when it is mounted again.
        Self {
            device: if born == 0 { device } else { 0 },
            inode,
            born,
        }
    }
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct FileState {
    pub(crate) id: FileId,
    pub(crate) mode: u32,
    pub(crate) size: u64,
    pub(crate) modified: Time,
    pub(crate) has_other_names: bool,
    pub(crate) digest: Option<u128>,
}

impl FileState {
    /// Whether this is the very same file, and nothing seems to have written to it.
    pub(crate) fn is_untouched(&self, other: &Self) -> bool {
        (self.id, self.size, self.modified) == (other.id, other.size, other.modified)
    }

    pub(crate) fn has_content_of(&self, other: &Self) -> bool {
        match (self.digest, other.digest) {
            (Some(one), Some(other)) => one == other,
            _ => self.is_untouched(other),
        }
    }

    /// The digest of this file at `path`, if it has this content.
    pub(crate) fn digest_of(&self, path: &Path, content: &Content) -> Option<u128> {
        let is_index = git::is_index(path) && self.size <= git::MAX_INDEX;
        if self.size > LARGE && !is_index {
            let mut sample = content.read(0, SAMPLE).ok()?;
            sample.extend(content.read(self.size - SAMPLE, SAMPLE).ok()?);
            sample.extend(self.size.to_le_bytes());
            sample.extend(self.modified.to_le_bytes());
            return Some(XxHash3_128::oneshot(&sample));
        }
        let bytes = content.read(0, self.size).ok()?;
        // Every `git status` may write the index anew, with other times in it. That is no change.
        match is_index.then(|| git::Index::parse(&bytes)).flatten() {
            Some(index) => Some(XxHash3_128::oneshot(&index.staged())),
            None => Some(XxHash3_128::oneshot(&bytes)),
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) enum State {
    Absent,
    File(FileState),
    Folder {
        id: FileId,
        mode: u32,
    },
    Link {
        id: FileId,
        target: OsString,
    },
    Pipe {
        mode: u32,
    },
    /// A socket or a device, which cannot be made again.
    Special,
    /// A folder that a build makes again. Nothing in it is recorded.
    Rebuilt {
        existed: bool,
    },
    /// It could not be looked at, or somebody else may have changed it first.
    Unknown,
}

impl State {
    /// What is at `path` now. Beyond a link, nothing is.
    pub(crate) fn at(path: &Path) -> Self {
        match disk::metadata(path) {
            Ok(found) => Self::of(path, &found),
            Err(error) if is_absence(&error) => Self::Absent,
            Err(_) => Self::Unknown,
        }
    }

    pub(crate) fn of(path: &Path, found: &Metadata) -> Self {
        let (id, mode) = (FileId::of(found), disk::mode(found));
        if found.is_file() {
            Self::File(FileState {
                id,
                mode,
                size: found.len(),
                modified: found.modified().map_or(0, time_of),
                has_other_names: disk::links(found) > 1,
                digest: None,
            })
        } else if found.is_dir() {
            Self::Folder { id, mode }
        } else if found.is_symlink() {
            let target = disk::pin(path).and_then(|link| fs::read_link(&link.path));
            target.map_or(Self::Unknown, |target| Self::Link {
                id,
                target: target.into(),
            })
        } else if disk::is_pipe(found) {
            Self::Pipe { mode }
        } else {
            Self::Special
        }
    }

    /// The same, with the digest of the file that is at `path` now.
    pub(crate) fn with_digest(mut self, path: &Path) -> Self {
        if let Self::File(file) = &mut self {
            file.digest = Content::at(path, file.size)
                .ok()
                .and_then(|content| file.digest_of(path, &content));
        }
        self
    }

    pub(crate) fn file(&self) -> Option<&FileState> {
        match self {
            Self::File(file) => Some(file),
            _ => None,
        }
    }

    pub(crate) fn id(&self) -> Option<FileId> {
        match self {
            Self::File(FileState { id, .. }) | Self::Folder { id, .. } | Self::Link { id, .. } => {
                Some(*id)
            }
            _ => None,
        }
    }

    pub(crate) fn mode(&self) -> Option<u32> {
        match self {
            Self::File(FileState { mode, .. })
            | Self::Folder { mode, .. }
            | Self::Pipe { mode } => Some(*mode),
            _ => None,
        }
    }

    pub(crate) fn is_absent(&self) -> bool {
        matches!(self, Self::Absent)
    }

    pub(crate) fn is_folder(&self) -> bool {
        matches!(self, Self::Folder { .. })
    }

    /// Whether the two differ in their modes at most.
    pub(crate) fn has_content_of(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::File(one), Self::File(other)) => one.has_content_of(other),
            (Self::Link { target: one, .. }, Self::Link { target: other, .. }) => one == other,
            (Self::Absent, Self::Absent)
            | (Self::Folder { .. }, Self::Folder { .. })
            | (Self::Pipe { .. }, Self::Pipe { .. })
            | (Self::Special, Self::Special) => true,
            _ => false,
        }
    }

    pub(crate) fn is_like(&self, other: &Self) -> bool {
        self.has_content_of(other) && self.mode() == other.mode()
    }
}

fn is_absence(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        io::ErrorKind::NotFound | io::ErrorKind::NotADirectory
    ) || disk::is_link_error(error)
}

/// A file's bytes: a stretch of an open file.
pub(crate) struct Content {
    pub(crate) file: File,
    pub(crate) start: u64,
    pub(crate) size: u64,
}

impl Content {
    /// The first `size` bytes of the file at `path`. Its owner may read it even if its mode says no.
    pub(crate) fn at(path: &Path, size: u64) -> io::Result<Self> {
        let file = match disk::open_to_read(path) {
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                let mode = disk::mode(&disk::metadata(path)?);
                disk::set_mode(path, mode | 0o400)?;
                let opened = disk::open_to_read(path);
                disk::set_mode(path, mode)?;
                opened
            }
            opened => opened,
        }?;
        Ok(Self {
            file,
            start: 0,
            size,
        })
    }

    pub(crate) fn read(&self, from: u64, size: u64) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; size as usize];
        #[cfg(unix)]
        std::os::unix::fs::FileExt::read_exact_at(&self.file, &mut bytes, self.start + from)?;
        #[cfg(not(unix))]
        (&self.file)
            .seek(SeekFrom::Start(self.start + from))
            .and_then(|_| (&self.file).read_exact(&mut bytes))?;
        Ok(bytes)
    }

    /// On Linux this is `copy_file_range`, which shares the blocks where the file system can.
    pub(crate) fn copy_to(&self, mut file: &File) -> io::Result<()> {
        (&self.file).seek(SeekFrom::Start(self.start))?;
        match io::copy(&mut (&self.file).take(self.size), &mut file)? == self.size {
            true => Ok(()),
            false => Err(io::ErrorKind::UnexpectedEof.into()),
        }
    }

    pub(crate) fn equals(&self, other: &Self) -> bool {
        let is_same_at = |from: u64| {
            let size = SAMPLE.min(self.size - from);
            matches!((self.read(from, size), other.read(from, size)), (Ok(one), Ok(other)) if one == other)
        };
        self.size == other.size && (0..self.size).step_by(SAMPLE as usize).all(is_same_at)
    }
}

/// Calls `visit` for everything beneath `root`, parents first. It says whether to enter a folder.
pub(crate) fn walk(root: &Path, mut visit: impl FnMut(&Path, fs::FileType) -> bool) {
    let mut folders: Vec<PathBuf> = vec![root.into()];
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let path = entry.path();
            if entry
                .file_type()
                .is_ok_and(|kind| visit(&path, kind) && kind.is_dir())
            {
                folders.push(path);
            }
        }
    }
}
