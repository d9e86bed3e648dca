//! Why an operation did not start, or did not succeed.

use std::io;
use std::path::PathBuf;

use crate::RunError;

pub(super) type Result<T, E = OperationError> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub(crate) enum OperationError {
    #[error("this cannot run in the sandbox. An agent calls the tool run_operation")]
    InsideSandbox,
    #[error("there is no operation {0}. `pinfold op list` shows them")]
    UnknownOperation(String),
    #[error("this project has no operation {0}. `pinfold op status` lists them")]
    UnknownId(String),
    #[error("another operation runs in this project. `pinfold op status` shows it")]
    AlreadyRunning,
    #[error(
        "a process of the interrupted operation {0} still runs. End it, or disregard it with `pinfold op cancel {0}`"
    )]
    ProcessesRemain(String),

    #[error("write CHOICE=VALUE")]
    ChoiceSyntax,
    #[error("{operation} has no choice `{choice}`")]
    UnknownChoice { operation: String, choice: String },
    #[error("a choice has at most {limit} bytes")]
    ChoiceTooLong { limit: usize },
    #[error("No {0} was found.")]
    NothingToChoose(String),
    #[error("Choose `{name}` from: {}.", values.join(", "))]
    MustChoose { name: String, values: Vec<String> },

    #[error("It was cancelled.")]
    Cancelled,
    #[error("It passed its time limit.")]
    TimedOut,
    #[error("It was ended.")]
    Killed,
    #[error("{0} could not be run. Install it, and put it on PATH.")]
    ProgramMissing(String),
    #[error("{program} could not be run: {source}.")]
    Spawn { program: String, source: io::Error },
    #[error("{program} ended with status {status}; `pinfold op log {id}` shows why.")]
    CommandFailed {
        program: String,
        status: u8,
        id: String,
    },
    #[error("{0}-run has started no app in this project.")]
    NoAppStarted(&'static str),

    #[error("Xcode's listing is not JSON.")]
    ListingNotJson,
    #[error("{} is not a product of this build.", .0.display())]
    NotBuildProduct(PathBuf),
    #[error("This scheme builds no app. Choose one that does.")]
    SchemeHasNoApp,
    #[error("The build has no {0}.")]
    MissingBuildSetting(&'static str),

    #[error("The Android SDK was not found. Install it, and set ANDROID_HOME.")]
    NoAndroidSdk,
    #[error("There is no gradlew in the project or in android/.")]
    NoGradleWrapper,
    #[error("No output-metadata.json in {} names this variant's app.", .0.display())]
    NoApplicationId(PathBuf),
    #[error("{0} has no launcher activity.")]
    NoLauncherActivity(String),
    /// Holds the line that `am start` printed.
    #[error("{0}")]
    ActivityNotStarted(String),
    #[error(
        "{0} was not installed. If its licence is not accepted, read it with `sdkmanager --licenses`."
    )]
    ImageNotInstalled(String),

    #[error(transparent)]
    Run(#[from] RunError),
    #[error(transparent)]
    Io(#[from] io::Error),
}
