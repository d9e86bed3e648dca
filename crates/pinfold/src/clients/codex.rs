//! Codex CLI. It runs a call that is answered "ask", and takes an allow only together with a
//! rewrite.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use jsonc_parser::ParseOptions;
use pinfold_engine::resolve::patch::PatchLine;
use pinfold_policy::{HostContext, SCRATCH, hash_of};
use serde_json::{Value, json};

use super::own_rules::OwnRules;
use super::proposal::other_event;
use super::settings::{self, TURNS_OFF, switched};
use super::{
    Client, ClientError, ConfigFile, DEFAULTS, ForcedSetting, HookEvent, Invocation, Managed,
    Proposal, Reply, Switch, claude,
};
use crate::Verdict;

const MANAGED: &str = "/etc/codex";
const NO_SANDBOX: &str = "danger-full-access";
const MAX_PREFIXES: usize = 1000;

pub(super) static CLIENT: Client = Client {
    name: "codex",
    title: "Codex",
    folder,
    read,
    reply: |proposal, reply| match reply {
        Reply::Pass { input: None, .. } => None,
        Reply::Pass { input, .. } => claude::reply(
            proposal,
            Reply::Pass {
                input,
                skips_prompt: true,
            },
        ),
        Reply::Ask { reason, .. } | Reply::Deny(reason) => {
            claude::reply(proposal, Reply::Deny(reason))
        }
    },
    exempt_tools: "spawn_agent send_input send_message resume_agent wait wait_agent close_agent list_agents list_agent_models \
        tool_search list_mcp_resources list_mcp_resource_templates",
    own_rules,
    servers: |context| settings::keys(configurations(context), "mcp_servers"),
    config_files: |context, invocation| {
        let rule = format!(
            "# Written by `pinfold install`. A wrapped line runs in Pinfold's sandbox, in place of Codex's.\n\
             prefix_rule(pattern={}, decision=\"allow\")\n",
            json!([invocation.program, "wrapped"])
        );
        vec![
            ConfigFile::hooks(
                folder(context).join("hooks.json"),
                vec![("PreToolUse", claude::entry(invocation))],
            ),
            ConfigFile::whole(folder(context).join("rules/pinfold.rules"), rule),
        ]
    },
    obstacles: |context, invocation| {
        let required = [Path::new(MANAGED).join("requirements.toml")];
        let is_forced = !switched(&required, "/features/hooks", true, "").is_empty();
        let files = if is_forced {
            Vec::new()
        } else {
            configurations(context)
        };
        let switched_off = switched(&files, "/features/hooks", false, TURNS_OFF);
        if invocation.is_managed {
            return switched_off;
        }
        [
            switched_off,
            switched(&required, "/allow_managed_hooks_only", true, TURNS_OFF),
            missing_approval(context, invocation).into_iter().collect(),
        ]
        .concat()
    },
    forced_in_ring,
    arguments_in_ring: without_own_sandbox,
    managed: Managed {
        folder: MANAGED,
        hook_file: "hooks.json",
        switch: Some(("requirements.toml", Switch::On("features", "hooks"))),
        ..DEFAULTS.managed
    },
    unseen: &[
        "what the model types into a running process (which stays confined), and commands that you type with !",
        "the shell program that the model names for a command, which only Codex's own sandbox holds",
        "web search",
    ],
    next_step: "Start Codex again. While the hook is not approved, `codex exec` skips it without a word.",
    ..DEFAULTS
};

fn folder(context: &HostContext) -> PathBuf {
    context.relocatable("CODEX_HOME", ".codex")
}

/// The folders that hold its settings and rules.
fn folders(context: &HostContext) -> impl Iterator<Item = PathBuf> {
    [MANAGED.into(), folder(context)]
        .into_iter()
        .chain(settings::in_project(context, &[".codex"]))
}

fn configurations(context: &HostContext) -> Vec<PathBuf> {
    folders(context)
        .map(|folder| folder.join("config.toml"))
        .collect()
}

fn read(mut payload: Value) -> Result<HookEvent, ClientError> {
    if let Some(event) = other_event(&payload["hook_event_name"], &payload["session_id"]) {
        return Ok(event);
    }
    // The model chooses the payload's folder, while the hook is started in the project.
    let mut proposal = Proposal {
        project: None,
        ..Proposal::from_payload(&mut payload, "")?
    };
    proposal.split_name("mcp__", "__")?;
    // Codex applies such a line itself, which it cannot do inside a wrapper.
    let command = proposal.input["command"]
        .as_str()
        .unwrap_or_default()
        .to_owned();
    if proposal.tool == "Bash"
        && let Some(line) = PatchLine::parse(&command)
    {
        proposal = Proposal {
            tool: "apply_patch".into(),
            input: json!({"command": line.patch}),
            cwd: Some(
                proposal
                    .cwd
                    .unwrap_or_default()
                    .join(line.folder.unwrap_or_default()),
            ),
            rewritten: (line.quoted() != command.trim() || line.patch.contains(SCRATCH))
                .then(|| json!({"command": line.quoted()})),
            ignores_rewrite: !line.patch.contains(SCRATCH),
            is_sent_twice: true,
            ..proposal
        };
    }
    Ok(proposal.into())
}

