//! Agent clients and MCP, end to end.
#![cfg(target_os = "linux")]

#[path = "../fixture/mod.rs"]
mod fixture;
#[path = "../sandbox/running.rs"]
#[allow(dead_code, reason = "the sandbox's tests use the rest")]
mod running;
#[path = "../sandbox/terminal.rs"]
#[allow(dead_code, reason = "the sandbox's tests use the rest")]
mod terminal;

mod agent;
mod approvals;
mod connection;
mod driving;
mod fields;
mod install;
mod installing_packages;
mod large_calls;
mod managed;
mod mcp_revisions;
mod mcp_serve;
mod mcp_tasks;
mod mcp_wrap;
mod modes;
mod one_tmp;
mod own_rules;
mod real_clients;
mod real_rings;
mod replay;
mod rings;
mod wrapping;
