//! The digest of a policy: the hash of one sorted line for each statement.
//!
//! Digests are stored in ledgers and approvals, so the text of these lines is a fixed format and
//! must not change.

use crate::access::Rights;
use crate::declared::{Classifier, Operation};
use crate::digest::hash_of;
use crate::layer::Layer;
use crate::origin::Stated;
use crate::profile::Profile;

pub(crate) fn policy_digest(layers: &[Layer], profiles: &[Profile]) -> String {
    let mut lines: Vec<String> = profiles
        .iter()
        .map(|profile| profile.name().to_owned())
        .collect();
    for layer in layers {
        lines.extend(
            statements(layer)
                .iter()
                .map(|statement| format!("{} {statement}", layer.source.kind())),
        );
    }
    lines.sort_unstable();
    hash_of(lines.join("\n").as_bytes())
}

fn statements(layer: &Layer) -> Vec<String> {
    let mut lines = Vec::new();
    add_each(&mut lines, "rule", &layer.rules);
    add_each(&mut lines, "deny", &layer.denied);
    add_each(&mut lines, "set", &layer.settings);
    add_each(&mut lines, "set", &layer.amounts);
    add_each(&mut lines, "pass", &layer.pass_variables);
    add_each(&mut lines, "remove", &layer.remove_variables);
    add_each(&mut lines, "no host", &layer.network.deny);
    add_list(&mut lines, "hosts", "host", &layer.network.allow);
    add_list(&mut lines, "ports", "port", &layer.network.publish);
    add_list(&mut lines, "sockets", "socket", &layer.network.unix_sockets);
    add_list(&mut lines, "trusted", "trust", &layer.trusted);
    add_list(
        &mut lines,
        "protected",
        "protect",
        &layer.protected_branches,
    );
    add_list(&mut lines, "notifier", "notify", &layer.notify);
    for Stated { value, origin } in &layer.agents {
        lines.push(format!(
            "agent {} {}",
            origin.text,
            serde_json::json!(value)
        ));
    }
    if let Some(credentials) = &layer.credentials {
        lines.push("credentials".into());
        lines.extend(
            credentials
                .iter()
                .map(|each| format!("credential {} {}", each.origin.text, each.value.statement())),
        );
    }
    lines.extend(layer.classifier.iter().map(|each| classifier(&each.value)));
    lines.extend(
        layer
            .operations
            .iter()
            .map(|each| format!("{} {}", each.origin.text, operation(&each.value))),
    );
    lines.extend(
        layer
            .places
            .iter()
            .map(|place| format!("{} {}", rights(&place.value.1), place.origin.text)),
    );
    lines.extend(layer.lists.iter().map(rights));
    if layer.shell_denied.is_some() {
        lines.push("no shell".into());
    }
    lines
}

fn add_each<T>(lines: &mut Vec<String>, label: &str, stated: &[Stated<T>]) {
    lines.extend(
        stated
            .iter()
            .map(|each| format!("{label} {}", each.origin.text)),
    );
}

/// The list gets a line of its own, because an empty list and a missing one mean different things.
fn add_list<T>(lines: &mut Vec<String>, name: &str, label: &str, list: &Option<Vec<Stated<T>>>) {
    if let Some(list) = list {
        lines.push(name.into());
        add_each(lines, label, list);
    }
}

fn rights(Rights { read, write }: &Rights) -> String {
    format!("Rights {{ read: {read}, write: {write} }}")
}

fn classifier(
    Classifier {
        url,
        model,
        deny_threshold,
        timeout,
    }: &Classifier,
) -> String {
    let threshold = match *deny_threshold {
        whole if whole.fract() == 0.0 => format!("{whole:.1}"),
        tiny if tiny < 1e-4 => format!("{tiny:e}"),
        other => other.to_string(),
    };
    let (url, model) = (quoted(url), quoted(model));
    format!(
        "Classifier {{ url: {url}, model: {model}, deny_threshold: {threshold}, timeout: {timeout} }}"
    )
}

fn operation(
    Operation {
        description,
        command,
        choices,
        timeout,
    }: &Operation,
) -> String {
    let list = |texts: &[String]| {
        format!(
            "[{}]",
            texts
                .iter()
                .map(|text| quoted(text))
                .collect::<Vec<_>>()
                .join(", ")
        )
    };
    let choices: Vec<_> = choices
        .iter()
        .map(|(name, values)| format!("{}: {}", quoted(name), list(values)))
        .collect();
    let (description, command, choices) = (quoted(description), list(command), choices.join(", "));
    let timeout = timeout.map_or("None".into(), |seconds| format!("Some({seconds})"));
    format!(
        "Operation {{ description: {description}, command: {command}, choices: {{{choices}}}, timeout: {timeout} }}"
    )
}

/// In double quotes, with Rust's escapes. An apostrophe stays as it is.
fn quoted(text: &str) -> String {
    let parts: Vec<String> = text
        .split('\'')
        .map(|part| part.chars().flat_map(char::escape_debug).collect())
        .collect();
    format!("\"{}\"", parts.join("'"))
}
