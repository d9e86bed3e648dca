//! A tool call, as an agent makes it.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub use crate::json::{
    MAX_CALL, ReadError, check_names, next_line, outline, parse_call, parse_object,
};

/// A tool call. Its JSON form is that of `pinfold check --batch`.
///
/// ```
/// let call: pinfold::Call = serde_json::from_str(r#"{"tool": "read_file", "input": {"path": "a.txt"}}"#)?;
/// assert_eq!(call, pinfold::Call::read("a.txt"));
/// # Ok::<(), serde_json::Error>(())
/// ```
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Call {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) server: Option<String>,
    pub(crate) tool: String,
    #[serde(default)]
    pub(crate) input: Value,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) cwd: Option<PathBuf>,
    /// An agent client will make the call, and may tidy its paths first.
    #[serde(skip)]
    pub(crate) by_client: bool,
    /// Files that the client reads for the call, although its input has them in no path field.
    #[serde(skip)]
    pub(crate) also_reads: Vec<PathBuf>,
}

/// The input can hold a credential. Serialise the call to see it.
impl std::fmt::Debug for Call {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_struct("Call")
            .field("server", &self.server)
            .field("tool", &self.tool)
            .field("input", &pinfold_policy::Secret(&self.input))
            .field("cwd", &self.cwd)
            .finish()
    }
}

impl Call {
    /// A call of any tool, by the name and with the input that the agent gave.
    pub fn tool(name: impl Into<String>, input: Value) -> Self {
        Self {
            server: None,
            tool: name.into(),
            input,
            cwd: None,
            by_client: false,
            also_reads: Vec::new(),
        }
    }

    /// A call of an MCP server's tool: the server's alias, and the tool's name as the server knows
    /// it.
    pub fn mcp(server: impl Into<String>, tool: impl Into<String>) -> Self {
        Self {
            server: Some(server.into()),
            ..Self::tool(tool, json!({}))
        }
    }

    /// A path that is not UTF-8 has no JSON form, and is denied as a call without a path.
    fn on_path(tool: &str, path: &Path) -> Self {
        Self::tool(tool, json!({ "path": path.to_str() }))
    }

    /// Reading a file, or listing a folder.
    pub fn read(path: impl AsRef<Path>) -> Self {
        Self::on_path("read_file", path.as_ref())
    }

    /// Creating, replacing or removing a file.
    pub fn write(path: impl AsRef<Path>) -> Self {
        Self::on_path("write_file", path.as_ref())
    }

    /// Editing a file, which needs both reading and writing.
    pub fn edit(path: impl AsRef<Path>) -> Self {
        Self::on_path("edit_file", path.as_ref())
    }

    /// Running a command line.
    pub fn shell(line: &str) -> Self {
        Self::tool("run_command", json!({ "command": line }))
    }

    /// Fetching a web address.
    pub fn url(address: &str) -> Self {
        Self::tool("fetch_url", json!({ "url": address }))
    }

    /// Sets the folder that the call's relative paths start from. The default is the project.
    #[must_use]
    pub fn in_folder(self, cwd: impl Into<PathBuf>) -> Self {
        Self {
            cwd: Some(cwd.into()),
            ..self
        }
    }

    /// Sets the call's input, such as the arguments of an MCP tool.
    #[must_use]
    pub fn with_input(self, input: Value) -> Self {
        Self { input, ..self }
    }

    /// The same call, as one of this MCP server's tool.
    #[doc(hidden)]
    pub fn of_server(self, server: &str, tool: &str) -> Self {
        Self {
            server: Some(server.into()),
            tool: tool.into(),
            ..self
        }
    }

    /// The MCP server's alias, for a call of one of its tools.
    pub fn server(&self) -> Option<&str> {
        self.server.as_deref()
    }

    /// The tool's name.
    pub fn tool_name(&self) -> &str {
        &self.tool
    }

    /// The tool's input.
    pub fn input(&self) -> &Value {
        &self.input
    }

    /// The folder that [`in_folder`](Self::in_folder) has set.
    pub fn folder(&self) -> Option<&Path> {
        self.cwd.as_deref()
    }

    /// Marks the call as one that an agent client will make, reading these files besides.
    #[doc(hidden)]
    pub fn by_client(self, also_reads: Vec<PathBuf>) -> Self {
        Self {
            by_client: true,
            also_reads,
            ..self
        }
    }

    /// The call that `pinfold check KIND SUBJECT` stands for.
    #[doc(hidden)]
    pub fn of_kind(kind: &str, subject: &str) -> Self {
        match kind {
            "read" => Self::read(subject),
            "write" => Self::write(subject),
            "edit" => Self::edit(subject),
            "shell" => Self::shell(subject),
            "url" => Self::url(subject),
            "mcp" => subject
                .split_once('/')
                .map_or(Self::mcp(subject, ""), |(server, tool)| {
                    Self::mcp(server, tool)
                }),
            _ => Self::tool(subject, json!({})),
        }
    }
}
