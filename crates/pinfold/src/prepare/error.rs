//! Why a project was not prepared.

use std::io;
use std::path::PathBuf;

use crate::{Question, RunError};

pub(super) type Result<T, E = PrepareError> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub(crate) enum PrepareError {
    /// Holds the policy's explanation.
    #[error("{0}")]
    Denied(String),
    #[error(
        "not run: this needs an approval, and there is no terminal to ask on. To give it, add `--approve {fingerprint}`."
    )]
    NeedsApproval {
        question: Box<Question>,
        fingerprint: String,
    },
    #[error("declined, so nothing was run.")]
    Declined(Box<Question>),

    /// The project's files or the installed tools must change first.
    #[error("{0}")]
    NeedsConfiguration(String),
    #[error(
        "The plan is not the one with that fingerprint, so nothing was run. Look at the preflight again."
    )]
    WrongFingerprint,
    #[error("This project is being prepared already. Wait for that to end.")]
    AlreadyRunning,
    #[error(
        "An input has changed since the approval, so the run was stopped. Look at the preflight again."
    )]
    InputsChanged,
    #[error("`{command}` {cause}")]
    StepFailed {
        command: String,
        cause: String,
        output: String,
    },
    #[error("Every step succeeded, but a check fails. Mend it, or add a step. {0}")]
    CheckFailed(String),

    #[error(
        "this cannot run in the sandbox. An agent calls preflight_worktree and prepare_worktree"
    )]
    InsideSandbox,
    #[error("preparation needs the sandbox, and there is none here. `pinfold status` tells why")]
    NoSandbox,
    #[error("{} is not a folder in {}", directory.display(), project.display())]
    NotInProject {
        directory: PathBuf,
        project: PathBuf,
    },
    #[error("The call was cancelled.")]
    Cancelled,
    /// `.nvmrc` or `.node-version` cannot be read.
    #[error("{0}")]
    VersionFile(String),
    #[error("{} is a link. Remove it; XDG_CACHE_HOME moves the caches.", .0.display())]
    CacheIsLink(PathBuf),
    #[error("cannot make {}: {source}", path.display())]
    CreateCache { path: PathBuf, source: io::Error },
    #[error(transparent)]
    Engine(#[from] crate::Error),
    #[error(transparent)]
    Run(#[from] RunError),
    #[error(transparent)]
    Io(#[from] io::Error),
}
