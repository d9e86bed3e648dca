//! Running a command confined.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::time::Duration;

use pinfold_policy::{Secret, StepRestrictions};
use pinfold_sandbox::Stream;

use super::child::{Child, Pipes};
use super::error::RunError;
use super::job::Job;
use super::launch::Launch;
use crate::outcome::Outcome;
use crate::policy::Policy;

/// A command that runs in the sandbox, made by [`Policy::command`]. It is confined, not judged.
///
/// ```no_run
/// let policy = pinfold::Policy::load(".")?;
/// let outcome = policy.command("cargo").arg("test").run()?;
/// for block in outcome.blocks() {
///     eprintln!("blocked: {} {}", block.attempt().name(), block.target().display());
/// }
/// assert_eq!(outcome.status(), 0);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
#[must_use]
pub struct Command {
    policy: Policy,
    launch: Secret<Launch>,
    variables: Secret<Vec<(OsString, OsString)>>,
    stdio: [Option<Stream>; 3],
    timeout: Option<Duration>,
    scratch: Option<PathBuf>,
}

impl Policy {
    /// A command to run under this policy.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        Command {
            policy: self.clone(),
            launch: Secret(Launch {
                words: vec![program.as_ref().into()],
                ..Launch::default()
            }),
            variables: Secret::default(),
            stdio: Default::default(),
            timeout: None,
            scratch: None,
        }
    }
}

impl Command {
    /// Adds an argument.
    pub fn arg(self, argument: impl AsRef<OsStr>) -> Self {
        self.args([argument])
    }

    /// Adds arguments.
    pub fn args(mut self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.launch.words.extend(
            arguments
                .into_iter()
                .map(|argument| argument.as_ref().to_owned()),
        );
        self
    }

    /// The folder to start in. The default is the project.
    pub fn current_dir(mut self, folder: impl AsRef<Path>) -> Self {
        self.launch.cwd = folder.as_ref().into();
        self
    }

    /// Sets a variable. The policy treats it like any other: it may grant a tool's folder, or be
    /// removed as a secret.
    pub fn env(mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        self.variables
            .push((name.as_ref().into(), value.as_ref().into()));
        self
    }

    /// Witnesses refused reads too, which slows opening files.
    pub fn watch(mut self, watch: bool) -> Self {
        self.launch.watch = watch;
        self
    }

    /// Standard input, such as a file or a pipe. The default is this process's.
    pub fn stdin(self, file: impl Into<Stream>) -> Self {
        self.stream(0, file.into())
    }

    /// Standard output. The default is this process's. Read a pipe from another thread, since `run`
    /// waits.
    pub fn stdout(self, file: impl Into<Stream>) -> Self {
        self.stream(1, file.into())
    }

    /// Standard error, as [`stdout`](Self::stdout).
    pub fn stderr(self, file: impl Into<Stream>) -> Self {
        self.stream(2, file.into())
    }

    fn stream(mut self, number: usize, file: Stream) -> Self {
        self.stdio[number] = Some(file);
        self
    }

    /// Kills the command, and all that it has started, after this time. See [`Outcome::stopped`].
    pub fn timeout(mut self, limit: Duration) -> Self {
        self.timeout = Some(limit);
        self
    }

    /// Marks it as a server, all of whose blocks are recorded at once.
    #[doc(hidden)]
    pub fn serving(mut self) -> Self {
        self.launch.is_server = true;
        self
    }

    /// Records its blocks in the ledger, under this name.
    pub fn recorded_as(mut self, subject: impl Into<String>) -> Self {
        self.launch.subject = Some(subject.into());
        self
    }

    /// Makes it a step of a preparation, whose `scratch` folder goes when it has ended.
    #[doc(hidden)]
    pub fn restricted(mut self, restrictions: StepRestrictions, scratch: &Path) -> Self {
        (self.launch.restrictions, self.scratch) = (Some(restrictions), Some(scratch.into()));
        self
    }

    /// Runs the command and waits for it. Outside a session, nothing that it started is left
    /// running.
    pub fn run(self) -> Result<Outcome, RunError> {
        self.start(Pipes::None)?.wait()
    }

    /// Starts the command. Each stream that has not been set is a pipe in the [`Child`].
    pub fn spawn(self) -> Result<Child, RunError> {
        self.start(Pipes::Separate)
    }

    /// As `spawn`, with its output and errors in one pipe.
    #[doc(hidden)]
    pub fn spawn_merged(self) -> Result<Child, RunError> {
        self.start(Pipes::Merged)
    }

    fn start(self, pipes: Pipes) -> Result<Child, RunError> {
        let mut job = Job::confined(self.policy.composed(), self.launch.0);
        if let Job::Confined {
            policy,
            scratch,
            inherits_descriptors,
            ..
        } = &mut job
        {
            // As under `pinfold run`, it may use what its caller has left open for it, such as a
            // job server.
            *inherits_descriptors = true;
            policy.context.variables.extend(self.variables.0);
            *scratch = self.scratch.map(Into::into);
        }
        Child::start(&job, self.stdio, pipes, self.timeout)
    }
}
