//! A client's MCP servers. Each local one is replaced by a command that has the supervisor start
//! it in an inner ring.

use std::collections::BTreeMap;
use std::path::Path;

use pinfold_policy::{Address, HostContext, HostPattern};
use regex::bytes::{Captures, Regex};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::document::Document;
use crate::Policy;
use crate::clients::settings;

const TABLES: [&str; 3] = ["mcpServers", "mcp_servers", "mcp"];

#[derive(Serialize, Deserialize)]
pub(super) struct Server {
    /// What follows `pinfold mcp`, up to the `--`.
    pub(super) arguments: Vec<String>,
    /// Empty for `mcp serve`.
    pub(super) command: Vec<String>,
    pub(super) variables: BTreeMap<String, String>,
    pub(super) folder: Option<String>,
}

pub(super) struct Servers<'a> {
    policy: &'a Policy,
    program: &'a str,
    pub(super) local: Vec<Server>,
    /// Those of the remote servers in the person's own settings.
    pub(super) hosts: Vec<String>,
}

/// An address as an entry of `network.allow`.
pub(super) fn host_of(address: &str) -> Option<String> {
    let (host, port) = Address::parse(address).ok()?.endpoint()?;
    Some(HostPattern::exact(&host, port).to_string())
}

impl<'a> Servers<'a> {
    pub(super) fn new(policy: &'a Policy, program: &'a str) -> Self {
        Self {
            policy,
            program,
            local: Vec::new(),
            hosts: Vec::new(),
        }
    }

    fn context(&self) -> &HostContext {
        &self.policy.composed().context
    }

    /// Tells whether the document has changed. `is_own`: the person has written it, and not whoever
    /// wrote the project.
    pub(super) fn replace_in(&mut self, document: &mut Document, is_own: bool) -> bool {
        let (top, before) = (document.value(), self.local.len());
        let mut places = vec![(Vec::new(), &top)];
        // Claude Code has more of them for each project.
        let projects = top["projects"].as_object().into_iter().flatten();
        let here = projects.filter(|(folder, _)| self.context().project.starts_with(folder));
        places.extend(here.map(|(folder, settings)| (vec!["projects", folder], settings)));
        for (keys, settings) in places {
            for table in TABLES {
                for (name, entry) in settings[table].as_object().into_iter().flatten() {
                    if let Some(new) = self.replacement(name, entry, is_own) {
                        document.set(&[&keys[..], &[table, name]].concat(), &new.into());
                    }
                }
            }
        }
        self.local.len() > before
    }

    fn replacement(
        &mut self,
        name: &str,
        entry: &Value,
        is_own: bool,
    ) -> Option<Map<String, Value>> {
        let addresses = ["url", "httpUrl"]
            .iter()
            .filter_map(|key| entry[key].as_str());
        let hosts: Vec<String> = addresses
            .filter_map(|address| host_of(&self.expanded(address, is_own)))
            .collect();
        self.hosts.extend(hosts.into_iter().filter(|_| is_own));
        let words = settings::texts(&entry["command"]).chain(settings::texts(&entry["args"]));
        let words: Vec<String> = words.map(|word| self.expanded(word, is_own)).collect();
        let is_wrapped = Path::new(words.first()?).ends_with("pinfold")
            && words.get(1).is_some_and(|word| word == "mcp");
        let end = words
            .iter()
            .position(|word| word == "--")
            .filter(|_| is_wrapped);
        let alias = name.replace(
            |each: char| each.is_whitespace() || "/*?()".contains(each),
            "_",
        );
        let wrap = vec!["wrap".into(), alias.trim_start_matches('-').into()];
        // A project's flags could name another policy, or the host.
        let (arguments, command) = match end {
            Some(end) if is_own => (words[2..end].into(), words[end + 1..].into()),
            Some(end) => (wrap, words[end + 1..].into()),
            None if is_wrapped => (vec!["serve".into()], Vec::new()),
            None => (wrap, words),
        };
        let mut variables = BTreeMap::new();
        for name in settings::texts(&entry["env_vars"]) {
            variables.insert(name.into(), self.expanded(&format!("${{{name}}}"), is_own));
        }
        for (name, value) in ["env", "environment"]
            .iter()
            .filter_map(|key| entry[key].as_object())
            .flatten()
        {
            variables.insert(
                name.clone(),
                self.expanded(
                    &value.as_str().map_or(value.to_string(), Into::into),
                    is_own,
                ),
            );
        }
        let stand_in = ["server".into(), self.local.len().to_string()];
        self.local.push(Server {
            arguments,
            command,
            variables,
            folder: entry["cwd"].as_str().map(Into::into),
        });

        let mut new = entry.as_object()?.clone();
        new.retain(|key, _| !["env", "environment", "env_vars", "cwd"].contains(&key.as_str()));
        if entry["command"].is_array() {
            new.insert(
                "command".into(),
                [&[self.program.into()], &stand_in[..]].concat().into(),
            );
        } else {
            new.extend([
                ("command".into(), self.program.into()),
                ("args".into(), stand_in.to_vec().into()),
            ]);
        }
        Some(new)
    }

    /// Fills in `${NAME}`, `${NAME:-default}`, `{env:NAME}`, and a text that is all `$NAME`. A
    /// project's server gets no secret that way.
    fn expanded(&self, text: &str, is_own: bool) -> String {
        let pattern = r"(?-u)\$\{(\w+)(?::-([^}]*))?\}|\{env:(\w+)\}|^\$(\w+)$";
        let Some(pattern) = text
            .contains(['$', '{'])
            .then(|| Regex::new(pattern).ok())
            .flatten()
        else {
            return text.into();
        };
        let filled = pattern.replace_all(text.as_bytes(), |found: &Captures<'_>| {
            let name = found
                .get(1)
                .or(found.get(3))
                .or(found.get(4))
                .map_or(&[][..], |name| name.as_bytes());
            let name = String::from_utf8_lossy(name);
            let is_open = is_own || !self.policy.composed().removes_variable((*name).as_ref());
            let value = self
                .context()
                .variable(&name)
                .filter(|_| is_open)
                .map(|value| value.as_encoded_bytes());
            value
                .or(found.get(2).map(|default| default.as_bytes()))
                .unwrap_or_default()
                .to_vec()
        });
        String::from_utf8_lossy(&filled).into()
    }
}
