//! `pinfold completions`.

use std::io::{self, Write};

use clap::Args;
use clap_complete::Shell;

use super::error::Exit;

#[derive(Args)]
pub(crate) struct Completions {
    /// The shell to complete in
    #[arg(ignore_case = true)]
    shell: Shell,
}

impl Completions {
    pub(crate) fn run(self, mut grammar: clap::Command) -> Exit {
        // The generator panics at a closed pipe.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut grammar, "pinfold", &mut script);
        Ok(io::stdout().write_all(&script).map(|()| 0)?)
    }
}
