//! One policy decides every tool call of a coding agent, and the kernel holds every process to the
//! same policy.
//!
//! An [`Engine`] takes a call through its whole life: it judges it, asks an [`Approver`], writes
//! the [`Ledger`], and runs a command line confined. For less, build a [`Policy`], ask it to
//! [`decide`](Policy::decide) a [`Call`], and run a [`Command`] confined by it.
//!
//! All of it can be used from many threads. A command is started by a fresh copy of your program,
//! which Pinfold takes over before `main`. With `default-features = false`, the crate is the
//! library alone.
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

#[cfg(feature = "cli")]
mod args;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
#[cfg(feature = "cli")]
mod clients;
#[cfg(feature = "cli")]
mod commands;
#[cfg(feature = "cli")]
mod hook;
#[cfg(feature = "cli")]
mod judge;
#[cfg(feature = "cli")]
mod learn;
#[cfg(feature = "cli")]
mod mcp;
#[cfg(feature = "cli")]
mod operations;
#[cfg(feature = "cli")]
mod otlp;
#[cfg(feature = "cli")]
mod peer;
#[cfg(feature = "cli")]
mod pinned;
#[cfg(feature = "cli")]
mod policy_report;
#[cfg(feature = "cli")]
mod prepare;
#[cfg(feature = "cli")]
mod program_code;
#[cfg(feature = "cli")]
mod progress;
#[cfg(all(feature = "cli", target_os = "linux"))]
mod ring;
#[cfg(feature = "cli")]
mod serve;
#[cfg(feature = "cli")]
mod steps;
#[cfg(feature = "cli")]
mod terminal;
#[cfg(feature = "cli")]
mod ui;

pub use pinfold_engine::approval::{Answer, Question, QuestionKind};
pub use pinfold_engine::call::Call;
pub use pinfold_engine::decision::{Code, Decision, Reason, RequiredAccess, Run, Scope};
pub use pinfold_engine::exec::{Child, Command, RunError};
pub use pinfold_engine::ledger::{Decider, Ledger};
pub use pinfold_engine::outcome::{Attempt, Block, Gap, Limit, Outcome, Stop};
pub use pinfold_engine::policy::{Grant, Policy, PolicyBuilder, PolicyError};
pub use pinfold_engine::request::Resolved;
pub use pinfold_engine::session::{SessionError, SessionInfo};
pub use pinfold_engine::{Approver, Authorization, Engine, Error, Evaluation, Nobody, RunOptions};
pub use pinfold_policy::Verdict;
pub use pinfold_shell::Harm;

/// What a [`Ledger`] holds.
pub mod ledger {
    pub use pinfold_engine::ledger::{
        AnswerEvent, BlockEvent, Chain, Damage, DecisionEvent, Event, LedgerError, Position,
        Record, RecordedAnswer, RecordedReason, Records, RequestEvent,
    };
}
