//! `pinfold changes`.

use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::time::{Duration, SystemTime};

use clap::Args;
use pinfold_journal::{Selection, Step};

use super::error::Exit;
use crate::args::Common;
use crate::steps::{Names, Steps, changes_to_list, cut, title, to_json};
use crate::terminal::{complain, say};

/// In a list of steps, each shows this many lines.
const MAX_LINES: usize = 12;

#[derive(Args)]
#[command(mut_arg("session", |session| session.help("Only the steps of this session")))]
pub(crate) struct Changes {
    /// Only this step, with all of its changes
    #[arg(long, value_name = "N")]
    step: Option<u64>,
    /// Only the steps of this last stretch of time, such as 2h
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    since: Option<Duration>,
    /// Print their net change, as a patch for `git apply`
    #[arg(long, conflicts_with = "json")]
    diff: bool,
    /// Print each step as JSON, one a line
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    common: Common,
}

pub(super) fn selection(step: Option<u64>, since: Option<Duration>, common: &Common) -> Selection {
    let since = since.map(|span| {
        SystemTime::now()
            .checked_sub(span)
            .unwrap_or(SystemTime::UNIX_EPOCH)
    });
    Selection {
        step,
        since,
        session: common.options().session,
        from: None,
    }
}

impl Changes {
    pub(crate) fn run(self) -> Exit {
        let options = self.common.options();
        let (context, policy) = (options.context()?, options.builder().load().ok());
        let steps = Steps::open(&context, policy.as_ref())?;
        let (project, folder) = steps.project_around(&context.project);
        let selection = selection(self.step, self.since, &self.common);
        let selected = project
            .select(&selection)
            .map(|step| step.map_err(|error| steps.failure(error)));
        if self.diff {
            return print_patch(&selected.collect::<Result<Vec<_>, _>>()?, folder);
        }
        let mut is_empty = true;
        for step in selected {
            let step = step?;
            let Some(changes) = changes_to_list(&step).map_err(|error| steps.failure(error))?
            else {
                continue;
            };
            is_empty = false;
            match self.json {
                true => writeln!(io::stdout(), "{}", to_json(&step, &changes))?,
                false => self.print(
                    &step,
                    Names(folder).changes(&changes),
                    Names(folder).remark(&step),
                )?,
            }
        }
        if is_empty && !self.json {
            complain(format_args!(
                "no such change is on record for {}.",
                folder.display()
            ));
        }
        Ok(0)
    }

    fn print(&self, step: &Step, mut lines: Vec<String>, remark: Option<String>) -> io::Result<()> {
        let (number, header) = (step.number, &step.header);
        let mut facts = vec![humantime::format_rfc3339_seconds(header.time()).to_string()];
        facts.extend(header.session.iter().map(|id| format!("session {id}")));
        facts.extend(header.record.map(|record| format!("record {record}")));
        say(format_args!(
            "step {number}: {}  [{}]",
            title(step),
            facts.join(", ")
        ))?;
        if self.step.is_none() {
            lines = cut(
                lines,
                MAX_LINES,
                &format!(": pinfold changes --step {number}"),
            );
        }
        lines
            .iter()
            .chain(&remark)
            .try_for_each(|line| say(format_args!("  {line}")))
    }
}

fn print_patch(steps: &[Step], project: &Path) -> Exit {
    // Git takes a patch's paths from the top of the repository, wherever it is run.
    let top = project
        .ancestors()
        .find(|folder| folder.join(".git").exists())
        .unwrap_or(project);
    let left_out = if io::stdout().is_terminal() {
        let mut patch = Vec::new();
        let left_out = Step::write_patch(steps, top, &mut patch)?;
        String::from_utf8_lossy(&patch)
            .replace('\t', "    ")
            .lines()
            .try_for_each(say)?;
        left_out
    } else {
        let mut out = io::BufWriter::new(io::stdout().lock());
        let left_out = Step::write_patch(steps, top, &mut out)?;
        out.flush()?;
        left_out
    };
    for (path, cause) in left_out {
        complain(format_args!(
            "{} is not in the patch: {cause}.",
            Names(project).of(&path)
        ));
    }
    Ok(0)
}
