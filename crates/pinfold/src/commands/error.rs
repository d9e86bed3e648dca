//! Why a command has no exit status of its own.

use std::io;
use std::path::PathBuf;

use crate::clients::ClientError;
use crate::learn::LearnError;
use crate::operations::OperationError;
use crate::prepare::PrepareError;

/// An exit status, or what kept the command from having one.
pub(crate) type Exit = Result<u8, CommandError>;

#[derive(Debug, thiserror::Error)]
pub(crate) enum CommandError {
    #[error("only the person can approve a call, from their own terminal")]
    ApprovalFromSandbox,
    #[error(
        "no call {0} waits: it was answered, or is over a day old. `pinfold approve --list` shows those that do."
    )]
    NoSuchApproval(String),
    #[error("`{0}` has a mark of its own: leave it out, or use the command that it stands for")]
    MarkedRule(String),
    #[error("cannot remove {}: {}", .0.display(), .1)]
    Remove(PathBuf, io::Error),
    #[error("cannot write the report to {}: {}", .0.display(), .1)]
    Report(PathBuf, io::Error),
    #[error("the report would follow the link {}, which a confined command could have made", .0.display())]
    ReportThroughLink(PathBuf),
    #[error("the sandbox started, but did not refuse the write that tests it")]
    SelfTest,
    #[error("{0}")]
    Agent(&'static str),
    #[cfg(target_os = "linux")]
    #[error(transparent)]
    Ring(#[from] crate::ring::RingError),
    #[error(transparent)]
    UnknownPolicy(pinfold_sandbox::SandboxError),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    #[error(transparent)]
    Engine(#[from] crate::Error),
    #[error(transparent)]
    Policy(#[from] crate::PolicyError),
    #[error(transparent)]
    Source(#[from] pinfold_policy::PolicyError),
    #[error(transparent)]
    Save(#[from] pinfold_engine::policy::SaveError),
    #[error(transparent)]
    Ledger(#[from] crate::ledger::LedgerError),
    #[error(transparent)]
    Session(#[from] crate::SessionError),
    #[error(transparent)]
    Run(#[from] crate::RunError),
    #[error(transparent)]
    Sandbox(#[from] pinfold_sandbox::SandboxError),
    #[error(transparent)]
    Client(#[from] ClientError),
    #[error(transparent)]
    Learn(#[from] LearnError),
    #[error(transparent)]
    Steps(#[from] crate::steps::StepsError),
    #[error(transparent)]
    Operation(#[from] OperationError),
    #[error(transparent)]
    Prepare(#[from] PrepareError),
}
