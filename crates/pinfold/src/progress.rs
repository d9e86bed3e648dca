//! Following long work: its output line by line, a sign of life, and cancellation.

use std::cell::Cell;
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use pinfold_engine::text::inert;

use crate::terminal::{Person, complain};
use crate::{Child, Outcome, RunError};

/// How often long work says that it still runs.
const HEARTBEAT: Duration = Duration::from_secs(15);
/// The most bytes of one command's output that an observer is shown as they come, and of one line.
const MAX_SHOWN: usize = 1 << 20;
const MAX_LINE: usize = 4096;

/// Whoever waits for long work.
pub(crate) trait Observer {
    /// A sentence of Pinfold's own about how far it has come.
    fn note(&self, text: &str);
    /// A line that the work has printed.
    fn output(&self, _line: &str) {}
    fn has_cancelled(&self) -> bool {
        false
    }
}

impl Observer for Person {
    fn note(&self, text: &str) {
        complain(text);
    }

    fn output(&self, line: &str) {
        let _ = io::stderr()
            .write_all(format!("  | {}\n", inert(line.replace('\t', "    "))).as_bytes());
    }
}

/// How one command is followed.
pub(crate) struct Watch<'a> {
    pub(crate) observer: &'a dyn Observer,
    /// The observer gets the output too.
    pub(crate) is_shown: bool,
    /// A file that cancels the work by being there.
    pub(crate) cancel_mark: Option<PathBuf>,
}

impl Watch<'_> {
    pub(crate) fn is_cancelled(&self) -> bool {
        self.observer.has_cancelled() || self.cancel_mark.as_ref().is_some_and(|mark| mark.exists())
    }

    /// Waits for the command. `sink` gets all of its output, and then Pinfold's notes.
    pub(crate) fn follow(
        &self,
        child: Child,
        sink: &mut dyn FnMut(&[u8]),
    ) -> Result<Outcome, RunError> {
        let (start, beats) = (Instant::now(), Cell::new(1));
        let is_cancelled = || {
            if start.elapsed() > HEARTBEAT * beats.get() {
                self.observer.note(&format!(
                    "still running after {} seconds",
                    start.elapsed().as_secs()
                ));
                beats.set(beats.get() + 1);
            }
            self.is_cancelled()
        };
        let (mut line, mut shown) = (Vec::new(), 0_usize);
        let mut take = |bytes: &[u8]| {
            sink(bytes);
            if self.is_shown {
                self.show(
                    bytes.iter().take(MAX_SHOWN.saturating_sub(shown)),
                    &mut line,
                );
            }
            if shown <= MAX_SHOWN && shown + bytes.len() > MAX_SHOWN {
                self.observer.note("the rest of this output is not shown");
            }
            shown = shown.saturating_add(bytes.len());
        };
        let outcome = child.follow(&is_cancelled, &mut |_, bytes| take(bytes))?;
        outcome
            .notes()
            .iter()
            .for_each(|note| take(format!("pinfold: {}\n", inert(note)).as_bytes()));
        self.show(b"\n".iter(), &mut line);
        Ok(outcome)
    }

    /// Adds bytes to the unfinished `line`, and hands on each line that they finish.
    fn show<'b>(&self, bytes: impl Iterator<Item = &'b u8>, line: &mut Vec<u8>) {
        for &byte in bytes {
            let is_break = matches!(byte, b'\n' | b'\r');
            if !is_break {
                line.push(byte);
            }
            if (is_break && !line.is_empty()) || line.len() >= MAX_LINE {
                self.observer
                    .output(&String::from_utf8_lossy(&std::mem::take(line)));
            }
        }
    }
}
