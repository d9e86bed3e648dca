//! The ledger: every decision, answer and block, in a chain of hashes.
//!
//! Records are JSON Lines in files named after their first record. Each ends with the SHA-256 of
//! all that precedes that field, and names the hash of the record before. `head` names the newest
//! record, so that a cut end shows too.

mod chain;
mod cursor;
mod entry;
mod filter;
mod read;
mod record;
mod retention;

pub use self::chain::{Ledger, LedgerError};
pub use self::cursor::Cursor;
pub(crate) use self::entry::Entry;
pub use self::filter::{EventKind, Filter};
pub use self::read::{Chain, Damage, Position, Records};
pub use self::record::{
    AnswerEvent, BlockEvent, Decider, DecisionEvent, Event, Record, RecordedAnswer, RecordedReason,
    RequestEvent,
};
