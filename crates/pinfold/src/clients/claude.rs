//! Claude Code.

use std::path::{Path, PathBuf};

use pinfold_policy::HostContext;
use pinfold_policy::formats::claude_path_denies;
use serde_json::{Value, json};

use super::own_rules::{OwnRules, arguments};
use super::proposal::{object, other_event, project_in, text};
use super::settings::{self, TURNS_OFF, switched};
use super::{
    Client, ClientError, ConfigFile, DEFAULTS, Fields, HookEvent, Invocation, Managed, Proposal,
    Reply, process,
};
use crate::Verdict;

const MANAGED: &str = if cfg!(target_os = "macos") {
    "/Library/Application Support/ClaudeCode"
} else {
    "/etc/claude-code"
};

/// The modes in which it has been seen to put every "ask" to the person. In the others it settles
/// those about paths that it deems sensitive by itself: `bypassPermissions` approves, `auto` and
/// `plan` ask a model, and `dontAsk` refuses.
const ASKING_MODES: [&str; 2] = ["default", "acceptEdits"];

/// No event says who agreed. A call that was asked about and then made shows only that the client
/// let it through.
const AFTER_CALL: [&str; 2] = ["PostToolUse", "PostToolUseFailure"];

pub(super) static CLIENT: Client = Client {
    name: "claude",
    title: "Claude Code",
    folder,
    read,
    reply,
    fields: Fields {
        shell_folders: &[],
        search_folder: "path",
        search_filter: Some("glob"),
    },
    exempt_tools: "agent task skill listagents sendmessage bashoutput killshell killbash taskoutput taskstop taskcreate taskget \
        tasklist taskupdate reportfindings schedulewakeup structuredoutput listmcpresourcestool",
    working_folders,
    own_rules,
    skip_in_search: |_, input, paths| {
        let given = input["glob"].as_str().unwrap_or_default().to_owned();
        let globs = paths
            .iter()
            .fold(given, |globs, path| format!("{globs} !**/{path}"));
        input
            .as_object_mut()
            .map(|fields| fields.insert("glob".into(), globs.trim().into()))
            .is_some()
    },
    config_files: |context, invocation| {
        let plain = json!({"hooks": [{"type": "command", "command": invocation.line()}]});
        let others = AFTER_CALL
            .into_iter()
            .chain(["SessionEnd"])
            .map(|event| (event, plain.clone()));
        let entries = [("PreToolUse", entry(invocation))]
            .into_iter()
            .chain(others)
            .collect();
        vec![ConfigFile::hooks(
            folder(context).join("settings.json"),
            entries,
        )]
    },
    obstacles: |context, invocation| {
        let files = files(context);
        let own_sandbox = "starts Pinfold inside Claude Code's own sandbox, where it cannot keep its records and so runs nothing";
        let (mut disabling, mut restricting) = (files.clone(), files.clone());
        if invocation.is_managed {
            disabling.retain(|file| file.starts_with(MANAGED));
            restricting.clear();
        }
        [
            switched(&disabling, "/disableAllHooks", true, TURNS_OFF),
            switched(&restricting, "/allowManagedHooksOnly", true, TURNS_OFF),
            switched(&files, "/sandbox/enabled", true, own_sandbox),
        ]
        .concat()
    },
    managed: Managed {
        folder: MANAGED,
        hook_file: "managed-settings.d/pinfold.json",
        closes: Some("runs with"),
        ..DEFAULTS.managed
    },
    unseen: &[
        "files that you mention with @, and commands that you type with !",
        "an edit whose old text is missing, which tells the model that much about any file",
        "runs with --bare or --safe-mode, which drop the hook",
    ],
    next_step: "Start Claude Code again, since a running one keeps its old hooks.",
    ..DEFAULTS
};

fn folder(context: &HostContext) -> PathBuf {
    context.relocatable("CLAUDE_CONFIG_DIR", ".claude")
}

fn files(context: &HostContext) -> Vec<PathBuf> {
    let mut files = settings::in_project(
        context,
        &[".claude/settings.json", ".claude/settings.local.json"],
    );
    files.extend([
        folder(context).join("settings.json"),
        Path::new(MANAGED).join("managed-settings.json"),
    ]);
    files.extend(settings::files_in(
        &Path::new(MANAGED).join("managed-settings.d"),
        "json",
    ));
    files
}

