//! Whether another language's code runs a text that it gets from elsewhere.

use super::languages::Interpreter;
use super::tokens::{Token, arguments_in, receiver_in, tokens};
use crate::options::listed;

/// What an evaluating function may be a member of. On anything else it is another function, as
/// `model.eval()` is.
const GLOBALS: &str =
    "builtins __builtins__ global globalThis vm node:vm Kernel binding Code Base Core";
/// Modules whose `load` runs what the data tells it to.
const UNPICKLING: &str = "pickle cPickle dill cloudpickle marshal Marshal";
/// Calls that hand their first argument to a shell.
const SHELLS: &str = "system popen getoutput getstatusoutput execSync shell_exec passthru execute";
const DOWNLOADING: &str = "urlopen urlretrieve requests httpx urllib fetch https axios HTTP URI LWP file_get_contents source download";

#[derive(Default)]
pub(super) struct Evaluation {
    /// It runs a computed text as code of its own language.
    pub(super) runs_code: bool,
    /// It hands a computed text to a shell.
    pub(super) runs_commands: bool,
    /// It fetches an address of another machine.
    pub(super) downloads: bool,
}

pub(super) fn of(code: &str, language: &Interpreter) -> Evaluation {
    let tokens = tokens(code, language);
    let mut found = Evaluation::default();
    let (mut has_address, mut fetches) = (false, false);
    for (at, token) in tokens.iter().enumerate() {
        let (before, rest) = (&tokens[..at], &tokens[at + 1..]);
        match token {
            Token::Text(text) if language.names.starts_with("awk") => {
                // `print | "sh"`
                found.runs_commands |= before.last() == Some(&Token::Mark('|'))
                    && listed("sh bash /bin/sh /bin/bash", text);
            }
            Token::Text(text) => has_address |= super::network::is_remote_address(text),
            // Ruby's `#{line}` and Perl's `$line` as the whole command.
            Token::Command(line) => found.runs_commands |= line.starts_with(['$', '#']),
            Token::Name(name) => {
                fetches |= listed(DOWNLOADING, name);
                found.runs_code |= evaluates(name, before, rest, language);
                found.runs_commands |= runs_command(name, before, rest, language);
            }
            Token::Mark(_) => {}
        }
    }
    found.downloads = has_address && fetches;
    found
}

fn evaluates(name: &str, before: &[Token<'_>], rest: &[Token<'_>], language: &Interpreter) -> bool {
    let receiver = receiver_in(before);
    if listed("load loads", name) && listed(UNPICKLING, receiver.unwrap_or_default()) {
        return true;
    }
    if !listed(language.evaluating, name)
        || receiver.is_some_and(|receiver| !listed(GLOBALS, receiver))
    {
        return false;
    }
    match (before.last(), rest.first()) {
        // A word in a regular expression, a variable, or Perl's way to catch errors.
        (Some(Token::Mark('/' | '$' | '^' | '|')), _)
        | (_, Some(Token::Mark('{' | '/' | '=' | ':'))) => false,
        _ => {
            !matches!(arguments_in(rest), [Token::Text(text)] if !text.contains(['$', '#']) && !text.contains("stdin"))
        }
    }
}

fn runs_command(
    name: &str,
    before: &[Token<'_>],
    rest: &[Token<'_>],
    language: &Interpreter,
) -> bool {
    let receiver = receiver_in(before);
    let uses_shell = match name {
        "run" | "call" | "check_call" | "check_output" | "Popen" => {
            arguments_in(rest).contains(&Token::Name("shell"))
        }
        // A regular expression has an `exec` too.
        "exec" => {
            receiver.is_none_or(|receiver| listed("child_process node:child_process cp", receiver))
        }
        _ => {
            listed(SHELLS, name)
                && receiver.is_none_or(|receiver| name != "execute" || receiver == "os")
        }
    };
    let is_call = match rest.first() {
        Some(Token::Mark('(')) => true,
        Some(Token::Mark('$' | '<') | Token::Name(_) | Token::Text(_)) => language.has_backticks,
        _ => false,
    };
    if !uses_shell || !is_call {
        return false;
    }
    // Where the command starts with a text, the program is known.
    match arguments_in(rest) {
        [Token::Text(text), ..] | [Token::Name("f"), Token::Text(text), ..] => {
            text.starts_with(['$', '{', '#'])
        }
        [] | [Token::Mark('['), ..] | [Token::Name("sprintf"), ..] => false,
        _ => true,
    }
}
