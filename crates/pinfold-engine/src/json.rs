//! Reading the JSON of a call in bounded memory.

use std::io::{self, BufRead, Read};

use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Value;

/// The most bytes of a call's JSON: room for one that writes a large file.
pub const MAX_CALL: usize = 16 << 20;

/// A parsed value takes up to 90 bytes, however short its text, and a list or object ten times
/// that. With these limits, no call is much larger in memory than `MAX_CALL`.
const MAX_VALUES: usize = 150_000;
const LARGE_CALL: usize = 4 << 20;
const MAX_VALUES_IF_LARGE: usize = 10_000;
const VALUES_PER_CONTAINER: usize = 10;

/// Where hook payloads and MCP messages have ids and names, which are copied many times.
const NAMES: &str = "/id /method /params/name /tool_name /toolName /input/tool /cwd /directory \
    /session_id /sessionId /input/sessionID /tool_use_id /transcript_path";
pub(crate) const MAX_NAME: usize = 64 << 10;
const MAX_OUTLINE: usize = 64 << 10;

/// Why a text is not taken as a call.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("it is longer than 16 MiB")]
    TooLong,
    #[error("it holds more than {0} values, where a list or an object counts as ten")]
    TooManyValues(usize),
    #[error("its `{0}` is longer than 64 KiB")]
    LongName(&'static str),
    #[error("{0}")]
    Malformed(String),
}

/// Parses a JSON object, with or without a byte order mark.
pub fn parse_object<T: DeserializeOwned>(text: &[u8]) -> Result<T, String> {
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
    if !text.trim_ascii_start().starts_with(b"{") {
        return Err("it is not a JSON object".into());
    }
    serde_json::from_slice(text).map_err(|error| error.to_string())
}

/// As `parse_object`, for a text that must keep to the limits of a call.
pub fn parse_call<T: DeserializeOwned>(text: &[u8]) -> Result<T, ReadError> {
    if text.len() > MAX_CALL {
        return Err(ReadError::TooLong);
    }
    let limit = if text.len() > LARGE_CALL {
        MAX_VALUES_IF_LARGE
    } else {
        MAX_VALUES
    };
    let mut values = 0;
    for (_, mark) in punctuation(text) {
        values += match mark {
            b'[' | b'{' => VALUES_PER_CONTAINER,
            b',' | b':' => 1,
            _ => 0,
        };
        if values > limit {
            return Err(ReadError::TooManyValues(limit));
        }
    }
    parse_object(text).map_err(ReadError::Malformed)
}

/// Refuses a message with an id or a name that no client would give.
pub fn check_names(message: Value) -> Result<Value, ReadError> {
    for place in NAMES.split_whitespace() {
        if message
            .pointer(place)
            .is_some_and(|name| start_of(name, MAX_NAME).1 > 0)
        {
            return Err(ReadError::LongName(&place[1..]));
        }
    }
    Ok(message)
}

/// The top `levels` of an object that is too big to parse, with every deeper list and object
/// empty. `None` if it is malformed, or if even those levels are big.
pub fn outline(text: &[u8], levels: usize) -> Option<Value> {
    parse_object::<IgnoredAny>(text).ok()?;
    let (mut kept, mut start, mut depth) = (Vec::new(), 0, 0);
    for (at, mark) in punctuation(text) {
        if matches!(mark, b']' | b'}') {
            if depth > levels {
                start = at;
            }
            depth -= 1;
        } else if matches!(mark, b'[' | b'{') {
            depth += 1;
        }
        let opens_deeper_level = depth == levels + 1 && matches!(mark, b'[' | b'{');
        if opens_deeper_level || depth == 0 {
            if kept.len() + at - start > MAX_OUTLINE {
                return None;
            }
            kept.extend(&text[start..=at]);
        }
    }
    parse_object(&kept).ok()
}

/// The brackets, commas and colons outside strings, each with its offset.
fn punctuation(text: &[u8]) -> impl Iterator<Item = (usize, u8)> {
    let (mut next, mut is_in_string) = (0, false);
    std::iter::from_fn(move || {
        while next < text.len() {
            let (at, byte) = (next, text[next]);
            next += 1;
            match byte {
                b'"' => is_in_string = !is_in_string,
                b'\\' => next += 1,
                b'[' | b']' | b'{' | b'}' | b',' | b':' if !is_in_string => {
                    return Some((at, byte));
                }
                _ => {}
            }
        }
        None
    })
}

/// The next line without its end. Of one that is too long, just enough is kept to show that.
pub fn next_line(input: &mut impl BufRead) -> io::Result<Option<Vec<u8>>> {
    let mut line = Vec::new();
    if input
        .take(MAX_CALL as u64 + 1)
        .read_until(b'\n', &mut line)?
        == 0
    {
        return Ok(None);
    }
    if line.ends_with(b"\n") {
        line.pop();
    } else if line.len() > MAX_CALL {
        input.skip_until(b'\n')?;
    }
    Ok(Some(line))
}

/// At most the first `limit` bytes of a value's JSON, and the count of those after them.
pub(crate) fn start_of(value: &Value, limit: usize) -> (String, usize) {
    struct Start {
        kept: String,
        limit: usize,
        left_out: usize,
    }
    impl std::fmt::Write for Start {
        fn write_str(&mut self, piece: &str) -> std::fmt::Result {
            let mut end = 0;
            if self.left_out == 0 {
                end = piece.floor_char_boundary(self.limit - self.kept.len());
                self.kept += &piece[..end];
            }
            self.left_out += piece.len() - end;
            Ok(())
        }
    }
    let mut start = Start {
        kept: String::new(),
        limit,
        left_out: 0,
    };
    let _ = std::fmt::write(&mut start, format_args!("{value}"));
    (start.kept, start.left_out)
}
