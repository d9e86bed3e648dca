//! Calls that take several rounds.
//!
//! From revision 2026-07-28 on, a server makes no requests. It answers a call with
//! `input_required`, and the client makes the call again with the input and the server's
//! `requestState`. Pinfold's state is a random token for what is kept here. It is good once, and
//! for that call alone.

use std::collections::VecDeque;
use std::io;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use pinfold_engine::state::random_id;
use pinfold_policy::hash_of_text;
use serde_json::{Map, Value};

use crate::peer::locked;

/// How long the person has to answer.
pub(super) const ANSWER_TIMEOUT: Duration = Duration::from_secs(60 * 60);
pub(super) const STATE: &str = "requestState";
const RESPONSES: &str = "inputResponses";
/// The name of Pinfold's form among a result's requests, and the start of its tokens.
pub(super) const OWN_NAME: &str = "pinfold";
/// A client need not come back, so the oldest are dropped.
const MAX_WAITING: usize = 256;

/// What one round of a call leaves for the next.
#[derive(Default)]
pub(super) struct Round {
    /// A hash of the tool's name and the arguments.
    call: String,
    /// A hash of the question that the client is to put.
    pub(super) asked: Option<String>,
    /// The client's response to each question so far.
    pub(super) responses: Vec<(String, Value)>,
    /// A wrapped server's own state and input, which it gets in place of Pinfold's.
    pub(super) for_server: Map<String, Value>,
    /// The person has said yes, and it is the wrapped server that wants another round.
    pub(super) is_approved: bool,
}

impl Round {
    /// What is left once the call has gone to a wrapped server.
    pub(super) fn passed_on(self, is_approved: bool) -> Self {
        Self {
            call: self.call,
            is_approved,
            ..Self::default()
        }
    }
}

#[derive(Default)]
pub(super) struct Rounds(Mutex<VecDeque<(String, Instant, Round)>>);

impl Rounds {
    /// Returns the token.
    pub(super) fn keep(&self, round: Round) -> io::Result<String> {
        let token = format!("{OWN_NAME}-{}", random_id::<16>()?);
        let mut waiting = locked(&self.0);
        if waiting.len() >= MAX_WAITING {
            waiting.pop_front();
        }
        waiting.push_back((token.clone(), Instant::now(), round));
        Ok(token)
    }

    fn take(&self, token: &str, call: &str) -> Option<Round> {
        let mut waiting = locked(&self.0);
        let place = waiting.iter().position(|(own, ..)| own == token)?;
        let (_, since, round) = waiting.remove(place)?;
        (round.call == call && since.elapsed() < ANSWER_TIMEOUT).then_some(round)
    }

    /// The round that a call with these parameters is in. What is Pinfold's own is taken out of
    /// them. With a token that is used up or another call's, the call starts afresh.
    pub(super) fn resume(&self, parameters: &mut Value) -> Round {
        let call = hash_of_text(format_args!(
            "{} {}",
            parameters["name"], parameters["arguments"]
        ));
        let Some(fields) = parameters.as_object_mut() else {
            return Round::default();
        };
        let mut round = Round {
            call,
            ..Round::default()
        };
        if let Some(Value::String(token)) = fields.get(STATE)
            && token.starts_with(OWN_NAME)
        {
            let earlier = self.take(token, &round.call);
            fields.remove(STATE);
            let responses = fields.remove(RESPONSES);
            if let Some(earlier) = earlier {
                round = earlier;
                fields.append(&mut round.for_server);
                match (round.asked.take(), responses) {
                    (Some(question), Some(given)) if given[OWN_NAME].is_object() => {
                        round.responses.push((question, given[OWN_NAME].clone()))
                    }
                    (None, Some(given)) => _ = fields.insert(RESPONSES.into(), given),
                    _ => {}
                }
            }
        }
        for name in [STATE, RESPONSES] {
            if let Some(value) = fields.get(name) {
                round.for_server.insert(name.into(), value.clone());
            }
        }
        round
    }
}
