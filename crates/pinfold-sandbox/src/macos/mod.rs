//! The macOS sandbox: the policy as a Seatbelt profile, which `sandbox-exec` applies.
//!
//! ```text
//! launcher (this process): serves the proxy and the signing socket, and passes signals on
//!   `- sandbox-exec, which becomes the command
//! ```

#![cfg_attr(
    not(target_os = "macos"),
    allow(dead_code, reason = "only its tests are built here")
)]

mod environment;
mod filter;
mod launcher;
mod paths;
mod profile;
mod proxy;
mod self_test;
#[expect(unsafe_code, reason = "the system calls that have no safe wrapper")]
mod sys;
#[cfg(test)]
mod tests;

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::Command;

#[cfg(target_os = "macos")]
pub(crate) use self::launcher::clear;
use crate::outcome::{Context, Gap, SandboxError};

/// Never looked for on `PATH`.
const SANDBOX_EXEC: &str = "/usr/bin/sandbox-exec";

const GAPS: &[Gap] = &[
    Gap {
        id: "blocks",
        text: "Only what the proxy and the signing socket refuse is witnessed. Other refusals are not reported, and offer no retry.",
    },
    Gap {
        id: "metadata",
        text: "A command can see whether any path exists, with its size and times.",
    },
    Gap {
        id: "process-arguments",
        text: "A command may be able to read the arguments and environment of your other processes.",
    },
    Gap {
        id: "moved-repository",
        text: "A repository can be planted with its hooks, by moving a whole folder or under a name other than .git.",
    },
    Gap {
        id: "shared-loopback",
        text: "The loopback is the host's: only published and allowed ports can be used, and a server can listen on every interface.",
    },
    Gap {
        id: "system-services",
        text: "POSIX shared memory and semaphores are the host's. Once any host is allowed, the system's certificate checker can be made to fetch from others.",
    },
    Gap {
        id: "orphans",
        text: "A command goes on, still confined, if Pinfold is killed. It then has no network, nor has a session's background job once its command has ended.",
    },
];

#[cfg(target_os = "macos")]
pub(crate) fn run(plan: crate::Plan<'_>) -> Result<crate::Outcome, SandboxError> {
    self_test::require(SANDBOX_EXEC.as_ref())?;
    let make = || {
        let path = crate::scratch::unused_path();
        crate::scratch::create(&path).or_cannot("make a private folder")?;
        Ok(path)
    };
    let shared = plan
        .attachment
        .map(|attachment| attachment.session.scratch(is_own_folder, make))
        .transpose()?;
    launcher::run(SANDBOX_EXEC.as_ref(), plan, shared)
}

/// The system clears old temporary folders away, and anyone could then take the name.
fn is_own_folder(path: &Path) -> bool {
    path.symlink_metadata()
        .is_ok_and(|found| found.is_dir() && found.uid() == rustix::process::geteuid().as_raw())
}

pub(crate) fn is_available() -> bool {
    self_test::require(SANDBOX_EXEC.as_ref()).is_ok()
}

pub(crate) fn retest() -> Result<(), SandboxError> {
    self_test::repeat(SANDBOX_EXEC.as_ref())
}

pub(crate) fn run_unconfined(mut command: Command) -> Result<u8, SandboxError> {
    let status = launcher::wait_for(command.spawn().or_cannot("start the shell")?, true, None)?;
    Ok(status.unwrap_or(crate::outcome::CANCELLED))
}
