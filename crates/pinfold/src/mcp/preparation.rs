//! The tools that make a checkout ready.

use pinfold_engine::request::Fact;

use super::consent;
use super::error::ToolError;
use super::tool::{Effect, Task, Tool};
use crate::prepare::{PrepareError, Request};
use crate::{Call, Error, Verdict};

const DIRECTORY: (&str, &str, &str) = (
    "directory?",
    "string",
    "A nested project; the default is the project",
);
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
        parameters: &[
            ("fingerprint", "string", "From preflight_worktree"),
            DIRECTORY,
            OFFLINE,
        ],
        effect: Effect::Runs,
        run: prepare,
    },
];

/// Both tools start with a preflight, which only a rule or a profile stops.
fn request<'a>(task: &'a Task<'_>, tool: &str) -> Result<Request<'a>, ToolError> {
    let evaluation = task
        .engine
        .evaluate(Call::tool(tool, task.input.clone()))
        .knowing([Fact::Preflight]);
    let is_asked_later =
        tool == "prepare_worktree" && evaluation.decision().verdict() != Verdict::Deny;
    if !is_asked_later {
        consent::authorize(task.client, &task.engine, &evaluation)?;
    }
    let (directory, is_offline) = (
        task.text("directory").as_ref(),
        task.input["offline"] == true,
    );
    Ok(Request {
        engine: &task.engine,
        directory,
        is_offline,
        observer: task,
    })
}

fn preflight(task: &Task<'_>) -> Result<String, ToolError> {
    Ok(serde_json::to_string(
        &request(task, "preflight_worktree")?.preflight()?,
    )?)
}

fn prepare(task: &Task<'_>) -> Result<String, ToolError> {
    let prepared = request(task, "prepare_worktree")?
        .prepare(Some(task.text("fingerprint")), &mut { task.client });
    match prepared {
        Ok(report) => Ok(serde_json::to_string(&report)?),
        Err(ref error @ PrepareError::StepFailed { ref output, .. }) => {
            Err(ToolError::StepFailed {
                output: output.clone(),
                summary: error.to_string(),
            })
        }
        Err(PrepareError::NeedsApproval { question, .. }) => Err(consent::refusal(
            task.client,
            &task.engine,
            Error::NeedsApproval(question),
        )),
        Err(PrepareError::Declined(question)) => Err(consent::refusal(
            task.client,
            &task.engine,
            Error::Declined(question),
        )),
        Err(error) => Err(error.into()),
    }
}
