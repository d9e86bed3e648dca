//! Making decisions from rulings, and one from several.

use std::sync::Arc;

use pinfold_policy::{Kind, MatchKind, Ruling, Verdict};

use crate::decision::{Code, Decision, Reason, ReasonId};

pub(super) fn stated(
    verdict: Verdict,
    code: Code,
    id: ReasonId,
    text: impl Into<Arc<str>>,
) -> Decision {
    Decision::new(verdict, code, Reason::stated(id, text))
}

/// The strictest of some decisions; of equally strict ones, the first that a rule made.
pub(super) fn strictest(decisions: impl IntoIterator<Item = Decision>) -> Decision {
    let rank = |decision: &Decision| {
        (
            decision.verdict,
            decision.code != Code::NotCovered
                && (decision.verdict != Verdict::Allow || decision.origin.is_some()),
        )
    };
    let strictest = decisions.into_iter().reduce(|best, next| {
        if rank(&next) > rank(&best) {
            next
        } else {
            best
        }
    });
    strictest.unwrap_or_else(|| {
        Decision::new(
            Verdict::Deny,
            Code::InvalidCall,
            Reason::stated(ReasonId::InvalidCall, "The call does nothing."),
        )
    })
}

/// The decision that a ruling makes, where the profile gives `uncovered` to what nothing covers.
pub(super) fn ruled(
    kind: Kind,
    subject: &Arc<str>,
    ruling: &Ruling<'_>,
    uncovered: Verdict,
) -> Decision {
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
    let reason = Reason::ruled(
        kind,
        subject,
        ruling,
        verdict == Verdict::Allow && !ruling.is_granted(),
    );
    let mut decision = Decision {
        origin: ruling.origin.cloned(),
        ..Decision::new(verdict, code, reason)
    };
    decision.reasons.extend(ruling.shadowed.map(|rule| {
        Reason::stated(
            ReasonId::ShadowedRule,
            format!("That rule shadows {rule}, which would allow it."),
        )
    }));
    decision
}
