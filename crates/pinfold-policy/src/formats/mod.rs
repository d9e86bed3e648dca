//! The file formats. Each is read into a [`Layer`](crate::Layer).

mod claude;
mod copilot;
mod format;
mod invisible;
mod json;
mod lines;
mod native;
mod path_scope;
mod rule_list;
mod write;

pub use self::claude::claude_path_denies;
pub use self::format::{Format, without_bom};
pub(crate) use self::format::{MAX_SIZE, NOT_UTF_8, TOO_LARGE};
pub use self::native::schema;
pub use self::write::{import, with_rule};
