//! What a line needs beyond the sandbox.

use std::path::PathBuf;

use pinfold_policy::{Access, Approval, Layer, RemoteAccess, Source};
use pinfold_shell::CREDENTIAL_PATTERNS;
use serde::{Deserialize, Serialize};

use crate::policy::{Policy, PolicyError};

/// Where a command line runs, once it is allowed or approved.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Run {
    /// In the sandbox.
    Sandbox,
    /// In the sandbox, with just the paths, hosts and uses of a credential that it needs added.
    Widened,
    /// Outside the sandbox.
    Host,
}

/// What a command line needs beyond the sandbox, and so what an approval of it widens.
// Questions and approval keys store it, so these names are a stored format.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RequiredAccess {
    pub(crate) run: Run,
    pub(crate) paths: Vec<Approval>,
    pub(crate) hosts: Vec<String>,
    /// It is a plain read, beneath which credentials stay closed.
    pub(crate) outside_read: bool,
    #[serde(default, skip_serializing_if = "RemoteAccess::is_empty")]
    pub(crate) remote: RemoteAccess,
}

impl RequiredAccess {
    pub(crate) const HOST: Self = Self {
        run: Run::Host,
        paths: Vec::new(),
        hosts: Vec::new(),
        outside_read: false,
        remote: RemoteAccess {
            repositories: Vec::new(),
            forges: Vec::new(),
        },
    };

    #[doc(hidden)]
    pub fn widened(paths: Vec<Approval>, hosts: Vec<String>) -> Self {
        Self {
            run: Run::Widened,
            paths,
            hosts,
            ..Self::HOST
        }
    }

    /// Where the line would run. On the host, nothing limits it to the paths and hosts below.
    pub fn run(&self) -> Run {
        self.run
    }

    /// The paths that it could read and not write. One may end in a shell pattern.
    pub fn readable(&self) -> Vec<PathBuf> {
        self.paths
            .iter()
            .filter(|each| each.access == Access::Read)
            .map(with_pattern)
            .collect()
    }

    /// The paths that it could read and write. One may end in a shell pattern.
    pub fn writable(&self) -> Vec<PathBuf> {
        self.paths
            .iter()
            .filter(|each| each.access == Access::Write)
            .map(with_pattern)
            .collect()
    }

    /// The hosts that it could connect to, written as in `network.allow`.
    pub fn hosts(&self) -> &[String] {
        &self.hosts
    }

    /// What it could use the person's git and `gh` logins for, such as `pushing main to ADDRESS`. It
    /// never holds them.
    pub fn credential_uses(&self) -> Vec<String> {
        self.remote.uses()
    }

    /// All of that in one sentence, for the person who is asked.
    pub fn consequence(&self) -> String {
        let grant = |approval: &Approval| {
            let access = if approval.access == Access::Read {
                "reading"
            } else {
                "reading and writing"
            };
            format!("{access} {}", with_pattern(approval).display())
        };
        let mut grants: Vec<String> = self.paths.iter().map(grant).collect();
        grants.extend(self.hosts.iter().map(|host| {
            host.strip_prefix('@')
                .map_or(format!("connecting to {host}"), |name| {
                    format!("connecting to the {name} registries")
                })
        }));
        grants.extend(self.credential_uses());
        grants.dedup();
        match self.run {
            Run::Host => {
                "It would run OUTSIDE the sandbox, with your files, credentials and network.".into()
            }
            _ if grants.is_empty() => "It would run in the sandbox.".into(),
            _ => format!(
                "It would run in the sandbox, widened only by {}.",
                grants.join(", ")
            ),
        }
    }

    /// The policy with these paths and hosts added. `was_reviewed`: the person has said yes to
    /// them.
    #[doc(hidden)]
    pub fn widen(&self, policy: &Policy, was_reviewed: bool) -> Result<Policy, PolicyError> {
        if self.paths.is_empty() && self.hosts.is_empty() && self.remote.is_empty() {
            return Ok(policy.clone());
        }
        let mut layer = Layer::new(Source::Inline);
        layer.network.is_unreviewed = !was_reviewed;
        self.hosts
            .iter()
            .try_for_each(|host| layer.allow_host(host, None))?;
        layer.approvals = self.paths.clone();
        layer.remote = self.remote.clone();
        layer
            .remote
            .repositories
            .iter_mut()
            .for_each(|repository| repository.is_reviewed = was_reviewed);
        // Git starts Pinfold's own program in place of `ssh`.
        if let Some(path) = policy
            .composed()
            .context
            .binary
            .clone()
            .filter(|_| !self.remote.repositories.is_empty())
        {
            layer.approvals.push(Approval {
                path,
                pattern: None,
                is_recursive: false,
                access: Access::Read,
            });
        }
        for folder in self
            .paths
            .iter()
            .filter(|approval| self.outside_read && approval.path.is_dir())
        {
            CREDENTIAL_PATTERNS
                .iter()
                .try_for_each(|name| layer.deny_beneath(&folder.path, name))?;
        }
        policy.with(layer)
    }
}

fn with_pattern(approval: &Approval) -> PathBuf {
    approval
        .path
        .join(approval.pattern.as_deref().unwrap_or_default())
        .components()
        .collect()
}
