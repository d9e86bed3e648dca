//! The narrower policy that a step of preparation runs under.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::access::Rights;
use crate::files::{Entry, Role};
use crate::origin::{Origin, Source};
use crate::secret::Secret;

/// All that a step of `pinfold prepare` may write and connect to. Other grants of the policy become
/// read-only, and every deny still holds.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct StepRestrictions {
    /// The real path of the project that is prepared.
    #[serde(with = "crate::stored_path")]
    pub root: PathBuf,
    /// The step may write the project.
    pub writes_root: bool,
    /// The real paths of the caches and the scratch folder that it may write.
    #[serde(with = "crate::stored_path::list")]
    pub writable: Vec<PathBuf>,
    /// The presets that it may connect to, besides the policy's `network.allow`.
    pub registries: Vec<String>,
    /// Hosts that the project asks for. None of them may be private.
    pub hosts: Vec<String>,
    /// It may connect to nothing at all.
    pub is_offline: bool,
    /// Variables to set. They grant nothing.
    pub variables: Secret<Vec<(String, String)>>,
}

impl StepRestrictions {
    /// Takes writing out of every grant, and adds the step's own grants.
    pub(crate) fn narrow(&self, entries: &mut Vec<Entry>) {
        let is_inside = |path: &Path| self.writes_root && path.starts_with(&self.root);
        entries.retain_mut(|entry| {
            entry.role = match entry.role {
                role if is_inside(&entry.root) => role,
                Role::Automatic(_) => Role::Automatic(Rights::READ),
                Role::Place(Rights::WRITE) => Role::Deny(Rights::READ),
                Role::Place(Rights::BOTH) => Role::Allow(Rights::READ),
                Role::Allow(Rights::WRITE) | Role::Approved(_) => return false,
                role => role,
            };
            true
        });
        let grant = |rights, path: &PathBuf, source, text| {
            Entry::subtree(
                Role::Automatic(rights),
                path.clone(),
                Origin::automatic(source, text),
            )
        };
        let rights = if self.writes_root {
            Rights::BOTH
        } else {
            Rights::READ
        };
        entries.push(grant(
            rights,
            &self.root,
            Source::WorkingDirectory,
            "the project",
        ));
        entries.extend(
            self.writable
                .iter()
                .map(|path| grant(Rights::BOTH, path, Source::DevTools, "preparation")),
        );
    }
}
