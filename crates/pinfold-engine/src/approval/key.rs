//! What an approval is good for: one call, while it means the same and the same can be said against
//! it.

use std::path::Path;

use pinfold_policy::{Access, hash_of, hash_of_text};
use pinfold_shell::Reach;
use serde_json::{Value, json};

use crate::call::Call;
use crate::decision::{Decision, LEAVES_TOO, ReasonId, RequiredAccess, Run, SHARES_ACCESS};
use crate::json::start_of;
use crate::request::Request;

/// The first release escaped the input twice over, which makes it many times longer. An approval
/// that it left for a larger input is asked for again.
const MAX_RELEASED_INPUT: usize = 1 << 20;

/// A hash of exactly what is asked for.
#[derive(Debug, Clone, Default)]
pub struct ApprovalKey {
    current: String,
    /// The key that the first release gave the same question, under which it may have stored an
    /// approval or a ticket.
    released: Option<String>,
}

fn hash(fields: &Value) -> String {
    hash_of(fields.to_string().as_bytes())
}

impl ApprovalKey {
    pub(crate) fn of_call(
        project: &Path,
        call: &Call,
        request: &Request,
        decision: &Decision,
    ) -> Self {
        // The wrapper finds the key again, and knows nothing of the client's own rules. The first
        // release said nothing of undo.
        let reasons = decision.reasons().iter().filter(|reason| {
            !matches!(
                reason.kind(),
                ReasonId::ClientRule | ReasonId::CanBeUndone | ReasonId::CannotBeUndone
            )
        });
        let reasons: Vec<String> = reasons.map(ToString::to_string).collect();
        let (what, released) = match (request, decision.required_access()) {
            (Request::Shell(line), Some(access)) => {
                let cwd = line.cwd.canonicalize().ok();
                let what = json!({"line": *line.text, "cwd": cwd.as_deref().map(Path::as_os_str), "access": access});
                // The first release ran on the host what the broker now serves. A yes to that covers this.
                let is_brokered = !line.brokered.is_empty() && decision.reasons().iter().any(|reason| matches!(reason.kind(), ReasonId::Concern(concern) if concern.reach() == Reach::Host));
                let host = RequiredAccess::HOST;
                let released = released_access(if is_brokered { &host } else { access });
                (
                    what,
                    Some(format!("({cwd:?}, {:?}, {released})", line.text)),
                )
            }
            _ => {
                let subject = request.subject(call);
                let what = json!({"subject": subject, "input": hash_of_text(&call.input)});
                match start_of(&call.input, MAX_RELEASED_INPUT) {
                    (input, 0) => (what, Some(format!("({subject:?}, {input:?})"))),
                    _ => (what, None),
                }
            }
        };
        Self {
            current: hash(
                &json!({"format": 2, "project": project.as_os_str(), "call": what, "reasons": reasons}),
            ),
            released: released.map(|what| {
                let reasons: Vec<String> = reasons
                    .iter()
                    .map(|reason| reason.replacen(SHARES_ACCESS, LEAVES_TOO, 1))
                    .collect();
                hash_of_text(format_args!("(Some({project:?}), {what:?}, {reasons:?})"))
            }),
        }
    }

    /// The key of running a line with more than its decision gives.
    pub(crate) fn of_retry(project: &Path, line: &str, cwd: &Path) -> Self {
        let cwd = cwd.canonicalize().ok();
        let folder = cwd.as_deref().map(Path::as_os_str);
        Self {
            current: hash(
                &json!({"format": 2, "project": project.as_os_str(), "retry": line, "cwd": folder}),
            ),
            released: Some(hash_of(
                format!("(\"retry\", Some({project:?}), {cwd:?}, {line:?})").as_bytes(),
            )),
        }
    }

    pub(crate) fn stored(key: &str) -> Self {
        Self {
            current: key.into(),
            released: None,
        }
    }

    /// What new records are stored under.
    pub fn as_str(&self) -> &str {
        &self.current
    }

    /// What records may be found under.
    pub(crate) fn spellings(&self) -> impl Iterator<Item = &str> {
        [&self.current]
            .into_iter()
            .chain(&self.released)
            .map(String::as_str)
    }
}

/// The text that the first release hashed. It must never change.
fn released_access(
    RequiredAccess {
        run,
        paths,
        hosts,
        outside_read,
        ..
    }: &RequiredAccess,
) -> String {
    let run = match run {
        Run::Sandbox => "Sandbox",
        Run::Widened => "Widened",
        Run::Host => "Host",
    };
    let paths = paths.iter().map(|each| {
        let access = if each.access == Access::Read { "Read" } else { "Write" };
        let (path, pattern, is_recursive) = (&each.path, &each.pattern, each.is_recursive);
        format!("Approval {{ path: {path:?}, pattern: {pattern:?}, is_recursive: {is_recursive}, access: {access} }}")
    });
    let paths = paths.collect::<Vec<_>>().join(", ");
    format!(
        "Need {{ run: {run}, paths: [{paths}], hosts: {hosts:?}, outside_read: {outside_read} }}"
    )
}
