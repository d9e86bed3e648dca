//! What the page can ask. Each answer is made from the files as they are at that moment.

use pinfold_policy::{HostContext, Note, Policy, hash_of};
use serde::Deserialize;
use serde_json::{Value, json};

use super::http::Response;
use crate::approval::{Answer, Pending, Petition};
use crate::call::parse_object;
use crate::flags::{Common, Fallible};
use crate::revision::Overtaken;
use crate::{Call, PolicyError};

pub(crate) struct Api {
    pub(crate) flags: Common,
    pub(crate) context: HostContext,
    /// What `policy show` says of a policy.
    pub(crate) describe: fn(&Policy) -> Value,
    /// What `policy lint` says of it.
    pub(crate) findings: fn(&Policy) -> Vec<Note>,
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
fn seal(petition: &Petition) -> String {
    hash_of(json!(petition).to_string().as_bytes())
}

impl Api {
    pub(super) fn respond(&self, action: &str, body: &[u8]) -> Response<'_> {
        self.perform(action, body).unwrap_or_else(|error| {
            let line = error.downcast_ref().and_then(PolicyError::line);
            let status = if error.is::<Overtaken>() { 409 } else { 400 };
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
        Ok(json!(self.flags.peeking()?.load()?.decide(&Call::of_kind(kind, subject))))
    }

    /// The oldest first, so that a new one moves no button.
    fn approvals(&self) -> Value {
        let waiting = Pending::of(&self.context).all().into_iter().rev().map(|(age, petition)| {
            let mut shown = petition.to_json(age);
            (shown["seal"], shown["grant"]) = (seal(&petition).into(), json!(petition.question.grant));
            shown
        });
        waiting.collect()
    }

    fn answer(&self, reply: &Reply) -> Fallible<Value> {
        let mut waiting = Pending::of(&self.context).all().into_iter().map(|(_, petition)| petition);
        let petition = waiting.find(|petition| seal(petition) == reply.seal).ok_or("that call no longer waits")?;
        let is_offered = match reply.answer {
            Answer::Session => petition.question.grant.is_some(),
            Answer::Always => !petition.question.rules.is_empty(),
            Answer::Once | Answer::No => true,
        };
        if !is_offered {
            return Err("that answer is not offered for this call".into());
        }
        Ok(json!({"note": petition.answer(reply.answer)?}))
    }
}
