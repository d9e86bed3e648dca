//! Why a tool call fails, or a server cannot be started.

use std::io;
use std::path::PathBuf;

use pinfold_engine::request::NOT_ENROLLED;
use pinfold_policy::Setting;

use crate::operations::OperationError;
use crate::prepare::PrepareError;
use crate::{PolicyError, RunError, SessionError};

/// Its message is the tool's result, which the model reads.
#[derive(Debug, thiserror::Error)]
pub(super) enum ToolError {
    #[error("{refusal} {how_to_approve}")]
    NotApproved {
        refusal: crate::Error,
        how_to_approve: String,
    },
    #[error("The call was cancelled.")]
    Cancelled,
    #[error("Too many calls are running.")]
    TooManyCalls,
    #[error("`{name}` must be of the type {kind}.")]
    WrongType {
        name: &'static str,
        kind: &'static str,
    },
    #[error("`{0}` is longer than 512 KiB.")]
    TooLong(&'static str),
    #[error("The path names a folder: use create_directory.")]
    PathIsFolder,
    #[error("The file is larger than 16 MiB: use run_command.")]
    FileTooLarge,
    #[error("The file is not UTF-8 text.")]
    NotUtf8,
    #[error("`old_string` is empty.")]
    OldStringEmpty,
    #[error("`old_string` does not stand in the file.")]
    OldStringMissing,
    #[error("`old_string` stands {0} times: give more of it, or set `replace_all`.")]
    OldStringRepeated(usize),
    #[error("The file would grow by more than 16 MiB.")]
    EditTooLarge,
    #[error("A glob must stay beneath its folder: name that in `path`.")]
    GlobLeavesFolder,
    #[error("{}: {cause}", folder.display())]
    WorkingFolder { folder: PathBuf, cause: io::Error },
    #[error("{output}\n[Exit status {status}]")]
    CommandFailed { output: String, status: u8 },
    #[error("{output}\n[Ended after {seconds} seconds]")]
    TimedOut { output: String, seconds: u64 },
    #[error("{0}")]
    MalformedAddress(String),
    #[error("HTTP {status}\n{body}")]
    HttpStatus {
        status: ureq::http::StatusCode,
        body: String,
    },
    #[error("There were more than {0} redirects.")]
    TooManyRedirects(usize),
    #[error("{NOT_ENROLLED}")]
    NotEnrolled,
    #[error("Each choice must be text.")]
    ChoiceNotText,
    /// An operation or a step of a preparation.
    #[error("{output}{summary}")]
    StepFailed { output: String, summary: String },
    #[error(transparent)]
    Engine(#[from] crate::Error),
    #[error(transparent)]
    Operation(#[from] OperationError),
    #[error(transparent)]
    Prepare(#[from] PrepareError),
    #[error(transparent)]
    Glob(#[from] globset::Error),
    #[error(transparent)]
    Regex(#[from] regex::Error),
    #[error(transparent)]
    Url(#[from] url::ParseError),
    #[error(transparent)]
    Http(#[from] ureq::Error),
    #[error(transparent)]
    Header(#[from] ureq::http::header::ToStrError),
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum ServerError {
    #[error("an alias is one word, with no slash, wildcard or bracket")]
    InvalidAlias,
    #[error("the policy lets no server run outside the sandbox")]
    SandboxRequired,
    #[error("there is no sandbox here. To run the server unconfined, set {} = false", .0.name())]
    NoSandbox(Setting),
    #[error("{}: {cause}", program.display())]
    Spawn { program: PathBuf, cause: io::Error },
    #[error(transparent)]
    Policy(#[from] PolicyError),
    #[error(transparent)]
    Run(#[from] RunError),
    #[error(transparent)]
    Session(#[from] SessionError),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Engine(#[from] crate::Error),
}
