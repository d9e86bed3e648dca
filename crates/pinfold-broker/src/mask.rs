//! Takes secrets out of what a server sends back. Each is overwritten with as many stars, so that
//! lengths and frames stay right.

use std::sync::Arc;

use memchr::memmem::Finder;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

/// A stream is held up only by this much of a secret's start. Less would stall any message that
/// happens to end in a secret's first letter.
const MIN_HELD: usize = 4;

/// The secrets of one request, in the forms that a server may echo.
#[derive(Default, Clone)]
pub(crate) struct Secrets(Arc<Vec<Finder<'static>>>);

impl Secrets {
    pub(crate) fn of<'a>(secrets: impl IntoIterator<Item = &'a str>) -> Self {
        const ESCAPED: &percent_encoding::AsciiSet = &NON_ALPHANUMERIC
            .remove(b'-')
            .remove(b'.')
            .remove(b'_')
            .remove(b'~');
        let forms = |secret: &str| {
            let json = serde_json::Value::from(secret).to_string();
            let json = &json[1..json.len() - 1];
            [
                secret.into(),
                json.into(),
                json.replace('/', "\\/"),
                utf8_percent_encode(secret, ESCAPED).to_string(),
            ]
        };
        let mut all: Vec<String> = secrets
            .into_iter()
            .filter(|secret| !secret.is_empty())
            .flat_map(forms)
            .collect();
        // The longest first, since one may hold another.
        all.sort_by(|one, other| (other.len(), other).cmp(&(one.len(), one)));
        all.dedup();
        Self(Arc::new(
            all.iter()
                .map(|form| Finder::new(form).into_owned())
                .collect(),
        ))
    }

    /// Whether one of them is short enough to be in a file by chance.
    pub(crate) fn has_short(&self) -> bool {
        self.0
            .last()
            .is_some_and(|shortest| shortest.needle().len() < 16)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn mask(&self, bytes: &mut [u8]) {
        for secret in self.0.iter() {
            let mut start = 0;
            while let Some(offset) = secret.find(&bytes[start..]) {
                start += offset + secret.needle().len();
                bytes[start - secret.needle().len()..start].fill(b'*');
            }
        }
    }

    /// How many bytes at the end may be the start of a secret.
    fn open_end(&self, bytes: &[u8]) -> usize {
        let longest = |secret: &Finder<'_>| {
            (1..secret.needle().len())
                .rev()
                .find(|&size| bytes.ends_with(&secret.needle()[..size]))
        };
        self.0.iter().filter_map(longest).max().unwrap_or(0)
    }
}

/// Masks a stream, in which a secret may be split between pieces.
pub(crate) struct StreamMask {
    secrets: Secrets,
    /// The end of the stream so far, if it may start a secret, and how much of that has gone out.
    end: Vec<u8>,
    sent: usize,
}

impl StreamMask {
    pub(crate) fn new(secrets: Secrets) -> Self {
        Self {
            secrets,
            end: Vec::new(),
            sent: 0,
        }
    }

    /// What can go out after this piece.
    pub(crate) fn push(&mut self, piece: &[u8]) -> Vec<u8> {
        let mut bytes = [&self.end, piece].concat();
        self.secrets.mask(&mut bytes);
        let open = self.secrets.open_end(&bytes);
        let start = bytes.len() - open;
        let free = if open < MIN_HELD {
            bytes.len()
        } else {
            start.max(self.sent)
        };
        self.end = bytes[start..].into();
        bytes.truncate(free);
        bytes.drain(..self.sent);
        self.sent = free - start;
        bytes
    }

    /// What was held back, once the stream has ended.
    pub(crate) fn finish(&mut self) -> Vec<u8> {
        let rest = self.end.split_off(std::mem::take(&mut self.sent));
        self.end.clear();
        rest
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_masked_wherever_the_stream_is_split_and_nothing_else_is_changed() {
        let text = b"a sesecret/1 b secret%2F1 secret\\/1 secr";
        for size in 1..=text.len() {
            let mut mask = StreamMask::new(Secrets::of(["secret/1"]));
            let mut masked: Vec<u8> = text
                .chunks(size)
                .flat_map(|piece| mask.push(piece))
                .collect();
            masked.extend(mask.finish());
            let masked = String::from_utf8(masked).unwrap();
            assert!(
                masked.len() == text.len()
                    && masked.starts_with("a se")
                    && masked.ends_with("* secr"),
                "{masked}"
            );
            assert_eq!(masked.matches("secr").count(), 1, "{masked}");
        }
    }

    #[test]
    fn a_message_that_ends_in_a_secrets_first_letters_is_not_held_up() {
        assert_eq!(
            StreamMask::new(Secrets::of(["secret"])).push(b"yes"),
            b"yes"
        );
    }
}
