//! The tools that make a checkout ready.

use super::consent;
use super::serve::{Effect, Task, Tool};
use crate::args::Fallible;
use crate::prepare::{PrepareError, Request};
use crate::{Call, Error, Verdict};
use pinfold_engine::request::Fact;

const DIRECTORY: (&str, &str, &str) = ("directory?", "string", "A nested project; the default is the project");
const OFFLINE: (&str, &str, &str) = ("offline?", "boolean", "Use only what the caches hold");

pub(super) const TOOLS: &[Tool] = &[
    Tool {
        name: "preflight_worktree",
        description: "Report whether the project's dependencies are installed, the plan to install them, and its \
            fingerprint. Changes nothing.",
        parameters: &[DIRECTORY, OFFLINE],
        effect: Effect::Inspects,
        run: preflight,
    },
    Tool {
        name: "prepare_worktree",
        description: "Run the plan of preflight_worktree in the sandbox. The person is always asked.",
        parameters: &[("fingerprint", "string", "From preflight_worktree"), DIRECTORY, OFFLINE],
        effect: Effect::Runs,
        run: prepare,
    },
];

/// Both tools start with a preflight, which only a rule or a profile stops.
fn request<'a>(task: &'a Task<'_>, tool: &str) -> Fallible<Request<'a>> {
    let evaluation = task.engine.evaluate(Call::tool(tool, task.input.clone())).knowing([Fact::Preflight]);
    let is_asked_later = tool == "prepare_worktree" && evaluation.decision().verdict() != Verdict::Deny;
    if !is_asked_later {
        consent::obtain(task.client, &task.engine, &evaluation)?;
    }
    let (directory, is_offline) = (task.text("directory").as_ref(), task.input["offline"] == true);
    Ok(Request { engine: &task.engine, directory, is_offline, observer: task })
}

fn preflight(task: &Task<'_>) -> Fallible<String> {
    Ok(serde_json::to_string(&request(task, "preflight_worktree")?.preflight()?)?)
}

fn prepare(task: &Task<'_>) -> Fallible<String> {
    let prepared = request(task, "prepare_worktree")?.prepare(Some(task.text("fingerprint")), &mut { task.client });
    match prepared {
        Ok(report) => Ok(serde_json::to_string(&report)?),
        Err(ref error @ PrepareError::StepFailed { ref output, .. }) => Err(format!("{output}{error}").into()),
        Err(PrepareError::NeedsApproval { question, .. }) => {
            Err(consent::refusal(&task.engine, Error::NeedsApproval(question)).into())
        }
        Err(PrepareError::Declined(question)) => Err(consent::refusal(&task.engine, Error::Declined(question)).into()),
        Err(error) => Err(error.into()),
    }
}
