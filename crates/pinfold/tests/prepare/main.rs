//! `pinfold prepare`, end to end.
#![cfg(target_os = "linux")]

#[path = "../fixture/mod.rs"]
mod fixture;
#[path = "../sandbox/running.rs"]
#[allow(dead_code, reason = "the sandbox's tests use the rest")]
mod running;
#[path = "../sandbox/terminal.rs"]
#[allow(dead_code, reason = "the sandbox's tests use the rest")]
mod terminal;

mod approval;
mod checkout;
mod configuration;
mod json_failures;
mod managers;
mod mishaps;
mod registry;
mod steps;
