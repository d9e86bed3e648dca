//! The one function from a policy and a resolved call to a decision. It does no I/O, and nothing
//! changes its answer.

mod calls;
mod combine;
mod facts;
mod files;
mod grants;
mod shell;
#[cfg(test)]
mod tests;

use pinfold_policy::{Profile, Verdict};

use self::combine::{stated, strictest};
pub(crate) use self::facts::opinion_matters;
pub(crate) use self::grants::grant_that_answers;
use crate::decision::{Code, Decision, Reason, ReasonId, Run};
use crate::policy::Policy;
use crate::request::{Request, Resolved};

impl Policy {
    /// The second half of [`decide`](Self::decide), which does no I/O, and so asks no classifier.
    pub fn decide_resolved(&self, call: &Resolved) -> Decision {
        let policy = self.composed();
        let mut decision = by_policy(policy, &call.request);
        if let Request::Shell(line) = &call.request {
            decision = grants::apply(&self.grants, policy, line, decision);
        }
        // Exemptions come first, so that none can undo a restriction.
        decision = call.facts.iter().fold(decision, |decision, fact| {
            facts::exempt(policy, decision, fact)
        });
        decision = call.facts.iter().fold(decision, |decision, fact| {
            facts::restrict(policy, decision, fact)
        });
        if let Some(reads) = &call.also_reads {
            decision = with_other_reads(decision, by_policy(policy, reads));
        }
        if policy.context.is_unattended()
            && decision.run() == Some(Run::Host)
            && decision.verdict != Verdict::Deny
        {
            if decision.verdict == Verdict::Allow {
                (decision.verdict, decision.code) = (Verdict::Ask, Code::HostForbidden);
            }
            let text = "Nothing runs outside the sandbox while the agent is unattended.";
            decision
                .reasons
                .push(Reason::stated(ReasonId::Unattended, text));
        }
        // A preparation can be approved beforehand, by its fingerprint.
        let needs_a_person =
            decision.verdict == Verdict::Ask && decision.code != Code::PreparationAsk;
        if needs_a_person && policy.profiles.has(Profile::RestrictedUnattended) {
            decision = unattended(decision);
        }
        decision
    }
}

/// What the policy's rules and profiles say.
fn by_policy(policy: &pinfold_policy::Policy, request: &Request) -> Decision {
    let decision = match request {
        Request::Files(usage, targets) => files::decide(policy, *usage, targets),
        Request::Shell(line) => shell::decide(policy, line),
        Request::Fetch(addresses) => strictest(
            addresses
                .iter()
                .map(|address| calls::fetch(policy, address)),
        ),
        Request::Other {
            server,
            tool,
            delegates,
            paths,
        } => {
            let by_name = calls::named(policy, server.as_deref(), tool);
            let by_scope = if *delegates {
                shell::refused_outright(policy)
            } else {
                files::unknown_use(policy, &tool.subject, paths)
            };
            strictest(by_scope.into_iter().chain([by_name]))
        }
        Request::Unusable(code, cause) => unusable(policy, *code, cause),
    };
    // A question that nobody may be asked is a deny before any grant or exemption could answer it.
    if decision.verdict == Verdict::Ask && policy.profiles.has(Profile::RestrictedUnattended) {
        return unattended(decision);
    }
    decision
}

fn unattended(mut decision: Decision) -> Decision {
    let text = "Under the restricted-unattended profile nobody is asked.";
    decision
        .reasons
        .push(Reason::stated(ReasonId::Unattended, text));
    Decision {
        verdict: Verdict::Deny,
        ..decision
    }
}

fn with_other_reads(mut decision: Decision, reading: Decision) -> Decision {
    if reading.verdict > decision.verdict {
        return reading;
    }
    if reading.verdict == Verdict::Ask {
        decision.reasons.extend(reading.reasons);
    }
    decision
}

/// The decision for a call that cannot be judged.
fn unusable(policy: &pinfold_policy::Policy, code: Code, cause: &str) -> Decision {
    let id = match code {
        Code::PathRequired => ReasonId::PathRequired,
        Code::UrlInvalid => ReasonId::UrlInvalid,
        _ => ReasonId::InvalidCall,
    };
    let mut decision = stated(Verdict::Deny, code, id, cause);
    if code == Code::PathRequired && policy.profiles.has(Profile::PathScope) {
        decision.scope_rule = Some(id.name());
    }
    decision
}
