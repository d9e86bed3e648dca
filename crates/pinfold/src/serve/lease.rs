//! A session that servers have started ends with the last of them.

use std::fs::File;
use std::path::PathBuf;

use pinfold_engine::session;
use pinfold_engine::state::Records;
use pinfold_policy::hash_of;

use super::error::ServeError;
use crate::Engine;

pub(super) struct Lease {
    /// Each of those servers has a shared lock on it.
    file: File,
    path: PathBuf,
    state: PathBuf,
    id: String,
}

impl Lease {
    /// `None` without a session, or in one that something else has started.
    pub(super) fn take(engine: &Engine) -> Result<Option<Self>, ServeError> {
        let Some(id) = engine.options().session.clone() else {
            return Ok(None);
        };
        let (records, name) = (
            Records::of(engine.context(), "leases"),
            hash_of(id.as_bytes()),
        );
        if !records.path(&name).exists()
            && engine.sessions()?.iter().any(|session| session.id == id)
        {
            return Ok(None);
        }
        let file = records.open(&name)?;
        file.lock_shared()?;
        Ok(Some(Self {
            file,
            path: records.path(&name),
            state: engine.context().state_folder(),
            id,
        }))
    }

    pub(super) fn give_up(&self) {
        if self.file.unlock().is_ok() && self.file.try_lock().is_ok() {
            let _ = session::end(&self.state, &self.id);
            let _ = std::fs::remove_file(&self.path);
        }
    }
}
