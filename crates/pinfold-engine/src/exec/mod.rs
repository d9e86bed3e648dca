//! Running a command, confined or on the host.
//!
//! Starting a sandbox forks, which only a process with one thread may do. The `pinfold` command is
//! such a process, and runs a [`Launch`] itself. Everybody else gets a [`Child`], which runs it in
//! a helper process.

#[cfg(target_os = "linux")]
mod broker;
mod child;
mod command;
mod error;
#[cfg_attr(unix, path = "helper.rs")]
#[cfg_attr(windows, path = "helper_windows.rs")]
mod helper;
mod job;
mod launch;
#[doc(hidden)]
pub mod signing;
#[cfg(unix)]
mod tree;

use std::path::PathBuf;

pub(crate) use self::child::Pipes;
pub use self::child::{Child, within};
pub use self::command::Command;
pub use self::error::RunError;
pub use self::job::HostCommand;
pub(crate) use self::job::Job;
pub(crate) use self::launch::Launch;

/// A launch starts a helper of its own for the broker, also when it is itself run by a helper.
#[cfg(target_os = "linux")]
fn start_broker(job: broker::BrokerJob, link: pinfold_sandbox::Stream) -> std::io::Result<()> {
    helper::start_detached(&Job::Broker(job), link)
}

/// The shell that runs a line.
#[cfg(unix)]
pub(crate) fn shell() -> PathBuf {
    let shells = [
        "/bin/bash",
        "/usr/bin/bash",
        "/usr/local/bin/bash",
        "/run/current-system/sw/bin/bash",
    ];
    shells
        .into_iter()
        .map(PathBuf::from)
        .find(|path| path.exists())
        .unwrap_or("/bin/sh".into())
}

/// Git's bash, or else PowerShell. Neither is looked for on `PATH`, where `bash` may start WSL.
#[cfg(windows)]
pub(crate) fn shell() -> PathBuf {
    let folder =
        |variable, usual: &str| std::env::var_os(variable).map_or(usual.into(), PathBuf::from);
    let bash = folder("ProgramFiles", r"C:\Program Files").join(r"Git\bin\bash.exe");
    let powershell =
        folder("SystemRoot", r"C:\Windows").join(r"System32\WindowsPowerShell\v1.0\powershell.exe");
    if bash.exists() { bash } else { powershell }
}
