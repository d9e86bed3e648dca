//! What a record says. These names are a stored format.

use pinfold_policy::Verdict;
use pinfold_sandbox::Attempt;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::approval::{Answer, QuestionKind};
use crate::decision::{Code, Run};

/// One record of the [`Ledger`](super::Ledger). Secrets in its texts are masked, and a text that
/// was cut ends in `…`.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Record {
    /// Its number, from 1.
    #[serde(skip_serializing)]
    pub seq: u64,
    /// When it was written, in RFC 3339 and UTC.
    #[serde(skip_serializing)]
    pub time: String,
    /// What happened.
    #[serde(flatten)]
    pub event: Event,
    /// Who or what gave the verdict.
    pub decider: Decider,
    /// How it ended.
    pub verdict: Verdict,
    /// The command line, or what the call does.
    pub subject: String,
    /// The project in which it was judged.
    pub project: String,
    /// The session's id.
    pub session: Option<String>,
    /// The rule that decided, or those that an answer has saved.
    pub rule: Option<String>,
    /// The file that holds that rule.
    pub source: Option<String>,
    /// The client or server that the call came through.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub via: Option<String>,
    /// A hash of all that the policy's sources stated.
    pub policy_digest: String,
    #[serde(skip)]
    pub(super) json: String,
}

impl Record {
    /// The line that it is stored as, with its hashes.
    pub fn json(&self) -> &str {
        &self.json
    }
}

/// The part of a [`Record`] that depends on its kind.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "lowercase")]
#[non_exhaustive]
pub enum Event {
    /// A call was decided.
    Decision(DecisionEvent),
    /// A question was answered.
    Answer(AnswerEvent),
    /// The sandbox refused something.
    Block(BlockEvent),
    /// The broker has sent a request for a command.
    Request(RequestEvent),
}

/// Who or what is known to have given a verdict.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Decider {
    /// The policy.
    Policy,
    /// A person: at Pinfold's own prompt, by `approve`, or on the page.
    Person,
    /// A client or a program that was handed the question. It does not say whether it put it to
    /// anybody.
    Client,
    /// The sandbox.
    Sandbox,
}

/// A call was decided.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct DecisionEvent {
    /// The kind of cause.
    pub code: Code,
    /// The first twelve reasons.
    pub reasons: Vec<RecordedReason>,
    /// For a command line: where it would run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run: Option<Run>,
    /// For a command line: its scope and harm, as `pinfold check --json` gives them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shell: Option<Value>,
    /// The call without its content, as `pinfold check --batch` takes it.
    #[serde(default)]
    pub call: Value,
}

/// A [`Reason`](crate::decision::Reason) as it was recorded.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RecordedReason {
    /// Its stable name.
    pub id: String,
    /// Its sentence.
    pub text: String,
}

/// A question was answered.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct AnswerEvent {
    /// What it was about.
    pub question: QuestionKind,
    /// The answer.
    pub answer: RecordedAnswer,
    /// For a command line: where a yes lets it run.
    pub run: Option<Run>,
    /// What is known, where no person is known to have answered.
    pub note: Option<String>,
}

/// An [`Answer`], or the end of one that lasted.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum RecordedAnswer {
    /// A session's grant was taken back.
    Revoked,
    /// The answer that was given.
    #[serde(untagged)]
    Given(Answer),
}

/// The sandbox refused something.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct BlockEvent {
    /// What was tried.
    pub access: Attempt,
    /// The real path, `address:port`, or the request.
    pub target: String,
    /// It is a program's own probing of a known place.
    #[serde(default)]
    pub noise: bool,
}

/// The broker has sent a request for a command.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RequestEvent {
    /// The name of the credential that it carried, if any.
    pub credential: Option<String>,
    /// Its method. Over SSH, git's command.
    pub method: String,
    /// The host, with any port that is not the usual one.
    pub host: String,
    /// Without its query.
    pub path: String,
    /// The server's status, or the exit status of `ssh`. `None` if there was no answer.
    pub status: Option<u16>,
}
