//! The policy language, from outside: every rule kind, format and source. Calls are judged, never
//! run or fetched.

#![cfg(unix)]

#[path = "../fixture/mod.rs"]
mod fixture;

mod batch;
mod calls;
mod cases;
mod debug_output;
mod editing;
mod formats;
mod import;
mod invisible;
mod managed;
mod mistakes;
mod path_scope;
mod paths;
mod profiles;
mod properties;
mod review;
mod table;
mod trust;
