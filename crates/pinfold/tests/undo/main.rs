//! `changes` and `undo`, end to end: the real binary and the real kernel, on throwaway folders.

#![cfg(target_os = "linux")]

#[path = "../fixture/mod.rs"]
mod fixture;

mod tree;

mod conflicts;
mod file_tools;
mod jobs;
mod kills;
mod limits;
mod listing;
mod property;
mod real_tools;
