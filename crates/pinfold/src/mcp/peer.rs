//! JSON-RPC with one message a line.

use std::collections::HashMap;
use std::io::{self, BufRead, Read, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError, mpsc};
use std::time::Duration;

use pinfold_engine::call::{MAX_CALL, parse_object};
use pinfold_engine::state::random_id;
use serde_json::{Value, json};

pub(super) const NOT_READABLE: i32 = -32700;
pub(super) const NO_SUCH_METHOD: i32 = -32601;
pub(super) const BAD_PARAMETERS: i32 = -32602;

pub(super) fn locked<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Why a line is not a message.
#[derive(Debug, thiserror::Error)]
pub(super) enum MessageError {
    #[error("it is longer than 16 MiB")]
    TooLong,
    #[error("{0}")]
    Malformed(String),
}

/// The other side of a connection.
pub(super) struct Peer {
    output: Mutex<Option<Box<dyn Write + Send>>>,
    /// Our own requests, by id. `None` once no answer can come.
    pending: Mutex<Option<HashMap<String, mpsc::Sender<Value>>>>,
    /// It is a client that can put a form to the person.
    can_elicit: AtomicBool,
}

impl Peer {
    pub(super) fn new(output: impl Write + Send + 'static) -> Self {
        Self {
            output: Mutex::new(Some(Box::new(output))),
            pending: Mutex::new(Some(HashMap::new())),
            can_elicit: false.into(),
        }
    }

    pub(super) fn can_elicit(&self) -> bool {
        self.can_elicit.load(Ordering::Relaxed)
    }

    /// A peer that is gone is noticed by `listen`.
    pub(super) fn send(&self, message: &Value) {
        if let Some(output) = locked(&self.output).as_mut() {
            let _ = output
                .write_all(format!("{message}\n").as_bytes())
                .and_then(|()| output.flush());
        }
    }

    pub(super) fn close(&self) {
        *locked(&self.output) = None;
    }

    pub(super) fn answer(&self, id: &Value, outcome: Result<Value, (i32, String)>) {
        self.send(&match outcome {
            Ok(result) => json!({"jsonrpc": "2.0", "id": id, "result": result}),
            Err((code, message)) => {
                json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}})
            }
        });
    }

    /// Makes a request of our own, under an id that nobody else can take. `None` unless it succeeds
    /// in time.
    pub(super) fn request(
        &self,
        method: &str,
        parameters: Value,
        timeout: Duration,
    ) -> Option<Value> {
        let (id, (sender, receiver)) = (
            format!("pinfold-{}", random_id::<8>().ok()?),
            mpsc::channel(),
        );
        locked(&self.pending).as_mut()?.insert(id.clone(), sender);
        self.send(&json!({"jsonrpc": "2.0", "id": id, "method": method, "params": parameters}));
        receiver
            .recv_timeout(timeout)
            .ok()?
            .get_mut("result")
            .map(Value::take)
    }

    /// Hands on each message until the input ends, except for the answers to our own requests.
    pub(super) fn listen(
        &self,
        input: impl Read,
        mut each: impl FnMut(Result<Value, MessageError>),
    ) {
        let (mut input, mut line) = (io::BufReader::new(input), Vec::new());
        while input
            .by_ref()
            .take(MAX_CALL as u64 + 1)
            .read_until(b'\n', &mut line)
            .is_ok_and(|size| size > 0)
        {
            if line.len() > MAX_CALL && !line.ends_with(b"\n") {
                let _ = input.skip_until(b'\n');
                each(Err(MessageError::TooLong));
            } else if !line.trim_ascii().is_empty() {
                match parse_object(&line) {
                    Ok(message) => {
                        self.note_capabilities(&message);
                        match self.take_requester(&message) {
                            Some(requester) => _ = requester.send(message),
                            None => each(Ok(message)),
                        }
                    }
                    Err(cause) => each(Err(MessageError::Malformed(cause))),
                }
            }
            line.clear();
        }
        *locked(&self.pending) = None;
    }

    fn note_capabilities(&self, message: &Value) {
        if message["method"] == "initialize" {
            let offered = message["params"]["capabilities"]["elicitation"].as_object();
            self.can_elicit.store(
                offered.is_some_and(|modes| modes.is_empty() || modes.contains_key("form")),
                Ordering::Relaxed,
            );
        }
    }

    /// Who waits for this message, if it answers a request of our own.
    fn take_requester(&self, message: &Value) -> Option<mpsc::Sender<Value>> {
        if !message["method"].is_null() {
            return None;
        }
        locked(&self.pending)
            .as_mut()?
            .remove(message["id"].as_str()?)
    }
}

/// A tool's result that is text.
pub(super) fn tool_result(outcome: Result<String, impl ToString>) -> Value {
    let is_error = outcome.is_err();
    json!({"content": [{"type": "text", "text": outcome.unwrap_or_else(|error| error.to_string())}], "isError": is_error})
}
