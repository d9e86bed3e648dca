//! Gets the right to make a call: from the policy, or from the person by way of the client.

use std::time::Duration;

use serde_json::json;

use super::peer::Peer;
use crate::approval::{Admission, Answer, Case, Desk, Question};
use crate::flags::Fallible;
use crate::terminal::inert;

const PATIENCE: Duration = Duration::from_secs(60 * 60);
const MAX_SHOWN: usize = 8000;

/// Succeeds only if the call may be made. The error is what the model is told.
pub(super) fn obtain(client: &Peer, desk: &Desk, case: &mut Case) -> Fallible<()> {
    match desk.admit(case)? {
        Admission::Allowed => Ok(()),
        Admission::Denied => Err(format!("Pinfold denies this. {}", case.decision.explanation()).into()),
        Admission::Asks(question) => ask(client, desk, desk.key(case), &question).map(|()| case.approve()),
    }
}

/// Succeeds only on a yes. If the client cannot ask, the question is left for `pinfold approve`.
pub(super) fn ask(client: &Peer, desk: &Desk, key: String, question: &Question) -> Fallible<()> {
    let Some(answer) = elicit(client, question) else {
        let (why, how) = (question.explanation(), desk.petition(key, question)?);
        return Err(format!("Pinfold needs the person's approval, so this was not run. {why} {how}").into());
    };
    desk.answer_by_client(question, answer)?;
    if answer == Answer::No {
        // Some clients decline by themselves when nobody is there.
        let (why, how) = (question.explanation(), desk.petition(key, question)?);
        return Err(format!("This was declined, so it was not run. {why} {how}").into());
    }
    Ok(())
}

fn elicit(client: &Peer, question: &Question) -> Option<Answer> {
    let shown = [&*question.subject, &question.content].join("\n");
    let end = shown.floor_char_boundary(MAX_SHOWN);
    let mut lines = vec![format!("Pinfold: {}", question.title)];
    lines.extend(shown[..end].lines().map(|line| format!("| {}", inert(line))));
    lines.extend((end < shown.len()).then(|| format!("The last {} bytes are NOT SHOWN.", shown.len() - end)));
    lines.push(inert(question.explanation()));
    lines.extend(
        (!question.rules.is_empty()).then(|| inert(format_args!("\"always\" saves {}.", question.rules.join(" and ")))),
    );
    let lasting = [question.grant.as_ref().map(|_| Answer::Session), question.rules.first().map(|_| Answer::Always)];
    let offered: Vec<Answer> = [Answer::Once].into_iter().chain(lasting.into_iter().flatten()).collect();
    let names: Vec<&str> = offered.iter().map(|answer| answer.name()).collect();
    let form = json!({"type": "object", "properties": {"allow": {"type": "string", "title": "Allow", "enum": names, "default": "once"}}});
    let parameters = json!({"message": lines.join("\n"), "requestedSchema": form});
    let result = client.can_elicit().then(|| client.request("elicitation/create", parameters, PATIENCE)).flatten()?;
    // A form that was closed is nobody's answer.
    let result = Some(result).filter(|result| result["action"] != "cancel")?;
    let chosen = result["content"]["allow"].as_str().unwrap_or("once");
    Some(
        offered
            .into_iter()
            .find(|answer| result["action"] == "accept" && answer.name() == chosen)
            .unwrap_or(Answer::No),
    )
}
