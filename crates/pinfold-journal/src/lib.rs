//! Before-images of changed files: saving, listing, restoring and expiring them.
//!
//! A [`Recorder`] is told of each change before it is made, and writes what the path holds into the
//! step's log. When the step ends it is *sealed*: what each of those paths holds then is written
//! too. All else is worked out from these two states. A file that was only moved, or appended to,
//! has no image, and is found again by its inode.
//!
//! Each module uses only those that are declared before it.

#![forbid(unsafe_code)]

mod disk;

pub mod git;

mod state;

mod log;

mod store;

mod coverage;

mod recorder;

mod entries;

mod changes;

mod seal;

mod expiry;

mod net;

mod patch;

mod plan;

mod restore;

pub use changes::{Change, ChangeKind};
pub use coverage::Coverage;
pub use expiry::Limits;
pub use git::Checkout;
pub use log::{Header, Kind};
pub use plan::{Action, Obstacle, Plan, Selection};
pub use recorder::Recorder;
pub use restore::Restored;
pub use store::{Journal, Project, Step};
