//! How a command line is run.

use std::io::PipeReader;
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

/// How a command line is run. By default it starts in the project, has this process's streams, and
/// has no time limit.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct RunOptions<'a> {
    pub(super) cwd: PathBuf,
    pub(super) watch: bool,
    pub(super) expects_block: bool,
    pub(super) timeout: Option<Duration>,
    pub(super) capture: Option<usize>,
    pub(super) merges_errors: bool,
    pub(super) cancel: Option<&'a AtomicBool>,
    pub(super) preamble: String,
    pub(super) input: Option<&'a PipeReader>,
    pub(super) sink: Option<&'a dyn Sink>,
}

/// Takes a line's output (0) and errors (1) as they come. The line waits while this does.
#[doc(hidden)]
pub trait Sink: std::fmt::Debug + Sync + std::panic::RefUnwindSafe {
    fn take(&self, stream: usize, bytes: &[u8]);
}

impl<'a> RunOptions<'a> {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// The folder in which [`Engine::shell`](super::Engine::shell) judges and starts the line.
    pub fn current_dir(self, folder: impl Into<PathBuf>) -> Self {
        Self {
            cwd: folder.into(),
            ..self
        }
    }

    /// Witnesses refused reads too, which slows opening files.
    pub fn watch(self, watch: bool) -> Self {
        Self { watch, ..self }
    }

    /// The line is expected to need more than the sandbox gives, so that is asked for before the
    /// first attempt.
    pub fn expect_block(self, expects_block: bool) -> Self {
        Self {
            expects_block,
            ..self
        }
    }

    /// Kills each attempt after this time. See
    /// [`Outcome::stopped`](crate::outcome::Outcome::stopped).
    pub fn timeout(self, limit: Duration) -> Self {
        Self {
            timeout: Some(limit),
            ..self
        }
    }

    /// Gives the line no input, and puts its output and errors into the outcome. Of each, at most
    /// `limit` bytes are kept: the start and the end, with a line between them that says how much
    /// is missing.
    pub fn capture(self, limit: usize) -> Self {
        Self {
            capture: Some(limit),
            ..self
        }
    }

    /// Where its output is captured or piped, sends its errors the same way.
    pub fn merge_stderr(self) -> Self {
        Self {
            merges_errors: true,
            ..self
        }
    }

    /// Kills a line that the engine waits for once another thread sets this flag. A spawned one has
    /// `kill`.
    pub fn cancel_on(self, flag: &'a AtomicBool) -> Self {
        Self {
            cancel: Some(flag),
            ..self
        }
    }

    /// Beside `capture`: gives the line this input, and hands its output to `sink` in place of the
    /// outcome.
    #[doc(hidden)]
    pub fn streams(self, input: Option<&'a PipeReader>, sink: Option<&'a dyn Sink>) -> Self {
        Self {
            input,
            sink,
            ..self
        }
    }

    /// Shell code of Pinfold's own that runs first, and is not judged.
    #[doc(hidden)]
    pub fn preamble(self, preamble: String) -> Self {
        Self { preamble, ..self }
    }
}
