//! How each fact about a call changes the policy's own answer.

use pinfold_policy::{Kind, Policy, Profile, Setting, ShellMode, Verdict};
use pinfold_shell::Harm;

use super::combine::stated;
use crate::decision::{Code, Decision, Reason, ReasonId};
use crate::request::{Fact, Line, NOT_ENROLLED};

/// Whether a classifier could turn this decision into a deny: it asks about harm, and no sandbox
/// would limit that.
pub(crate) fn opinion_matters(policy: &Policy, line: &Line, decision: &Decision) -> bool {
    decision.verdict == Verdict::Ask
        && matches!(decision.code, Code::ShellHarmful | Code::RuleAsk)
        && decision.harm() > Some(Harm::Allow)
        && !line.has_sandbox
        && policy.settings.shell_mode() != ShellMode::GuardedYolo
}

/// The allow that this fact earns the call, or else the decision as it is.
pub(super) fn exempt(policy: &Policy, decision: Decision, fact: &Fact) -> Decision {
    let asks = decision.verdict == Verdict::Ask;
    let is_uncovered = decision.code == Code::NotCovered;
    let asks_by_default =
        asks && decision.rule().is_none() && policy.profiles.has(Profile::Standard);
    let (id, text) = match fact {
        Fact::JudgedByServer if asks => (
            ReasonId::JudgedByServer,
            "Pinfold stands before this server too, and judges the call there.",
        ),
        Fact::ClientTool if asks_by_default => (
            ReasonId::ClientTool,
            "The tool is part of the client's own workings.",
        ),
        Fact::ClientFiles if asks_by_default => (
            ReasonId::ClientFiles,
            "These are the client's own working files.",
        ),
        Fact::ReadOnlyHint
            if asks && is_uncovered && policy.settings.is_on(Setting::AutoReadOnly) =>
        {
            (
                ReasonId::ReadOnlyHint,
                "The server marks the tool as read-only, and its name agrees.",
            )
        }
        Fact::Preflight if asks && is_uncovered => (
            ReasonId::Preflight,
            "A preflight changes nothing, and has no network.",
        ),
        Fact::HostOperation {
            started_by_person: true,
            ..
        } if asks || is_uncovered => (ReasonId::PersonApproval, "The person has started this."),
        _ => return decision,
    };
    Decision {
        verdict: Verdict::Allow,
        code: Code::Allow,
        reasons: vec![Reason::stated(id, text)],
        ..decision
    }
}

/// The decision with what this fact says against the call. It never becomes looser.
pub(super) fn restrict(policy: &Policy, decision: Decision, fact: &Fact) -> Decision {
    let is_denied = decision.verdict == Verdict::Deny;
    match fact {
        Fact::ClientRule {
            verdict,
            pattern,
            source,
        } => {
            let text = format!("The client's own {verdict} rule `{pattern}` ({source}) matches.");
            stricter(
                decision,
                stated(*verdict, Code::ClientRule, ReasonId::ClientRule, text),
            )
        }
        Fact::LeavesWorktree(folder) => {
            let text = format!(
                "The client keeps this work in a worktree, and the line runs git outside it, in {}.",
                folder.display()
            );
            stricter(
                decision,
                stated(Verdict::Ask, Code::ClientRule, ReasonId::ClientRule, text),
            )
        }
        Fact::SearchBeyondGrant(folder) if !is_denied => {
            let text = format!(
                "{} may be listed, but no grant covers all that the search would read in it.",
                folder.display()
            );
            let verdict = policy.profiles.uncovered(Kind::Read);
            stricter(
                decision,
                stated(
                    verdict,
                    Code::SearchWithheld,
                    ReasonId::SearchWithheld,
                    text,
                ),
            )
        }
        Fact::SearchWithheld(cause) if !is_denied => {
            let text = format!(
                "{cause} Search with `rg` or `grep -r` in the shell, which skips such files, or name a narrower folder."
            );
            stricter(
                decision,
                stated(
                    Verdict::Deny,
                    Code::SearchWithheld,
                    ReasonId::SearchWithheld,
                    text,
                ),
            )
        }
        Fact::DestructiveHint if decision.code == Code::NotCovered => noted(
            decision,
            ReasonId::DestructiveHint,
            "The server marks the tool as destructive.".into(),
        ),
        Fact::DefinitionChanged(hash) => {
            let text = format!(
                "The tool's definition has changed since it was approved, and is now {hash}."
            );
            stricter(
                decision,
                stated(
                    Verdict::Ask,
                    Code::McpChanged,
                    ReasonId::DefinitionChanged,
                    text,
                ),
            )
        }
        Fact::HostOperation {
            what,
            started_by_person,
            is_enrolled,
        } => host_operation(policy, decision, what, *started_by_person || *is_enrolled),
        // Rules can deny a preparation, but none can allow it.
        Fact::Preparation if !is_denied => {
            let text = "Preparing a project always needs the person's approval.";
            stated(
                Verdict::Ask,
                Code::PreparationAsk,
                ReasonId::Preparation,
                text,
            )
        }
        Fact::LeadsToPrivateNetwork(address) => {
            let text = format!(
                "{address} leads to this machine or a private network, and no rule names its host."
            );
            stricter(
                decision,
                stated(
                    Verdict::Deny,
                    Code::UrlPrivate,
                    ReasonId::PrivateNetwork,
                    text,
                ),
            )
        }
        Fact::ClassifiedAsExternal { origin, confidence } => {
            let text = format!(
                "There is no sandbox, the line can do harm, and {origin} is {:.0}% sure that it reaches outside the \
                 project. If it is meant, the person can run it in their own terminal.",
                confidence * 100.0
            );
            let mut denied = stated(
                Verdict::Deny,
                Code::StrictDenied,
                ReasonId::StrictMode,
                text,
            );
            denied.reasons.extend(decision.reasons);
            Decision {
                origin: Some(origin.clone()),
                shell: decision.shell,
                ..denied
            }
        }
        Fact::ClassifierFailed { origin, cause } => noted(
            decision,
            ReasonId::ClassifierFailed,
            format!("The classifier {origin} gave no opinion: {cause}."),
        ),
        _ => decision,
    }
}

fn host_operation(
    policy: &Policy,
    mut decision: Decision,
    what: &str,
    is_permitted: bool,
) -> Decision {
    if decision.verdict != Verdict::Deny {
        let text = format!(
            "It runs {what} OUTSIDE the sandbox, with your files, credentials and network."
        );
        decision = noted(decision, ReasonId::HostOperation, text);
    }
    if !policy.may_use_host() {
        let text = "The policy lets nothing run outside the sandbox.";
        stricter(
            decision,
            stated(
                Verdict::Deny,
                Code::HostForbidden,
                ReasonId::HostForbidden,
                text,
            ),
        )
    } else if !is_permitted {
        stricter(
            decision,
            stated(
                Verdict::Deny,
                Code::NotEnrolled,
                ReasonId::NotEnrolled,
                NOT_ENROLLED,
            ),
        )
    } else {
        decision
    }
}

fn noted(mut decision: Decision, id: ReasonId, text: String) -> Decision {
    decision.reasons.push(Reason::stated(id, text));
    decision
}

/// `other` if its verdict is stricter. If the two agree, its reasons come first.
fn stricter(mut decision: Decision, other: Decision) -> Decision {
    if other.verdict > decision.verdict {
        return Decision {
            shell: decision.shell,
            ..other
        };
    }
    if other.verdict == decision.verdict {
        decision.reasons.splice(..0, other.reasons);
    }
    decision
}
