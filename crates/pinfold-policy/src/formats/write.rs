//! Writing the TOML format: a whole converted policy, or one change in the user's own text.

use std::path::Path;

use toml_edit::{Array, DocumentMut, Item, RawString, Value, table, value};

use super::format::{Format, without_bom};
use super::native::VERSION;
use super::{claude, format, json};
use crate::access::Rights;
use crate::error::PolicyError;
use crate::glob::Segment;
use crate::layer::Layer;
use crate::note::Note;
use crate::origin::{Source, Stated};
use crate::profile::Profile;
use crate::rule::Rule;

const RULES: &str = "rules";

/// A policy in any format that can be read, as TOML, with what could not be carried over.
pub fn import(file: &Path, text: &str) -> Result<(String, Vec<Note>), PolicyError> {
    let source = Source::User(file.into());
    let is_claude = |root: &json::Node<'_>| {
        Ok(root
            .get("permissions")?
            .is_some_and(|block| format::is_claude(&block)))
    };
    let layer = match Format::of(file) {
        Format::Toml => {
            return Format::Toml
                .parse(text, source)
                .map(|_| (text.to_owned(), Vec::new()));
        }
        Format::Json if json::with_root(without_bom(text), is_claude).unwrap_or(false) => {
            let mut layer = Layer::new(source);
            json::with_root(without_bom(text), |root| claude::read(root, &mut layer))
                .map_err(|error| error.in_file(Some(file)))?;
            layer
        }
        format => format.parse(text, source)?,
    };
    Ok((to_toml(&layer), layer.notes))
}

fn list(texts: impl IntoIterator<Item = String>) -> Item {
    let mut array = Array::new();
    for text in texts {
        array.push_formatted(Value::from(text).decorated("\n    ", ""));
    }
    array.set_trailing_comma(true);
    array.set_trailing("\n");
    value(array)
}

fn texts<'a, T: 'a>(stated: impl IntoIterator<Item = &'a Stated<T>>) -> Vec<String> {
    stated
        .into_iter()
        .map(|each| each.origin.text.clone())
        .collect()
}

fn to_toml(layer: &Layer) -> String {
    let mut document = DocumentMut::new();
    document["version"] = value(VERSION);
    if layer.default_profile != Profile::Standard {
        document["profile"] = value(layer.default_profile.name());
    }
    let (subtrees, items): (Vec<_>, Vec<_>) = layer
        .denied
        .iter()
        .partition(|denied| denied.value.tail.last() == Some(&Segment::AnyDepth));
    let mut rules = texts(&layer.rules);
    rules.extend(
        texts(items)
            .iter()
            .flat_map(|path| [format!("!Read({path})"), format!("!Write({path})")]),
    );
    if !rules.is_empty() {
        document["rules"] = list(rules);
    }
    let mut set = |key: &str, item: Item| {
        if let Some(slot) = slot(&mut document, key) {
            *slot = item;
        }
    };
    for (key, entries) in layer
        .written_lists()
        .into_iter()
        .filter(|(key, _)| *key != RULES)
    {
        let entries = if key == "filesystem.deny" {
            texts(subtrees.iter().copied())
        } else {
            entries
        };
        if !entries.is_empty() {
            set(key, list(entries));
        }
    }
    for Stated {
        value: (setting, chosen),
        ..
    } in &layer.settings
    {
        set(setting.name(), value(switch(chosen.name())));
    }
    if layer.shell_denied.is_some() {
        set("shell.deny", value(true));
    }
    document.to_string()
}

/// The text of `file` with one more rule, and its comments, line ends and byte order mark as they
/// were. `None` if it has that rule already.
pub fn with_rule(
    file: &Path,
    old: Option<&str>,
    rule: &str,
) -> Result<Option<String>, PolicyError> {
    let format = Format::of(file);
    if let Some(old) = old {
        let wanted = Rule::parse(rule).map_err(PolicyError::new)?;
        if format
            .parse(old, Source::User(file.into()))?
            .rules
            .iter()
            .any(|known| known.value == wanted)
        {
            return Ok(None);
        }
    }
    format
        .with_entry(old, RULES, rule)
        .map(Some)
        .map_err(|error| error.in_file(Some(file)))
}

impl Layer {
    /// The entries of each list, under its key in the TOML format.
    pub fn written_lists(&self) -> [(&'static str, Vec<String>); 12] {
        let places = |rights| texts(self.places.iter().filter(|place| place.value.1 == rights));
        [
            (RULES, texts(&self.rules)),
            ("filesystem.read_write", places(Rights::BOTH)),
            ("filesystem.read_only", places(Rights::READ)),
            ("filesystem.write_only", places(Rights::WRITE)),
            ("filesystem.deny", texts(&self.denied)),
            ("network.allow", texts(self.network.allow.iter().flatten())),
            ("network.deny", texts(&self.network.deny)),
            (
                "network.publish",
                texts(self.network.publish.iter().flatten()),
            ),
            (
                "network.unix_sockets",
                texts(self.network.unix_sockets.iter().flatten()),
            ),
            ("shell.trusted", texts(self.trusted.iter().flatten())),
            ("environment.pass", texts(&self.pass_variables)),
            ("environment.remove", texts(&self.remove_variables)),
        ]
    }
}

/// Changes to a policy's text, which keep its comments, line ends and byte order mark. `old` is
/// `None` for a new file. The result is not validated.
impl Format {
    /// The text with `entry` at the end of the list `key`.
    pub fn with_entry(
        self,
        old: Option<&str>,
        key: &str,
        entry: &str,
    ) -> Result<String, PolicyError> {
        if self == Self::RuleList && key == RULES {
            return keeping_bom_and_crlf(old.unwrap_or_default(), |body| {
                Ok(format!(
                    "{body}{}{entry}\n",
                    if body.is_empty() || body.ends_with('\n') {
                        ""
                    } else {
                        "\n"
                    }
                ))
            });
        }
        let new = match entry.parse::<i64>() {
            Ok(port) if key == "network.publish" => Value::from(port),
            _ => Value::from(entry),
        };
        self.changed(old, key, |item| {
            append(item.or_insert(list([])).as_array_mut()?, new);
            Some(())
        })
    }

