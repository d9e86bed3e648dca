//! Questions that wait for the person, and approvals that wait for their call.

use std::fs::File;
use std::io;
use std::time::{Duration, SystemTime};

use pinfold_policy::{HostContext, hash_of};
use serde::{Deserialize, Serialize};

use super::key::ApprovalKey;
use super::question::{Answer, MAX_CONTENT, Question};
use crate::decision::RequiredAccess;
use crate::policy::Options;
use crate::state::Records;

const QUESTION_LIFE: Duration = Duration::from_secs(24 * 60 * 60);
const APPROVAL_LIFE: Duration = Duration::from_secs(60 * 60);
/// Most questions have two files.
const MAX_KEPT: usize = 400;
const ID_LENGTH: usize = 12;

const DECLINED: &str = "This same call was declined before.";

/// A question that nobody could be asked at once.
#[derive(Serialize, Deserialize)]
pub struct PendingApproval {
    key: String,
    pub question: Question,
    #[serde(rename = "flags")]
    pub options: Options,
    pub via: String,
}

impl PendingApproval {
    pub(crate) fn new(mut question: Question, options: Options, via: &str) -> Self {
        if question.content.len() > MAX_CONTENT {
            let hidden = question.content.len() - MAX_CONTENT;
            question
                .content
                .truncate(question.content.floor_char_boundary(MAX_CONTENT));
            question.note_hidden(hidden);
        }
        Self {
            key: question.key.as_str().into(),
            question,
            options,
            via: via.into(),
        }
    }

    /// Whether the agent is still waiting for the answer.
    pub fn is_awaited(&self, pending: &Pending) -> bool {
        pending.has_waiter(&self.question.key)
    }

    pub fn id(&self) -> &str {
        id_of(&self.key)
    }

    /// As `pinfold approve --json` lists it.
    pub fn to_json(&self, age: Duration) -> serde_json::Value {
        let Question {
            title,
            subject,
            content,
            concerns,
            access,
            rules,
            ..
        } = &self.question;
        serde_json::json!({
            "id": self.id(), "age": age.as_secs(), "via": self.via,
            "project": self.options.project, "session": self.options.session,
            "title": title, "subject": subject, "content": content, "concerns": concerns,
            "consequence": access.as_ref().map(RequiredAccess::consequence), "rules": rules,
            "declined": concerns.iter().any(|concern| concern == DECLINED),
            "always": self.question.offers(Answer::Always).then(|| self.question.saved_by_always()),
        })
    }
}

fn id_of(key: &str) -> &str {
    key.get(..ID_LENGTH).unwrap_or(key)
}

fn asked(key: &str) -> String {
    format!("{}.asked", id_of(key))
}

fn approved(key: &str) -> String {
    format!("{}.approved", id_of(key))
}

fn waited_for(key: &str) -> String {
    format!("{}.waiting", id_of(key))
}

fn declined(key: &str) -> String {
    format!("{}.declined", id_of(key))
}

fn prompted(call: &str) -> String {
    format!("{}.prompted", &hash_of(call.as_bytes())[..32])
}

/// A question that a client puts to the person itself, or that was declined.
#[derive(Serialize, Deserialize)]
struct QuestionRef {
    key: String,
}

/// The folder of waiting questions and approvals.
pub struct Pending(Records);

impl Pending {
    pub fn of(context: &HostContext) -> Self {
        Self(Records::of(context, "approvals"))
    }

    /// The record of this name, unless it is older than `life`.
    fn read(&self, name: &str, life: Duration) -> Option<PendingApproval> {
        if self.0.age(name)? >= life {
            return None;
        }
        let mut waiting: PendingApproval = self.0.read(name).ok()??;
        waiting.question.key = ApprovalKey::stored(&waiting.key);
        Some(waiting)
    }

    fn find(
        &self,
        key: &ApprovalKey,
        name: fn(&str) -> String,
        life: Duration,
    ) -> Option<PendingApproval> {
        key.spellings().find_map(|key| {
            self.read(&name(key), life)
                .filter(|waiting| waiting.key == key)
        })
    }

