//! Cursor, from its documentation alone. It ignores "ask".

use std::path::PathBuf;

use pinfold_policy::HostContext;
use serde_json::{Value, json};

use super::own_rules::{OwnRules, arguments};
use super::proposal::{object, other_event, text};
use super::{
    Client, ClientError, ConfigFile, DEFAULTS, Fields, HookEvent, Managed, Proposal, settings,
};
use crate::Verdict;

pub(super) static CLIENT: Client = Client {
    name: "cursor",
    title: "Cursor (untested)",
    folder,
    read,
    reply: |_, reply| match reply.into_parts() {
        (_, Some(reason), _) => {
            Some(json!({"permission": "deny", "user_message": reason, "agent_message": reason}))
        }
        (.., input) => object([
            ("permission", "allow".into()),
            ("updated_input", input.into()),
        ]),
    },
    fields: Fields {
        shell_folders: &["working_directory", "cwd"],
        search_folder: "path",
        search_filter: None,
    },
    exempt_tools: "task",
    own_rules: |context| {
        let mut rules = OwnRules::default();
        for file in [
            folder(context).join("cli-config.json"),
            context.project.join(".cursor/cli.json"),
        ] {
            for text in settings::texts(&settings::read(&file)["permissions"]["deny"]) {
                arguments(text, "Shell")
                    .for_each(|prefix| rules.add_prefix(Verdict::Deny, prefix, file.display()));
            }
        }
        rules
    },
    config_files: |context, invocation| {
        let entry = json!({"command": invocation.line(), "timeout": 60, "failClosed": true});
        vec![ConfigFile::versioned_hooks(
            folder(context).join("hooks.json"),
            vec![("preToolUse", entry)],
        )]
    },
    managed: Managed {
        folder: if cfg!(target_os = "macos") {
            "/Library/Application Support/Cursor"
        } else {
            "/etc/cursor"
        },
        hook_file: "hooks.json",
        ..DEFAULTS.managed
    },
    unseen: &[
        "Tab completion, and a cloud agent's first turns",
        "which server an MCP tool belongs to: name it as Mcp(cursor/TOOL)",
    ],
    next_step: "Start Cursor again. Pinfold has never been run with it, so check `pinfold log` after a first call.",
    ..DEFAULTS
};

fn folder(context: &HostContext) -> PathBuf {
    context.home.join(".cursor")
}

fn read(mut payload: Value) -> Result<HookEvent, ClientError> {
    if let Some(event) = other_event(&payload["hook_event_name"], &payload["conversation_id"]) {
        return Ok(event);
    } else if payload["hook_event_name"]
        .as_str()
        .is_some_and(|event| event != "preToolUse")
    {
        return Err(ClientError::WrongEvent);
    }
    let mut proposal = Proposal::from_payload(&mut payload, "")?;
    proposal.mcp.extend(
        proposal
            .tool
            .strip_prefix("MCP:")
            .map(|tool| ("cursor".into(), tool.into())),
    );
    // Its hooks are started in the folder of its settings.
    let project = text(&payload["workspace_roots"][0])
        .map(PathBuf::from)
        .or(proposal.project.take())
        .ok_or(ClientError::NoWorkspace)?;
    Ok(Proposal {
        session: text(&payload["conversation_id"]),
        project: Some(project),
        ..proposal
    }
    .into())
}
