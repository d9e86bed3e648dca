//! What programs do with their arguments. Each family has its table; adding a program is adding a
//! row.

mod builtins;
mod code;
mod database;
mod deletion;
mod dispatch;
mod evaluation;
mod files;
mod find;
mod forge;
mod git;
mod git_hooks;
mod git_nested;
mod git_remotes;
mod git_setup;
mod git_shapes;
mod interpreters;
mod languages;
mod network;
mod packages;
mod remote;
mod run;
mod sed;
mod system;
mod tokens;
mod wrappers;

pub use self::run::unversioned;
