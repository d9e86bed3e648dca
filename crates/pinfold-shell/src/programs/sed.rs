//! sed, whose scripts can run commands and open files of their own.

use std::str::Chars;

use super::run::Run;
use crate::argument::{Argument, Certainty, Stream};
use crate::concern::Concern;
use crate::effects::{Role, Touch};
use crate::options::Options;
use crate::walk::Walker;

pub(super) fn run(walker: &mut Walker<'_>, run: Run<'_>) -> Stream {
    let options = Options::of(run.arguments, "-e -f -l --expression --file");
    let (script, files) = options.operands.split_at(
        usize::from(!options.has_exactly("-e -f --expression --file")).min(options.operands.len()),
    );
    let in_place = options.has("-i --in-place");
    // With BSD's `-i ''`, the script comes second.
    let (script, files) = match script {
        [suffix] if in_place && suffix.value() == Some("") => files.split_at(files.len().min(1)),
        _ => (script, files),
    };
    files.iter().for_each(|file| {
        walker.touch(
            file,
            if in_place { Touch::Write } else { Touch::Read },
            false,
        )
    });
    // It writes a new file beside each, and renames that.
    for file in files
        .iter()
        .filter(|file| in_place && file.certainty == Certainty::Known)
    {
        let folder = &file.text[..file.text.rfind('/').map_or(0, |slash| slash + 1)];
        walker.touch(
            &Argument {
                text: format!("{folder}sed??????"),
                certainty: Certainty::Pattern,
            },
            Touch::Write,
            false,
        );
    }
    let scripts: Vec<&Argument> = script
        .iter()
        .copied()
        .chain(options.values("-e --expression"))
        .collect();
    if !options.has("--sandbox") {
        let mut texts: Vec<String> = scripts.iter().map(|script| script.text.clone()).collect();
        texts.extend(walker.code_in(options.values("-f --file"), run.input));
        for file in options.values("-f --file") {
            texts.extend(walker.texts_of(&Stream::File(file.clone().into())));
        }
        let input = match files {
            [] => run.input.clone(),
            [file] => Stream::File((*file).clone().into()),
            _ => Stream::Unknown,
        };
        walk_script(walker, &texts.join("\n"), &input);
    }
    if options.has_only("-n -E -r -e -u -z --quiet --silent --expression --regexp-extended")
        && scripts.iter().all(|script| only_prints(&script.text))
    {
        walker.set_role(Role::Reader);
    }
    Stream::Unknown
}

/// Whether a sed script has nothing but addresses, `p`, `d`, `q`, and `s` with harmless flags.
fn only_prints(script: &str) -> bool {
    let mut characters = script.chars();
    let up_to = |characters: &mut std::str::Chars<'_>, end: char| {
        // Seds disagree on a delimiter inside brackets, so that is not taken.
        let (mut escaped, mut in_brackets) = (false, false);
        let found = characters.any(|next| {
            let is_plain = !std::mem::replace(&mut escaped, false);
            escaped = is_plain && next == '\\';
            in_brackets = if is_plain && matches!(next, '[' | ']') {
                next == '['
            } else {
                in_brackets
            };
            is_plain && next == end
        });
        found && !in_brackets
    };
    while let Some(character) = characters.next() {
        let is_fine = match character {
            '/' => up_to(&mut characters, '/'),
            's' => characters
                .next()
                .is_some_and(|end| up_to(&mut characters, end) && up_to(&mut characters, end)),
            _ => "0123456789,$~+!;{} \npdqgI=".contains(character),
        };
        if !is_fine {
            return false;
        }
    }
    true
}

/// Follows the commands `e`, `r` and `w`, and the flags `e` and `w` of `s`. `input` is what the
/// script works on.
fn walk_script(walker: &mut Walker<'_>, script: &str, input: &Stream) {
    let mut rest = script.chars();
    while let Some(command) = rest.next() {
        match command {
            '/' => drop(delimited(&mut rest, '/', true)),
            '\\' => {
                let end = rest.next().unwrap_or_default();
                delimited(&mut rest, end, true);
            }
            's' | 'y' => {
                let end = rest.next().unwrap_or_default();
                delimited(&mut rest, end, command == 's');
                let replacement = delimited(&mut rest, end, false);
                let after_flags = rest.as_str().trim_start_matches(|flag: char| {
                    flag.is_ascii_digit() || "gpiImMe ".contains(flag)
                });
                if rest.as_str()[..rest.as_str().len() - after_flags.len()].contains('e') {
                    // The whole line runs, with whatever the input has put in it.
                    walker.note(Concern::PipedCode);
                    super::code::run_line(walker, &replacement);
                }
                rest = after_flags.chars();
            }
            'a' | 'i' | 'c' => drop(delimited(&mut rest, '\n', false)),
            '#' => drop(rest.find(|next| *next == '\n')),
            ':' | 'b' | 't' | 'T' => drop(rest.find(|next| matches!(next, ';' | '\n'))),
            'e' | 'r' | 'R' | 'w' | 'W' => {
                let operand: String = rest.by_ref().take_while(|next| *next != '\n').collect();
                let operand = Argument::known(operand.trim());
                match command {
                    'e' if operand.text.is_empty() || operand.text.starts_with([';', '}']) => {
                        for text in walker.code_from(input) {
                            walker.run_shell_text(&Argument::known(text), &[], &Stream::Inherited);
                        }
                    }
                    'e' => drop(walker.run_shell_text(&operand, &[], &Stream::Inherited)),
                    'r' | 'R' => walker.touch(&operand, Touch::Read, false),
                    _ => walker.touch(&operand, Touch::Write, false),
                }
            }
            _ => {}
        }
    }
}

/// The text up to the next `end` that is neither escaped nor, in a regular expression, in brackets.
fn delimited(rest: &mut Chars<'_>, end: char, is_regex: bool) -> String {
    let mut text = String::new();
    while let Some(next) = rest.next() {
        match next {
            _ if next == end => break,
            '\\' => text.extend(rest.next()),
            '[' if is_regex => {
                // A `]` that comes first is a member.
                let members = rest.as_str().strip_prefix('^').unwrap_or(rest.as_str());
                *rest = members.strip_prefix(']').unwrap_or(members).chars();
                let mut in_class = false;
                while let Some(member) = rest.next() {
                    match member {
                        '[' if rest.as_str().starts_with(':') => in_class = true,
                        ']' if in_class => in_class = false,
                        ']' => break,
                        _ => {}
                    }
                }
            }
            _ => text.push(next),
        }
    }
    text
}
