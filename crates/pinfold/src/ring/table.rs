//! What each client keeps where, and which hosts it needs. Adding a file or a host is adding a word.
//!
//! A name that ends in `/` is a folder, and `*` is any text. A file that no list names is copied for
//! the run, and such a folder starts empty. What a client writes to either is dropped.

/// A folder of a client's, which a variable can move.
#[derive(Clone, Copy)]
pub(super) struct Folder {
    pub(super) variable: &'static str,
    /// Where the variable leads when it is not set, from the home folder.
    pub(super) usual: &'static str,
    /// The folder's path from there.
    pub(super) beneath: &'static str,
    /// Other names that the client looks for where the variable leads.
    pub(super) beside: &'static str,
    /// Settings, and whatever else can make the client run code. It cannot change these.
    pub(super) config: &'static str,
    /// Files with both settings and state. It changes a copy.
    pub(super) mixed: &'static str,
    /// State that it writes to the person's own folder, as are the next two.
    pub(super) state: &'static str,
    pub(super) logins: &'static str,
    pub(super) transcripts: &'static str,
    /// The login in which an entry can name settings to fetch. It changes a copy of that.
    pub(super) checked: &'static str,
    /// Where it keeps old copies of its login.
    pub(super) backups: &'static str,
    /// Programs that lie in a folder of state.
    pub(super) code: &'static str,
}

pub(super) struct Needs {
    pub(super) client: &'static str,
    pub(super) folders: &'static [Folder],
    /// The hosts of its model and its login. A base URL in its settings or variables adds one.
    pub(super) hosts: &'static str,
    /// Hosts that commands may have a use for too.
    pub(super) shared_hosts: &'static str,
    /// How the addresses of its login pages start.
    pub(super) login_pages: &'static str,
    /// The variables that it gets and its commands do not.
    pub(super) variables: &'static str,
    /// Set for it.
    pub(super) sets: &'static [(&'static str, &'static str)],
    /// Put before the person's arguments.
    pub(super) arguments: &'static [&'static str],
    /// The variable by which programs know that this client runs them.
    pub(super) marker: &'static str,
}

/// This one stays from run to run, since clients unpack and download into it.
pub(super) const CACHE: &str = "XDG_CACHE_HOME";
/// It lies in the home folder itself, unless the variable is set.
pub(super) const CLAUDE_JSON: &str = ".claude.json";

const FOLDER: Folder = Folder {
    variable: CACHE,
    usual: ".cache",
    beneath: "",
    beside: "",
    config: "",
    mixed: "",
    state: "",
    logins: "",
    transcripts: "",
    checked: "",
    backups: "",
    code: "",
};

pub(super) const UNKNOWN: Needs = Needs {
    client: "",
    folders: &[],
    hosts: "",
    shared_hosts: "",
    login_pages: "",
    variables: "",
    sets: &[],
    arguments: &[],
    marker: "",
};

