//! The broker, end to end: the real binary, real clients, and real servers on loopback.

#![cfg(target_os = "linux")]

#[path = "../fixture/mod.rs"]
mod fixture;

mod world;

mod declared;
mod forge;
mod git;
mod registries;
mod secrecy;
