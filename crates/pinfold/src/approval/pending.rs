//! Questions that wait for the person, and approvals that wait for their call.

use std::io;
use std::time::Duration;

use pinfold_policy::{HostContext, hash_of};
use serde::{Deserialize, Serialize};

use super::{Answer, Desk, Question};
use crate::flags::{Common, Fallible};
use crate::records::Records;

const QUESTION_LIFE: Duration = Duration::from_secs(24 * 60 * 60);
const APPROVAL_LIFE: Duration = Duration::from_secs(60 * 60);
const MAX_KEPT: usize = 200;
const ID_LENGTH: usize = 12;
/// More of a call's content than this is not kept for showing. The approval is for all of it.
const MAX_CONTENT: usize = 64 << 10;

/// A question that nobody could be asked at once.
#[derive(Serialize, Deserialize)]
pub(crate) struct Petition {
    /// The hash of exactly what is asked for.
    key: String,
    pub(crate) question: Question,
    pub(crate) flags: Common,
    pub(crate) via: String,
}

impl Petition {
    pub(super) fn new(key: String, mut question: Question, flags: Common, via: &str) -> Self {
        if let Some(hidden) = question.content.len().checked_sub(MAX_CONTENT) {
            question.content.truncate(question.content.floor_char_boundary(MAX_CONTENT));
            question.concerns.push(format!("The last {hidden} bytes of the call are NOT SHOWN."));
        }
        Self { key, question, flags, via: via.into() }
    }

    pub(crate) fn id(&self) -> &str {
        &self.key[..ID_LENGTH]
    }

    /// As `pinfold approve --json` lists it.
    pub(crate) fn to_json(&self, age: Duration) -> serde_json::Value {
        let Question { title, subject, content, concerns, need, rules, .. } = &self.question;
        serde_json::json!({
            "id": self.id(), "age": age.as_secs(), "via": self.via, "project": self.flags.project, "session": self.flags.session,
            "title": title, "subject": subject, "content": content, "concerns": concerns,
            "consequence": need.as_ref().map(super::Need::consequence), "rules": rules,
        })
    }

    /// Records the person's answer, and leaves a yes for the call. Returns a note on any rules that were saved.
    pub(crate) fn answer(&self, answer: Answer) -> Fallible<Option<String>> {
        let desk = Desk::open(&self.flags, &self.via)?;
        let (note, pending) = (desk.answer(&self.question, answer)?, desk.pending());
        if answer == Answer::Once {
            pending.0.replace(&approved(&self.key), self)?;
        }
        pending.withdraw(&self.key);
        Ok(note)
    }
}

fn asked(key: &str) -> String {
    format!("{}.asked", &key[..ID_LENGTH])
}

fn approved(key: &str) -> String {
    format!("{}.approved", &key[..ID_LENGTH])
}

fn prompted(call: &str) -> String {
    format!("{}.prompted", &hash_of(call.as_bytes())[..32])
}

/// A question that a client puts to the person itself.
#[derive(Serialize, Deserialize)]
struct Prompted {
    key: String,
}

pub(crate) struct Pending(Records);

impl Pending {
    pub(crate) fn of(context: &HostContext) -> Self {
        Self(Records::of(context, "approvals"))
    }

    fn live(&self, name: &str, life: Duration) -> Option<Petition> {
        self.0.age(name).filter(|age| *age < life).and_then(|_| self.0.read(name).ok()?)
    }

    pub(super) fn file(&self, petition: &Petition) -> io::Result<()> {
        self.0.sweep(QUESTION_LIFE, MAX_KEPT);
        self.0.replace(&asked(&petition.key), petition)
    }

    /// The question with this key, if it still waits.
    pub(crate) fn question(&self, key: &str) -> Option<Question> {
        self.live(&asked(key), QUESTION_LIFE).filter(|petition| petition.key == key).map(|petition| petition.question)
    }

    pub(crate) fn withdraw(&self, key: &str) {
        self.0.remove(&asked(key));
    }

    /// Notes which question a client asks about its call, or that it asks none.
    pub(crate) fn leave_to_client(&self, call: &str, key: Option<&str>) -> io::Result<()> {
        self.0.remove(&prompted(call));
        key.map_or(Ok(()), |key| self.0.replace(&prompted(call), &Prompted { key: key.into() }))
    }

    /// The client has made its call. If it had a question to ask first, records that it let the call through.
    pub(crate) fn settle_by_client(&self, call: &str) -> Fallible<()> {
        let name = prompted(call);
        let Some(Prompted { key }) = self.0.read(&name)?.filter(|_| self.0.remove(&name)) else { return Ok(()) };
        if let Some(petition) = self.live(&asked(&key), QUESTION_LIFE) {
            Desk::open(&petition.flags, &petition.via)?.answer_by_client(&petition.question, Answer::Once)?;
            self.withdraw(&key);
        }
        Ok(())
    }

    pub(crate) fn is_approved(&self, key: &str) -> bool {
        self.live(&approved(key), APPROVAL_LIFE).is_some_and(|petition| petition.key == key)
    }

    /// Uses up the approval with this key. Of several callers, one gets it.
    pub(crate) fn take(&self, key: &str) -> Option<Question> {
        let petition = self.live(&approved(key), APPROVAL_LIFE).filter(|petition| petition.key == key)?;
        self.0.remove(&approved(key)).then_some(petition.question)
    }

    /// What waits, with its age, the newest first.
    pub(crate) fn all(&self) -> Vec<(Duration, Petition)> {
        let names = self.0.list().into_iter().filter(|(_, name)| name.ends_with(".asked"));
        names.filter_map(|(age, name)| Some((age, self.live(&name, QUESTION_LIFE)?))).collect()
    }
}
