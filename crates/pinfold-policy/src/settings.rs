//! Switches, and how the stricter value wins among sources.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::layer::{Layer, Note, Origin, Source};

/// A switch of the policy file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "each is named after its key in the policy file")]
pub enum Setting {
    WorkingDirectory,
    DevTools,
    ShellMode,
    AutoApprove,
    SandboxRequired,
    AllowBypass,
    McpServers,
    LspServers,
    CommitSigning,
    AutoReadOnly,
}

/// `shell.mode`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ShellMode {
    /// Whatever does no harm runs unasked, also on the host.
    GuardedYolo,
    /// What the sandbox contains runs unasked.
    Auto,
    /// Only what a rule allows runs unasked.
    Ask,
}

/// `shell.auto_approve`: which git and gh commands may run on the host unasked.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum AutoApprove {
    /// Those that write to the project's own remote, too.
    RemoteWrite,
    /// Those that change the local repository, too.
    LocalWrite,
    /// Those that only read.
    Read,
    /// None.
    Off,
}

const STRICT_WHEN_OFF: &[&str] = &["true", "false"];
const STRICT_WHEN_ON: &[&str] = &["false", "true"];

/// Each switch: its key, its values from the loosest to the strictest, and the rank of its default.
const TABLE: [(Setting, &str, &[&str], usize); 10] = [
    (Setting::WorkingDirectory, "filesystem.working_directory", STRICT_WHEN_OFF, 0),
    (Setting::DevTools, "filesystem.dev_tools", STRICT_WHEN_OFF, 0),
    (Setting::ShellMode, "shell.mode", &["guarded-yolo", "auto", "ask"], 1),
    (Setting::AutoApprove, "shell.auto_approve", &["remote-write", "local-write", "read", "off"], 2),
    (Setting::SandboxRequired, "sandbox.required", STRICT_WHEN_ON, 0),
    (Setting::AllowBypass, "sandbox.allow_bypass", STRICT_WHEN_OFF, 0),
    (Setting::McpServers, "sandbox.mcp_servers", STRICT_WHEN_ON, 1),
    (Setting::LspServers, "sandbox.lsp_servers", STRICT_WHEN_ON, 1),
    (Setting::CommitSigning, "sandbox.commit_signing", STRICT_WHEN_OFF, 1),
    (Setting::AutoReadOnly, "mcp.auto_read_only", STRICT_WHEN_OFF, 1),
];

impl Setting {
    /// The key, with its table.
    pub fn name(self) -> &'static str {
        TABLE[self as usize].1
    }

    /// The name of the value with this rank.
    pub fn value(self, rank: usize) -> &'static str {
        TABLE[self as usize].2[rank]
    }

    pub(crate) fn rank(self, value: &str) -> Result<usize, String> {
        let values = TABLE[self as usize].2;
        let rank = values.iter().position(|known| known.eq_ignore_ascii_case(value.trim()));
        rank.ok_or_else(|| format!("the value must be one of {}", values.join(", ")))
    }
}

/// The value that a switch has once every source has had its say.
#[derive(Debug, Clone)]
pub struct Chosen {
    /// Which switch.
    pub setting: Setting,
    rank: usize,
    /// The statement that set it; `None` for the default.
    pub origin: Option<Arc<Origin>>,
}

impl Chosen {
    /// The value's name.
    pub fn value(&self) -> &'static str {
        self.setting.value(self.rank)
    }

    /// Whether a managed source keeps the user from loosening it.
    pub fn is_locked(&self) -> bool {
        self.origin.as_ref().is_some_and(|origin| origin.source.is_managed())
    }
}

/// Every switch's value.
#[derive(Debug, Clone)]
pub struct Settings([Chosen; TABLE.len()]);

impl Settings {
    /// A flag replaces the user's value; a project's or a managed value counts only where it is stricter.
    pub(crate) fn compose(layers: &[Layer], notes: &mut Vec<Note>) -> Self {
        Self(TABLE.map(|(setting, _, _, default)| {
            let stated = || layers.iter().flat_map(|layer| &layer.settings).filter(|each| each.value.0 == setting);
            let own = stated().filter(|each| matches!(each.origin.source, Source::User(_) | Source::Inline));
            let own = own.max_by_key(|each| (each.origin.source == Source::Inline, each.value.1));
            let floor = own.map_or(default, |each| each.value.1);
            let narrowing =
                stated().filter(|each| matches!(each.origin.source, Source::Managed(_) | Source::Project(_)));
            let narrowing = narrowing.filter(|each| each.value.1 >= floor.max(1));
            let winner = narrowing.max_by_key(|each| (each.value.1, std::cmp::Reverse(&each.origin))).or(own);
            let rank = winner.map_or(default, |each| each.value.1);
            for loser in stated().filter(|each| each.value.1 != rank) {
                notes.push(match winner {
                    Some(winner) => loser.origin.note("ignored", format_args!("is ignored: {} wins.", winner.origin)),
                    None => loser.origin.note("ignored", "is ignored: this source can only make a switch stricter."),
                });
            }
            Chosen { setting, rank, origin: winner.map(|each| each.origin.clone()) }
        }))
    }

    /// One switch.
    pub fn get(&self, setting: Setting) -> &Chosen {
        &self.0[setting as usize]
    }

    /// Whether a true-or-false switch is true.
    pub fn is_on(&self, setting: Setting) -> bool {
        self.get(setting).value() == "true"
    }

    /// `shell.mode`.
    pub fn shell_mode(&self) -> ShellMode {
        [ShellMode::GuardedYolo, ShellMode::Auto, ShellMode::Ask][self.get(Setting::ShellMode).rank]
    }

    /// `shell.auto_approve`.
    pub fn auto_approve(&self) -> AutoApprove {
        [AutoApprove::RemoteWrite, AutoApprove::LocalWrite, AutoApprove::Read, AutoApprove::Off]
            [self.get(Setting::AutoApprove).rank]
    }

    /// Every switch, in the order of the policy file.
    pub fn iter(&self) -> impl Iterator<Item = &Chosen> {
        self.0.iter()
    }
}