/// Without `onFailure`, a hook that is killed or takes too long lets the call through.
pub(super) fn entry(invocation: &Invocation) -> Value {
    json!({"matcher": "*", "hooks": [{"type": "command", "command": invocation.line(), "timeout": invocation.timeout, "onFailure": "block"}]})
}

fn read(mut payload: Value) -> Result<HookEvent, ClientError> {
    let id = text(&payload["tool_use_id"]).map(|id| format!("{} {id}", payload["session_id"]));
    if AFTER_CALL
        .iter()
        .any(|event| payload["hook_event_name"] == *event)
    {
        return Ok(id.map_or(HookEvent::Nothing, HookEvent::Made));
    } else if let Some(event) = other_event(&payload["hook_event_name"], &payload["session_id"]) {
        return Ok(event);
    }
    let mut proposal = Proposal::from_payload(&mut payload, "CLAUDE_PROJECT_DIR")?;
    proposal.split_name("mcp__", "__")?;
    if let Some(server) = text(&payload["mcp_server"]["name"]) {
        let spelled = server.replace(
            |each: char| !each.is_ascii_alphanumeric() && each != '-',
            "_",
        );
        if let Some((_, tool)) = proposal.mcp.iter().find(|(name, _)| *name == spelled) {
            proposal.mcp = vec![(server, tool.clone())];
        }
    }
    if proposal.tool == "Monitor" && !proposal.input["ws"].is_null() {
        return Err(ClientError::UnconfinedWebSocket);
    }
    // Copilot and Cursor run Claude Code's hooks too, and drop a rewrite or an ask.
    let is_itself = payload["permission_mode"].is_string()
        && payload["cursor_version"].is_null()
        && project_in("COPILOT_PROJECT_DIR").is_none();
    Ok(Proposal {
        id,
        can_ask: is_itself
            && ASKING_MODES
                .iter()
                .any(|mode| payload["permission_mode"] == *mode),
        ignores_rewrite: !is_itself,
        keeps_folder: is_itself && proposal.tool == "Bash",
        keeps_prompt: payload["permission_mode"] == "plan",
        expects_block: proposal.input["dangerouslyDisableSandbox"] == true,
        ..proposal
    }
    .into())
}

pub(super) fn reply(proposal: &Proposal, reply: Reply) -> Option<Value> {
    let (verdict, reason, input) = reply.into_parts();
    let mut output = object([
        ("permissionDecision", verdict.into()),
        ("permissionDecisionReason", reason.into()),
        ("updatedInput", input.into()),
        ("additionalContext", proposal.note.clone().into()),
    ])?;
    output["hookEventName"] = "PreToolUse".into();
    Some(json!({"hookSpecificOutput": output}))
}

/// Plans, this project's memory and long results, and the output of its background tasks.
fn working_folders(context: &HostContext, proposal: &Proposal) -> Vec<PathBuf> {
    let mut folders = vec![folder(context).join("plans")];
    if let Some((own, project)) = proposal
        .transcript
        .as_ref()
        .and_then(|file| Some((file.with_extension(""), file.parent()?)))
    {
        #[cfg(unix)]
        folders.extend(
            project
                .file_name()
                .zip(own.file_name())
                .map(|(project, session)| {
                    let user = format!("claude-{}", rustix::process::getuid().as_raw());
                    let scratch = context
                        .path_variable("CLAUDE_CODE_TMPDIR")
                        .map_or_else(std::env::temp_dir, Path::to_owned);
                    scratch.join(user).join(project).join(session).join("tasks")
                }),
        );
        folders.extend([project.join("memory"), own]);
    }
    folders
}

fn own_rules(context: &HostContext) -> OwnRules {
    let mut rules = OwnRules::default();
    let mut add = |verdict, text: &str, source: &dyn std::fmt::Display| {
        arguments(text, "Bash").for_each(|pattern| rules.add(verdict, pattern, source));
        if verdict == Verdict::Deny {
            rules.path_denies.extend(claude_path_denies(text));
        }
    };
    for file in files(context) {
        let found = settings::read(&file);
        for (list, verdict) in [("ask", Verdict::Ask), ("deny", Verdict::Deny)] {
            settings::texts(&found["permissions"][list])
                .for_each(|text| add(verdict, text, &file.display()));
        }
    }
    for text in process::flag_values(&["--disallowedTools", "--disallowed-tools"]) {
        add(Verdict::Deny, &text, &"--disallowedTools");
    }
    rules.strictest_last()
}
