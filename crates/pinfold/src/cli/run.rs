//! `pinfold run`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::Args;
use pinfold_policy::{Access, Target};

use super::launch::Launch;
use super::report::ReportFile;
use super::{Common, Exit, advice};
use crate::terminal::complain;
use crate::{Policy, Reason};

#[derive(Args)]
pub(super) struct Run {
    /// Write the exit status and every block to this file, as JSON
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// Witness refused reads too; opening files is slower
    #[arg(long)]
    watch: bool,
    /// The program and its arguments
    #[arg(value_name = "CMD", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
    #[command(flatten)]
    common: Common,
}

impl Run {
    pub(super) fn run(self) -> Exit {
        let (policy, session) = self.common.joining(&self.command)?;
        let report = self.report.as_deref().map(|path| ReportFile::claim(path, &policy.0)).transpose()?;
        let cwd = std::env::current_dir()?;
        let subject = &self.command.join(" ".as_ref()).to_string_lossy().into_owned();
        let mut outcome =
            Launch { words: &self.command, subject, cwd: &cwd, watch: self.watch, session: session.as_ref() }
                .confined(&policy)?;
        if let Some(cause) = &outcome.not_started {
            complain(cause);
            out_of_view(self.command[0].as_ref(), &cwd, &policy)
                .filter(|_| outcome.blocks().is_empty())
                .iter()
                .for_each(complain);
        }
        advice::conclude(&mut outcome, subject, &policy.0);
        report.map_or(Ok(()), |report| report.write(&outcome))?;
        Ok(outcome.status())
    }
}

/// Why a program that the host has was not found inside.
fn out_of_view(program: &Path, cwd: &Path, policy: &Policy) -> Option<String> {
    let search_path = policy.0.context.variable("PATH").into_iter().flat_map(std::env::split_paths);
    let folders: Vec<PathBuf> = if program.components().count() > 1 { vec![cwd.into()] } else { search_path.collect() };
    let found = folders.iter().filter_map(|folder| Target::resolve(&cwd.join(folder), program).ok());
    let target = found.into_iter().find(|target| target.real().is_file())?;
    let ruling = policy.0.files.judge(Access::Read, &target);
    let reason = Reason::ruled(pinfold_policy::Kind::Read, &target.real().to_string_lossy().into(), &ruling, false);
    advice::for_reason(&reason, &policy.0).map(|step| format!("{reason} {step}"))
}
