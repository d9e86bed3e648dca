//! GitHub Copilot CLI. It drops a rewrite that comes with "ask", and its hook's allow overrides
//! `--deny-tool`.

use std::path::PathBuf;

use pinfold_engine::call::{ReadError, parse_call};
use pinfold_engine::request::tools::{Capability, capability};
use pinfold_policy::HostContext;
use serde_json::{Value, json};

use super::own_rules::{OwnRules, arguments};
use super::proposal::{object, other_event, project_in, text};
use super::settings::{self, TURNS_OFF, switched};
use super::{
    Client, ClientError, ConfigFile, DEFAULTS, Fields, HookEvent, Managed, Proposal, claude,
    process, search,
};
use crate::Verdict;

const PROJECT: &str = "COPILOT_PROJECT_DIR";

pub(super) static CLIENT: Client = Client {
    name: "copilot",
    title: "Copilot CLI",
    folder,
    read,
    reply: |proposal, reply| {
        if proposal.in_claude_form {
            return claude::reply(proposal, reply);
        }
        let (verdict, reason, input) = reply.into_parts();
        object([
            ("permissionDecision", verdict.into()),
            ("permissionDecisionReason", reason.into()),
            ("modifiedArgs", input.into()),
        ])
    },
    fields: Fields {
        shell_folders: &[],
        search_folder: "paths",
        search_filter: Some("glob"),
    },
    exempt_tools: "task task_complete read_agent write_agent list_agents read_bash stop_bash list_bash skill sql exit_plan_mode \
        fetch_copilot_cli_documentation",
    working_folders: |context, proposal| {
        proposal
            .session
            .iter()
            .map(|id| folder(context).join("session-state").join(id))
            .collect()
    },
    own_rules: |_| {
        let mut rules = OwnRules::default();
        for text in process::flag_values(&["--deny-tool"]) {
            let everything = text
                .split(',')
                .any(|tool| tool.trim() == "shell")
                .then_some("*");
            arguments(&text, "shell")
                .chain(everything)
                .for_each(|prefix| rules.add_prefix(Verdict::Deny, prefix, "--deny-tool"));
        }
        rules
    },
    servers: |context| {
        let own = settings::in_project(context, &[".mcp.json", ".github/mcp.json"]);
        settings::keys(
            own.into_iter()
                .chain([folder(context).join("mcp-config.json")]),
            "mcpServers",
        )
    },
    skip_in_search: |_, input, paths| search::skip_by_glob(input, "glob", paths),
    config_files: |context, invocation| {
        let entry = json!({"type": "command", "bash": invocation.line(), "powershell": format!("& {}", invocation.line()), "timeoutSec": invocation.timeout});
        let entries = vec![("preToolUse", entry.clone()), ("postToolUse", entry)];
        vec![ConfigFile::versioned_hooks(
            folder(context).join("hooks/pinfold.json"),
            entries,
        )]
    },
    obstacles: |context, invocation| {
        if invocation.is_managed {
            return Vec::new();
        }
        let names = [
            ".github/copilot/settings.json",
            ".github/copilot/settings.local.json",
            ".claude/settings.json",
            ".claude/settings.local.json",
        ];
        let own = ["settings.json", "config.json", "hooks/pinfold.json"]
            .map(|name| folder(context).join(name));
        switched(
            &[&settings::in_project(context, &names)[..], &own].concat(),
            "/disableAllHooks",
            true,
            TURNS_OFF,
        )
    },
    managed: Managed {
        folder: "/etc/github-copilot",
        hook_file: "policy.d/pinfold.json",
        ..DEFAULTS.managed
    },
    unseen: &[
        "commands that you type with !",
        "a hook that hangs for 60 seconds, after which the call runs",
    ],
    forced_in_ring: |_, own, _| {
        let file = folder(own).join("settings.json");
        let is_on = settings::read(&file)["sandbox"]["enabled"] == true;
        Vec::from_iter(
            is_on.then(|| (file, vec!["sandbox".into(), "enabled".into()], false.into())),
        )
    },
    next_step: "Start Copilot CLI again.",
    ..DEFAULTS
};

fn folder(context: &HostContext) -> PathBuf {
    context.relocatable("COPILOT_HOME", ".copilot")
}

fn read(mut payload: Value) -> Result<HookEvent, ClientError> {
    // Its own form has no id for the call, and no name for the event.
    let id = json!([
        payload["sessionId"],
        payload["toolName"],
        payload["toolArgs"]
    ])
    .to_string();
    let other = ["hook_event_name", "hookName"]
        .iter()
        .find_map(|field| other_event(&payload[field], &Value::Null));
    if !payload["toolResult"].is_null() {
        return Ok(HookEvent::Made(id));
    } else if let Some(event) = other {
        return Ok(event);
    }
    let mut proposal = if payload["toolName"].is_null() {
        Proposal {
            in_claude_form: true,
            ..Proposal::from_payload(&mut payload, PROJECT)?
        }
    } else {
        // Some versions send the arguments as JSON text, while a patch is plain text.
        let input = payload["toolArgs"].take();
        let is_json = |text: &&str| {
            text.trim_start_matches('\u{feff}')
                .trim_start()
                .starts_with('{')
        };
        let input = match input
            .as_str()
            .filter(is_json)
            .map(|text| parse_call(text.as_bytes()))
        {
            Some(Ok(parsed)) => parsed,
            None | Some(Err(ReadError::Malformed(_))) => input,
            Some(Err(cause)) => return Err(ClientError::Arguments(cause)),
        };
        let cwd = text(&payload["cwd"]).map(PathBuf::from);
        Proposal {
            session: text(&payload["parentAgentId"]).or_else(|| text(&payload["sessionId"])),
            id: Some(id),
            project: project_in(PROJECT).or_else(|| cwd.clone()),
            cwd,
            ..Proposal::new(&payload["toolName"], input)?
        }
    };
    proposal.split_name("", "-")?;
    if proposal.tool == "write_bash"
        && let Some(typed) = proposal.input["input"].as_str()
    {
        let line = format!(":\n{}", typed.replace("{enter}", "\n"));
        proposal = Proposal {
            tool: "bash".into(),
            input: json!({"command": line}),
            is_typed: true,
            ..proposal
        };
    }
    let is_shell = capability(&proposal.tool) == Some(Capability::Shell);
    let has_denies = || {
        !process::flag_values(&["--deny-tool", "--deny-url"])
            .iter()
            .all(|text| text.starts_with("shell") && !text.contains(','))
    };
    // The payload tells no mode, and none is needed: it prompts, also under `--yolo`, or refuses
    // where nobody is there.
    Ok(Proposal {
        can_ask: !is_shell && !pinfold_engine::request::tools::searches_content(&proposal.tool),
        keeps_prompt: !is_shell && has_denies(),
        ..proposal
    }
    .into())
}
