//! `pinfold run`.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::Args;

use super::error::Exit;
use super::report::ReportFile;
use crate::Engine;
use crate::args::{Common, warned};
use crate::terminal::complain;

#[derive(Args)]
pub(crate) struct Run {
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
    pub(crate) fn run(self) -> Exit {
        let engine = warned(Engine::standing_in_for(
            self.command,
            &self.common.options(),
            "run",
        )?);
        let report = self
            .report
            .map(|path| ReportFile::claim(&path, engine.policy().composed()))
            .transpose()?;
        let outcome = engine.confine(self.watch, None)?;
        outcome.notes().iter().for_each(complain);
        if let Some(report) = report {
            report.write(&outcome)?;
        }
        Ok(outcome.status())
    }
}
