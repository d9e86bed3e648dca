//! A server whose tools are judged, and held to the policy.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, mpsc};
use std::{io, thread};

use serde_json::{Map, Value, json};

use super::peer::{BAD_PARAMETERS, NO_SUCH_METHOD, NOT_READABLE, Peer, locked, tool_result};
use super::{consent, fetch, files, operations, preparation, run_command, search};
use crate::args::Fallible;
use crate::args::warned;
use crate::progress::Observer;
use crate::{Call, Engine, Evaluation};
use pinfold_engine::policy::Options;

const VERSIONS: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];
/// More long calls at once than this are refused.
const MAX_RUNNING: usize = 64;

/// What a tool does to the machine.
#[derive(PartialEq)]
pub(super) enum Effect {
    Reads,
    Writes,
    /// It may take long, and runs beside other calls.
    Runs,
    /// As `Runs`, and changes nothing.
    Inspects,
}

pub(super) struct Tool {
    pub(super) name: &'static str,
    pub(super) description: &'static str,
    /// Name, JSON type and description. A name that ends in `?` is optional.
    pub(super) parameters: &'static [(&'static str, &'static str, &'static str)],
    pub(super) effect: Effect,
    pub(super) run: fn(&Task<'_>) -> Fallible<String>,
}

fn tools() -> impl Iterator<Item = &'static Tool> {
    [files::TOOLS, search::TOOLS, run_command::TOOLS, fetch::TOOLS, preparation::TOOLS, operations::TOOLS]
        .into_iter()
        .flatten()
}

/// One call of a tool.
pub(super) struct Task<'a> {
    pub(super) client: &'a Peer,
    pub(super) engine: Engine,
    pub(super) input: &'a Value,
    pub(super) is_cancelled: &'a AtomicBool,
    /// What the client wants notes of progress marked with; null if it wants none.
    progress_token: &'a Value,
    notes: AtomicU64,
}

impl Task<'_> {
    /// A parameter that is text; empty if it was left out.
    pub(super) fn text(&self, name: &str) -> &str {
        self.input[name].as_str().unwrap_or_default()
    }

    /// The call's evaluation, if it may be made.
    pub(super) fn admit(&self, call: Call) -> Fallible<Evaluation> {
        let evaluation = self.engine.evaluate(call);
        consent::obtain(self.client, &self.engine, &evaluation)?;
        if self.is_cancelled.load(Ordering::Relaxed) { Err("The call was cancelled.".into()) } else { Ok(evaluation) }
    }
}

impl Observer for Task<'_> {
    fn note(&self, text: &str) {
        if !self.progress_token.is_null() {
            let progress = self.notes.fetch_add(1, Ordering::Relaxed) + 1;
            let parameters = json!({"progressToken": self.progress_token, "progress": progress, "message": text});
            self.client.send(&json!({"jsonrpc": "2.0", "method": "notifications/progress", "params": parameters}));
        }
    }

    fn has_cancelled(&self) -> bool {
        self.is_cancelled.load(Ordering::Relaxed)
    }
}

impl Tool {
    fn definition(&self) -> Value {
        let property = |(name, kind, about): &(&str, &str, &str)| {
            (name.trim_end_matches('?').to_owned(), json!({"type": kind, "description": about}))
        };
        let properties: Map<_, _> = self.parameters.iter().map(property).collect();
        let required: Vec<&str> =
            self.parameters.iter().map(|(name, ..)| *name).filter(|name| !name.ends_with('?')).collect();
        json!({
            "name": self.name,
            "description": self.description,
            "inputSchema": {"type": "object", "properties": properties, "required": required},
            "annotations": {"readOnlyHint": matches!(self.effect, Effect::Reads | Effect::Inspects)},
        })
    }

    fn check(&self, input: &Value) -> Result<(), String> {
        self.parameters.iter().try_for_each(|(name, kind, _)| match (&input[name.trim_end_matches('?')], *kind) {
            (Value::Null, _) if name.ends_with('?') => Ok(()),
            (Value::String(_), "string") | (Value::Bool(_), "boolean") | (Value::Object(_), "object") => Ok(()),
            (number, "integer") if number.is_u64() => Ok(()),
            _ => Err(format!("`{}` must be of the type {kind}.", name.trim_end_matches('?'))),
        })
    }
}

