//! A hook's events and replies, in a form that all clients share.

use std::path::PathBuf;

use serde_json::Value;

use super::ClientError;

/// Name prefixes of the events that need no verdict: they follow a call, or concern none.
const OTHER_EVENTS: &str =
    "post after notification permission session stop subagent userprompt precompact precompress";

/// Model providers limit a tool's name to 128 characters, so no real one has more separators.
const MAX_READINGS: usize = 128;

pub(crate) enum HookEvent {
    Proposal(Box<Proposal>),
    SessionEnd(String),
    /// The call with this id has been made.
    Made(String),
    /// An event that needs no answer.
    Nothing,
}

/// A call that a client is about to make.
#[derive(Default)]
pub(crate) struct Proposal {
    pub(crate) session: Option<String>,
    /// Identifies the call, here and in the event that follows it.
    pub(crate) id: Option<String>,
    /// `None` for the folder that the hook was started in.
    pub(crate) project: Option<PathBuf>,
    pub(crate) cwd: Option<PathBuf>,
    pub(crate) tool: String,
    pub(crate) input: Value,
    /// If it is an MCP call: each server and tool that its name can stand for.
    pub(crate) mcp: Vec<(String, String)>,
    /// The input that it is to run with, if that is not what the model sent. The call is judged by
    /// `input`.
    pub(crate) rewritten: Option<Value>,
    /// The client would not make the call with a changed `input`.
    pub(crate) ignores_rewrite: bool,
    /// Files that the client reads for the call, although its input has them in no path field.
    pub(crate) also_reads: Vec<PathBuf>,
    /// The client will ask a person, or else refuse. Set only where it has been seen to.
    pub(crate) can_ask: bool,
    /// An allow must not skip the client's own checks.
    pub(crate) keeps_prompt: bool,
    /// The client will show the same call again, under another name.
    pub(crate) is_sent_twice: bool,
    /// The text goes to a process that is confined already.
    pub(crate) is_typed: bool,
    /// A `cd` lasts until the next call.
    pub(crate) keeps_folder: bool,
    /// The model expects the sandbox to block the line.
    pub(crate) expects_block: bool,
    /// The model wants the person asked whether to allow the line's registries always.
    pub(crate) asks_for_always: bool,
    /// The client reads its answer in Claude Code's form.
    pub(crate) in_claude_form: bool,
    pub(crate) transcript: Option<PathBuf>,
    /// What the model should know of a rewrite that its client does not show it.
    pub(crate) note: Option<String>,
}

pub(crate) enum Reply {
    /// `skips_prompt`: the policy covers the call, so the client need not ask.
    Pass {
        input: Option<Value>,
        skips_prompt: bool,
    },
    Ask {
        input: Option<Value>,
        reason: String,
    },
    Deny(String),
}

impl Reply {
    /// The usual word for the verdict, the reason, and the new input.
    pub(super) fn into_parts(self) -> (Option<&'static str>, Option<String>, Option<Value>) {
        match self {
            Self::Pass {
                input,
                skips_prompt,
            } => (skips_prompt.then_some("allow"), None, input),
            Self::Ask { input, reason } => (Some("ask"), Some(reason), input),
            Self::Deny(reason) => (Some("deny"), Some(reason), None),
        }
    }
}

/// An object of the fields that have a value; `None` if none has.
pub(super) fn object<const N: usize>(fields: [(&str, Value); N]) -> Option<Value> {
    let fields: serde_json::Map<_, _> = fields
        .into_iter()
        .filter(|(_, value)| !value.is_null())
        .map(|(name, value)| (name.to_owned(), value))
        .collect();
    (!fields.is_empty()).then_some(fields.into())
}

pub(super) fn text(value: &Value) -> Option<String> {
    value
        .as_str()
        .filter(|text| !text.is_empty())
        .map(Into::into)
}

/// What to make of an event that is no call. A name that is not known is taken for a call.
pub(super) fn other_event(name: &Value, session: &Value) -> Option<HookEvent> {
    let name = name.as_str()?.to_ascii_lowercase();
    match text(session) {
        Some(session) if name == "sessionend" => Some(HookEvent::SessionEnd(session)),
        _ if OTHER_EVENTS
            .split(' ')
            .any(|prefix| name.starts_with(prefix)) =>
        {
            Some(HookEvent::Nothing)
        }
        _ => None,
    }
}

impl Proposal {
    pub(super) fn new(tool: &Value, input: Value) -> Result<Self, ClientError> {
        Ok(Self {
            tool: text(tool).ok_or(ClientError::NoTool)?,
            input,
            ..Self::default()
        })
    }

    /// From the payload fields that most clients share. The project is what `variable` names, or
    /// else the call's folder.
    pub(super) fn from_payload(payload: &mut Value, variable: &str) -> Result<Self, ClientError> {
        let (input, cwd) = (
            payload["tool_input"].take(),
            text(&payload["cwd"]).map(PathBuf::from),
        );
        Ok(Self {
            session: text(&payload["session_id"]),
            project: project_in(variable).or_else(|| cwd.clone()),
            cwd,
            transcript: text(&payload["transcript_path"]).map(Into::into),
            ..Self::new(&payload["tool_name"], input)?
        })
    }

    /// Takes the tool's name for `prefix`, a server, `separator` and a tool, if it is of that form.
    pub(super) fn split_name(&mut self, prefix: &str, separator: &str) -> Result<(), ClientError> {
        let name = self.tool.strip_prefix(prefix).unwrap_or_default();
        let splits = name.match_indices(separator).map(|(at, _)| {
            (
                name[..at].to_owned(),
                name[at + separator.len()..].to_owned(),
            )
        });
        self.mcp = splits
            .filter(|(server, tool)| !server.is_empty() && !tool.is_empty())
            .take(MAX_READINGS + 1)
            .collect();
        if self.mcp.len() > MAX_READINGS {
            return Err(ClientError::AmbiguousToolName(MAX_READINGS));
        }
        Ok(())
    }
}

impl From<Proposal> for HookEvent {
    fn from(proposal: Proposal) -> Self {
        Self::Proposal(Box::new(proposal))
    }
}

pub(super) fn project_in(variable: &str) -> Option<PathBuf> {
    std::env::var_os(variable)
        .filter(|folder| !folder.is_empty())
        .map(Into::into)
}
