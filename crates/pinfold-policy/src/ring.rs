//! The two rings of `pinfold agent`. The outer one is the client's own process, and each of its
//! command lines and servers is an inner one.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What the origin of the outer ring's own grants says.
pub const CLIENT_FILES: &str = "the client's own files";

/// What a client needs beyond the policy. These names are a stored format.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Ring {
    /// The policy is for the client itself, which gets all of this. An inner ring gets none of it.
    pub is_outer: bool,
    /// The client hands its lines to inner rings, and its tool calls to the hook.
    pub has_hook: bool,
    /// Nothing waits for a person, and nothing runs on the host.
    pub is_unattended: bool,
    /// The person's terminal.
    pub terminal: Option<PathBuf>,
    /// The hosts that serve its model.
    pub hosts: Vec<String>,
    /// Other hosts that it needs. The policy may allow these to an inner ring too.
    pub shared_hosts: Vec<String>,
    /// The names of its variables, where `*` is any text.
    pub variables: Vec<String>,
    /// The variables that lead it to this run's folders.
    pub moved: Vec<(String, PathBuf)>,
    /// This run's own folder.
    pub folder: PathBuf,
    /// What it can read.
    pub readable: Vec<PathBuf>,
    /// What its settings lead to. It can read these too, but no credential among them.
    pub linked: Vec<PathBuf>,
    /// Set inside each inner ring, and for no process on the host.
    pub line_variables: Vec<(String, String)>,
    /// What it can write, and no client reads on the host.
    pub private: Vec<PathBuf>,
    /// The settings among those, which it cannot change.
    pub protected: Vec<PathBuf>,
    /// What it can write in the person's own folders: a real folder, and a pattern for names in it.
    pub state: Vec<(PathBuf, String)>,
    /// The files that hold its login.
    pub logins: Vec<PathBuf>,
    /// Its conversations.
    pub transcripts: Vec<PathBuf>,
}

impl Ring {
    /// Whether this is one of the client's variables.
    pub fn has_variable(&self, name: &str) -> bool {
        self.variables
            .iter()
            .any(|pattern| crate::glob::wild_matches(pattern.as_bytes(), name.as_bytes()))
    }

    /// A folder that the client can read, and only Pinfold writes.
    pub fn handover_folder(&self) -> PathBuf {
        self.folder.join("pinfold")
    }
}

/// What `pinfold agent` gives to one client, and not to its commands.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct AgentTable {
    /// Folders that it can read and write, from `~/` or `/`. A missing one is created.
    pub state: Vec<String>,
    /// The hosts of its model, as in network.allow.
    pub hosts: Vec<String>,
    /// Variables to pass to it although they look like secrets. `*` stands for any text.
    pub variables: Vec<String>,
}

impl AgentTable {
    /// The table without stray spaces. The error is the cause alone.
    pub(crate) fn checked(mut self) -> Result<Self, String> {
        for text in self
            .state
            .iter_mut()
            .chain(&mut self.hosts)
            .chain(&mut self.variables)
        {
            *text = text.trim().into();
        }
        for host in &self.hosts {
            crate::host::HostPattern::parse(host).map_err(|cause| format!("{host:?}: {cause}"))?;
        }
        let is_folder = |text: &&String| {
            text.trim_start_matches('~').starts_with('/') && !text.contains(['*', '?'])
        };
        match self.state.iter().find(|text| !is_folder(text)) {
            Some(text) => Err(format!(
                "{text:?} must be one folder, written from `~/` or `/`"
            )),
            None => Ok(self),
        }
    }
}
