//! One call of the caller's: how it asks, streams and is cancelled.

use std::collections::BTreeSet;
use std::io::{self, PipeReader, PipeWriter};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;

use pinfold_engine::policy::Options;
use serde_json::{Value, json};

use super::error::{ServeError, shown};
use super::lease::Lease;
use crate::peer::{Peer, locked};
use crate::{Answer, Approver, Call, Engine, Error, Evaluation, Question};

/// How many pieces of a command's output may wait for their `ack`.
const WINDOW: usize = 8;

/// What the flags and the handshake have chosen.
pub(super) struct Settings {
    pub(super) options: Options,
    pub(super) name: String,
    pub(super) has_approver: bool,
    pub(super) lease: Option<Lease>,
    /// Without a session of its own: those that a client's payloads have named.
    pub(super) client_sessions: Mutex<BTreeSet<String>>,
}

impl Settings {
    /// With the policy as it is now.
    pub(super) fn engine(&self) -> Result<Engine, ServeError> {
        Ok(Engine::open(&self.options, &self.name)?)
    }
}

/// What later messages can do to a running call.
#[derive(Debug, Default)]
pub(super) struct Control {
    pub(super) is_cancelled: AtomicBool,
    unacknowledged: Mutex<usize>,
    changed: Condvar,
    /// The pipe is there from the start, so that input can be sent right after the call.
    pub(super) reader: Mutex<Option<PipeReader>>,
    pub(super) writer: Mutex<Option<PipeWriter>>,
}

impl Control {
    pub(super) fn new(has_input: bool) -> io::Result<Self> {
        let (reader, writer) = has_input.then(io::pipe).transpose()?.unzip();
        Ok(Self {
            reader: reader.into(),
            writer: writer.into(),
            ..Self::default()
        })
    }

    pub(super) fn cancel(&self) {
        let _waiting = locked(&self.unacknowledged);
        self.is_cancelled.store(true, Ordering::Relaxed);
        self.changed.notify_all();
    }

    pub(super) fn acknowledge(&self) {
        let mut count = locked(&self.unacknowledged);
        *count = count.saturating_sub(1);
        self.changed.notify_all();
    }

    /// Waits until one more piece may be sent. Returns false if the call is cancelled.
    pub(super) fn reserve(&self) -> bool {
        let is_wanted = || !self.is_cancelled.load(Ordering::Relaxed);
        let waited = self
            .changed
            .wait_while(locked(&self.unacknowledged), |count| {
                *count >= WINDOW && is_wanted()
            });
        *waited.unwrap_or_else(PoisonError::into_inner) += 1;
        is_wanted()
    }
}

pub(super) struct Task<'a> {
    pub(super) caller: &'a Peer,
    pub(super) settings: &'a Settings,
    pub(super) id: &'a Value,
    pub(super) control: &'a Control,
}

impl Task<'_> {
    pub(super) fn engine(&self) -> Result<Engine, ServeError> {
        self.settings.engine()
    }

    /// The call's evaluation, if it may be made.
    pub(super) fn admit(&self, engine: &Engine, call: Call) -> Result<Evaluation, ServeError> {
        let evaluation = engine.evaluate(call);
        engine.authorize(&evaluation, &mut { self })?;
        if self.control.is_cancelled.load(Ordering::Relaxed) {
            return Err(ServeError::Cancelled);
        }
        Ok(evaluation)
    }
}

impl Approver for &Task<'_> {
    /// Anything but one of the four answers counts as none.
    fn ask(&mut self, question: &Question) -> Result<Option<Answer>, Error> {
        if !self.settings.has_approver {
            return Ok(None);
        }
        let parameters = json!({"call": self.id, "question": shown(question)});
        let answer = self.caller.request_unless(
            "approve",
            parameters,
            Duration::MAX,
            &self.control.is_cancelled,
        );
        Ok(answer.and_then(|answer| serde_json::from_value(answer).ok()))
    }
}
