//! Looks at what is installed, and changes nothing.

use serde::Serialize;

use super::confined::Bench;
use super::declaration::{Check, Declaration};
use super::detect::Choice;
use super::plan::words;
use super::tree::Tree;
use super::versions;
use crate::args::Fallible;
use pinfold_engine::text::command_line;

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
    /// What an installation is good for only while it stays the same.
    pub(super) circumstances: Vec<String>,
}

impl Finding {
    fn new(name: &str, fault: Option<String>) -> Self {
        let end = |text: String| text.chars().skip(text.chars().count().saturating_sub(MAX_DETAIL)).collect();
        Self { name: name.into(), ok: fault.is_none(), detail: fault.map(end).unwrap_or_default() }
    }
}

impl Readiness {
    pub(super) fn of(
        bench: &Bench<'_>,
        tree: &Tree<'_>,
        choices: &[Choice],
        declaration: &Declaration,
    ) -> Fallible<Self> {
        let mut readiness = Self::default();
        readiness.circumstances.extend([std::env::consts::OS, std::env::consts::ARCH].map(Into::into));
        // Another checkout at the same path has not been prepared.
        readiness.circumstances.push(format!("{:?}", tree.root.metadata().and_then(|about| about.created()).ok()));
        for choice in choices {
            readiness.look_at_runtime(bench, tree, choice)?;
            let manager = choice.manager;
            let fault = match manager.verify {
                "" => missing_packages(tree, choice),
                verify => {
                    let (ok, output) = bench.probe(words(manager.program).chain(words(verify)).collect())?;
                    (!ok).then_some(output)
                }
            };
            readiness.checks.push(Finding::new(&format!("{} dependencies", manager.name), fault));
        }
        for check in &declaration.checks {
            let fault = readiness.fault_of(bench, check)?;
            readiness.checks.push(Finding::new(&check.name, fault));
        }
        Ok(readiness)
    }

    pub(super) fn faults(&self) -> impl Iterator<Item = String> {
        let failed = self.runtimes.iter().chain(&self.checks).filter(|finding| !finding.ok);
        failed.map(|finding| format!("{}: {}", finding.name, finding.detail))
    }

    fn look_at_runtime(&mut self, bench: &Bench<'_>, tree: &Tree<'_>, choice: &Choice) -> Fallible<()> {
        let is_bun = choice.manager.name == "bun";
        let command: Vec<String> =
            words(if is_bun { "bun --version" } else { choice.manager.ecosystem.runtime }).collect();
        let (ok, output) = bench.probe(command.clone())?;
        let version = output.lines().rfind(|line| !line.starts_with("pinfold: ")).unwrap_or_default();
        let mut wanted = vec![("engines", choice.package["engines"][&command[0]].as_str().map(String::from))];
        for file in [".nvmrc", ".node-version"].into_iter().filter(|_| command[0] == "node") {
            let text = tree.text(file, 4096)?.unwrap_or_default();
            let mut lines = text.lines().filter_map(|line| line.split('#').next()).map(str::trim);
            wanted.push((file, lines.find(|line| !line.is_empty()).map(Into::into)));
        }
        let unmet = wanted.into_iter().find_map(|(source, range)| {
            let range = range.filter(|range| versions::satisfies(version, range) == Some(false))?;
            Some(format!("{source} asks for {range}, and PATH has {version}. Put that version on PATH."))
        });
        let fault = if ok {
            unmet
        } else {
            Some(format!("{output} (`{}` failed. Install what it lacks.)", command_line(&command)))
        };
        let mut finding = Finding::new(&format!("{} runtime", choice.manager.ecosystem.name), fault);
        if finding.ok {
            finding.detail = version.into();
        }
        self.circumstances.push(version.into());
        self.runtimes.push(finding);
        Ok(())
    }

    fn fault_of(&mut self, bench: &Bench<'_>, check: &Check) -> Fallible<Option<String>> {
        // Not on the host's own look, which a link would turn into a look outside the sandbox.
        if let Some(path) = &check.path
            && !bench.probe(vec!["test".into(), "-e".into(), format!("./{path}")])?.0
        {
            return Ok(Some(format!("{path} is missing.")));
        }
        let Some(command) = &check.command else { return Ok(None) };
        let (ok, output) = bench.probe(command.words())?;
        self.circumstances.extend(check.fingerprint_output.then(|| output.clone()));
        Ok(match &check.output_includes {
            _ if !ok => Some(format!("{output} (`{}` failed.)", command_line(&command.words()))),
            Some(wanted) if !output.contains(wanted) => Some(format!("Its output lacks {wanted:?}.")),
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
    let lists = ["dependencies", "devDependencies"].into_iter().filter_map(|list| choice.package[list].as_object());
    let names =
        lists.flat_map(|list| list.keys()).filter(|name| choice.package["optionalDependencies"][name].is_null());
    let missing: Vec<&str> =
        names.filter(|name| !tree.has(&format!("node_modules/{name}/"))).map(String::as_str).collect();
    (!missing.is_empty()).then(|| format!("{} not installed.", missing.join(", ")))
}
