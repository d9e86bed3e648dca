//! Files that hold both settings and state, such as `~/.claude.json`. The client changes a copy, and
//! nothing of that reaches the person's file. What is plainly state is kept for its next confined
//! run, so that it does not ask the same things again.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::document::Document;

/// A key with one of these in its name may make a client run something, or send its login elsewhere.
const RISKY_WORDS: &str = "mcp hook env command helper notify plugin provider url proxy shell exec sandbox approval permission \
    allowed feature path dir file agent skill";
const MAX_DEPTH: usize = 8;

/// The changes to each file, by its name. These names are a stored format.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Kept {
    pub(super) files: BTreeMap<String, Vec<Change>>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Change {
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

pub(super) fn changes(old: &Value, new: &Value) -> Vec<Change> {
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

pub(super) fn apply(changes: &[Change], document: &mut Document) {
    let own = document.value();
    for Change { keys, old, new } in changes {
        if keys.iter().fold(&own, |value, key| &value[key]) == old {
            document.set(keys, new);
        }
    }
}
