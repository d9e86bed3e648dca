//! What the page can ask. Each answer is made from the files as they are at that moment.

use pinfold_engine::approval::{Pending, PendingApproval};
use pinfold_engine::call::parse_object;
use pinfold_engine::policy::{Options, SaveError};
use pinfold_policy::{HostContext, hash_of};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::PageError;
use super::http::Response;
use crate::clients::{CLIENTS, Client};
use crate::{Answer, Call, Engine};

pub(crate) struct Api {
    pub(crate) options: Options,
    pub(crate) context: HostContext,
}

#[derive(Deserialize)]
struct SampleCall {
    kind: String,
    subject: String,
}

#[derive(Deserialize)]
struct Reply {
    #[serde(rename = "seal")]
    digest: String,
    answer: Answer,
}

fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T, PageError> {
    parse_object(body).map_err(PageError::MalformedRequest)
}

/// A hash of the whole pending approval, so that an answer applies only to the one that was shown.
fn digest(pending: &PendingApproval) -> String {
    hash_of(json!(pending).to_string().as_bytes())
}

impl Api {
    pub(super) fn respond(&self, action: &str, body: &[u8]) -> Response<'_> {
        self.perform(action, body).unwrap_or_else(|error| {
            let (status, line) = match &error {
                PageError::Save(SaveError::Changed(_)) => (409, None),
                PageError::Save(SaveError::Policy(error)) | PageError::Policy(error) => {
                    (400, error.line())
                }
                _ => (400, None),
            };
            Response::json(status, &json!({"error": error.to_string(), "line": line}))
        })
    }

    fn perform(&self, action: &str, body: &[u8]) -> Result<Response<'_>, PageError> {
        let answer = match action {
            "records" => self.records(parse(body)?)?,
            "export" => return Ok(self.export(parse(body)?)),
            "approvals" => self.approvals(),
            "clients" => self.clients(),
            "answer" => self.answer(&parse(body)?)?,
            "conversations" => self.conversations()?,
            "conversation" => self.conversation(&parse(body)?)?,
            "diff" => self.diff(&parse(body)?)?,
            "undo" => self.undo(&parse(body)?)?,
            "policy" => self.policy()?,
            "change" => self.change(parse(body)?)?,
            "validate" => self.validate(&parse(body)?)?,
            "learn" => self.learn()?,
            "try" => self.try_call(&parse(body)?)?,
            _ => return Ok(Response::refusal(404, "There is no such action.")),
        };
        Ok(Response::json(200, &answer))
    }

    fn try_call(&self, SampleCall { kind, subject }: &SampleCall) -> Result<Value, PageError> {
        Ok(json!(
            Engine::open(&self.options, "ui")?
                .evaluate(Call::of_kind(kind, subject))
                .decision()
        ))
    }

    /// Each client as `pinfold status` sees it.
    fn clients(&self) -> Value {
        let describe = |client: &&Client| {
            let mut shown = match client.protection(&self.context) {
                Ok(protection) => json!(protection),
                Err(error) => {
                    json!({"client": client.name, "present": true, "protected": false, "problems": [error.to_string()]})
                }
            };
            shown["title"] = client.title.into();
            shown
        };
        CLIENTS.iter().map(describe).collect()
    }

    /// The oldest first, so that a new one moves no button.
    fn approvals(&self) -> Value {
        let pending = Pending::of(&self.context)
            .all()
            .into_iter()
            .rev()
            .map(|(age, pending)| {
                let mut shown = pending.to_json(age);
                (shown["seal"], shown["grant"]) =
                    (digest(&pending).into(), json!(pending.question.grant));
                shown
            });
        pending.collect()
    }

    fn answer(&self, reply: &Reply) -> Result<Value, PageError> {
        let mut pending = Pending::of(&self.context)
            .all()
            .into_iter()
            .map(|(_, pending)| pending);
        let pending = pending
            .find(|pending| digest(pending) == reply.digest)
            .ok_or(PageError::NotPending)?;
        if !pending.question.offers(reply.answer) {
            return Err(PageError::AnswerNotOffered);
        }
        Ok(json!({"note": Engine::answer_pending(&pending, reply.answer)?}))
    }
}
