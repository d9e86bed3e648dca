//! From the parser's words to our own.
//!
//! The parser is lenient inside words: it returns a substitution that it cannot parse as an empty
//! one, leaves backslashes in, and misses some nested commands. So only its boundaries are taken,
//! and each part is read again from the source.

use shuck_ast::{self as ast, Span};

use crate::concern::Concern;
use crate::lower::{Lowering, parse};
use crate::syntax::{Node, Piece, Word};

/// How many `)` are tried as the end of a substitution whose end the parser did not give.
const MAX_ENDS: usize = 16;
/// How many substitutions one expansion or condition can hold.
const MAX_INSIDE: usize = 64;

impl Lowering<'_> {
    pub(crate) fn word(self, word: &ast::Word) -> Word {
        let raw = word.span.slice(self.source);
        if !raw.contains(['\\', '$', '`', '\'', '"', '(']) {
            return vec![Piece::Bare(raw.into())];
        }
        let mut pieces = Vec::new();
        self.parts(&word.parts, false, &mut pieces);
        pieces
    }

    fn parts(self, parts: &[ast::WordPartNode], is_quoted: bool, pieces: &mut Word) {
        for part in parts {
            let raw = part.span.slice(self.source);
            match &part.kind {
                ast::WordPart::Literal(_) => self.text(raw, is_quoted.then_some("$`\"\\"), pieces),
                ast::WordPart::SingleQuoted { .. } => {
                    pieces.push(Piece::Quoted(single_quoted(raw)))
                }
                ast::WordPart::DoubleQuoted { parts, .. } => {
                    pieces.push(Piece::Quoted(String::new()));
                    self.parts(parts, true, pieces);
                }
                _ => {
                    let assigned = raw
                        .strip_prefix("${")
                        .and_then(|body| Some(body.split_once('=')?.0.trim_end_matches(':')));
                    if let Some(name) = assigned {
                        pieces.push(Piece::Assigning(name.into()));
                    }
                    pieces.push(self.expansion(raw, is_quoted));
                }
            }
        }
    }

    pub(crate) fn document(self, body: &ast::HeredocBody) -> Word {
        let mut pieces = Vec::new();
        for part in &body.parts {
            match &part.kind {
                ast::HeredocBodyPart::Literal(text)
                    if body.mode == ast::HeredocBodyMode::Literal || !body.source_backed =>
                {
                    pieces.push(Piece::Quoted(text.as_str(self.source, part.span).into()));
                }
                ast::HeredocBodyPart::Literal(_) => {
                    self.text(part.span.slice(self.source), Some("$`\\"), &mut pieces)
                }
                _ if body.source_backed => {
                    pieces.push(self.expansion(part.span.slice(self.source), true))
                }
                _ => {}
            }
        }
        // With its tabs stripped, the parts no longer point into the source.
        let raw = body.span.slice(self.source);
        if !body.source_backed
            && body.mode == ast::HeredocBodyMode::Expanding
            && raw.contains(['$', '`'])
        {
            pieces.push(Piece::Opaque(self.commands_in(raw)));
        }
        pieces
    }

    /// Literal text. In a quotation, a backslash escapes only the `escapable` characters.
    fn text(self, mut raw: &str, escapable: Option<&str>, pieces: &mut Word) {
        let missed = self.commands_in(raw);
        if !missed.is_empty() {
            pieces.push(Piece::Opaque(missed));
        }
        let plain = |text: &str| {
            if escapable.is_some() {
                Piece::Quoted(text.into())
            } else {
                Piece::Bare(text.into())
            }
        };
        while let Some((before, after)) = raw.split_once('\\') {
            if !before.is_empty() {
                pieces.push(plain(before));
            }
            let escaped;
            (escaped, raw) = after.split_at(after.chars().next().map_or(0, char::len_utf8));
            match escaped {
                "\n" => {}
                _ if !escaped.is_empty()
                    && escapable.is_none_or(|escapable| escapable.contains(escaped)) =>
                {
                    pieces.push(Piece::Quoted(escaped.into()))
                }
                _ => pieces.push(Piece::Quoted(format!("\\{escaped}"))),
            }
        }
        if !raw.is_empty() {
            pieces.push(plain(raw));
        }
    }

    fn expansion(self, raw: &str, is_quoted: bool) -> Piece {
        let between = |start: &str, end: char| raw.strip_prefix(start)?.strip_suffix(end);
        let is_name = |name: &str| {
            !name.is_empty()
                && (name == "@"
                    || name
                        .bytes()
                        .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_'))
        };
        let variable = |name: &str, default| Piece::Variable {
            name: name.into(),
            default,
            is_quoted,
        };
        if let Some(body) =
            between("$(", ')').filter(|body| !(body.starts_with('(') && body.ends_with(')')))
        {
            return Piece::Substitution {
                body: parse(body, self.depth + 1),
                is_quoted,
            };
        }
        if let Some(body) = between("`", '`') {
            return Piece::Substitution {
                body: parse(&in_backticks(body), self.depth + 1),
                is_quoted,
            };
        }
        if let Some(body) = between("<(", ')').or(between(">(", ')')) {
            return Piece::Process(parse(body, self.depth + 1));
        }
        let body = between("${", '}')
            .or(raw.strip_prefix('$'))
            .unwrap_or_default();
        let is_plain = |text: &str| !text.contains(['$', '`', '\\', '\'', '"', '(']);
        match body.split_once(':') {
            _ if is_name(body) => variable(body, None),
            _ if body == "BASH_SOURCE[0]" => variable("0", None),
            Some((name, rest)) if is_name(name) && is_plain(rest) && rest.starts_with('?') => {
                variable(name, None)
            }
            Some((name, rest)) if is_name(name) && is_plain(rest) && rest.starts_with('-') => {
                variable(name, Some(vec![Piece::Quoted(rest[1..].into())]))
            }
            _ => Piece::Opaque(self.commands_in(raw)),
        }
    }

    pub(crate) fn opaque(self, span: Span) -> Piece {
        Piece::Opaque(self.commands_in(span.slice(self.source)))
    }

    /// Every substitution in some text, however it nests in other expansions.
    pub(crate) fn commands_in(self, mut raw: &str) -> Vec<Node> {
        let mut found = Vec::new();
        while let Some(at) = raw.find(['\\', '`', '(']) {
            let (before, rest) = (&raw[..at], &raw[at + 1..]);
            let (node, length) = match raw.as_bytes()[at] {
                _ if found.len() > MAX_INSIDE => {
                    (Node::Unanalysable(Concern::TooComplex), rest.len())
                }
                b'`' => self.up_to_backtick(rest),
                b'(' if before.ends_with(['$', '<', '>']) && !is_arithmetic(rest) => {
                    self.up_to_parenthesis(rest)
                }
                byte => {
                    raw = &rest[if byte == b'\\' {
                        rest.chars().next().map_or(0, char::len_utf8)
                    } else {
                        0
                    }..];
                    continue;
                }
            };
            found.push(node);
            raw = &rest[length..];
        }
        found
    }

    fn up_to_backtick(self, rest: &str) -> (Node, usize) {
        let mut escaped = false;
        let end = rest.bytes().position(|byte| {
            let is_end = !escaped && byte == b'`';
            escaped = !escaped && byte == b'\\';
            is_end
        });
        match end {
            Some(end) => (parse(&in_backticks(&rest[..end]), self.depth + 1), end + 1),
            None => (Node::Unanalysable(Concern::Unparsed), rest.len()),
        }
    }

    /// The substitution ends at the first `)` that balances, and up to which the text parses.
    fn up_to_parenthesis(self, rest: &str) -> (Node, usize) {
        let mut open = 0;
        let ends = rest.match_indices(['(', ')']).filter(|(_, mark)| {
            open += if *mark == "(" { 1 } else { -1 };
            *mark == ")" && open < 0
        });
        let mut parsed = ends
            .take(MAX_ENDS)
            .map(|(end, _)| (parse(&rest[..end], self.depth + 1), end + 1));
        parsed
            .find(|(node, _)| !matches!(node, Node::Unanalysable(Concern::Unparsed)))
            .unwrap_or((Node::Unanalysable(Concern::Unparsed), rest.len()))
    }
}