/// Codex keeps a hash of each hook's definition that the person has approved. This is its key for
/// Pinfold's hook, and that hash.
fn approval(context: &HostContext, invocation: &Invocation) -> Option<(String, String)> {
    let file = folder(context).join("hooks.json");
    let hooks = settings::read(&file);
    let ((outer, inner), group, hook) = invocation.find(&hooks["hooks"]["PreToolUse"]).next()?;
    let mut definition =
        json!({"event_name": "pre_tool_use", "hooks": [hook], "matcher": group["matcher"]});
    definition["hooks"][0]["async"] = false.into();
    let key = format!("{}:pre_tool_use:{outer}:{inner}", file.display());
    Some((
        key,
        format!("sha256:{}", hash_of(definition.to_string().as_bytes())),
    ))
}

/// Its own sandbox cannot start in a ring, and its hooks are in another file there.
fn forced_in_ring(
    person: &HostContext,
    own: &HostContext,
    invocation: &Invocation,
) -> Vec<ForcedSetting> {
    let (file, [old, new]) = (
        folder(own).join("config.toml"),
        [person, own].map(|each| folder(each).join("hooks.json").display().to_string()),
    );
    let configuration = settings::read(&file);
    let approved = configuration["hooks"]["state"]
        .as_object()
        .into_iter()
        .flatten();
    let moved = approved.filter_map(|(key, state)| {
        Some((format!("{new}{}", key.strip_prefix(&old)?), state.clone()))
    });
    let ours = approval(own, invocation).map(|(key, hash)| (key, json!({"trusted_hash": hash})));
    let states = moved.chain(ours).map(|(key, state)| {
        (
            file.clone(),
            vec!["hooks".into(), "state".into(), key],
            state,
        )
    });
    states
        .chain([(file.clone(), vec!["sandbox_mode".into()], NO_SANDBOX.into())])
        .collect()
}

fn without_own_sandbox(words: &mut [OsString]) {
    for index in 1..words.len() {
        match words[index].to_str() {
            Some("workspace-write")
                if words[index - 1] == "--sandbox" || words[index - 1] == "-s" =>
            {
                words[index] = NO_SANDBOX.into()
            }
            Some("--sandbox=workspace-write" | "--full-auto") => {
                words[index] = format!("--sandbox={NO_SANDBOX}").into()
            }
            _ => {}
        }
    }
}

fn missing_approval(context: &HostContext, invocation: &Invocation) -> Option<String> {
    let (key, hash) = approval(context, invocation)?;
    let state = &settings::read(&folder(context).join("config.toml"))["hooks"]["state"][key];
    let is_trusted = state["trusted_hash"] == hash && state["enabled"] != false;
    if is_trusted {
        return None;
    }
    Some(
        "The hook is not approved, or is switched off: start `codex` and approve it in the review."
            .into(),
    )
}

/// The list that a text starts with.
fn leading_list(text: &str) -> Option<Value> {
    let mut ends = text.match_indices(']');
    ends.find_map(|(end, _)| {
        jsonc_parser::parse_to_serde_value(&text[..=end], &ParseOptions::default()).ok()
    })
}

/// What follows `name =` in a rule.
fn argument<'a>(rule: &'a str, name: &str) -> Option<&'a str> {
    rule.match_indices(name)
        .find_map(|(at, _)| rule[at + name.len()..].trim_start().strip_prefix('='))
        .map(str::trim_start)
}

/// `None` if it is computed, since a rule file is a program.
fn decision(rule: &str) -> Option<Verdict> {
    let words = [
        ("forbidden", Verdict::Deny),
        ("prompt", Verdict::Ask),
        ("allow", Verdict::Allow),
    ];
    let quoted = |text: &str| {
        let (word, _) = text
            .trim_start()
            .strip_prefix(['"', '\''])?
            .split_once(['"', '\''])?;
        words
            .iter()
            .find(|(name, _)| *name == word)
            .map(|(_, verdict)| *verdict)
    };
    match argument(rule, "decision") {
        Some(text) => quoted(text),
        // Without its name, it follows the pattern.
        None => rule
            .split(']')
            .find_map(|rest| quoted(rest.trim_start().strip_prefix(',')?))
            .or(Some(Verdict::Allow)),
    }
}

/// How the commands of a pattern start. Each of its words may be a list of alternatives.
fn prefixes(pattern: &Value) -> Option<Vec<String>> {
    let mut starts = vec![String::new()];
    for word in pattern.as_array()? {
        let choices: Vec<&str> = settings::texts(word).collect();
        // Shorter prefixes match all that the longer ones would.
        if starts.len() > 1 && starts.len() * choices.len() > MAX_PREFIXES {
            break;
        }
        starts = starts
            .iter()
            .flat_map(|start| {
                choices
                    .iter()
                    .map(move |choice| format!("{start} {choice}"))
            })
            .collect();
    }
    (starts.iter().any(|start| !start.is_empty())).then_some(starts)
}

fn own_rules(context: &HostContext) -> OwnRules {
    let mut rules = OwnRules::default();
    for file in
        folders(context).flat_map(|folder| settings::files_in(&folder.join("rules"), "rules"))
    {
        let text = settings::text_of(&file);
        let text: Vec<&str> = text
            .lines()
            .filter(|line| !line.trim_start().starts_with('#'))
            .collect();
        for rule in text.join("\n").split("prefix_rule").skip(1) {
            let pattern = argument(rule, "pattern").or(rule.trim_start().strip_prefix('('));
            match (
                decision(rule),
                pattern.and_then(leading_list).as_ref().and_then(prefixes),
            ) {
                (Some(Verdict::Allow), _) => {}
                (Some(verdict), Some(prefixes)) => prefixes
                    .iter()
                    .for_each(|prefix| rules.add_prefix(verdict, prefix, file.display())),
                _ => rules.add_unreadable(file.display()),
            }
        }
    }
    rules.strictest_last()
}
