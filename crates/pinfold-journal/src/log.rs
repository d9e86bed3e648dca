//! The stored form of a step.
//!
//! `log` starts with the format's line and one byte that says whether records are missing. Then
//! come the [`Header`] and the [`Before`] records, and `after` holds the [`After`] records. Each is
//! its length in four bytes and its fields in Postcard's encoding, so the order of fields and
//! variants must not change. A small image follows its record. A writer that is killed may leave
//! half a record, at which a reader stops.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;
use std::time::SystemTime;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::state::{State, Time, now, system_time};

const NAME: &[u8] = b"pinfold journal ";
pub(crate) const FORMAT: &[u8] = b"pinfold journal 1\n";
/// The byte after the format's line. It can be overwritten on a full disk.
pub(crate) const WHOLE: u8 = b'.';
pub(crate) const INCOMPLETE: u8 = b'!';
const MAX_RECORD: u32 = 16 << 20;

/// What a step is.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Header {
    project: OsString,
    pub(crate) time: Time,
    /// The id of its session.
    pub session: Option<String>,
    /// The command line, or what the tool call does.
    pub subject: String,
    /// The number of its decision in the ledger.
    pub record: Option<u64>,
    /// What made its changes.
    pub kind: Kind,
}

/// What made a step's changes.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Kind {
    /// A confined command.
    Command,
    /// A call of a file tool.
    FileTool,
    /// An undo.
    Undo {
        /// The steps that it takes back.
        steps: Vec<u64>,
        /// The paths that it is limited to.
        paths: Vec<OsString>,
        /// It also replaces what has changed since.
        is_forced: bool,
    },
    /// A command whose changes nobody saw, and why not.
    NotJournalled(String),
}

impl Header {
    /// A step that starts now, in no session and with no record.
    pub fn new(project: &Path, subject: String, kind: Kind) -> Self {
        Self {
            project: project.into(),
            time: now(),
            session: None,
            subject,
            record: None,
            kind,
        }
    }

    /// The project's real path.
    pub fn project(&self) -> &Path {
        self.project.as_ref()
    }

    /// When it started.
    pub fn time(&self) -> SystemTime {
        system_time(self.time)
    }
}

/// Where a file's content is kept.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum Image {
    /// It needs none: it is no file, or the change leaves its content alone.
    None,
    /// It stays at the start of the file, which is open only for appending.
    Prefix,
    /// It follows the record.
    Inline,
    /// It is the step's file of this number.
    Copy(u32),
    /// As `Copy`, but the file itself was linked there. If that name is gone, the file was not
    /// removed after all.
    Link(u32),
    /// There was no room for it, or it could not be read.
    Lost,
}

/// A path that is about to change.
#[derive(Serialize, Deserialize)]
pub(crate) struct Before {
    pub(crate) path: OsString,
    pub(crate) time: Time,
    pub(crate) state: State,
    pub(crate) image: Image,
}

impl Before {
    /// How many bytes follow the record.
    pub(crate) fn inline_size(&self) -> u64 {
        match (self.image, &self.state) {
            (Image::Inline, State::File(file)) => file.size,
            _ => 0,
        }
    }
}

/// What a path held when the step was done with it.
#[derive(Serialize, Deserialize)]
pub(crate) struct After {
    pub(crate) path: OsString,
    pub(crate) time: Time,
    pub(crate) state: State,
    /// It is a file with the content that the path had before.
    pub(crate) has_same_content: bool,
}

pub(crate) fn encode(record: &impl Serialize, bytes: &mut Vec<u8>) -> io::Result<()> {
    let start = bytes.len();
    bytes.extend([0; 4]);
    postcard::to_io(record, &mut *bytes).map_err(io::Error::other)?;
    let size = (bytes.len() - start - 4) as u32;
    bytes[start..start + 4].copy_from_slice(&size.to_le_bytes());
    Ok(())
}

pub(crate) fn encode_start(header: &Header, mark: u8) -> io::Result<Vec<u8>> {
    let mut bytes = [FORMAT, &[mark]].concat();
    encode(header, &mut bytes)?;
    Ok(bytes)
}

