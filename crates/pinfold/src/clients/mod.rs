//! The agent clients, one file each: from a hook's payload to a call, from a decision to its reply,
//! and how to install.

mod claude;
mod codex;
mod copilot;
mod cursor;
mod error;
mod fields;
mod gemini;
mod managed;
mod opencode;
mod own_rules;
mod process;
pub(crate) mod program;
mod proposal;
mod protection;
pub(crate) mod search;
pub(crate) mod settings;
mod setup;

use std::ffi::OsString;
use std::path::PathBuf;

use pinfold_policy::HostContext;
use serde_json::Value;

pub(crate) use self::error::ClientError;
use self::fields::Fields;
use self::managed::{Managed, Switch};
use self::own_rules::OwnRules;
pub(crate) use self::process::ServerLock;
pub(crate) use self::proposal::{HookEvent, Proposal, Reply};
#[cfg(target_os = "linux")]
pub(crate) use self::setup::cst_value;
pub(crate) use self::setup::{ConfigFile, Invocation};

pub(crate) static CLIENTS: [&Client; 6] = [
    &claude::CLIENT,
    &codex::CLIENT,
    &gemini::CLIENT,
    &copilot::CLIENT,
    &opencode::CLIENT,
    &cursor::CLIENT,
];

/// A file, the keys that lead to a setting in it, and its value.
type ForcedSetting = (PathBuf, Vec<String>, Value);

pub(crate) struct Client {
    /// Its name on the command line, which is also its program's.
    pub(crate) name: &'static str,
    pub(crate) title: &'static str,
    /// The folder of the user's settings.
    folder: fn(&HostContext) -> PathBuf,
    pub(crate) read: fn(Value) -> Result<HookEvent, ClientError>,
    /// What the hook prints, if anything.
    pub(crate) reply: fn(&Proposal, Reply) -> Option<Value>,
    pub(crate) fields: Fields,
    /// Tools that only keep its notes, or start and watch calls that are judged anyway. They need
    /// no rule under `standard`.
    pub(crate) exempt_tools: &'static str,
    /// Where it keeps plans and long output for the model to read back.
    pub(crate) working_folders: fn(&HostContext, &Proposal) -> Vec<PathBuf>,
    /// Its own rules on commands, which it would apply to the wrapper and so miss.
    pub(crate) own_rules: fn(&HostContext) -> OwnRules,
    /// The names of its MCP servers.
    pub(crate) servers: fn(&HostContext) -> Vec<String>,
    /// Makes a search skip the paths that end in these ways, if its tool can.
    skip_in_search: fn(&HostContext, &mut Value, &[String]) -> bool,
    /// What `install` writes.
    config_files: fn(&HostContext, &Invocation) -> Vec<ConfigFile>,
    /// Where `install --managed` writes that.
    managed: Managed,
    /// What keeps installed hooks from running in this project, a sentence each.
    obstacles: fn(&HostContext, &Invocation) -> Vec<String>,
    /// The settings that it gets under `pinfold agent`, given the person's context and its own.
    #[cfg_attr(
        not(target_os = "linux"),
        expect(dead_code, reason = "only Linux has rings")
    )]
    pub(crate) forced_in_ring: fn(&HostContext, &HostContext, &Invocation) -> Vec<ForcedSetting>,
    /// Changes its command line there.
    #[cfg_attr(
        not(target_os = "linux"),
        expect(dead_code, reason = "only Linux has rings")
    )]
    pub(crate) arguments_in_ring: fn(&mut [OsString]),
    /// What its hooks cannot see.
    pub(crate) unseen: &'static [&'static str],
    /// What the person has to do after `install`.
    pub(crate) next_step: &'static str,
}

/// The values for the fields that a client leaves out.
const DEFAULTS: Client = Client {
    name: "",
    title: "",
    folder: |context| context.home.clone(),
    read: |_| Ok(HookEvent::Nothing),
    reply: |_, _| None,
    fields: Fields {
        shell_folders: &[],
        search_folder: "path",
        search_filter: None,
    },
    exempt_tools: "",
    working_folders: |_, _| Vec::new(),
    own_rules: |_| OwnRules::default(),
    servers: |_| Vec::new(),
    skip_in_search: |_, _, _| false,
    config_files: |_, _| Vec::new(),
    managed: Managed {
        folder: "",
        hook_file: "",
        switch: None,
        gaps: &[],
        closes: None,
    },
    obstacles: |_, _| Vec::new(),
    forced_in_ring: |_, _, _| Vec::new(),
    arguments_in_ring: |_| {},
    unseen: &[],
    next_step: "",
};

pub(crate) fn parse_name() -> impl clap::builder::TypedValueParser<Value = &'static Client> {
    use clap::builder::{PossibleValuesParser, TypedValueParser};
    PossibleValuesParser::new(CLIENTS.map(|client| client.name)).try_map(|name| {
        CLIENTS
            .into_iter()
            .find(|client| client.name == name)
            .ok_or("no such client")
    })
}
