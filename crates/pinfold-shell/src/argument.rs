//! A word after expansion, and what flows through a pipe.

use std::rc::Rc;

/// How much is known of an argument.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Certainty {
    Known,
    /// It has an active wildcard, and stands for the names that match.
    Pattern,
    /// Only this many bytes at its start are known. The text has nothing where the unknown parts
    /// go.
    Unknown(usize),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Argument {
    pub(crate) text: String,
    pub(crate) certainty: Certainty,
}

impl Argument {
    pub(crate) fn known(text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            certainty: Certainty::Known,
        }
    }

    pub(crate) fn unknown() -> Self {
        Self {
            text: String::new(),
            certainty: Certainty::Unknown(0),
        }
    }

    pub(crate) fn is_unknown(&self) -> bool {
        matches!(self.certainty, Certainty::Unknown(_))
    }

    /// The text, unless a part of it is unknown.
    pub(crate) fn value(&self) -> Option<&str> {
        (!self.is_unknown()).then_some(&self.text)
    }

    /// What follows the first `skipped` bytes, as in `--file=NAME`.
    pub(crate) fn after(&self, skipped: usize) -> Self {
        let certainty = match self.certainty {
            Certainty::Unknown(known) => Certainty::Unknown(known.saturating_sub(skipped)),
            other => other,
        };
        Self {
            text: self.text[skipped..].into(),
            certainty,
        }
    }

    /// Without `mark` at its end.
    pub(crate) fn trim_end(&self, mark: char) -> Self {
        let text = self.text.trim_end_matches(mark);
        let certainty = match self.certainty {
            Certainty::Unknown(known) => Certainty::Unknown(known.min(text.len())),
            other => other,
        };
        Self {
            text: text.into(),
            certainty,
        }
    }

    /// The path of `name` in this folder.
    pub(crate) fn join(&self, name: &str) -> Self {
        let folder = self.text.trim_end_matches('/');
        let certainty = match self.certainty {
            Certainty::Unknown(known) => Certainty::Unknown(known.min(folder.len() + 1)),
            other => other,
        };
        Self {
            text: format!("{folder}/{name}"),
            certainty,
        }
    }

    /// What comes before the first `separator`.
    pub(crate) fn before(&self, separator: char) -> Self {
        let Some((text, _)) = self.text.split_once(separator) else {
            return self.clone();
        };
        match self.certainty {
            Certainty::Unknown(known) if known > text.len() => Self::known(text),
            certainty => Self {
                text: text.into(),
                certainty,
            },
        }
    }

    /// With each `placeholder` replaced by `value`.
    pub(crate) fn replacing(&self, placeholder: &str, value: &Self) -> Self {
        if placeholder.is_empty() {
            return self.clone();
        }
        let Some(at) = self.text.find(placeholder) else {
            return self.clone();
        };
        let certainty = match (self.certainty, value.certainty) {
            (Certainty::Unknown(known), _) => Certainty::Unknown(known.min(at)),
            (_, Certainty::Unknown(known)) => Certainty::Unknown(at + known),
            (Certainty::Known, other) => other,
            (Certainty::Pattern, _) => Certainty::Pattern,
        };
        Self {
            text: self.text.replace(placeholder, &value.text),
            certainty,
        }
    }

    /// The arguments as one, with spaces between.
    pub(crate) fn joined(arguments: &[Self]) -> Self {
        let text = arguments
            .iter()
            .map(|argument| argument.text.as_str())
            .collect::<Vec<_>>()
            .join(" ");
        Self {
            text,
            certainty: if arguments.iter().any(Self::is_unknown) {
                Certainty::Unknown(0)
            } else {
                Certainty::Known
            },
        }
    }
}

/// What a command reads or prints.
#[derive(Debug, Clone, Default)]
pub(crate) enum Stream {
    /// The line's own input.
    #[default]
    Inherited,
    Unknown,
    Text(Rc<Argument>),
    /// The content of this file.
    File(Rc<Argument>),
    /// Some of the paths that these stand for, one a line.
    Paths(Rc<[Argument]>),
}

impl Stream {
    pub(crate) fn text(text: impl Into<String>) -> Self {
        Self::Text(Argument::known(text).into())
    }

    /// The words in it, as `xargs` or an unquoted substitution takes them.
    pub(crate) fn words(&self) -> Vec<Argument> {
        match self {
            Self::Text(text) if !text.is_unknown() => {
                text.text.split_whitespace().map(Argument::known).collect()
            }
            Self::Paths(paths) => paths.to_vec(),
            _ => vec![Argument::unknown()],
        }
    }
}
