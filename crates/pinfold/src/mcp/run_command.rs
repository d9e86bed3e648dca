//! The tool that runs a command line, through the same wrapper as a hook's.

use std::process::Command;
use std::sync::atomic::Ordering;
use std::time::Duration;

use super::consent;
use super::files::MAX_RESULT;
use super::serve::{Effect, Task, Tool};
use crate::approval::Ticket;
use crate::bounded::{self, Ending};
use crate::flags::Fallible;
use crate::{Call, Verdict};

const DEFAULT_SECONDS: u64 = 120;
const MAX_SECONDS: u64 = 3600;

pub(super) const TOOLS: &[Tool] = &[Tool {
    name: "run_command",
    description: "Run a bash line in the sandbox. Background jobs and /tmp last until the next call.",
    parameters: &[
        ("command", "string", "The line"),
        ("cwd?", "string", "The folder to run in; the default is the project"),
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

fn run(task: &Task<'_>) -> Fallible<String> {
    let (desk, line) = (&task.desk, task.text("command"));
    let context = &desk.policy.0.context;
    let cwd = context.project.join(context.expand_home(task.text("cwd").as_ref()));
    let cwd = pinfold_policy::real_path(&cwd).map_err(|error| format!("{}: {error}", cwd.display()))?;
    let mut case = desk.weigh(Call::shell(line).in_folder(&cwd));
    let approved = (case.decision.verdict == Verdict::Ask).then(|| desk.key(&case));
    consent::obtain(task.client, desk, &mut case)?;

    let retry = desk.retry_key(line, &cwd);
    let mut wider = desk.pending().take(&retry);
    if wider.is_none() && task.input["expects_sandbox_block"] == true {
        wider = desk.pending().question(&retry).or_else(|| desk.expectation(&case));
        wider.iter().try_for_each(|question| consent::ask(task.client, desk, retry.clone(), question))?;
        desk.pending().withdraw(&retry);
    }
    let how_to_ask = task.client.can_elicit().then(|| "call again with `expects_sandbox_block`".into());
    let ticket = Ticket {
        line: line.into(),
        flags: desk.flags.clone(),
        via: desk.via.clone(),
        approved,
        wider,
        how_to_ask,
        ..Ticket::default()
    };
    let mut command = Command::new(std::env::current_exe()?);
    command.args(["wrapped", &ticket.issue(context)?, line]).current_dir(cwd);

    let limit = Duration::from_secs(task.input["timeout"].as_u64().unwrap_or(DEFAULT_SECONDS).min(MAX_SECONDS));
    let (ending, output) = bounded::run(command, limit, MAX_RESULT, &|| task.is_cancelled.load(Ordering::Relaxed))?;
    match ending {
        Ending::Exited(0) => Ok(output),
        Ending::Exited(status) => Err(format!("{output}\n[Exit status {status}]").into()),
        Ending::TimedOut => Err(format!("{output}\n[Ended after {} seconds]", limit.as_secs()).into()),
        Ending::Cancelled => Err("The call was cancelled.".into()),
    }
}
