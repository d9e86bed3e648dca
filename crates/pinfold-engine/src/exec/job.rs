//! What a helper process is asked to do.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;

use pinfold_policy::{Policy, Snapshot, stored_path};
use serde::{Deserialize, Serialize};

use super::error::{Failure, RunError};
use super::launch::{Launch, Report};
use crate::outcome::Outcome;

#[derive(Serialize, Deserialize)]
pub(crate) enum Job {
    /// `scratch` is a folder to remove afterwards, which the caller cannot do if it has been
    /// killed.
    Confined {
        policy: Box<Snapshot>,
        launch: Box<Launch>,
        scratch: Option<OsString>,
        inherits_descriptors: bool,
    },
    Host(HostCommand),
    #[cfg(target_os = "linux")]
    Broker(super::broker::BrokerJob),
    OpenSession {
        state: OsString,
        id: String,
    },
}

impl Job {
    /// Tool grants depend on the command and on what exists now, so the helper composes the policy
    /// anew.
    pub(crate) fn confined(policy: &Policy, launch: Launch) -> Self {
        let mut policy = Box::new(policy.snapshot());
        policy.context.command.clone_from(&launch.words);
        Self::Confined {
            policy,
            launch: launch.into(),
            scratch: None,
            inherits_descriptors: false,
        }
    }
}

/// A command that runs outside the sandbox.
#[derive(Serialize, Deserialize)]
pub struct HostCommand {
    words: Vec<OsString>,
    #[serde(with = "stored_path")]
    cwd: PathBuf,
    variables: Vec<(OsString, OsString)>,
}

impl HostCommand {
    /// `variables` are set on top of this process's.
    pub fn new(
        words: impl IntoIterator<Item = impl Into<OsString>>,
        cwd: PathBuf,
        variables: BTreeMap<impl Into<OsString>, impl Into<OsString>>,
    ) -> Self {
        let variables = variables
            .into_iter()
            .map(|(name, value)| (name.into(), value.into()))
            .collect();
        Self {
            words: words.into_iter().map(Into::into).collect(),
            cwd,
            variables,
        }
    }

    /// The same command, for a caller that starts it itself.
    pub fn to_std(&self) -> std::process::Command {
        let mut command = std::process::Command::new(&self.words[0]);
        command
            .args(&self.words[1..])
            .current_dir(&self.cwd)
            .envs(self.variables.iter().cloned());
        command
    }

    /// Runs it with this process standing in for it.
    pub(crate) fn stand_in(&self) -> Result<Outcome, RunError> {
        let status = pinfold_sandbox::run_unconfined(self.to_std()).map_err(Failure::from)?;
        Ok(Outcome {
            status,
            ..Outcome::default()
        })
    }

    pub(super) fn not_started(&self, error: &std::io::Error) -> Report {
        let cause = format!("cannot run {}: {error}", self.words[0].display());
        Report {
            status: 127,
            notes: vec![cause.clone()],
            not_started: Some(cause),
            ..Report::default()
        }
    }
}
