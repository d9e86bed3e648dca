//! Files that hold both settings and state, such as `~/.claude.json`. The client changes a copy, and
//! nothing of that reaches the person's file. What is plainly state is kept for its next confined
//! run, so that it does not ask the same things again.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::PathBuf;

use pinfold_engine::state::Records;
use pinfold_policy::HostContext;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::document::Document;
use super::error::RingError;
use super::folders::{Mirror, open_plain, write_new};
use crate::clients::settings;

/// A key with one of these in its name may make a client run something, or send its login elsewhere.
const RISKY_WORDS: &str = "mcp hook env command helper notify plugin provider url proxy shell exec sandbox approval permission \
    allowed feature path dir file agent skill";
const MAX_DEPTH: usize = 8;
/// A file is read back up to this size.
const MAX_SIZE: u64 = 64 << 20;

/// The changes to each file, by its name. These names are a stored format.
#[derive(Default, Serialize, Deserialize)]
struct Kept {
    files: BTreeMap<String, Vec<Change>>,
}

#[derive(Serialize, Deserialize)]
struct Change {
    keys: Vec<String>,
    /// What the person's file had there. The change lapses when that does.
    old: Value,
    new: Value,
}

fn is_risky(key: &str) -> bool {
    let key = key.to_lowercase();
    !key.contains('/')
        && RISKY_WORDS
            .split_whitespace()
            .any(|word| key.contains(word))
}

fn changes(old: &Value, new: &Value) -> Vec<Change> {
    let (mut found, mut pending) = (Vec::new(), vec![(Vec::new(), old, new)]);
    while let Some((keys, old, new)) = pending.pop() {
        match new.as_object() {
            _ if old == new || keys.len() > MAX_DEPTH => {}
            Some(members) => {
                for (key, value) in members.iter().filter(|(key, _)| !is_risky(key)) {
                    pending.push((
                        [&keys[..], std::slice::from_ref(key)].concat(),
                        &old[key],
                        value,
                    ));
                }
            }
            None if keys.is_empty() => {}
            None => found.push(Change {
                keys,
                old: old.clone(),
                new: new.clone(),
            }),
        }
    }
    found
}

fn apply(changes: &[Change], document: &mut Document) {
    let own = document.value();
    for Change { keys, old, new } in changes {
        if value_at(&own, keys) == old {
            document.set(keys, new);
        }
    }
}

fn value_at<'a>(top: &'a Value, keys: &[String]) -> &'a Value {
    keys.iter().fold(top, |value, key| &value[key])
}

/// The copies that one run has.
#[derive(Default)]
pub(super) struct MixedFiles(Vec<MixedFile>);

struct MixedFile {
    name: &'static str,
    copy: PathBuf,
    /// What the person's file holds.
    own: Value,
    /// What the copy held when the client started.
    at_start: Value,
}

impl MixedFiles {
    /// Adds what earlier runs have kept to the copies.
    pub(super) fn restore(
        client: &str,
        mirrors: &[Mirror],
        context: &HostContext,
    ) -> Result<Self, RingError> {
        let kept: Kept = Records::of(context, "clients")
            .read(&format!("{client}.json"))?
            .unwrap_or_default();
        let mut files = Vec::new();
        for mirror in mirrors {
            for name in mirror.table.mixed.split_whitespace() {
                let copy = mirror.own.join(name);
                let mut document = Document::read(&copy);
                let own = document.value();
                if let Some(changes) = kept.files.get(name).filter(|changes| !changes.is_empty()) {
                    apply(changes, &mut document);
                    write_new(&copy, document.text.as_bytes())?;
                }
                files.push(MixedFile {
                    name,
                    copy,
                    own,
                    at_start: document.value(),
                });
            }
        }
        Ok(Self(files))
    }

    /// Stores what this run has changed, beside what other runs have stored meanwhile.
    pub(super) fn keep(&self, client: &str, context: &HostContext) -> Result<(), RingError> {
        if self.0.is_empty() {
            return Ok(());
        }
        let (records, record) = (Records::of(context, "clients"), format!("{client}.json"));
        let lock = records.open("lock")?;
        lock.lock()?;
        let mut kept: Kept = records.read(&record)?.unwrap_or_default();
        for MixedFile {
            name,
            copy,
            own,
            at_start,
        } in &self.0
        {
            let text =
                open_plain(copy).and_then(|file| std::io::read_to_string(file.take(MAX_SIZE)).ok());
            let new = settings::parse(&text.unwrap_or_default(), name.ends_with(".toml"));
            let is_ours =
                |change: &Change| value_at(at_start, &change.keys) != value_at(&new, &change.keys);
            let list = kept.files.entry((*name).into()).or_default();
            list.retain(|change| !is_ours(change));
            list.extend(changes(own, &new).into_iter().filter(is_ours));
        }
        Ok(records.replace(&record, &kept)?)
    }
}
