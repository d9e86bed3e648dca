//! From a decision to the right to make the call: stored approvals, the approver, and the record of
//! both.

use std::path::PathBuf;
use std::sync::PoisonError;

use pinfold_policy::{Profile, Verdict};
use serde_json::json;

use super::approver::Approver;
use super::authorization::Authorization;
use super::error::Error;
use super::setup::{Engine, Evaluation, PolicySource};
use crate::approval::{
    Answer, ApprovalKey, PendingApproval, Question, QuestionKind, registries_for, rules_for,
};
use crate::decide::grant_that_answers;
use crate::decision::{RequiredAccess, Run, Scope};
use crate::ledger::{Decider, Entry, RecordedAnswer};
use crate::policy::{PolicyError, ProjectRegistries, layer_allowing};
use crate::request::{Request, Use};
use crate::undo;

/// A decision that is in the ledger.
#[derive(Debug, Clone, Copy)]
pub struct Recorded {
    /// The number of its record.
    pub number: Option<u64>,
    is_approved: bool,
}

impl Engine {
    /// Records the decision, and gets a yes if it needs one: from an earlier `pinfold approve`, or
    /// else from `approver`. The files of a write or an edit are then saved for `pinfold undo`, so
    /// make the change right after this.
    pub fn authorize(
        &self,
        evaluation: &Evaluation,
        approver: &mut dyn Approver,
    ) -> Result<Authorization, Error> {
        let record = self.record_decision(evaluation)?;
        self.authorize_recorded(evaluation, record, approver)
    }

    /// The first half of `authorize`, which uses up a stored approval.
    #[doc(hidden)]
    pub fn record_decision(&self, evaluation: &Evaluation) -> Result<Recorded, Error> {
        let verdict = evaluation.decision.verdict();
        if verdict != Verdict::Deny {
            self.prepare_tmp(evaluation.request())?;
        }
        let is_approved = verdict == Verdict::Ask
            && self.may_run(evaluation.decision.run())
            && self.pending().take(&evaluation.key()).is_some();
        Ok(Recorded {
            number: self.record(evaluation, is_approved)?,
            is_approved,
        })
    }

    /// An approval for the host is left for a run that a person attends.
    pub(super) fn may_run(&self, run: Option<Run>) -> bool {
        run != Some(Run::Host) || !self.context().is_unattended()
    }

    /// The second half.
    #[doc(hidden)]
    pub fn authorize_recorded(
        &self,
        evaluation: &Evaluation,
        record: Recorded,
        approver: &mut dyn Approver,
    ) -> Result<Authorization, Error> {
        let decision = &evaluation.decision;
        match decision.verdict() {
            Verdict::Deny => return Err(Error::Denied(decision.clone().into())),
            Verdict::Ask if !record.is_approved => self.ask(self.question(evaluation), approver)?,
            Verdict::Ask | Verdict::Allow => {}
        }
        // In a ring the client's own gate saves them.
        if self.context().ring.is_none() || !self.calls_person {
            self.save_files(evaluation, record);
        }
        Ok(Authorization::new(
            evaluation,
            decision.verdict() == Verdict::Ask,
            record.number,
        ))
    }

    /// Saves what a file tool is about to change, for `pinfold undo`.
    #[doc(hidden)]
    pub fn save_files(&self, evaluation: &Evaluation, record: Recorded) {
        let Evaluation { call, policy, .. } = evaluation;
        if let request @ Request::Files(Use::Write | Use::Edit, targets) = evaluation.request() {
            undo::journal(self.context()).seal_abandoned(true);
            let subject = undo::Subject {
                policy: policy.composed(),
                text: &request.subject(call),
                record: record.number,
            };
            subject.save_for_tool(
                targets,
                call.tool_name().to_lowercase().starts_with("delete"),
            );
        }
    }

    /// Leaves a question for `pinfold approve` or the page, and returns its id. Once it is approved
    /// there, the same call is authorized one time.
    pub fn keep(&self, question: &Question) -> Result<String, Error> {
        let mut question = question.clone();
        if matches!(self.source, PolicySource::Caller(_)) {
            // `approve` would save the rules to the user's file, which this engine does not read.
            question.rules.clear();
            question.registries.clear();
        }
        self.pending().mark_if_declined(&mut question);
        let waiting = PendingApproval::new(question, self.options.clone(), &self.via);
        self.pending().keep(&waiting)?;
        Ok(waiting.id().into())
    }

