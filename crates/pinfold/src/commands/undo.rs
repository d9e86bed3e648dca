//! `pinfold undo`.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use pinfold_engine::text::word;
use pinfold_journal::Plan;

use super::changes::selection;
use super::error::Exit;
use crate::args::Common;
use crate::steps::{Names, Steps, StepsError, cut, numbers_of, real_name, title, unseen_parts};
use crate::terminal::{complain, say};

/// The most actions that are listed, but for a dry run.
const MAX_LINES: usize = 40;

#[derive(Args)]
#[command(mut_arg("session", |session| session.help("Take back all the steps of this session").conflicts_with_all(["step", "since"])))]
pub(crate) struct Undo {
    /// Take back this step [default: the last that changed anything]
    #[arg(long, value_name = "N", conflicts_with = "since")]
    step: Option<u64>,
    /// Take back the steps of this last stretch of time, such as 2h
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    since: Option<Duration>,
    /// Show what would be done, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Also replace what has changed since; the undo's own step keeps that
    #[arg(long)]
    force: bool,
    /// Only these files and folders
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    common: Common,
}

impl Undo {
    pub(crate) fn run(self) -> Exit {
        let options = self.common.options();
        let (context, policy) = (options.context()?, options.builder().load().ok());
        let steps = Steps::open(&context, policy.as_ref())?;
        let (project, folder) = steps.project_around(&context.project);
        let paths = self
            .paths
            .iter()
            .map(|path| real_name(".".as_ref(), path))
            .collect::<Result<Vec<_>, _>>()?;
        let plan = project.plan_undo(
            &selection(self.step, self.since, &self.common),
            &paths,
            self.force,
        );
        let Some(plan) = plan.map_err(|error| steps.failure(error))? else {
            return Err(StepsError::NoSuchStep(format!(
                "no such step is on record for {}. `pinfold changes` lists those that are.",
                folder.display()
            ))
            .into());
        };
        let names = Names(folder);
        self.show(&plan, &names)?;
        let (mut obstacles, again) = (plan.obstacles(), self.command_again(&plan));
        let unseen = unseen_parts(&plan);
        if !self.dry_run {
            let restored = steps.carry_out(plan)?;
            obstacles = restored.obstacles;
            if let Some(step) = restored.step {
                say(format_args!(
                    "Done. To take this undo back: pinfold undo --step {}",
                    step.number
                ))?;
            }
        }
        let verb = if self.dry_run {
            "would not be restored"
        } else {
            "not restored"
        };
        names
            .obstacles(&obstacles)
            .iter()
            .chain(&unseen)
            .for_each(|part| complain(format_args!("{verb}: {part}.")));
        if obstacles
            .iter()
            .any(|(_, obstacle)| obstacle.yields_to_force())
            && !self.force
        {
            complain(format_args!("to replace what has changed too: {again}"));
        }
        Ok(u8::from(!obstacles.is_empty() || !unseen.is_empty()))
    }

    fn show(&self, plan: &Plan, names: &Names<'_>) -> std::io::Result<()> {
        let verb = match (self.dry_run, &plan.interrupted) {
            (true, _) => "Would undo",
            (false, Some(_)) => "Finishing the undo of",
            (false, None) => "Undoing",
        };
        match &plan.steps[..] {
            [step] => say(format_args!("{verb} step {}: {}", step.number, title(step)))?,
            _ => say(format_args!("{verb} {}", numbers_of(plan)))?,
        }
        let mut lines = names.actions(plan);
        if lines.is_empty() {
            lines.push("nothing to restore".into());
        } else if !self.dry_run {
            lines = cut(lines, MAX_LINES, "");
        }
        lines
            .iter()
            .try_for_each(|line| say(format_args!("  {line}")))?;
        for step in plan.steps.iter().filter(|step| step.is_running()) {
            complain(format_args!(
                "step {} is still running, and may change these files again.",
                step.number
            ));
        }
        Ok(())
    }

    /// After this undo, a bare one would take back the undo itself.
    fn command_again(&self, plan: &Plan) -> String {
        let mut command = match (self.common.options().session, self.since) {
            (Some(id), _) => format!("pinfold undo --force --session {}", word(&id)),
            (None, Some(since)) => format!(
                "pinfold undo --force --since {}",
                word(&humantime::format_duration(since).to_string())
            ),
            (None, None) => format!("pinfold undo --force --step {}", plan.steps[0].number),
        };
        if !self.paths.is_empty() {
            command += " --";
            command.extend(
                self.paths
                    .iter()
                    .map(|path| format!(" {}", word(&path.to_string_lossy()))),
            );
        }
        command
    }
}
