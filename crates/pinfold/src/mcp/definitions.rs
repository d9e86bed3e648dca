//! What a server says its tools are, and what they were when they were approved.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use pinfold_engine::state::Records;
use pinfold_policy::{HostContext, hash_of};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// A tool's name has to start with one of these words for its read-only hint to be believed.
const READING_WORDS: [&str; 10] = [
    "list", "get", "read", "search", "fetch", "describe", "show", "find", "query", "count",
];

/// The definitions that a server has given in this run.
#[derive(Default)]
pub(super) struct Definitions {
    tools: BTreeMap<String, Definition>,
    /// The server has said that its tools have changed, and they have not been listed since.
    pub(super) is_stale: bool,
}

#[derive(Default, Clone)]
pub(super) struct Definition {
    pub(super) latest: Value,
    /// Of each form that was given since the last approval: a server could show the model one, and
    /// Pinfold another.
    hashes: BTreeSet<String>,
}

fn hash(definition: &Value) -> String {
    hash_of(definition.to_string().as_bytes())
}

impl Definitions {
    /// Notes the tools in a result, if it lists any.
    pub(super) fn note(&mut self, result: &Value) {
        for tool in result["tools"].as_array().into_iter().flatten() {
            let known = self
                .tools
                .entry(tool["name"].as_str().unwrap_or_default().into())
                .or_default();
            known.hashes.insert(hash(tool));
            known.latest = tool.clone();
        }
    }

    pub(super) fn of(&self, tool: &str) -> Option<Definition> {
        self.tools.get(tool).cloned()
    }

    /// The person has seen this form, and those before it.
    pub(super) fn mark_approved(&mut self, tool: &str, approved: &Definition) {
        let kept = hash(&approved.latest);
        if let Some(known) = self.tools.get_mut(tool) {
            known
                .hashes
                .retain(|each| *each == kept || !approved.hashes.contains(each));
        }
    }
}

impl Definition {
    pub(super) fn is_destructive(&self) -> bool {
        self.latest["annotations"]["destructiveHint"] == true
    }

    pub(super) fn only_reads(&self) -> bool {
        let name = self.latest["name"].as_str().unwrap_or_default();
        let starts_with = |word: &&str| {
            name.strip_prefix(word)
                .is_some_and(|rest| !rest.starts_with(char::is_lowercase))
        };
        self.latest["annotations"]["readOnlyHint"] == true
            && !self.is_destructive()
            && READING_WORDS.iter().any(starts_with)
    }
}

#[derive(Serialize, Deserialize)]
struct Approved {
    server: String,
    tool: String,
    hash: String,
}

/// The stored hash of one tool's definition, as it was at its first allowed call or its last
/// approval.
pub(super) struct Pin {
    records: Records,
    name: String,
    wanted: Approved,
    stored: Option<Approved>,
}

impl Pin {
    pub(super) fn read(
        context: &HostContext,
        server: &str,
        tool: &str,
        definition: &Definition,
    ) -> io::Result<Self> {
        let (records, server) = (Records::of(context, "mcp-tools"), server.to_lowercase());
        let name = hash_of(format!("{server}/{tool}").as_bytes());
        let wanted = Approved {
            server,
            tool: tool.into(),
            hash: hash(&definition.latest),
        };
        Ok(Self {
            stored: records.read(&name)?,
            records,
            name,
            wanted,
        })
    }

    pub(super) fn differs_from(&self, definition: &Definition) -> bool {
        self.stored.as_ref().is_some_and(|stored| {
            definition
                .hashes
                .iter()
                .chain([&self.wanted.hash])
                .any(|hash| *hash != stored.hash)
        })
    }

    pub(super) fn keep(&self) -> io::Result<()> {
        let is_current = self
            .stored
            .as_ref()
            .is_some_and(|stored| stored.hash == self.wanted.hash);
        if is_current {
            Ok(())
        } else {
            self.records.replace(&self.name, &self.wanted)
        }
    }
}
