//! The records of an agent's run. A session that has one is a ring's, whichever process joins it.

use std::io;
use std::path::PathBuf;

use pinfold_policy::{HostContext, Ring};

use crate::state::{Records, random_id};

const PREFIX: &str = "agent-";

fn records(context: &HostContext) -> Records {
    Records::of(context, "rings")
}

/// Whether a session's id has the form that `pinfold agent` gives it.
pub fn is_id(id: &str) -> bool {
    id.strip_prefix(PREFIX)
        .is_some_and(|rest| rest.len() == 12 && rest.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

/// The ring of the context's session.
pub(crate) fn find(context: &HostContext) -> io::Result<Option<Box<Ring>>> {
    match &context.session {
        Some(id) if is_id(id) => records(context).read(id),
        _ => Ok(None),
    }
}

/// The file of the ring's notices, if the context is in one.
pub fn notices_file(context: &HostContext) -> Option<PathBuf> {
    let id = context
        .session
        .as_ref()
        .filter(|_| context.ring.is_some())?;
    Some(records(context).path(&format!("{id}.notices")))
}

/// Tells the ring of something for its summary, if the context is in one.
#[cfg(target_os = "linux")]
pub(crate) fn post(context: &HostContext, notice: pinfold_sandbox::notices::Notice) {
    if let Some(file) = notices_file(context) {
        let _ = pinfold_sandbox::notices::post(&file, &[notice]);
    }
}

/// The records of a run, which are removed with this.
pub struct RingRecords {
    records: Records,
    /// The id of its session.
    pub id: String,
}

impl RingRecords {
    /// Stores a ring under a new id.
    pub fn create(context: &HostContext, ring: &Ring) -> io::Result<Self> {
        let this = Self {
            records: records(context),
            id: format!("{PREFIX}{}", random_id::<6>()?),
        };
        this.records.create(&this.id, ring)?;
        this.notices()?;
        Ok(this)
    }

    /// Opens its file of notices.
    pub fn notices(&self) -> io::Result<std::fs::File> {
        self.records.open(&format!("{}.notices", self.id))
    }

    /// Removes those of a run that was killed.
    pub fn remove(context: &HostContext, id: &str) {
        drop(Self {
            records: records(context),
            id: id.into(),
        });
    }
}

impl Drop for RingRecords {
    fn drop(&mut self) {
        self.records.remove(&self.id);
        self.records.remove(&format!("{}.notices", self.id));
    }
}
