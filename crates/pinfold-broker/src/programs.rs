//! The person's own programs, which hold or fetch a credential. They run on the host, and so never
//! in a folder, or from a `PATH`, that the agent can write to.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use pinfold_policy::Policy;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;

/// A password manager may wait for the person to unlock it.
const TIMEOUT: Duration = Duration::from_secs(120);
pub(crate) const MAX_OUTPUT: u64 = 1 << 20;

pub(crate) struct Programs {
    variables: Vec<(OsString, OsString)>,
    home: PathBuf,
    /// The project's git folder, whose settings the sandbox protects.
    git_folder: Option<PathBuf>,
}

impl Programs {
    pub(crate) fn new(policy: &Policy, search_path: OsString) -> Self {
        let mut variables: Vec<_> = policy
            .context
            .variables
            .iter()
            .map(|(name, value)| (name.clone(), value.clone()))
            .collect();
        variables.extend([
            ("PATH".into(), search_path),
            ("GIT_TERMINAL_PROMPT".into(), "0".into()),
        ]);
        let git_folder = policy
            .repository
            .as_ref()
            .and_then(|repository| Some(repository.folders.as_ref()?.own.clone()));
        Self {
            variables,
            home: policy.context.home.clone(),
            git_folder,
        }
    }

    pub(crate) fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .env_clear()
            .envs(self.variables.iter().cloned())
            .current_dir(&self.home)
            .kill_on_drop(true);
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        command
    }

    /// Git with the project's settings. As a bare repository, it does not move into the project.
    pub(crate) fn git(&self, arguments: &[&str]) -> Command {
        let mut command = self.command("git");
        if let Some(folder) = &self.git_folder {
            command
                .env("GIT_DIR", folder)
                .env("GIT_IMPLICIT_WORK_TREE", "0");
        }
        command
            .args([
                "-c",
                "core.hooksPath=/dev/null",
                "-c",
                "core.fsmonitor=false",
            ])
            .args(arguments);
        command
    }
}

/// What a program prints for this input. The error completes "the program ...", and holds nothing
/// that it has printed.
pub(crate) async fn output_of(mut command: Command, input: &str) -> Result<String, String> {
    let mut child = command
        .spawn()
        .map_err(|error| format!("cannot be started ({error})"))?;
    let run = async {
        if let Some(mut stdin) = child.stdin.take() {
            // It may not want any.
            let _ = stdin.write_all(input.as_bytes()).await;
        }
        let mut output = String::new();
        if let Some(stdout) = child.stdout.take() {
            stdout.take(MAX_OUTPUT).read_to_string(&mut output).await?;
        }
        Ok::<_, std::io::Error>((child.wait().await?, output))
    };
    match tokio::time::timeout(TIMEOUT, run).await {
        Ok(Ok((status, output))) if status.success() => Ok(output),
        Ok(Ok((status, _))) => Err(format!("has failed ({status})")),
        Ok(Err(error)) => Err(format!("cannot be read ({error})")),
        Err(_) => Err("has taken over two minutes".into()),
    }
}