/// Whether the text after `$(` goes on as `(...))`. In `$((a) | b)` it is a subshell.
fn is_arithmetic(rest: &str) -> bool {
    let mut open = 0;
    let closing = rest.bytes().position(|byte| {
        open += i32::from(byte == b'(') - i32::from(byte == b')');
        open <= 0
    });
    rest.starts_with('(') && closing.is_some_and(|at| rest[at + 1..].starts_with(')'))
}

fn in_backticks(body: &str) -> String {
    let parts: Vec<String> = body
        .split("\\\\")
        .map(|part| part.replace("\\`", "`").replace("\\$", "$"))
        .collect();
    parts.join("\\")
}

/// The value of `'...'` or `$'...'`.
fn single_quoted(raw: &str) -> String {
    let Some(mut rest) = raw
        .strip_prefix("$'")
        .and_then(|rest| rest.strip_suffix('\''))
    else {
        return raw
            .strip_prefix('\'')
            .and_then(|rest| rest.strip_suffix('\''))
            .unwrap_or(raw)
            .into();
    };
    let mut value = String::new();
    while let Some((before, after)) = rest.split_once('\\') {
        value.push_str(before);
        let (skipped, radix, most) = match after.bytes().next() {
            Some(b'x') => (1, 16, 2),
            Some(b'u') => (1, 16, 4),
            Some(b'U') => (1, 16, 8),
            _ => (0, 8, 3),
        };
        let digits = after[skipped..]
            .chars()
            .take(most)
            .take_while(|digit| digit.is_digit(radix))
            .count();
        let coded = u32::from_str_radix(&after[skipped..skipped + digits], radix)
            .ok()
            .and_then(char::from_u32);
        let named = after.chars().next().unwrap_or('\\');
        value.push(coded.unwrap_or(match named {
            'n' => '\n',
            't' => '\t',
            'r' => '\r',
            other => other,
        }));
        rest = after
            .get(
                if coded.is_some() {
                    skipped + digits
                } else {
                    named.len_utf8()
                }..,
            )
            .unwrap_or_default();
    }
    value + rest
}
