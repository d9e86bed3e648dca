//! Why a call was not made.

use std::io;

use crate::approval::Question;
use crate::decision::Decision;
use crate::exec::RunError;
use crate::ledger::LedgerError;
use crate::policy::{Grant, PolicyError};
use crate::session::SessionError;

/// Why a call was not made. The first three are refusals, and the rest are failures.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The policy denies the call.
    #[error("Pinfold denies this. {}", .0.explanation())]
    Denied(Box<Decision>),
    /// The call needs a yes, and the approver had nobody to ask. See
    /// [`Engine::keep`](super::Engine::keep).
    #[error("Pinfold needs the person's approval, so this was not run. {}", .0.explanation())]
    NeedsApproval(Box<Question>),
    /// The answer was no.
    #[error("This was declined, so it was not run. {}", .0.explanation())]
    Declined(Box<Question>),
    /// Only a command line can be executed.
    #[error("the call is not a command line")]
    NotACommand,
    /// The engine is in no session.
    #[error("there is no session")]
    NoSession,
    /// The policy gives the grant no effect.
    #[error("{} cannot be granted: {obstacle} rules it out.", grant.name())]
    GrantRuledOut {
        /// The grant.
        grant: Grant,
        /// The statement or switch that stands in its way.
        obstacle: String,
    },
    /// The policy cannot be used.
    #[error(transparent)]
    Policy(#[from] PolicyError),
    /// The call cannot be recorded, and so is not made.
    #[error(transparent)]
    Ledger(#[from] LedgerError),
    /// The session cannot be used.
    #[error(transparent)]
    Session(#[from] SessionError),
    /// The command could not be run.
    #[error(transparent)]
    Run(#[from] RunError),
    /// An approval cannot be stored or read, or the approver has failed.
    #[error(transparent)]
    Io(#[from] io::Error),
}
