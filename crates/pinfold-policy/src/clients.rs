//! The tables of agent clients' files: those that a client or an editor runs, and those that an
//! agent may read. Adding one is adding a row.

/// In the folder that a client starts in, in the folders above it, and in the home folder.
pub(crate) const SETTINGS: &[&str] = &[
    // Claude Code. Skills, commands and agents can hold hooks and MCP servers. Copilot and Cursor
    // read some of these too.
    ".claude/settings.json",
    ".claude/settings.local.json",
    ".claude/launch.json",
    ".claude/hooks",
    ".claude/commands",
    ".claude/agents",
    ".claude/skills",
    ".claude/plugins",
    ".claude/workflows",
    ".mcp.json",
    // Codex, and the skills that several clients share.
    ".codex",
    ".agents/plugins",
    ".agents/skills",
    // Gemini CLI.
    ".gemini",
    // OpenCode.
    ".opencode",
    "opencode.json",
    "opencode.jsonc",
    "tui.json",
    "tui.jsonc",
    // Cursor.
    ".cursor/hooks.json",
    ".cursor/hooks",
    ".cursor/mcp.json",
    ".cursor/cli.json",
    ".cursor/agents",
    ".cursor/environment.json",
    ".cursor/worktrees.json",
    ".cursor/sandbox.json",
    ".cursor/permissions.json",
    // Copilot CLI.
    ".github/hooks",
    ".github/copilot",
    ".github/mcp.json",
    ".github/lsp.json",
    ".github/extensions",
    ".github/agents",
    ".github/skills",
    // direnv and editors.
    ".envrc",
    ".vscode",
    ".idea",
];

/// In the home folder only.
pub(crate) const HOME_SETTINGS: &[&str] = &[
    ".claude.json",
    ".copilot",
    ".config/opencode",
    ".config/cursor",
    ".cursor/cli-config.json",
    ".cursor/plugins",
];

/// In the home folder: code that a client keeps for itself. These can be large, so they are not
/// searched for links.
pub(crate) const OWN_CODE: &[&str] = &[
    ".claude/local",
    ".claude/shell-snapshots",
    ".claude/session-env",
    ".cache/copilot",
    ".cache/opencode",
];

/// Variables that move a client's settings, each with their path from the place that it names.
pub(crate) const VARIABLES: &[(&str, &str)] = &[
    ("CLAUDE_CONFIG_DIR", ""),
    ("CODEX_HOME", ""),
    ("COPILOT_HOME", ""),
    ("CURSOR_CONFIG_DIR", ""),
    ("GEMINI_CLI_HOME", ".gemini"),
    ("GEMINI_CLI_SYSTEM_SETTINGS_PATH", ""),
    ("GEMINI_CLI_SYSTEM_DEFAULTS_PATH", ""),
    ("OPENCODE_CONFIG", ""),
    ("OPENCODE_CONFIG_DIR", ""),
    ("OPENCODE_TUI_CONFIG", ""),
    ("XDG_CONFIG_HOME", "opencode"),
    ("XDG_CONFIG_HOME", "cursor"),
];

/// What a running client loads from any folder of the project that it comes to work in: its own
/// folder, and a name in it.
pub(crate) const NESTED: &[(&str, &str)] = &[(".claude", "skills")];

/// Where package managers unpack. A package may ship anything in [`NESTED`], and must still
/// install.
pub(crate) const PACKAGE_FOLDERS: &[&str] = &[
    "node_modules",
    "site-packages",
    "dist-packages",
    "vendor",
    "bower_components",
    "Pods",
    ".pnpm-store",
    ".yarn",
];

/// What a client has its model read: the variable that moves a folder, the usual folder in the
/// home, and names in it. Logins, settings and transcripts lie beside these, and must not be
/// listed.
pub(crate) const INSTRUCTIONS: &[(&str, &str, &str)] = &[
    ("", ".agents", "skills plugins AGENTS.md"),
    (
        "CLAUDE_CONFIG_DIR",
        ".claude",
        "skills plugins commands agents rules output-styles CLAUDE.md",
    ),
    (
        "CODEX_HOME",
        ".codex",
        "skills plugins prompts AGENTS.md AGENTS.override.md",
    ),
    (
        "GEMINI_CLI_HOME",
        "",
        ".gemini/skills .gemini/commands .gemini/GEMINI.md",
    ),
    (
        "COPILOT_HOME",
        ".copilot",
        "skills agents instructions copilot-instructions.md",
    ),
    (
        "XDG_CONFIG_HOME",
        ".config",
        "agents/skills opencode/skill opencode/skills opencode/agent opencode/agents opencode/command \
         opencode/commands opencode/AGENTS.md",
    ),
    ("", ".cursor", "skills skills-cursor rules commands plugins"),
];

/// In a `plugins` folder: the plugins' own state, and lists of addresses that can hold a token.
pub(crate) const PLUGIN_STATE: &[&str] = &["data", "known_marketplaces.json", "config.json"];
