//! `pinfold learn`.

use std::ffi::OsString;
use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use clap::Args;
use serde_json::json;

use crate::args::Fallible;
use crate::args::warned;
use crate::args::{Common, Exit, load};
use crate::learn::{Experience, Proposal};
use crate::terminal::Terminal;
use crate::terminal::{complain, print_difference, print_json, say};
use crate::{Block, Engine};
use pinfold_engine::ledger::Filter;
use pinfold_engine::policy::PolicyText;

#[derive(Args)]
pub(crate) struct Learn {
    /// Save the change without asking
    #[arg(long)]
    accept: bool,
    /// Print the proposal as JSON, and never ask
    #[arg(long)]
    json: bool,
    /// Only prompts and blocks of this last stretch of time, such as 2h
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration, conflicts_with = "command")]
    since: Option<Duration>,
    /// Run this command confined, and learn from its blocks in place of the ledger's
    #[arg(value_name = "CMD", trailing_var_arg = true)]
    command: Vec<OsString>,
    #[command(flatten)]
    common: Common,
}

impl Learn {
    pub(crate) fn run(self) -> Exit {
        crate::args::only_on_the_host("only the person can widen the policy, from their own terminal")?;
        let blocks = (!self.command.is_empty()).then(|| self.watch()).transpose()?;
        let revision = PolicyText::read(&self.common.options())?;
        let policy = load(self.common.options().builder())?;
        let mut experience =
            Experience::recorded(&self.common.options(), &policy, &Filter { since: self.since, ..Filter::default() })?;
        if let Some(blocks) = &blocks {
            experience = experience.wanting(blocks, &policy);
        }
        let proposal = Proposal::of(&experience, &policy);
        let new = proposal.applied_to(&revision)?;
        if self.json {
            let saved = new
                .as_ref()
                .filter(|_| self.accept)
                .map(|new| revision.replace(&self.common.options(), new))
                .transpose()?;
            let (Proposal { steps, left_out, notes, .. }, file) = (proposal, revision.file.to_string_lossy());
            print_json(&json!({
                "version": 1, "file": file, "steps": steps, "left_out": left_out, "notes": notes, "text": new,
                "saved": saved.is_some(),
            }))?;
            return Ok(0);
        }
        proposal.explanation().iter().try_for_each(say)?;
        let Some(new) = new else {
            say(format_args!("Nothing to propose for {}.", policy.composed().context.project.display()))?;
            return Ok(0);
        };
        say("")?;
        print_difference(&revision.file, revision.text.as_deref().unwrap_or_default(), &new)?;
        if self.accept || is_accepted()? {
            revision.replace(&self.common.options(), &new)?;
            say(format_args!("Saved {}.", revision.file.display()))?;
        } else {
            complain("nothing was changed. To save this, answer yes on a terminal, or add --accept.");
        }
        Ok(0)
    }

    fn watch(&self) -> Fallible<Vec<Block>> {
        let engine = warned(Engine::standing_in_for(self.command.clone(), &self.common.options(), "learn")?);
        // Standard output is for the JSON alone.
        #[cfg(unix)]
        let output = self.json.then(|| std::os::fd::AsFd::as_fd(&io::stderr()).try_clone_to_owned()).transpose()?;
        #[cfg(not(unix))]
        let output = None;
        let outcome = engine.confine(true, output)?;
        let blocks: Vec<Block> = outcome.meaningful_blocks(engine.policy().composed()).into_iter().cloned().collect();
        outcome.notes().iter().filter(|note| Some(note.as_str()) != outcome.not_started()).for_each(complain);
        match outcome.not_started() {
            Some(cause) if blocks.is_empty() => return Err(cause.to_string().into()),
            _ if outcome.status() == 0 => {}
            _ => complain(format_args!(
                "the command ended with {}, so it may need more than it got to try.",
                outcome.status()
            )),
        }
        Ok(blocks)
    }
}

/// Whether the person says yes. What was typed before the question, perhaps by the command, does not count.
fn is_accepted() -> io::Result<bool> {
    let is_watched = io::stdin().is_terminal() && io::stdout().is_terminal();
    let Some(mut terminal) = Terminal::find().filter(|_| is_watched) else { return Ok(false) };
    terminal.reset();
    io::stdout().write_all(b"Save this change? [y]es; [n]o: ").and_then(|()| io::stdout().flush())?;
    let answer = io::stdin().lines().next().transpose()?.unwrap_or_default();
    Ok(["y", "yes"].contains(&&*answer.trim().to_ascii_lowercase()))
}
