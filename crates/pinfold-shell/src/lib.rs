//! From a command line to its effects: programs, paths, hosts, scope and harm. It knows no policy,
//! and runs nothing.
//!
//! The line is parsed, lowered at once into a small tree of our own, and walked with its working
//! directory and simple variables followed. What each program does with its arguments is in the
//! tables of `programs`.

#![forbid(unsafe_code)]

mod argument;
mod concern;
mod effects;
mod expand;
mod foreign;
mod limits;
mod lower;
mod lower_word;
mod machine;
mod options;
mod places;
mod precedence;
mod programs;
mod record;
mod remotes;
mod state;
mod syntax;
mod walk;

#[cfg(test)]
mod tests;

pub use concern::{Concern, Harm, Reach};
pub use effects::{Checkout, Effects, Finding, Invocation, Loss, PathUse, Role, Tier, Touch};
pub use foreign::analyse_foreign;
pub use limits::{MAX_COMMANDS, MAX_DEPTH, MAX_SCRIPT_DEPTH, MAX_SCRIPT_SIZE, MAX_SIZE};
pub use lower::parses;
pub use machine::{Machine, Repository, is_binary};
pub use places::{CREDENTIAL_PATTERNS, CriticalFolders, is_credential};
pub use programs::unversioned;
pub use remotes::{Branch, ForgeAction, RemoteRequest, RemoteUse};
pub use walk::analyse;
