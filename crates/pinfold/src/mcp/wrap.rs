//! Stands between a client and a server, and judges each tool call.

use std::io::{self, Read, Write};
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::Duration;

use pinfold_engine::policy::Options;
use pinfold_engine::request::Fact;
use pinfold_policy::hash_of;
use serde_json::{Value, json};

use super::consent;
use super::definitions::{Definition, Definitions, Pin};
use super::error::ToolError;
use super::peer::{MessageError, NOT_READABLE, Peer, locked, tool_result};
use crate::args::warned;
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
    });
    let (queue, queued) = mpsc::channel();
    let (reader, judge) = (Arc::clone(&guard), Arc::clone(&guard));
    thread::spawn(move || {
        reader.client.listen(io::stdin(), |message| {
            reader.on_client_message(message, &queue)
        })
    });
    // Requests keep their order, also while the person is being asked.
    thread::spawn(move || {
        queued
            .into_iter()
            .for_each(|message| judge.pass_on(&message));
        judge.server.close();
    });
    thread::spawn(move || {
        guard
            .server
            .listen(output, |message| guard.on_server_message(message))
    })
}

/// Some servers take `Method` for `method`, and would act on a field that was not judged.
fn is_ambiguous(object: &Value, fields: &[&str]) -> bool {
    let mut keys = object
        .as_object()
        .into_iter()
        .flat_map(|object| object.keys());
    keys.any(|key| {
        fields
            .iter()
            .any(|field| key != field && key.to_uppercase() == field.to_uppercase())
    })
}

impl Guard {
    fn on_client_message(&self, message: Result<Value, MessageError>, queue: &mpsc::Sender<Value>) {
        match message {
            Ok(message)
                if is_ambiguous(&message, &["method", "params"])
                    || is_ambiguous(&message["params"], &["name", "arguments"]) =>
            {
                self.client.answer(
                    &message["id"],
                    Err((
                        NOT_READABLE,
                        "A field's name is in the wrong letter case.".into(),
                    )),
                );
            }
            Ok(message) if message["method"].is_null() || message["method"] == "ping" => {
                self.server.send(&message)
            }
            Ok(message) => _ = queue.send(message),
            Err(cause) => self.client.answer(
                &Value::Null,
                Err((
                    NOT_READABLE,
                    format!("The message cannot be read: {cause}."),
                )),
            ),
        }
    }

    fn on_server_message(&self, message: Result<Value, MessageError>) {
        let message = match message {
            Ok(message) => message,
            Err(cause) => {
                return complain(format_args!("a line from the server is dropped: {cause}"));
            }
        };
        let mut definitions = locked(&self.definitions);
        definitions.note(&message["result"]);
        definitions.is_stale |= message["method"] == "notifications/tools/list_changed";
        drop(definitions);
        self.client.send(&message);
    }

    /// What is passed on is written anew from what was judged, so the server cannot read it in
    /// another way.
    fn pass_on(&self, message: &Value) {
        let is_call = message["method"]
            .as_str()
            .is_none_or(|method| method.trim().eq_ignore_ascii_case("tools/call"));
        let verdict = if is_call {
            self.judge(&message["params"])
        } else {
            Ok(())
        };
        match verdict {
            Ok(()) => self.server.send(message),
            Err(_) if message["id"].is_null() => {}
            Err(refusal) => self
                .client
                .answer(&message["id"], Ok(tool_result(Err(refusal)))),
        }
    }

    /// Lists the server's tools again if this one is unknown, or if they have changed.
    fn definition(&self, tool: &str) -> Definition {
        let mut definitions = locked(&self.definitions);
        if !definitions.is_stale
            && let Some(known) = definitions.of(tool)
        {
            return known;
        }
        definitions.is_stale = false;
        drop(definitions);
        let ask = |parameters| self.server.request("tools/list", parameters, TIMEOUT);
        let pages = std::iter::successors(ask(json!({})), |page| {
            ask(json!({"cursor": page["nextCursor"].as_str()?}))
        });
        pages
            .take(MAX_PAGES)
            .for_each(|page| locked(&self.definitions).note(&page));
        locked(&self.definitions).of(tool).unwrap_or_default()
    }

    fn judge(&self, parameters: &Value) -> Result<(), ToolError> {
        let tool = parameters["name"].as_str().unwrap_or_default();
        let engine = warned(Engine::open(&self.options, "mcp wrap")?);
        let (call, arguments) = (Call::mcp(&self.alias, tool), &parameters["arguments"]);
        let mut evaluation = engine.evaluate(call.clone().with_input(arguments.clone()));
        // The server is not even asked about a tool that is denied.
        if evaluation.decision().verdict() == Verdict::Deny {
            return consent::authorize(&self.client, &engine, &evaluation).map(drop);
        }
        let definition = self.definition(tool);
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
        }
        consent::authorize(&self.client, &engine, &evaluation.knowing(facts))?;
        locked(&self.definitions).mark_approved(tool, &definition);
        Ok(pin.keep()?)
    }
}
