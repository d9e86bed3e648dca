//! The client, as one call sees it: which revision it speaks, and how it is asked and answered.

use std::sync::Mutex;

use pinfold_policy::hash_of_text;
use serde_json::{Value, json};

use super::error::ToolError;
use super::rounds::{ANSWER_TIMEOUT, OWN_NAME, Round, Rounds, STATE};
use crate::peer::{Peer, locked, takes_forms, tool_result};

/// From revision 2026-07-28 on there is no `initialize`: each request has these in its `_meta`.
pub(super) const ENVELOPE: [&str; 3] =
    [VERSION, CAPABILITIES, "io.modelcontextprotocol/clientInfo"];
const VERSION: &str = "io.modelcontextprotocol/protocolVersion";
const CAPABILITIES: &str = "io.modelcontextprotocol/clientCapabilities";

const ELICIT: &str = "elicitation/create";

/// The revision that a request names. One of a revision before 2026-07-28 names none.
pub(super) fn revision(parameters: &Value) -> Option<&str> {
    parameters["_meta"][VERSION].as_str()
}

pub(super) struct Caller<'a> {
    pub(super) peer: &'a Peer,
    pub(super) can_elicit: bool,
    rounds: &'a Rounds,
    /// `None` in the revisions that have no rounds.
    round: Option<Mutex<Round>>,
    /// The form that this round is to end with.
    form: Mutex<Option<Value>>,
}

impl<'a> Caller<'a> {
    pub(super) fn new(peer: &'a Peer, rounds: &'a Rounds, parameters: &mut Value) -> Self {
        let (can_elicit, round) = match revision(parameters) {
            Some(_) => (
                takes_forms(&parameters["_meta"][CAPABILITIES]),
                Some(Mutex::new(rounds.resume(parameters))),
            ),
            None => (peer.can_elicit(), None),
        };
        Self {
            peer,
            can_elicit,
            rounds,
            round,
            form: Mutex::default(),
        }
    }

    /// The client's response to a form, if there is one yet. In a later round it counts only for
    /// the same form about the same `key`, since files and the policy may have changed meanwhile.
    pub(super) fn elicit(&self, key: &str, form: Value) -> Option<Value> {
        let Some(round) = &self.round else {
            return self.peer.request(ELICIT, form, ANSWER_TIMEOUT);
        };
        let (question, mut round) = (hash_of_text(format_args!("{key} {form}")), locked(round));
        if let Some((_, response)) = round.responses.iter().find(|(asked, _)| *asked == question) {
            return Some(response.clone());
        }
        round.asked = Some(question);
        *locked(&self.form) = Some(form);
        None
    }

    /// Whether this round ends with a question.
    pub(super) fn is_asking(&self) -> bool {
        locked(&self.form).is_some()
    }

    /// Whether this round goes on with a call that the person has approved.
    pub(super) fn is_approved(&self) -> bool {
        self.round
            .as_ref()
            .is_some_and(|round| locked(round).is_approved)
    }

    pub(super) fn take_round(&self) -> Option<Round> {
        Some(std::mem::take(&mut *locked(self.round.as_ref()?)))
    }

    /// The result that ends this round.
    pub(super) fn result(&self, mut outcome: Result<String, ToolError>) -> Value {
        let Some(round) = self.take_round() else {
            return tool_result(outcome);
        };
        if let Some(form) = locked(&self.form).take() {
            match self.rounds.keep(round) {
                Ok(token) => {
                    let requests = json!({OWN_NAME: {"method": ELICIT, "params": form}});
                    return json!({"resultType": "input_required", "inputRequests": requests, STATE: token});
                }
                Err(error) => outcome = Err(error.into()),
            }
        }
        let mut result = tool_result(outcome);
        result["resultType"] = "complete".into();
        result
    }
}
