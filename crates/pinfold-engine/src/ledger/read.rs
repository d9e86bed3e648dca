//! Reading and verifying the ledger.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::chain::{GENESIS, Head, Ledger, LedgerError, Link, MAX_RECORD, read_head};
use super::record::Record;

/// How far a reader has come: the file, by its first record, and the offset in it.
#[derive(Debug, Default, Clone, Copy, Serialize, Deserialize)]
pub struct Position(u64, u64);

/// A chain with no fault in it.
#[derive(Debug)]
#[non_exhaustive]
pub struct Chain {
    /// How many records it has.
    pub records: u64,
    /// The hash of the newest record, which vouches for all before it.
    pub newest: Option<String>,
}

/// The first fault in the chain.
#[derive(Debug)]
#[non_exhaustive]
pub struct Damage {
    /// The number of the record.
    pub record: u64,
    /// What is wrong with it.
    pub cause: &'static str,
    /// Its file and line, unless it is missing from the end.
    pub place: Option<(PathBuf, usize)>,
}

/// The ledger's records, the oldest first.
#[derive(Debug)]
pub struct Records {
    ledger: Ledger,
    position: Position,
    file: Option<BufReader<File>>,
    /// The files that are still to be opened, the next one last.
    later: Vec<u64>,
}

impl Records {
    /// Where [`Ledger::records_from`] would go on.
    pub fn position(&self) -> Position {
        self.position
    }

    /// The same records, without the lines that cannot be read.
    pub fn readable(&mut self) -> impl Iterator<Item = Result<Record, LedgerError>> {
        self.filter(|record| !matches!(record, Err(LedgerError::Unreadable)))
    }

    /// The next whole line. A torn last line is left for later.
    fn next_line(&mut self) -> io::Result<Option<Vec<u8>>> {
        loop {
            if let Some(file) = &mut self.file {
                let mut line = Vec::new();
                let size = file.take(MAX_RECORD).read_until(b'\n', &mut line)? as u64;
                if line.pop() == Some(b'\n') || size == MAX_RECORD {
                    self.position.1 += size;
                    return Ok(Some(line));
                }
            }
            self.file = None;
            let Some(first) = self.later.pop() else {
                return Ok(None);
            };
            if first != self.position.0 {
                self.position = Position(first, 0);
            }
            match File::open(self.ledger.file(first)) {
                // Rotation has just deleted it.
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                opened => {
                    _ = self
                        .file
                        .insert(BufReader::new(opened?))
                        .seek(SeekFrom::Start(self.position.1))?
                }
            }
        }
    }
}

impl Iterator for Records {
    type Item = Result<Record, LedgerError>;

    fn next(&mut self) -> Option<Self::Item> {
        let json = match self.next_line() {
            Ok(line) => String::from_utf8_lossy(&line?).into_owned(),
            Err(error) => {
                self.file = None;
                return Some(Err(self.ledger.failure(error)));
            }
        };
        Some(
            serde_json::from_str(&json)
                .map(|record| Record { json, ..record })
                .map_err(|_| LedgerError::Unreadable),
        )
    }
}

/// What is wrong with the line that should be record `seq`, if anything is.
fn fault(
    link: Option<&Link>,
    seq: u64,
    before: Option<&Link>,
    head: Option<&Head>,
) -> Option<&'static str> {
    let Some(link) = link else {
        return Some("it does not match its hash");
    };
    if link.head_lost {
        Some("the ledger's head was gone when it was written, so records before it may be missing")
    } else if link.seq != seq {
        Some("it is missing or out of order")
    } else if before.is_some_and(|before| link.prev != before.hash) {
        Some("it does not follow from the record before")
    } else if seq == 1 && link.prev != GENESIS {
        Some("it does not start the chain")
    } else if head.is_some_and(|head| head.seq == seq && head.hash != link.hash) {
        Some("it is not the record that was written")
    } else {
        None
    }
}

impl Ledger {
    /// Every record that is kept.
    pub fn records(&self) -> Result<Records, LedgerError> {
        self.records_from(Position::default())
    }

    /// The position after the newest record.
    #[doc(hidden)]
    pub fn end(&self) -> Position {
        let newest = self.firsts().unwrap_or_default().pop().unwrap_or_default();
        Position(
            newest,
            self.file(newest).metadata().map_or(0, |found| found.len()),
        )
    }

    /// Whether the record that ends at this position has this hash.
    pub(super) fn has_before(&self, Position(first, offset): Position, hash: &str) -> bool {
        let expected = format!("{hash}\"}}\n");
        let mut found = vec![0; expected.len()];
        let read = File::open(self.file(first)).and_then(|mut file| {
            file.seek(SeekFrom::Start(offset.saturating_sub(found.len() as u64)))?;
            file.read_exact(&mut found)
        });
        read.is_ok() && found == expected.as_bytes()
    }

    /// The records that have been written since a reader stopped.
    pub fn records_from(&self, position: Position) -> Result<Records, LedgerError> {
        let firsts = self.firsts().map_err(|error| self.failure(error))?;
        let later = firsts
            .into_iter()
            .rev()
            .filter(|first| *first >= position.0)
            .collect();
        Ok(Records {
            ledger: self.clone(),
            position,
            file: None,
            later,
        })
    }

    /// Checks every hash. The chain has no key, so one that was rewritten together with its head
    /// passes.
    pub fn verify(&self) -> Result<Result<Chain, Damage>, LedgerError> {
        let head_file = File::open(self.folder.join("head")).ok();
        if let Some(file) = &head_file {
            file.lock_shared().map_err(|error| self.failure(error))?;
        }
        let head = head_file.as_ref().and_then(read_head);
        let oldest = head.as_ref().map_or(1, |head| head.oldest);
        let mut lines = self.records()?;
        let has_files = !lines.later.is_empty();
        let (mut last, mut records, mut place) = (None::<Link>, 0, (0, 0));
        while let Some(line) = lines.next_line().map_err(|error| self.failure(error))? {
            let file = lines.position.0;
            place = if place.0 == file {
                (file, place.1 + 1)
            } else {
                (file, 1)
            };
            let (record, link) = (
                last.as_ref().map_or(file.min(oldest), |last| last.seq + 1),
                Link::of(&line),
            );
            if let Some(cause) = fault(link.as_ref(), record, last.as_ref(), head.as_ref()) {
                return Ok(Err(Damage {
                    record,
                    cause,
                    place: Some((self.file(file), place.1)),
                }));
            }
            (last, records) = (link, records + 1);
        }
        let newest = last
            .as_ref()
            .map_or(oldest.saturating_sub(1), |last| last.seq);
        let cause = match head {
            Some(head) if head.seq > newest => "it is missing from the end",
            None if has_files => {
                "the ledger's head is gone, so this and later records may be missing"
            }
            _ => {
                return Ok(Ok(Chain {
                    records,
                    newest: last.map(|last| last.hash),
                }));
            }
        };
        Ok(Err(Damage {
            record: newest + 1,
            cause,
            place: None,
        }))
    }
}
