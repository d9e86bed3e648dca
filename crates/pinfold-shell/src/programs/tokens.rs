//! Splits another language's code into names, texts and marks.

use super::languages::Interpreter;

/// The most tokens that are read of one call's arguments.
pub(super) const MAX_TOKENS: usize = 1000;

#[derive(PartialEq)]
pub(super) enum Token<'a> {
    Name(&'a str),
    Text(String),
    Command(String),
    Mark(char),
}

pub(super) fn tokens<'a>(mut code: &'a str, language: &Interpreter) -> Vec<Token<'a>> {
    let mut tokens = Vec::new();
    let comment = if language.names.starts_with("node") {
        "//"
    } else {
        "#"
    };
    while let Some(first) = code.chars().next() {
        let is_name = |character: char| character.is_alphanumeric() || character == '_';
        let length = match first {
            _ if code.starts_with(comment) => code.find('\n').unwrap_or(code.len()),
            '"' | '\'' | '`' => {
                let quote = ["\"\"\"", "'''"]
                    .into_iter()
                    .find(|triple| code.starts_with(triple))
                    .unwrap_or(&code[..1]);
                let body = &code[quote.len()..];
                let mut escaped = false;
                let end = body.char_indices().find(|&(at, character)| {
                    let is_plain = !std::mem::replace(&mut escaped, false);
                    escaped = is_plain && character == '\\';
                    is_plain
                        && (body[at..].starts_with(quote)
                            || (character == '\n' && quote.len() == 1 && first != '`'))
                });
                let end = end.map_or(body.len(), |(at, _)| at);
                let text = body[..end].replace("\\\"", "\"").replace("\\'", "'");
                tokens.push(if first == '`' && language.has_backticks {
                    Token::Command(text)
                } else {
                    Token::Text(text)
                });
                (end + 2 * quote.len()).min(code.len())
            }
            _ if language.has_backticks && quoted_by_operator(code).is_some() => {
                let (text, length) = quoted_by_operator(code).unwrap_or_default();
                tokens.push(Token::Text(text.into()));
                length
            }
            _ if is_name(first) => {
                let length = code
                    .find(|character| !is_name(character))
                    .unwrap_or(code.len());
                tokens.push(Token::Name(&code[..length]));
                length
            }
            _ => {
                // Where a call needs no parentheses, the line's end is the end of its arguments.
                if !first.is_whitespace() || (first == '\n' && language.has_backticks) {
                    tokens.push(Token::Mark(first));
                }
                first.len_utf8()
            }
        };
        code = &code[length..];
    }
    tokens
}

/// Perl's `q(text)` and Ruby's `%w[text]` at the start of `code`: the text, and the whole length.
fn quoted_by_operator(code: &str) -> Option<(&str, usize)> {
    let rest = ["qq", "qw", "q", "%w", "%q", "%Q"]
        .iter()
        .find_map(|operator| code.strip_prefix(operator))?;
    let closing = match rest.chars().next()? {
        '(' => ')',
        '[' => ']',
        '{' => '}',
        _ => return None,
    };
    let end = rest
        .bytes()
        .take(4096)
        .position(|byte| char::from(byte) == closing)?;
    Some((&rest[1..end], code.len() - rest.len() + end + 1))
}

/// The arguments of the call whose name stands before `rest`, with or without parentheses.
pub(super) fn arguments_in<'t>(rest: &'t [Token<'t>]) -> &'t [Token<'t>] {
    let rest = rest.strip_prefix(&[Token::Mark('!')]).unwrap_or(rest);
    let (rest, is_bare) = match rest.strip_prefix(&[Token::Mark('(')]) {
        Some(inside) => (inside, false),
        None => (rest, true),
    };
    let mut depth = 0;
    let is_inside = |token: &&Token<'_>| {
        match token {
            Token::Mark('(' | '[' | '{') => depth += 1,
            Token::Mark(')' | ']' | '}') => depth -= 1,
            Token::Mark(';' | '\n') if is_bare => return false,
            _ => {}
        }
        depth >= 0
    };
    &rest[..rest.iter().take(MAX_TOKENS).take_while(is_inside).count()]
}

/// What stands before the dot, where `before` ends in `name.` or `("text").`.
pub(super) fn receiver_in<'t>(before: &'t [Token<'t>]) -> Option<&'t str> {
    match before {
        [.., Token::Name(name), Token::Mark('.')] => Some(name),
        [.., Token::Text(text), Token::Mark(')'), Token::Mark('.')] => Some(text),
        [.., Token::Mark('.')] => Some(""),
        _ => None,
    }
}
