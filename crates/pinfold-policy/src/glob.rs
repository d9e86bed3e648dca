//! One step of a pattern, and the wildcards `*`, `**` and `?`.

use serde::{Deserialize, Serialize};

use crate::platform::fold;

/// One step of a pattern: a path component, a part of a URL, a word of a command or a name.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Segment {
    /// Exactly these bytes.
    Literal(Box<[u8]>),
    /// A name in which `*` stands for any text and `?` for one character.
    Wild(Box<[u8]>),
    /// Any number of steps, none included.
    AnyDepth,
}

impl Segment {
    pub(crate) fn literal(name: impl AsRef<[u8]>) -> Self {
        Self::Literal(name.as_ref().into())
    }

    /// A single step, wild if it holds a wildcard.
    pub(crate) fn name(text: &str) -> Self {
        if text.contains(['*', '?']) {
            Self::Wild(text.as_bytes().into())
        } else {
            Self::literal(text)
        }
    }

    /// Appends the steps that one `/`-separated part stands for: `**.pem` is `**/*.pem`, and `a**`
    /// is `a*/**`.
    pub(crate) fn push_part(segments: &mut Vec<Self>, part: &str) -> Result<(), String> {
        let core = part.trim_matches('*');
        if core.contains("**") {
            return Err(format!(
                "`**` cannot stand inside the name `{part}`: use `*`, or put `**` between slashes"
            ));
        }
        if part.starts_with("**") {
            Self::push_any_depth(segments);
            if core.is_empty() {
                return Ok(());
            }
        }
        segments.push(Self::name(part));
        if part.ends_with("**") {
            Self::push_any_depth(segments);
        }
        Ok(())
    }

    pub(crate) fn push_any_depth(segments: &mut Vec<Self>) {
        if segments.last() != Some(&Self::AnyDepth) {
            segments.push(Self::AnyDepth);
        }
    }

    pub(crate) fn folded(&self) -> Self {
        let folded = |name: &[u8]| fold(&String::from_utf8_lossy(name)).into_bytes().into();
        match self {
            Self::Literal(name) => Self::Literal(folded(name)),
            Self::Wild(name) => Self::Wild(folded(name)),
            Self::AnyDepth => Self::AnyDepth,
        }
    }

    /// The step as it is written in a pattern.
    pub fn as_bytes(&self) -> &[u8] {
        match self {
            Self::Literal(name) | Self::Wild(name) => name,
            Self::AnyDepth => b"**",
        }
    }

    pub(crate) fn matches(&self, name: &[u8]) -> bool {
        match self {
            Self::Literal(literal) => **literal == *name,
            Self::Wild(pattern) => wild_matches(pattern, name),
            Self::AnyDepth => true,
        }
    }
}

pub(crate) fn is_wildcard(byte: u8) -> bool {
    matches!(byte, b'*' | b'?')
}

/// Whether a name matches a pattern with `*` and `?`. The time is at most the product of the two
/// lengths.
pub fn wild_matches(pattern: &[u8], name: &[u8]) -> bool {
    let next_character = |at: usize| {
        at + 1
            + name[at + 1..]
                .iter()
                .take_while(|&&byte| byte & 0xC0 == 0x80)
                .count()
    };
    let (mut in_pattern, mut in_name) = (0, 0);
    let mut retry = None;
    while in_name < name.len() {
        match pattern.get(in_pattern) {
            Some(b'*') => {
                in_pattern += 1;
                retry = Some((in_pattern, in_name));
            }
            Some(b'?') => (in_pattern, in_name) = (in_pattern + 1, next_character(in_name)),
            Some(&byte) if byte == name[in_name] => {
                (in_pattern, in_name) = (in_pattern + 1, in_name + 1)
            }
            _ => {
                let Some((after_star, from)) = retry else {
                    return false;
                };
                (in_pattern, in_name) = (after_star, next_character(from));
                retry = Some((in_pattern, in_name));
            }
        }
    }
    pattern[in_pattern..].iter().all(|&byte| byte == b'*')
}

#[cfg(test)]
mod tests {
    use super::*;

    fn matches(pattern: &str, name: &str) -> bool {
        Segment::name(pattern).matches(name.as_bytes())
    }

    #[test]
    fn a_star_stands_for_any_text_and_a_question_mark_for_one_character() {
        assert!(matches("*.pem", ".pem") && matches("a*b*c", "aXbbYc") && matches("caf?", "café"));
        assert!(!matches("*.pem", "a.pem.txt") && !matches("caf??", "café") && !matches("a?", "a"));
    }

    #[test]
    fn brackets_and_braces_are_ordinary_characters() {
        assert!(matches("[id]*.tsx", "[id].tsx") && matches("{a,b}", "{a,b}"));
        assert!(!matches("[id]*.tsx", "i.tsx") && !matches("{a,b}", "a"));
    }

    #[test]
    fn a_double_star_beside_a_name_crosses_folders_and_inside_one_is_an_error() {
        let mut segments = Vec::new();
        Segment::push_part(&mut segments, "**.pem").unwrap();
        assert_eq!(segments[0], Segment::AnyDepth);
        assert!(segments[1].matches(b"key.pem"));
        assert!(Segment::push_part(&mut segments, "a**b").is_err());
    }
}
