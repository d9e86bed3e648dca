//! Questions for the person, and what is stored of them until they are answered and used.

mod key;
mod notify;
#[allow(missing_docs, reason = "internal")]
mod pending;
mod question;
mod remember;
mod retry;
#[allow(missing_docs, reason = "internal")]
mod secret;
mod token;

pub use self::key::ApprovalKey;
pub(crate) use self::notify::notify;
pub use self::pending::{Pending, PendingApproval};
pub use self::question::{Answer, Question, QuestionKind};
pub(crate) use self::remember::registries_for;
pub use self::remember::rules_for;
pub(crate) use self::retry::retry_question;
pub(crate) use self::secret::opens_secret;
pub use self::token::{ExecToken, TokenError};
