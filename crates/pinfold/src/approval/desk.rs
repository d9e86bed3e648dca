//! The one path of a call, whichever way it came: decide, take up an approval, record, and put the question.

use pinfold_policy::{Profile, Setting, hash_of};

use super::{Answer, Need, Pending, Petition, Question, remember};
use crate::flags::{Common, Fallible, hold, load, open};
use crate::grants::Grants;
use crate::ledger::{Decider, Event};
use crate::resolved::{Request, Use};
use crate::{Call, Decision, Policy, Reason, Resolved, Run, Scope, Verdict};

pub(crate) struct Desk {
    pub(crate) flags: Common,
    pub(crate) policy: Policy,
    /// The client or server that calls come through.
    pub(crate) via: String,
}

/// A call that has been decided.
pub(crate) struct Case {
    pub(crate) call: Call,
    pub(crate) resolved: Resolved,
    pub(crate) decision: Decision,
}

pub(crate) enum Admission {
    Allowed,
    Denied,
    Asks(Box<Question>),
}

impl Case {
    pub(crate) fn approve(&mut self) {
        self.decision.lift(Reason::stated("person-approval", "The person has approved this call."));
    }
}

impl Desk {
    /// The policy as it is now, with the grants of the session. Starts nothing.
    pub(crate) fn open(flags: &Common, via: &str) -> Fallible<Self> {
        Ok(Self::of(flags.clone(), load(flags.peeking()?)?, via))
    }

    pub(crate) fn of(flags: Common, policy: Policy, via: &str) -> Self {
        Self { flags: Common { project: Some(policy.0.context.project.clone()), ..flags }, policy, via: via.into() }
    }

    pub(crate) fn pending(&self) -> Pending {
        Pending::of(&self.policy.0.context)
    }

    pub(crate) fn may_ask(&self) -> bool {
        !self.policy.0.profiles.has(Profile::RestrictedUnattended)
    }

    pub(crate) fn may_leave(&self) -> bool {
        self.policy.0.settings.is_on(Setting::AllowBypass)
    }

    pub(crate) fn weigh(&self, call: Call) -> Case {
        let resolved = self.policy.resolve(&call);
        Case { decision: self.policy.decide_advised(&resolved), call, resolved }
    }

    /// What an approval is good for: this call, while it means the same and the same can be said against it.
    pub(crate) fn key(&self, Case { call, resolved, decision }: &Case) -> String {
        let call = match (&resolved.0, &decision.shell) {
            (Request::Shell(line), Some(details)) => {
                format!("{:?}", (line.cwd.canonicalize().ok(), &line.text, Need::of(details)))
            }
            (request, _) => format!("{:?}", (request.subject(call), call.input.to_string())),
        };
        // The wrapper finds the key again, and knows nothing of the client's own rules.
        let reasons = decision.reasons().iter().filter(|reason| reason.id() != "client-rule");
        let reasons: Vec<String> = reasons.map(ToString::to_string).collect();
        hash_of(format!("{:?}", (&self.flags.project, call, reasons)).as_bytes())
    }

    /// What an approval of a wider retry is good for.
    pub(crate) fn retry_key(&self, line: &str, cwd: &std::path::Path) -> String {
        hash_of(format!("{:?}", ("retry", &self.flags.project, cwd.canonicalize().ok(), line)).as_bytes())
    }

    /// Uses up the person's approval if there is one, and records the decision.
    pub(crate) fn admit(&self, case: &mut Case) -> Fallible<Admission> {
        if case.decision.verdict == Verdict::Ask && self.pending().take(&self.key(case)).is_some() {
            case.approve();
        }
        let Case { call, resolved, decision } = &*case;
        Event::Decision(decision, resolved.0.outline(call), &self.via)
            .record(&resolved.0.subject(call), &self.policy.0)?;
        Ok(match decision.verdict {
            Verdict::Allow => Admission::Allowed,
            Verdict::Deny => Admission::Denied,
            Verdict::Ask => Admission::Asks(self.question(case).into()),
        })
    }