    /// Gives a line the access that its last attempt was refused, if that has been approved since.
    /// If the caller expects a block, asks for it.
    pub(super) fn widen(
        &self,
        authorization: Authorization,
        evaluation: &Evaluation,
        expects_block: bool,
        approver: &mut dyn Approver,
    ) -> Result<Authorization, Error> {
        let question = match self.take_approved_retry(evaluation) {
            Some(approved) => return Ok(authorization.widened_by(&approved)),
            None if expects_block => self.expected_block(evaluation),
            None => None,
        };
        let Some(question) = question else {
            return Ok(authorization);
        };
        match self.ask(question.clone(), approver) {
            Ok(()) => {
                self.pending().withdraw(&question.key);
                Ok(authorization.widened_by(&question))
            }
            // Nothing has been blocked yet, so the line gets its attempt in the sandbox.
            Err(Error::Declined(_)) if question.kind == QuestionKind::ExpectedBlock => {
                Ok(Authorization {
                    is_final: true,
                    ..authorization
                })
            }
            Err(error) => Err(error),
        }
    }

    /// Succeeds only on a yes.
    #[doc(hidden)]
    pub fn ask(&self, mut question: Question, approver: &mut dyn Approver) -> Result<(), Error> {
        self.pending().mark_if_declined(&mut question);
        let answer = if self.trusts(approver) {
            approver.ask(&question)?
        } else {
            None
        };
        match answer {
            None => self.wait_for_person(question),
            Some(answer) if self.settle(&question, answer, approver)? => Ok(()),
            Some(_) => Err(Error::Declined(question.into())),
        }
    }

    /// Takes an approver's answer, and tells whether it is a yes.
    pub(super) fn settle(
        &self,
        question: &Question,
        answer: Answer,
        approver: &mut dyn Approver,
    ) -> Result<bool, Error> {
        if let (_, Some(note)) = self.apply_answer(question, answer, approver.decider())? {
            approver.notify(&note);
        }
        Ok(answer != Answer::No)
    }

    /// Makes an answer last as was chosen, and records it. Returns the answer that holds, and any
    /// note for the person.
    pub(super) fn apply_answer(
        &self,
        question: &Question,
        answer: Answer,
        decider: Decider,
    ) -> Result<(Answer, Option<String>), Error> {
        let (answer, saved_in, note) = match self.make_last(question, answer) {
            Ok((answer, None)) => (answer, None, None),
            Ok((answer, Some(file))) => {
                let note = format!(
                    "saved {} in {}.",
                    question.saved_by_always(),
                    file.display()
                );
                (answer, Some(file), Some(note))
            }
            Err(error) => (
                Answer::Once,
                None,
                Some(format!("the answer holds only once: {error}")),
            ),
        };
        tracing::debug!(?answer, ?decider, kind = ?question.kind, "the question is answered");
        self.pending().note_answer(&question.key, answer)?;
        let run = question.access.as_ref().map(RequiredAccess::run);
        let mut entry = Entry::answer(decider, question.kind, RecordedAnswer::Given(answer), run);
        if answer == Answer::Always {
            entry = entry.saving(
                &[&question.rules[..], &question.registries].concat(),
                saved_in.as_deref(),
            );
        }
        Entry::record(
            vec![entry],
            &question.subject,
            Some(&self.via),
            self.policy.composed(),
        )?;
        Ok((answer, note))
    }

    /// Returns the answer that holds, and the file in which rules were saved for it.
    fn make_last(
        &self,
        question: &Question,
        answer: Answer,
    ) -> Result<(Answer, Option<PathBuf>), Error> {
        match (answer, &question.grant, &self.source) {
            _ if !question.offers(answer) => return Ok((Answer::Once, None)),
            (Answer::Session, Some(grant), _) => self.hold(grant, true)?,
            (Answer::Always, _, PolicySource::Caller(policy)) => {
                let mut layer = layer_allowing(&question.registries).map_err(PolicyError::from)?;
                question
                    .rules
                    .iter()
                    .try_for_each(|rule| layer.add_rule(rule, None))
                    .map_err(PolicyError::from)?;
                let mut policy = policy.lock().unwrap_or_else(PoisonError::into_inner);
                *policy = policy.with(layer)?;
            }
            (Answer::Always, ..) if !question.registries.is_empty() => {
                let file = ProjectRegistries::of(self.context()).allow(&question.registries)?;
                return Ok((answer, Some(file)));
            }
            (Answer::Always, ..) => {
                question
                    .rules
                    .iter()
                    .try_for_each(|rule| self.options.add_rule(rule).map(drop))?;
                return Ok((answer, Some(self.options.own_file()?)));
            }
            _ => {}
        }
        Ok((answer, None))
    }

