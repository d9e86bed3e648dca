//! `pinfold policy show`.

use std::ffi::OsString;

use clap::Args;

use super::error::Exit;
use crate::args::Common;
use crate::policy_report;

#[derive(Args)]
pub(crate) struct Show {
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Show the tool grants that this command would get; it is not run
    #[arg(value_name = "CMD", trailing_var_arg = true)]
    command: Vec<OsString>,
    #[command(flatten)]
    common: Common,
}

impl Show {
    pub(crate) fn run(self) -> Exit {
        let policy = crate::commands::in_force::policy(&self.common, self.command)?;
        policy_report::print(policy.composed(), self.json)?;
        Ok(0)
    }
}
