//! How a command ended, what it was refused, and what to tell the person of that.

pub mod advice;
mod block;
mod noise;

use pinfold_sandbox::SandboxError;
pub use pinfold_sandbox::{Attempt, Gap, Limit};
use serde_json::{Value, json};

pub use self::block::Block;
pub(crate) use self::noise::is_noise;

/// Why a command was ended before it had finished.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stop {
    /// It passed its time limit.
    TimedOut,
    /// The caller has killed or cancelled it.
    Killed,
}

/// How a command ended.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct Outcome {
    pub(crate) status: u8,
    pub(crate) not_started: Option<String>,
    pub(crate) enforcement: Option<pinfold_sandbox::Enforcement>,
    pub(crate) blocks: Vec<Block>,
    pub(crate) not_held: Vec<Gap>,
    pub(crate) shortfalls: Vec<SandboxError>,
    pub(crate) ledger_error: Option<String>,
    pub(crate) notes: Vec<String>,
    pub(crate) stop: Option<Stop>,
    pub(crate) limit: Option<Limit>,
    pub(crate) output: pinfold_policy::Secret<[Vec<u8>; 2]>,
}

impl Outcome {
    /// The exit status: 128 plus the number of a fatal signal, 126 if it could not be run, 127 if
    /// it was not found.
    pub fn status(&self) -> u8 {
        self.status
    }

    /// Why it could not be started, when the status is Pinfold's 126 or 127.
    pub fn not_started(&self) -> Option<&str> {
        self.not_started.as_deref()
    }

    /// Why it was ended early, if it was. Its status is then 137.
    pub fn stopped(&self) -> Option<Stop> {
        self.stop
    }

    /// Which of the policy's `[limits]` it has hit, if any.
    pub fn limit(&self) -> Option<Limit> {
        self.limit
    }

    /// The stable name of the mechanism that held the command; `none` if it ran on the host.
    pub fn enforcement(&self) -> &'static str {
        self.enforcement
            .map_or("none", |enforcement| enforcement.name())
    }

    /// What the sandbox refused, once each, in order of first sight.
    pub fn blocks(&self) -> &[Block] {
        &self.blocks
    }

    /// What this host could not hold.
    pub fn not_held(&self) -> &[Gap] {
        &self.not_held
    }

    /// Sentences for the person or the model: what was blocked, by which rule, and the narrowest
    /// grant.
    ///
    /// They can hold text from the command, such as a path. Escape them for wherever they are
    /// shown.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// Why its blocks could not be written to the ledger, if they could not.
    pub fn ledger_error(&self) -> Option<&str> {
        self.ledger_error.as_deref()
    }

    /// Its standard output, if that was captured.
    pub fn stdout(&self) -> &[u8] {
        &self.output[0]
    }

    /// Its standard error, if that was captured.
    pub fn stderr(&self) -> &[u8] {
        &self.output[1]
    }

    /// The fields that `--report` and `serve` share.
    #[doc(hidden)]
    pub fn to_json(&self) -> Value {
        let block = |block: &Block| json!({"access": block.attempt().name(), "target": block.target().to_string_lossy()});
        json!({
            "status": self.status,
            "enforcement": self.enforcement(),
            "blocks": self.blocks.iter().map(block).collect::<Vec<_>>(),
            "not_held": self.not_held,
            "ledger_error": self.ledger_error,
            "limit": self.limit,
        })
    }

    #[doc(hidden)]
    pub fn shortfalls(&self) -> &[SandboxError] {
        &self.shortfalls
    }

    /// The blocks that are no known noise, the reads last.
    #[doc(hidden)]
    pub fn meaningful_blocks(&self, policy: &pinfold_policy::Policy) -> Vec<&Block> {
        let mut blocks: Vec<&Block> = self
            .blocks
            .iter()
            .filter(|block| !is_noise(block, self.status == 0, policy))
            .collect();
        blocks.sort_by_key(|block| block.attempt() == Attempt::Read);
        blocks
    }
}

impl From<pinfold_sandbox::Outcome> for Outcome {
    fn from(outcome: pinfold_sandbox::Outcome) -> Self {
        Self {
            status: outcome.status,
            not_started: outcome.not_started,
            enforcement: Some(outcome.enforcement),
            blocks: outcome.blocks.into_iter().map(Block).collect(),
            not_held: outcome.not_held,
            shortfalls: outcome.shortfalls,
            limit: outcome.limit,
            ..Self::default()
        }
    }
}
