//! Looks in another language's code for the calls that run a command or delete files. It is a
//! search, not a parse: whatever it misses, the sandbox still contains.

use super::deletion;
use super::languages::Interpreter;
use super::tokens::{MAX_TOKENS, Token, tokens};
use crate::argument::{Argument, Stream};
use crate::concern::Concern;
use crate::lower::parses;
use crate::options::listed;
use crate::walk::Walker;

const RUNNING: &str = "system popen Popen run call check_call check_output getoutput exec execSync execFile execFileSync spawn spawnSync \
    shell_exec passthru execute qx";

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
            _ => {}
        }
    }
    walker.script_depth -= inline_depth;
    deletion::scan(walker, &tokens, language, is_inline);
}

/// Walks a string as a command line. One that does not parse is skipped: it is no command, or it is
/// a template.
pub(super) fn run_line(walker: &mut Walker<'_>, line: &str) {
    if line.len() < 4096 && parses(line) {
        walker.in_subshell(|walker| walker.run_text(line, &Stream::Inherited));
    }
}