    fn record(&self, evaluation: &Evaluation, is_approved: bool) -> Result<Option<u64>, Error> {
        let Evaluation {
            call,
            decision,
            policy,
            ..
        } = evaluation;
        let request = evaluation.request();
        let entry = Entry::decision(decision, request.outline(call), is_approved);
        Ok(Entry::record(
            vec![entry],
            &request.subject(call),
            Some(&self.via),
            policy.composed(),
        )?)
    }

    fn question(&self, evaluation: &Evaluation) -> Question {
        let Evaluation {
            call,
            decision,
            policy,
            ..
        } = evaluation;
        let request = evaluation.request();
        let concerns = decision.reasons().iter().map(ToString::to_string).collect();
        let mut question = Question::new(
            QuestionKind::Run,
            evaluation.key(),
            "allow this call?",
            &request.subject(call),
            concerns,
        );
        question.registries = registries_for(policy, call, decision);
        if question.registries.is_empty() {
            question.rules = rules_for(policy, call, request, decision);
        }
        match (request, &decision.shell) {
            (Request::Shell(line), Some(details)) => {
                question.title = match details.outside_read {
                    true => "allow read access outside of the project?".into(),
                    false => "allow this command?".into(),
                };
                question.access = Some(details.access.clone());
                // What a line does on the host changes with the files that it runs, so there a yes
                // lasts only where a rule could.
                let can_last = details.access.run != Run::Host
                    || details.outside_read
                    || !question.rules.is_empty();
                if can_last && self.options.session.is_some() {
                    question.grant = grant_that_answers(policy.composed(), line, decision);
                }
            }
            (Request::Files(Use::Read, _), _) => {}
            _ if call.input == json!({}) => {}
            // Pinfold's own front ends never show more.
            _ if matches!(self.source, PolicySource::JustRead) => {
                question.show_start_of(&call.input)
            }
            _ => question.content = call.input.to_string(),
        }
        if crate::approval::opens_secret(policy.composed(), request) {
            (question.rules, question.grant) = (Vec::new(), None);
        }
        question
    }

    pub(super) fn retry_key(&self, evaluation: &Evaluation) -> Option<ApprovalKey> {
        let Request::Shell(line) = evaluation.request() else {
            return None;
        };
        Some(ApprovalKey::of_retry(
            &self.context().project,
            &line.text,
            &line.cwd,
        ))
    }

    /// Uses up the approval of a wider retry of this line.
    #[doc(hidden)]
    pub fn take_approved_retry(&self, evaluation: &Evaluation) -> Option<Question> {
        let run = |question: &Question| question.access.as_ref().map(RequiredAccess::run);
        self.pending()
            .take(&self.retry_key(evaluation)?)
            .filter(|question| self.may_run(run(question)))
    }

    /// The question for a caller who expects the sandbox to block a line: about what it was refused
    /// last time, or else, for an ambiguous line, about leaving the sandbox.
    #[doc(hidden)]
    pub fn expected_block(&self, evaluation: &Evaluation) -> Option<Question> {
        let (key, decision, policy) = (
            self.retry_key(evaluation)?,
            &evaluation.decision,
            self.policy.composed(),
        );
        if let Some(retry) = self.pending().question(&key) {
            return Some(retry);
        }
        let is_ambiguous = decision.verdict() == Verdict::Allow
            && decision.scope() == Some(Scope::Ambiguous)
            && decision.run() == Some(Run::Sandbox);
        if !is_ambiguous
            || policy.profiles.has(Profile::RestrictedUnattended)
            || !policy.may_use_host()
        {
            return None;
        }
        let concerns = vec![
            "The caller expects the sandbox to block it. Nothing has been blocked yet.".into(),
        ];
        let (title, line) = (
            "run this outside the sandbox from the start?",
            evaluation.request().subject(&evaluation.call),
        );
        let question = Question::new(QuestionKind::ExpectedBlock, key, title, &line, concerns);
        Some(Question {
            access: Some(RequiredAccess::HOST),
            ..question
        })
    }
}
