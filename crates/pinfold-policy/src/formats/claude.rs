//! The `permissions` block of Claude Code's settings. Where a rule has no exact counterpart, a deny
//! or an ask is carried over wider, and an allow is left out.

use super::json::Node;
use crate::access::Rights;
use crate::error::PolicyError;
use crate::layer::Layer;
use crate::note::NoteId;
use crate::origin::Stated;
use crate::rule::{END_OF_COMMAND, Kind, Rule};
use crate::ruling::Verdict;

/// The Pinfold rules for one Claude Code rule, and how they differ from it.
type Translation = (Vec<String>, Option<&'static str>);

pub(super) fn read(root: &Node<'_>, layer: &mut Layer) -> Result<(), PolicyError> {
    let note_loss = |layer: &mut Layer, text: &str, node: &Node<'_>, cause: &str| {
        layer
            .notes
            .push(layer.origin(text, node.line()).note(NoteId::Ignored, cause));
    };
    if let Some(sandbox) = root.get("sandbox")? {
        note_loss(
            layer,
            "sandbox",
            &sandbox,
            "is left out: only `permissions` is read.",
        );
    }
    let mut lost_kinds = Vec::new();
    for (key, member) in root.require("permissions")?.members()? {
        let mark = match key {
            "allow" => "",
            "ask" => "?",
            "deny" => "!",
            "additionalDirectories" => {
                member.items()?.iter().try_for_each(|path| {
                    layer.add_place(path.text()?, Rights::BOTH, path.line())
                })?;
                continue;
            }
            _ => {
                note_loss(
                    layer,
                    &member.name,
                    &member,
                    "is left out: Pinfold has no such setting.",
                );
                continue;
            }
        };
        for item in member.items()? {
            let text = item.text()?;
            if mark == "!" && ["Bash", "Bash(*)"].contains(&text) {
                layer.shell_denied = Some(Stated {
                    value: (),
                    origin: layer.origin(text, item.line()),
                });
                continue;
            }
            let (rules, difference) = translate(text, !mark.is_empty());
            if !mark.is_empty()
                && (rules.is_empty() || rules.iter().any(|rule| Rule::parse(rule).is_err()))
            {
                lost_kinds.push(kind_of(text));
            }
            match rules.iter().find_map(|rule| Rule::parse(rule).err()) {
                Some(cause) => note_loss(
                    layer,
                    text,
                    &item,
                    &format!("is left out of `{key}`: {cause}."),
                ),
                None => rules
                    .iter()
                    .try_for_each(|rule| layer.add_rule(&format!("{mark}{rule}"), item.line()))?,
            }
            if let Some(difference) = difference {
                note_loss(layer, text, &item, &format!("in `{key}` {difference}"));
            }
        }
    }
    let lost_its_limit = |rule: &mut Stated<Rule>| {
        rule.value.verdict == Verdict::Allow && lost_kinds.contains(&rule.value.kind)
    };
    let dropped = layer.rules.extract_if(.., lost_its_limit);
    layer.notes.extend(dropped.map(|rule| {
        rule.origin.note(
            NoteId::Ignored,
            "is left out, because a rule that limited it is.",
        )
    }));
    Ok(())
}

/// The Pinfold rules for one of Claude Code's denies on paths. Empty for any other kind of rule.
pub fn claude_path_denies(text: &str) -> Vec<String> {
    let is_on_paths = matches!(kind_of(text), Kind::Read | Kind::Write) && text.contains('(');
    let rules = if is_on_paths {
        translate(text.trim(), true).0
    } else {
        Vec::new()
    };
    rules
        .iter()
        .map(|rule| format!("!{rule}"))
        .filter(|rule| Rule::parse(rule).is_ok())
        .collect()
}

/// The kind that a Claude Code rule becomes.
fn kind_of(text: &str) -> Kind {
    match text.split('(').next().unwrap_or_default().trim() {
        "Bash" => Kind::Shell,
        "Read" | "Grep" | "Glob" | "LS" => Kind::Read,
        "Edit" | "Write" | "MultiEdit" | "NotebookEdit" => Kind::Write,
        "WebFetch" => Kind::Url,
        name if name.starts_with("mcp__") => Kind::Mcp,
        _ => Kind::Tool,
    }
}

