//! The `Kind(argument)` rule.

use serde::{Deserialize, Serialize};

use crate::access::Access;
use crate::address;
use crate::glob::Segment;
use crate::path_pattern::PathPattern;
use crate::ruling::Verdict;

/// As the last word of a `Shell` rule: no further argument may follow.
pub(crate) const END_OF_COMMAND: &str = "$";

/// What a rule is about.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Kind {
    /// Reading, listing or searching files.
    Read,
    /// Creating, changing or removing files.
    Write,
    /// Running a command line.
    Shell,
    /// Fetching an address.
    Url,
    /// Calling a tool of an MCP server.
    Mcp,
    /// Calling any other tool.
    Tool,
}

impl Kind {
    /// Every kind.
    pub const ALL: [Self; 6] = [
        Self::Read,
        Self::Write,
        Self::Shell,
        Self::Url,
        Self::Mcp,
        Self::Tool,
    ];

    /// The name that rules use.
    pub fn name(self) -> &'static str {
        match self {
            Self::Read => "Read",
            Self::Write => "Write",
            Self::Shell => "Shell",
            Self::Url => "Url",
            Self::Mcp => "Mcp",
            Self::Tool => "Tool",
        }
    }
}

impl From<Access> for Kind {
    fn from(access: Access) -> Self {
        match access {
            Access::Read => Self::Read,
            Access::Write => Self::Write,
        }
    }
}

/// What a rule matches.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Subject {
    /// Paths, still to be tied to a project and a home folder.
    Path(PathPattern),
    /// The words of a command, the parts of an address, or a server and tool.
    Steps(Vec<Segment>),
}

/// A parsed rule.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rule {
    /// `!` denies, `?` asks, a bare rule allows.
    pub verdict: Verdict,
    /// Its kind.
    pub kind: Kind,
    /// Its argument.
    pub subject: Subject,
}

impl Rule {
    /// Parses a rule. The error is the cause alone.
    pub fn parse(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let (verdict, rest) = match text.split_at_checked(1) {
            Some(("!", rest)) => (Verdict::Deny, rest),
            Some(("?", rest)) => (Verdict::Ask, rest),
            _ => (Verdict::Allow, text),
        };
        let (name, rest) = rest
            .split_once('(')
            .ok_or("a rule is written Kind(argument), such as Read(./src/**)")?;
        let kind = Kind::ALL
            .into_iter()
            .find(|kind| kind.name().eq_ignore_ascii_case(name.trim()))
            .ok_or_else(|| {
                format!(
                    "unknown kind `{}`: the kinds are {}",
                    name.trim(),
                    Kind::ALL.map(Kind::name).join(", ")
                )
            })?;
        let argument = rest
            .strip_suffix(')')
            .ok_or("a rule must end with `)`")?
            .trim();
        if argument.is_empty() {
            return Err("the argument is empty".into());
        }
        if argument.contains(|character: char| character.is_control() && character != '\t') {
            return Err("a rule cannot hold a line break or another control character".into());
        }
        if has_trailing_text(argument) {
            return Err(
                "only one rule can stand here, and a comment needs a line of its own".into(),
            );
        }
        let subject = match kind {
            Kind::Read | Kind::Write => Subject::Path(PathPattern::parse(argument)?),
            Kind::Shell => Subject::Steps(command_prefix(argument, verdict)),
            Kind::Url => Subject::Steps(address::pattern(argument)?),
            Kind::Mcp => Subject::Steps(server_and_tool(argument)?),
            Kind::Tool => Subject::Steps(vec![name_pattern(argument)?]),
        };
        Ok(Self {
            verdict,
            kind,
            subject,
        })
    }
}

/// `!Read(a) # why (b)` ends with `)`, and would otherwise be one deny that never matches.
fn has_trailing_text(argument: &str) -> bool {
    let mut depth = 0;
    argument.char_indices().any(|(at, character)| {
        depth += i32::from(character == '(') - i32::from(character == ')');
        depth < 0 && character == ')' && argument[at..].contains('(')
    })
}

/// A final `*` is a wildcard only in a deny or an ask. In an allow it stays literal, because
/// existing policies that have one would otherwise allow more than they did.
fn command_prefix(argument: &str, verdict: Verdict) -> Vec<Segment> {
    let mut words: Vec<Segment> = command_words(argument).map(Segment::literal).collect();
    let ends_open = verdict != Verdict::Allow && argument.ends_with('*');
    match &mut words[..] {
        [.., last] if ends_open && last.as_bytes().iter().all(|&byte| byte == b'*') => {
            *last = Segment::AnyDepth
        }
        [.., last] if ends_open => {
            *last = Segment::Wild(last.as_bytes().into());
            words.push(Segment::AnyDepth);
        }
        [_, .., last] if last.as_bytes() == END_OF_COMMAND.as_bytes() => drop(words.pop()),
        _ => words.push(Segment::AnyDepth),
    }
    words
}

fn server_and_tool(argument: &str) -> Result<Vec<Segment>, String> {
    let (server, tool) = argument.split_once('/').unwrap_or((argument, "*"));
    Ok(vec![name_pattern(server)?, name_pattern(tool)?])
}

fn name_pattern(name: &str) -> Result<Segment, String> {
    if name.is_empty()
        || name.contains(|character: char| character.is_whitespace() || character == '/')
    {
        return Err("write Tool(name), Mcp(server) or Mcp(server/tool), with no spaces; `*` stands for any name".into());
    }
    Ok(Segment::name(&name.to_lowercase()))
}

/// Splits at white space. A word that starts with a quote runs to the matching one; there are no
/// escapes.
pub fn command_words(mut line: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        line = line.trim_start();
        let first = line.chars().next()?;
        // `"git"leaks` is one word to a shell, so it must not pass for `git`.
        let quoted = match first {
            '"' | '\'' => line[1..]
                .split_once(first)
                .filter(|(_, rest)| rest.chars().next().is_none_or(char::is_whitespace)),
            _ => None,
        };
        let word;
        (word, line) = quoted
            .or_else(|| line.split_once(char::is_whitespace))
            .unwrap_or((line, ""));
        Some(word)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_join_a_word_only_when_they_hold_all_of_it() {
        let words = |line| command_words(line).collect::<Vec<_>>();
        assert_eq!(
            words(" git  commit -m 'a b' \"c\""),
            ["git", "commit", "-m", "a b", "c"]
        );
        assert_eq!(words("\"git\"leaks 'open"), ["\"git\"leaks", "'open"]);
    }
}
