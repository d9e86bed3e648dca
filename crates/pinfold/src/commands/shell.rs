//! `pinfold shell`: the whole life of a command line, with a person at the terminal.

use std::path::PathBuf;

use clap::Args;

use super::error::Exit;
use super::report::ReportFile;
use crate::args::{Common, DENIED, NEEDS_APPROVAL, warned};
use crate::terminal::{Person, complain};
use crate::{Engine, Error, RunOptions};

#[derive(Args)]
pub(crate) struct Shell {
    /// The command line, for bash
    #[arg(short = 'c', value_name = "LINE", allow_hyphen_values = true)]
    line: String,
    /// Write the exit status and every block to this file, as JSON
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// The line is expected to need more than the sandbox: if that is unclear, ask before the first
    /// attempt
    #[arg(long)]
    expect_block: bool,
    /// Witness refused reads too; opening files is slower
    #[arg(long)]
    watch: bool,
    #[command(flatten)]
    common: Common,
}

impl Shell {
    pub(crate) fn run(self) -> Exit {
        let engine = warned(Engine::standing_in_for_line(
            &self.line,
            &self.common.options(),
            "shell",
        )?);
        let report = self
            .report
            .map(|path| ReportFile::claim(&path, engine.policy().composed()))
            .transpose()?;
        let options = RunOptions::new().current_dir(std::env::current_dir()?);
        match engine.shell(
            &self.line,
            &options.watch(self.watch).expect_block(self.expect_block),
            &mut Person,
        ) {
            Ok(outcome) => {
                if let Some(report) = report {
                    report.write(&outcome)?;
                }
                Ok(outcome.status())
            }
            Err(Error::Denied(decision)) => {
                complain("denied.");
                decision
                    .reasons()
                    .iter()
                    .for_each(|reason| complain(format_args!("  {reason}")));
                Ok(DENIED)
            }
            Err(Error::NeedsApproval(question)) => {
                complain("not run: this needs an approval, and there is no terminal to ask on.");
                question
                    .concerns
                    .iter()
                    .for_each(|concern| complain(format_args!("  {concern}")));
                Ok(NEEDS_APPROVAL)
            }
            Err(Error::Declined(_)) => Ok(DENIED),
            Err(error) => Err(error.into()),
        }
    }
}
