//! `pinfold serve`: the engine for another program, by JSON-RPC on standard input and output.

mod decide;
mod error;
mod files;
mod history;
mod lease;
mod run;
mod task;

use std::collections::HashMap;
use std::io::{self, Write};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread;
use std::time::Duration;

use clap::Args;
use pinfold_engine::exec::within;
use pinfold_engine::policy::Options;
use serde::Deserialize;
use serde_json::{Value, json};

use self::decide::Decider;
use self::error::ServeError;
use self::lease::Lease;
use self::task::{Control, Settings, Task};
use crate::Engine;
use crate::args::{Common, state_folder};
use crate::peer::{Peer, locked};

const PROTOCOL: u64 = 1;
/// More calls at once than this are refused. Each has a few descriptors, of which a process often
/// has only 1024.
const MAX_CALLS: usize = 128;
/// How long killed commands get to record their end.
const STOP_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Args)]
pub(crate) struct Serve {
    /// Print the JSON Schema of the messages
    #[arg(long)]
    schema: bool,
    #[command(flatten)]
    common: Common,
}

struct Server {
    caller: Peer,
    flags: Options,
    settings: OnceLock<Settings>,
    decider: Decider,
    /// The calls that are not answered yet, by id.
    calls: Mutex<HashMap<String, Arc<Control>>>,
}

impl Serve {
    pub(crate) fn run(self) -> io::Result<u8> {
        if self.schema {
            io::stdout().write_all(include_bytes!("schema.json"))?;
            return Ok(0);
        }
        let server: &Server = Box::leak(Box::new(Server {
            caller: Peer::new(io::stdout()),
            flags: self.common.options(),
            settings: OnceLock::new(),
            decider: Decider::default(),
            calls: Mutex::default(),
        }));
        // A child that the caller has forked can keep the pipe open after the caller has died.
        #[cfg(unix)]
        {
            let parent = rustix::process::getppid();
            thread::spawn(move || {
                while rustix::process::getppid() == parent {
                    thread::sleep(Duration::from_millis(500));
                }
                server.stop()
            });
        }
        server
            .caller
            .listen_to_client(|message| server.on_message(message));
        server.stop()
    }
}

impl Server {
    fn on_message(&'static self, mut message: Value) {
        let (id, parameters) = (message["id"].take(), message["params"].take());
        let parameters = if parameters.is_null() {
            json!({})
        } else {
            parameters
        };
        let named = || {
            locked(&self.calls)
                .get(&parameters["call"].to_string())
                .cloned()
        };
        let outcome = match (message["method"].as_str(), self.settings.get()) {
            // An answer that nobody waits for any more.
            (None, _) => return,
            (Some("cancel"), _) => {
                named().inspect(|call| call.cancel());
                Ok(Value::Null)
            }
            (Some("ack"), _) => {
                named().inspect(|call| call.acknowledge());
                Ok(Value::Null)
            }
            (Some("shutdown"), _) => self.stop(),
            _ if id.is_null() => return,
            (Some("initialize"), None) => self.initialize(parameters),
            (Some("initialize"), Some(_)) | (_, None) => Err(ServeError::Handshake),
            // It takes less time than a thread's start.
            (Some("decide"), Some(settings)) => self.decider.decide(settings, parameters),
            (Some(method), Some(settings)) => {
                let target = named();
                match self.start(&id, method.into(), parameters, target, settings) {
                    Ok(()) => return,
                    Err(error) => Err(error),
                }
            }
        };
        self.answer(&id, outcome);
    }

    fn answer(&self, id: &Value, outcome: Result<Value, ServeError>) {
        match outcome {
            _ if id.is_null() => {}
            Ok(result) => self.caller.answer(id, Ok(result)),
            Err(error) => self
                .caller
                .send(&json!({"jsonrpc": "2.0", "id": id, "error": error.to_json()})),
        }
    }

    fn initialize(&self, parameters: Value) -> Result<Value, ServeError> {
        #[derive(Deserialize)]
        struct Hello {
            protocol: u64,
            name: Option<String>,
            #[serde(default)]
            approver: bool,
        }
        let hello: Hello = serde_json::from_value(parameters)?;
        if hello.protocol != PROTOCOL {
            return Err(ServeError::Protocol(PROTOCOL));
        }
        let engine = Engine::open(&self.flags, hello.name.as_deref().unwrap_or("serve"))?;
        let (options, lease) = (engine.options(), Lease::take(&engine)?);
        self.settings.get_or_init(|| Settings {
            options: options.clone(),
            name: engine.via().into(),
            has_approver: hello.approver,
            lease,
            client_sessions: Mutex::default(),
        });
        Ok(json!({
            "protocol": PROTOCOL,
            "version": env!("CARGO_PKG_VERSION"),
            "project": engine.context().project.to_string_lossy(),
            "session": options.session,
            "warnings": engine.policy().warnings().collect::<Vec<_>>(),
        }))
    }

    /// `target`: the call that the parameters name, if any.
    fn start(
        &'static self,
        id: &Value,
        method: String,
        parameters: Value,
        target: Option<Arc<Control>>,
        settings: &'static Settings,
    ) -> Result<(), ServeError> {
        let control = Arc::new(Control::new(
            method == "run" && parameters["stdin"] == true,
        )?);
        let (key, id) = (id.to_string(), id.clone());
        let mut calls = locked(&self.calls);
        // Each running command may have one `input` under way too.
        let limit = if method == "input" {
            2 * MAX_CALLS
        } else {
            MAX_CALLS
        };
        if calls.contains_key(&key) {
            return Err(ServeError::IdInUse);
        } else if calls.len() >= limit {
            return Err(ServeError::TooManyCalls(MAX_CALLS));
        }
        let own = Arc::clone(&control);
        thread::Builder::new().spawn(move || {
            let task = Task {
                caller: &self.caller,
                settings,
                id: &id,
                control: &own,
            };
            let outcome = match method.as_str() {
                "run" => run::run(&task, parameters),
                "input" => run::input(target.as_deref(), parameters),
                "authorize" => decide::authorize(&task, parameters),
                "hook" => decide::hook(&task, parameters),
                "read" => files::read(&task, parameters),
                "write" => files::write(&task, parameters),
                "delete" => files::delete(&task, parameters),
                "changes" => history::changes(&task, parameters),
                "diff" => history::diff(&task, parameters),
                "undo" => history::undo(&task, parameters),
                "sessions" => task
                    .engine()
                    .and_then(|engine| Ok(json!(engine.sessions()?))),
                "end_session" => task
                    .engine()
                    .and_then(|engine| Ok(engine.end_session()?.into())),
                "grant" => decide::grant(&task, parameters),
                _ => Err(ServeError::NoSuchMethod(method)),
            };
            // It may have saved a rule, or changed a grant.
            self.decider.forget();
            locked(&self.calls).remove(&id.to_string());
            self.answer(&id, outcome);
        })?;
        calls.insert(key, control);
        Ok(())
    }

    /// Ends every command, the session with its background jobs, and this process.
    fn stop(&self) -> ! {
        locked(&self.calls).values().for_each(|call| call.cancel());
        within(STOP_TIMEOUT, || locked(&self.calls).is_empty());
        if let Some((settings, state)) = self.settings.get().zip(state_folder().ok()) {
            settings.lease.iter().for_each(Lease::give_up);
            for id in &*locked(&settings.client_sessions) {
                let _ = pinfold_engine::session::end(&state, id);
            }
        }
        std::process::exit(0)
    }
}
