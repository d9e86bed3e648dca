//! `pinfold learn`.

use std::ffi::OsString;
use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use clap::Args;
use pinfold_engine::ledger::Filter;
use pinfold_engine::policy::PolicyText;
use serde_json::json;

use super::error::Exit;
use crate::args::{Common, load, warned};
use crate::learn::{History, LearnError, Proposal};
use crate::terminal::{Terminal, complain, print_difference, print_json, say};
use crate::{Block, Engine};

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
        if std::env::var_os(pinfold_sandbox::MARKER).is_some() {
            return Err(LearnError::InsideSandbox.into());
        }
        let blocks = if self.command.is_empty() {
            None
        } else {
            Some(self.watch()?)
        };
        let revision = PolicyText::read(&self.common.options())?;
        let policy = load(self.common.options().builder())?;
        let mut history = History::recorded(
            &self.common.options(),
            &policy,
            &Filter {
                since: self.since,
                ..Filter::default()
            },
        )?;
        if let Some(blocks) = &blocks {
            history = history.with_blocks(blocks, &policy);
        }
        let proposal = Proposal::of(&history, &policy);
        let new = proposal.applied_to(&revision)?;
        if self.json {
            if self.accept
                && let Some(new) = &new
            {
                revision.replace(&self.common.options(), new)?;
            }
            let (
                Proposal {
                    steps,
                    left_out,
                    notes,
                    ..
                },
                file,
            ) = (proposal, revision.file.to_string_lossy());
            print_json(&json!({
                "version": 1, "file": file, "steps": steps, "left_out": left_out, "notes": notes, "text": new,
                "saved": self.accept && new.is_some(),
            }))?;
            return Ok(0);
        }
        proposal.explanation().iter().try_for_each(say)?;
        let Some(new) = new else {
            say(format_args!(
                "Nothing to propose for {}.",
                policy.composed().context.project.display()
            ))?;
            return Ok(0);
        };
        say("")?;
        print_difference(
            &revision.file,
            revision.text.as_deref().unwrap_or_default(),
            &new,
        )?;
        if self.accept || is_accepted()? {
            revision.replace(&self.common.options(), &new)?;
            say(format_args!("Saved {}.", revision.file.display()))?;
        } else {
            complain(
                "nothing was changed. To save this, answer yes on a terminal, or add --accept.",
            );
        }
        Ok(0)
    }

    fn watch(&self) -> Result<Vec<Block>, LearnError> {
        let engine = warned(Engine::standing_in_for(
            self.command.clone(),
            &self.common.options(),
            "learn",
        )?);
        // Standard output is for the JSON alone.
        #[cfg(unix)]
        let output = self
            .json
            .then(|| std::os::fd::AsFd::as_fd(&io::stderr()).try_clone_to_owned())
            .transpose()?;
        #[cfg(not(unix))]
        let output = None;
        let outcome = engine.confine(true, output)?;
        let blocks: Vec<Block> = outcome
            .meaningful_blocks(engine.policy().composed())
            .into_iter()
            .cloned()
            .collect();
        outcome
            .notes()
            .iter()
            .filter(|note| Some(note.as_str()) != outcome.not_started())
            .for_each(complain);
        match outcome.not_started() {
            Some(cause) if blocks.is_empty() => return Err(LearnError::NotStarted(cause.into())),
            _ if outcome.status() == 0 => {}
            _ => complain(format_args!(
                "the command ended with {}, so it may need more than it got to try.",
                outcome.status()
            )),
        }
        Ok(blocks)
    }
}

/// Whether the person says yes. What was typed before the question, perhaps by the command, does
/// not count.
fn is_accepted() -> io::Result<bool> {
    if !io::stdin().is_terminal() || !io::stdout().is_terminal() {
        return Ok(false);
    }
    let Some(mut terminal) = Terminal::find() else {
        return Ok(false);
    };
    terminal.reset();
    io::stdout()
        .write_all(b"Save this change? [y]es; [n]o: ")
        .and_then(|()| io::stdout().flush())?;
    let answer = io::stdin().lines().next().transpose()?.unwrap_or_default();
    Ok(["y", "yes"].contains(&&*answer.trim().to_ascii_lowercase()))
}
