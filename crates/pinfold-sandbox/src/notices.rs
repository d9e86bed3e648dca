//! What Pinfold's processes tell the outer ring of an agent's run, by way of a file that no confined
//! process can reach. A hook writes there before it answers, so the gate never hears of a call
//! first.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use pinfold_policy::{Access, stored_path};
use serde::{Deserialize, Serialize};

/// Not every client tells when its call is over, and some put a prompt of their own before it.
const LIFE: Duration = Duration::from_secs(300);

/// One line of that file.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Notice {
    /// A file tool may use this real path. Reading a folder includes what no rule covers in it.
    Path(#[serde(with = "stored_path")] PathBuf, Access),
    /// A fetch tool may connect to this host.
    Host(String, u16),
    /// A browser is about to come back to this port with a login.
    Port(u16),
    /// The next changes are those of this call, which has this number in the ledger.
    Step(String, Option<u64>),
    /// A ring has connected to this `host:port`.
    Reached(String),
    /// This line has hit this limit.
    Limit(String, crate::Limit),
}

/// Adds notices to the file at `path`, in one write.
pub fn post(path: &Path, notices: &[Notice]) -> io::Result<()> {
    let mut lines = Vec::new();
    for notice in notices {
        serde_json::to_writer(&mut lines, &(SystemTime::now(), notice))?;
        lines.push(b'\n');
    }
    File::options().append(true).open(path)?.write_all(&lines)
}

/// Every notice in the file at `path`.
pub fn all(path: &Path) -> io::Result<impl Iterator<Item = Notice> + use<>> {
    let lines = BufReader::new(File::open(path)?)
        .lines()
        .map_while(Result::ok);
    Ok(lines.filter_map(|line| Some(serde_json::from_str::<(SystemTime, Notice)>(&line).ok()?.1)))
}

/// A reader of the file. A forked copy reads on by itself.
pub struct Notices {
    pub(crate) file: File,
    known: Mutex<Known>,
}

#[derive(Default)]
pub(crate) struct Known {
    offset: u64,
    widenings: Vec<(SystemTime, Notice)>,
    pub(crate) step: Option<(String, Option<u64>)>,
}

impl Notices {
    /// Reads this file from its start.
    pub fn of(file: File) -> Self {
        Self {
            file,
            known: Mutex::default(),
        }
    }

    pub(crate) fn read(&self) -> MutexGuard<'_, Known> {
        use std::os::unix::fs::FileExt;
        let mut known = self.known.lock().unwrap_or_else(PoisonError::into_inner);
        let size = self.file.metadata().map_or(0, |found| found.len());
        let mut bytes = vec![0; size.saturating_sub(known.offset) as usize];
        if self.file.read_exact_at(&mut bytes, known.offset).is_ok() {
            for line in bytes
                .split_inclusive(|byte| *byte == b'\n')
                .filter(|line| line.ends_with(b"\n"))
            {
                known.offset += line.len() as u64;
                match serde_json::from_slice(line) {
                    Ok((_, Notice::Step(subject, record))) => known.step = Some((subject, record)),
                    Ok((_, Notice::Reached(_) | Notice::Limit(..))) | Err(_) => {}
                    Ok(widening) => known.widenings.push(widening),
                }
            }
        }
        known
            .widenings
            .retain(|(time, _)| time.elapsed().unwrap_or_default() < LIFE);
        known
    }

    pub(crate) fn opens_host(&self, host: &str, port: u16) -> bool {
        self.read()
            .widenings()
            .any(|notice| *notice == Notice::Host(host.into(), port))
    }
}

impl Known {
    pub(crate) fn widenings(&self) -> impl Iterator<Item = &Notice> {
        self.widenings.iter().map(|(_, notice)| notice)
    }
}
