//! One policy decides every tool call of a coding agent, and the kernel holds every process to the same policy.
//!
//! Load or build a [`Policy`], ask it to [`decide`](Policy::decide) a [`Call`], and run a [`Command`] confined by it.
//!
//! ```
//! use pinfold::{Call, Policy, Verdict};
//!
//! let policy = Policy::builder().rule("!Read(**/.env)").rule("Url(https://docs.rs/**)").build()?;
//!
//! assert_eq!(policy.decide(&Call::read("src/lib.rs")).verdict(), Verdict::Allow);
//! assert_eq!(policy.decide(&Call::url("https://example.com/")).verdict(), Verdict::Ask);
//!
//! let decision = policy.decide(&Call::read("app/.env"));
//! assert_eq!(decision.verdict(), Verdict::Deny);
//! assert_eq!(decision.rule(), Some("!Read(**/.env)"));
//! # Ok::<(), pinfold::PolicyError>(())
//! ```

#![forbid(unsafe_code)]

mod agents;
mod approval;
mod bounded;
mod call;
mod classifier;
#[doc(hidden)]
pub mod cli;
mod command;
mod decide;
mod decision;
mod flags;
#[cfg(fuzzing)]
pub mod fuzzing;
mod glob;
mod grants;
mod learn;
mod ledger;
mod line;
mod mcp;
mod noise;
mod op;
mod patch;
mod platform;
mod policy;
mod prepare;
mod reason;
mod records;
mod resolved;
mod revision;
mod signing;
mod terminal;
mod tools;
mod ui;
mod web;

pub use call::Call;
pub use command::{Attempt, Block, Command, Gap, Outcome, RunError};
pub use decision::{Code, Decision, Run, Scope};
pub use pinfold_policy::Verdict;
pub use pinfold_shell::Harm;
pub use policy::{Policy, PolicyBuilder, PolicyError};
pub use reason::Reason;
pub use resolved::Resolved;
