//! Command lines and the ledger, end to end. A destructive line is only ever judged, never run.

#![cfg(unix)]

#[path = "../fixture/mod.rs"]
mod fixture;
#[cfg(target_os = "linux")]
#[path = "../sandbox/running.rs"]
#[allow(dead_code, reason = "the sandbox's tests use the rest")]
mod running;
#[cfg(target_os = "linux")]
#[path = "../sandbox/terminal.rs"]
#[allow(dead_code, reason = "the sandbox's tests use the rest")]
mod terminal;

mod verdicts;

mod chain;
mod disguises;
mod foreign;
mod harm;
mod indirect_harm;
mod leaving;
mod lost_work;
mod matrix;
mod rules;
mod strict;
mod syntax;

#[cfg(target_os = "linux")]
mod grants;
#[cfg(target_os = "linux")]
mod ledger;
#[cfg(target_os = "linux")]
mod person;
#[cfg(target_os = "linux")]
mod prompts;
#[cfg(target_os = "linux")]
mod retry;
#[cfg(target_os = "linux")]
mod unattended;
