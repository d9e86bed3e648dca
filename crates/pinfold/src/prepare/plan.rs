//! The exact commands that would prepare a project, and the fingerprint that an approval is for.

use std::collections::BTreeSet;
use std::time::Duration;

use pinfold_engine::resolve::host_search_path;
use pinfold_engine::text::command_line;
use pinfold_policy::{Policy, StepRestrictions, hash_of};
use serde_json::{Value, json};

use super::confined::Runner;
use super::declaration::{COPSE_FILE, Declaration, OWN_FILE};
use super::detect::Choice;
use super::error::Result;
use super::managers::{BUILD_HOME, FIREWALL, FIREWALL_HOST, FIREWALL_VARIABLES, INSTALL_VARIABLES};
use super::tree::{Problem, Tree};
use super::versions;
use crate::Outcome;

const STEP_LIMIT: Duration = Duration::from_secs(60 * 60);

pub(super) struct Step {
    command: Vec<String>,
    offline_arguments: &'static str,
    behind_firewall: bool,
    pub(super) caches: Vec<&'static str>,
    registries: Vec<String>,
    hosts: Vec<String>,
    variables: String,
    caution: &'static str,
}

pub(super) fn words(text: &str) -> impl Iterator<Item = String> {
    text.split_whitespace().map(Into::into)
}

/// Whether a program of this name is in one of the folders of `path`.
fn is_in(path: Option<&std::ffi::OsStr>, program: &str) -> bool {
    path.into_iter()
        .flat_map(std::env::split_paths)
        .any(|folder| folder.is_absolute() && folder.join(program).is_file())
}

impl Step {
    /// The install of one manager, or what keeps it from running.
    fn install(choice: &Choice, runner: &Runner<'_>) -> Result<(Self, Option<Problem>)> {
        let (manager, program) = (choice.manager, choice.manager.program);
        let has = |program| is_in(runner.context().variable("PATH"), program);
        let pinned = choice
            .pin
            .as_deref()
            .map(|pin| pin.split('+').next().unwrap_or(pin));
        let is_there = has(program)
            && match pinned {
                Some(pinned) => runner
                    .probe(vec![program.into(), "--version".into()])?
                    .1
                    .lines()
                    .any(|line| line == pinned),
                None => true,
            };
        let by_corepack = !is_there && manager.in_corepack && has("corepack");
        let named = format!(
            "{program}{}",
            choice
                .pin
                .as_ref()
                .map(|pin| format!("@{pin}"))
                .unwrap_or_default()
        );
        let problem = (!is_there && !by_corepack)
            .then(|| format!("{named} is not on PATH. Install it, then try again."));
        let mut command = if by_corepack {
            vec!["corepack".into(), named]
        } else {
            vec![program.into()]
        };
        let is_yarn_2 = program == "yarn"
            && pinned
                .and_then(versions::exact)
                .is_some_and(|version| version.major == 2);
        command.extend(words(&manager.install.replace(
            "--mode=skip-build",
            if is_yarn_2 {
                "--skip-builds"
            } else {
                "--mode=skip-build"
            },
        )));
        if program == "pnpm" && !runner.root.join("pnpm-workspace.yaml").exists() {
            command.push("--ignore-workspace".into());
        }
        let behind_firewall = manager.in_firewall
            && is_in(
                Some(&host_search_path(runner.engine.policy().composed())),
                FIREWALL,
            );
        let step = Self {
            command,
            offline_arguments: manager.offline,
            behind_firewall,
            caches: [manager.name]
                .into_iter()
                .chain(manager.in_corepack.then_some("corepack"))
                .collect(),
            registries: words(manager.ecosystem.registries)
                .chain(behind_firewall.then(|| FIREWALL_HOST.into()))
                .collect(),
            hosts: Vec::new(),
            variables: format!("{INSTALL_VARIABLES} {FIREWALL_VARIABLES}"),
            caution: manager.caution,
        };
        Ok((step, problem))
    }

    /// Without a network there is nothing for the firewall to look at, and it could not ask its
    /// service.
    pub(super) fn words(&self, is_offline: bool) -> Vec<String> {
        let mut command = self.command.clone();
        if is_offline {
            command.extend(words(self.offline_arguments));
        } else if self.behind_firewall {
            command.insert(0, FIREWALL.into());
        }
        command
    }

