//! Decides calls on paths.

use pinfold_policy::{Access, Kind, MatchKind, Policy, Profile, Source, Target, Verdict};

use super::combine::{ruled, strictest};
use crate::decision::{Code, Decision};
use crate::request::{Named, Use, tools};

pub(super) fn decide(policy: &Policy, usage: Use, targets: &[Named<Target>]) -> Decision {
    let accesses: &[Access] = match usage {
        Use::Read => &[Access::Read],
        Use::Write => &[Access::Write],
        Use::Edit => &[Access::Write, Access::Read],
    };
    let each = targets.iter().flat_map(|target| {
        accesses
            .iter()
            .map(move |&access| (access, access_to(policy, access, target)))
    });
    // To a path scope an edit is a write: its roots need not give reading too.
    let counts = |access, decision: &Decision| {
        usage != Use::Edit || access == Access::Write || decision.scope_rule != Some("path-access")
    };
    strictest(
        each.filter(|(access, decision)| counts(*access, decision))
            .map(|(_, decision)| decision),
    )
}

/// What a path scope makes of the paths of a tool that it does not know. Such a tool is never
/// assumed only to read.
pub(super) fn unknown_use(
    policy: &Policy,
    tool: &str,
    targets: &[Named<Target>],
) -> Option<Decision> {
    let each = targets.iter().flat_map(|target| {
        [Access::Write, Access::Read].map(|access| access_to(policy, access, target))
    });
    let stops = |decision: &Decision| {
        !tools::sends(tool)
            || decision
                .scope_rule
                .is_none_or(|rule| rule == "path-exclusion")
    };
    each.filter(|decision| decision.verdict != Verdict::Allow)
        .filter(stops)
        .max_by_key(|decision| decision.verdict)
}

pub(super) fn access_to(policy: &Policy, access: Access, target: &Named<Target>) -> Decision {
    let kind = Kind::from(access);
    let ruling = policy.files.judge(access, &target.subject);
    let decision = ruled(kind, &target.name, &ruling, policy.profiles.uncovered(kind));
    if decision.verdict != Verdict::Deny || !policy.profiles.has(Profile::PathScope) {
        return decision;
    }
    let scope_rule = match ruling.matched {
        MatchKind::Denied
            if ruling
                .origin
                .is_some_and(|origin| matches!(origin.source, Source::User(_))) =>
        {
            "path-exclusion"
        }
        MatchKind::Withheld => "path-access",
        matched if matched < MatchKind::BeyondCeiling => "path-root",
        _ => return decision,
    };
    Decision {
        code: Code::PathScopeDenied,
        scope_rule: Some(scope_rule),
        ..decision
    }
}
