//! `pinfold agent`.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::Args;

use super::error::{CommandError, Exit};
use crate::args::Common;

#[derive(Args)]
#[command(mut_arg("session", |session| session.hide(true)))]
pub(crate) struct Agent {
    /// Wait for nobody and run nothing on the host; list at the end what would have asked
    #[arg(long)]
    unattended: bool,
    /// Write the exit status and the summary to this file, as JSON
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// claude, codex, gemini, copilot, opencode, or any other program
    #[arg(required_unless_present = "arguments")]
    client: Option<OsString>,
    /// The client's own arguments
    #[arg(value_name = "ARGS", last = true)]
    arguments: Vec<OsString>,
    #[command(flatten)]
    common: Common,
}

impl Agent {
    #[cfg(target_os = "linux")]
    pub(crate) fn run(self) -> Exit {
        use super::report::ReportFile;
        use crate::terminal::complain;

        let options = self.common.options();
        if options.session.is_some() {
            return Err(CommandError::Agent(
                "each run of an agent has a session of its own: leave out --session",
            ));
        }
        let policy = crate::args::load(options.builder())?;
        let report = self
            .report
            .map(|path| ReportFile::claim(&path, policy.composed()))
            .transpose()?;
        let words = self.client.into_iter().chain(self.arguments).collect();
        let (outcome, summary) = crate::ring::run(words, self.unattended, options, &policy)?;
        outcome.notes().iter().for_each(complain);
        let refused = outcome
            .blocks()
            .iter()
            .filter(|block| block.attempt() == crate::Attempt::Connect);
        let refused: Vec<_> = refused
            .take(5)
            .map(|block| block.target().to_string_lossy())
            .collect();
        if !refused.is_empty() && (outcome.status() != 0 || !summary.has_hosts()) {
            complain(format_args!(
                "the client could not connect to {}. If one serves its model, add it to `hosts` under `[agent.{}]`.",
                refused.join(", "),
                summary.client
            ));
        }
        if self.unattended || !summary.is_empty() {
            summary.lines().iter().for_each(complain);
        }
        if let Some(report) = report {
            report.write_with(&outcome, summary.to_json())?;
        }
        Ok(outcome.status())
    }

    #[cfg(not(target_os = "linux"))]
    pub(crate) fn run(self) -> Exit {
        Err(CommandError::Agent(
            "only Linux can confine the client itself: use `pinfold install`",
        ))
    }
}
