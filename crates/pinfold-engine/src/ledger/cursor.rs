//! How far an export has come. While its cursor is there, later records are not rotated away.

use std::fs::File;
use std::io;

use pinfold_policy::{HostContext, hash_of};
use serde::{Deserialize, Serialize};

use super::chain::{Ledger, Link, read_head};
use super::read::Position;
use super::record::Record;
use super::retention::CURSORS;
use crate::state::Records;

/// These names are a stored format.
#[derive(Default, Serialize, Deserialize)]
struct Stored {
    position: Position,
    /// The number and the hash of the last record that was sent.
    seq: u64,
    hash: String,
}

/// Only one process has a destination's cursor at a time.
pub struct Cursor {
    records: Records,
    name: String,
    stored: Stored,
    is_new: bool,
    _lock: File,
}

fn oldest(ledger: &Ledger) -> u64 {
    let head = File::open(ledger.folder.join("head")).ok();
    head.as_ref()
        .and_then(read_head)
        .map_or(1, |head| head.oldest)
}

impl Cursor {
    /// A new cursor starts at the oldest record.
    pub fn take(context: &HostContext, destination: &str) -> io::Result<Self> {
        let (records, name) = (
            Records::of(context, &format!("ledger/{CURSORS}")),
            hash_of(destination.as_bytes()),
        );
        let lock = records.open(&format!("{name}.lock"))?;
        lock.try_lock()
            .map_err(|_| io::Error::other("another export to this address is running"))?;
        let before_oldest = || Stored {
            seq: oldest(&Ledger::of(context)).saturating_sub(1),
            ..Stored::default()
        };
        let found = records.read(&name)?;
        let (is_new, stored) = (found.is_none(), found.unwrap_or_else(before_oldest));
        records.replace(&name, &stored)?;
        Ok(Self {
            records,
            name,
            stored,
            is_new,
            _lock: lock,
        })
    }

    /// Where to read on. If the ledger has been removed and begun anew, that is its start.
    pub fn position(&mut self, ledger: &Ledger) -> Position {
        let Stored {
            position,
            seq,
            hash,
        } = &self.stored;
        if !hash.is_empty() && oldest(ledger) <= *seq && !ledger.has_before(*position, hash) {
            self.stored = Stored::default();
        }
        self.stored.position
    }

    /// How many records were deleted between the last that was sent and this one.
    pub fn missing_before(&self, next: &Record) -> u64 {
        next.seq.saturating_sub(self.stored.seq + 1)
    }

    /// Notes that all up to this record, which ends at `position`, has arrived.
    pub fn advance(&mut self, last: &Record, position: Position) -> io::Result<()> {
        let hash = serde_json::from_str::<Link>(last.json())
            .map(|link| link.hash)
            .unwrap_or_default();
        self.stored = Stored {
            position,
            seq: last.seq,
            hash,
        };
        self.records.replace(&self.name, &self.stored)
    }

    /// Ends the export, so that it holds no records back. Tells whether there was one.
    pub fn forget(self) -> bool {
        self.records.remove(&self.name) && !self.is_new
    }
}
