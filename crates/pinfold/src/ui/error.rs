//! Why the page cannot start, or cannot do what it was asked.

use std::io;

use pinfold_engine::ledger::LedgerError;
use pinfold_engine::policy::SaveError;

use crate::PolicyError;
use crate::learn::LearnError;

#[derive(Debug, thiserror::Error)]
pub(crate) enum PageError {
    #[error("the page approves calls and edits the policy, so start it from your own terminal")]
    InsideSandbox,
    #[error("cannot listen on 127.0.0.1:{port}: {cause}")]
    Listen { port: u16, cause: io::Error },
    #[error("{0}")]
    MalformedRequest(String),
    #[error("that call no longer waits")]
    NotPending,
    #[error("that answer is not offered for this call")]
    AnswerNotOffered,
    #[error(transparent)]
    Save(#[from] SaveError),
    #[error(transparent)]
    Policy(#[from] PolicyError),
    #[error(transparent)]
    Edit(#[from] pinfold_policy::PolicyError),
    #[error(transparent)]
    Engine(#[from] crate::Error),
    #[error(transparent)]
    Ledger(#[from] LedgerError),
    #[error(transparent)]
    Learn(#[from] LearnError),
    #[error(transparent)]
    Steps(#[from] crate::steps::StepsError),
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
}
