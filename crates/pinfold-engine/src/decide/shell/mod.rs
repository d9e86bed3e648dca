//! Decides command lines: the rules first, then the table of harm, scope and mode.

mod assessment;
mod brokering;
mod permission;
mod prefix;
mod stops;

use pinfold_policy::{Amount, Kind, Policy, Profile, RemoteAccess, Setting, ShellMode, Verdict};
use pinfold_shell::{Concern, Harm};

use self::assessment::{Assessment, listing};
pub(super) use self::prefix::refused_outright;
use super::combine::{ruled, stated, strictest};
use crate::decision::{Code, Decision, Reason, ReasonId, Run, Scope};
use crate::request::Line;

pub(super) fn decide(policy: &Policy, line: &Line) -> Decision {
    let (profiles, settings) = (&policy.profiles, &policy.settings);
    let mut assessment = Assessment::of(policy, line);
    if settings.shell_mode() == ShellMode::Auto && permission::is_trusted(policy, line, &assessment)
    {
        assessment.needs = Run::Host;
    }
    let is_judged = profiles.has(Profile::Standard);
    let may_leave = settings.is_on(Setting::AllowBypass);
    let mut run = match assessment.needs {
        _ if !line.has_sandbox => Run::Host,
        needs if is_judged => needs,
        _ if profiles.has(Profile::RestrictedUnattended)
            || !may_leave
            || policy.context.ring.is_some() =>
        {
            Run::Sandbox
        }
        _ => Run::Host,
    };
    let by_table = match settings.shell_mode() {
        mode if is_judged => by_table(policy, line, &assessment, mode),
        ShellMode::Ask => permission::by_rules(policy, line, &assessment, Code::ShellAskMode),
        _ => ruled(
            Kind::Shell,
            &"the line".into(),
            &policy.calls.command([]),
            Verdict::Allow,
        ),
    };
    let no_place = match (line.has_sandbox, run) {
        (false, _) if settings.is_on(Setting::SandboxRequired) => Some(stated(
            Verdict::Deny,
            Code::SandboxRequired,
            ReasonId::SandboxRequired,
            "There is no sandbox here, and the policy requires one.",
        )),
        (_, Run::Host) if !may_leave => Some(stated(
            Verdict::Deny,
            Code::HostForbidden,
            ReasonId::HostForbidden,
            "It would have to run outside the sandbox, which the policy forbids.",
        )),
        _ => None,
    };
    let is_empty = line.text.trim().is_empty().then(|| {
        stated(
            Verdict::Deny,
            Code::InvalidCall,
            ReasonId::InvalidCall,
            "The command is empty.",
        )
    });
    let by_prefix = profiles
        .refuses_metacharacters()
        .then(|| prefix::decide(policy, &line.text));
    let earlier = [
        refused_outright(policy),
        is_empty,
        stops::by_rules(policy, line),
        by_prefix,
        no_place,
    ];

    let mut decision = strictest(earlier.into_iter().flatten().chain([by_table]));
    let protected: Vec<&str> = line
        .brokered
        .iter()
        .flat_map(|each| &each.protected)
        .map(String::as_str)
        .collect();
    if !protected.is_empty() && decision.verdict != Verdict::Deny {
        if decision.verdict == Verdict::Allow {
            decision = Decision::bare(Verdict::Ask, Code::ShellExternal);
        }
        decision.reasons.push(Reason::stated(
            ReasonId::ProtectedBranch,
            listing("It moves or deletes a protected branch.", &protected),
        ));
    }
    let mut remote = RemoteAccess::default();
    if run != Run::Host {
        let is_seen = |command: &_| {
            decision.verdict == Verdict::Ask
                || settings.shell_mode() == ShellMode::GuardedYolo
                || permission::allowing(policy, command).is_some()
        };
        remote = brokering::access(policy, line, &assessment.served, is_seen);
        if !remote.uses().is_empty() {
            run = Run::Widened;
        }
    }
    if is_judged {
        decision
            .reasons
            .extend(assessment.reasons(line, decision.verdict));
    }
    if decision.verdict == Verdict::Ask && !line.lost.is_nothing() {
        decision.reasons.push(on_undoing(policy, line, run));
    }
    decision.shell = Some(Box::new(assessment.into_details(run, remote)));
    decision
}

/// Whether the work that a line loses could be had back.
fn on_undoing(policy: &Policy, line: &Line, run: Run) -> Reason {
    let obstacle = if !policy.settings.is_on(Setting::Undo) {
        "undo.enabled is off"
    } else if run == Run::Host {
        "it runs on the host, where nothing is journalled"
    } else if !line.lost.has_gate {
        "commands are not journalled on this machine"
    } else {
        let limit = policy.amount(Amount::UndoMaxSize).text;
        let text = format!(
            "It could be undone with `pinfold undo`, up to {limit} and except for folders such as node_modules."
        );
        return Reason::stated(ReasonId::CanBeUndone, text);
    };
    Reason::stated(
        ReasonId::CannotBeUndone,
        format!("It could NOT be undone: {obstacle}."),
    )
}

fn by_table(policy: &Policy, line: &Line, assessment: &Assessment, mode: ShellMode) -> Decision {
    let is_yolo = mode == ShellMode::GuardedYolo;
    match assessment.unexcused_harm(line) {
        _ if assessment.has(Concern::TooComplex) => {
            Decision::bare(Verdict::Deny, Code::ShellTooComplex)
        }
        Harm::Deny if is_yolo => Decision::bare(Verdict::Deny, Code::ShellHarmful),
        Harm::Deny | Harm::Prompt => Decision::bare(Verdict::Ask, Code::ShellHarmful),
        // No harm was found, but such a line is not understood well enough for that to count.
        Harm::Allow if is_yolo && assessment.has(Concern::ForeignShell) => {
            permission::by_rules(policy, line, assessment, Code::ShellNoSandbox)
        }
        Harm::Allow if is_yolo && assessment.has(Concern::ForgePost) => {
            Decision::bare(Verdict::Ask, Code::ShellExternal)
        }
        Harm::Allow if is_yolo => stated(
            Verdict::Allow,
            Code::Allow,
            ReasonId::GuardedYolo,
            "Guarded YOLO runs whatever does no harm.",
        ),
        Harm::Allow if !line.has_sandbox => {
            permission::by_rules(policy, line, assessment, Code::ShellNoSandbox)
        }
        Harm::Allow
            if brokering::approves_reads(policy)
                && !assessment.served.is_empty()
                && assessment
                    .served
                    .iter()
                    .all(|finding| brokering::only_reads_forge(line, finding)) =>
        {
            permission::to_widen(policy, line, assessment)
        }
        Harm::Allow if assessment.needs == Run::Host || !assessment.served.is_empty() => {
            permission::for_the_host(policy, line, assessment, mode == ShellMode::Auto)
        }
        Harm::Allow if mode == ShellMode::Ask => {
            permission::by_rules(policy, line, assessment, Code::ShellAskMode)
        }
        Harm::Allow if assessment.scope == Scope::External => {
            permission::to_widen(policy, line, assessment)
        }
        Harm::Allow => stated(
            Verdict::Allow,
            Code::Allow,
            ReasonId::Contained,
            "It runs in the sandbox, which contains it.",
        ),
    }
}
