//! Work done by a copy of Pinfold that holds on to this process by a pipe, so that the work cannot outlive it.

use std::cell::Cell;
use std::io::{self, Write};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use pinfold_policy::HostContext;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Ending, follow_with};
use crate::flags::{Fallible, own_context};
use crate::records::{Records, random_id};
use crate::terminal::{complain, inert};

/// How often a long job says that it still runs.
const HEARTBEAT: Duration = Duration::from_secs(15);
/// The most bytes of one job's output that an onlooker is shown as they come, and of one line.
const MAX_SHOWN: usize = 1 << 20;
const MAX_LINE: usize = 4096;

/// Whoever waits for long work.
pub(crate) trait Onlooker {
    /// A sentence of Pinfold's own about how far it has come.
    fn note(&self, text: &str);
    /// A line that the work has printed.
    fn output(&self, _line: &str) {}
    fn has_cancelled(&self) -> bool {
        false
    }
}

/// The person, who reads standard error.
pub(crate) struct Person;

impl Onlooker for Person {
    fn note(&self, text: &str) {
        complain(text);
    }

    fn output(&self, line: &str) {
        let _ = io::stderr().write_all(format!("  | {}\n", inert(line.replace('\t', "    "))).as_bytes());
    }
}

/// An onlooker who may be spared the output, and for whom a file may stand for a cancellation.
pub(crate) struct Watch<'a> {
    pub(crate) onlooker: &'a dyn Onlooker,
    pub(crate) is_shown: bool,
    pub(crate) cancel_mark: Option<std::path::PathBuf>,
}

impl Onlooker for Watch<'_> {
    fn note(&self, text: &str) {
        self.onlooker.note(text);
    }

    fn output(&self, line: &str) {
        if self.is_shown {
            self.onlooker.output(line);
        }
    }

    fn has_cancelled(&self) -> bool {
        self.onlooker.has_cancelled() || self.cancel_mark.as_ref().is_some_and(|mark| mark.exists())
    }
}

/// What the copy is to do. It is handed over in the state folder, which no confined command can write, and is good once.
pub(crate) trait Job: Serialize + DeserializeOwned {
    /// The arguments that make Pinfold redeem such a job, given its id.
    const WORDS: &[&str];

    fn records(context: &HostContext) -> Records {
        Records::of(context, "jobs")
    }

    /// Has the job done, and hands on its output as it comes.
    fn follow(&self, limit: Duration, onlooker: &dyn Onlooker, sink: &mut dyn FnMut(&[u8])) -> Fallible<Ending> {
        let (records, id) = (Self::records(&own_context()?), random_id::<16>()?);
        let mut command = Command::new(std::env::current_exe()?);
        command.args(Self::WORDS).arg(&id);
        records.create(&id, self)?;
        let (start, beats) = (Instant::now(), Cell::new(1));
        let is_cancelled = || {
            if start.elapsed() > HEARTBEAT * beats.get() {
                onlooker.note(&format!("still running after {} seconds", start.elapsed().as_secs()));
                beats.set(beats.get() + 1);
            }
            onlooker.has_cancelled()
        };
        let (mut line, mut shown) = (Vec::new(), 0);
        let show = |line: &mut Vec<u8>| {
            if !line.is_empty() {
                onlooker.output(&String::from_utf8_lossy(&std::mem::take(line)));
            }
        };
        let ending = follow_with(command, Stdio::piped(), limit, &is_cancelled, &mut |bytes| {
            sink(bytes);
            for &byte in bytes.iter().take(MAX_SHOWN.saturating_sub(shown)) {
                let is_break = matches!(byte, b'\n' | b'\r');
                line.extend((!is_break).then_some(byte));
                if is_break || line.len() >= MAX_LINE {
                    show(&mut line);
                }
            }
            if shown <= MAX_SHOWN && shown + bytes.len() > MAX_SHOWN {
                onlooker.note("the rest of this output is not shown");
            }
            shown = shown.saturating_add(bytes.len());
        });
        show(&mut line);
        records.remove(&id);
        Ok(ending?)
    }

    /// In the copy: takes the job.
    fn redeem(id: &str) -> Fallible<Self> {
        let records = Self::records(&own_context()?);
        let is_id = id.len() == 32 && id.bytes().all(|digit| digit.is_ascii_hexdigit());
        let is_fresh = is_id && records.age(id).is_some_and(|age| age < Duration::from_secs(60));
        let job = is_fresh.then(|| records.read(id)).transpose()?.flatten().filter(|_| records.remove(id));
        Ok(job.ok_or("there is no such job, or it has been taken")?)
    }
}
