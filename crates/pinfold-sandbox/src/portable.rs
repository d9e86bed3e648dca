//! Sessions and the layout where there are no namespaces. A session is then a file among Pinfold's
//! records, which no agent may read or write.

#![cfg_attr(
    target_os = "linux",
    allow(dead_code, unreachable_pub, reason = "only its tests are built here")
)]

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use pinfold_policy::sources::PolicyFile;
use pinfold_policy::{Note, Policy, hash_of};
use serde::{Deserialize, Serialize};

use crate::outcome::{Context, SandboxError};

const VERSION: u32 = 1;
const MAX_GRANTS: usize = 1000;

/// The sandbox's view of the file system, which is the host's own.
#[derive(Debug, Default)]
pub struct Layout {
    /// Never, since there is no gate.
    pub gates_reads: bool,
    /// None, since no grant has to be left out.
    pub notes: Vec<Note>,
}

impl Layout {
    /// The layout that holds a policy.
    pub fn of(_: &Policy) -> Self {
        Self::default()
    }

    /// The same, whatever the host.
    pub fn on_host(
        policy: &Policy,
        _: crate::Enforcement,
        _: bool,
    ) -> Result<Self, crate::SandboxError> {
        Ok(Self::of(policy))
    }
}

/// The state of a session.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Description {
    version: u32,
    /// The id that it was opened with.
    pub id: String,
    /// Zero, since it has no daemon.
    pub pid: u32,
    /// When it started, in seconds since 1970.
    pub started: u64,
    /// Zero, since nothing counts them.
    pub commands: usize,
    /// None, since the loopback is the host's own.
    pub published: Vec<u16>,
    /// What the person has granted for its length.
    pub grants: BTreeSet<String>,
    /// When it ends unless it is opened again, in seconds since 1970.
    expires: u64,
    /// The scratch folder of its commands, once there has been one.
    scratch: Option<PathBuf>,
}

/// A session's record.
#[derive(Debug)]
pub struct Session {
    file: PathBuf,
    /// What the record said when it was opened.
    pub description: Description,
}

fn now() -> u64 {
    SystemTime::UNIX_EPOCH
        .elapsed()
        .unwrap_or_default()
        .as_secs()
}

fn folder_in(state: &Path) -> PathBuf {
    state.join("session-records")
}

/// An agent chooses the id, so it is hashed to make a file name.
fn file_of(state: &Path, id: &str) -> PathBuf {
    folder_in(state)
        .join(hash_of(id.as_bytes()))
        .with_extension("json")
}

impl Session {
    /// A record that is damaged, or of another version, grants nothing.
    fn read(file: PathBuf) -> Option<Self> {
        let description: Description = serde_json::from_slice(&fs::read(&file).ok()?).ok()?;
        (description.version == VERSION).then_some(Self { file, description })
    }

    fn is_live(&self) -> bool {
        now() < self.description.expires
    }

    /// Changes the record while no other process does. `change` is given it, unless the session has
    /// ended.
    fn update(
        file: &Path,
        change: impl FnOnce(Option<Description>) -> Result<Description, SandboxError>,
    ) -> Result<Description, SandboxError> {
        let locked = PolicyFile::lock(file).or_cannot("record the session")?;
        let description = change(
            Self::read(file.into())
                .filter(Self::is_live)
                .map(|session| session.description),
        )?;
        let text = serde_json::to_string(&description).or_cannot("record the session")?;
        locked
            .replace(&text)
            .or_cannot("record the session")
            .map(|()| description)
    }

    /// The session `id`, if it is running. `state` is the folder of Pinfold's records.
    pub fn find(state: &Path, id: &str) -> Result<Option<Self>, SandboxError> {
        Ok(Self::read(file_of(state, id)).filter(Self::is_live))
    }

    /// The session `id`, started if need be. It ends when it has not been opened for `idle`.
    pub fn open(state: &Path, id: &str, idle: Duration) -> Result<Self, SandboxError> {
        let file = file_of(state, id);
        if Self::find(state, id)?.is_none() {
            Self::all(state)?;
        }
        let new = || Description {
            version: VERSION,
            id: id.into(),
            started: now(),
            ..Description::default()
        };
        let expires = now().saturating_add(idle.as_secs());
        let description = Self::update(&file, |old| {
            Ok(Description {
                expires,
                ..old.unwrap_or_else(new)
            })
        })?;
        Ok(Self { file, description })
    }

