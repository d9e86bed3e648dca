//! The table of tool names: what each tool does. A name that is not here is never assumed to be a
//! read.

/// What a tool does.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Capability {
    Read,
    /// Reads beneath a folder, which is the working directory unless the call names one.
    Search,
    /// As `Search`, with a pattern that can itself lead to another folder.
    Glob,
    Write,
    Edit,
    /// As `Edit`, on the files that a patch names.
    Patch,
    Shell,
    /// As `Shell`, for PowerShell or cmd.
    ForeignShell,
    /// Starts another agent, which can run commands.
    Delegate,
    Fetch,
}

/// Letter case does not matter.
const TOOLS: &[(Capability, &[&str])] = &[
    (
        Capability::Read,
        &[
            "read",
            "read_file",
            "read_files",
            "read_many_files",
            "notebookread",
            "view",
            "view_image",
        ],
    ),
    (
        Capability::Search,
        &[
            "grep",
            "grep_files",
            "grep_search",
            "rg",
            "search_files",
            "list_dir",
            "list_directory",
            "ls",
            "list",
            "search_file_content",
        ],
    ),
    (Capability::Glob, &["glob", "glob_files"]),
    (
        Capability::Write,
        &[
            "write",
            "write_file",
            "write_to_file",
            "create",
            "create_file",
            "create_directory",
            "delete",
            "delete_file",
        ],
    ),
    (
        Capability::Edit,
        &[
            "edit",
            "edit_file",
            "multiedit",
            "notebookedit",
            "notebook_edit",
            "replace",
            "replace_in_file",
            "str_replace_editor",
        ],
    ),
    (Capability::Patch, &["patch", "apply_patch"]),
    (
        Capability::Shell,
        &[
            "bash",
            "shell",
            "terminal",
            "monitor",
            "run_command",
            "run_shell_command",
            "execute_command",
        ],
    ),
    (Capability::ForeignShell, &["powershell", "pwsh", "cmd"]),
    (
        Capability::Delegate,
        &[
            "task",
            "agent",
            "delegate_task",
            "invoke_agent",
            "spawn_agent",
        ],
    ),
    (Capability::Fetch, &["fetch_url", "web_fetch", "webfetch"]),
];

/// The input fields that name what a file tool acts on.
pub const PATH_FIELDS: &[&str] = &[
    "path",
    "file_path",
    "target_file",
    "notebook_path",
    "directory",
    "filePath",
    "dir_path",
    "absolute_path",
    "paths",
    "files",
];

/// The input fields that name the folder in which a command line starts.
pub const FOLDER_FIELDS: &[&str] = &[
    "cwd",
    "workdir",
    "dir_path",
    "directory",
    "working_directory",
];

pub fn capability(tool: &str) -> Option<Capability> {
    let row = TOOLS
        .iter()
        .find(|(_, names)| names.iter().any(|name| name.eq_ignore_ascii_case(tool)));
    row.map(|(capability, _)| *capability)
}

/// Whether a path scope takes this tool to send something, and so leaves its path to the exclusions
/// alone.
pub fn sends(tool: &str) -> bool {
    tool.split(|character: char| !character.is_alphanumeric())
        .any(|word| ["send", "mail", "email", "post", "publish"].contains(&word))
}

/// Whether a tool returns the content of files beneath a folder, and not just their names.
pub fn searches_content(tool: &str) -> bool {
    let names = [
        "grep",
        "grep_files",
        "grep_search",
        "rg",
        "search_files",
        "search_file_content",
        "read_many_files",
    ];
    names.iter().any(|name| name.eq_ignore_ascii_case(tool))
}

/// Whether a tool fetches the addresses in its `prompt`, also when it has a `url`.
pub fn fetches_from_prompt(tool: &str) -> bool {
    tool.eq_ignore_ascii_case("web_fetch")
}
