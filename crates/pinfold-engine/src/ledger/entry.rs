//! Making records: each is masked and cut to size before it is stored.

use std::path::Path;

use pinfold_policy::{Policy, Verdict};
use serde_json::{Value, json};

use super::chain::{Ledger, LedgerError};
use super::record::{
    AnswerEvent, BlockEvent, Decider, DecisionEvent, Event, Record, RecordedAnswer, RecordedReason,
    RequestEvent,
};
use super::retention::Retention;
use crate::approval::{Answer, QuestionKind};
use crate::decision::{Code, Decision, Reason, ReasonId, Run};
use crate::mask::Mask;
use crate::outcome::Block;

const MAX_REASONS: usize = 12;

/// What one event says, without what it shares with the others of its call.
pub(crate) struct Entry {
    event: Event,
    decider: Decider,
    verdict: Verdict,
    rule: Option<String>,
    source: Option<String>,
}

fn text_of(file: &Path) -> String {
    file.to_string_lossy().into_owned()
}

impl Entry {
    /// `is_approved`: an approval that the person gave beforehand answers the decision's question.
    pub(crate) fn decision(decision: &Decision, call: Value, is_approved: bool) -> Self {
        let (verdict, code, approval) = if is_approved {
            let reason = Reason::stated(
                ReasonId::PersonApproval,
                "The person has approved this call.",
            );
            (Verdict::Allow, Code::Allow, Some(reason))
        } else {
            (decision.verdict(), decision.code(), None)
        };
        let reasons = approval.iter().chain(decision.reasons()).take(MAX_REASONS);
        let reasons = reasons
            .map(|reason| RecordedReason {
                id: reason.id().into(),
                text: reason.to_string(),
            })
            .collect();
        let shell = decision.shell.as_ref().map(|details| json!(details));
        Self {
            event: Event::Decision(DecisionEvent {
                code,
                reasons,
                run: decision.run(),
                shell,
                call,
            }),
            decider: Decider::Policy,
            verdict,
            rule: decision.rule().map(Into::into),
            source: decision.source().map(text_of),
        }
    }

    pub(crate) fn answer(
        decider: Decider,
        question: QuestionKind,
        answer: RecordedAnswer,
        run: Option<Run>,
    ) -> Self {
        let verdict = match answer {
            RecordedAnswer::Revoked | RecordedAnswer::Given(Answer::No) => Verdict::Deny,
            RecordedAnswer::Given(_) => Verdict::Allow,
        };
        let note = match (decider, verdict) {
            (Decider::Client, Verdict::Allow) => Some("the client let it through".into()),
            (Decider::Client, _) => Some("the client declined it".into()),
            _ => None,
        };
        let event = Event::Answer(AnswerEvent {
            question,
            answer,
            run,
            note,
        });
        Self {
            event,
            decider,
            verdict,
            rule: None,
            source: None,
        }
    }

    /// The same answer, which saves these rules.
    pub(crate) fn saving(self, rules: &[String], file: Option<&Path>) -> Self {
        Self {
            rule: Some(rules.join(", ")),
            source: file.map(text_of),
            ..self
        }
    }

    pub(crate) fn block(block: &Block, noise: bool, policy: &Policy) -> Self {
        let ruling = block
            .ruling(policy)
            .map(|(_, ruling)| ruling)
            .or_else(|| block.host_ruling(policy));
        let origin = ruling
            .and_then(|ruling| ruling.origin)
            .filter(|origin| !origin.source.is_automatic());
        let target = text_of(block.target().as_ref());
        Self {
            event: Event::Block(BlockEvent {
                access: block.attempt(),
                target,
                noise,
            }),
            decider: Decider::Sandbox,
            verdict: Verdict::Deny,
            rule: origin.map(|origin| origin.text.clone()),
            source: origin.and_then(|origin| origin.source.file()).map(text_of),
        }
    }

    #[cfg_attr(
        not(target_os = "linux"),
        expect(dead_code, reason = "only Linux has a broker")
    )]
    pub(crate) fn request(request: RequestEvent) -> Self {
        Self {
            event: Event::Request(request),
            decider: Decider::Sandbox,
            verdict: Verdict::Allow,
            rule: None,
            source: None,
        }
    }

    /// Appends entries that are all about `subject`, and returns the number of the first.
    pub(crate) fn record(
        entries: Vec<Self>,
        subject: &str,
        via: Option<&str>,
        policy: &Policy,
    ) -> Result<Option<u64>, LedgerError> {
        if entries.is_empty() {
            return Ok(None);
        }
        let (mask, digest) = (Mask::of(policy), policy.digest());
        let subject = mask.apply_and_cut(subject);
        let to_json = |Self {
                           event,
                           decider,
                           verdict,
                           rule,
                           source,
                       }| {
            let mut record = json!(Record {
                seq: 0,
                time: String::new(),
                event,
                decider,
                verdict,
                subject: String::new(),
                project: text_of(&policy.context.project),
                session: policy.context.session.clone(),
                rule,
                source,
                via: via.map(Into::into),
                policy_digest: String::new(),
                json: String::new(),
            });
            mask_texts(&mut record, &mask);
            // The subject can be long and is the same for thousands of blocks, and a digest looks
            // like a secret.
            (record["subject"], record["policy_digest"]) =
                (subject.as_str().into(), digest.as_str().into());
            record
        };
        let ledger = Ledger {
            retention: Retention::of(policy),
            ..Ledger::of(&policy.context)
        };
        ledger
            .append(
                &entries.into_iter().map(to_json).collect::<Vec<_>>(),
                &|| Retention::of_user(policy),
            )
            .map(Some)
    }
}

fn mask_texts(value: &mut Value, mask: &Mask) {
    match value {
        Value::String(text) => *text = mask.apply_and_cut(text),
        Value::Array(items) => items.iter_mut().for_each(|item| mask_texts(item, mask)),
        Value::Object(fields) => fields
            .values_mut()
            .for_each(|field| mask_texts(field, mask)),
        _ => {}
    }
}
