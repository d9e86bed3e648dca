//! Expands words as the shell would, as far as their values can be followed.

use crate::argument::{Argument, Certainty, Stream};
use crate::syntax::{Piece, Word};
use crate::walk::Walker;

/// The most words that braces are expanded to.
const MAX_CHOICES: usize = 256;

/// The arguments that one word becomes.
struct Fields {
    done: Vec<Argument>,
    current: Option<Argument>,
    /// Where the current one has an unquoted `{`, `,` or `}`.
    braces: Vec<usize>,
}

impl Fields {
    fn append(&mut self, text: &str, certainty: Certainty) {
        let current = self.current.get_or_insert_with(|| Argument::known(""));
        current.certainty = match (current.certainty, certainty) {
            (known @ Certainty::Unknown(_), _) | (known, Certainty::Known) => known,
            (_, Certainty::Unknown(known)) => Certainty::Unknown(current.text.len() + known),
            (_, Certainty::Pattern) => Certainty::Pattern,
        };
        current.text.push_str(text);
    }

    fn append_bare(&mut self, text: &str) {
        let start = self
            .current
            .as_ref()
            .map_or(0, |current| current.text.len());
        if text.contains('{') || !self.braces.is_empty() {
            self.braces.extend(
                text.match_indices(['{', ',', '}'])
                    .map(|(at, _)| start + at),
            );
        }
        // An unquoted parenthesis is an extended glob, such as `!(a|b)`.
        let extended = text.find('(').map(|at| {
            Certainty::Unknown(
                text[..at]
                    .char_indices()
                    .next_back()
                    .map_or(0, |(mark, _)| mark),
            )
        });
        self.append(
            text,
            extended.unwrap_or(if has_wildcard(text) {
                Certainty::Pattern
            } else {
                Certainty::Known
            }),
        );
    }

    /// An unquoted expansion: split at white space, with its wildcards active.
    fn append_split(&mut self, value: &Argument) {
        if value.certainty != Certainty::Known {
            return self.append(&value.text, value.certainty);
        }
        for (index, part) in value.text.split(char::is_whitespace).enumerate() {
            if index > 0 {
                self.finish();
            }
            if !part.is_empty() {
                self.append(
                    part,
                    if has_wildcard(part) {
                        Certainty::Pattern
                    } else {
                        Certainty::Known
                    },
                );
            }
        }
    }

    fn append_each(&mut self, values: &[Argument]) {
        for (index, value) in values.iter().enumerate() {
            if index > 0 {
                self.finish();
            }
            self.append(&value.text, value.certainty);
        }
    }

    fn finish(&mut self) {
        let (Some(current), braces) = (self.current.take(), std::mem::take(&mut self.braces))
        else {
            return;
        };
        if braces.is_empty() || current.is_unknown() {
            return self.done.push(current);
        }
        let marked: Vec<(char, bool)> = current
            .text
            .char_indices()
            .map(|(at, character)| (character, braces.binary_search(&at).is_ok()))
            .collect();
        match choices(marked) {
            Some(texts) => self.done.extend(texts.into_iter().map(|text| Argument {
                text,
                certainty: current.certainty,
            })),
            None => self.done.push(Argument {
                certainty: Certainty::Unknown(braces[0]),
                ..current
            }),
        }
    }
}

fn has_wildcard(text: &str) -> bool {
    text.contains(['*', '?'])
        || text
            .split_once('[')
            .is_some_and(|(_, rest)| rest.contains(']'))
}

/// Brace expansion. Each character comes with whether it is an active brace or comma. `None` for a
/// range, or too many.
fn choices(word: Vec<(char, bool)>) -> Option<Vec<String>> {
    let (mut pending, mut done) = (vec![word], Vec::new());
    while let Some(mut word) = pending.pop() {
        if pending.len() + done.len() > MAX_CHOICES || word.len() > 4096 {
            return None;
        }
        let close = word.iter().position(|each| *each == ('}', true));
        let Some(close) = close else {
            done.push(word.iter().map(|(character, _)| character).collect());
            continue;
        };
        let open = word[..close].iter().rposition(|each| *each == ('{', true));
        match open.map(|open| (open, &word[open + 1..close])) {
            Some((open, inside)) if inside.contains(&(',', true)) => {
                pending.extend(
                    inside
                        .rsplit(|each| *each == (',', true))
                        .map(|choice| [&word[..open], choice, &word[close + 1..]].concat()),
                );
            }
            Some((_, inside))
                if inside
                    .windows(2)
                    .any(|pair| pair[0].0 == '.' && pair[1].0 == '.') =>
            {
                return None;
            }
            _ => {
                // These braces hold no choice, so they are plain text.
                if let Some(open) = open {
                    word[open].1 = false;
                }
                word[close].1 = false;
                pending.push(word);
            }
        }
    }
    Some(done)
}

