//! OpenCode. It has no command hooks, so a small plugin starts this one. A plugin cannot ask.

use std::path::{Path, PathBuf};

use jsonc_parser::{CollectOptions, ParseOptions, parse_to_ast};
use pinfold_engine::resolve::is_javascript_space;
use pinfold_policy::{HostContext, lexical};
use serde_json::{Value, json};

use super::own_rules::OwnRules;
use super::proposal::text;
use super::setup::ARGUMENTS;
use super::{
    Client, ClientError, ConfigFile, DEFAULTS, Fields, HookEvent, Managed, Proposal, Switch,
    search, settings,
};
use crate::Verdict;

const PLUGIN: &str = include_str!("opencode.js");
/// Its own tools whose names look like an MCP server's.
const JOINED_NAMES: [&str; 3] = ["apply_patch", "plan_enter", "plan_exit"];

pub(super) static CLIENT: Client = Client {
    name: "opencode",
    title: "OpenCode",
    folder,
    read,
    reply: |_, reply| {
        let (_, reason, input) = reply.into_parts();
        Some(
            json!({"decision": if reason.is_some() { "deny" } else { "allow" }, "reason": reason, "args": input}),
        )
    },
    fields: Fields {
        shell_folders: &["workdir"],
        search_folder: "path",
        search_filter: Some("include"),
    },
    exempt_tools: "task skill question invalid plan_enter plan_exit",
    working_folders: |context, _| {
        ["tool-output", "plans"]
            .map(|name| {
                context
                    .relocatable("XDG_DATA_HOME", ".local/share")
                    .join("opencode")
                    .join(name)
            })
            .into()
    },
    own_rules,
    servers: |context| settings::keys(files(context), "mcp"),
    skip_in_search: |_, input, paths| search::skip_by_glob(input, "include", paths),
    config_files: |context, invocation| {
        let plugin = PLUGIN
            .replacen(
                "const PROGRAM = \"pinfold\"",
                &format!("const PROGRAM = {}", json!(invocation.program)),
                1,
            )
            .replacen(
                &format!("{ARGUMENTS}[\"hook\", \"opencode\"]"),
                &format!("{ARGUMENTS}{}", json!(invocation.arguments)),
                1,
            );
        let plugin = plugin.replacen(
            "timeout: 60_000",
            &format!("timeout: {}_000", invocation.timeout),
            1,
        );
        vec![ConfigFile::whole(
            folder(context).join("plugins/pinfold.js"),
            plugin,
        )]
    },
    managed: Managed {
        folder: if cfg!(target_os = "macos") {
            "/Library/Application Support/opencode"
        } else {
            "/etc/opencode"
        },
        hook_file: "pinfold.js",
        switch: Some(("opencode.json", Switch::Lists("plugin"))),
        gaps: &["running it with --pure"],
        closes: Some("runs with"),
    },
    unseen: &[
        "files that you attach, and commands that you type with !",
        "runs with --pure, which drop the plugin",
        "its formatters and language servers",
    ],
    next_step: "Start OpenCode again.",
    ..DEFAULTS
};

fn folder(context: &HostContext) -> PathBuf {
    context
        .relocatable("XDG_CONFIG_HOME", ".config")
        .join("opencode")
}

/// Later ones override earlier ones.
fn files(context: &HostContext) -> Vec<PathBuf> {
    let names = [
        "opencode.json",
        "opencode.jsonc",
        ".opencode/opencode.json",
        ".opencode/opencode.jsonc",
    ];
    let own = names[..2]
        .iter()
        .map(|name| folder(context).join(name))
        .chain(context.path_variable("OPENCODE_CONFIG").map(Into::into));
    own.chain(settings::in_project(context, &names))
        .chain(["/etc/opencode/opencode.json".into()])
        .collect()
}

fn read(mut payload: Value) -> Result<HookEvent, ClientError> {
    if payload["type"].is_string() || !payload["input"]["args"].is_null() {
        return Ok(HookEvent::Nothing);
    }
    let input = payload
        .pointer_mut("/output/args")
        .map(Value::take)
        .unwrap_or_default();
    let mut proposal = Proposal {
        session: text(&payload["input"]["sessionID"]),
        project: text(&payload["directory"]).map(Into::into),
        ..Proposal::new(&payload["input"]["tool"], input)?
    };
    if !JOINED_NAMES.contains(&proposal.tool.as_str()) {
        proposal.split_name("", "_")?;
    }
    if proposal.tool == "task" {
        let (prompt, project) = (
            proposal.input["prompt"].as_str(),
            proposal.project.as_deref(),
        );
        proposal.also_reads =
            mentioned_files(prompt.unwrap_or_default(), project.unwrap_or(".".as_ref()))?;
    }
    Ok(proposal.into())
}

/// It attaches each file that a sub-agent's prompt names with `@`, and no plugin sees those reads.
/// A name starts from the top of the repository, or from `/` if there is none.
fn mentioned_files(prompt: &str, project: &Path) -> Result<Vec<PathBuf>, ClientError> {
    let mention = regex::bytes::Regex::new(r"(?-u)(?:^|[^\w`])@(\.?[^ `,.]*(?:\.[^ `,.]+)*)")?;
    let prompt = prompt.replace(is_javascript_space, " ");
    let project = std::path::absolute(project)?;
    let top = project
        .ancestors()
        .find(|folder| folder.join(".git").exists())
        .unwrap_or("/".as_ref());
    let home = std::env::home_dir().unwrap_or_default();
    let mut files = Vec::new();
    for found in mention.captures_iter(prompt.as_bytes()) {
        let name = String::from_utf8_lossy(&found[1]);
        let file = match name.strip_prefix("~/") {
            Some(name) => lexical(&home, name.trim_start_matches('/').as_ref()),
            None => lexical(top, Path::new(&*name)),
        };
        if !name.is_empty() && file.exists() {
            files.push(file);
        }
    }
    Ok(files)
}

/// `permission.bash`, in which the order counts. OpenCode itself applies `*` to the wrapper.
fn own_rules(context: &HostContext) -> OwnRules {
    let mut rules = OwnRules::default();
    for file in files(context) {
        let text = settings::text_of(&file);
        let parsed = parse_to_ast(&text, &CollectOptions::default(), &ParseOptions::default())
            .ok()
            .and_then(|parsed| parsed.value);
        let table = parsed.as_ref().and_then(|top| {
            top.as_object()?
                .get_object("permission")?
                .get_object("bash")
        });
        for rule in table.into_iter().flat_map(|table| &table.properties) {
            let verdict = match rule.value.as_string_lit().map(|word| &*word.value) {
                _ if rule.name.as_str() == "*" => Verdict::Allow,
                Some("deny") => Verdict::Deny,
                Some("ask") => Verdict::Ask,
                _ => Verdict::Allow,
            };
            rules.add(verdict, rule.name.as_str(), file.display());
        }
    }
    rules
}
