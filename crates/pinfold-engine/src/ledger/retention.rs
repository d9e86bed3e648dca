//! How much of the ledger is kept, and the cursors of exports, which hold records back.

use std::fs;
use std::path::Path;
use std::time::{Duration, SystemTime};

use pinfold_policy::{Amount, Policy};
use serde::Deserialize;

const MAX_FILE: u64 = 8 << 20;
const DAY: Duration = Duration::from_secs(24 * 60 * 60);
/// Files are deleted whole, so each holds only this part of the size and of the time.
const PARTS: u32 = 8;
/// What an export still has to send may take this many times the size.
const BACKLOG: u64 = 4;
/// The folder of the cursors, in the ledger's own.
pub(super) const CURSORS: &str = "exports";

#[derive(Debug, Clone)]
pub(super) struct Retention {
    pub(super) max_size: u64,
    pub(super) keep: Option<Duration>,
}

pub(super) struct KeptFile {
    pub(super) first: u64,
    pub(super) size: u64,
    /// That of its newest record.
    pub(super) age: Duration,
}

impl Default for Retention {
    /// Without a policy, nothing is deleted.
    fn default() -> Self {
        Self {
            max_size: u64::MAX,
            keep: None,
        }
    }
}

impl Retention {
    /// What decides about deleting. It reads the user's file, which is too slow for each record.
    pub(super) fn of_user(policy: &Policy) -> Self {
        policy
            .ledger_retention()
            .map_or(Self::default(), |[max_size, keep]| Self {
                max_size,
                keep: Some(Duration::from_millis(keep)),
            })
    }

    /// What decides about starting a new file.
    pub(super) fn of(policy: &Policy) -> Self {
        Self {
            max_size: policy.amount(Amount::LedgerMaxSize).value,
            keep: policy
                .amount(Amount::LedgerKeep)
                .stated()
                .map(Duration::from_millis),
        }
    }

    fn file_size(&self) -> u64 {
        MAX_FILE.min(self.max_size / u64::from(PARTS))
    }

    /// Whether the next record starts a new file.
    pub(super) fn closes(&self, size: u64, started: impl Fn() -> Option<SystemTime>) -> bool {
        let is_older = |keep: Duration| {
            started()
                .and_then(|time| time.elapsed().ok())
                .is_some_and(|age| age > DAY.min(keep / PARTS))
        };
        size >= self.file_size() || self.keep.is_some_and(is_older)
    }

    /// How many of the closed files go, from the oldest on.
    pub(super) fn expired(&self, files: &[KeptFile], folder: &Path) -> usize {
        let unsent = first_unsent_file(folder);
        let mut size = self.file_size() + files.iter().map(|file| file.size).sum::<u64>();
        for (count, file) in files.iter().enumerate() {
            let is_expired = if unsent.is_some_and(|unsent| file.first >= unsent) {
                size > self.max_size.saturating_mul(BACKLOG)
            } else {
                size > self.max_size || self.keep.is_some_and(|keep| file.age > keep)
            };
            if !is_expired {
                return count;
            }
            size -= file.size;
        }
        files.len()
    }
}

fn first_unsent_file(folder: &Path) -> Option<u64> {
    #[derive(Deserialize)]
    struct Stored {
        position: (u64, u64),
    }
    let cursors = fs::read_dir(folder.join(CURSORS)).ok()?.flatten();
    let read = |cursor: fs::DirEntry| {
        serde_json::from_slice::<Stored>(&fs::read(cursor.path()).ok()?).ok()
    };
    cursors
        .filter_map(read)
        .map(|stored| stored.position.0)
        .min()
}