pub(super) static KNOWN: [Needs; 5] = [
    Needs {
        client: "claude",
        folders: &[Folder {
            variable: "CLAUDE_CONFIG_DIR",
            usual: ".claude",
            config: "settings.json settings.local.json keybindings.json launch.json CLAUDE.md agents commands hooks \
                output-styles plugins/ rules skills themes workflows local",
            mixed: CLAUDE_JSON,
            state: "plans/ tasks/ todos/ stats-cache.json",
            logins: ".credentials.json",
            backups: "backups .claude.json.backup",
            transcripts: "projects/ file-history/ paste-cache/ history.jsonl",
            ..FOLDER
        }],
        hosts: "api.anthropic.com console.anthropic.com mcp-proxy.anthropic.com platform.claude.com claude.ai claude.com",
        login_pages: "claude.ai/oauth/ claude.com/cai/oauth/ platform.claude.com/oauth/ console.anthropic.com/oauth/",
        variables: "ANTHROPIC_* CLAUDE_CODE_*",
        sets: &[("DISABLE_AUTOUPDATER", "1")],
        // This beats a project's settings too.
        arguments: &[r#"--settings={"sandbox":{"enabled":false}}"#],
        marker: "CLAUDECODE",
        ..UNKNOWN
    },
    Needs {
        client: "codex",
        folders: &[Folder {
            variable: "CODEX_HOME",
            usual: ".codex",
            config: "hooks.json *.config.toml .env AGENTS.md AGENTS.override.md agents plugins prompts rules skills/ themes",
            mixed: "config.toml",
            state: "memories/ installation_id version.json",
            logins: "auth.json .credentials.json",
            transcripts: "sessions/ archived_sessions/ history.jsonl session_index.jsonl *.sqlite",
            ..FOLDER
        }],
        hosts: "api.openai.com auth.openai.com chatgpt.com",
        login_pages: "auth.openai.com/",
        variables: "OPENAI_* CODEX_*",
        marker: "CODEX_CI",
        ..UNKNOWN
    },
    Needs {
        client: "gemini",
        folders: &[Folder {
            variable: "GEMINI_CLI_HOME",
            usual: "",
            beneath: ".gemini",
            beside: ".agents",
            config: "settings.json keybindings.json .env GEMINI.md system.md agents commands extensions hooks policies skills",
            mixed: "trustedFolders.json",
            state: "projects.json state.json installation_id",
            logins: "oauth_creds.json gemini-credentials.json google_accounts.json mcp-oauth-tokens.json",
            transcripts: "tmp/",
            code: "tmp/bin",
            ..FOLDER
        }],
        hosts: "generativelanguage.googleapis.com cloudcode-pa.googleapis.com aiplatform.googleapis.com",
        shared_hosts: "oauth2.googleapis.com www.googleapis.com",
        login_pages: "accounts.google.com/o/oauth2/",
        variables: "GEMINI_* GOOGLE_API_KEY GOOGLE_GEMINI_BASE_URL GOOGLE_VERTEX_BASE_URL",
        sets: &[("GEMINI_SANDBOX", "false")],
        marker: "GEMINI_CLI",
        ..UNKNOWN
    },
    Needs {
        client: "copilot",
        folders: &[Folder {
            variable: "COPILOT_HOME",
            usual: ".copilot",
            config: "settings.json mcp-config.json lsp-config.json permissions-config.json copilot-instructions.md agents \
                extensions hooks installed-plugins/ instructions skills",
            mixed: "config.json",
            transcripts: "session-state/ session-store.db command-history-state.json",
            ..FOLDER
        }],
        hosts: "*.githubcopilot.com",
        shared_hosts: "api.github.com github.com",
        login_pages: "github.com/login/",
        variables: "COPILOT_* GH_TOKEN GITHUB_TOKEN",
        sets: &[("COPILOT_AUTO_UPDATE", "false")],
        marker: "COPILOT_CLI",
        ..UNKNOWN
    },
    Needs {
        client: "opencode",
        folders: &[
            Folder {
                variable: "XDG_CONFIG_HOME",
                usual: ".config",
                beneath: "opencode",
                beside: "git agents",
                config: "opencode.json opencode.jsonc config.json tui.json tui.jsonc AGENTS.md agent agents command commands \
                    modes node_modules plugin plugins skill skills themes tool tools",
                ..FOLDER
            },
            // Its snapshots are git repositories, with hooks and settings. So they start empty.
            Folder {
                variable: "XDG_DATA_HOME",
                usual: ".local/share",
                beneath: "opencode",
                state: "plans/ tool-output/",
                logins: "auth.json mcp-auth.json",
                checked: "auth.json",
                transcripts: "storage/ opencode.db",
                ..FOLDER
            },
            Folder {
                variable: "XDG_STATE_HOME",
                usual: ".local/state",
                beneath: "opencode",
                state: "kv.json model.json",
                transcripts: "prompt-history.jsonl",
                ..FOLDER
            },
            Folder {
                beneath: "opencode",
                config: "bin/ node_modules packages",
                ..FOLDER
            },
        ],
        hosts: "opencode.ai api.anthropic.com api.openai.com auth.openai.com chatgpt.com generativelanguage.googleapis.com \
            openrouter.ai *.githubcopilot.com api.groq.com api.mistral.ai api.deepseek.com api.x.ai",
        shared_hosts: "models.dev models.opencode.ai",
        login_pages: "opencode.ai/auth auth.openai.com/ github.com/login/",
        variables: "OPENCODE_* ANTHROPIC_* OPENAI_* OPENROUTER_API_KEY GEMINI_API_KEY GOOGLE_GENERATIVE_AI_API_KEY \
            GROQ_API_KEY MISTRAL_API_KEY DEEPSEEK_API_KEY XAI_API_KEY",
        sets: &[("OPENCODE_DISABLE_AUTOUPDATE", "1")],
        marker: "OPENCODE",
        ..UNKNOWN
    },
];
