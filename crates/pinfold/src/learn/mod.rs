//! What the ledger says about a policy: which change would have spared the prompts and blocks, and
//! what another policy would have decided.

mod addition;
mod attempt;
mod error;
mod history;
mod proposal;
mod replay;

pub(crate) use self::error::LearnError;
pub(crate) use self::history::History;
pub(crate) use self::proposal::Proposal;
pub(crate) use self::replay::Comparison;
