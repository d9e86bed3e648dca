//! Adds a credential to a confined command's requests, outside the sandbox, so that the command
//! never holds it.
//!
//! [`Setup`] is all that a launch pays for: the hosts to hand over, an authority for them, and the
//! variables that make programs trust it. The [`Broker`] runs in a process of its own, from the
//! first connection on.
//!
//! Each module uses only those that are declared before it.

#![cfg(target_os = "linux")]
#![forbid(unsafe_code)]

mod outside;

mod path;

mod mask;

mod message;

mod routes;

mod authority;

mod setup;

mod programs;

mod upstream;

mod exchange;

mod declared;

mod registry;

mod forge;

mod git;

mod server;

#[cfg(fuzzing)]
pub mod fuzzing;

pub use git::shim::{SHIM_VARIABLE, run_ssh_shim};
pub use outside::{Outside, Refusal, Sent};
pub use server::Broker;
pub use setup::{Setup, Trust};
