//! The life of a tool call: resolve, decide, approve, record, execute. [`Engine::shell`] tells it
//! in one function.
//!
//! Each module uses only those that are declared before it. The `pinfold` crate chooses what of
//! this is public.

#![forbid(unsafe_code)]

pub mod text;

#[allow(missing_docs, reason = "internal")]
pub mod state;

#[allow(missing_docs, reason = "internal")]
pub mod mask;

pub mod web;

#[allow(missing_docs, reason = "internal")]
mod json;

pub mod call;

pub mod ring;

pub mod policy;

pub mod session;

pub mod decision;

#[allow(missing_docs, reason = "internal")]
pub mod request;

mod decide;

#[allow(missing_docs, reason = "internal")]
pub mod resolve;

pub mod outcome;

pub mod approval;

pub mod ledger;

pub mod undo;

pub mod exec;

mod engine;

pub use engine::{
    Approver, Authorization, Engine, Error, Evaluation, Nobody, Recorded, RunOptions, Sink,
};