    pub(crate) fn keep(&self, waiting: &PendingApproval) -> io::Result<()> {
        self.0.sweep(QUESTION_LIFE, MAX_KEPT);
        self.0.replace(&asked(&waiting.key), waiting)
    }

    /// Shows that an agent waits for this answer, for as long as the file is open.
    pub(crate) fn wait_for(&self, key: &ApprovalKey) -> io::Result<File> {
        let file = self.0.open(&waited_for(key.as_str()))?;
        file.set_modified(SystemTime::now())?;
        file.lock_shared().map(|()| file)
    }

    pub(crate) fn has_waiter(&self, key: &ApprovalKey) -> bool {
        File::open(self.0.path(&waited_for(key.as_str())))
            .is_ok_and(|file| file.try_lock().is_err())
    }

    /// Leaves a yes for the call to use up.
    pub(crate) fn approve(&self, waiting: &PendingApproval) -> io::Result<()> {
        self.0.replace(&approved(&waiting.key), waiting)
    }

    /// Remembers a no for a day, or forgets it after a yes.
    pub(crate) fn note_answer(&self, key: &ApprovalKey, answer: Answer) -> io::Result<()> {
        let name = declined(key.as_str());
        if answer != Answer::No {
            self.0.remove(&name);
            return Ok(());
        }
        self.0.sweep(QUESTION_LIFE, MAX_KEPT);
        self.0.replace(
            &name,
            &QuestionRef {
                key: key.as_str().into(),
            },
        )
    }

    /// Has a question say so if its last answer was a no.
    pub(crate) fn mark_if_declined(&self, question: &mut Question) {
        question.concerns.retain(|concern| concern != DECLINED);
        let age = self.0.age(&declined(question.key.as_str()));
        if age.is_some_and(|age| age < QUESTION_LIFE) {
            question.concerns.insert(0, DECLINED.into());
        }
    }

    /// The question with this key, if it still waits.
    pub(crate) fn question(&self, key: &ApprovalKey) -> Option<Question> {
        Some(self.find(key, asked, QUESTION_LIFE)?.question)
    }

    pub(crate) fn withdraw(&self, key: &ApprovalKey) {
        for key in key.spellings() {
            self.0.remove(&asked(key));
        }
    }

    pub(crate) fn is_approved(&self, key: &ApprovalKey) -> bool {
        self.find(key, approved, APPROVAL_LIFE).is_some()
    }

    /// Uses up the approval with this key. Of several callers, one gets it.
    pub(crate) fn take(&self, key: &ApprovalKey) -> Option<Question> {
        let waiting = self.find(key, approved, APPROVAL_LIFE)?;
        self.0
            .remove(&approved(&waiting.key))
            .then_some(waiting.question)
    }

    /// Notes which question a client asks about its call, or that it asks none.
    pub fn leave_to_client(&self, call: &str, question: Option<&Question>) -> io::Result<()> {
        self.0.remove(&prompted(call));
        match question {
            Some(question) => self.0.replace(
                &prompted(call),
                &QuestionRef {
                    key: question.key.as_str().into(),
                },
            ),
            None => Ok(()),
        }
    }

    /// The question that a client had to ask before this call, for one caller only.
    pub(crate) fn take_left_to_client(&self, call: &str) -> io::Result<Option<PendingApproval>> {
        let name = prompted(call);
        match self.0.read(&name)? {
            Some(QuestionRef { key }) if self.0.remove(&name) => {
                Ok(self.read(&asked(&key), QUESTION_LIFE))
            }
            _ => Ok(None),
        }
    }

    /// What waits, with its age, the newest first.
    pub fn all(&self) -> Vec<(Duration, PendingApproval)> {
        let names = self
            .0
            .list()
            .into_iter()
            .filter(|(_, name)| name.ends_with(".asked"));
        names
            .filter_map(|(age, name)| Some((age, self.read(&name, QUESTION_LIFE)?)))
            .collect()
    }
}
