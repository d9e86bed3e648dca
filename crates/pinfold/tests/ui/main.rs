//! `pinfold ui`, over HTTP and in a real browser.
#![cfg(target_os = "linux")]

#[path = "../fixture/mod.rs"]
mod fixture;
#[path = "../learning/history.rs"]
mod history;

mod access;
mod actions;
mod browser;
mod names;
mod page;
