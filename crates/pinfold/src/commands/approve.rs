//! `pinfold approve`.

use std::time::Duration;

use clap::Args;
use pinfold_engine::approval::{Pending, PendingApproval};
use pinfold_engine::policy::{Options, ProjectRegistries};

use super::error::{CommandError, Exit};
use crate::args::own_context;
use crate::terminal::{Terminal, complain, print_json, say};
use crate::{Answer, Engine};

#[derive(Args)]
pub(crate) struct Approve {
    /// The id that the agent was given [default: each call that waits]
    id: Option<String>,
    /// Answer "always", where the question offers that
    #[arg(long, requires = "id")]
    always: bool,
    /// Take back the package registries that were allowed always for this project
    #[arg(long, conflicts_with_all = ["id", "list", "json"])]
    forget: bool,
    /// Only list the calls that wait
    #[arg(long, conflicts_with = "id")]
    list: bool,
    /// List them as JSON
    #[arg(long, conflicts_with = "id")]
    json: bool,
}

fn origin(age: Duration, waiting: &PendingApproval) -> String {
    let project = waiting.options.project.clone().unwrap_or_default();
    format!(
        "{}, {} ago, in {}",
        waiting.via,
        humantime::format_duration(Duration::from_secs(age.as_secs())),
        project.display()
    )
}

impl Approve {
    pub(crate) fn run(self) -> Exit {
        if std::env::var_os(pinfold_sandbox::MARKER).is_some() {
            return Err(CommandError::ApprovalFromSandbox);
        }
        if self.forget {
            let context = Options::default().context()?;
            say(if ProjectRegistries::of(&context).forget() {
                "This project's next install will ask again."
            } else {
                "No registry is allowed always for this project."
            })?;
            return Ok(0);
        }
        let pending = Pending::of(&own_context()?);
        let mut all = pending.all();
        all.retain(|(_, waiting)| {
            self.id
                .as_ref()
                .is_none_or(|id| id.trim().eq_ignore_ascii_case(waiting.id()))
        });
        if self.json {
            return Ok(print_json(
                &all.iter()
                    .map(|(age, waiting)| waiting.to_json(*age))
                    .collect::<Vec<_>>(),
            )
            .map(|()| 0)?);
        }
        match &self.id {
            Some(id) if all.is_empty() => {
                return Err(CommandError::NoSuchApproval(id.clone()));
            }
            None if all.is_empty() => complain("no call waits for an approval."),
            _ => {}
        }
        let (mut terminal, mut status) =
            (Terminal::find().filter(|_| !self.list && !self.always), 0);
        for (age, mut waiting) in all {
            let (origin, subject) = (origin(age, &waiting), waiting.question.subject.clone());
            let answer = match &mut terminal {
                Some(terminal) => {
                    waiting.question.title += &format!(" ({origin})");
                    terminal.ask(&waiting.question)?
                }
                None => {
                    say(format_args!("{}  {origin}: {subject}", waiting.id()))?;
                    say(format_args!("  {}", waiting.question.explanation()))?;
                    if self.id.is_none() {
                        continue;
                    }
                    if self.always && waiting.question.offers(Answer::Always) {
                        Answer::Always
                    } else {
                        if self.always {
                            complain("this call can only be allowed once.");
                        }
                        Answer::Once
                    }
                }
            };
            let is_awaited = waiting.is_awaited(&pending);
            Engine::answer_pending(&waiting, answer)?
                .iter()
                .for_each(complain);
            status = u8::from(answer == Answer::No && self.id.is_some());
            say(if answer == Answer::No {
                "Declined."
            } else if is_awaited {
                "Approved. The agent goes on."
            } else {
                "Approved. Have the agent make the same call again."
            })?;
        }
        Ok(status)
    }
}
