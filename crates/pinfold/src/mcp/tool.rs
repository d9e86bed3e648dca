//! A tool of `pinfold mcp serve`, and one call of it.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use serde_json::{Map, Value, json};

use super::caller::Caller;
use super::consent;
use super::error::ToolError;
use crate::progress::Observer;
use crate::{Call, Engine, Evaluation};

/// The most bytes of any parameter but those that hold a file's text.
const MAX_TEXT: usize = 512 << 10;
const FILE_TEXTS: [&str; 3] = ["content", "old_string", "new_string"];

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
    pub(super) run: fn(&Task<'_>) -> Result<String, ToolError>,
}

/// One call of a tool.
pub(super) struct Task<'a> {
    pub(super) client: &'a Caller<'a>,
    pub(super) engine: Engine,
    pub(super) input: &'a Value,
    pub(super) is_cancelled: &'a AtomicBool,
    /// What the client wants notes of progress marked with; null if it wants none.
    pub(super) progress_token: &'a Value,
    pub(super) notes: AtomicU64,
}

impl Task<'_> {
    /// A parameter that is text; empty if it was left out.
    pub(super) fn text(&self, name: &str) -> &str {
        self.input[name].as_str().unwrap_or_default()
    }

    /// The call's evaluation, if it may be made.
    pub(super) fn admit(&self, call: Call) -> Result<Evaluation, ToolError> {
        let evaluation = self.engine.evaluate(call);
        consent::authorize(self.client, &self.engine, &evaluation)?;
        if self.is_cancelled.load(Ordering::Relaxed) {
            Err(ToolError::Cancelled)
        } else {
            Ok(evaluation)
        }
    }
}

impl Observer for Task<'_> {
    fn note(&self, text: &str) {
        if !self.progress_token.is_null() {
            let progress = self.notes.fetch_add(1, Ordering::Relaxed) + 1;
            let parameters = json!({"progressToken": self.progress_token, "progress": progress, "message": text});
            self.client
                .peer
                .notify("notifications/progress", parameters);
        }
    }

    fn has_cancelled(&self) -> bool {
        self.is_cancelled.load(Ordering::Relaxed)
    }
}

impl Tool {
    pub(super) fn definition(&self) -> Value {
        let property = |(name, kind, about): &(&str, &str, &str)| {
            (
                name.trim_end_matches('?').to_owned(),
                json!({"type": kind, "description": about}),
            )
        };
        let properties: Map<_, _> = self.parameters.iter().map(property).collect();
        let required: Vec<&str> = self
            .parameters
            .iter()
            .map(|(name, ..)| *name)
            .filter(|name| !name.ends_with('?'))
            .collect();
        json!({
            "name": self.name,
            "description": self.description,
            "inputSchema": {"type": "object", "properties": properties, "required": required},
            "annotations": {"readOnlyHint": matches!(self.effect, Effect::Reads | Effect::Inspects)},
        })
    }

    pub(super) fn check(&self, input: &Value) -> Result<(), ToolError> {
        for &(written, kind, _) in self.parameters {
            let name = written.trim_end_matches('?');
            match (&input[name], kind) {
                (Value::Null, _) if written.ends_with('?') => {}
                (Value::String(text), _)
                    if text.len() > MAX_TEXT && !FILE_TEXTS.contains(&name) =>
                {
                    return Err(ToolError::TooLong(name));
                }
                (Value::String(_), "string")
                | (Value::Bool(_), "boolean")
                | (Value::Object(_), "object") => {}
                (number, "integer") if number.is_u64() => {}
                _ => return Err(ToolError::WrongType { name, kind }),
            }
        }
        Ok(())
    }
}
