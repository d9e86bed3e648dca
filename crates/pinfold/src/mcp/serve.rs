//! A server whose tools are judged, and held to the policy.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, mpsc};
use std::{io, thread};

use pinfold_engine::policy::Options;
use serde_json::{Value, json};

use super::caller::{Caller, revision};
use super::error::ToolError;
use super::rounds::Rounds;
use super::tool::{Effect, Task, Tool};
use super::{fetch, files, operations, preparation, run_command, search};
use crate::Engine;
use crate::args::warned;
use crate::peer::{BAD_PARAMETERS, NO_SUCH_METHOD, Peer, locked};

/// The revisions that start with `initialize`.
const VERSIONS: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];
/// The revisions that each request names.
const STATELESS_VERSIONS: [&str; 1] = ["2026-07-28"];
const UNSUPPORTED_VERSION: i32 = -32022;
/// More long calls at once than this are refused.
const MAX_RUNNING: usize = 64;

fn tools() -> impl Iterator<Item = &'static Tool> {
    [
        files::TOOLS,
        search::TOOLS,
        run_command::TOOLS,
        fetch::TOOLS,
        preparation::TOOLS,
        operations::TOOLS,
    ]
    .into_iter()
    .flatten()
}

struct Server {
    options: Options,
    client: Peer,
    rounds: Rounds,
    /// The calls that are not answered yet, each with whether it is cancelled.
    in_flight: Mutex<HashMap<String, Arc<AtomicBool>>>,
}

/// Serves standard input until it ends. File tools are answered in order.
pub(crate) fn serve(options: Options) {
    let server = &Server {
        options,
        client: Peer::new(io::stdout()),
        rounds: Rounds::default(),
        in_flight: Mutex::default(),
    };
    let (queue, queued) = mpsc::channel::<(&Tool, Value)>();
    thread::scope(|scope| {
        scope.spawn(move || {
            let mut running = Vec::new();
            for (tool, mut request) in queued {
                let caller = Caller::new(&server.client, &server.rounds, &mut request["params"]);
                running.retain(|call: &thread::ScopedJoinHandle<'_, ()>| !call.is_finished());
                match tool.effect {
                    Effect::Runs | Effect::Inspects if running.len() >= MAX_RUNNING => {
                        server.finish(&request["id"], caller.result(Err(ToolError::TooManyCalls)))
                    }
                    Effect::Runs | Effect::Inspects => {
                        running.push(scope.spawn(move || server.call(tool, &request, &caller)))
                    }
                    _ => server.call(tool, &request, &caller),
                }
            }
        });
        server.client.listen_to_client(|message| {
            if let Some(tool) = server.on_message(&message) {
                let _ = queue.send((tool, message));
            }
        });
        drop(queue);
    });
}

impl Server {
    /// Answers a message, or returns the tool that it calls.
    fn on_message(&self, message: &Value) -> Option<&'static Tool> {
        let (id, parameters) = (&message["id"], &message["params"]);
        let identity = json!({"name": "pinfold", "version": env!("CARGO_PKG_VERSION")});
        let mut outcome = match message["method"].as_str()? {
            "notifications/cancelled" => {
                locked(&self.in_flight)
                    .get(&parameters["requestId"].to_string())?
                    .store(true, Ordering::Relaxed);
                return None;
            }
            _ if id.is_null() => return None,
            _ if revision(parameters).is_some_and(|named| !STATELESS_VERSIONS.contains(&named)) => {
                let data =
                    json!({"supported": STATELESS_VERSIONS, "requested": revision(parameters)});
                let error = json!({"code": UNSUPPORTED_VERSION, "message": "Unsupported protocol version", "data": data});
                self.client
                    .send(&json!({"jsonrpc": "2.0", "id": id, "error": error}));
                return None;
            }
            "server/discover" => {
                Ok(json!({"supportedVersions": STATELESS_VERSIONS, "capabilities": {"tools": {}}}))
            }
            "initialize" => Ok(json!({
                "protocolVersion": VERSIONS.into_iter().find(|known| parameters["protocolVersion"] == *known).unwrap_or(VERSIONS[0]),
                "capabilities": {"tools": {}},
                "serverInfo": identity,
            })),
            "ping" => Ok(json!({})),
            "tools/list" => Ok(json!({"tools": tools().map(Tool::definition).collect::<Vec<_>>()})),
            "tools/call" => match tools().find(|tool| parameters["name"] == tool.name) {
                Some(tool) => {
                    locked(&self.in_flight).insert(id.to_string(), Arc::default());
                    return Some(tool);
                }
                None => Err((
                    BAD_PARAMETERS,
                    format!("There is no tool {}.", parameters["name"]),
                )),
            },
            method => Err((NO_SUCH_METHOD, format!("There is no method {method}."))),
        };
        if let Ok(result) = &mut outcome
            && revision(parameters).is_some()
        {
            result["resultType"] = "complete".into();
            // Another release has other tools, so a list is not to be cached.
            result["ttlMs"] = 0.into();
            result["cacheScope"] = "private".into();
            result["_meta"] = json!({"io.modelcontextprotocol/serverInfo": identity});
        }
        self.client.answer(id, outcome);
        None
    }

    /// The policy is read anew for each call, so a change applies to the next.
    fn call(&self, tool: &Tool, request: &Value, caller: &Caller<'_>) {
        let (id, input) = (&request["id"], &request["params"]["arguments"]);
        let is_cancelled = &locked(&self.in_flight)
            .get(&id.to_string())
            .cloned()
            .unwrap_or_default();
        let run = || {
            tool.check(input)?;
            let (engine, progress_token) = (
                warned(Engine::open(&self.options, "mcp serve")?),
                &request["params"]["_meta"]["progressToken"],
            );
            let task = Task {
                client: caller,
                engine,
                input,
                is_cancelled,
                progress_token,
                notes: 0.into(),
            };
            let result = (tool.run)(&task);
            pinfold_engine::undo::journal(task.engine.context()).seal_abandoned(true);
            result
        };
        self.finish(id, caller.result(run()));
    }

    fn finish(&self, id: &Value, result: Value) {
        if !locked(&self.in_flight)
            .remove(&id.to_string())
            .is_some_and(|is_cancelled| is_cancelled.load(Ordering::Relaxed))
        {
            self.client.answer(id, Ok(result));
        }
    }
}
