//! Why a client cannot be started in its ring.

use std::io;
use std::path::{Path, PathBuf};

use crate::clients::ClientError;

#[derive(Debug, thiserror::Error)]
pub(crate) enum RingError {
    #[error("cannot use {}: {}", .0.display(), .1)]
    File(PathBuf, io::Error),
    #[error(
        "{0} cannot be the client's state: the policy denies it, or a managed list leaves it out"
    )]
    StateRuledOut(String),
    #[error(
        "no sandbox with a gate can start here, and the client is not run without one. `pinfold status` tells why"
    )]
    NoGate,
    #[error(transparent)]
    Client(#[from] ClientError),
    #[error(transparent)]
    Engine(#[from] crate::Error),
    #[error(transparent)]
    Policy(#[from] crate::PolicyError),
    #[error(transparent)]
    Session(#[from] crate::SessionError),
    #[error(transparent)]
    Ledger(#[from] crate::ledger::LedgerError),
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// Adds the path to an error.
pub(super) fn at(path: &Path) -> impl FnOnce(io::Error) -> RingError {
    move |error| RingError::File(path.into(), error)
}
