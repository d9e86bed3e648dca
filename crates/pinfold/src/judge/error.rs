//! Why the hook blocks a call without a verdict, or a wrapped line cannot run.

use pinfold_engine::approval::TokenError;

use crate::clients::ClientError;
use crate::{PolicyError, SessionError};

#[derive(Debug, thiserror::Error)]
pub(crate) enum HookError {
    #[error("the payload is larger than 16 MiB")]
    PayloadTooLarge,
    #[error("the payload cannot be read: {0}")]
    MalformedPayload(String),
    #[error("the call has no `command`")]
    NoCommand,
    #[error("Pinfold's own path is unknown")]
    UnknownBinary,
    #[error("Pinfold's own path is not UTF-8")]
    BinaryNotUtf8,
    #[error(transparent)]
    Client(#[from] ClientError),
    #[error(transparent)]
    Token(#[from] TokenError),
    #[error(transparent)]
    Engine(#[from] crate::Error),
    #[error(transparent)]
    Policy(#[from] PolicyError),
    #[error(transparent)]
    Session(#[from] SessionError),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}
