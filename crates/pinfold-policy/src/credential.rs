//! `[[credential]]`: a secret that the broker adds to a command's requests.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::glob::Segment;
use crate::host::HostPattern;
use crate::secret::Secret;

const DEFAULT_REQUESTS: [&str; 2] = ["GET /**", "HEAD /**"];

/// Where the secret is. It is read outside the sandbox, when a request needs it.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum CredentialSource {
    /// A variable of Pinfold's own environment. No confined command gets it.
    Env(String),
    /// A file of one line. The agent can neither read nor write it.
    File(String),
    /// A program and its arguments, which print the secret.
    Command(Vec<String>),
}

/// A secret that commands can use and never hold.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct CredentialTable {
    /// What the ledger and messages call it.
    pub(crate) name: String,
    /// The hosts that it is sent to, as in network.allow but with no `*`. This also allows them.
    hosts: Vec<String>,
    /// The variable that holds a placeholder inside. Default: that of `from.env`.
    variable: Option<String>,
    /// Where the secret is. A managed file has none: its entries are a ceiling.
    from: Option<CredentialSource>,
    /// The requests that it may be used for, such as "POST /v1/search" or "* /v2/**". Default: GET
    /// and HEAD.
    allow: Option<Vec<String>>,
}

/// `METHOD /path`.
#[derive(Debug, Clone, Serialize, Deserialize)]
struct RequestPattern {
    text: String,
    method: String,
    steps: Vec<Segment>,
}

impl RequestPattern {
    fn parse(text: &str) -> Result<Self, String> {
        let words: Vec<&str> = text.split_whitespace().collect();
        let is_method =
            |word: &str| word == "*" || word.bytes().all(|byte| byte.is_ascii_alphabetic());
        match words[..] {
            [method, path]
                if is_method(method) && path.starts_with('/') && !path.contains(['?', '#']) =>
            {
                let mut steps = Vec::new();
                steps_of(path).try_for_each(|part| Segment::push_part(&mut steps, part))?;
                Ok(Self {
                    text: words.join(" "),
                    method: method.to_uppercase(),
                    steps,
                })
            }
            _ => Err(format!(
                "{text:?} must be a method and a path with no query, such as \"GET /v1/**\""
            )),
        }
    }

    fn allows(&self, method: &str, path: &str) -> bool {
        if self.method != "*" && self.method != method {
            return false;
        }
        // Whether the pattern so far matches the first steps of the path, for each number of them.
        let steps: Vec<&str> = steps_of(path).collect();
        let mut matched = vec![false; steps.len() + 1];
        matched[0] = true;
        for segment in &self.steps {
            if *segment == Segment::AnyDepth {
                let first = matched.iter().position(|is| *is).unwrap_or(matched.len());
                matched[first..].fill(true);
            } else {
                for at in (0..steps.len()).rev() {
                    matched[at + 1] = matched[at] && segment.matches(steps[at].as_bytes());
                }
                matched[0] = false;
            }
        }
        matched[steps.len()]
    }
}

fn steps_of(path: &str) -> impl Iterator<Item = &str> {
    path.split('/').filter(|step| !step.is_empty())
}

/// A credential as one source states it. The text of its origin is its name.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct StatedCredential {
    pub(crate) hosts: Vec<HostPattern>,
    pub(crate) variable: Option<String>,
    /// `None` in a managed source, and in the policy that a sandbox tells of.
    pub source: Secret<Option<CredentialSource>>,
    requests: Vec<RequestPattern>,
}

impl StatedCredential {
    /// The error is the cause alone.
    pub(crate) fn of(table: &CredentialTable, is_managed: bool) -> Result<Self, String> {
        let is_word = |text: &str, also: &str| {
            !text.is_empty()
                && text.len() <= 128
                && text
                    .chars()
                    .all(|each| each.is_ascii_alphanumeric() || also.contains(each))
        };
        let source = table
            .from
            .clone()
            .filter(|_| !is_managed)
            .map(|source| match source {
                CredentialSource::Env(name) => CredentialSource::Env(name.trim().into()),
                CredentialSource::File(file) => CredentialSource::File(file.trim().into()),
                command @ CredentialSource::Command(_) => command,
            });
        let variable = match (&table.variable, &source) {
            (Some(name), _) | (None, Some(CredentialSource::Env(name))) => {
                Some(name.trim().to_owned())
            }
            (None, _) => None,
        };
        let mistake = match &source {
            _ if !is_word(table.name.trim(), "-_.") => {
                Some("a name is letters, digits, `-`, `_` and `.`")
            }
            _ if table.hosts.is_empty() => Some("it needs at least one of `hosts`"),
            _ if variable.as_ref().is_some_and(|name| !is_word(name, "_")) => {
                Some("a variable's name is letters, digits and `_`")
            }
            None if !is_managed => Some("it needs `from`, such as { env = \"NAME\" }"),
            Some(CredentialSource::Env(text) | CredentialSource::File(text)) if text.is_empty() => {
                Some("`from` names nothing")
            }
            Some(CredentialSource::Command(words))
                if words.first().is_none_or(String::is_empty) =>
            {
                Some("`from.command` must start with a program")
            }
            _ => None,
        };
        if let Some(mistake) = mistake {
            return Err(mistake.into());
        }
        let host = |text: &String| match text.contains(['*', '@']) {
            true => Err(format!(
                "{text:?} must be one host, with no wildcard or preset"
            )),
            false => HostPattern::parse(text.trim()),
        };
        let requests = table
            .allow
            .clone()
            .unwrap_or_else(|| DEFAULT_REQUESTS.map(Into::into).into());
        Ok(Self {
            hosts: table.hosts.iter().map(host).collect::<Result<_, _>>()?,
            variable,
            source: Secret(source),
            requests: requests
                .iter()
                .map(|text| RequestPattern::parse(text))
                .collect::<Result<_, _>>()?,
        })
    }

    pub(crate) fn allows(&self, host: &str, port: u16, method: &str, path: &str) -> bool {
        self.hosts.iter().any(|own| own.allows(host, port))
            && self
                .requests
                .iter()
                .any(|request| request.allows(method, path))
    }

    /// Its `allow` list, as written.
    pub(crate) fn requests(&self) -> Vec<&str> {
        self.requests.iter().map(|request| &*request.text).collect()
    }

    /// All that it states, for the policy's digest.
    pub(crate) fn statement(&self) -> String {
        let hosts: Vec<String> = self.hosts.iter().map(ToString::to_string).collect();
        serde_json::json!([hosts, self.variable, self.source, self.requests()]).to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_pattern_matches_whole_steps_and_one_method() {
        let allows =
            |pattern, method, path| RequestPattern::parse(pattern).unwrap().allows(method, path);
        assert!(
            allows("get /**", "GET", "/")
                && allows("* /v1/*/runs/**", "PUT", "/v1/a/runs")
                && allows("POST /**/a", "POST", "/a/b/a")
        );
        assert!(
            !allows("GET /**", "POST", "/")
                && !allows("GET /v1", "GET", "/v1/a")
                && !allows("GET /v1/*", "GET", "/v1/a/b")
                && !allows("GET /v1/**", "GET", "/v10")
        );
        assert!(
            ["/v1", "GET v1", "GET /a?b=1", "GET,POST /"]
                .iter()
                .all(|text| RequestPattern::parse(text).is_err())
        );
    }
}
