//! What was written against release 816cdee keeps working, and what that release stored is still
//! honoured.
//!
//! The scripts in `fixtures` made the files beside them, with the released binary. A failure here
//! is mended in the product, never in `api.rs` or in a fixture.
#![cfg(target_os = "linux")]

#[path = "../fixture/mod.rs"]
mod fixture;

mod api;
mod approvals;
mod home;
mod interface;
mod state;
