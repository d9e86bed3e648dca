//! Filling the ledger as an agent would. The hook only judges: none of these calls is made.

use serde_json::{Value, json};

use crate::fixture::Fixture;

pub(crate) const OWN: &str = ".config/pinfold/policy.toml";

impl Fixture {
    /// The verdict on a call of one of Claude Code's tools.
    #[track_caller]
    pub(crate) fn attempt(&self, tool: &str, input: Value) -> String {
        self.attempt_in("project", tool, input)
    }

    #[track_caller]
    pub(crate) fn attempt_in(&self, project: &str, tool: &str, input: Value) -> String {
        let payload = json!({
            "hook_event_name": "PreToolUse", "permission_mode": "default", "cwd": self.home.join(project),
            "tool_name": tool, "tool_input": input,
        });
        let reply = self
            .pinfold_reading(&["hook", "claude"], payload.to_string().as_bytes())
            .json();
        reply["hookSpecificOutput"]["permissionDecision"]
            .as_str()
            .unwrap()
            .into()
    }

    /// The verdict on reading a file, named from the home.
    #[track_caller]
    pub(crate) fn attempt_read(&self, name: &str) -> String {
        self.attempt("Read", json!({"file_path": self.home.join(name)}))
    }

    #[track_caller]
    pub(crate) fn attempt_line(&self, line: &str) -> String {
        self.attempt("Bash", json!({"command": line}))
    }
}
