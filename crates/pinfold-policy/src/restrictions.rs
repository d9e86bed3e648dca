//! The narrower policy that a step of preparation runs under.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::context::HostContext;
use crate::error::PolicyError;
use crate::files::{Entry, Rights, Role};
use crate::layer::{Layer, Origin, Source};
use crate::policy::Policy;
use crate::secret::Secret;

/// All that a step may change and reach. Whatever else the policy grants, it may only read, and every deny holds.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct StepRestrictions {
    /// The real path of the project that is prepared.
    pub root: PathBuf,
    /// The step may write the project.
    pub writes_root: bool,
    /// The real paths of the caches and the scratch folder that it may write.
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
    /// Takes writing out of every grant, and adds the enclosure's own.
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
            Entry::subtree(Role::Automatic(rights), path.clone(), Origin::automatic(source, text))
        };
        let rights = if self.writes_root { Rights::BOTH } else { Rights::READ };
        entries.push(grant(rights, &self.root, Source::WorkingDirectory, "the project"));
        entries.extend(self.writable.iter().map(|path| grant(Rights::BOTH, path, Source::DevTools, "preparation")));
    }
}

impl Policy {
    /// This policy, narrowed for one command.
    pub fn restricted(&self, restrictions: &StepRestrictions, command: Vec<OsString>) -> Result<Self, PolicyError> {
        let mut layers = self.layers.clone();
        for layer in layers.iter_mut().filter(|layer| !layer.source.is_managed()) {
            (layer.network.publish, layer.network.unix_sockets) = (None, None);
        }
        for (hosts, is_unseen) in [(&restrictions.registries, false), (&restrictions.hosts, true)] {
            let mut layer = Layer::new(Source::Inline);
            layer.network.is_unseen = is_unseen;
            hosts.iter().try_for_each(|host| layer.allow_host(host, None))?;
            layers.push(layer);
        }
        let context = HostContext { command, session: None, ..self.context.clone() };
        let mut policy = Self::compose_within(layers, context, Some(restrictions))?;
        if restrictions.is_offline {
            policy.network.close();
        }
        policy.missing_caches.clear();
        let variables = &mut policy.context.variables;
        variables.remove(std::ffi::OsStr::new("SSH_AUTH_SOCK"));
        variables.extend(restrictions.variables.iter().map(|(name, value)| (name.into(), value.into())));
        Ok(policy)
    }
}
