//! Questions that are answered in another process: by a client's own prompt, by `pinfold approve`,
//! or on the page.

use std::path::PathBuf;

use pinfold_policy::{HostContext, Verdict};

use super::approver::Nobody;
use super::authorization::Authorization;
use super::error::Error;
use super::setup::{Engine, Evaluation};
use crate::approval::{Answer, ApprovalKey, ExecToken, Pending, PendingApproval, Question};
use crate::call::Call;
use crate::ledger::Decider;

#[doc(hidden)]
impl Engine {
    /// Keeps a question for `pinfold approve`, and returns the sentence that tells an agent so.
    pub fn how_to_approve(&self, question: &Question) -> Result<String, Error> {
        let id = self.keep(question)?;
        let always = if question.registries.is_empty() {
            ""
        } else {
            " (with `--always`, for this project from now on)"
        };
        Ok(format!(
            "The person can allow it by running `pinfold approve {id}` in their own terminal{always}; then make exactly the same call again."
        ))
    }

    /// Whether `authorize` would find an approval. It is not used up.
    pub fn is_approved(&self, evaluation: &Evaluation) -> bool {
        evaluation.decision.verdict() == Verdict::Ask
            && self.pending().is_approved(&evaluation.key())
    }

    /// A token for a line that a hook lets through, or that its client is about to ask for.
    pub fn token(&self, evaluation: &Evaluation) -> ExecToken {
        let approved = match evaluation.decision.verdict() {
            Verdict::Ask => Some(evaluation.key().as_str().into()),
            Verdict::Allow | Verdict::Deny => None,
        };
        let line = evaluation.request().subject(&evaluation.call).into_owned();
        ExecToken {
            line,
            options: self.options.clone(),
            via: self.via.clone(),
            approved,
            ..ExecToken::default()
        }
    }

    /// The right that a token gives. The line is judged again, since the calls that ran after the
    /// hook may have changed what it would do or lose.
    pub fn authorize_token(&self, token: &ExecToken, cwd: PathBuf) -> Result<Authorization, Error> {
        let evaluation = self.evaluate(Call::shell(&token.line).in_folder(cwd));
        // The client had to ask before it ran the wrapper.
        if let Some(question) = &token.asked {
            let answer = if token.asks_for_always {
                Answer::Always
            } else {
                Answer::Once
            };
            self.apply_answer(question, answer, Decider::Client)?;
            let key = match (&token.wider, &token.approved) {
                (None, Some(key)) => Some(ApprovalKey::stored(key)),
                _ => self.retry_key(&evaluation),
            };
            key.inspect(|key| self.pending().withdraw(key));
        }
        let is_approved = || {
            evaluation
                .key()
                .spellings()
                .any(|key| Some(key) == token.approved.as_deref())
        };
        // The hook has recorded its decision, so only another one is recorded here.
        let authorization = match evaluation.decision.verdict() {
            Verdict::Allow => Authorization::new(&evaluation, false, token.record),
            Verdict::Ask if is_approved() => Authorization::new(&evaluation, true, token.record),
            Verdict::Ask | Verdict::Deny => self.authorize(&evaluation, &mut Nobody)?,
        };
        Ok(match &token.wider {
            Some(question) => authorization.widened_by(question),
            None => authorization,
        })
    }

    /// Records the person's answer to a waiting question, and leaves a yes for the call. Returns a
    /// note on any rules that were saved.
    pub fn answer_pending(
        waiting: &PendingApproval,
        answer: Answer,
    ) -> Result<Option<String>, Error> {
        let engine = Self::open(&waiting.options, &waiting.via)?;
        let (answer, note) = engine.apply_answer(&waiting.question, answer, Decider::Person)?;
        // An agent that waits has judged its call already, and so misses a new rule or grant.
        if answer == Answer::Once
            || (answer != Answer::No && engine.pending().has_waiter(&waiting.question.key))
        {
            engine.pending().approve(waiting)?;
        }
        engine.pending().withdraw(&waiting.question.key);
        Ok(note)
    }

    /// A client has made its call. If it had a question to ask first, records that it let the call
    /// through.
    pub fn note_call_made(context: &HostContext, call: &str) -> Result<(), Error> {
        let pending = Pending::of(context);
        if let Some(waiting) = pending.take_left_to_client(call)? {
            let engine = Self::open(&waiting.options, &waiting.via)?;
            engine.apply_answer(&waiting.question, Answer::Once, Decider::Client)?;
            pending.withdraw(&waiting.question.key);
        }
        Ok(())
    }
}
