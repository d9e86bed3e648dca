//! Stands between a client and a server, and judges each tool call.

use std::collections::HashMap;
use std::io::{self, Read, Write};
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::Duration;

use pinfold_engine::call::{ReadError, outline, parse_call, parse_object};
use pinfold_engine::policy::Options;
use pinfold_engine::request::Fact;
use pinfold_policy::hash_of;
use serde_json::{Value, json};

use super::caller::{Caller, ENVELOPE, revision};
use super::consent;
use super::definitions::{Definition, Definitions, Pin};
use super::error::ToolError;
use super::rounds::{Round, Rounds, STATE};
use crate::args::warned;
use crate::peer::{NOT_READABLE, Peer, locked};
use crate::terminal::complain;
use crate::{Call, Engine, Verdict};

const TIMEOUT: Duration = Duration::from_secs(20);
const MAX_PAGES: usize = 100;

struct Guard {
    alias: String,
    options: Options,
    client: Peer,
    server: Peer,
    definitions: Mutex<Definitions>,
    rounds: Rounds,
    /// The calls that the server may want another round of, by their ids.
    passed_on: Mutex<HashMap<String, Round>>,
}

/// Relays between this process's streams and a server's. The thread that is returned ends with the
/// server's output.
pub(crate) fn relay(
    alias: &str,
    options: Options,
    input: impl Write + Send + 'static,
    output: impl Read + Send + 'static,
) -> thread::JoinHandle<()> {
    let guard = Arc::new(Guard {
        alias: alias.into(),
        options,
        client: Peer::new(io::stdout()),
        server: Peer::new(input),
        definitions: Mutex::default(),
        rounds: Rounds::default(),
        passed_on: Mutex::default(),
    });
    let (queue, queued) = mpsc::channel();
    let (reader, judge) = (Arc::clone(&guard), Arc::clone(&guard));
    thread::spawn(move || {
        reader
            .client
            .listen_to_client(|message| reader.on_client_message(message, &queue))
    });
    // Requests keep their order, also while the person is being asked.
    thread::spawn(move || {
        queued
            .into_iter()
            .for_each(|message| judge.pass_on(message));
        judge.server.close();
    });
    thread::spawn(move || {
        guard.server.listen(
            output,
            |line| guard.read_server_line(line),
            |message| guard.on_server_message(message),
        )
    })
}

/// Some servers take `Method` for `method`, and would act on a field that was not judged.
fn is_ambiguous(object: &Value, fields: &[&str]) -> bool {
    let mut keys = object
        .as_object()
        .into_iter()
        .flat_map(|object| object.keys());
    keys.any(|key| {
        fields.iter().any(|field| {
            key != field
                && key.len() <= 3 * field.len()
                && key.to_uppercase() == field.to_uppercase()
        })
    })
}

fn wants_input(message: &Value) -> bool {
    message["result"]["resultType"] == "input_required"
}

impl Guard {
    fn on_client_message(&self, message: Value, queue: &mpsc::Sender<Value>) {
        if is_ambiguous(&message, &["method", "params"])
            || is_ambiguous(&message["params"], &["name", "arguments"])
        {
            let cause = "A field's name is in the wrong letter case.".into();
            self.client
                .answer(&message["id"], Err((NOT_READABLE, cause)));
        } else if message["method"].is_null() || message["method"] == "ping" {
            self.server.send(&message);
        } else {
            let _ = queue.send(message);
        }
    }

    /// A result may hold more values than a call. It is then passed on unparsed, unless it lists
    /// tools, whose definitions must be noted.
    fn read_server_line(&self, line: Vec<u8>) -> Option<Value> {
        let parsed = match parse_call(&line) {
            Err(ReadError::TooManyValues(_)) => match outline(&line, 2) {
                Some(top) if top["result"]["tools"].is_null() && !wants_input(&top) => {
                    self.take_passed_on(&top);
                    // Some clients end a line at a carriage return.
                    self.client
                        .send(&String::from_utf8_lossy(&line).replace('\r', " "));
                    return None;
                }
                _ => parse_object(&line),
            },
            parsed => parsed.map_err(|cause| cause.to_string()),
        };
        parsed
            .map_err(|cause| complain(format_args!("a line from the server is dropped: {cause}")))
            .ok()
    }

