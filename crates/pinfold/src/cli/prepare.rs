//! `pinfold prepare`.

use std::path::PathBuf;

use clap::Args;

use super::life::{DENIED, NEEDS_APPROVAL};
use super::{Common, Exit, advice};
use crate::approval::{Answer, Desk, Question, Terminal};
use crate::bounded::{Job, Person, end_when_let_go};
use crate::flags::Fallible;
use crate::prepare::{ConfinedJob, Request, Setback, line};
use crate::terminal::{complain, print_json, say};

#[derive(Args)]
pub(super) struct Prepare {
    /// A nested project, named from the project's top
    #[arg(default_value = ".")]
    directory: PathBuf,
    /// Only report the state and the plan; writes nothing, and uses no network
    #[arg(long)]
    check: bool,
    /// Answer yes to the plan that has this fingerprint
    #[arg(long, value_name = "FINGERPRINT", conflicts_with = "check")]
    approve: Option<String>,
    /// Give the steps no network at all
    #[arg(long)]
    offline: bool,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
    #[arg(long, hide = true)]
    job: Option<String>,
    #[command(flatten)]
    common: Common,
}

#[derive(Debug, thiserror::Error)]
#[error("not run: this needs an approval, and there is no terminal to ask on. To give it, add `--approve {0}`.")]
struct Unanswered(String);

impl Prepare {
    pub(super) fn run(self) -> Exit {
        if let Some(id) = &self.job {
            return do_job(&ConfinedJob::redeem(id)?);
        }
        super::only_on_the_host(
            "this cannot run in the sandbox. An agent calls preflight_worktree and prepare_worktree",
        )?;
        let desk = &Desk::open(&self.common.clone().anchored()?, "prepare")?;
        let request = Request { desk, directory: &self.directory, is_offline: self.offline, onlooker: &Person };
        let ask = |_, question: &Question, fingerprint: &str| self.ask(desk, question, fingerprint);
        let report = match if self.check { request.preflight() } else { request.prepare(self.approve.as_deref(), ask) }
        {
            Ok(report) => report,
            Err(error) => {
                let status = match error.downcast_ref() {
                    Some(Setback::Refused(_)) => DENIED,
                    Some(Setback::Failed { .. }) => 1,
                    None if error.is::<Unanswered>() => NEEDS_APPROVAL,
                    None => return Err(error),
                };
                complain(error);
                return Ok(status);
            }
        };
        if self.json { print_json(&report) } else { report.lines().iter().try_for_each(say) }?;
        Ok(0)
    }

    fn ask(&self, desk: &Desk, question: &Question, fingerprint: &str) -> Fallible<()> {
        let answer = match Terminal::find() {
            _ if self.approve.is_some() => Answer::Once,
            Some(mut terminal) => terminal.ask(question)?,
            None => {
                question.content.lines().for_each(complain);
                return Err(Unanswered(fingerprint.into()).into());
            }
        };
        desk.answer(question, answer)?;
        if answer == Answer::No { Err(Setback::Refused("declined, so nothing was run.".into()).into()) } else { Ok(()) }
    }
}

fn do_job(ConfinedJob { flags, restrictions, words, scratch }: &ConfinedJob) -> Exit {
    let own = flags.builder().load()?;
    let policy = own.restricted(restrictions, words.iter().map(Into::into).collect())?;
    let (nothing, _) = std::io::pipe()?;
    let command = policy.command(&words[0]).args(&words[1..]).current_dir(&restrictions.root).stdin(nothing);
    let mut outcome = end_when_let_go(Some(scratch.clone()), || command.launch(false, None))?;
    outcome.not_started.iter().for_each(complain);
    // A check is expected to knock on walls, and its output may be a part of the stamp.
    if restrictions.writes_root {
        advice::conclude_step(&mut outcome, &line(words), &policy.0, &own.0);
    }
    Ok(outcome.status())
}
