//! What the page can ask. Each answer is made from the files as they are at that moment.

use pinfold_engine::approval::{Pending, PendingApproval};
use pinfold_engine::call::parse_object;
use pinfold_engine::policy::{Options, SaveError};
use pinfold_policy::{HostContext, hash_of};
use serde::Deserialize;
use serde_json::{Value, json};

use super::http::Response;
use crate::args::Fallible;
use crate::{Answer, Call, Engine, PolicyError};

pub(crate) struct Api {
    pub(crate) options: Options,
    pub(crate) context: HostContext,
}

#[derive(Deserialize)]
struct Trial {
    kind: String,
    subject: String,
}

#[derive(Deserialize)]
struct Reply {
    seal: String,
    answer: Answer,
}

/// Names all of a petition, so that an answer cannot land on another than the one that was shown.
fn seal(waiting: &PendingApproval) -> String {
    hash_of(json!(waiting).to_string().as_bytes())
}

impl Api {
    pub(super) fn respond(&self, action: &str, body: &[u8]) -> Response<'_> {
        self.perform(action, body).unwrap_or_else(|error| {
            let (status, line) = match error.downcast_ref() {
                Some(SaveError::Changed(_)) => (409, None),
                Some(SaveError::Policy(error)) => (400, error.line()),
                None => (400, error.downcast_ref().and_then(PolicyError::line)),
            };
            Response::json(status, &json!({"error": error.to_string(), "line": line}))
        })
    }

    fn perform(&self, action: &str, body: &[u8]) -> Fallible<Response<'_>> {
        let answer = match action {
            "records" => self.records(parse_object(body)?)?,
            "export" => return Ok(self.export(parse_object(body)?)),
            "approvals" => self.approvals(),
            "answer" => self.answer(&parse_object(body)?)?,
            "policy" => self.policy()?,
            "change" => self.change(parse_object(body)?)?,
            "validate" => self.validate(&parse_object(body)?)?,
            "learn" => self.learn()?,
            "try" => self.trial(&parse_object(body)?)?,
            _ => return Ok(Response::refusal(404, "There is no such action.")),
        };
        Ok(Response::json(200, &answer))
    }

    fn trial(&self, Trial { kind, subject }: &Trial) -> Fallible<Value> {
        Ok(json!(Engine::open(&self.options, "ui")?.evaluate(Call::of_kind(kind, subject)).decision()))
    }

    /// The oldest first, so that a new one moves no button.
    fn approvals(&self) -> Value {
        let waiting = Pending::of(&self.context).all().into_iter().rev().map(|(age, waiting)| {
            let mut shown = waiting.to_json(age);
            (shown["seal"], shown["grant"]) = (seal(&waiting).into(), json!(waiting.question.grant));
            shown
        });
        waiting.collect()
    }

    fn answer(&self, reply: &Reply) -> Fallible<Value> {
        let mut waiting = Pending::of(&self.context).all().into_iter().map(|(_, waiting)| waiting);
        let waiting = waiting.find(|waiting| seal(waiting) == reply.seal).ok_or("that call no longer waits")?;
        if !waiting.question.offers(reply.answer) {
            return Err("that answer is not offered for this call".into());
        }
        Ok(json!({"note": Engine::answer_pending(&waiting, reply.answer)?}))
    }
}
