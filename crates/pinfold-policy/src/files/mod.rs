//! What a policy says of a path. `check`, `policy show` and the sandbox all ask here.

mod entry;
mod formula;
mod policy;
mod reach;
mod target;

pub use self::entry::{Entry, Role};
pub use self::formula::PathSet;
pub use self::policy::FilePolicy;
pub use self::reach::Reach;
pub use self::target::Target;
