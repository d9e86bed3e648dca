//! The policy that calls are decided by: how it is chosen, built, and changed on disk.

mod builder;
mod composed;
mod file;
mod grants;
mod options;
mod registries;

pub use self::builder::PolicyBuilder;
pub use self::composed::{Policy, PolicyError};
pub use self::file::{PolicyText, SaveError};
pub use self::grants::{Grant, Grants};
pub(crate) use self::grants::{LINE_GRANT, UNRECORDED};
pub use self::options::Options;
pub use self::registries::ProjectRegistries;
pub(crate) use self::registries::layer_allowing;
