//! Looks at what is installed, and changes nothing.

use std::time::{SystemTime, UNIX_EPOCH};

use pinfold_engine::text::command_line;
use serde::Serialize;

use super::confined::Runner;
use super::declaration::{Check, Declaration};
use super::detect::Choice;
use super::error::{PrepareError, Result};
use super::plan::words;
use super::tree::Tree;
use super::versions;

/// The most characters of a failed check's output that are reported.
const MAX_DETAIL: usize = 600;

#[derive(Serialize)]
pub(super) struct Finding {
    pub(super) name: String,
    pub(super) ok: bool,
    pub(super) detail: String,
}

#[derive(Default)]
pub(super) struct Readiness {
    pub(super) runtimes: Vec<Finding>,
    pub(super) checks: Vec<Finding>,
    /// The platform, runtime versions and the like. If one changes, the installation is stale.
    pub(super) environment: Vec<String>,
}

impl Finding {
    fn new(name: &str, fault: Option<String>) -> Self {
        let end = |text: String| {
            text.chars()
                .skip(text.chars().count().saturating_sub(MAX_DETAIL))
                .collect()
        };
        Self {
            name: name.into(),
            ok: fault.is_none(),
            detail: fault.map(end).unwrap_or_default(),
        }
    }
}

impl Readiness {
    pub(super) fn of(
        runner: &Runner<'_>,
        tree: &Tree<'_>,
        choices: &[Choice],
        declaration: &Declaration,
    ) -> Result<Self> {
        let mut readiness = Self::default();
        readiness
            .environment
            .extend([std::env::consts::OS, std::env::consts::ARCH].map(Into::into));
        // Another checkout at the same path has not been prepared.
        readiness.environment.push(birth_time_text(
            tree.root
                .metadata()
                .and_then(|metadata| metadata.created())
                .ok(),
        ));
        for choice in choices {
            readiness.check_runtime(runner, tree, choice)?;
            let manager = choice.manager;
            let fault = match manager.verify {
                "" => missing_packages(tree, choice),
                verify => {
                    let (ok, output) =
                        runner.probe(words(manager.program).chain(words(verify)).collect())?;
                    (!ok).then_some(output)
                }
            };
            readiness.checks.push(Finding::new(
                &format!("{} dependencies", manager.name),
                fault,
            ));
        }
        for check in &declaration.checks {
            let fault = readiness.fault_of(runner, check)?;
            readiness.checks.push(Finding::new(&check.name, fault));
        }
        Ok(readiness)
    }

    pub(super) fn faults(&self) -> impl Iterator<Item = String> {
        let failed = self
            .runtimes
            .iter()
            .chain(&self.checks)
            .filter(|finding| !finding.ok);
        failed.map(|finding| format!("{}: {}", finding.name, finding.detail))
    }

    fn check_runtime(
        &mut self,
        runner: &Runner<'_>,
        tree: &Tree<'_>,
        choice: &Choice,
    ) -> Result<()> {
        let is_bun = choice.manager.name == "bun";
        let command: Vec<String> = words(if is_bun {
            "bun --version"
        } else {
            choice.manager.ecosystem.runtime
        })
        .collect();
        let (ok, output) = runner.probe(command.clone())?;
        let version = output
            .lines()
            .rfind(|line| !line.starts_with("pinfold: "))
            .unwrap_or_default();
        let mut wanted = vec![(
            "engines",
            choice.package["engines"][&command[0]]
                .as_str()
                .map(String::from),
        )];
        if command[0] == "node" {
            for file in [".nvmrc", ".node-version"] {
                let text = tree
                    .text(file, 4096)
                    .map_err(PrepareError::VersionFile)?
                    .unwrap_or_default();
                let mut lines = text
                    .lines()
                    .filter_map(|line| line.split('#').next())
                    .map(str::trim);
                wanted.push((file, lines.find(|line| !line.is_empty()).map(Into::into)));
            }
        }
        let unmet = wanted.into_iter().find_map(|(source, range)| {
            let range = range.filter(|range| versions::satisfies(version, range) == Some(false))?;
            Some(format!(
                "{source} asks for {range}, and PATH has {version}. Put that version on PATH."
            ))
        });
        let fault = if ok {
            unmet
        } else {
            Some(format!(
                "{output} (`{}` failed. Install what it lacks.)",
                command_line(&command)
            ))
        };
        let mut finding =
            Finding::new(&format!("{} runtime", choice.manager.ecosystem.name), fault);
        if finding.ok {
            finding.detail = version.into();
        }
        self.environment.push(version.into());
        self.runtimes.push(finding);
        Ok(())
    }

    fn fault_of(&mut self, runner: &Runner<'_>, check: &Check) -> Result<Option<String>> {
        // Tested in the sandbox, because on the host a link could reveal what exists outside it.
        if let Some(path) = &check.path
            && !runner
                .probe(vec!["test".into(), "-e".into(), format!("./{path}")])?
                .0
        {
            return Ok(Some(format!("{path} is missing.")));
        }
        let Some(command) = &check.command else {
            return Ok(None);
        };
        let (ok, output) = runner.probe(command.words())?;
        if check.fingerprint_output {
            self.environment.push(output.clone());
        }
        Ok(match &check.output_includes {
            _ if !ok => Some(format!(
                "{output} (`{}` failed.)",
                command_line(&command.words())
            )),
            Some(wanted) if !output.contains(wanted) => {
                Some(format!("Its output lacks {wanted:?}."))
            }
            _ => None,
        })
    }
}

/// The packages that `package.json` names and that are not there.
fn missing_packages(tree: &Tree<'_>, choice: &Choice) -> Option<String> {
    if choice.manager.name == "yarn-modern" && tree.first(".pnp.cjs .pnp.js").is_some() {
        let cache = tree.policy.context.cache_folder().join("yarn-modern");
        return (!cache.is_dir()).then(|| format!("{} is gone.", cache.display()));
    }
    let lists = ["dependencies", "devDependencies"]
        .into_iter()
        .filter_map(|list| choice.package[list].as_object());
    let names = lists
        .flat_map(|list| list.keys())
        .filter(|name| choice.package["optionalDependencies"][name].is_null());
    let missing: Vec<&str> = names
        .filter(|name| !tree.has(&format!("node_modules/{name}/")))
        .map(String::as_str)
        .collect();
    (!missing.is_empty()).then(|| format!("{} not installed.", missing.join(", ")))
}

/// Stored stamps hash this text, so it must not change.
fn birth_time_text(time: Option<SystemTime>) -> String {
    const SECOND: i128 = 1_000_000_000;
    let Some(time) = time else {
        return "None".into();
    };
    let nanos = match time.duration_since(UNIX_EPOCH) {
        Ok(after) => after.as_nanos() as i128,
        Err(before) => -(before.duration().as_nanos() as i128),
    };
    format!(
        "Some(SystemTime {{ tv_sec: {}, tv_nsec: {} }})",
        nanos.div_euclid(SECOND),
        nanos.rem_euclid(SECOND)
    )
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_birth_time_is_written_as_stored_stamps_have_it() {
        let offset = Duration::new(17, 500);
        assert_eq!(
            birth_time_text(Some(UNIX_EPOCH + offset)),
            "Some(SystemTime { tv_sec: 17, tv_nsec: 500 })"
        );
        assert_eq!(
            birth_time_text(Some(UNIX_EPOCH - offset)),
            "Some(SystemTime { tv_sec: -18, tv_nsec: 999999500 })"
        );
        assert_eq!(birth_time_text(None), "None");
    }
}
