//! Something that was tried, in a form that any policy can judge again.

use std::fmt;
use std::path::{Path, PathBuf};

use pinfold_engine::decision::ReasonId;
use pinfold_engine::ledger::{Event, Record};
use pinfold_engine::request::MAX_LISTED;
use pinfold_policy::git::Part;
use pinfold_policy::{Access, MatchKind};
use serde::Serialize;
use serde_json::{Value, json};

use crate::{Call, Code, Decision, Policy, Run, Verdict};

/// Decisions that were made on more than the ledger keeps of the call.
const OPAQUE_CODES: &[Code] = &[
    Code::InvalidCall,
    Code::PathRequired,
    Code::UrlInvalid,
    Code::ClientRule,
    Code::SearchWithheld,
    Code::McpChanged,
    Code::PreparationAsk,
    Code::NotEnrolled,
];

/// Reasons for which the person, not the policy, allowed a call.
const APPROVALS: [ReasonId; 3] = [
    ReasonId::PersonApproval,
    ReasonId::SessionApproval,
    ReasonId::OutsideReadGrant,
];

/// Ordered so that the grant for an earlier one may cover a later one.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Attempt {
    Write(PathBuf),
    Read(PathBuf),
    Connect(String),
    /// The subject, and the call's outline as JSON.
    Call(String, String),
}

/// What a policy does with an attempt.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(crate) struct Judgement {
    pub(super) verdict: Verdict,
    /// Where an allowed line runs.
    pub(super) run: Option<String>,
}

impl Judgement {
    fn new(verdict: Verdict, first_reason: Option<&str>, run: Option<Run>) -> Self {
        match verdict {
            Verdict::Allow if APPROVALS.iter().any(|id| Some(id.name()) == first_reason) => Self {
                verdict: Verdict::Ask,
                run: None,
            },
            Verdict::Allow => Self {
                verdict,
                run: json!(run).as_str().map(Into::into),
            },
            Verdict::Ask | Verdict::Deny => Self { verdict, run: None },
        }
    }

    pub(super) fn recorded(record: &Record) -> Self {
        match &record.event {
            Event::Decision(decision) => Self::new(
                record.verdict,
                decision.reasons.first().map(|reason| &*reason.id),
                decision.run,
            ),
            _ => Self::new(record.verdict, None, None),
        }
    }

    fn decided(decision: &Decision) -> Self {
        Self::new(
            decision.verdict(),
            decision.reasons().first().map(|reason| reason.id()),
            decision.run(),
        )
    }
}

impl fmt::Display for Judgement {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}", self.verdict)?;
        self.run.iter().try_for_each(|run| write!(out, " ({run})"))
    }
}

impl Attempt {
    /// `None` if the record is an answer, or does not say all that was judged.
    pub(super) fn of(record: &Record) -> Option<Self> {
        let is_cut = |list: &Value| list.as_array().is_some_and(|all| all.len() >= MAX_LISTED);
        match &record.event {
            Event::Block(block) if !block.target.ends_with('…') => {
                Self::of_block(block.access.name(), &block.target)
            }
            Event::Decision(decision)
                if !record.subject.ends_with('…')
                    && decision.call["tool"].is_string()
                    && !["paths", "urls"]
                        .iter()
                        .any(|list| is_cut(&decision.call["input"][list]))
                    && !OPAQUE_CODES.contains(&decision.code) =>
            {
                Some(Self::Call(
                    record.subject.clone(),
                    decision.call.to_string(),
                ))
            }
            _ => None,
        }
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
        let Self::Call(subject, outline) = self else {
            return None;
        };
        let call: Call = serde_json::from_str(outline).ok()?;
        let is_line = call.tool_name() == "run_command" && call.server().is_none();
        Some(if is_line {
            call.with_input(json!({"command": subject}))
        } else {
            call
        })
    }

    /// What the policy says of a confined process that tries this.
    pub(super) fn matched(&self, policy: &Policy) -> Option<MatchKind> {
        let on_path = |access, path: &Path| {
            Some(
                policy
                    .composed()
                    .files
                    .judge_real(access, path, Part::at(path))
                    .matched,
            )
        };
        match self {
            Self::Write(path) => on_path(Access::Write, path),
            Self::Read(path) => on_path(Access::Read, path),
            Self::Connect(socket) if Path::new(socket).is_absolute() => {
                let is_listed = policy.composed().network.allows_socket(socket.as_ref());
                Some(if is_listed {
                    MatchKind::Granted
                } else {
                    MatchKind::Uncovered
                })
            }
            Self::Connect(host) => Some(
                policy
                    .composed()
                    .network
                    .judge_entry(host, &Default::default())
                    .pop()?
                    .matched,
            ),
            Self::Call(..) => None,
        }
    }

    pub(super) fn judge(&self, policy: &Policy) -> Judgement {
        match self.call() {
            Some(call) => Judgement::decided(&policy.decide(&call)),
            None if self.matched(policy) == Some(MatchKind::Granted) => Judgement {
                verdict: Verdict::Allow,
                run: None,
            },
            None => Judgement {
                verdict: Verdict::Deny,
                run: None,
            },
        }
    }

    pub(super) fn passes(&self, policy: &Policy) -> bool {
        self.judge(policy).verdict == Verdict::Allow
    }
}

impl fmt::Display for Attempt {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Write(path) => write!(out, "a command's write to {}", path.display()),
            Self::Read(path) => write!(out, "a command's read of {}", path.display()),
            Self::Connect(target) => write!(out, "a command's connection to {target}"),
            Self::Call(subject, _) => out.write_str(subject),
        }
    }
}
