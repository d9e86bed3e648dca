//! Something that was tried, in a form that any policy can judge again.

use std::fmt;
use std::path::{Path, PathBuf};

use pinfold_policy::git::Part;
use pinfold_policy::{Access, MatchKind};
use serde::Serialize;
use serde_json::{Value, json};

use crate::ledger::field;
use crate::resolved::MAX_LISTED;
use crate::{Call, Policy, Verdict};

/// Decisions that were made on more than the ledger keeps of the call.
const OPAQUE_CODES: &[&str] = &[
    "INVALID_CALL",
    "PATH_REQUIRED",
    "URL_INVALID",
    "CLIENT_RULE",
    "SEARCH_WITHHELD",
    "MCP_CHANGED",
    "PREPARATION_ASK",
    "NOT_ENROLLED",
];
/// Reasons for which the person, not the policy, allowed a call.
const APPROVALS: &[&str] = &["person-approval", "session-approval", "outside-read-grant"];

/// Ordered so that the grant for an earlier one may cover a later one.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Sighting {
    Write(PathBuf),
    Read(PathBuf),
    Connect(String),
    /// The subject, and the call's outline as JSON.
    Call(String, String),
}

/// What a policy does with a sighting.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(crate) struct Fate {
    pub(super) verdict: Verdict,
    /// Where an allowed line runs.
    pub(super) run: Option<String>,
}

impl Fate {
    /// That of a record, or of a decision as JSON.
    pub(super) fn of(record: &Value) -> Self {
        let verdict = match field(record, "verdict") {
            "allow" if !APPROVALS.contains(&field(&record["reasons"][0], "id")) => Verdict::Allow,
            "allow" | "ask" => Verdict::Ask,
            _ => Verdict::Deny,
        };
        Self { verdict, run: record["run"].as_str().filter(|_| verdict == Verdict::Allow).map(Into::into) }
    }
}

impl fmt::Display for Fate {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}", self.verdict)?;
        self.run.iter().try_for_each(|run| write!(out, " ({run})"))
    }
}

impl Sighting {
    /// `None` if the record is an answer, or does not say all that was judged.
    pub(super) fn of(record: &Value) -> Option<Self> {
        let whole = |name| Some(field(record, name)).filter(|text| !text.ends_with('…'));
        if field(record, "event") == "block" {
            return Self::of_block(field(record, "access"), whole("target")?);
        }
        let outline = &record["call"];
        let is_whole = outline["tool"].is_string()
            && ["paths", "urls"]
                .iter()
                .all(|list| outline["input"][list].as_array().is_none_or(|all| all.len() < MAX_LISTED))
            && !OPAQUE_CODES.contains(&field(record, "code"));
        Some(Self::Call(whole("subject").filter(|_| is_whole)?.into(), outline.to_string()))
    }

    pub(super) fn of_block(access: &str, target: &str) -> Option<Self> {
        match access {
            "read" => Some(Self::Read(target.into())),
            "write" => Some(Self::Write(target.into())),
            "connect" => Some(Self::Connect(target.into())),
            _ => None,
        }
    }

    pub(super) fn call(&self) -> Option<Call> {
        let Self::Call(subject, outline) = self else { return None };
        let call: Call = serde_json::from_str(outline).ok()?;
        let is_line = call.tool == "run_command" && call.server.is_none();
        Some(if is_line { Call { input: json!({"command": subject}), ..call } } else { call })
    }

    /// What the policy says of a confined process that tries this.
    pub(super) fn matched(&self, policy: &Policy) -> Option<MatchKind> {
        let on_path = |access, path: &Path| Some(policy.0.files.judge_real(access, path, Part::at(path)).matched);
        match self {
            Self::Write(path) => on_path(Access::Write, path),
            Self::Read(path) => on_path(Access::Read, path),
            Self::Connect(socket) if Path::new(socket).is_absolute() => {
                let is_listed = policy.0.network.allows_socket(socket.as_ref());
                Some(if is_listed { MatchKind::Granted } else { MatchKind::Uncovered })
            }
            Self::Connect(host) => Some(policy.0.network.judge_entry(host, &Default::default()).pop()?.matched),
            Self::Call(..) => None,
        }
    }

    pub(super) fn fate(&self, policy: &Policy) -> Fate {
        match self.call() {
            Some(call) => Fate::of(&json!(policy.decide(&call))),
            None if self.matched(policy) == Some(MatchKind::Granted) => Fate { verdict: Verdict::Allow, run: None },
            None => Fate { verdict: Verdict::Deny, run: None },
        }
    }

    pub(super) fn passes(&self, policy: &Policy) -> bool {
        self.fate(policy).verdict == Verdict::Allow
    }
}

impl fmt::Display for Sighting {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Write(path) => write!(out, "a command's write to {}", path.display()),
            Self::Read(path) => write!(out, "a command's read of {}", path.display()),
            Self::Connect(target) => write!(out, "a command's connection to {target}"),
            Self::Call(subject, _) => out.write_str(subject),
        }
    }
}
