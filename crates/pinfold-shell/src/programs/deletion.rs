//! The calls in another language's code that delete files.

use super::languages::Interpreter;
use super::tokens::{Token, arguments_in, receiver_in};
use crate::argument::{Argument, Certainty};
use crate::concern::Concern;
use crate::options::listed;
use crate::walk::Walker;

const DELETING_TREES: &str = "rmtree rm_rf rm_r remove_tree remove_dir remove_entry remove_entry_secure rmSync rmdirSync removeSync rm \
    rimraf rimrafSync emptyDir emptyDirSync deleteDir";
const DELETING_FILES: &str = "unlink unlinkSync";
/// Lists and maps have methods of these names too, so they count only on a module for files.
const AMBIGUOUS: &str = "remove delete";
const FILE_MODULES: &str = "os File FileUtils Deno fs fse fs-extra";
/// Calls that list the files in a folder, or those that match a pattern.
const LISTING: &str = "walk listdir scandir iterdir glob iglob rglob globSync readdir readdirSync";
/// Calls that stand for the home folder.
const HOMES: &str = "homedir home HOME";

pub(super) fn scan(
    walker: &mut Walker<'_>,
    tokens: &[Token<'_>],
    language: &Interpreter,
    is_inline: bool,
) {
    let mut aliases = String::new();
    let mut deletes_unknown_files = false;
    for (at, token) in tokens.iter().enumerate() {
        let Token::Name(name) = *token else { continue };
        let (rest, receiver) = (&tokens[at + 1..], receiver_in(&tokens[..at]));
        let is_tree = listed(DELETING_TREES, name)
            || listed(&aliases, name)
            || (name == "sync" && receiver == Some("rimraf"));
        let is_file = listed(DELETING_FILES, name)
            || (listed(AMBIGUOUS, name) && listed(FILE_MODULES, receiver.unwrap_or_default()));
        // R's `rm` removes variables.
        let is_tree = is_tree && !(name == "rm" && listed(language.names, "rscript"));
        if !is_tree && !is_file && name != "rmdir" {
            continue;
        }
        // As in `Path("a").unlink()`.
        let own_path = match &tokens[..at] {
            [
                ..,
                Token::Name("Path" | "Pathname" | "new" | "File"),
                Token::Mark('('),
                Token::Text(_),
                Token::Mark(')'),
                Token::Mark('.'),
            ] => Some(&tokens[at - 3..at - 2]),
            _ => None,
        };
        let is_call = match rest {
            [Token::Name("as"), Token::Name(alias), ..] if is_tree && aliases.len() < 256 => {
                aliases = format!("{aliases} {alias}");
                false
            }
            [Token::Mark('(') | Token::Text(_), ..] | [Token::Mark('!'), Token::Mark('('), ..] => {
                true
            }
            // Ruby and Perl need no parentheses.
            [Token::Name(_) | Token::Mark('$'), ..] => language.has_backticks && name != "rm",
            _ => own_path.is_some(),
        };
        if !is_call {
            continue;
        }
        let arguments = arguments_in(rest);
        let is_tree = is_tree || arguments.contains(&Token::Name("recursive"));
        let target = path_in(walker, own_path.unwrap_or(arguments));
        if is_tree && (is_inline || !target.is_unknown()) {
            walker.destroy(&target, true, Some(Concern::Delete));
        } else if is_file && target.is_unknown() {
            deletes_unknown_files = true;
        } else if is_file {
            // One file outside is left to the sandbox, like the rest of what a script does.
            walker.script_depth += 1;
            walker.destroy(&target, false, None);
            walker.script_depth -= 1;
        }
    }
    if deletes_unknown_files && is_inline {
        delete_listed(walker, tokens);
    }
}

/// Code that lists a folder elsewhere and deletes files by computed names is taken to delete those.
fn delete_listed(walker: &mut Walker<'_>, tokens: &[Token<'_>]) {
    let everything = if tokens.contains(&Token::Name("if")) {
        "?*"
    } else {
        "*"
    };
    for (at, token) in tokens.iter().enumerate() {
        if !matches!(token, Token::Name(name) if listed(LISTING, name)) {
            continue;
        }
        let given = path_in(walker, arguments_in(&tokens[at + 1..]));
        let is_elsewhere = |path: &str| path.starts_with(['/', '~']) || path.starts_with("..");
        let text = match receiver_in(&tokens[..at]) {
            Some(folder) if is_elsewhere(folder) => {
                format!(
                    "{}/**/{}",
                    from_home(walker, folder),
                    given.value().unwrap_or(everything)
                )
            }
            _ if given.is_unknown() || !is_elsewhere(&given.text) => continue,
            _ if given.text.contains('*') => given.text,
            _ => format!("{}/**/{everything}", given.text),
        };
        let found = Argument {
            text,
            certainty: Certainty::Pattern,
        };
        walker.destroy(&found, false, Some(Concern::Delete));
    }
}

fn from_home(walker: &Walker<'_>, path: &str) -> String {
    match path.strip_prefix('~') {
        Some(rest) => format!("{}{rest}", walker.machine.home().display()),
        None => path.into(),
    }
}

/// The path in a call's first argument, if it is one plain text or starts at the home folder.
fn path_in(walker: &Walker<'_>, arguments: &[Token<'_>]) -> Argument {
    let (mut depth, mut texts, mut is_built, mut is_home) = (0, Vec::new(), false, false);
    for token in arguments {
        match token {
            Token::Mark('(' | '[' | '{') => depth += 1,
            Token::Mark(')' | ']' | '}') => depth -= 1,
            Token::Mark(',') if depth == 0 => break,
            Token::Mark('+' | '%' | '/') | Token::Name("join" | "f" | "format") => is_built = true,
            Token::Name(name) if listed(HOMES, name) => is_home = true,
            Token::Text(text) if text == "HOME" || text == "~" => is_home = true,
            // What `require` loads is no part of the path.
            Token::Text(text) if listed("os path node:os node:path", text) && depth > 0 => {}
            Token::Text(text) => texts.push(text.as_str()),
            _ => {}
        }
    }
    let path = Argument::known;
    match texts.first() {
        None if is_home => path(from_home(walker, "~")),
        Some(_) if is_home => path(from_home(walker, &format!("~/{}", texts.join("/")))),
        Some(text) if !is_built && !text.contains("${") && !text.contains("#{") => {
            path(from_home(walker, text))
        }
        Some(text) if text.starts_with("/tmp/") => Argument {
            text: (*text).into(),
            certainty: Certainty::Unknown(5),
        },
        _ => Argument::unknown(),
    }
}
