//! `pinfold policy lint`.

use std::path::PathBuf;

use clap::Args;
use serde_json::json;

use super::error::Exit;
use crate::args::{Common, load};
use crate::terminal::{print_json, say};

#[derive(Args)]
pub(crate) struct Review {
    /// The policy to examine, in place of yours
    #[arg(conflicts_with = "policy")]
    file: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    common: Common,
}

impl Review {
    fn policy(&self) -> Result<crate::Policy, crate::PolicyError> {
        load(
            self.file
                .iter()
                .fold(self.common.options().builder(), crate::PolicyBuilder::file),
        )
    }

    pub(crate) fn lint(self) -> Exit {
        let findings = crate::policy_report::findings(self.policy()?.composed());
        if self.json {
            print_json(&json!({ "findings": findings }))?;
        } else if findings.is_empty() {
            say("No findings.")?;
        } else {
            findings.iter().try_for_each(|finding| say(&finding.text))?;
        }
        Ok(u8::from(!findings.is_empty()))
    }
}
