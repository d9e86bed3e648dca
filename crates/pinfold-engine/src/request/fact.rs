//! What is known about a call beyond its own words. Whoever finds such a thing out says so, and
//! `decide` weighs it.

use std::path::PathBuf;
use std::sync::Arc;

use pinfold_policy::{Origin, Verdict};

#[derive(Debug, Clone)]
pub enum Fact {
    /// A rule in the agent client's own settings matches the line.
    ClientRule {
        verdict: Verdict,
        pattern: String,
        source: String,
    },
    /// The agent works in a worktree of the client's, and the line runs git in this folder outside
    /// it.
    LeavesWorktree(PathBuf),
    /// The tool is part of the client's own workings.
    ClientTool,
    /// Each path is one of the client's own working files.
    ClientFiles,
    /// `mcp wrap` or `mcp serve` will judge the same call.
    JudgedByServer,
    /// A search starts in a folder that may be listed, while nothing covers what lies in it.
    SearchBeyondGrant(PathBuf),
    /// A search would look into a file that may not be read. The text says which.
    SearchWithheld(String),
    /// The MCP server marks the tool as destructive.
    DestructiveHint,
    /// The MCP server marks the tool as read-only, and its name agrees.
    ReadOnlyHint,
    /// The MCP tool's definition is not the one that was approved. The text is a hash of the new
    /// one.
    DefinitionChanged(String),
    /// The call runs `what` on the host as an operation.
    HostOperation {
        what: String,
        started_by_person: bool,
        is_enrolled: bool,
    },
    /// The call only looks at whether a project is prepared.
    Preflight,
    /// The call prepares a project.
    Preparation,
    /// This address has turned out to lead to this machine or a private network.
    LeadsToPrivateNetwork(String),
    /// A classifier is sure enough that the line reaches outside the project.
    ClassifiedAsExternal {
        origin: Arc<Origin>,
        confidence: f64,
    },
    /// A classifier gave no opinion.
    ClassifierFailed { origin: Arc<Origin>, cause: String },
}

/// What an agent is told when it asks for an operation in a project that is not enrolled.
pub const NOT_ENROLLED: &str = "The project is not enrolled for operations on the host. The person can run `pinfold op enroll` in it.";
