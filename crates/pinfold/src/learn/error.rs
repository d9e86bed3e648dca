//! Why nothing could be learned or replayed.

use pinfold_engine::ledger::LedgerError;

use crate::PolicyError;

pub(super) type Result<T, E = LearnError> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub(crate) enum LearnError {
    #[error("only the person can widen the policy, from their own terminal")]
    InsideSandbox,
    /// The command to learn from did not start. Holds the sandbox's explanation.
    #[error("{0}")]
    NotStarted(String),
    #[error(transparent)]
    Policy(#[from] PolicyError),
    #[error(transparent)]
    Edit(#[from] pinfold_policy::PolicyError),
    #[error(transparent)]
    Ledger(#[from] LedgerError),
    #[error(transparent)]
    Engine(#[from] crate::Error),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}
