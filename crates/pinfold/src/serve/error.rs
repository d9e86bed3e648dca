//! Why a request has no result.

use serde_json::{Value, json};

use crate::judge::HookError;
use crate::peer::{BAD_PARAMETERS, NO_SUCH_METHOD};
use crate::steps::StepsError;
use crate::{Answer, Error, Question};

const INVALID_REQUEST: i32 = -32600;
const DENIED: i32 = 1;
const NOT_APPROVED: i32 = 2;
const CANCELLED: i32 = 3;
const UNKNOWN_PROTOCOL: i32 = 4;
const NOT_FOUND: i32 = 5;
const FAILED: i32 = 6;

#[derive(Debug, thiserror::Error)]
pub(super) enum ServeError {
    #[error("`initialize` comes first, and only once")]
    Handshake,
    #[error("this Pinfold speaks version {0} of the protocol")]
    Protocol(u64),
    #[error("a call with this id is still running")]
    IdInUse,
    #[error("{0} calls are running already")]
    TooManyCalls(usize),
    #[error("there is no method {0:?}")]
    NoSuchMethod(String),
    #[error("the parameters cannot be read: {0}")]
    Parameters(#[from] serde_json::Error),
    #[error("the parameters cannot be used: {0}")]
    BadValue(String),
    #[error("This would have to run outside the sandbox, so it was not run. {0}")]
    NeedsHost(String),
    #[error("the call was cancelled")]
    Cancelled,
    #[error(transparent)]
    Engine(#[from] Error),
    #[error(transparent)]
    Hook(#[from] HookError),
    #[error(transparent)]
    Steps(#[from] StepsError),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

impl ServeError {
    pub(super) fn bad_value(cause: impl ToString) -> Self {
        Self::BadValue(cause.to_string())
    }

    pub(super) fn to_json(&self) -> Value {
        let (code, data) = match self {
            Self::Handshake | Self::IdInUse => (INVALID_REQUEST, json!({})),
            Self::NoSuchMethod(_) => (NO_SUCH_METHOD, json!({})),
            Self::Parameters(_) | Self::BadValue(_) => (BAD_PARAMETERS, json!({})),
            Self::Engine(Error::Denied(decision)) => (DENIED, json!({"decision": decision})),
            Self::Engine(Error::NeedsApproval(question) | Error::Declined(question)) => {
                (NOT_APPROVED, json!({"question": shown(question)}))
            }
            Self::Cancelled => (CANCELLED, json!({})),
            Self::Protocol(known) => (UNKNOWN_PROTOCOL, json!({"supported": [known]})),
            Self::Io(error) if error.kind() == std::io::ErrorKind::NotFound => {
                (NOT_FOUND, json!({}))
            }
            _ => (FAILED, json!({})),
        };
        json!({"code": code, "message": self.to_string(), "data": data})
    }
}

/// A question as the caller gets it.
pub(super) fn shown(question: &Question) -> Value {
    let all = [Answer::Once, Answer::Session, Answer::Always, Answer::No];
    json!({
        "kind": question.kind,
        "title": question.title,
        "subject": question.subject,
        "content": question.content,
        "explanation": question.explanation(),
        "answers": all.into_iter().filter(|answer| question.offers(*answer)).collect::<Vec<_>>(),
        "saves": question.saved_by_always(),
    })
}
