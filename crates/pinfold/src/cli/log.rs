//! `pinfold log`.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::time::Duration;

use clap::Args;
use serde_json::{Value, json};

use super::{Common, Exit};
use crate::ledger::{Chain, Filter, Ledger, field};
use crate::terminal::say;

const FOLLOW_INTERVAL: Duration = Duration::from_millis(200);

const NOT_SHOWN: &str = "The chain has no key, so a ledger that was removed or rewritten together with its head looks \
    whole. To see that too, keep the newest hash elsewhere and look for it later.";

#[derive(Args)]
pub(super) struct Log {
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
    filter: Filter,
    /// Only the last N records that match
    #[arg(long, short = 'n', value_name = "N")]
    last: Option<usize>,
    #[command(flatten)]
    common: Common,
}

impl Log {
    /// A broken policy does not keep the person from the ledger. `--project` filters.
    pub(super) fn run(self) -> Exit {
        let context = self.common.context()?;
        let ledger = Ledger::of(&context);
        if self.verify {
            return self.report(&ledger);
        }
        let matches = self.filter.matcher(self.common.project.as_ref().map(|_| &*context.project));
        let (mut position, mut limit, mut held) = (Default::default(), self.last, VecDeque::new());
        loop {
            ledger.records(&mut position, |record, line| {
                held.extend(matches(&record).then(|| line.to_vec()));
                match limit {
                    Some(limit) => drop(held.drain(..held.len().saturating_sub(limit))),
                    None => held.drain(..).try_for_each(|line| self.print(&line))?,
                }
                Ok(())
            })?;
            held.drain(..).try_for_each(|line| self.print(&line))?;
            if !self.follow {
                return Ok(0);
            }
            limit = None;
            std::thread::sleep(FOLLOW_INTERVAL);
        }
    }

    fn print(&self, line: &[u8]) -> io::Result<()> {
        if self.json {
            return io::stdout().write_all(&[line, b"\n"].concat());
        }
        let record: Value = serde_json::from_slice(line)?;
        let field = |name: &str| field(&record, name);
        let (outcome, about) = match field("event") {
            "block" => ("block", format!("{} {} in: ", field("access"), field("target"))),
            "answer" => (field("answer"), String::new()),
            _ => (field("verdict"), String::new()),
        };
        let why = [field("decider"), field("note"), field("code"), field("run"), field("rule"), field("source")];
        let why: Vec<&str> = why.into_iter().filter(|part| !part.is_empty()).collect();
        say(format_args!(
            "{:>6} {} {outcome:<6} [{}] {about}{}",
            record["seq"].as_u64().unwrap_or(0),
            field("time"),
            why.join(", "),
            field("subject")
        ))
    }

    fn report(&self, ledger: &Ledger) -> Exit {
        let found = ledger.verify()?;
        match &found {
            Ok(chain) if self.json => {
                say(json!({"intact": true, "records": chain.records, "newest": chain.newest, "not_shown": NOT_SHOWN}))
            }
            Ok(Chain { records, newest: Some(hash) }) => say(format_args!(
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
