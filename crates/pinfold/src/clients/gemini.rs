//! Gemini CLI. A headless run hangs on "ask", and the payload does not tell such a run from
//! another.

use std::path::{Path, PathBuf};

use pinfold_engine::resolve::{fixed_part, glob};
use pinfold_engine::text::word;
use pinfold_policy::HostContext;
use serde_json::{Value, json};

use super::own_rules::{OwnRules, arguments};
use super::proposal::{object, other_event, project_in, text};
use super::settings::{self, TURNS_OFF, switched};
use super::{
    Client, ClientError, ConfigFile, DEFAULTS, Fields, HookEvent, Invocation, Managed, Proposal,
    Reply, Switch, search,
};
use crate::Verdict;

const MANAGED: &str = if cfg!(target_os = "macos") {
    "/Library/Application Support/GeminiCli"
} else {
    "/etc/gemini-cli"
};

const WRITING_TOOLS: [&str; 2] = ["write_file", "replace"];
/// The field that the hook adds to a write that it allows. Without the hook, Gemini CLI asks as it
/// did before.
const JUDGED: &str = "judged_by_pinfold";

pub(super) static CLIENT: Client = Client {
    name: "gemini",
    title: "Gemini CLI",
    folder,
    read,
    reply,
    fields: Fields {
        shell_folders: &["dir_path"],
        search_folder: "dir_path",
        search_filter: Some("include_pattern"),
    },
    exempt_tools: "invoke_agent complete_task update_topic enter_plan_mode exit_plan_mode activate_skill get_internal_docs \
        list_background_processes read_background_output codebase_investigator generalist cli_help",
    // Its transcripts lie in a folder of this project's working folder.
    working_folders: |context, proposal| {
        let all = folder(context).join("tmp");
        let own = proposal
            .transcript
            .iter()
            .flat_map(|file| file.ancestors())
            .find(|own| own.parent() == Some(&all));
        own.into_iter().map(Into::into).collect()
    },
    own_rules,
    skip_in_search: |context, input, paths| {
        input["pattern"].is_string()
            && has_ripgrep(context)
            && search::skip_by_glob(input, "include_pattern", paths)
    },
    config_files: |context, invocation| {
        let hook = |line| json!([{"type": "command", "command": line, "timeout": invocation.timeout * 1000}]);
        let entries = vec![
            (
                "BeforeTool",
                json!({"matcher": "*", "hooks": hook(blocking(invocation))}),
            ),
            (
                "AfterTool",
                json!({"matcher": "write_file|replace", "hooks": hook(invocation.line())}),
            ),
            ("SessionEnd", json!({"hooks": hook(invocation.line())})),
        ];
        vec![
            ConfigFile::hooks(folder(context).join("settings.json"), entries),
            ConfigFile::whole(
                folder(context).join("policies/pinfold.toml"),
                allow_rules(invocation),
            ),
        ]
    },
    obstacles: |context, _| {
        let mut files = files(context);
        let names_hook = |file: &&PathBuf| {
            settings::texts(&settings::read(file)["hooksConfig"]["disabled"])
                .any(|name| name.contains(" hook gemini"))
        };
        let disabling = files.iter().filter(names_hook);
        let listed = disabling
            .map(|file| {
                format!(
                    "{} lists the hook in `hooksConfig.disabled`.",
                    file.display()
                )
            })
            .collect();
        if !switched(&files[..1], "/hooksConfig/enabled", true, "").is_empty() {
            files.clear();
        }
        [
            listed,
            switched(&files, "/hooksConfig/enabled", false, TURNS_OFF),
        ]
        .concat()
    },
    managed: Managed {
        folder: MANAGED,
        hook_file: "settings.json",
        switch: Some(("settings.json", Switch::On("hooksConfig", "enabled"))),
        gaps: &[
            "listing the hook in `hooksConfig.disabled`",
            "setting GEMINI_CLI_SYSTEM_SETTINGS_PATH",
        ],
        closes: None,
    },
    unseen: &[
        "files that you mention with @, and commands that you type with !",
        "a hook that hangs for 60 seconds, after which the call runs",
    ],
    next_step: "Start Gemini CLI again. A headless run needs a folder that you have trusted in it.",
    ..DEFAULTS
};

fn folder(context: &HostContext) -> PathBuf {
    context.relocatable("GEMINI_CLI_HOME", "").join(".gemini")
}

/// The folders of its settings and policies, the system's first.
fn folders(context: &HostContext) -> [PathBuf; 3] {
    [
        Path::new(MANAGED).into(),
        folder(context),
        context.project.join(".gemini"),
    ]
}

fn files(context: &HostContext) -> Vec<PathBuf> {
    folders(context)
        .map(|folder| folder.join("settings.json"))
        .into()
}

/// Only status 2 blocks, and a hook that is killed has another.
fn blocking(invocation: &Invocation) -> String {
    invocation.line() + if cfg!(unix) { " || exit 2" } else { "" }
}

/// A hook's allow does not skip the prompt, so these do. Any rule of the user's has a higher
/// priority.
fn allow_rules(invocation: &Invocation) -> String {
    let prefixes = json!([
        format!("{} wrapped", word(&invocation.program)),
        "pinfold wrapped"
    ]);
    let rule = |tools: &str| {
        format!(
            "\n[[rule]]\n{tools}\ndecision = \"allow\"\npriority = 0\nmodes = [\"default\", \"autoEdit\"]\n"
        )
    };
    "# Written by `pinfold install`. Pinfold's hook decides these calls.\n".to_owned()
        + &rule(&format!(
            "toolName = \"run_shell_command\"\ncommandPrefix = {prefixes}"
        ))
        + &rule(&format!(
            "toolName = {}\nargsPattern = '\"{JUDGED}\":true'",
            json!(WRITING_TOOLS)
        ))
}