impl Walker<'_> {
    /// The arguments that some words become.
    pub(crate) fn expand_all(&mut self, words: &[Word]) -> Vec<Argument> {
        let mut fields = Fields {
            done: Vec::with_capacity(words.len()),
            current: None,
            braces: Vec::new(),
        };
        for word in words {
            self.expand_into(word, true, &mut fields);
            fields.finish();
        }
        fields.done
    }

    /// The value of a word that is not split: that of an assignment, or a here-document.
    pub(crate) fn expand_one(&mut self, word: &Word) -> Argument {
        let mut fields = Fields {
            done: Vec::new(),
            current: None,
            braces: Vec::new(),
        };
        self.expand_into(word, false, &mut fields);
        if fields.done.is_empty() {
            fields.current.unwrap_or_else(|| Argument::known(""))
        } else {
            Argument::unknown()
        }
    }

    fn expand_into(&mut self, word: &Word, splits: bool, fields: &mut Fields) {
        for (index, piece) in word.iter().enumerate() {
            let (value, is_quoted) = match piece {
                Piece::Bare(text) => {
                    let rest = if index == 0 {
                        self.expand_tilde(text, word.len() == 1, fields)
                    } else {
                        text
                    };
                    if splits {
                        fields.append_bare(rest)
                    } else {
                        fields.append(rest, Certainty::Known)
                    }
                    continue;
                }
                Piece::Quoted(text) => {
                    fields.append(text, Certainty::Known);
                    continue;
                }
                Piece::Variable { name, .. } if name == "@" => {
                    self.effects.is_compound = true;
                    let unknown = [Argument::unknown()];
                    fields
                        .current
                        .take_if(|current| current.text.is_empty() && !current.is_unknown());
                    fields.append_each(
                        self.state
                            .positional
                            .as_deref()
                            .and_then(|all| all.get(1..))
                            .unwrap_or(&unknown),
                    );
                    continue;
                }
                Piece::Variable {
                    name,
                    default,
                    is_quoted,
                } => (self.variable(name, default.as_ref()), *is_quoted),
                Piece::Substitution { body, is_quoted } => match self.substitute(body) {
                    Stream::Text(text) => (text.trim_end('\n'), *is_quoted),
                    Stream::Paths(paths) => {
                        fields.append_each(&paths);
                        continue;
                    }
                    _ => (Argument::unknown(), true),
                },
                Piece::Assigning(name) => {
                    self.is_environment_altered |= self.assign(name, Argument::unknown());
                    continue;
                }
                Piece::Process(body) => {
                    self.substitute(body);
                    (Argument::known(PROCESS_FILE), true)
                }
                Piece::Opaque(bodies) => {
                    self.effects.is_compound = true;
                    bodies.iter().for_each(|body| drop(self.substitute(body)));
                    (Argument::unknown(), true)
                }
            };
            // Values can double with each assignment.
            if !self.count_expansion(value.text.len()) {
                fields.append("", Certainty::Unknown(0));
            } else if is_quoted || !splits {
                fields.append(&value.text, value.certainty);
            } else if self.state.variable("IFS").is_some()
                && value
                    .text
                    .contains(|c: char| !c.is_alphanumeric() && !"/._-".contains(c))
            {
                fields.append(&value.text, Certainty::Unknown(0));
            } else {
                fields.append_split(&value);
            }
        }
    }

    /// The value of `HOME` at this point of the line.
    pub(crate) fn home(&self) -> Argument {
        self.state
            .variable("HOME")
            .cloned()
            .unwrap_or_else(|| Argument::known(self.machine.home().to_string_lossy()))
    }

    /// Appends what a leading `~` stands for, and returns the rest.
    fn expand_tilde<'t>(&self, text: &'t str, is_whole: bool, fields: &mut Fields) -> &'t str {
        let Some(rest) = text
            .strip_prefix('~')
            .filter(|rest| is_whole || rest.contains('/'))
        else {
            return text;
        };
        let (user, rest) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let home = self.home();
        match user {
            "" => fields.append(&home.text, home.certainty),
            "+" | "-" => fields.append("", Certainty::Unknown(0)),
            "root" => fields.append("/root", Certainty::Known),
            user => fields.append(&format!("/home/{user}"), Certainty::Known),
        }
        rest
    }

    fn variable(&mut self, name: &str, default: Option<&Word>) -> Argument {
        self.effects.is_compound |= name != "HOME";
        let position = name.parse::<usize>().ok();
        let value = match (name, self.state.variable(name)) {
            _ if position.is_some() => {
                let all = self.state.positional.as_deref();
                Some(
                    all.zip(position)
                        .map_or_else(Argument::unknown, |(all, at)| {
                            all.get(at).cloned().unwrap_or_else(|| Argument::known(""))
                        }),
                )
            }
            ("PWD", _) => Some(
                self.state
                    .folder()
                    .map_or_else(Argument::unknown, |folder| {
                        Argument::known(folder.to_string_lossy())
                    }),
            ),
            (_, Some(value)) => Some(value.clone()),
            ("HOME", None) => Some(self.home()),
            ("OLDPWD" | "_", None) => Some(Argument::unknown()),
            (_, None) => self.machine.variable(name).map(Argument::known),
        };
        match (
            value.filter(|value| default.is_none() || *value != Argument::known("")),
            default,
        ) {
            (Some(value), _) => value,
            (None, Some(default)) => self.expand_one(default),
            (None, None) => Argument::unknown(),
        }
    }
}

/// What `<(...)` becomes.
pub(crate) const PROCESS_FILE: &str = "/dev/fd/63";
