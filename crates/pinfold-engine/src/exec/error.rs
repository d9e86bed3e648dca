//! Why a command was not run.

use pinfold_sandbox::SandboxError;
use serde::{Deserialize, Serialize};

use crate::session::SessionError;

/// Why a command was not run, or was cut short. One that was to be confined has not run unconfined.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct RunError(#[from] pub(super) Failure);

/// It comes back from a helper process, so causes that cannot be serialised are text.
#[derive(Debug, thiserror::Error, Serialize, Deserialize)]
pub(super) enum Failure {
    #[error("{0}")]
    Policy(String),
    #[error("the sandbox failed: {0}")]
    Sandbox(#[from] SandboxError),
    #[error(transparent)]
    Session(#[from] SessionError),
    #[error("cannot start in {folder}: {cause}")]
    Folder { folder: String, cause: String },
    #[error("the helper process that runs the command failed: {0}")]
    Helper(String),
}

impl From<std::io::Error> for Failure {
    fn from(error: std::io::Error) -> Self {
        Self::Helper(error.to_string())
    }
}

impl From<pinfold_policy::PolicyError> for Failure {
    fn from(error: pinfold_policy::PolicyError) -> Self {
        Self::Policy(error.to_string())
    }
}
