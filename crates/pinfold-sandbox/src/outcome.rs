//! How a confined command ended, or why it never started.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fmt;
use std::sync::{Mutex, PoisonError};

use pinfold_policy::{Access, Amount, RemoteAccess};
use serde::{Deserialize, Serialize};

/// How a confined command ended.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Outcome {
    /// Its exit status: 128 plus the number of a fatal signal, 126 if it could not be run, 127 if
    /// it was not found.
    pub status: u8,
    /// Why it could not be started, when the status is Pinfold's 126 or 127.
    pub not_started: Option<String>,
    /// What held it.
    pub enforcement: Enforcement,
    /// What it was refused, once each, in order of first sight.
    pub blocks: Vec<Block>,
    /// What this host could not hold.
    pub not_held: Vec<Gap>,
    /// Why this host's sandbox is not the strongest that its system has, and what would mend that.
    pub shortfalls: Vec<SandboxError>,
    /// What became of its changes. `None` if they were not journalled.
    pub journalled: Option<Journalled>,
    /// The limit that it has hit.
    pub limit: Option<Limit>,
}

/// One of a policy's `[limits]`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
#[expect(
    missing_docs,
    reason = "each is named after its key in the policy file"
)]
pub enum Limit {
    Memory,
    Processes,
    FileSize,
    Time,
}

impl Limit {
    #[doc(hidden)]
    pub fn amount(self) -> Amount {
        match self {
            Self::Memory => Amount::Memory,
            Self::Processes => Amount::Processes,
            Self::FileSize => Amount::FileSize,
            Self::Time => Amount::Time,
        }
    }
}

/// What the journal has of a command.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Journalled {
    /// The number of its step, if it has begun one.
    pub step: Option<u64>,
    /// Why some change went unrecorded, if one did.
    pub failure: Option<String>,
    /// Background jobs of the command are still running.
    pub has_jobs: bool,
}

/// The status of a cancelled command: that of a process ended by `SIGKILL`.
#[cfg(unix)]
pub(crate) const CANCELLED: u8 = 137;

/// Something that the sandbox does not hold on this host.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Gap {
    /// Its stable name.
    pub id: &'static str,
    /// What it means, in a sentence or two.
    pub text: &'static str,
}

impl<'de> Deserialize<'de> for Gap {
    fn deserialize<D: serde::Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct Fields {
            id: String,
            text: String,
        }
        let Fields { id, text } = Fields::deserialize(source)?;
        Ok(Self {
            id: intern(id),
            text: intern(text),
        })
    }
}

/// Keeps each distinct text for the life of the process. There are only as many as Pinfold has
/// gaps.
fn intern(text: String) -> &'static str {
    static KNOWN: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
    let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(found) = known.get(text.as_str()) {
        return found;
    }
    let text = text.leak();
    known.insert(text);
    text
}

/// The mechanism that holds a confined command.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Enforcement {
    /// Linux namespaces, with Landlock and the gate.
    Namespaces,
    /// Landlock, with the gate, where Linux gives no namespaces.
    Landlock,
    /// A Seatbelt profile, on macOS.
    Seatbelt,
}

impl Enforcement {
    /// The stable name used in reports.
    pub fn name(self) -> &'static str {
        match self {
            Self::Namespaces => "namespaces",
            Self::Landlock => "landlock",
            Self::Seatbelt => "seatbelt",
        }
    }
}

/// What a blocked process tried to do.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Attempt {
    /// Read a file or list a folder.
    Read,
    /// Create, change, move or remove something.
    Write,
    /// Connect to an address or a socket.
    Connect,
    /// Send a request through the broker.
    Request,
}

impl Attempt {
    /// The stable name used in reports.
    pub fn name(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Write => "write",
            Self::Connect => "connect",
            Self::Request => "request",
        }
    }
}

impl From<Access> for Attempt {
    fn from(access: Access) -> Self {
        match access {
            Access::Read => Self::Read,
            Access::Write => Self::Write,
        }
    }
}

/// A refusal that the sandbox itself made.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Block {
    /// What was tried.
    pub attempt: Attempt,
    /// The real path, `address:port`, or the request.
    pub target: OsString,
    /// The cause, where the policy's ruling on the target does not tell it.
    pub cause: Option<String>,
    /// For a request: what would let it through, if an approval can.
    pub wanted: Option<RemoteAccess>,
    /// For a connection: the program calls itself git, `ssh` or `gh`. That only picks the retry to offer.
    pub is_by_git: bool,
}

impl Block {
    /// A block that says no more than this.
    pub fn new(attempt: Attempt, target: impl Into<OsString>, cause: Option<String>) -> Self {
        Self {
            attempt,
            target: target.into(),
            cause,
            wanted: None,
            is_by_git: false,
        }
    }
}

/// Why the sandbox could not start, or broke down. The command has not run unconfined.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub struct SandboxError {
    /// What went wrong.
    pub cause: String,
    /// The narrowest change that would mend it, where one is known.
    pub fix: Option<String>,
}

impl SandboxError {
    pub(crate) fn new(cause: impl fmt::Display) -> Self {
        Self {
            cause: cause.to_string(),
            fix: None,
        }
    }

    pub(crate) fn session_ended() -> Self {
        Self::new("the session has ended")
    }

    pub(crate) fn with_fix(self, fix: impl fmt::Display) -> Self {
        Self {
            fix: Some(fix.to_string()),
            ..self
        }
    }
}

impl fmt::Display for SandboxError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}.", self.cause)?;
        match &self.fix {
            Some(fix) => write!(out, " {fix}"),
            None => Ok(()),
        }
    }
}

/// Turns a failed step of the set-up into a [`SandboxError`].
pub(crate) trait Context<T> {
    /// `what` completes "cannot ...".
    fn or_cannot(self, what: impl fmt::Display) -> Result<T, SandboxError>;
}

impl<T, E: fmt::Display> Context<T> for Result<T, E> {
    fn or_cannot(self, what: impl fmt::Display) -> Result<T, SandboxError> {
        self.map_err(|error| SandboxError::new(format_args!("cannot {what}: {error}")))
    }
}