    /// Every session that is running, the oldest first. Those that have expired are cleared away.
    pub fn all(state: &Path) -> Result<Vec<Self>, SandboxError> {
        let files = fs::read_dir(folder_in(state))
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path());
        let records = files.filter(|file| file.extension().is_some_and(|ending| ending == "json"));
        let (mut live, expired): (Vec<_>, Vec<_>) =
            records.filter_map(Self::read).partition(Self::is_live);
        expired.into_iter().for_each(Self::end);
        live.sort_by_key(|session| session.description.started);
        Ok(live)
    }

    /// Records a grant, or takes it back. Tells whether it is held now.
    pub fn set(&self, grant: &str, is_held: bool) -> Result<bool, SandboxError> {
        let changed = Self::update(&self.file, |old| {
            let mut description = old.ok_or_else(SandboxError::session_ended)?;
            description.grants.remove(grant);
            if is_held && description.grants.len() < MAX_GRANTS {
                description.grants.insert(grant.into());
            }
            Ok(description)
        });
        Ok(changed?.grants.contains(grant))
    }

    /// The session's scratch folder. `make` makes one, if there is none that `is_usable`.
    #[cfg(unix)]
    pub(crate) fn scratch(
        &self,
        is_usable: impl Fn(&Path) -> bool,
        make: impl FnOnce() -> Result<PathBuf, SandboxError>,
    ) -> Result<PathBuf, SandboxError> {
        let changed = Self::update(&self.file, |old| {
            let old = old.ok_or_else(SandboxError::session_ended)?;
            let scratch = old
                .scratch
                .clone()
                .filter(|folder| is_usable(folder))
                .map_or_else(make, Ok)?;
            Ok(Description {
                scratch: Some(scratch),
                ..old
            })
        });
        changed?.scratch.ok_or_else(SandboxError::session_ended)
    }

    /// Ends the session, with its processes and its scratch folder.
    pub fn end(self) {
        let _locked = PolicyFile::lock(&self.file);
        #[cfg(target_os = "macos")]
        if let Some(scratch) =
            Self::read(self.file.clone()).and_then(|session| session.description.scratch)
        {
            crate::macos::clear(&scratch);
        }
        let _ = fs::remove_file(&self.file);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOUR: Duration = Duration::from_secs(3600);

    #[test]
    fn a_grant_lasts_until_its_own_session_ends() {
        let state = tempfile::tempdir().unwrap();
        let grants = |id| {
            Session::find(state.path(), id)
                .unwrap()
                .map(|session| session.description.grants.len())
        };
        let session = Session::open(state.path(), "../one", HOUR).unwrap();
        assert!(session.set("outside-read", true).unwrap());
        Session::open(state.path(), "../one", HOUR).unwrap();
        let other = Session::open(state.path(), "two", HOUR).unwrap();
        assert_eq!(
            (grants("../one"), grants("two"), grants("three")),
            (Some(1), Some(0), None)
        );

        Session::find(state.path(), "../one")
            .unwrap()
            .unwrap()
            .end();
        assert!(session.set("outside-read", true).is_err());
        assert_eq!(
            Session::all(state.path()).unwrap()[0].description.id,
            other.description.id
        );
        assert_eq!(grants("../one"), None);
    }

    #[test]
    fn an_expired_session_starts_again_with_no_grant() {
        let state = tempfile::tempdir().unwrap();
        Session::open(state.path(), "one", HOUR)
            .unwrap()
            .set("outside-read", true)
            .unwrap();
        Session::open(state.path(), "one", Duration::ZERO).unwrap();
        assert!(Session::find(state.path(), "one").unwrap().is_none());
        assert!(
            Session::open(state.path(), "one", HOUR)
                .unwrap()
                .description
                .grants
                .is_empty()
        );
    }
}
