//! Finds statements that load, but cannot match what they plainly aim at. Most are written in
//! another tool's syntax.

use crate::files::{Entry, Role};
use crate::glob::Segment;
use crate::note::{Note, NoteId};
use crate::origin::Stated;
use crate::platform::Platform;
use crate::policy::Policy;
use crate::rule::{Kind, Rule, Subject};
use crate::ruling::Verdict;

/// A note's id, and its text after the statement.
type Mistake = (NoteId, &'static str);

/// A note, with file and line, for each such statement.
pub fn mistakes(policy: &Policy) -> Vec<Note> {
    let stated = policy
        .files
        .entries()
        .iter()
        .filter(|entry| !entry.origin.source.is_automatic());
    let paths = stated.map(|entry| (&entry.origin, in_path(policy, entry)));
    let calls = policy.rules().map(|rule| (&rule.origin, in_call(rule)));
    let variables = policy
        .layers
        .iter()
        .flat_map(|layer| layer.pass_variables.iter().chain(&layer.remove_variables));
    let variables =
        variables.map(|variable| (&variable.origin, in_variable(&variable.origin.text)));
    let mut notes = Vec::new();
    for (origin, mistake) in paths.chain(calls).chain(variables) {
        if let Some((id, text)) = mistake {
            notes.push(origin.note(id, text));
        }
    }
    notes.sort();
    notes.dedup();
    notes
}

/// What stands between a rule's parentheses. A place has none.
fn argument(text: &str) -> &str {
    match text.strip_suffix(')').and_then(|text| text.split_once('(')) {
        Some((_, argument)) => argument.trim(),
        None => text,
    }
}

fn between(text: &str, open: char, close: char) -> impl Iterator<Item = &str> {
    text.split(open)
        .skip(1)
        .filter_map(move |rest| Some(rest.split_once(close)?.0))
}

/// A choice or a class of other tools' globs. `[id]` is neither: web frameworks name folders so.
fn in_glob(text: &str) -> Option<Mistake> {
    let is_range = |class: &str| {
        class.starts_with(['!', '^'])
            || ["0-9", "a-z", "A-Z"]
                .iter()
                .any(|each| class.contains(each))
    };
    if between(text, '{', '}').any(|choices| choices.contains(',')) {
        Some((
            NoteId::NeverMatches,
            "matches only a name with those very braces: write one rule for each choice.",
        ))
    } else if text.contains("*.[") || between(text, '[', ']').any(is_range) {
        Some((
            NoteId::NeverMatches,
            "matches only a name with those very brackets: use `?`, or one rule for each choice.",
        ))
    } else {
        None
    }
}

fn in_path(policy: &Policy, entry: &Entry) -> Option<Mistake> {
    if matches!(entry.role, Role::Approved(_) | Role::CeilingList(_)) {
        return None;
    }
    let text = argument(&entry.origin.text);
    let restricts = matches!(entry.role, Role::Deny(_) | Role::Ask(_));
    let is_meant_in_project = || {
        let Some(first) = text
            .strip_prefix('/')
            .and_then(|rest| rest.split('/').next())
        else {
            return false;
        };
        !std::path::Path::new("/").join(first).exists()
            && policy.context.project.join(first).exists()
    };
    let is_foreign = text.starts_with(['"', '\'', '!', '%', '^'])
        || text.ends_with(":*")
        || [", ", ",.", ",*", "|", "${"]
            .iter()
            .any(|mark| text.contains(mark))
        || (text.contains('\\') && Platform::HOST != Platform::Windows);
    if let Some(mistake) = in_glob(text) {
        Some(mistake)
    } else if is_foreign && (text.contains('*') || !entry.root.exists()) {
        Some((
            NoteId::NeverMatches,
            "is taken as one name, character for character, but for `*`, `**` and `?`: write one plain path.",
        ))
    } else if is_meant_in_project() {
        Some((
            NoteId::NeverMatches,
            "starts at the root of the file system: write `./` for the project.",
        ))
    } else if restricts && !entry.matches_anywhere && !text.contains('/') && text.contains('*') {
        Some((
            NoteId::TopOnly,
            "holds only at the top of the project: start it with `**/` for every folder, or with `./`.",
        ))
    } else if names_folder_alone(policy, entry, text) {
        Some((
            NoteId::FolderOnly,
            "covers the folder itself and nothing in it: add `/**`.",
        ))
    } else {
        None
    }
}

fn names_folder_alone(policy: &Policy, entry: &Entry, text: &str) -> bool {
    match entry.tail.last() {
        None => text.ends_with('/') || entry.root.is_dir(),
        Some(Segment::AnyDepth) => false,
        Some(_) => {
            text.ends_with('/')
                || policy
                    .context
                    .project
                    .join(text.trim_start_matches("**/"))
                    .is_dir()
        }
    }
}

fn in_call(
    Stated {
        value: rule,
        origin,
    }: &Stated<Rule>,
) -> Option<Mistake> {
    let Subject::Steps(steps) = &rule.subject else {
        return None;
    };
    let (text, restricts) = (argument(&origin.text), rule.verdict != Verdict::Allow);
    match rule.kind {
        Kind::Shell => in_command(text, steps),
        // The first three steps are the scheme, the host and the port.
        Kind::Url if restricts && (steps.len() == 3 || text.ends_with("/*")) => Some((
            NoteId::TopOnly,
            "holds only at that level of the site: end it with `/**` for every page beneath.",
        )),
        Kind::Url => in_glob(text),
        Kind::Mcp | Kind::Tool => in_name(
            rule.kind,
            if restricts {
                text.trim_end_matches(":*")
            } else {
                text
            },
        ),
        Kind::Read | Kind::Write => None,
    }
}

fn in_command(text: &str, steps: &[Segment]) -> Option<Mistake> {
    let has_plain_star = steps
        .iter()
        .any(|step| matches!(step, Segment::Literal(word) if word.contains(&b'*')));
    let has_inner_star = text.trim_end_matches('*').contains('*');
    let program = steps.first().map_or(&[][..], Segment::as_bytes);
    if text.contains([';', '|', '&', '`', '>', '<']) || text.contains("$(") || text.contains(", ") {
        Some((
            NoteId::NeverMatches,
            "never matches: a rule names one command, without operators.",
        ))
    } else if has_plain_star || has_inner_star {
        Some((
            NoteId::NeverMatches,
            "never matches: `*` is a wildcard only at the end of a deny or an ask, and any arguments may follow a rule's words.",
        ))
    } else if program.starts_with(b"^") || program.ends_with(b".*") || text.ends_with(" .*") {
        Some((
            NoteId::NeverMatches,
            "never matches: a rule is plain words, not a regular expression.",
        ))
    } else if program.contains(&b' ') && !program.contains(&b'/') {
        Some((
            NoteId::NeverMatches,
            "never matches: the quotes make one word of the command. Leave them out.",
        ))
    } else if text.ends_with(" :*")
        || program
            .strip_suffix(b":*")
            .unwrap_or(program)
            .contains(&b':')
            && cfg!(unix)
    {
        Some((
            NoteId::NeverMatches,
            "never matches: words have spaces between them, and `:*` follows the last one directly.",
        ))
    } else if program.contains(&b'=') {
        Some((
            NoteId::AsWritten,
            "misses the command without that variable, or with another: start the rule with the program.",
        ))
    } else if text.contains([' ', '\t'])
        && text
            .split_whitespace()
            .skip(1)
            .any(|word| word.starts_with(['~', '$']))
    {
        Some((
            NoteId::AsWritten,
            "misses the word once the shell has expanded it: write it out, or use a Read or Write rule.",
        ))
    } else {
        in_glob(text)
    }
}

fn in_name(kind: Kind, text: &str) -> Option<Mistake> {
    if text.starts_with("mcp__")
        || (kind == Kind::Mcp && !text.contains('/') && (text.contains(':') || text.contains("__")))
    {
        Some((
            NoteId::NeverMatches,
            "never matches: a server's tool is written Mcp(server/tool).",
        ))
    } else if text.contains([',', '|', '{', '[', '(', '"', '\'']) {
        Some((
            NoteId::NeverMatches,
            "never matches: a rule has one name, whose only wildcards are `*` and `?`.",
        ))
    } else {
        None
    }
}

fn in_variable(text: &str) -> Option<Mistake> {
    let is_foreign = text.contains(['$', '=', ',', ' ', '{', '[', '|']);
    is_foreign.then_some((
        NoteId::NeverMatches,
        "never matches: write one variable's bare name, whose only wildcards are `*` and `?`.",
    ))
}
