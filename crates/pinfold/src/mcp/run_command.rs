//! The tool that runs a command line.

use std::time::Duration;

use pinfold_engine::text::inert;

use super::consent;
use super::error::ToolError;
use super::files::MAX_RESULT;
use super::tool::{Effect, Task, Tool};
use crate::{Answer, Approver, Error, Question, RunOptions, Stop};

const DEFAULT_SECONDS: u64 = 120;
const MAX_SECONDS: u64 = 3600;

pub(super) const TOOLS: &[Tool] = &[Tool {
    name: "run_command",
    description: "Run a bash line in the sandbox. Background jobs and /tmp last until the next call.",
    parameters: &[
        ("command", "string", "The line"),
        (
            "cwd?",
            "string",
            "The folder to run in; the default is the project",
        ),
        ("timeout?", "integer", "Seconds; the default is 120"),
        (
            "expects_sandbox_block?",
            "boolean",
            "Ask the person for what the sandbox refused to this line, or is expected to",
        ),
    ],
    effect: Effect::Runs,
    run,
}];

/// Asks by way of the client, and collects the notes for the model.
struct ClientApprover<'a> {
    task: &'a Task<'a>,
    notes: String,
}

impl Approver for ClientApprover<'_> {
    fn ask(&mut self, question: &Question) -> Result<Option<Answer>, Error> {
        { self.task.client }.ask(question)
    }

    /// The model sees the failure first, and asks for more only if it needs it.
    fn ask_to_retry(&mut self, question: &Question) -> Result<Option<Answer>, Error> {
        let by_person = self.task.engine.how_to_approve(question)?;
        if self.task.client.can_elicit {
            self.notify("To ask the person for this, call again with `expects_sandbox_block`.");
        } else {
            self.notify(&by_person);
        }
        Ok(None)
    }

    fn notify(&mut self, note: &str) {
        self.notes += &format!("pinfold: {}\n", inert(note));
    }
}

fn run(task: &Task<'_>) -> Result<String, ToolError> {
    let context = task.engine.context();
    let cwd = context
        .project
        .join(context.expand_home(task.text("cwd").as_ref()));
    let cwd = pinfold_policy::real_path(&cwd)
        .map_err(|cause| ToolError::WorkingFolder { folder: cwd, cause })?;
    let seconds = task.input["timeout"]
        .as_u64()
        .unwrap_or(DEFAULT_SECONDS)
        .min(MAX_SECONDS);
    let options = RunOptions::new()
        .current_dir(cwd)
        .expect_block(task.input["expects_sandbox_block"] == true)
        .timeout(Duration::from_secs(seconds))
        .cancel_on(task.is_cancelled)
        .capture(MAX_RESULT)
        .merge_stderr();
    let mut approver = ClientApprover {
        task,
        notes: String::new(),
    };
    let outcome = task
        .engine
        .shell(task.text("command"), &options, &mut approver);
    let outcome = outcome.map_err(|error| consent::refusal(task.client, &task.engine, error))?;
    let output = format!(
        "{}{}",
        String::from_utf8_lossy(outcome.stdout()),
        approver.notes
    );
    match (outcome.stopped(), outcome.status()) {
        (None, 0) => Ok(output),
        (None, status) => Err(ToolError::CommandFailed { output, status }),
        (Some(Stop::TimedOut), _) => Err(ToolError::TimedOut { output, seconds }),
        (Some(_), _) => Err(ToolError::Cancelled),
    }
}
