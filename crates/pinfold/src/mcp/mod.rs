//! The Model Context Protocol over standard streams: a guard in front of a server, and a server of
//! guarded tools.

mod caller;
mod command;
mod consent;
mod definitions;
mod error;
mod fetch;
mod files;
mod operations;
mod preparation;
mod rounds;
mod run_command;
mod search;
mod serve;
mod tool;
mod wrap;

pub(crate) use self::command::{LspCommand, McpCommand};
