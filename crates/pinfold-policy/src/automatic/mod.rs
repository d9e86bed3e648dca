//! What Pinfold grants and protects by itself.

mod agents;
mod browsers;
mod built_in;
mod collector;
mod dev_tools;
mod linked_programs;
mod pnpm;
mod prepared;
mod project;
mod rings;
mod stray_secrets;
mod toolchains;
mod worktrees;

pub use self::agents::AGENT_OUTPUT;
pub use self::built_in::{RUNTIME_BASE, SANDBOX_MARKER, SCRATCH};
pub use self::collector::Cache;
pub(crate) use self::collector::Collector;
pub use self::prepared::PreparedCache;
pub(crate) use self::prepared::use_prepared_caches;
