//! `pinfold approve`.

use std::time::Duration;

use clap::Args;

use super::Exit;
use crate::approval::{Answer, Pending, Petition, Terminal};
use crate::flags::own_context;
use crate::terminal::{complain, print_json, say};

#[derive(Args)]
pub(super) struct Approve {
    /// The id that the agent was given [default: each call that waits]
    id: Option<String>,
    /// Only list the calls that wait
    #[arg(long, conflicts_with = "id")]
    list: bool,
    /// List them as JSON
    #[arg(long, conflicts_with = "id")]
    json: bool,
}

fn origin(age: Duration, petition: &Petition) -> String {
    let project = petition.flags.project.clone().unwrap_or_default();
    format!(
        "{}, {} ago, in {}",
        petition.via,
        humantime::format_duration(Duration::from_secs(age.as_secs())),
        project.display()
    )
}

impl Approve {
    pub(super) fn run(self) -> Exit {
        super::only_on_the_host("only the person can approve a call, from their own terminal")?;
        let mut waiting = Pending::of(&own_context()?).all();
        waiting.retain(|(_, petition)| self.id.as_ref().is_none_or(|id| id.trim().eq_ignore_ascii_case(petition.id())));
        if self.json {
            return Ok(print_json(&waiting.iter().map(|(age, petition)| petition.to_json(*age)).collect::<Vec<_>>())
                .map(|()| 0)?);
        }
        match &self.id {
            Some(id) if waiting.is_empty() => {
                return Err(format!("no call {id} waits: it was answered, or is over a day old. `pinfold approve --list` shows those that do.").into());
            }
            None if waiting.is_empty() => complain("no call waits for an approval."),
            _ => {}
        }
        let (mut terminal, mut status) = (Terminal::find().filter(|_| !self.list), 0);
        for (age, mut petition) in waiting {
            let (origin, subject) = (origin(age, &petition), petition.question.subject.clone());
            let answer = match &mut terminal {
                Some(terminal) => {
                    petition.question.title += &format!(" ({origin})");
                    terminal.ask(&petition.question)?
                }
                None => {
                    say(format_args!("{}  {origin}: {subject}", petition.id()))?;
                    say(format_args!("  {}", petition.question.explanation()))?;
                    if self.id.is_none() {
                        continue;
                    }
                    Answer::Once
                }
            };
            petition.answer(answer)?.iter().for_each(complain);
            status = u8::from(answer == Answer::No && self.id.is_some());
            say(if answer == Answer::No { "Declined." } else { "Approved. Have the agent make the same call again." })?;
        }
        Ok(status)
    }
}
