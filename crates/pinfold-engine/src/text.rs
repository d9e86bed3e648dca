//! Text from an agent or a file stays text: it cannot move the cursor, fake a line or become shell
//! code.

use std::collections::VecDeque;
use std::fmt::Display;

/// Control characters, and those that reorder or hide text.
fn is_active(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{061c}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{feff}')
}

/// `text` on one line, with every active character written as an escape.
pub fn inert(text: impl Display) -> String {
    let mut line = String::new();
    for character in text.to_string().chars() {
        if is_active(character) {
            line.extend(character.escape_default())
        } else {
            line.push(character)
        }
    }
    line
}

/// `text` as one word of a shell command.
pub fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', QUOTED_QUOTE))
}

/// A quote inside quotes, in the form that agent clients' own parsers take for plain text.
pub const QUOTED_QUOTE: &str = r#"'"'"'"#;

/// As [`quoted`], but a plain word stays as it is.
pub fn word(text: &str) -> String {
    let is_plain = !text.is_empty()
        && text
            .chars()
            .all(|each| each.is_ascii_alphanumeric() || "/._-+".contains(each));
    if is_plain { text.into() } else { quoted(text) }
}

/// A command as a person would type it.
pub fn command_line(words: &[String]) -> String {
    let shown = |each: &String| {
        let needs_quotes = word(&each.replace(['=', '@'], "-")).starts_with('\'');
        if needs_quotes {
            word(each)
        } else {
            each.clone()
        }
    };
    inert(words.iter().map(shown).collect::<Vec<_>>().join(" "))
}

/// The start and the end of some output.
pub struct Excerpt {
    half: usize,
    start: Vec<u8>,
    end: VecDeque<u8>,
    dropped: usize,
}

impl Excerpt {
    /// Keeps at most `size` bytes.
    pub fn new(size: usize) -> Self {
        Self {
            half: size / 2,
            start: Vec::new(),
            end: VecDeque::new(),
            dropped: 0,
        }
    }

    /// Adds output.
    pub fn push(&mut self, bytes: &[u8]) {
        let (first, rest) = bytes.split_at(bytes.len().min(self.half - self.start.len()));
        self.start.extend(first);
        self.end.extend(rest);
        self.dropped += self
            .end
            .drain(..self.end.len().saturating_sub(self.half))
            .len();
    }

    /// What was kept, with a line that says how much was not.
    pub fn bytes(&self) -> Vec<u8> {
        let gap = if self.dropped > 0 {
            format!("\n[{} bytes left out]\n", self.dropped)
        } else {
            String::new()
        };
        let (front, back) = self.end.as_slices();
        [&self.start, gap.as_bytes(), front, back].concat()
    }

    /// The same as text.
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes()).into_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_and_line_breaks_are_shown_not_obeyed() {
        assert_eq!(
            inert("é\x1b[2J\r\n\u{202e}x"),
            "é\\u{1b}[2J\\r\\n\\u{202e}x"
        );
    }
}