/// It searches with ripgrep only if the system has it. Its other ways find nothing under a glob
/// that excludes.
fn has_ripgrep(context: &HostContext) -> bool {
    let mut folders = context
        .variable("PATH")
        .into_iter()
        .flat_map(std::env::split_paths);
    let found = folders.find_map(|folder| folder.join("rg").canonicalize().ok());
    found.is_some_and(|program| {
        ["/usr/bin", "/usr/local/bin"]
            .iter()
            .any(|folder| program.starts_with(folder))
    }) && switched(&files(context), "/tools/useRipgrep", false, "").is_empty()
}

fn reply(proposal: &Proposal, reply: Reply) -> Option<Value> {
    let (verdict, reason, mut input) = reply.into_parts();
    if reason.is_some() {
        return Some(json!({"decision": "deny", "reason": reason, "systemMessage": reason}));
    } else if verdict.is_some() && WRITING_TOOLS.contains(&&*proposal.tool) {
        input.get_or_insert_with(|| proposal.input.clone())[JUDGED] = true.into();
    }
    object([
        ("decision", verdict.into()),
        (
            "hookSpecificOutput",
            object([("tool_input", input.into())]).into(),
        ),
    ])
}

fn read(mut payload: Value) -> Result<HookEvent, ClientError> {
    if let Some(event) = other_event(&payload["hook_event_name"], &payload["session_id"]) {
        return Ok(event);
    }
    let mut proposal = Proposal::from_payload(&mut payload, "GEMINI_PROJECT_DIR")?;
    proposal.split_name("mcp_", "_")?;
    if let Some(named) =
        text(&payload["mcp_context"]["server_name"]).zip(text(&payload["mcp_context"]["tool_name"]))
    {
        proposal.mcp = vec![named];
    }
    let (cwd, input) = (
        proposal.cwd.clone().unwrap_or_default(),
        &mut proposal.input,
    );
    match (proposal.tool.as_str(), text(&input["file_path"])) {
        ("read_file" | "write_file" | "replace", Some(path)) => {
            if let Some(file) = absolute_path(&proposal.tool, &path, &cwd) {
                input["file_path"] = file.to_string_lossy().into();
                proposal.rewritten = Some(input.clone());
            }
        }
        // Its globs ignore letter case, so they may match anything in the project.
        ("read_many_files", _) if input.is_object() => {
            let patterns =
                settings::texts(&input["include"]).chain(settings::texts(&input["paths"]));
            let patterns: Vec<String> =
                patterns.map(|pattern| pattern.replace('\\', "/")).collect();
            if !patterns
                .iter()
                .all(|pattern| glob::stays_beneath_its_start(pattern))
            {
                return Err(ClientError::GlobLeavesFolder);
            }
            proposal.ignores_rewrite = true;
            let roots = patterns
                .iter()
                .map(|pattern| cwd.join(fixed_part(pattern)))
                .chain([cwd.clone()]);
            *input = json!({"paths": roots.map(|root| root.to_string_lossy().into_owned()).collect::<Vec<_>>()});
        }
        _ => {}
    }
    Ok(proposal.into())
}

/// The full path to put in place of a relative one, where Gemini CLI would not simply start from
/// the project. Others are left alone, since in plan mode they name a plan.
fn absolute_path(tool: &str, path: &str, project: &Path) -> Option<PathBuf> {
    let first_step = path.split('/').next().unwrap_or_default();
    if let Some(name) = path.strip_prefix('@')
        && !project.join(first_step).exists()
    {
        return Some(project.join(name.trim_start_matches(['/', '\\'])));
    }
    // It starts from the repository of the file that is open in the editor.
    let is_in_editor = project_in("GEMINI_CLI_IDE_WORKSPACE_PATH").is_some();
    // It looks for a missing file anywhere in the project, and edits that one.
    let is_searched_for = tool == "replace" && !project.join(path).exists();
    if Path::new(path).is_relative() && (is_in_editor || is_searched_for) {
        Some(project.join(path))
    } else {
        None
    }
}

fn own_rules(context: &HostContext) -> OwnRules {
    let mut rules = OwnRules::default();
    for file in files(context) {
        let found = settings::read(&file);
        for text in settings::texts(&found["tools"]["exclude"])
            .chain(settings::texts(&found["excludeTools"]))
        {
            let prefixes = arguments(text, "run_shell_command").chain(arguments(text, "ShellTool"));
            prefixes.for_each(|prefix| rules.add_prefix(Verdict::Deny, prefix, file.display()));
        }
    }
    let policies = folders(context)
        .into_iter()
        .flat_map(|folder| settings::files_in(&folder.join("policies"), "toml"));
    for file in policies.filter(|file| !file.ends_with("pinfold.toml")) {
        for rule in settings::read(&file)["rule"]
            .as_array()
            .into_iter()
            .flatten()
        {
            let verdict = match rule["decision"].as_str() {
                Some("deny") => Verdict::Deny,
                Some("ask_user") => Verdict::Ask,
                _ => continue,
            };
            settings::texts(&rule["commandPrefix"])
                .for_each(|prefix| rules.add_prefix(verdict, prefix, file.display()));
            settings::texts(&rule["commandRegex"])
                .for_each(|text| rules.add_expression(verdict, text, file.display()));
        }
    }
    rules.strictest_last()
}
