//! Reading and verifying the ledger.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{GENESIS, Ledger, LedgerError, Link, MAX_RECORD, read_head};
use crate::flags::Fallible;
use crate::terminal::complain;

/// How far a reader has come: the file, by its first record, and the offset in it.
#[derive(Debug, Default, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Position(u64, u64);

/// The first fault in the chain.
#[derive(Debug, PartialEq)]
pub(crate) struct Damage {
    pub(crate) record: u64,
    pub(crate) cause: &'static str,
    pub(crate) place: Option<(PathBuf, usize)>,
}

/// A chain with no fault in it.
#[derive(Debug)]
pub(crate) struct Chain {
    pub(crate) records: u64,
    /// The hash of the newest record, which vouches for all before it.
    pub(crate) newest: Option<String>,
}

impl Ledger {
    /// Hands each record from `position` on to `each`, with the line that it is stored as.
    pub(crate) fn records(
        &self,
        position: &mut Position,
        mut each: impl FnMut(Value, &[u8]) -> Fallible<()>,
    ) -> Fallible<()> {
        self.read_on(position, |_, line| match serde_json::from_slice(line).ok().filter(Value::is_object) {
            Some(record) => each(record, line),
            None => {
                complain("a record cannot be read: run `pinfold log --verify`");
                Ok(())
            }
        })
    }

    /// Hands each whole line from `position` on to `each`, with its file's first record. A torn last line is left.
    fn read_on<E: From<LedgerError>>(
        &self,
        position: &mut Position,
        mut each: impl FnMut(u64, &[u8]) -> Result<(), E>,
    ) -> Result<(), E> {
        let start = position.0;
        for first in self.firsts().map_err(|error| self.failure(error))?.into_iter().filter(|first| *first >= start) {
            *position = if first == position.0 { *position } else { Position(first, 0) };
            let mut lines = match File::open(self.file(first)) {
                // Rotation has just deleted it.
                Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                opened => BufReader::new(opened.map_err(|error| self.failure(error))?),
            };
            lines.seek(SeekFrom::Start(position.1)).map_err(|error| self.failure(error))?;
            let mut line = Vec::new();
            loop {
                line.clear();
                let size =
                    lines.by_ref().take(MAX_RECORD).read_until(b'\n', &mut line).map_err(|error| self.failure(error))?
                        as u64;
                if line.pop() != Some(b'\n') && size < MAX_RECORD {
                    break;
                }
                position.1 += size;
                each(first, &line)?;
            }
        }
        Ok(())
    }

    /// The chain, or its first fault.
    pub(crate) fn verify(&self) -> Result<Result<Chain, Damage>, LedgerError> {
        let head_file = File::open(self.folder.join("head")).ok();
        head_file.as_ref().map_or(Ok(()), File::lock_shared).map_err(|error| self.failure(error))?;
        let head = head_file.as_ref().and_then(read_head);
        let oldest = head.as_ref().map_or(1, |head| head.oldest);
        let (mut last, mut count, mut damage, mut place) = (None::<Link>, 0, None, (0, 0));
        self.read_on::<LedgerError>(&mut Position::default(), |file, line| {
            place = if place.0 == file { (file, place.1 + 1) } else { (file, 1) };
            let record = last.as_ref().map_or(file.min(oldest), |last| last.seq + 1);
            let link = Link::of(line);
            let cause = match (&link, &last) {
                (None, _) => Some("it does not match its hash"),
                (Some(link), _) if link.head_lost => {
                    Some("the ledger's head was gone when it was written, so records before it may be missing")
                }
                (Some(link), _) if link.seq != record => Some("it is missing or out of order"),
                (Some(link), Some(last)) if link.prev != last.hash => Some("it does not follow from the record before"),
                (Some(link), None) if link.seq == 1 && link.prev != GENESIS => Some("it does not start the chain"),
                (Some(link), _) if head.as_ref().is_some_and(|head| head.seq == link.seq && head.hash != link.hash) => {
                    Some("it is not the record that was written")
                }
                _ => None,
            };
            damage =
                damage.take().or(cause.map(|cause| Damage { record, cause, place: Some((self.file(file), place.1)) }));
            (last, count) = (link, count + 1);
            Ok(())
        })?;
        let newest = last.as_ref().map_or(oldest.saturating_sub(1), |last| last.seq);
        let has_files = !self.firsts().map_err(|error| self.failure(error))?.is_empty();
        let at_end = match head {
            Some(head) if head.seq > newest => Some("it is missing from the end"),
            None if has_files => Some("the ledger's head is gone, so this and later records may be missing"),
            _ => None,
        };
        Ok(match damage.or(at_end.map(|cause| Damage { record: newest + 1, cause, place: None })) {
            Some(damage) => Err(damage),
            None => Ok(Chain { records: count, newest: last.map(|last| last.hash) }),
        })
    }
}
