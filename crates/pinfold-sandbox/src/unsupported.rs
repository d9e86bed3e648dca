//! A system for which Pinfold has no sandbox.

use std::process::Command;

use crate::outcome::Context;
use crate::{Outcome, Plan, SandboxError};

pub(crate) fn run(_: Plan<'_>) -> Result<Outcome, SandboxError> {
    let fix = "Use `pinfold shell`, which asks before each line, or work under WSL2.";
    Err(SandboxError::new("Pinfold has a sandbox for Linux and macOS only").with_fix(fix))
}

pub(crate) fn is_available() -> bool {
    false
}

pub(crate) fn run_unconfined(mut command: Command) -> Result<u8, SandboxError> {
    command
        .status()
        .or_cannot("start the shell")
        .map(crate::status_of)
}
