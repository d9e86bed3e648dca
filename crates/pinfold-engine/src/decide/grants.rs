//! The questions that a session's grants answer.

use pinfold_policy::{Policy, ShellMode, Verdict, hash_of};
use serde_json::json;

use crate::decision::{Code, Decision, Reason, ReasonId, Run};
use crate::policy::{Grant, Grants, LINE_GRANT};
use crate::request::Line;

/// The grant that would answer this question from now on. None answers one about harm or a protected branch, or one that
/// a rule asks.
pub(crate) fn grant_that_answers(
    policy: &Policy,
    line: &Line,
    decision: &Decision,
) -> Option<String> {
    let details = decision.shell.as_ref()?;
    let is_routine = matches!(
        decision.code,
        Code::ShellExternal | Code::ShellAskMode | Code::ShellNoSandbox
    );
    let is_protected = decision
        .reasons
        .iter()
        .any(|reason| reason.kind() == ReasonId::ProtectedBranch);
    if !is_routine || is_protected || decision.verdict != Verdict::Ask {
        return None;
    }
    if details.outside_read && policy.settings.shell_mode() != ShellMode::Ask {
        return Some(Grant::OutsideRead.name().into());
    }
    // The same words can come to mean other paths or hosts, and that is a new question.
    let meaning = json!([
        policy.context.project.as_os_str(),
        line.cwd.as_os_str(),
        *line.text,
        details.access,
        details.named
    ]);
    Some(format!(
        "{LINE_GRANT}{}",
        hash_of(meaning.to_string().as_bytes())
    ))
}

/// Turns a question that a grant answers into an allow.
pub(super) fn apply(
    grants: &Grants,
    policy: &Policy,
    line: &Line,
    mut decision: Decision,
) -> Decision {
    if grants.0.is_empty() {
        return decision;
    }
    let reason = match grant_that_answers(policy, line, &decision) {
        Some(grant) if !grants.0.contains(&grant) => return decision,
        Some(grant) if grant.starts_with(LINE_GRANT) => Reason::stated(
            ReasonId::SessionApproval,
            "This line has been approved for the session.",
        ),
        Some(_) => Reason::stated(
            ReasonId::OutsideReadGrant,
            "Plain outside reads have been allowed for the session.",
        ),
        None => return decision,
    };
    decision.reasons.insert(0, reason);
    if let Some(details) = &mut decision.shell {
        details.was_reviewed = details.access.run != Run::Host;
    }
    Decision {
        verdict: Verdict::Allow,
        code: Code::Allow,
        ..decision
    }
}
