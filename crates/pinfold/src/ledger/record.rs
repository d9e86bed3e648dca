//! What a record says.

use pinfold_policy::Policy;
use serde_json::{Value, json};

use super::{Ledger, LedgerError, Mask};
use crate::{Block, Decision, Verdict};

/// The most characters that a field keeps.
const MAX_FIELD: usize = 2000;
const MAX_REASONS: usize = 12;

/// Who is known to have given an answer.
#[derive(Clone, Copy)]
pub(crate) enum Decider {
    /// At Pinfold's own prompt, by `approve`, or on the page.
    Person,
    /// A client that was handed the question. It does not say whether it put it to anybody.
    Client,
}

pub(crate) enum Event<'a> {
    /// A decision, the outline of its call, and the client or server that the call came through.
    Decision(&'a Decision, Value, &'a str),
    /// The answer to a question, and the rules that were saved for it.
    Answer {
        decider: Decider,
        via: &'a str,
        question: &'a str,
        answer: &'static str,
        run: Option<crate::Run>,
        rules: &'a [String],
        saved_in: Option<&'a std::path::Path>,
    },
    /// The person gave a session a standing grant, or took it back.
    Grant { is_held: bool },
    /// What the sandbox refused, each with whether it is known noise.
    Blocks(&'a [(Block, bool)]),
}

impl Event<'_> {
    /// Appends the event, which is about `subject`.
    pub(crate) fn record(&self, subject: &str, policy: &Policy) -> Result<(), LedgerError> {
        let mut records = match *self {
            Self::Decision(decision, ref call, via) => {
                let mut fields = json!(decision);
                (fields["call"], fields["via"]) = (call.clone(), via.into());
                fields["reasons"].as_array_mut().into_iter().for_each(|reasons| reasons.truncate(MAX_REASONS));
                (fields["event"], fields["decider"]) = ("decision".into(), "policy".into());
                vec![fields]
            }
            Self::Answer { decider, via, question, answer, run, rules, saved_in } => {
                let verdict = if answer == "no" { Verdict::Deny } else { Verdict::Allow };
                let (rule, source) = (
                    Some(rules.join(", ")).filter(|rule| !rule.is_empty()),
                    saved_in.map(|file| file.to_string_lossy()),
                );
                let (decider, note) = match (decider, verdict) {
                    (Decider::Person, _) => ("person", None),
                    (Decider::Client, Verdict::Allow) => ("client", Some("the client let it through")),
                    (Decider::Client, _) => ("client", Some("the client declined it")),
                };
                vec![
                    json!({"event": "answer", "decider": decider, "note": note, "via": via, "question": question, "answer": answer, "verdict": verdict, "run": run, "rule": rule, "source": source}),
                ]
            }
            Self::Grant { is_held } => {
                let (answer, verdict) = if is_held { ("session", Verdict::Allow) } else { ("revoked", Verdict::Deny) };
                vec![
                    json!({"event": "answer", "decider": "person", "question": "grant", "answer": answer, "verdict": verdict}),
                ]
            }
            Self::Blocks(blocks) => {
                blocks.iter().map(|(block, is_noise)| block_fields(block, *is_noise, policy)).collect()
            }
        };
        if records.is_empty() {
            return Ok(());
        }
        let (mask, digest) = (Mask::of(policy), policy.digest());
        let mut common = json!({
            "subject": subject,
            "project": policy.context.project.to_string_lossy(),
            "session": policy.context.session,
        });
        mask_texts(&mut common, &mask);
        for record in &mut records {
            mask_texts(record, &mask);
            for name in ["subject", "project", "session"] {
                record[name] = common[name].clone();
            }
            record["policy_digest"] = digest.as_str().into();
        }
        Ledger::of(&policy.context).append(&records).map(drop)
    }
}

fn block_fields(block: &Block, is_noise: bool, policy: &Policy) -> Value {
    let ruling = block.ruling(policy).map(|(_, ruling)| ruling).or_else(|| block.host_ruling(policy));
    let origin = ruling.and_then(|ruling| ruling.origin).filter(|origin| !origin.source.is_automatic());
    json!({
        "event": "block",
        "decider": "sandbox",
        "verdict": Verdict::Deny,
        "noise": is_noise,
        "access": block.attempt().name(),
        "target": block.target().to_string_lossy(),
        "rule": origin.map(|origin| &origin.text),
        "source": origin.and_then(|origin| origin.source.file()).map(|file| file.to_string_lossy()),
    })
}

/// Masked before it is cut, since half a secret would not be recognised.
fn mask_texts(value: &mut Value, mask: &Mask) {
    match value {
        Value::String(text) => {
            let start = &text[..text.floor_char_boundary(5 * MAX_FIELD)];
            let masked = mask.apply(start);
            let mut kept: String = masked.chars().take(MAX_FIELD).collect();
            if start.len() < text.len() || kept.len() < masked.len() {
                kept.push('…');
            }
            *text = kept;
        }
        Value::Array(items) => items.iter_mut().for_each(|item| mask_texts(item, mask)),
        Value::Object(fields) => fields.values_mut().for_each(|field| mask_texts(field, mask)),
        _ => {}
    }
}
