//! The records of operations, and of the projects that are enrolled.
//!
//! The process that runs an operation holds a lock. A record that says "running" while nobody holds
//! that lock was interrupted, and is never resumed.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::path::PathBuf;
use std::time::SystemTime;

use pinfold_engine::exec::within;
use pinfold_engine::state::{Records, random_id};
use pinfold_policy::sources::create_private_folder;
use pinfold_policy::{HostContext, hash_of};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::error::{OperationError, Result};

/// How many operations of a project keep their record, log and scratch folder.
const MAX_KEPT: usize = 10;
/// How long an operation's processes may take to end.
const EXIT_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(5);

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum State {
    Running,
    Succeeded,
    Failed,
    TimedOut,
    Cancelled,
    Interrupted,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Entry {
    pub(crate) id: String,
    pub(crate) operation: String,
    pub(crate) choices: BTreeMap<String, String>,
    pub(crate) via: String,
    pub(crate) started: String,
    pub(crate) state: State,
    pub(crate) scratch: PathBuf,
    /// What it found or made.
    pub(crate) result: Value,
    pub(crate) cause: Option<String>,
}

impl Entry {
    pub(crate) fn summary(&self) -> String {
        let Self {
            id,
            operation,
            started,
            state,
            cause,
            ..
        } = self;
        let state = serde_json::json!(state);
        let cause = cause
            .as_ref()
            .map(|cause| format!(": {cause}"))
            .unwrap_or_default();
        format!(
            "{id}  {started}  {operation} {}{cause}",
            state.as_str().unwrap_or_default()
        )
    }
}

/// The operation records of one project.
pub(crate) struct Journal(Records);

/// The project's lock and the operation's own, held while it runs.
pub(super) struct RunLocks {
    _locks: [File; 2],
}

#[derive(Serialize, Deserialize)]
struct Marker {}

fn is_locked(path: PathBuf) -> bool {
    File::open(path).is_ok_and(|file| file.try_lock_shared().is_err())
}

impl Journal {
    pub(crate) fn of(context: &HostContext) -> Self {
        let project = hash_of(context.project.as_os_str().as_encoded_bytes());
        Self(Records::of(
            context,
            &format!("operations/{}", &project[..32]),
        ))
    }

    pub(crate) fn is_enrolled(&self) -> bool {
        matches!(self.0.read("enrolled"), Ok(Some(Marker {})))
    }

    pub(crate) fn enroll(&self, is_wanted: bool) -> io::Result<()> {
        match is_wanted {
            true => self.0.replace("enrolled", &Marker {}),
            false if self.is_enrolled() => fs::remove_file(self.0.path("enrolled")),
            false => Ok(()),
        }
    }

    /// The operation's own `part`: its `log`, `scratch`, the `epoch` that its runner locks, or the
    /// `tree` that its processes do.
    pub(crate) fn path(&self, id: &str, part: &str) -> PathBuf {
        self.0.path(&format!("{id}.{part}"))
    }

    pub(super) fn open(&self, id: &str, part: &str) -> io::Result<File> {
        self.0.open(&format!("{id}.{part}"))
    }

    /// An operation's processes hold a shared lock, so an exclusive lock fails while any of them
    /// lives.
    fn has_live_processes(&self, id: &str) -> bool {
        File::open(self.path(id, "tree")).is_ok_and(|tree| tree.try_lock().is_err())
    }

    fn read(&self, id: &str) -> Option<Entry> {
        // The lock is looked at first, since a runner lets go only after it has written how it
        // ended.
        let is_held = is_locked(self.path(id, "epoch"));
        let mut entry: Entry = self.0.read(&format!("{id}.json")).ok()??;
        if entry.state == State::Running && !is_held {
            let cause = "Pinfold ended while it ran. It may have done part of its work, and is not run again.";
            (entry.state, entry.cause) = (State::Interrupted, Some(cause.into()));
        }
        Some(entry)
    }

    /// The newest first.
    pub(crate) fn entries(&self) -> Vec<Entry> {
        let mut entries: Vec<Entry> = self
            .0
            .list()
            .iter()
            .filter_map(|(_, name)| self.read(name.strip_suffix(".json")?))
            .collect();
        entries.sort_by(|one, other| other.started.cmp(&one.started));
        entries
    }

    pub(crate) fn find(&self, id: &str) -> Result<Entry> {
        let found = self
            .entries()
            .into_iter()
            .find(|entry| entry.id == id.trim());
        found.ok_or_else(|| OperationError::UnknownId(id.into()))
    }

    pub(super) fn write(&self, entry: &Entry) -> io::Result<()> {
        self.0.replace(&format!("{}.json", entry.id), entry)
    }

    /// Opens an operation, unless another of the project's may still be at work.
    pub(super) fn begin(
        &self,
        operation: &str,
        choices: BTreeMap<String, String>,
        via: &str,
    ) -> Result<(Entry, RunLocks)> {
        let turn = self.0.open("turn")?;
        turn.try_lock()
            .map_err(|_| OperationError::AlreadyRunning)?;
        for (rank, earlier) in self.entries().iter().enumerate() {
            let id = &earlier.id;
            if earlier.state == State::Interrupted
                && !within(EXIT_TIMEOUT, || !self.has_live_processes(id))
            {
                return Err(OperationError::ProcessesRemain(id.clone()));
            }
            if rank + 1 >= MAX_KEPT {
                let _ = fs::remove_dir_all(self.path(id, "scratch"));
                for part in ["log", "epoch", "tree", "cancel", "json"] {
                    let _ = fs::remove_file(self.path(id, part));
                }
            }
        }
        let id = random_id::<6>()?;
        let (epoch, scratch) = (self.open(&id, "epoch")?, self.path(&id, "scratch"));
        epoch.lock()?;
        create_private_folder(&scratch)?;
        let (operation, via) = (operation.into(), via.into());
        let started = humantime::format_rfc3339_millis(SystemTime::now()).to_string();
        let entry = Entry {
            id,
            operation,
            choices,
            via,
            started,
            state: State::Running,
            scratch,
            result: Value::Null,
            cause: None,
        };
        self.write(&entry)?;
        Ok((
            entry,
            RunLocks {
                _locks: [turn, epoch],
            },
        ))
    }

    /// Has the runner end an operation, and waits for that. An interrupted one stops holding up the
    /// next.
    pub(crate) fn cancel(&self, id: &str) -> Result<Entry> {
        let Entry { id, state, .. } = self.find(id)?;
        match state {
            State::Running => self.0.replace(&format!("{id}.cancel"), &Marker {})?,
            State::Interrupted => _ = fs::remove_file(self.path(&id, "tree")),
            _ => {}
        }
        within(3 * EXIT_TIMEOUT, || !is_locked(self.path(&id, "epoch")));
        self.find(&id)
    }

    /// What the last `run` of this family started, for its `stop`.
    pub(super) fn launched(&self, family: &str) -> io::Result<Option<Launched>> {
        self.0.read(&format!("{family}-app"))
    }

    pub(super) fn set_launched(&self, family: &str, app: Option<&Launched>) -> io::Result<()> {
        let name = format!("{family}-app");
        self.0.remove(&name);
        app.map_or(Ok(()), |app| self.0.replace(&name, app))
    }
}

/// An app on a device.
#[derive(Serialize, Deserialize)]
pub(super) struct Launched {
    pub(super) device: String,
    /// Its identifier; on this machine, its executable.
    pub(super) app: String,
    pub(super) process: Option<u32>,
}
