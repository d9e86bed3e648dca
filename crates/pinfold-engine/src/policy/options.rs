//! What chooses a policy and a session.

use std::io;
use std::path::PathBuf;

use pinfold_policy::HostContext;
use serde::{Deserialize, Serialize};

use super::builder::PolicyBuilder;
use super::composed::{Policy, PolicyError};

/// What chooses a policy and a session. Tickets and waiting approvals store it, so these names are
/// a stored format.
#[derive(Default, Clone, Serialize, Deserialize)]
pub struct Options {
    /// A policy file in place of the user's.
    pub policy: Option<PathBuf>,
    /// More managed files.
    pub managed: Vec<PathBuf>,
    /// A profile in place of the file's.
    pub profile: Option<String>,
    /// A shell mode in place of the file's.
    pub mode: Option<String>,
    /// The project, if it is not the working directory.
    pub project: Option<PathBuf>,
    /// The session's id.
    pub session: Option<String>,
    /// Deny rules that an agent client has of its own.
    pub denies: Vec<String>,
}

impl Options {
    /// The policy without any grants of the session.
    pub fn builder(&self) -> PolicyBuilder {
        let mut builder = self
            .managed
            .iter()
            .fold(Policy::builder(), PolicyBuilder::managed);
        builder = self.policy.iter().fold(builder, PolicyBuilder::file);
        builder = self.profile.iter().fold(builder, PolicyBuilder::profile);
        builder = self.mode.iter().fold(builder, PolicyBuilder::mode);
        builder = self.denies.iter().fold(builder, PolicyBuilder::rule);
        self.project.iter().fold(builder, PolicyBuilder::project)
    }

    /// The same options, meaning the same from any folder.
    pub fn absolute(mut self) -> io::Result<Self> {
        for path in self
            .managed
            .iter_mut()
            .chain(&mut self.policy)
            .chain(&mut self.project)
        {
            *path = std::path::absolute(&*path)?;
        }
        Ok(self)
    }

    /// This process's context, in the project.
    pub fn context(&self) -> Result<HostContext, PolicyError> {
        Ok(HostContext::of_process(self.project.as_deref())?)
    }
}