    fn on_server_message(&self, mut message: Value) {
        let mut definitions = locked(&self.definitions);
        definitions.note(&message["result"]);
        definitions.is_stale |= message["method"] == "notifications/tools/list_changed";
        drop(definitions);
        // The next round is the same call, and must not be asked about again.
        if let Some(mut round) = self.take_passed_on(&message)
            && wants_input(&message)
        {
            if let Some(state) = message["result"].get(STATE) {
                round.for_server.insert(STATE.into(), state.clone());
            }
            if let Ok(token) = self.rounds.keep(round) {
                message["result"][STATE] = token.into();
            }
        }
        self.client.send(&message);
    }

    /// The call that this message from the server answers.
    fn take_passed_on(&self, message: &Value) -> Option<Round> {
        if !message["method"].is_null() {
            return None;
        }
        locked(&self.passed_on).remove(&message["id"].to_string())
    }

    /// What is passed on is written anew from what was judged, so the server cannot read it in
    /// another way.
    fn pass_on(&self, mut message: Value) {
        let is_call = message["method"]
            .as_str()
            .is_none_or(|method| method.trim().eq_ignore_ascii_case("tools/call"));
        if !is_call {
            if message["method"] == "notifications/cancelled" {
                locked(&self.passed_on).remove(&message["params"]["requestId"].to_string());
            }
            return self.server.send(&message);
        }
        let caller = Caller::new(&self.client, &self.rounds, &mut message["params"]);
        let id = &message["id"];
        match self.judge(&message["params"], &caller) {
            Ok(was_approved) => {
                if let Some(round) = caller.take_round() {
                    locked(&self.passed_on).insert(id.to_string(), round.passed_on(was_approved));
                }
                self.server.send(&message);
            }
            Err(_) if id.is_null() => {}
            Err(refusal) => self.client.answer(id, Ok(caller.result(Err(refusal)))),
        }
    }

    /// Lists the server's tools again if this one is unknown, or if they have changed.
    fn definition(&self, tool: &str, call: &Value) -> Definition {
        let mut definitions = locked(&self.definitions);
        if !definitions.is_stale
            && let Some(known) = definitions.of(tool)
        {
            return known;
        }
        definitions.is_stale = false;
        drop(definitions);
        let ask = |mut parameters: Value| {
            if revision(call).is_some() {
                for name in ENVELOPE {
                    if let Some(value) = call["_meta"].get(name) {
                        parameters["_meta"][name] = value.clone();
                    }
                }
            }
            self.server.request("tools/list", parameters, TIMEOUT)
        };
        let pages = std::iter::successors(ask(json!({})), |page| {
            ask(json!({"cursor": page["nextCursor"].as_str()?}))
        });
        pages
            .take(MAX_PAGES)
            .for_each(|page| locked(&self.definitions).note(&page));
        locked(&self.definitions).of(tool).unwrap_or_default()
    }

    /// Succeeds if the call may be made, and tells whether that took a yes.
    fn judge(&self, parameters: &Value, caller: &Caller<'_>) -> Result<bool, ToolError> {
        let tool = parameters["name"].as_str().unwrap_or_default();
        let engine = warned(Engine::open(&self.options, "mcp wrap")?);
        let (call, arguments) = (Call::mcp(&self.alias, tool), &parameters["arguments"]);
        let mut evaluation = engine.evaluate(call.clone().with_input(arguments.clone()));
        // The server is not even asked about a tool that is denied.
        if evaluation.decision().verdict() == Verdict::Deny {
            return consent::authorize(caller, &engine, &evaluation).map(|_| false);
        }
        let definition = self.definition(tool, parameters);
        let pin = Pin::read(engine.context(), &self.alias, tool, &definition)?;
        let mut facts = Vec::new();
        if definition.is_destructive() {
            facts.push(Fact::DestructiveHint);
        } else if definition.only_reads() {
            facts.push(Fact::ReadOnlyHint);
        }
        if pin.differs_from(&definition) {
            // The model is told the reason, so only the person is shown the new definition.
            facts.push(Fact::DefinitionChanged(
                hash_of(definition.latest.to_string().as_bytes())[..16].into(),
            ));
            evaluation = evaluation
                .showing(json!({"arguments": arguments, "new definition": definition.latest}));
        } else if caller.is_approved() {
            return Ok(true);
        }
        let authorization = consent::authorize(caller, &engine, &evaluation.knowing(facts))?;
        locked(&self.definitions).mark_approved(tool, &definition);
        pin.keep()?;
        Ok(authorization.was_approved())
    }
}
