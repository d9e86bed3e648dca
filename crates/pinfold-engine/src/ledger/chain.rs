//! Appending to the chain, and rotating its files.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use pinfold_policy::sources::{create_private_folder, private_file};
use pinfold_policy::{HostContext, hash_of};
use serde::{Deserialize, Serialize};

use super::retention::{KeptFile, Retention};

const VERSION: u32 = 1;
/// What the first record names as the one before it.
pub(super) const GENESIS: &str = "genesis";
const HASH_FIELD: &str = ",\"hash\":\"";
/// `head` is overwritten in place with one small write, which a kill cannot tear.
const HEAD_SIZE: usize = 256;
/// Above any record, whose fields are cut to size.
pub(super) const MAX_RECORD: u64 = 1 << 20;

/// Why the ledger, or one of its records, cannot be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LedgerError {
    /// Its folder or one of its files cannot be read or written.
    #[error("the ledger in {} cannot be used: {}", .0.display(), .1)]
    Io(PathBuf, io::Error),
    /// One line is not a record. Those after it can still be read.
    #[error("a record cannot be read: run `pinfold log --verify`")]
    Unreadable,
}

/// The record of every decision, answer and block of this user, in all projects.
#[derive(Debug, Clone)]
pub struct Ledger {
    pub(super) folder: PathBuf,
    pub(super) retention: Retention,
}

/// Where the chain stands.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Head {
    version: u32,
    pub(super) seq: u64,
    pub(super) hash: String,
    /// The first record of the file that is being written.
    current: u64,
    /// The first record that rotation has left.
    pub(super) oldest: u64,
}

/// The fields that chain a record.
#[derive(Deserialize)]
pub(super) struct Link {
    pub(super) seq: u64,
    pub(super) prev: String,
    pub(super) hash: String,
    /// The head was gone when this record was written, so the records before it may have been cut
    /// short.
    #[serde(default)]
    pub(super) head_lost: bool,
}

impl Link {
    /// The link of a line, if the line is what its hash says.
    pub(super) fn of(line: &[u8]) -> Option<Self> {
        let link: Self = serde_json::from_slice(line).ok()?;
        let hashed = line.strip_suffix(format!("{HASH_FIELD}{}\"}}", link.hash).as_bytes())?;
        (hash_of(hashed) == link.hash).then_some(link)
    }
}

impl Ledger {
    #[doc(hidden)]
    pub fn of(context: &HostContext) -> Self {
        Self {
            folder: context.state_folder().join("ledger"),
            retention: Retention::default(),
        }
    }

    pub(super) fn failure(&self, error: io::Error) -> LedgerError {
        LedgerError::Io(self.folder.clone(), error)
    }

    pub(super) fn file(&self, first: u64) -> PathBuf {
        self.folder.join(format!("{first:012}.jsonl"))
    }

    /// The first record of each file, in order.
    pub(super) fn firsts(&self) -> io::Result<Vec<u64>> {
        let entries = match fs::read_dir(&self.folder) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries?,
        };
        let mut firsts: Vec<u64> = entries
            .filter_map(|entry| {
                entry
                    .ok()?
                    .file_name()
                    .to_str()?
                    .strip_suffix(".jsonl")?
                    .parse()
                    .ok()
            })
            .collect();
        firsts.sort_unstable();
        Ok(firsts)
    }

    /// Appends records, and returns the number of the first.
    pub(super) fn append(
        &self,
        records: &[serde_json::Value],
        expiry: &dyn Fn() -> Retention,
    ) -> Result<u64, LedgerError> {
        self.append_locked(records, expiry)
            .map_err(|error| self.failure(error))
    }

    fn append_locked(
        &self,
        records: &[serde_json::Value],
        expiry: &dyn Fn() -> Retention,
    ) -> io::Result<u64> {
        // Not for appending, since Windows would then refuse to cut off a torn line.
        let open = |path: &Path| {
            private_file()
                .read(true)
                .write(true)
                .create(true)
                .open(path)
        };
        let head_path = self.folder.join("head");
        let head_file = open(&head_path).or_else(|_| {
            create_private_folder(&self.folder)?;
            open(&head_path)
        })?;
        head_file.lock()?;
        let mut head_lost = false;
        let mut head = match read_head(&head_file) {
            Some(head) if head.version > VERSION => {
                return Err(io::Error::other(
                    "it was written by a later version of Pinfold",
                ));
            }
            Some(head) => head,
            None => {
                let firsts = self.firsts()?;
                head_lost = !firsts.is_empty();
                let head = Head {
                    version: VERSION,
                    seq: 0,
                    hash: GENESIS.into(),
                    current: *firsts.last().unwrap_or(&1),
                    oldest: *firsts.first().unwrap_or(&1),
                };
                // A new ledger has its head before its first file, so that files without a head
                // always mean damage.
                if !head_lost {
                    write_head(&head_file, &head)?;
                }
                head
            }
        };
        let mut file = open(&self.file(head.current))?;
        let size = catch_up(&file, &mut head)?;
        if size > 0 && self.retention.closes(size, || first_time(&file)) {
            self.rotate(&head_file, &mut head, &expiry())?;
            file = open(&self.file(head.current))?;
        }
        let first = head.seq + 1;
        let mut lines = String::new();
        for record in records {
            head.seq += 1;
            let time = humantime::format_rfc3339_millis(std::time::SystemTime::now());
            let mut fields = record.to_string();
            if std::mem::take(&mut head_lost) {
                fields = fields.replacen('{', r#"{"head_lost":true,"#, 1);
            }
            let hashed = format!(
                r#"{{"version":{VERSION},"seq":{},"time":"{time}",{},"prev":"{}""#,
                head.seq,
                &fields[1..fields.len() - 1],
                head.hash
            );
            head.hash = hash_of(hashed.as_bytes());
            lines += &format!("{hashed}{HASH_FIELD}{}\"}}\n", head.hash);
        }
        file.seek(SeekFrom::End(0))?;
        file.write_all(lines.as_bytes())?;
        write_head(&head_file, &head)?;
        Ok(first)
    }

    /// The head is written first, so that a kill at any point leaves a ledger that verifies.
    fn rotate(&self, head_file: &File, head: &mut Head, expiry: &Retention) -> io::Result<()> {
        let firsts = self.firsts()?;
        let describe = |first: &u64| {
            let found = self.file(*first).metadata()?;
            Ok(KeptFile {
                first: *first,
                size: found.len(),
                age: found.modified()?.elapsed().unwrap_or_default(),
            })
        };
        let files = firsts
            .iter()
            .map(describe)
            .collect::<io::Result<Vec<_>>>()?;
        let (dropped, kept) = firsts.split_at(expiry.expired(&files, &self.folder));
        head.current = head.seq + 1;
        head.oldest = if dropped.is_empty() {
            head.oldest
        } else {
            *kept.first().unwrap_or(&head.current)
        };
        write_head(head_file, head)?;
        dropped
            .iter()
            .try_for_each(|first| fs::remove_file(self.file(*first)))
    }
}

