//! The one pure function from a policy and a resolved call to a decision.

mod files;
mod shell;

use std::sync::Arc;

use pinfold_policy::{Address, Kind, MatchKind, Policy, Profile, Ruling, Verdict};

use crate::decision::{Code, Decision};
use crate::reason::Reason;
use crate::resolved::{Named, Request};

pub(crate) fn decide(policy: &Policy, request: &Request) -> Decision {
    let mut decision = match request {
        Request::Files(usage, targets) => files::decide(policy, *usage, targets),
        Request::Shell(line) => shell::decide(policy, line),
        Request::Fetch(addresses) => strictest(addresses.iter().map(|address| fetch(policy, address))),
        Request::Other { server, tool, delegates, paths } => {
            let by_name = named(policy, server.as_deref(), tool);
            let by_scope = if *delegates {
                shell::refused_outright(policy)
            } else {
                files::unknown_use(policy, &tool.subject, paths)
            };
            strictest(by_scope.into_iter().chain([by_name]))
        }
        Request::Unusable(code, cause) => unusable(policy, *code, cause.clone()),
    };
    if decision.verdict == Verdict::Ask && policy.profiles.has(Profile::RestrictedUnattended) {
        decision.verdict = Verdict::Deny;
        decision.reasons.push(Reason::stated("unattended", "Under the restricted-unattended profile nobody is asked."));
    }
    decision
}

/// The decision for a call that cannot be judged.
pub(crate) fn unusable(policy: &Policy, code: Code, cause: Arc<str>) -> Decision {
    let id = match code {
        Code::PathRequired => "path-required",
        Code::UrlInvalid => "url-invalid",
        _ => "invalid-call",
    };
    let scope_rule = (code == Code::PathRequired && policy.profiles.has(Profile::PathScope)).then_some(id);
    Decision { scope_rule, ..Decision::new(Verdict::Deny, code, Reason::stated(id, cause)) }
}

/// The strictest of some decisions; of equally strict ones, the first that a rule made.
fn strictest(decisions: impl IntoIterator<Item = Decision>) -> Decision {
    let rank = |decision: &Decision| {
        (
            decision.verdict,
            decision.code != Code::NotCovered && (decision.verdict != Verdict::Allow || decision.origin.is_some()),
        )
    };
    let strictest = decisions.into_iter().reduce(|best, next| if rank(&next) > rank(&best) { next } else { best });
    strictest.unwrap_or_else(|| {
        Decision::new(Verdict::Deny, Code::InvalidCall, Reason::stated("invalid-call", "The call does nothing."))
    })
}

/// The decision that a ruling makes, where the profile gives `uncovered` to what nothing covers.
fn ruled(kind: Kind, subject: &Arc<str>, ruling: &Ruling<'_>, uncovered: Verdict) -> Decision {
    let verdict = ruling.verdict(uncovered);
    let code = match ruling.matched {
        _ if verdict == Verdict::Allow => Code::Allow,
        MatchKind::Uncovered
        | MatchKind::RuntimeBase
        | MatchKind::Scratch
        | MatchKind::Credential
        | MatchKind::Granted => Code::NotCovered,
        MatchKind::BeyondCeiling => Code::ManagedCeiling,
        MatchKind::GitPart(_) | MatchKind::Protected => Code::PathProtected,
        MatchKind::Asked => Code::RuleAsk,
        MatchKind::Withheld => Code::PathReadOnly,
        MatchKind::Denied => Code::RuleDenied,
        MatchKind::Own => Code::PathPinfold,
    };
    let reason = Reason::ruled(kind, subject, ruling, verdict == Verdict::Allow && !ruling.is_granted());
    let mut decision = Decision { origin: ruling.origin.cloned(), ..Decision::new(verdict, code, reason) };
    decision.reasons.extend(
        ruling
            .shadowed
            .map(|rule| Reason::stated("shadowed-rule", format!("That rule shadows {rule}, which would allow it."))),
    );
    decision
}

fn named(policy: &Policy, server: Option<&str>, tool: &Named<String>) -> Decision {
    match server {
        Some(server) => {
            ruled(Kind::Mcp, &tool.name, &policy.calls.mcp(server, &tool.subject), policy.profiles.uncovered(Kind::Mcp))
        }
        None => ruled(
            Kind::Tool,
            &tool.name,
            &policy.calls.tool(&tool.subject),
            policy.profiles.uncovered_tool(&tool.subject),
        ),
    }
}

fn fetch(policy: &Policy, address: &Named<Address>) -> Decision {
    let ruling = policy.calls.address(&address.subject);
    let uncovered = policy.profiles.uncovered(Kind::Url);
    let decision = ruled(Kind::Url, &address.name, &ruling, uncovered);
    let verdict = if policy.profiles.has(Profile::Legacy) { Verdict::Deny } else { uncovered };
    let is_guarded = !ruling.covered && verdict != Verdict::Allow && address.subject.is_private();
    if !is_guarded || (ruling.matched != MatchKind::Uncovered && decision.verdict >= verdict) {
        return decision;
    }
    let text = format!("{} is on this machine or a private network, and no rule names its host.", address.name);
    Decision::new(verdict, Code::UrlPrivate, Reason::stated("private-network", text))
}
