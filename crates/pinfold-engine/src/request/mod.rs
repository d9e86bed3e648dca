//! What `resolve` finds out about a call, which is all that `decide` gets to see.

mod fact;
mod line;
mod named;
mod resolved;
pub mod tools;

pub use self::fact::{Fact, NOT_ENROLLED};
pub use self::line::Line;
pub(crate) use self::line::{Brokered, LostWork, Place};
pub use self::named::Named;
pub use self::resolved::{MAX_LISTED, Request, Resolved, Use};
