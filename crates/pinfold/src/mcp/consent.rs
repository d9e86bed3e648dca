//! Asks the person by way of the client, and words a refusal for the model.

use pinfold_engine::text::inert;
use serde_json::json;

use super::caller::Caller;
use super::error::ToolError;
use crate::{Answer, Approver, Authorization, Engine, Error, Evaluation, Question};

const MAX_SHOWN: usize = 8000;

/// Succeeds only if the call may be made. The error is what the model is told.
pub(super) fn authorize(
    mut client: &Caller<'_>,
    engine: &Engine,
    evaluation: &Evaluation,
) -> Result<Authorization, ToolError> {
    engine
        .authorize(evaluation, &mut client)
        .map_err(|error| refusal(client, engine, error))
}

/// What the model is told of an error. A question is left for `pinfold approve`, also after a no:
/// some clients decline by themselves when nobody is there.
pub(super) fn refusal(client: &Caller<'_>, engine: &Engine, error: Error) -> ToolError {
    match &error {
        // The answer comes with the call's next round.
        _ if client.is_asking() => error.into(),
        Error::NeedsApproval(question) | Error::Declined(question) => {
            match engine.how_to_approve(question) {
                Ok(how_to_approve) => ToolError::NotApproved {
                    refusal: error,
                    how_to_approve,
                },
                Err(failure) => failure.into(),
            }
        }
        _ => error.into(),
    }
}

impl Approver for &Caller<'_> {
    fn ask(&mut self, question: &Question) -> Result<Option<Answer>, Error> {
        if !self.can_elicit {
            return Ok(None);
        }
        let offered: Vec<Answer> = [Answer::Once, Answer::Session, Answer::Always]
            .into_iter()
            .filter(|each| question.offers(*each))
            .collect();
        let allow = json!({"type": "string", "title": "Allow", "enum": offered, "default": "once"});
        let form = json!({"message": message(question), "requestedSchema": {"type": "object", "properties": {"allow": allow}}});
        let Some(result) = self.elicit(question.key.as_str(), form) else {
            return Ok(None);
        };
        let chosen = result["content"]["allow"].as_str().unwrap_or("once");
        Ok(match result["action"].as_str() {
            Some("accept") => Some(
                offered
                    .into_iter()
                    .find(|answer| answer.name() == chosen)
                    .unwrap_or(Answer::No),
            ),
            // Closing the form is not an answer.
            Some("cancel") => None,
            _ => Some(Answer::No),
        })
    }
}

fn message(question: &Question) -> String {
    let shown = [&*question.subject, &question.content].join("\n");
    let end = shown.floor_char_boundary(MAX_SHOWN);
    let mut lines = vec![format!("Pinfold: {}", question.title)];
    lines.extend(
        shown[..end]
            .lines()
            .map(|line| format!("| {}", inert(line))),
    );
    if end < shown.len() {
        lines.push(format!(
            "At least {} more bytes are NOT SHOWN.",
            shown.len() - end
        ));
    }
    lines.push(inert(question.explanation()));
    if question.offers(Answer::Always) {
        lines.push(inert(format_args!(
            "\"always\" saves {}.",
            question.saved_by_always()
        )));
    }
    lines.join("\n")
}
