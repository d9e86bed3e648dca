//! `pinfold policy replay`.

use std::path::PathBuf;

use clap::Args;
use serde_json::json;

use super::error::Exit;
use crate::args::{Common, FilterFlags};
use crate::learn::Comparison;
use crate::terminal::{print_json, say};

#[derive(Args)]
pub(crate) struct Replay {
    /// The candidate, in place of your policy; nothing is run or saved
    file: PathBuf,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    filter: FilterFlags,
    #[command(flatten)]
    common: Common,
}

impl Replay {
    pub(crate) fn run(self) -> Exit {
        let Comparison {
            replayed,
            skipped,
            differences,
        } = Comparison::with(&self.file, &self.common.options(), &self.filter.filter())?;
        if self.json {
            print_json(
                &json!({"version": 1, "replayed": replayed, "skipped": skipped, "differences": differences}),
            )?;
            return Ok(0);
        }
        for group in differences.chunk_by(|one, other| one.project == other.project) {
            say(format_args!("In {}:", group[0].project))?;
            for each in group {
                say(format_args!(
                    "  {} -> {}  {}x  {}",
                    each.recorded, each.candidate, each.count, each.subject
                ))?;
            }
        }
        let changed: usize = differences.iter().map(|each| each.count).sum();
        say(format_args!(
            "{changed} of {replayed} recorded calls and blocks would be decided differently."
        ))?;
        if skipped > 0 {
            say(format_args!(
                "{skipped} more were not recorded in full, or their project is gone."
            ))?;
        }
        Ok(0)
    }
}
