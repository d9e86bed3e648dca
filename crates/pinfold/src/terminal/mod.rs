//! Writing for people and programs. Text from an agent or a file stays text: it cannot move the
//! cursor or fake a line.

mod device;
mod prompt;

use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;

use pinfold_engine::text::inert;

pub(crate) use self::prompt::{Person, Terminal};

/// One line on standard output.
pub(crate) fn say(text: impl Display) -> io::Result<()> {
    writeln!(io::stdout(), "{}", inert(text))
}

/// One line on standard error, marked as Pinfold's.
pub(crate) fn complain(text: impl Display) {
    let _ = io::stderr().write_all(format!("pinfold: {}\n", inert(text)).as_bytes());
}

pub(crate) fn print_json(value: &impl serde::Serialize) -> io::Result<()> {
    writeln!(io::stdout(), "{}", serde_json::to_string_pretty(value)?)
}

/// What changing a file from `old` to `new` does, as a diff.
pub(crate) fn print_difference(file: &Path, old: &str, new: &str) -> io::Result<()> {
    if old == new {
        return say("No difference.");
    }
    let difference = similar::TextDiff::from_lines(old, new);
    let name = file.to_string_lossy();
    difference
        .unified_diff()
        .header(&name, &name)
        .to_string()
        .replace('\t', "    ")
        .lines()
        .try_for_each(say)
}
