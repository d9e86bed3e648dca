//! Decides fetches, and calls that only their name describes.

use pinfold_policy::{Address, Kind, MatchKind, Policy, Profile, Verdict};

use super::combine::ruled;
use crate::decision::{Code, Decision, Reason, ReasonId};
use crate::request::Named;

pub(super) fn named(policy: &Policy, server: Option<&str>, tool: &Named<String>) -> Decision {
    match server {
        Some(server) => ruled(
            Kind::Mcp,
            &tool.name,
            &policy.calls.mcp(server, &tool.subject),
            policy.profiles.uncovered(Kind::Mcp),
        ),
        None => ruled(
            Kind::Tool,
            &tool.name,
            &policy.calls.tool(&tool.subject),
            policy.profiles.uncovered_tool(&tool.subject),
        ),
    }
}

pub(super) fn fetch(policy: &Policy, address: &Named<Address>) -> Decision {
    let ruling = policy.calls.address(&address.subject);
    let uncovered = policy.profiles.uncovered(Kind::Url);
    let decision = ruled(Kind::Url, &address.name, &ruling, uncovered);
    let verdict = if policy.profiles.has(Profile::Legacy) {
        Verdict::Deny
    } else {
        uncovered
    };
    let is_guarded = !ruling.covered && verdict != Verdict::Allow && address.subject.is_private();
    if !is_guarded || (ruling.matched != MatchKind::Uncovered && decision.verdict >= verdict) {
        return decision;
    }
    let text = format!(
        "{} is on this machine or a private network, and no rule names its host.",
        address.name
    );
    Decision::new(
        verdict,
        Code::UrlPrivate,
        Reason::stated(ReasonId::PrivateNetwork, text),
    )
}
