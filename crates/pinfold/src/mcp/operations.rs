//! The tools for operations on the host.

use pinfold_engine::text::Excerpt;
use serde_json::json;

use super::consent;
use super::error::ToolError;
use super::tool::{Effect, Task, Tool};
use crate::operations::{self, Journal, Request, State};

/// The most of a log that goes into a model's context.
const MAX_LOG: usize = 32 << 10;

pub(super) const TOOLS: &[Tool] = &[
    Tool {
        name: "list_operations",
        description: "List the operations that can run on the host (Xcode, Android, the person's own), and how the \
            latest ones ended.",
        parameters: &[],
        effect: Effect::Reads,
        run: list,
    },
    Tool {
        name: "run_operation",
        description: "Run one of list_operations outside the sandbox. A failure names the values that a choice can have.",
        parameters: &[
            ("name", "string", "The operation"),
            ("choices?", "object", "Each choice's value, as text"),
        ],
        effect: Effect::Runs,
        run,
    },
];

fn list(task: &Task<'_>) -> Result<String, ToolError> {
    let journal = Journal::of(task.engine.context());
    if !journal.is_enrolled() {
        return Err(ToolError::NotEnrolled);
    }
    let latest: Vec<String> = journal
        .entries()
        .iter()
        .map(operations::Entry::summary)
        .collect();
    Ok(
        json!({"operations": operations::catalogue(task.engine.policy()), "latest": latest})
            .to_string(),
    )
}

fn run(task: &Task<'_>) -> Result<String, ToolError> {
    let choices: Option<_> = serde_json::from_value(task.input["choices"].clone())
        .map_err(|_| ToolError::ChoiceNotText)?;
    let request = Request::new(&task.engine, task.text("name"), choices.unwrap_or_default())?;
    let authorization = consent::authorize(task.client, &task.engine, &request.evaluate(false))?;
    let (entry, log) = request.perform(authorization, None, task)?;
    let mut excerpt = Excerpt::new(MAX_LOG);
    excerpt.push(log.as_bytes());
    match entry.state {
        State::Succeeded if entry.result.is_null() => {
            Ok(format!("{}{}", excerpt.text(), entry.summary()))
        }
        State::Succeeded => Ok(format!("{}\n{}", entry.summary(), entry.result)),
        _ => Err(ToolError::StepFailed {
            output: excerpt.text(),
            summary: entry.summary(),
        }),
    }
}
