//! Characters that an editor does not show, and that make a sound-looking line a mistake.

use crate::error::PolicyError;

fn name_of(character: char) -> Option<&'static str> {
    Some(match character {
        ' ' | '\t' | '\n' => return None,
        '\u{a0}' | '\u{2007}' | '\u{202f}' => "a no-break space",
        '\u{feff}' => "a byte order mark",
        '\u{ad}' => "a soft hyphen",
        '\u{61c}'
        | '\u{180e}'
        | '\u{200b}'..='\u{200f}'
        | '\u{202a}'..='\u{202e}'
        | '\u{2060}'..='\u{2069}'
        | '\u{fe00}'..='\u{fe0f}' => "an invisible character",
        _ if character.is_whitespace() => "an unusual space",
        _ if character.is_control() => "a control character",
        _ => return None,
    })
}

/// The first such character in `line`, and what to do about it.
pub(super) fn describe(line: &str) -> Option<String> {
    if line.contains('\r') {
        return Some(CR_LINE_ENDS.into());
    }
    line.chars().zip(1..).find_map(|(character, column)| {
        let (name, code) = (name_of(character)?, u32::from(character));
        let remedy = if character.is_whitespace() {
            "type a plain space in its place"
        } else {
            "delete it"
        };
        Some(format!(
            "{name} (U+{code:04X}) at column {column}: {remedy}"
        ))
    })
}

pub(super) const CR_LINE_ENDS: &str =
    "a carriage return (CR) alone as a line end: save the file with LF or CRLF line ends";

/// Adds to an error what cannot be seen in its line of `text`.
pub(super) fn explain(error: PolicyError, text: &str) -> PolicyError {
    let line = error
        .line()
        .and_then(|number| text.lines().nth(number.checked_sub(1)?));
    match line.and_then(describe) {
        Some(found) if !error.cause().contains(&found) => {
            PolicyError::new(format_args!("{}; the line has {found}", error.cause()))
                .at_line(error.line())
        }
        _ => error,
    }
}