fn translate(text: &str, restricts: bool) -> Translation {
    let (tool, argument) = match text.strip_suffix(')').and_then(|text| text.split_once('(')) {
        Some((tool, argument)) => (tool.trim(), Some(argument.trim())),
        None => (text, None),
    };
    match (kind_of(tool), argument) {
        (Kind::Shell, argument) => command(argument.unwrap_or("*"), restricts),
        (kind @ (Kind::Read | Kind::Write), argument) => path(kind.name(), argument, restricts),
        (Kind::Url, argument) => {
            match argument.map_or(Some("*"), |argument| argument.strip_prefix("domain:")) {
                Some(host) => {
                    let port = if restricts { ":*" } else { "" };
                    (
                        ["https", "http"]
                            .map(|scheme| format!("Url({scheme}://{host}{port}/**)"))
                            .into(),
                        None,
                    )
                }
                None => (
                    Vec::new(),
                    Some("is left out: only `domain:` is understood."),
                ),
            }
        }
        (_, None) => match tool.strip_prefix("mcp__") {
            Some(name) => (vec![format!("Mcp({})", name.replacen("__", "/", 1))], None),
            None => (vec![format!("Tool({tool})")], None),
        },
        (_, Some(_)) if restricts => (
            vec![format!("Tool({tool})")],
            Some("now covers every use of the tool."),
        ),
        (_, Some(_)) => (
            Vec::new(),
            Some("is left out: a Tool rule cannot look at arguments."),
        ),
    }
}

fn command(pattern: &str, restricts: bool) -> Translation {
    let prefix = pattern
        .strip_suffix(":*")
        .or_else(|| pattern.strip_suffix(" *"));
    let words = prefix.unwrap_or(pattern);
    let plain: Vec<&str> = words
        .split_whitespace()
        .take_while(|word| !word.contains(['*', ';', '|', '&', '`', '>', '<', '$']))
        .collect();
    if plain.len() == words.split_whitespace().count() {
        let end = if prefix.is_some() {
            String::new()
        } else {
            format!(" {END_OF_COMMAND}")
        };
        (vec![format!("Shell({words}{end})")], None)
    } else if restricts && !plain.is_empty() {
        (
            vec![format!("Shell({})", plain.join(" "))],
            Some("now covers every command that starts with its plain words."),
        )
    } else {
        (
            Vec::new(),
            Some("is left out: a Shell rule is the plain leading words of one command."),
        )
    }
}

/// Claude Code's paths follow gitignore: a bare name matches at any depth, and a folder covers what
/// it holds.
fn path(kind: &str, pattern: Option<&str>, restricts: bool) -> Translation {
    let pattern = pattern.unwrap_or(if restricts { "//**" } else { "./**" });
    let widened = without_classes(pattern);
    if pattern.starts_with('!') || (widened != pattern && !restricts) {
        return (
            Vec::new(),
            Some("is left out: the only wildcards are *, ** and ?."),
        );
    }
    let name = widened.trim_end_matches('/');
    let anchored = match (name.strip_prefix("//"), name.strip_prefix('/')) {
        (Some(absolute), _) => format!("/{absolute}"),
        (None, Some(in_project)) => format!("./{in_project}"),
        _ if !name.contains('/') && !["~", ".", "**"].contains(&name) => format!("**/{name}"),
        _ => name.to_owned(),
    };
    let covers_subtree = anchored.ends_with("**") || (!restricts && anchored.ends_with('*'));
    (
        vec![format!(
            "{kind}({anchored}{})",
            if covers_subtree { "" } else { "/**" }
        )],
        (widened != pattern).then_some("now has a wildcard for each [class], {choice} and escape."),
    )
}

/// `pattern` with a wildcard for each `[class]`, `{choice}` and escape. A choice that holds a `/`
/// turns the rest of the pattern into `**`.
fn without_classes(pattern: &str) -> String {
    let mut widened = String::new();
    let mut characters = pattern.chars();
    while let Some(character) = characters.next() {
        match character {
            '[' if characters.as_str().contains(']') => {
                widened.extend(characters.find(|&next| next == ']').map(|_| '?'))
            }
            '\\' => widened.extend(characters.next().map(|_| '?')),
            '{' if characters
                .as_str()
                .split('}')
                .next()
                .is_some_and(|choices| choices.contains('/')) =>
            {
                return format!("{}**", widened.trim_end_matches('*'));
            }
            '{' => {
                if characters.any(|next| next == '}') && !widened.ends_with('*') {
                    widened.push('*');
                }
            }
            '*' if widened.ends_with('*') && !pattern.contains("**") => {}
            plain => widened.push(plain),
        }
    }
    widened
}