    /// The text without `entry` in the list `key`.
    pub fn without_entry(
        self,
        old: Option<&str>,
        key: &str,
        entry: &str,
    ) -> Result<String, PolicyError> {
        let is_it = |each: &Value| {
            each.as_str().map(str::trim) == Some(entry)
                || each
                    .as_integer()
                    .is_some_and(|port| entry.parse() == Ok(port))
        };
        self.changed(old, key, |item| {
            let entries = item.as_array_mut()?;
            let index = entries.iter().position(is_it)?;
            remove(entries, index);
            Some(())
        })
    }

    /// The text with the switch `key` set to the value of that name.
    pub fn with_switch(
        self,
        old: Option<&str>,
        key: &str,
        name: &str,
    ) -> Result<String, PolicyError> {
        self.changed(old, key, |item| {
            let mut new = match name.trim().parse::<i64>() {
                Ok(count) if key == crate::Amount::Processes.name() => count.into(),
                _ => switch(name),
            };
            if let Some(old) = item.as_value() {
                *new.decor_mut() = old.decor().clone();
            }
            *item = Item::Value(new);
            Some(())
        })
    }

    fn changed(
        self,
        old: Option<&str>,
        key: &str,
        change: impl FnOnce(&mut Item) -> Option<()>,
    ) -> Result<String, PolicyError> {
        if self != Self::Toml {
            let cause = format!(
                "this format has no {key} to change: convert it with `pinfold policy import`"
            );
            return Err(PolicyError::new(cause));
        }
        keeping_bom_and_crlf(old.unwrap_or(&format!("version = {VERSION}\n")), |body| {
            let mut document: DocumentMut = body
                .parse()
                .map_err(|error: toml_edit::TomlError| PolicyError::new(error.message()))?;
            slot(&mut document, key).and_then(change).ok_or_else(|| {
                PolicyError::new(format_args!("`{key}` cannot be changed in this way"))
            })?;
            Ok(document.to_string())
        })
    }
}

fn switch(name: &str) -> Value {
    name.parse::<bool>()
        .map_or_else(|_| name.into(), Value::from)
}

/// Where the value of `key` goes. `None` if its table is something else.
fn slot<'a>(document: &'a mut DocumentMut, key: &str) -> Option<&'a mut Item> {
    match key.split_once('.') {
        Some((name, key)) => document.entry(name).or_insert_with(table).get_mut(key),
        None => document.as_item_mut().get_mut(key),
    }
}

fn keeping_bom_and_crlf(
    old: &str,
    change: impl FnOnce(&str) -> Result<String, PolicyError>,
) -> Result<String, PolicyError> {
    let new = change(&without_bom(old).replace("\r\n", "\n"))?;
    let mark = &old[..old.len() - without_bom(old).len()];
    Ok(format!(
        "{mark}{}",
        if old.contains("\r\n") {
            new.replace('\n', "\r\n")
        } else {
            new
        }
    ))
}

/// The comment at the end of an entry's line is stored with whatever follows it. Only that comment
/// goes with the entry.
fn remove(entries: &mut Array, index: usize) {
    let prefix = |entry: &Value| {
        entry
            .decor()
            .prefix()
            .and_then(RawString::as_str)
            .unwrap_or_default()
            .to_owned()
    };
    let before = prefix(&entries.remove(index));
    let after = entries.get(index).map_or_else(
        || entries.trailing().as_str().unwrap_or_default().to_owned(),
        prefix,
    );
    let joined = match (before.rsplit_once('\n'), after.split_once('\n')) {
        (Some((above, _)), Some((_, below))) => format!("{above}\n{below}"),
        (None, _) if after.contains('\n') || index == entries.len() => after,
        _ => before,
    };
    match entries.get_mut(index) {
        Some(next) => next.decor_mut().set_prefix(joined),
        None => entries.set_trailing(joined),
    }
}

fn append(entries: &mut Array, entry: Value) {
    // What follows the last entry, such as its comment, has to stay on that entry's line.
    let mut after_last = entries.trailing().as_str().unwrap_or_default().to_owned();
    let (has_comma, mut indent) = (entries.trailing_comma(), "    ".to_owned());
    if let Some(last) = entries.iter_mut().last().map(Value::decor_mut) {
        let before = last
            .prefix()
            .and_then(|prefix| prefix.as_str()?.rsplit_once('\n'));
        indent = before.map_or(indent, |(_, indent)| indent.to_owned());
        if !has_comma {
            after_last.insert_str(
                0,
                last.suffix()
                    .and_then(|suffix| suffix.as_str())
                    .unwrap_or_default(),
            );
            last.set_suffix("");
        }
    }
    match after_last.rsplit_once('\n') {
        Some((comments, closing_indent)) => {
            entries.push_formatted(entry.decorated(format!("{comments}\n{indent}"), ""));
            entries.set_trailing(format!("\n{closing_indent}"));
            entries.set_trailing_comma(true);
        }
        None => entries.push(entry),
    }
}
