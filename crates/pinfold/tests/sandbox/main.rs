//! The sandbox, end to end: the real binary and the real kernel, on throwaway folders.

#![cfg(target_os = "linux")]

#[path = "../fixture/mod.rs"]
mod fixture;

mod confinement;
mod running;
mod terminal;

mod agreement;
mod blocks;
mod browsers;
mod crossing;
mod denies;
mod everyday_reads;
mod floods;
mod git_protection;
mod git_setup;
mod git_work;
mod in_place;
mod interruptions;
mod job_control;
mod lesser_hosts;
mod library;
mod lifetime;
mod limits;
mod linked_programs;
mod network;
mod next_run;
mod own_policy;
mod protected;
mod session_lifetime;
mod session_sharing;
mod signing;
mod sockets;
mod toolchains;
mod transparency;
mod ungated;
mod walls;
mod web;
