//! The answer to a call.

mod access;
mod code;
mod reason;

use std::path::Path;
use std::sync::Arc;

use pinfold_policy::{Origin, Verdict};
use pinfold_shell::Harm;
use serde::ser::{Serialize, SerializeMap, Serializer};

pub use self::access::{RequiredAccess, Run};
pub use self::code::Code;
pub(crate) use self::reason::Cause;
pub use self::reason::{Reason, ReasonId};

/// How far a command line reaches.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Scope {
    /// It needs nothing beyond the sandbox.
    Contained,
    /// It may need more, which the sandbox will tell.
    Ambiguous,
    /// It plainly needs more.
    External,
}

/// What a decision on a command line says besides.
#[derive(Debug, Clone, serde::Serialize)]
pub(crate) struct ShellDetails {
    pub(crate) scope: Scope,
    pub(crate) harm: Harm,
    pub(crate) outside_read: bool,
    #[serde(skip)]
    pub(crate) access: RequiredAccess,
    /// The paths and hosts beyond the sandbox that the line names, also if it would run on the
    /// host.
    #[serde(skip)]
    pub(crate) named: RequiredAccess,
    /// The person has seen these paths and hosts, or their kind, and said yes.
    #[serde(skip)]
    pub(crate) was_reviewed: bool,
}

/// A verdict, and what decided it. It serialises as `pinfold check --json` prints it.
#[derive(Debug, Clone)]
#[must_use]
pub struct Decision {
    pub(crate) verdict: Verdict,
    pub(crate) code: Code,
    pub(crate) origin: Option<Arc<Origin>>,
    /// A path scope names the check that failed, where other formats name the rule.
    pub(crate) scope_rule: Option<&'static str>,
    pub(crate) reasons: Vec<Reason>,
    pub(crate) shell: Option<Box<ShellDetails>>,
}

impl Decision {
    pub(crate) fn new(verdict: Verdict, code: Code, reason: Reason) -> Self {
        Self {
            reasons: vec![reason],
            ..Self::bare(verdict, code)
        }
    }

    /// A decision whose reasons are still to be added.
    pub(crate) fn bare(verdict: Verdict, code: Code) -> Self {
        Self {
            verdict,
            code,
            origin: None,
            scope_rule: None,
            reasons: Vec::new(),
            shell: None,
        }
    }

    /// The reasons as one paragraph.
    pub fn explanation(&self) -> String {
        self.reasons
            .iter()
            .map(ToString::to_string)
            .collect::<Vec<_>>()
            .join(" ")
    }

    /// Allow, ask or deny.
    pub fn verdict(&self) -> Verdict {
        self.verdict
    }

    /// The kind of cause.
    pub fn code(&self) -> Code {
        self.code
    }

    /// The rule or place that decided, as it was written.
    pub fn rule(&self) -> Option<&str> {
        self.scope_rule.or_else(|| {
            Some(
                &self
                    .origin
                    .as_ref()
                    .filter(|origin| !origin.source.is_automatic())?
                    .text,
            )
        })
    }

    /// The file that holds that rule.
    pub fn source(&self) -> Option<&Path> {
        self.origin.as_ref()?.source.file()
    }

    /// For a command line: where it would run.
    pub fn run(&self) -> Option<Run> {
        self.shell.as_ref().map(|shell| shell.access.run)
    }

    /// For a command line: what it gets beyond the sandbox, once it is allowed or approved.
    pub fn required_access(&self) -> Option<&RequiredAccess> {
        self.shell.as_ref().map(|shell| &shell.access)
    }

    /// For a command line: how far it reaches.
    pub fn scope(&self) -> Option<Scope> {
        self.shell.as_ref().map(|shell| shell.scope)
    }

    /// For a command line: how bad its shape is.
    pub fn harm(&self) -> Option<Harm> {
        self.shell.as_ref().map(|shell| shell.harm)
    }

    /// Why, a sentence each.
    pub fn reasons(&self) -> &[Reason] {
        &self.reasons
    }
}

impl Serialize for Decision {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let mut map = out.serialize_map(None)?;
        map.serialize_entry("verdict", &self.verdict)?;
        map.serialize_entry("code", &self.code)?;
        map.serialize_entry("rule", &self.rule())?;
        map.serialize_entry("source", &self.source().map(Path::to_string_lossy))?;
        map.serialize_entry("reasons", &self.reasons)?;
        if let Some(shell) = &self.shell {
            map.serialize_entry("run", &shell.access.run)?;
            map.serialize_entry("shell", shell)?;
        }
        map.end()
    }
}

impl Serialize for Reason {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_map([("id", self.id()), ("text", &self.to_string())])
    }
}

/// What is said of the commands beside one that needs a credential: on the host, and with a broker.
pub(crate) const LEAVES_TOO: &str = "This would leave the sandbox with it";
pub(crate) const SHARES_ACCESS: &str = "This could use the same access";
