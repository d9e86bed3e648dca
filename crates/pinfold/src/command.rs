//! Running a command confined.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use pinfold_policy::git::Part;
use pinfold_policy::{Access, HostContext, Ruling, Secret, real_path};
pub use pinfold_sandbox::{Attempt, Gap};
use pinfold_sandbox::{Plan, SandboxError, SessionAttachment, Stream};

use crate::policy::{Policy, PolicyError};

/// Why a command was not run, or was cut short. It has not run unconfined.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct RunError(#[from] Failure);

#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error(transparent)]
    Policy(PolicyError),
    #[error("the sandbox failed: {0}")]
    Sandbox(SandboxError),
    #[error("cannot start in {}: {}", .0.display(), .1)]
    Folder(PathBuf, std::io::Error),
}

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
    words: Secret<Vec<OsString>>,
    cwd: Option<PathBuf>,
    variables: Secret<Vec<(OsString, OsString)>>,
    watch: bool,
    stdio: [Option<Stream>; 3],
}

impl Command {
    pub(crate) fn new(policy: Policy, program: &OsStr) -> Self {
        Self {
            policy,
            words: Secret(vec![program.into()]),
            cwd: None,
            variables: Secret::default(),
            watch: false,
            stdio: Default::default(),
        }
    }

    /// Adds an argument.
    pub fn arg(self, argument: impl AsRef<OsStr>) -> Self {
        self.args([argument])
    }

    /// Adds arguments.
    pub fn args(mut self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.words.extend(arguments.into_iter().map(|argument| argument.as_ref().to_owned()));
        self
    }

    /// The folder to start in. The default is the project.
    pub fn current_dir(mut self, folder: impl AsRef<Path>) -> Self {
        self.cwd = Some(folder.as_ref().into());
        self
    }

    /// Sets a variable. The policy treats it like any other: it may grant a tool's folder, or be removed as a secret.
    pub fn env(mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        self.variables.push((name.as_ref().into(), value.as_ref().into()));
        self
    }

    /// Witnesses refused reads too, which slows opening files.
    pub fn watch(mut self, watch: bool) -> Self {
        self.watch = watch;
        self
    }

    /// Standard input, such as a file or a pipe. The default is this process's.
    pub fn stdin(self, file: impl Into<Stream>) -> Self {
        self.stream(0, file.into())
    }

    /// Standard output. The default is this process's. Read a pipe from another thread, since `run` waits.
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

    /// Runs the command and waits for it. Nothing that it started is left running.
    pub fn run(mut self) -> Result<Outcome, RunError> {
        // Tool grants depend on the command, and on what exists now.
        let mut context = HostContext { command: self.words.to_vec(), ..self.policy.0.context.clone() };
        context.variables.extend(std::mem::take(&mut self.variables.0));
        self.policy = self.policy.recomposed([], context).map_err(Failure::Policy)?;
        self.launch(false, None)
    }

    /// Runs under the policy as it stands. If `stands_in`, this process takes the command's signals, and ends with it.
    pub(crate) fn launch(
        self,
        stands_in: bool,
        attachment: Option<SessionAttachment<'_>>,
    ) -> Result<Outcome, RunError> {
        let Self { policy, words, cwd, watch, stdio, .. } = self;
        let policy = policy.0;
        let project = &policy.context.project;
        let cwd = match cwd {
            Some(cwd) => real_path(&project.join(&cwd)).map_err(|error| Failure::Folder(cwd, error))?,
            None => project.clone(),
        };
        let signing = crate::signing::key_for(&policy).and_then(Result::ok);
        let outcome = pinfold_sandbox::run(Plan {
            policy: &policy,
            command: words.0,
            cwd,
            watch,
            stdio,
            stands_in,
            attachment,
            signing,
            cancel: None,
        });
        let pinfold_sandbox::Outcome { status, not_started, enforcement, blocks, not_held, shortfalls } =
            outcome.map_err(Failure::Sandbox)?;
        Ok(Outcome {
            status,
            not_started,
            enforcement: enforcement.name(),
            blocks: blocks.into_iter().map(Block).collect(),
            not_held,
            shortfalls,
            ledger_error: None,
        })
    }
}

/// How a confined command ended.
#[derive(Debug, Clone)]
#[must_use]
pub struct Outcome {
    status: u8,
    pub(crate) not_started: Option<String>,
    enforcement: &'static str,
    blocks: Vec<Block>,
    pub(crate) not_held: Vec<Gap>,
    pub(crate) shortfalls: Vec<SandboxError>,
    /// Why its blocks could not be recorded.
    pub(crate) ledger_error: Option<String>,
}

impl Outcome {
    pub(crate) fn of_host(status: u8) -> Self {
        Self {
            status,
            not_started: None,
            enforcement: "none",
            blocks: Vec::new(),
            not_held: Vec::new(),
            shortfalls: Vec::new(),
            ledger_error: None,
        }
    }

    /// The exit status: 128 plus the number of a fatal signal, 126 if it could not be run, 127 if it was not found.
    pub fn status(&self) -> u8 {
        self.status
    }

    /// The stable name of the mechanism that held the command.
    pub fn enforcement(&self) -> &'static str {
        self.enforcement
    }

    /// What the sandbox refused, once each, in order of first sight.
    pub fn blocks(&self) -> &[Block] {
        &self.blocks
    }

    /// What this host could not hold.
    pub fn not_held(&self) -> &[Gap] {
        &self.not_held
    }
}

/// A refusal that the sandbox itself made. It is never inferred from the command's output.
#[derive(Debug, Clone)]
pub struct Block(pub(crate) pinfold_sandbox::Block);

impl Block {
    /// What the policy says of the path, unless the block is about a connection.
    pub(crate) fn ruling<'a>(&self, policy: &'a pinfold_policy::Policy) -> Option<(Access, Ruling<'a>)> {
        let access = match self.attempt() {
            Attempt::Read => Access::Read,
            Attempt::Write => Access::Write,
            _ => return None,
        };
        let path = Path::new(self.target());
        Some((access, policy.files.judge_real(access, path, Part::at(path))))
    }

    /// What the policy says of the host, if the block is about a TCP connection that the policy refused by its name.
    pub(crate) fn host_ruling<'a>(&self, policy: &'a pinfold_policy::Policy) -> Option<Ruling<'a>> {
        let target = self.target().to_str().filter(|target| !target.starts_with('/') && self.0.cause.is_none())?;
        policy.network.judge_entry(target, &Default::default()).pop()
    }

    /// What was tried.
    pub fn attempt(&self) -> Attempt {
        self.0.attempt
    }

    /// The real path, or `address:port`.
    pub fn target(&self) -> &OsStr {
        &self.0.target
    }
}
