//! Looks in another language's code for the calls that run a command or delete files. It is a
//! search, not a parse: whatever it misses, the sandbox still contains.

use super::languages::Interpreter;
use crate::argument::{Argument, Certainty, Stream};
use crate::concern::Concern;
use crate::lower::parses;
use crate::options::listed;
use crate::walk::Walker;

const RUNNING: &str = "system popen Popen run call check_call check_output getoutput exec execSync execFile execFileSync spawn spawnSync \
    shell_exec passthru execute qx";
const DELETING_TREES: &str =
    "rmtree rm_rf rm_r remove_tree remove_dir rmSync rmdirSync removeSync rm";
const DELETING_FILES: &str = "unlink unlinkSync remove";
/// Calls that stand for the home folder.
const HOMES: &str = "homedir home HOME";

#[derive(PartialEq)]
enum Token<'a> {
    Name(&'a str),
    Text(String),
    Command(String),
    Mark(char),
}

fn tokens<'a>(mut code: &'a str, language: &Interpreter) -> Vec<Token<'a>> {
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
            _ if is_name(first) => {
                let length = code
                    .find(|character| !is_name(character))
                    .unwrap_or(code.len());
                tokens.push(Token::Name(&code[..length]));
                length
            }
            _ => {
                if !first.is_whitespace() {
                    tokens.push(Token::Mark(first));
                }
                first.len_utf8()
            }
        };
        code = &code[length..];
    }
    tokens
}

/// The most tokens that are read of one call's arguments.
const MAX_TOKENS: usize = 1000;

/// `is_inline`: the code stands in the line itself, so a tree that it deletes under an unknown name
/// is worth a prompt.
pub(super) fn scan(walker: &mut Walker<'_>, code: &str, language: &Interpreter, is_inline: bool) {
    let tokens = tokens(code, language);
    let inline_depth = usize::from(is_inline);
    walker.script_depth += inline_depth;
    for (at, token) in tokens.iter().enumerate() {
        let arguments = || {
            let rest = &tokens[at + 1..];
            let rest = rest.strip_prefix(&[Token::Mark('(')]).unwrap_or(rest);
            rest.iter()
                .take(MAX_TOKENS)
                .take_while(|token| !matches!(token, Token::Mark(')' | ';' | '=' | '{')))
        };
        let is_call = matches!(tokens.get(at + 1), Some(Token::Mark('(') | Token::Text(_)));
        match token {
            Token::Command(line) => run_line(walker, line),
            // As in `print | "command"` and `"command" | getline`.
            Token::Text(line)
                if language.names.starts_with("awk")
                    && tokens[at.saturating_sub(1)..]
                        .iter()
                        .take(3)
                        .any(|token| *token == Token::Mark('|')) =>
            {
                run_line(walker, line)
            }
            Token::Name(name)
                if is_call && listed(RUNNING, name) && arguments().count() == MAX_TOKENS =>
            {
                walker.note(Concern::UnreadScript)
            }
            Token::Name(name) if is_call && listed(RUNNING, name) => {
                let texts: Vec<Argument> = arguments()
                    .filter_map(|token| {
                        if let Token::Text(text) = token {
                            Some(Argument::known(text))
                        } else {
                            None
                        }
                    })
                    .collect();
                match &texts[..] {
                    [line, ..] if line.text.contains(' ') => run_line(walker, &line.text),
                    words => drop(
                        walker.in_subshell(|walker| walker.start(words, &Stream::Inherited, true)),
                    ),
                }
            }
            Token::Name(name)
                if is_call && (listed(DELETING_TREES, name) || listed(DELETING_FILES, name)) =>
            {
                let is_tree = listed(DELETING_TREES, name);
                // `remove` is also what lists do.
                let is_on_files =
                    *name != "remove" || (at >= 2 && tokens[at - 2] == Token::Name("os"));
                let target = target_of(
                    walker,
                    arguments().take_while(|token| **token != Token::Mark(',')),
                );
                if is_on_files && (!target.is_unknown() || (is_tree && is_inline)) {
                    walker.destroy(&target, is_tree, is_tree.then_some(Concern::Delete));
                }
            }
            _ => {}
        }
    }
    walker.script_depth -= inline_depth;
}

/// Walks a string as a command line. One that does not parse is skipped: it is no command, or it is
/// a template.
fn run_line(walker: &mut Walker<'_>, line: &str) {
    if line.len() < 4096 && parses(line) {
        walker.in_subshell(|walker| walker.run_text(line, &Stream::Inherited));
    }
}

/// The path in a call's first argument, if it is one plain text or the home folder.
fn target_of<'t>(
    walker: &Walker<'_>,
    tokens: impl Iterator<Item = &'t Token<'t>> + Clone,
) -> Argument {
    let home = walker.machine.home().to_string_lossy();
    if tokens.clone().any(|token| {
        matches!(token, Token::Name(name) if listed(HOMES, name))
            || *token == Token::Text("HOME".into())
    }) {
        return Argument::known(home);
    }
    let is_built = tokens.clone().any(|token| {
        matches!(
            token,
            Token::Mark('+' | '%' | '/') | Token::Name("join" | "f" | "format")
        )
    });
    match tokens
        .filter_map(|token| {
            if let Token::Text(text) = token {
                Some(text)
            } else {
                None
            }
        })
        .next()
    {
        Some(text) if !is_built && !text.contains("${") => Argument::known(
            text.strip_prefix('~')
                .map_or(text.clone(), |rest| format!("{home}{rest}")),
        ),
        Some(text) if text.starts_with("/tmp/") => Argument {
            text: text.clone(),
            certainty: Certainty::Unknown(5),
        },
        _ => Argument::unknown(),
    }
}
