//! What a project declares about its own set-up.

use pinfold_policy::AllowedHost;
use serde::{Deserialize, Serialize};

use super::managers;
use super::tree::{Problem, Tree};

pub(super) const OWN_FILE: &str = ".pinfold-prepare.toml";
pub(super) const COPSE_FILE: &str = ".copse/worktree-preparation.json";
const MAX_SIZE: u64 = 1 << 20;

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Declaration {
    version: u32,
    #[serde(default)]
    pub(super) inputs: Vec<String>,
    #[serde(default)]
    pub(super) prepare: Vec<Invocation>,
    #[serde(default)]
    pub(super) checks: Vec<Check>,
    /// Only in Pinfold's own file, as `hosts`.
    pub(super) managers: Option<Vec<String>>,
    pub(super) hosts: Option<Vec<String>>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Invocation {
    command: String,
    #[serde(default)]
    args: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Check {
    pub(super) name: String,
    pub(super) path: Option<String>,
    pub(super) command: Option<Invocation>,
    #[serde(alias = "outputIncludes")]
    pub(super) output_includes: Option<String>,
    #[serde(default, alias = "fingerprintOutput")]
    pub(super) fingerprint_output: bool,
}

impl Invocation {
    pub(super) fn words(&self) -> Vec<String> {
        [&self.command]
            .into_iter()
            .chain(&self.args)
            .cloned()
            .collect()
    }
}

impl Declaration {
    pub(super) fn read(tree: &Tree<'_>) -> Result<Option<Self>, Problem> {
        let Some(file) = [OWN_FILE, COPSE_FILE]
            .into_iter()
            .find(|file| tree.has(file))
        else {
            return Ok(None);
        };
        let text = tree
            .text(file, MAX_SIZE)?
            .ok_or(format!("{file} cannot be read."))?;
        let parsed: Result<Self, String> = match file {
            OWN_FILE => toml::from_str(&text).map_err(|error| {
                let line = error
                    .span()
                    .map_or(1, |span| text[..span.start].split('\n').count());
                format!("{} at line {line}", error.message())
            }),
            _ => pinfold_engine::call::parse_object(text.as_bytes()),
        };
        let checked =
            parsed.and_then(|declaration| declaration.check(file, tree).map(|()| declaration));
        checked
            .map(Some)
            .map_err(|cause| format!("{file} is not valid: {}.", cause.trim_end_matches('.')))
    }

    pub(super) fn invocations(&self) -> impl Iterator<Item = &Invocation> {
        self.prepare.iter().chain(
            self.checks
                .iter()
                .filter_map(|check| check.command.as_ref()),
        )
    }

    fn check(&self, file: &str, tree: &Tree<'_>) -> Result<(), String> {
        let (hosts, managers) = (self.hosts.iter().flatten(), self.managers.iter().flatten());
        let paths = self
            .inputs
            .iter()
            .chain(self.checks.iter().flat_map(|check| &check.path));
        let mut texts = (self
            .invocations()
            .flat_map(|each| each.args.iter().chain([&each.command])))
        .chain(
            self.checks
                .iter()
                .flat_map(|check| check.output_includes.iter().chain([&check.name])),
        )
        .chain(paths.clone());
        let is_idle = |check: &Check| {
            check.command.is_none()
                && (check.path.is_none()
                    || check.output_includes.is_some()
                    || check.fingerprint_output)
        };
        let faults = [
            (self.version != 1, "the only version is 1"),
            (
                file != OWN_FILE && (self.hosts.is_some() || self.managers.is_some()),
                "it has no `hosts` or `managers`",
            ),
            (
                self.inputs.iter().any(|input| input.contains(['*', '?'])),
                "an input is a file or folder, with no wildcard",
            ),
            (self.inputs.len() > 200, "it has more than 200 inputs"),
            (
                self.prepare
                    .len()
                    .max(self.checks.len())
                    .max(hosts.clone().count())
                    > 30,
                "it has more than 30 steps, checks or hosts",
            ),
            (
                self.invocations().any(|each| each.args.len() > 100),
                "a command has more than 100 arguments",
            ),
            (
                texts
                    .any(|text| !(1..=4096).contains(&text.chars().count()) || text.contains('\0')),
                "a text must have 1 to 4096 characters, and no NUL",
            ),
            (
                self.checks.iter().any(is_idle),
                "a check needs a path or a command, and only a command has output",
            ),
        ];
        if let Some((_, cause)) = faults.into_iter().find(|(is_so, _)| *is_so) {
            return Err(cause.into());
        }
        if let Some(unknown) = managers
            .clone()
            .find(|name| managers::named(name).is_none())
        {
            let known: Vec<&str> = managers::MANAGERS
                .iter()
                .map(|manager| manager.name)
                .collect();
            return Err(format!("`{unknown}` is none of {}", known.join(", ")));
        }
        hosts.clone().try_for_each(|host| {
            AllowedHost::parse(host)
                .map(drop)
                .map_err(|cause| format!("`{host}`: {cause}"))
        })?;
        // A check's path may be made a link out by the set-up, as a virtual environment's
        // interpreter is.
        let is_relative = |path: &String| {
            !std::path::Path::new(path).has_root()
                && !path.split(['/', '\\']).any(|step| step == "..")
        };
        if let Some(path) = paths.clone().find(|path| !is_relative(path)) {
            return Err(format!("{path} leads out of the project"));
        }
        self.inputs
            .iter()
            .try_for_each(|input| tree.locate(input.as_ref()).map(drop))
    }
}
