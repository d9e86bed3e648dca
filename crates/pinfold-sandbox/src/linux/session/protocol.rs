//! What a daemon is asked, and what it answers. `Visit`, `Describe`, `End` and the description keep
//! their form in every version, so that any Pinfold can list and end any session.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

pub(super) const VERSION: u32 = 1;

/// All but `Watch` and `End` are answered with the description.
#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Request {
    Describe,
    /// As `Describe`, and it counts as use.
    Visit,
    /// Hold this grant, or forget it.
    Set(String, bool),
    /// Serve this port. Its listener is attached.
    Publish(u16),
    /// Reply with the folder of marks attached, and then either the end pipe, or the resolver's
    /// table, the namespaces and new mounts of the scratch folders.
    Enter,
    /// Watch the process that supervises a command. Its pidfd is attached.
    Watch,
    End,
}

/// The state of a session.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Description {
    pub(super) version: u32,
    /// The id that it was opened with.
    pub id: String,
    /// The daemon's process id.
    pub pid: u32,
    /// When it started, in seconds since 1970.
    pub started: u64,
    /// How many commands, or their background jobs, are running.
    pub commands: usize,
    /// The ports that the host can reach.
    pub published: Vec<u16>,
    /// The scratch folder on the host, for a session that has no namespaces.
    pub scratch: Option<PathBuf>,
    /// The host's folder that is its `/tmp`.
    pub(crate) tmp: PathBuf,
    /// What the person has granted for its length.
    pub grants: BTreeSet<String>,
}
