//! What an agent reads all day outside the project: its instructions and its own saved output.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::collector::Collector;
use crate::access::Rights;
use crate::clients::{INSTRUCTIONS, PLUGIN_STATE};
use crate::git::subfolders;
use crate::origin::{Origin, Source};

/// What the grants of an agent's saved output are for.
pub const AGENT_OUTPUT: &str = "the agent's own saved output";

/// Outside a session, the saved results of this many of the project's sessions are granted. Each
/// costs a mount.
const RECENT_SESSIONS: usize = 16;
/// Deep enough for the top of `plugins/cache/MARKET/PLUGIN/VERSION`.
const PACKAGE_DEPTH: usize = 4;

/// Claude Code's name for a project: each UTF-16 unit that is no ASCII letter or digit is a dash.
fn claude_name(project: &Path) -> String {
    let spell = |unit: u16| match u8::try_from(unit) {
        Ok(byte) if byte.is_ascii_alphanumeric() => char::from(byte),
        _ => '-',
    };
    project
        .to_string_lossy()
        .encode_utf16()
        .map(spell)
        .collect()
}

impl Collector<'_> {
    pub(crate) fn grant_instructions(&mut self) {
        // With this source, a deny such as `**/.env` holds in these folders too.
        let origin = Origin::automatic(Source::WorkingDirectory, "agents' skills and instructions");
        for (variable, usual, names) in INSTRUCTIONS {
            let folder = self.context.relocatable(variable, usual);
            for name in names.split(' ') {
                self.grant_instruction(&folder.join(name), &origin);
            }
        }
    }

    fn grant_instruction(&mut self, path: &Path, origin: &Arc<Origin>) {
        let Some((resolution, exists)) = self.look_up(path) else {
            return;
        };
        let real = &resolution.real;
        // Dotfile managers link `skills` to another `skills`, and one Markdown file to another. A
        // link to anything else could open a client's settings or transcripts.
        let is_markdown = |path: &Path| path.extension().is_some_and(|ending| ending == "md");
        let is_same_kind =
            real.file_name() == path.file_name() || (is_markdown(path) && is_markdown(real));
        if !is_same_kind || !self.is_tool_place(path, &resolution, origin) {
            return;
        }
        let mut granted = vec![real.clone()];
        if exists {
            // A hole in a grant sends every open through the gate, so the parts are granted
            // instead.
            if path.ends_with("plugins") && PLUGIN_STATE.iter().any(|name| real.join(name).exists())
            {
                granted = subfolders(real)
                    .filter(|part| !PLUGIN_STATE.iter().any(|name| part.ends_with(name)))
                    .collect();
            }
            for folder in &granted {
                self.close_secrets_in(folder, PACKAGE_DEPTH);
            }
            self.links.extend(resolution.links);
        }
        for folder in granted {
            self.grant(Rights::READ, folder, origin);
        }
    }

    /// Grants what a client has saved for this session's model to read back. The conversations
    /// themselves stay closed.
    pub(crate) fn grant_saved_output(&mut self) {
        let context = self.context;
        let claude = context.relocatable("CLAUDE_CONFIG_DIR", ".claude");
        let name = claude_name(&context.project);
        let project = Path::new("projects").join(&name);
        self.grant_output(&claude, &project.join("memory"));

        // A ring's session is not named after the conversation.
        let Some(session) = context.session.as_ref().filter(|_| context.ring.is_none()) else {
            let mut sessions: Vec<PathBuf> = subfolders(&claude.join(&project)).collect();
            sessions.sort_by_cached_key(|folder| {
                Reverse(folder.metadata().and_then(|about| about.modified()).ok())
            });
            for id in sessions
                .iter()
                .take(RECENT_SESSIONS)
                .filter_map(|folder| folder.file_name())
            {
                self.grant_output(&claude, &project.join(id).join("tool-results"));
            }
            return;
        };
        if !session
            .chars()
            .all(|each| each.is_ascii_alphanumeric() || "-_".contains(each))
        {
            return;
        }
        self.grant_output(&claude, &project.join(session));
        self.grant_output(
            &context.relocatable("COPILOT_HOME", ".copilot"),
            &Path::new("session-state").join(session).join("files"),
        );
        #[cfg(unix)]
        if let Ok(home) = context.home.metadata() {
            let user = format!("claude-{}", std::os::unix::fs::MetadataExt::uid(&home));
            let temporary = ["CLAUDE_CODE_TMPDIR", "TMPDIR"]
                .into_iter()
                .find_map(|variable| context.path_variable(variable));
            let tasks: PathBuf = [&user, &name, session, "tasks"].into_iter().collect();
            self.grant_output(temporary.unwrap_or(Path::new("/tmp")), &tasks);
        }
    }

    /// Grants `rest` in a client's `folder`, if it exists and no step of it is a link.
    fn grant_output(&mut self, folder: &Path, rest: &Path) {
        let path = folder.join(rest);
        let (Some(base), Some((resolution, true))) = (self.resolve(folder), self.look_up(&path))
        else {
            return;
        };
        if resolution.real == base.real.join(rest) {
            let origin = Origin::automatic(Source::WorkingDirectory, AGENT_OUTPUT);
            self.grant_tool(Rights::READ, &path, &origin);
        }
    }
}
