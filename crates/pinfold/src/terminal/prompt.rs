//! Asks the person on their terminal.

use std::fs::File;
use std::io::{self, Read, Write};

use pinfold_engine::text::inert;

use super::{complain, device};
use crate::{Answer, Approver, Decider, Error, Grant, Question};

/// A longer command is shown by its start and its end.
const MAX_LINES: usize = 400;
/// The command is folded at this width, so that the terminal's own wrapping cannot start a line
/// with the agent's text.
const FOLD: usize = 72;

/// The approver who is at the terminal, if there is one.
pub(crate) struct Person;

impl Approver for Person {
    fn ask(&mut self, question: &Question) -> Result<Option<Answer>, Error> {
        Ok(Terminal::find()
            .map(|mut terminal| terminal.ask(question))
            .transpose()?)
    }

    fn ask_to_retry(&mut self, question: &Question) -> Result<Option<Answer>, Error> {
        if let Some(mut terminal) = Terminal::find() {
            terminal.reset();
        }
        self.ask(question)
    }

    fn notify(&mut self, note: &str) {
        complain(note);
    }

    fn decider(&self) -> Decider {
        Decider::Person
    }
}

pub(crate) struct Terminal {
    input: File,
    output: File,
}

impl Terminal {
    /// The terminal, if a person can be expected at it: this process is attached to it, and in its
    /// foreground.
    pub(crate) fn find() -> Option<Self> {
        device::terminal().map(|(input, output)| Self { input, output })
    }

    /// A command that has had the terminal may have made it type, or left it hiding text.
    pub(crate) fn reset(&mut self) {
        let _ = self.output.write_all(b"\x18\x1b[0m\x0f");
        device::discard_typed(&self.input);
    }

    /// Anything but a clear yes, the end of input included, is a no.
    pub(crate) fn ask(&mut self, question: &Question) -> io::Result<Answer> {
        let mut text = format!("\npinfold: {}\n", question.title);
        let shown = [&*question.subject, &question.content].join("\n");
        text.extend(
            shown_lines(&shown)
                .iter()
                .map(|line| format!("  | {line}\n")),
        );
        text.extend(
            question
                .concerns
                .iter()
                .map(|concern| format!("  - {}\n", inert(concern))),
        );
        text.extend(
            question
                .access
                .as_ref()
                .map(|access| format!("{}\n", inert(access.consequence()))),
        );
        let always = if question.offers(Answer::Always) {
            format!("[a]lways, saving {}; ", inert(question.saved_by_always()))
        } else {
            String::new()
        };
        let scope = |grant| {
            if grant == Grant::OutsideRead.name() {
                "every plain outside read"
            } else {
                "this line"
            }
        };
        let session = question
            .grant
            .as_deref()
            .map(|grant| format!("[s]ession, {}; ", scope(grant)))
            .unwrap_or_default();
        self.output.write_all(text.as_bytes())?;
        for _ in 0..3 {
            write!(self.output, "Allow? [y]es, once; {session}{always}[n]o: ")?;
            match self.read_line().trim().to_ascii_lowercase().as_str() {
                "y" | "yes" | "o" | "once" => return Ok(Answer::Once),
                "s" | "session" if !session.is_empty() => return Ok(Answer::Session),
                "a" | "always" if !always.is_empty() => return Ok(Answer::Always),
                "" | "n" | "no" => break,
                _ => {}
            }
        }
        Ok(Answer::No)
    }

    /// Byte by byte, since what follows the line is the command's input. Empty if the input ends
    /// first.
    fn read_line(&mut self) -> String {
        let (mut line, mut byte) = (String::new(), [0]);
        while self.input.read_exact(&mut byte).is_ok() && line.len() < 100 {
            // A Windows console ends a line with both, and the second must not answer the next
            // question.
            if byte[0] == b'\n' || (byte[0] == b'\r' && cfg!(unix)) {
                return line;
            }
            line.push(byte[0].into());
        }
        String::new()
    }
}

/// The command as inert lines. Runs of spaces are counted, not shown, so that nothing can be pushed
/// out of sight.
fn shown_lines(command: &str) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for line in command.split('\n').filter(|line| !line.trim().is_empty()) {
        let (mut text, shown) = (String::new(), inert(line.replace('\t', "  ")));
        let mut rest = shown.as_str();
        while let Some(start) = rest.find(&" ".repeat(24)) {
            let after = rest[start..].trim_start_matches(' ');
            text += &format!(
                "{} [{} spaces] ",
                &rest[..start],
                rest.len() - start - after.len()
            );
            rest = after;
        }
        text += rest;
        lines.extend(
            text.chars()
                .collect::<Vec<_>>()
                .chunks(FOLD)
                .map(String::from_iter),
        );
    }
    if lines.len() > MAX_LINES {
        let hidden = lines.len() - MAX_LINES;
        lines.splice(
            MAX_LINES / 2..MAX_LINES / 2 + hidden,
            [format!(
                "[{hidden} lines are NOT SHOWN: say no unless you know what they do]"
            )],
        );
    }
    lines
}