    fn question(&self, case: &Case) -> Question {
        let Case { call, resolved, decision } = case;
        let question = Question {
            kind: "run".into(),
            title: "allow this call?".into(),
            subject: resolved.0.subject(call),
            concerns: decision.reasons().iter().map(ToString::to_string).collect(),
            rules: remember::rules_for(&self.policy, case),
            ..Question::default()
        };
        let (Request::Shell(line), Some(details)) = (&resolved.0, &decision.shell) else {
            let sends = !matches!(resolved.0, Request::Files(Use::Read, _)) && call.input != serde_json::json!({});
            return Question { content: if sends { call.input.to_string() } else { String::new() }, ..question };
        };
        // What a line does on the host can change with the files that it runs, so there it lasts only where a rule could.
        let can_last = details.run != Run::Host || details.outside_read || !question.rules.is_empty();
        Question {
            title: if details.outside_read {
                "allow read access outside of the project?"
            } else {
                "allow this command?"
            }
            .into(),
            need: Some(Need::of(details)),
            grant: Grants::answering(&self.policy.0, line, decision)
                .filter(|_| can_last && self.flags.session.is_some()),
            ..question
        }
    }

    /// The question for a caller who expects the sandbox to block a line. Only an ambiguous line earns one.
    pub(crate) fn expectation(&self, Case { call, resolved, decision }: &Case) -> Option<Question> {
        let is_open = decision.verdict == Verdict::Allow
            && decision.scope() == Some(Scope::Ambiguous)
            && decision.run() == Some(Run::Sandbox);
        (is_open && self.may_ask() && self.may_leave()).then(|| {
            let concerns = vec!["The caller expects the sandbox to block it. Nothing has been blocked yet.".into()];
            let title = "run this outside the sandbox from the start?";
            Question::on_line("expected-block", title, &resolved.0.subject(call), concerns, Need::HOST)
        })
    }

    /// Leaves the question for `pinfold approve`, and returns the sentence that says so.
    pub(crate) fn petition(&self, key: String, question: &Question) -> Fallible<String> {
        let petition = Petition::new(key, question.clone(), self.flags.clone(), &self.via);
        self.pending().file(&petition)?;
        Ok(format!(
            "The person can allow it by running `pinfold approve {}` in their own terminal; then make exactly the same call again.",
            petition.id()
        ))
    }

    /// Records the person's answer, and makes it last as they chose. Returns a note on any rules that were saved.
    pub(crate) fn answer(&self, question: &Question, answer: Answer) -> Fallible<Option<String>> {
        self.answer_from(Decider::Person, question, answer)
    }

    /// Likewise for an answer that came back through a client, which is no evidence that a person gave it.
    pub(crate) fn answer_by_client(&self, question: &Question, answer: Answer) -> Fallible<Option<String>> {
        self.answer_from(Decider::Client, question, answer)
    }

    fn answer_from(&self, decider: Decider, question: &Question, answer: Answer) -> Fallible<Option<String>> {
        let rules = if answer == Answer::Always { &question.rules[..] } else { &[] };
        let saved_in = (!rules.is_empty()).then(|| self.flags.own_file()).transpose()?;
        let run = question.need.as_ref().map(|need| need.run);
        Event::Answer {
            decider,
            via: &self.via,
            question: &question.kind,
            answer: answer.name(),
            run,
            rules,
            saved_in: saved_in.as_deref(),
        }
        .record(&question.subject, &self.policy.0)?;
        if let Some((id, grant)) =
            self.flags.session.as_ref().zip(question.grant.as_ref()).filter(|_| answer == Answer::Session)
        {
            hold(&open(id)?, grant)?;
        }
        rules.iter().try_for_each(|rule| self.flags.add_rule(rule, false).map(drop))?;
        Ok(saved_in.map(|file| format!("saved {} in {}.", rules.join(" and "), file.display())))
    }
}
