//! `pinfold log`.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::time::Duration;

use clap::{Args, Subcommand};
use pinfold_engine::ledger::{Chain, Event, LedgerError, Position, Record};
use serde_json::json;

use super::error::Exit;
use crate::Ledger;
use crate::args::{Common, FilterFlags};
use crate::terminal::{complain, say};

const FOLLOW_INTERVAL: Duration = Duration::from_millis(200);

const NOT_SHOWN: &str = "The chain has no key, so a ledger that was removed or rewritten together with its head looks \
    whole. To see that too, keep the newest hash elsewhere and look for it later.";

#[derive(Subcommand)]
enum LogCommand {
    /// Send the records that a collector does not have yet, as OTLP logs over HTTP
    Export(super::export::Export),
}

#[derive(Args)]
#[command(args_conflicts_with_subcommands = true)]
pub(crate) struct Log {
    #[command(subcommand)]
    command: Option<LogCommand>,
    /// Print each record as it is stored, one a line
    #[arg(long)]
    json: bool,
    /// Check the chain of hashes, and name the first damaged record
    #[arg(long, conflicts_with = "follow")]
    verify: bool,
    /// Go on printing new records
    #[arg(long, short)]
    follow: bool,
    #[command(flatten)]
    filter: FilterFlags,
    /// Only the last N records that match
    #[arg(long, short = 'n', value_name = "N")]
    last: Option<usize>,
    #[command(flatten)]
    common: Common,
}

impl Log {
    /// A broken policy does not keep the person from the ledger. `--project` filters.
    pub(crate) fn run(self) -> Exit {
        if let Some(LogCommand::Export(export)) = self.command {
            return export.run();
        }
        let context = self.common.options().context()?;
        let ledger = Ledger::of(&context);
        if self.verify {
            return self.report(&ledger);
        }
        let filter = self.filter.filter();
        let matches = filter.matcher(self.common.project.is_some().then_some(&context.project));
        let (mut position, mut limit, mut held) = (Position::default(), self.last, VecDeque::new());
        loop {
            let mut records = ledger.records_from(position)?;
            for record in &mut records {
                match (record, limit) {
                    (Ok(record), _) if !matches(&record) => {}
                    (Ok(record), None) => self.print(&record)?,
                    (Ok(record), Some(limit)) => {
                        held.push_back(record);
                        held.drain(..held.len().saturating_sub(limit));
                    }
                    (Err(error @ LedgerError::Unreadable), _) => complain(error),
                    (Err(error), _) => return Err(error.into()),
                }
            }
            held.drain(..).try_for_each(|record| self.print(&record))?;
            if !self.follow {
                return Ok(0);
            }
            (position, limit) = (records.position(), None);
            std::thread::sleep(FOLLOW_INTERVAL);
        }
    }

    fn print(&self, record: &Record) -> io::Result<()> {
        if self.json {
            return writeln!(io::stdout(), "{}", record.json());
        }
        let (outcome, about, details) = match &record.event {
            Event::Block(block) => (
                json!("block"),
                format!("{} {} in: ", block.access.name(), block.target),
                json!([]),
            ),
            Event::Request(request) => (
                request
                    .status
                    .map_or("failed".into(), |status| status.to_string().into()),
                format!(
                    "{} {}/{} in: ",
                    request.method,
                    request.host,
                    request.path.trim_start_matches('/')
                ),
                json!([request.credential]),
            ),
            Event::Answer(answer) => (
                json!(answer.answer),
                String::new(),
                json!([answer.note, answer.run]),
            ),
            Event::Decision(decision) => (
                json!(record.verdict),
                String::new(),
                json!([decision.code, decision.run]),
            ),
            _ => (json!(record.verdict), String::new(), json!([])),
        };
        let why = [
            json!(record.decider),
            details[0].clone(),
            details[1].clone(),
            json!(record.rule),
            json!(record.source),
        ];
        let why: Vec<&str> = why.iter().filter_map(|part| part.as_str()).collect();
        let (
            Record {
                seq, time, subject, ..
            },
            outcome,
        ) = (record, outcome.as_str().unwrap_or_default());
        say(format_args!(
            "{seq:>6} {time} {outcome:<6} [{}] {about}{subject}",
            why.join(", ")
        ))
    }

    fn report(&self, ledger: &Ledger) -> Exit {
        let found = ledger.verify()?;
        match &found {
            Ok(chain) if self.json => {
                say(json!({"intact": true, "records": chain.records, "newest": chain.newest, "not_shown": NOT_SHOWN}))
            }
            Ok(Chain { records, newest: Some(hash), .. }) => say(format_args!(
                "The ledger is intact as far as its hashes show. Records: {records}. The newest: {hash}."
            ))
            .and_then(|()| say(NOT_SHOWN)),
            Ok(_) => say("There are no records. A ledger that was removed whole looks the same."),
            Err(damage) if self.json => say(json!({"intact": false, "record": damage.record, "cause": damage.cause})),
            Err(damage) => {
                let place = damage
                    .place
                    .as_ref()
                    .map(|(file, line)| format!(" ({}:{line})", file.display()))
                    .unwrap_or_default();
                say(format_args!("Record {}{place} cannot be trusted: {}.", damage.record, damage.cause))
            }
        }?;
        Ok(u8::from(found.is_err()))
    }
}