struct Server {
    options: Options,
    client: Peer,
    /// The calls that are not answered yet, each with whether it is cancelled.
    open: Mutex<HashMap<String, Arc<AtomicBool>>>,
}

/// Serves standard input until it ends. File tools are answered in order.
pub(crate) fn serve(options: Options) {
    let server = &Server { options, client: Peer::new(io::stdout()), open: Mutex::default() };
    let (queue, queued) = mpsc::channel::<(&Tool, Value)>();
    thread::scope(|scope| {
        scope.spawn(move || {
            let mut running = Vec::new();
            for (tool, request) in queued {
                running.retain(|call: &thread::ScopedJoinHandle<'_, ()>| !call.is_finished());
                match tool.effect {
                    Effect::Runs | Effect::Inspects if running.len() >= MAX_RUNNING => {
                        server.finish(&request["id"], Err("Too many calls are running.".into()))
                    }
                    Effect::Runs | Effect::Inspects => running.push(scope.spawn(move || server.call(tool, &request))),
                    _ => server.call(tool, &request),
                }
            }
        });
        server.client.listen(io::stdin(), |message| match message {
            Ok(message) => server.hear(&message).into_iter().for_each(|tool| _ = queue.send((tool, message.clone()))),
            Err(cause) => {
                server.client.answer(&Value::Null, Err((NOT_READABLE, format!("The message cannot be read: {cause}."))))
            }
        });
        drop(queue);
    });
}

impl Server {
    /// Answers a message, or returns the tool that it calls.
    fn hear(&self, message: &Value) -> Option<&'static Tool> {
        let (id, parameters) = (&message["id"], &message["params"]);
        let outcome = match message["method"].as_str()? {
            "notifications/cancelled" => {
                locked(&self.open).get(&parameters["requestId"].to_string())?.store(true, Ordering::Relaxed);
                return None;
            }
            _ if id.is_null() => return None,
            "initialize" => Ok(json!({
                "protocolVersion": VERSIONS.into_iter().find(|known| parameters["protocolVersion"] == *known).unwrap_or(VERSIONS[0]),
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "pinfold", "version": env!("CARGO_PKG_VERSION")},
            })),
            "ping" => Ok(json!({})),
            "tools/list" => Ok(json!({"tools": tools().map(Tool::definition).collect::<Vec<_>>()})),
            "tools/call" => match tools().find(|tool| parameters["name"] == tool.name) {
                Some(tool) => {
                    locked(&self.open).insert(id.to_string(), Arc::default());
                    return Some(tool);
                }
                None => Err((BAD_PARAMETERS, format!("There is no tool {}.", parameters["name"]))),
            },
            method => Err((NO_SUCH_METHOD, format!("There is no method {method}."))),
        };
        self.client.answer(id, outcome);
        None
    }

    /// The policy is read anew for each call, so a change applies to the next.
    fn call(&self, tool: &Tool, request: &Value) {
        let (id, input) = (&request["id"], &request["params"]["arguments"]);
        let is_cancelled = &locked(&self.open).get(&id.to_string()).cloned().unwrap_or_default();
        let run = || {
            tool.check(input)?;
            let (engine, progress_token) =
                (warned(Engine::open(&self.options, "mcp serve")?), &request["params"]["_meta"]["progressToken"]);
            (tool.run)(&Task { client: &self.client, engine, input, is_cancelled, progress_token, notes: 0.into() })
        };
        self.finish(id, run());
    }

    fn finish(&self, id: &Value, outcome: Fallible<String>) {
        if !locked(&self.open).remove(&id.to_string()).is_some_and(|is_cancelled| is_cancelled.load(Ordering::Relaxed))
        {
            self.client.answer(id, Ok(tool_result(outcome)));
        }
    }
}
