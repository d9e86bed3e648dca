//! What a handler is given, and the names of programs.

use crate::argument::{Argument, Stream};

/// One run of a program.
#[derive(Clone, Copy)]
pub(crate) struct Run<'a> {
    /// The program's bare name.
    pub(crate) name: &'a str,
    pub(crate) arguments: &'a [Argument],
    pub(crate) input: &'a Stream,
}

/// A program's name without its version: `python3.12` is `python`.
pub fn unversioned(name: &str) -> &str {
    name.trim_end_matches(|character: char| character.is_ascii_digit() || character == '.')
}

/// The words for an allow rule to match. No rule can hold the NUL that stands for an unknown one.
pub(super) fn texts(arguments: &[Argument]) -> Vec<String> {
    arguments
        .iter()
        .map(|argument| argument.value().unwrap_or("\0").to_owned())
        .collect()
}
