//! A command's arguments, sorted into options and operands.

use std::borrow::Cow;

use crate::argument::Argument;

/// Whether `word` is in a list of words with spaces between, as the tables write them.
pub(crate) fn listed(list: &str, word: &str) -> bool {
    !word.is_empty() && list.split_ascii_whitespace().any(|each| each == word)
}

/// Programs take the start of a long option for the whole.
fn is_start_of(names: &str, flag: &str) -> bool {
    flag.len() > 3
        && names
            .split_ascii_whitespace()
            .any(|name| name.starts_with(flag))
}

pub(crate) struct Options<'a> {
    /// Each option, such as `-r` or `--force`, with its value.
    flags: Vec<(Cow<'a, str>, Option<Cow<'a, Argument>>)>,
    pub(crate) operands: Vec<&'a Argument>,
    /// How many operands stand before `--`, if there is one.
    pub(crate) before_dashes: Option<usize>,
}

impl<'a> Options<'a> {
    /// Options may stand anywhere. Those listed in `valued` take a value.
    pub(crate) fn of(arguments: &'a [Argument], valued: &str) -> Self {
        Self::parse(arguments, valued, false).0
    }

    /// Options end at the first operand. Returns the arguments from there on too.
    pub(crate) fn leading(arguments: &'a [Argument], valued: &str) -> (Self, &'a [Argument]) {
        Self::parse(arguments, valued, true)
    }

    fn parse(mut rest: &'a [Argument], valued: &str, stops: bool) -> (Self, &'a [Argument]) {
        let mut options = Self {
            flags: Vec::new(),
            operands: Vec::new(),
            before_dashes: None,
        };
        while let Some((argument, after)) = rest.split_first() {
            let text = argument.text.as_str();
            let is_operand =
                options.before_dashes.is_some() || text.len() < 2 || !text.starts_with('-');
            if is_operand && stops {
                break;
            }
            rest = after;
            if is_operand {
                options.operands.push(argument);
            } else if text == "--" {
                options.before_dashes = Some(options.operands.len());
            } else if text.starts_with("--") || listed(valued, text) {
                options.flags.push(match text.split_once('=') {
                    Some((name, _)) => (
                        name.into(),
                        Some(Cow::Owned(argument.after(name.len() + 1))),
                    ),
                    None if listed(valued, text) || (stops && is_start_of(valued, text)) => {
                        (text.into(), rest.split_off_first().map(Cow::Borrowed))
                    }
                    None => (text.into(), None),
                });
            } else {
                for (at, letter) in text.char_indices().skip(1) {
                    let (name, end) = (format!("-{letter}"), at + letter.len_utf8());
                    if listed(valued, &name) {
                        let value = if end < text.len() {
                            Some(Cow::Owned(argument.after(end)))
                        } else {
                            rest.split_off_first().map(Cow::Borrowed)
                        };
                        options.flags.push((name.into(), value));
                        break;
                    }
                    options.flags.push((name.into(), None));
                }
            }
        }
        (options, rest)
    }

    /// Whether any of these is given. The start of a long one counts.
    pub(crate) fn has(&self, names: &str) -> bool {
        self.flags
            .iter()
            .any(|(flag, _)| listed(names, flag) || is_start_of(names, flag))
    }

    /// Whether any of these is given, in full.
    pub(crate) fn has_exactly(&self, names: &str) -> bool {
        self.flags.iter().any(|(flag, _)| listed(names, flag))
    }

    /// Whether no other option is given.
    pub(crate) fn has_only(&self, names: &str) -> bool {
        self.flags.iter().all(|(flag, _)| listed(names, flag))
    }

    pub(crate) fn values(&self, names: &'a str) -> impl Iterator<Item = &Argument> {
        self.flags
            .iter()
            .filter(move |(flag, _)| listed(names, flag))
            .filter_map(|(_, value)| value.as_deref())
    }

    pub(crate) fn value(&self, names: &'a str) -> Option<&Argument> {
        self.values(names).last()
    }

    /// The text of an operand; empty if there is none.
    pub(crate) fn operand(&self, index: usize) -> &'a str {
        self.operands.get(index).map_or("", |operand| &operand.text)
    }
}
