//! The settings of a policy, and the values that each can have.

use SettingValue::{Approve, Mode, Switch};
use serde::{Deserialize, Serialize};

/// A setting of the policy file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[expect(
    missing_docs,
    reason = "each is named after its key in the policy file"
)]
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
    Undo,
}

/// `shell.mode`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum ShellMode {
    /// Whatever does no harm runs unasked, also on the host.
    GuardedYolo,
    /// What the sandbox contains runs unasked.
    Auto,
    /// Only what a rule allows runs unasked.
    Ask,
}

/// `shell.auto_approve`: which git and gh commands may run on the host unasked.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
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

/// The value of a setting.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum SettingValue {
    /// That of a true-or-false setting.
    Switch(bool),
    /// That of `shell.mode`.
    Mode(ShellMode),
    /// That of `shell.auto_approve`.
    Approve(AutoApprove),
}

impl SettingValue {
    /// The name that a policy file uses.
    pub fn name(self) -> &'static str {
        match self {
            Switch(true) => "true",
            Switch(false) => "false",
            Mode(ShellMode::GuardedYolo) => "guarded-yolo",
            Mode(ShellMode::Auto) => "auto",
            Mode(ShellMode::Ask) => "ask",
            Approve(AutoApprove::RemoteWrite) => "remote-write",
            Approve(AutoApprove::LocalWrite) => "local-write",
            Approve(AutoApprove::Read) => "read",
            Approve(AutoApprove::Off) => "off",
        }
    }
}

// Each list of values goes from the loosest to the strictest.
const STRICT_WHEN_OFF: &[SettingValue] = &[Switch(true), Switch(false)];
const STRICT_WHEN_ON: &[SettingValue] = &[Switch(false), Switch(true)];
const MODES: &[SettingValue] = &[
    Mode(ShellMode::GuardedYolo),
    Mode(ShellMode::Auto),
    Mode(ShellMode::Ask),
];
const APPROVALS: &[SettingValue] = &[
    Approve(AutoApprove::RemoteWrite),
    Approve(AutoApprove::LocalWrite),
    Approve(AutoApprove::Read),
    Approve(AutoApprove::Off),
];

impl Setting {
    /// Every setting, in the order of the policy file.
    pub(crate) const ALL: [Self; 11] = [
        Self::WorkingDirectory,
        Self::DevTools,
        Self::ShellMode,
        Self::AutoApprove,
        Self::SandboxRequired,
        Self::AllowBypass,
        Self::McpServers,
        Self::LspServers,
        Self::CommitSigning,
        Self::AutoReadOnly,
        Self::Undo,
    ];

    /// The key, the possible values and the default.
    fn definition(self) -> (&'static str, &'static [SettingValue], SettingValue) {
        match self {
            Self::WorkingDirectory => (
                "filesystem.working_directory",
                STRICT_WHEN_OFF,
                Switch(true),
            ),
            Self::DevTools => ("filesystem.dev_tools", STRICT_WHEN_OFF, Switch(true)),
            Self::ShellMode => ("shell.mode", MODES, Mode(ShellMode::Auto)),
            Self::AutoApprove => ("shell.auto_approve", APPROVALS, Approve(AutoApprove::Read)),
            Self::SandboxRequired => ("sandbox.required", STRICT_WHEN_ON, Switch(false)),
            Self::AllowBypass => ("sandbox.allow_bypass", STRICT_WHEN_OFF, Switch(true)),
            Self::McpServers => ("sandbox.mcp_servers", STRICT_WHEN_ON, Switch(true)),
            Self::LspServers => ("sandbox.lsp_servers", STRICT_WHEN_ON, Switch(true)),
            Self::CommitSigning => ("sandbox.commit_signing", STRICT_WHEN_OFF, Switch(false)),
            Self::Undo => ("undo.enabled", STRICT_WHEN_ON, Switch(true)),
            Self::AutoReadOnly => ("mcp.auto_read_only", STRICT_WHEN_OFF, Switch(false)),
        }
    }

    /// The key, with its table.
    pub fn name(self) -> &'static str {
        self.definition().0
    }

    pub(crate) fn default_value(self) -> SettingValue {
        self.definition().2
    }

    /// How many of this setting's values are looser than `value`.
    pub(crate) fn strictness(self, value: SettingValue) -> usize {
        self.definition()
            .1
            .iter()
            .take_while(|looser| **looser != value)
            .count()
    }

    /// The value with this name, in any letter case. The error is the cause alone.
    pub(crate) fn parse(self, name: &str) -> Result<SettingValue, String> {
        let values = self.definition().1.iter().copied();
        values
            .clone()
            .find(|value| value.name().eq_ignore_ascii_case(name.trim()))
            .ok_or_else(|| {
                let names: Vec<&str> = values.map(SettingValue::name).collect();
                format!("the value must be one of {}", names.join(", "))
            })
    }
}