/// When the file's first record was written.
fn first_time(file: &File) -> Option<std::time::SystemTime> {
    let mut start = [0; 96];
    read_at(file, &mut start, 0).ok()?;
    let start = String::from_utf8_lossy(&start);
    humantime::parse_rfc3339(start.split_once(r#""time":""#)?.1.split_once('"')?.0).ok()
}

pub(super) fn read_head(file: &File) -> Option<Head> {
    let mut bytes = [0; HEAD_SIZE];
    read_at(file, &mut bytes, 0).ok()?;
    serde_json::from_slice(&bytes).ok()
}

fn read_at(mut file: &File, bytes: &mut [u8], offset: u64) -> io::Result<()> {
    file.seek(SeekFrom::Start(offset))?;
    file.read_exact(bytes)
}

fn write_head(mut file: &File, head: &Head) -> io::Result<()> {
    file.rewind()?;
    file.write_all(format!("{:<1$}\n", serde_json::to_string(head)?, HEAD_SIZE - 1).as_bytes())
}

/// After a writer was killed: drops its torn line, and adopts a record that it did not get to name
/// in the head. Returns the file's size.
fn catch_up(file: &File, head: &mut Head) -> io::Result<u64> {
    let size = file.metadata()?.len();
    let tail = |length: u64| {
        let mut bytes = vec![0; length.min(size) as usize];
        read_at(file, &mut bytes, size - length.min(size)).map(|()| bytes)
    };
    let expected = format!("{}\"}}\n", head.hash);
    if size == 0 || tail(expected.len() as u64)? == expected.as_bytes() {
        return Ok(size);
    }
    let tail = tail(2 * MAX_RECORD)?;
    let whole = tail
        .iter()
        .rposition(|&byte| byte == b'\n')
        .map_or(0, |end| end + 1);
    let size = size - (tail.len() - whole) as u64;
    file.set_len(size)?;
    if let Some(link) = tail[..whole]
        .rsplit(|&byte| byte == b'\n')
        .nth(1)
        .and_then(Link::of)
        .filter(|link| link.seq > head.seq)
    {
        (head.seq, head.hash) = (link.seq, link.hash);
    }
    Ok(size)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn ledger(folder: &Path, max_size: u64, keep: Option<Duration>) -> Ledger {
        Ledger {
            folder: folder.into(),
            retention: Retention { max_size, keep },
        }
    }

    fn append(ledger: &Ledger) -> u64 {
        ledger
            .append(&[serde_json::json!({"event": "test"})], &|| {
                ledger.retention.clone()
            })
            .unwrap()
    }

    #[test]
    fn rotation_bounds_the_size_and_the_chain_still_verifies() {
        let folder = tempfile::tempdir().unwrap();
        let ledger = ledger(folder.path(), 8000, None);
        (1..=200).for_each(|seq| assert_eq!(append(&ledger), seq));
        let firsts = ledger.firsts().unwrap();
        let size: u64 = firsts
            .iter()
            .map(|first| ledger.file(*first).metadata().unwrap().len())
            .sum();
        assert!((5000..=8300).contains(&size), "{size}");
        assert_eq!(ledger.verify().unwrap().unwrap().records, 201 - firsts[0]);
        fs::remove_file(ledger.file(firsts[0])).unwrap();
        assert_eq!(ledger.verify().unwrap().unwrap_err().record, firsts[0]);
    }

    #[test]
    fn old_records_go_although_their_file_is_far_from_full() {
        let folder = tempfile::tempdir().unwrap();
        for (keep, records) in [(3_600_000, 1), (3_600_000, 2), (1, 1)] {
            std::thread::sleep(Duration::from_millis(20));
            let ledger = ledger(folder.path(), 1 << 30, Some(Duration::from_millis(keep)));
            append(&ledger);
            assert_eq!(ledger.verify().unwrap().unwrap().records, records);
        }
    }
}
