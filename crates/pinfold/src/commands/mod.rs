//! The commands that a person types, one file each.

pub(crate) mod agent;
pub(crate) mod approve;
pub(crate) mod changes;
pub(crate) mod check;
pub(crate) mod completions;
mod error;
mod export;
mod in_force;
pub(crate) mod install;
pub(crate) mod learn;
pub(crate) mod log;
pub(crate) mod maintain;
pub(crate) mod op;
pub(crate) mod policy_test;
pub(crate) mod prepare;
pub(crate) mod replay;
mod report;
pub(crate) mod review;
pub(crate) mod run;
pub(crate) mod session;
pub(crate) mod shell;
pub(crate) mod show;
pub(crate) mod status;
pub(crate) mod undo;

pub(crate) use self::error::{CommandError, Exit};
