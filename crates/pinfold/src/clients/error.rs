//! Why a client's payload cannot be read, or its settings cannot be changed.

use std::io;
use std::path::PathBuf;

use pinfold_engine::resolve::glob::MAY_LEAVE;

#[derive(Debug, thiserror::Error)]
pub(crate) enum ClientError {
    #[error("the call's arguments cannot be read: {0}")]
    Arguments(pinfold_engine::call::ReadError),
    #[error("the payload names no tool")]
    NoTool,
    #[error("the payload names no workspace")]
    NoWorkspace,
    #[error("the tool's name can be split into a server and a tool in more than {0} ways")]
    AmbiguousToolName(usize),
    #[error("Monitor's `ws` connects from outside the sandbox: watch the address with a `command`")]
    UnconfinedWebSocket,
    #[error(
        "only `preToolUse` can put a command into the sandbox, so register the hook for that event"
    )]
    WrongEvent,
    #[error("{MAY_LEAVE}")]
    GlobLeavesFolder,
    #[error("Pinfold's own path is unknown, or not UTF-8")]
    UnknownBinary,
    #[error("guarded-yolo is never saved: grant it with `pinfold session allow`")]
    YoloNotSaved,
    #[error("the administrator's settings are written only on Linux and macOS")]
    NoManagedSettings,
    #[error("{} is neither a client nor a file", .0.display())]
    NeitherClientNorFile(PathBuf),
    #[error("{} is for all users, so all must be able to read it, and only root to change it", .0.display())]
    NotRoots(PathBuf),
    #[error("cannot write {}: {cause}", file.display())]
    Write { file: PathBuf, cause: io::Error },
    #[error("{} was left as it is: {cause}", file.display())]
    Settings { file: PathBuf, cause: SettingsError },
    #[error("cannot remove {}: {cause}", file.display())]
    Remove { file: PathBuf, cause: io::Error },
    #[error(transparent)]
    File(#[from] pinfold_policy::PolicyError),
    #[error(transparent)]
    Regex(#[from] regex::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// What is wrong with the content of a settings file.
#[derive(Debug, thiserror::Error)]
pub(crate) enum SettingsError {
    #[error(transparent)]
    Syntax(#[from] jsonc_parser::errors::ParseError),
    #[error(transparent)]
    Toml(#[from] toml_edit::TomlError),
    #[error("it does not hold an object")]
    NotAnObject,
    #[error("`hooks` is not an object")]
    HooksNotAnObject,
    #[error("`hooks.{0}` is not a list")]
    EventNotAList(&'static str),
    #[error("`hooks` or its `{0}` stands twice")]
    DuplicateKey(&'static str),
}