pub(crate) struct Reader {
    file: BufReader<File>,
    size: u64,
    /// Where the last whole record ends.
    pub(crate) end: u64,
    buffer: Vec<u8>,
}

impl Reader {
    pub(crate) fn open(path: &Path) -> io::Result<Self> {
        let file = File::open(path)?;
        Ok(Self {
            size: file.metadata()?.len(),
            file: BufReader::new(file),
            end: 0,
            buffer: Vec::new(),
        })
    }

    /// The header of a log, and whether the log is whole. `None` if its writer never got that far.
    pub(crate) fn start(&mut self) -> io::Result<Option<(Header, bool)>> {
        let mut start = [0; FORMAT.len() + 1];
        if self.file.read_exact(&mut start).is_err() || !start.starts_with(NAME) {
            return Ok(None);
        }
        if !start.starts_with(FORMAT) {
            return Err(io::Error::other(
                "it was written by a later version of Pinfold",
            ));
        }
        self.end = start.len() as u64;
        Ok(self
            .record()
            .map(|header| (header, start.ends_with(&[WHOLE]))))
    }

    pub(crate) fn record<T: DeserializeOwned>(&mut self) -> Option<T> {
        let mut size = [0; 4];
        self.file.read_exact(&mut size).ok()?;
        let size = Some(u32::from_le_bytes(size)).filter(|size| *size <= MAX_RECORD)?;
        self.buffer.resize(size as usize, 0);
        self.file.read_exact(&mut self.buffer).ok()?;
        let record = postcard::from_bytes(&self.buffer).ok()?;
        self.end += 4 + u64::from(size);
        Some(record)
    }

    /// The next record of a log, and the offset at which its inline image would start.
    pub(crate) fn before(&mut self) -> Option<(Before, u64)> {
        let start = self.end;
        let record: Before = self.record()?;
        let (offset, size) = (self.end, record.inline_size());
        if offset + size > self.size || self.file.seek_relative(size as i64).is_err() {
            self.end = start;
            return None;
        }
        self.end += size;
        Some((record, offset))
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    /// Postcard stores positions and no names, so reordering a field or a variant would go unnoticed.
    #[test]
    fn records_of_version_1_read_as_they_were_written() {
        let read = |bytes: &[u8]| {
            postcard::from_bytes::<Before>(bytes)
                .map(|record| format!("{:?} {:?}", record.state, record.image))
                .unwrap()
        };
        let id = "id: FileId { device: 1, inode: 2, born: 3 }";
        for (rest, expected) in [
            (&b"\0\0"[..], "Absent None".into()),
            (
                b"\x01\x01\x02\x06\x07\x08\x12\x01\x01\x05\x02",
                format!(
                    "File(FileState {{ {id}, mode: 7, size: 8, modified: 9, has_other_names: true, digest: Some(5) }}) Inline"
                ),
            ),
            (
                b"\x02\x01\x02\x06\x07\x01",
                format!("Folder {{ {id}, mode: 7 }} Prefix"),
            ),
            (
                b"\x03\x01\x02\x06\0\x01b\x03\x04",
                format!("Link {{ {id}, target: \"b\" }} Copy(4)"),
            ),
            (b"\x04\x07\x04\x04", "Pipe { mode: 7 } Link(4)".into()),
            (b"\x05\x05", "Special Lost".into()),
            (b"\x06\x01\0", "Rebuilt { existed: true } None".into()),
            (b"\x07\0", "Unknown None".into()),
        ] {
            assert_eq!(read(&[b"\0\x01a\x02", rest].concat()), expected);
        }
        let header: Header =
            postcard::from_bytes(b"\0\x01p\x02\x01\x01s\x01c\x01\x07\x02\x01\x03\0\x01").unwrap();
        let undo = Kind::Undo {
            steps: vec![3],
            paths: Vec::new(),
            is_forced: true,
        };
        assert_eq!(
            (
                header.project(),
                header.session.as_deref(),
                &*header.subject,
                header.record,
                &header.kind
            ),
            ("p".as_ref(), Some("s"), "c", Some(7), &undo)
        );
    }
}
