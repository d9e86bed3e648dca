//! JSON-RPC with one message a line.

use std::collections::HashMap;
use std::io::{self, Read, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError, mpsc};
use std::time::{Duration, Instant};

use pinfold_engine::call::{check_names, next_line, outline, parse_call};
use pinfold_engine::state::random_id;
use serde_json::{Value, json};

pub(crate) const NOT_READABLE: i32 = -32700;
pub(crate) const NO_SUCH_METHOD: i32 = -32601;
pub(crate) const BAD_PARAMETERS: i32 = -32602;
const TICK: Duration = Duration::from_millis(100);

pub(crate) fn locked<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The other side of a connection.
pub(crate) struct Peer {
    output: Mutex<Option<Box<dyn Write + Send>>>,
    /// Our own requests, by id. `None` once no answer can come.
    pending: Mutex<Option<HashMap<String, mpsc::Sender<Value>>>>,
    /// It is a client that can put a form to the person.
    can_elicit: AtomicBool,
}

impl Peer {
    pub(crate) fn new(output: impl Write + Send + 'static) -> Self {
        Self {
            output: Mutex::new(Some(Box::new(io::BufWriter::new(output)))),
            pending: Mutex::new(Some(HashMap::new())),
            can_elicit: false.into(),
        }
    }

    pub(crate) fn can_elicit(&self) -> bool {
        self.can_elicit.load(Ordering::Relaxed)
    }

    /// A peer that is gone is noticed by `listen`.
    pub(crate) fn send(&self, message: &impl std::fmt::Display) {
        if let Some(output) = locked(&self.output).as_mut() {
            let _ = writeln!(output, "{message}").and_then(|()| output.flush());
        }
    }

    pub(crate) fn close(&self) {
        *locked(&self.output) = None;
    }

    pub(crate) fn notify(&self, method: &str, parameters: Value) {
        self.send(&json!({"jsonrpc": "2.0", "method": method, "params": parameters}));
    }

    pub(crate) fn answer(&self, id: &Value, outcome: Result<Value, (i32, String)>) {
        self.send(&match outcome {
            Ok(result) => json!({"jsonrpc": "2.0", "id": id, "result": result}),
            Err((code, message)) => {
                json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}})
            }
        });
    }

    /// Makes a request of our own, under an id that nobody else can take. `None` unless it succeeds
    /// in time.
    pub(crate) fn request(
        &self,
        method: &str,
        parameters: Value,
        timeout: Duration,
    ) -> Option<Value> {
        self.request_unless(method, parameters, timeout, &AtomicBool::new(false))
    }

    /// As `request`, and stops waiting once the flag is set.
    pub(crate) fn request_unless(
        &self,
        method: &str,
        parameters: Value,
        timeout: Duration,
        is_cancelled: &AtomicBool,
    ) -> Option<Value> {
        let (id, (sender, receiver)) = (
            format!("pinfold-{}", random_id::<8>().ok()?),
            mpsc::channel(),
        );
        locked(&self.pending).as_mut()?.insert(id.clone(), sender);
        self.send(&json!({"jsonrpc": "2.0", "id": id, "method": method, "params": parameters}));
        let start = Instant::now();
        while start.elapsed() < timeout && !is_cancelled.load(Ordering::Relaxed) {
            match receiver.recv_timeout(TICK) {
                Ok(mut answer) => return answer.get_mut("result").map(Value::take),
                Err(mpsc::RecvTimeoutError::Timeout) => {}
                Err(mpsc::RecvTimeoutError::Disconnected) => break,
            }
        }
        locked(&self.pending).as_mut()?.remove(&id);
        None
    }

    /// Hands on each message until the input ends, except for the answers to our own requests.
    /// `parse` deals with a line that gives no message.
    pub(crate) fn listen(
        &self,
        input: impl Read,
        parse: impl Fn(Vec<u8>) -> Option<Value>,
        mut each: impl FnMut(Value),
    ) {
        let mut input = io::BufReader::new(input);
        while let Ok(Some(line)) = next_line(&mut input) {
            if !line.trim_ascii().is_empty()
                && let Some(message) = parse(line)
            {
                self.note_capabilities(&message);
                match self.take_requester(&message) {
                    Some(requester) => _ = requester.send(message),
                    None => each(message),
                }
            }
        }
        *locked(&self.pending) = None;
    }

    /// Listens to the client on standard input, and tells it of each line that cannot be read.
    pub(crate) fn listen_to_client(&self, each: impl FnMut(Value)) {
        let parse = |line: Vec<u8>| {
            let cause = match parse_call(&line).and_then(check_names) {
                Ok(message) => return Some(message),
                Err(cause) => cause,
            };
            let top = outline(&line, 1).filter(|top| top["method"].is_string());
            let id = top.map_or(Value::Null, |top| top["id"].clone());
            self.answer(
                &id,
                Err((
                    NOT_READABLE,
                    format!("The message cannot be read: {cause}."),
                )),
            );
            None
        };
        self.listen(io::stdin(), parse, each);
    }

    fn note_capabilities(&self, message: &Value) {
        if message["method"] == "initialize" {
            let can_elicit = takes_forms(&message["params"]["capabilities"]);
            self.can_elicit.store(can_elicit, Ordering::Relaxed);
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

/// Whether a client with these capabilities can put a form to the person.
pub(crate) fn takes_forms(capabilities: &Value) -> bool {
    capabilities["elicitation"]
        .as_object()
        .is_some_and(|modes| modes.is_empty() || modes.contains_key("form"))
}

/// A tool's result that is text.
pub(crate) fn tool_result(outcome: Result<String, impl ToString>) -> Value {
    let is_error = outcome.is_err();
    json!({"content": [{"type": "text", "text": outcome.unwrap_or_else(|error| error.to_string())}], "isError": is_error})
}
