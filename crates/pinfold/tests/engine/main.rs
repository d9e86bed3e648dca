//! The library, used as the author of an agent would use it.
#![cfg(target_os = "linux")]

#[path = "../fixture/mod.rs"]
mod fixture;

mod approvals;
mod changes;
mod embedder;
mod logging;
mod processes;
mod sessions;
mod undo;
