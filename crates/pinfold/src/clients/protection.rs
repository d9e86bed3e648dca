//! Whether a client is protected in one project, and if not, why.

use pinfold_engine::policy::Options;
use pinfold_policy::HostContext;
use serde::Serialize;

use super::program::Program;
use super::{Client, ClientError, Invocation};

#[derive(Serialize)]
pub(crate) struct Protection {
    pub(crate) client: &'static str,
    pub(crate) present: bool,
    pub(crate) installed: bool,
    /// The hook is in the administrator's settings.
    pub(crate) managed: bool,
    pub(crate) protected: bool,
    /// The hook's own flags, which may give it another policy than the user's.
    pub(crate) flags: Option<String>,
    /// Why it is not protected, a sentence each.
    pub(crate) problems: Vec<String>,
    /// What is amiss although it is protected.
    pub(crate) warnings: Vec<String>,
    /// How a user or a project can get past a managed hook.
    pub(crate) can_be_switched_off_by: &'static [&'static str],
    pub(crate) unseen: Vec<&'static str>,
}

impl Client {
    pub(crate) fn protection(&self, context: &HostContext) -> Result<Protection, ClientError> {
        let managed_program = self.installed_program(context, true);
        let (managed, program) = (managed_program.is_some(), Program::of(context, false)?);
        let path = managed_program.unwrap_or(program.path.clone());
        let invocation = Invocation::new(self, &path, &Options::default(), managed)?;
        let files = self.config_files(context, &invocation);
        let installed = files[0].would_change(&invocation, false);
        let advice = format!(
            "run `pinfold install {}{}`.",
            self.name,
            if managed { " --managed" } else { "" }
        );
        let (mut problems, mut warnings) = (Vec::new(), Vec::new());
        if installed {
            let amiss = files
                .iter()
                .filter(|config| !config.is_in_place(&invocation));
            problems.extend(amiss.map(|config| {
                format!(
                    "{} is not as this Pinfold would write it: {advice}",
                    config.file.display()
                )
            }));
        } else {
            problems.push(format!("Pinfold is not installed in it: {advice}"));
        }
        if problems.is_empty() && !path.is_file() {
            problems.push(format!(
                "Its hook's program {} is gone: {advice}",
                path.display()
            ));
        } else if installed && !managed && program.is_stale() {
            warnings.push(format!(
                "Its hook starts a copy of another version of Pinfold: {advice}"
            ));
        }
        if managed && self.installed_program(context, false).is_some() {
            warnings.push(format!("Your own settings have the hook too, so each call is judged twice: run `pinfold uninstall {}`.", self.name));
        }
        problems.extend(self.obstacles(context, &invocation));
        let flags = files[0].flags(&invocation);
        if flags
            .as_ref()
            .is_some_and(|flags| flags.to_lowercase().contains("--profile open"))
        {
            problems.push(format!(
                "Its hook has the open profile, which confines nothing: {advice}"
            ));
        }
        let is_closed = |gap: &&str| {
            managed
                && self
                    .managed
                    .closes
                    .is_some_and(|start| gap.starts_with(start))
        };
        Ok(Protection {
            client: self.name,
            present: self.is_present(context),
            installed,
            managed,
            protected: problems.is_empty(),
            flags,
            problems,
            warnings,
            can_be_switched_off_by: if managed { self.managed.gaps } else { &[] },
            unseen: self
                .unseen
                .iter()
                .copied()
                .filter(|gap| !is_closed(gap))
                .collect(),
        })
    }
}

impl Protection {
    /// The sentences on what is weak, other than `problems`.
    pub(crate) fn cautions(&self) -> impl Iterator<Item = String> {
        let gaps = self
            .can_be_switched_off_by
            .iter()
            .map(|gap| format!("The hook can still be switched off by {gap}."));
        self.warnings.iter().cloned().chain(gaps)
    }
}
