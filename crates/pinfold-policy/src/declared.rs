//! The tables of a policy file that describe something outside the sandbox: a classifier, and
//! operations.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::address::Address;

/// The optional adviser of strict mode. It is consulted only where there is no sandbox, and can
/// only deny.
#[derive(Debug, Clone, Deserialize, JsonSchema, Serialize)]
#[serde(deny_unknown_fields, default)]
pub struct Classifier {
    /// An OpenAI-compatible endpoint on this machine or a private network.
    pub url: String,
    /// The model to ask for, if the endpoint has several.
    pub model: String,
    /// Deny a harmful line when the model is at least this sure that it reaches outside the
    /// project. 1 is off.
    #[schemars(range(min = 0, max = 1))]
    pub deny_threshold: f64,
    /// The seconds to wait for its answer.
    #[schemars(range(min = 1, max = 10))]
    pub timeout: u64,
}

impl Default for Classifier {
    fn default() -> Self {
        Self {
            url: "http://127.0.0.1:1234/v1".into(),
            model: String::new(),
            deny_threshold: 1.0,
            timeout: 4,
        }
    }
}

impl Classifier {
    pub(crate) fn check(&self) -> Result<(), &'static str> {
        if !(0.0..=1.0).contains(&self.deny_threshold) {
            Err("deny_threshold must be from 0 to 1")
        } else if !(1..=10).contains(&self.timeout) {
            Err("timeout must be from 1 to 10 seconds")
        } else if !Address::parse(self.url.trim()).is_ok_and(|address| address.is_private()) {
            Err("url must be an http or https address on this machine or a private network")
        } else {
            Ok(())
        }
    }
}

/// A fixed command that `pinfold op run` runs on the host, in the project.
#[derive(Debug, Clone, Deserialize, JsonSchema, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Operation {
    /// What it does, for the person and the agent.
    #[serde(default)]
    pub description: String,
    /// The program and its arguments. `{NAME}` stands for a choice, and `{scratch}` for the
    /// operation's own folder.
    pub command: Vec<String>,
    /// Each choice, with the only values that it can have.
    #[serde(default)]
    pub choices: BTreeMap<String, Vec<String>>,
    /// The seconds that it may take. Default: 1800.
    #[schemars(range(min = 1, max = 86400))]
    pub timeout: Option<u64>,
}

impl Operation {
    pub(crate) fn check(&self, name: &str) -> Result<(), &'static str> {
        let is_name = |name: &str| {
            name.len() <= 64
                && name.starts_with(|first: char| first.is_ascii_lowercase())
                && name.chars().all(|each| {
                    each.is_ascii_lowercase() || each.is_ascii_digit() || "-_".contains(each)
                })
        };
        let is_used = |choice: &String| {
            self.command
                .iter()
                .any(|word| word.contains(&format!("{{{choice}}}")))
        };
        if !is_name(name)
            || !self
                .choices
                .keys()
                .all(|choice| is_name(choice) && choice != "scratch")
        {
            Err(
                "a name is up to 64 lower-case letters, digits, - and _, and no choice is named scratch",
            )
        } else if name.starts_with("xcode-") || name.starts_with("android-") {
            Err("names that start with xcode- or android- are Pinfold's own")
        } else if self
            .command
            .first()
            .is_none_or(|program| program.is_empty() || program.contains('{'))
        {
            Err("command must start with a program, which is no choice")
        } else if !self
            .choices
            .iter()
            .all(|(choice, values)| is_used(choice) && !values.is_empty())
        {
            Err("each choice needs a value, and a {NAME} in the command")
        } else if self
            .timeout
            .is_some_and(|seconds| !(1..=86400).contains(&seconds))
        {
            Err("timeout must be from 1 to 86400 seconds")
        } else {
            Ok(())
        }
    }
}