    pub(super) fn run(&self, runner: &Runner<'_>, is_offline: bool) -> Result<(Outcome, String)> {
        let mut restrictions = StepRestrictions {
            writes_root: true,
            writable: self
                .caches
                .iter()
                .map(|cache| runner.open_cache(cache))
                .collect::<Result<_>>()?,
            registries: self.registries.clone(),
            hosts: self.hosts.clone(),
            is_offline,
            ..StepRestrictions::default()
        };
        if self.caches.contains(&BUILD_HOME) {
            let (toolchains, home) = (
                runner.context().relocatable("RUSTUP_HOME", ".rustup"),
                runner.open_cache(BUILD_HOME)?,
            );
            let moved = [("HOME", home), ("RUSTUP_HOME", toolchains)];
            restrictions
                .variables
                .extend(moved.map(|(name, path)| (name.into(), path.to_string_lossy().into())));
        }
        runner.run(
            &self.words(is_offline),
            restrictions,
            &self.variables,
            STEP_LIMIT,
        )
    }

    fn network(&self, policy: &Policy) -> BTreeSet<String> {
        let allowed = policy.network.allowed().map(|host| &host.origin.text);
        self.registries
            .iter()
            .chain(&self.hosts)
            .chain(allowed)
            .cloned()
            .collect()
    }

    pub(super) fn describe(&self, runner: &Runner<'_>, is_offline: bool) -> Value {
        let caches = self
            .caches
            .iter()
            .map(|cache| runner.context().cache_folder().join(cache));
        let writes: Vec<String> = [runner.root.into()]
            .into_iter()
            .chain(caches)
            .map(|path| path.display().to_string())
            .collect();
        let network = if is_offline {
            BTreeSet::new()
        } else {
            self.network(runner.engine.policy().composed())
        };
        let words = self.words(is_offline);
        let caution = Some(self.caution).filter(|caution| !caution.is_empty());
        json!({"command": command_line(&words), "argv": words, "network": network, "writes": writes, "caution": caution})
    }
}

/// A hash of all that decides what gets installed.
pub(super) fn inputs_digest(
    tree: &Tree<'_>,
    choices: &[Choice],
    declaration: &Declaration,
) -> Result<String, Problem> {
    let ecosystems = choices.iter().map(|choice| choice.manager.ecosystem);
    let manifests: Vec<&str> = ecosystems
        .clone()
        .map(|ecosystem| ecosystem.manifest)
        .collect();
    let fixed = ecosystems
        .map(|ecosystem| ecosystem.inputs)
        .chain(manifests.clone())
        .chain([OWN_FILE, COPSE_FILE]);
    let inputs: Vec<String> = fixed
        .flat_map(words)
        .chain(declaration.inputs.iter().cloned())
        .collect();
    tree.digest(&inputs, &manifests)
}

pub(super) struct Plan {
    pub(super) steps: Vec<Step>,
    pub(super) fingerprint: String,
    /// The managers that are not installed.
    pub(super) unmet: Vec<Problem>,
}

impl Plan {
    pub(super) fn of(
        runner: &Runner<'_>,
        choices: &[Choice],
        declaration: &Declaration,
        inputs: &str,
    ) -> Result<Self> {
        let installs = choices
            .iter()
            .map(|choice| Step::install(choice, runner))
            .collect::<Result<Vec<_>>>()?;
        let (mut steps, unmet): (Vec<Step>, Vec<_>) = installs.into_iter().unzip();
        let caches: BTreeSet<&str> = steps
            .iter()
            .flat_map(|step| step.caches.clone())
            .chain([BUILD_HOME])
            .collect();
        steps.extend(declaration.prepare.iter().map(|invocation| {
            Step {
                command: invocation.words(),
                offline_arguments: "",
                behind_firewall: false,
                caches: caches.iter().copied().collect(),
                registries: choices
                    .iter()
                    .map(|choice| choice.manager.ecosystem.registries.into())
                    .collect(),
                hosts: Vec::new(),
                variables: String::new(),
                caution: "This is executable code that the repository chooses.",
            }
        }));
        for step in &mut steps {
            step.hosts = declaration.hosts.clone().unwrap_or_default();
        }
        let scopes: Vec<Value> = steps
            .iter()
            .map(|step| step.describe(runner, false))
            .collect();
        let fingerprint = hash_of(json!([inputs, scopes]).to_string().as_bytes());
        Ok(Self {
            steps,
            fingerprint,
            unmet: unmet.into_iter().flatten().collect(),
        })
    }
}
