//! What the person is asked, and what they can answer.

use serde::{Deserialize, Serialize};

use super::key::ApprovalKey;
use crate::decision::RequiredAccess;

/// More of a call's content than this is not kept for showing. The approval is for all of it.
pub(super) const MAX_CONTENT: usize = 64 << 10;

/// An answer to a [`Question`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Answer {
    /// Yes, for this one call.
    Once,
    /// Yes, until the session ends.
    Session,
    /// Yes, and save the question's rules or registries.
    Always,
    /// No.
    No,
}

impl Answer {
    /// Its name in the ledger.
    pub fn name(self) -> &'static str {
        match self {
            Self::Once => "once",
            Self::Session => "session",
            Self::Always => "always",
            Self::No => "no",
        }
    }
}

/// What a [`Question`] is about.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum QuestionKind {
    /// A call whose verdict is "ask".
    Run,
    /// One more attempt at a line that was blocked and failed, with what it was refused.
    Retry,
    /// Running a line on the host from the start, because the caller expects the sandbox to block
    /// it.
    ExpectedBlock,
    /// Preparing a project.
    Prepare,
    /// A standing grant for a session.
    Grant,
}

/// Something that needs a yes. Its texts can hold an agent's: escape them for wherever they are
/// shown.
// Tickets and waiting approvals store it, so these names are a stored format.
#[derive(Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Question {
    /// What it is about.
    pub kind: QuestionKind,
    /// The question itself, in a few words.
    pub title: String,
    /// The command line, or what the call does.
    pub subject: String,
    /// What the call would write or send.
    pub content: String,
    /// What speaks against it, a sentence each.
    pub concerns: Vec<String>,
    /// For a command line: what a yes would widen.
    #[serde(rename = "need")]
    pub access: Option<RequiredAccess>,
    /// The name of the grant that [`Answer::Session`] would give, if that is offered.
    pub grant: Option<String>,
    /// The rules that [`Answer::Always`] would save.
    pub rules: Vec<String>,
    /// In place of rules: the presets, such as `@npm`, that [`Answer::Always`] would allow for this
    /// project.
    #[serde(default)]
    pub registries: Vec<String>,
    #[doc(hidden)]
    #[serde(skip)]
    pub key: ApprovalKey,
}

/// The subject and the content can hold a credential.
impl std::fmt::Debug for Question {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_struct("Question")
            .field("kind", &self.kind)
            .field("title", &self.title)
            .finish_non_exhaustive()
    }
}

impl Question {
    /// A question to which a yes holds once.
    pub(crate) fn new(
        kind: QuestionKind,
        key: ApprovalKey,
        title: &str,
        subject: &str,
        concerns: Vec<String>,
    ) -> Self {
        let (title, subject, content) = (title.into(), subject.into(), String::new());
        Self {
            kind,
            title,
            subject,
            content,
            concerns,
            access: None,
            grant: None,
            rules: Vec::new(),
            registries: Vec::new(),
            key,
        }
    }

    /// Makes the content as much of a call's input as is kept for `pinfold approve`.
    pub(crate) fn show_start_of(&mut self, input: &serde_json::Value) {
        let (start, hidden) = crate::json::start_of(input, MAX_CONTENT);
        self.content = start;
        if hidden > 0 {
            self.note_hidden(hidden);
        }
    }

    pub(super) fn note_hidden(&mut self, bytes: usize) {
        self.concerns
            .push(format!("The last {bytes} bytes of the call are NOT SHOWN."));
    }

    /// Whether this answer can be given. A yes that is not offered counts as [`Answer::Once`].
    pub fn offers(&self, answer: Answer) -> bool {
        match answer {
            Answer::Once | Answer::No => true,
            Answer::Session => self.grant.is_some(),
            Answer::Always => !self.rules.is_empty() || !self.registries.is_empty(),
        }
    }

    /// What [`Answer::Always`] would save, in words that can follow "save".
    pub fn saved_by_always(&self) -> String {
        if self.registries.is_empty() {
            return self.rules.join(" and ");
        }
        format!(
            "access to the {} registries for this project's sandboxed commands",
            self.registries.join(" and ").replace('@', "")
        )
    }

    /// The concerns and the consequence as one paragraph.
    pub fn explanation(&self) -> String {
        let consequence = self.access.as_ref().map(RequiredAccess::consequence);
        self.concerns
            .iter()
            .cloned()
            .chain(consequence)
            .collect::<Vec<_>>()
            .join(" ")
    }
}
