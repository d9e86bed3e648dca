//! JSON-RPC with one message a line.

use std::collections::HashMap;
use std::io::{self, BufRead, Read, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError, mpsc};
use std::time::Duration;

use serde_json::{Value, json};

use pinfold_engine::call::{MAX_CALL, parse_object};
use pinfold_engine::state::random_id;

pub(super) const NOT_READABLE: i32 = -32700;
pub(super) const NO_SUCH_METHOD: i32 = -32601;
pub(super) const BAD_PARAMETERS: i32 = -32602;

pub(super) fn locked<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The other side of a connection.
pub(super) struct Peer {
    output: Mutex<Option<Box<dyn Write + Send>>>,
    /// Our own requests, by id. `None` once no answer can come.
    waiting: Mutex<Option<HashMap<String, mpsc::Sender<Value>>>>,
    /// It is a client that can put a form to the person.
    can_elicit: AtomicBool,
}

impl Peer {
    pub(super) fn new(output: impl Write + Send + 'static) -> Self {
        Self {
            output: Mutex::new(Some(Box::new(output))),
            waiting: Mutex::new(Some(HashMap::new())),
            can_elicit: false.into(),
        }
    }

    pub(super) fn can_elicit(&self) -> bool {
        self.can_elicit.load(Ordering::Relaxed)
    }

    /// A peer that is gone is noticed by `listen`.
    pub(super) fn send(&self, message: &Value) {
        if let Some(output) = locked(&self.output).as_mut() {
            let _ = output.write_all(format!("{message}\n").as_bytes()).and_then(|()| output.flush());
        }
    }

    pub(super) fn close(&self) {
        *locked(&self.output) = None;
    }

    pub(super) fn answer(&self, id: &Value, outcome: Result<Value, (i32, String)>) {
        self.send(&match outcome {
            Ok(result) => json!({"jsonrpc": "2.0", "id": id, "result": result}),
            Err((code, message)) => json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}}),
        });
    }

    /// Makes a request of our own, under an id that nobody else can take. `None` unless it succeeds in time.
    pub(super) fn request(&self, method: &str, parameters: Value, timeout: Duration) -> Option<Value> {
        let (id, (sender, receiver)) = (format!("pinfold-{}", random_id::<8>().ok()?), mpsc::channel());
        locked(&self.waiting).as_mut()?.insert(id.clone(), sender);
        self.send(&json!({"jsonrpc": "2.0", "id": id, "method": method, "params": parameters}));
        receiver.recv_timeout(timeout).ok()?.get_mut("result").map(Value::take)
    }

    /// Hands on each message until the input ends, except for the answers to our own requests.
    pub(super) fn listen(&self, input: impl Read, mut each: impl FnMut(Result<Value, String>)) {
        let (mut input, mut line) = (io::BufReader::new(input), Vec::new());
        while input.by_ref().take(MAX_CALL as u64 + 1).read_until(b'\n', &mut line).is_ok_and(|size| size > 0) {
            if line.len() > MAX_CALL && !line.ends_with(b"\n") {
                let _ = input.skip_until(b'\n');
                each(Err("it is longer than 16 MiB".into()));
            } else if !line.trim_ascii().is_empty() {
                parse_object(&line).map(|message| self.sift(message)).transpose().into_iter().for_each(&mut each);
            }
            line.clear();
        }
        *locked(&self.waiting) = None;
    }

    fn sift(&self, message: Value) -> Option<Value> {
        if message["method"] == "initialize" {
            let offered = message["params"]["capabilities"]["elicitation"].as_object();
            self.can_elicit
                .store(offered.is_some_and(|modes| modes.is_empty() || modes.contains_key("form")), Ordering::Relaxed);
        }
        let id = message["id"].as_str().filter(|_| message["method"].is_null());
        match id.and_then(|id| locked(&self.waiting).as_mut()?.remove(id)) {
            Some(waiter) => waiter.send(message).ok().and(None),
            None => Some(message),
        }
    }
}

/// A tool's result that is text.
pub(super) fn tool_result(outcome: Result<String, impl ToString>) -> Value {
    let is_error = outcome.is_err();
    json!({"content": [{"type": "text", "text": outcome.unwrap_or_else(|error| error.to_string())}], "isError": is_error})
}
