//! What the person has granted for the length of a session, and the questions that it answers.

use std::collections::BTreeSet;

use pinfold_policy::{Policy, Setting, ShellMode, Verdict, hash_of};

use crate::decision::{Code, Decision, Run};
use crate::line::Line;
use crate::reason::Reason;

/// A standing grant.
#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Grant {
    /// Plain reads of ordinary paths outside the project run unasked
    OutsideRead,
    /// Whatever does no harm runs unasked, also on the host
    GuardedYolo,
    /// Lines are judged and run as on a machine that has no sandbox
    NoSandbox,
}

/// How the grant for one command line starts.
const LINE: &str = "line:";
/// No grant, but held with them, since the keeper needs no disk: a block could not be written to the ledger.
pub(crate) const UNRECORDED: &str = "unrecorded-blocks";

impl Grant {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::OutsideRead => "outside-read",
            Self::GuardedYolo => "guarded-yolo",
            Self::NoSandbox => "no-sandbox",
        }
    }

    /// Why the policy gives this grant no effect, if it does not.
    pub(crate) fn obstacle(self, policy: &Policy) -> Option<String> {
        let settings = &policy.settings;
        let setting = match self {
            Self::GuardedYolo if settings.shell_mode() != ShellMode::GuardedYolo => Setting::ShellMode,
            Self::NoSandbox if !settings.is_on(Setting::AllowBypass) => Setting::AllowBypass,
            Self::NoSandbox if settings.is_on(Setting::SandboxRequired) => Setting::SandboxRequired,
            _ => return None,
        };
        Some(settings.get(setting).origin.as_ref().map_or(setting.name().into(), ToString::to_string))
    }
}

/// The grants that a session's keeper holds.
#[derive(Debug, Clone, Default)]
pub(crate) struct Grants(pub(crate) BTreeSet<String>);

impl Grants {
    pub(crate) fn has(&self, grant: Grant) -> bool {
        self.0.contains(grant.name())
    }

    /// The standing grants, and the number of approved lines.
    pub(crate) fn summary(&self) -> (Vec<&str>, usize) {
        let (lines, standing): (Vec<&str>, _) = self
            .0
            .iter()
            .map(String::as_str)
            .filter(|grant| *grant != UNRECORDED)
            .partition(|grant| grant.starts_with(LINE));
        (standing, lines.len())
    }

    /// The grant that would answer this question from now on. None answers one about harm, or one that a rule asks.
    pub(crate) fn answering(policy: &Policy, line: &Line, decision: &Decision) -> Option<String> {
        let is_routine = matches!(decision.code, Code::ShellExternal | Code::ShellAskMode | Code::ShellNoSandbox);
        let details = decision.shell.as_ref().filter(|_| is_routine && decision.verdict == Verdict::Ask)?;
        if details.outside_read && policy.settings.shell_mode() != ShellMode::Ask {
            return Some(Grant::OutsideRead.name().into());
        }
        // The same words can come to mean other paths or hosts, and that is a new question.
        let meaning = (&policy.context.project, &line.cwd, &line.text, details.run, &details.paths, &details.hosts);
        Some(format!("{LINE}{}", hash_of(format!("{meaning:?}").as_bytes())))
    }

    /// Turns a question that a grant answers into an allow.
    pub(crate) fn apply(&self, policy: &Policy, line: &Line, mut decision: Decision) -> Decision {
        let grant = (!self.0.is_empty()).then(|| Self::answering(policy, line, &decision)).flatten();
        let Some(grant) = grant.filter(|grant| self.0.contains(grant)) else { return decision };
        let reason = match grant.starts_with(LINE) {
            true => Reason::stated("session-approval", "This line has been approved for the session."),
            false => Reason::stated("outside-read-grant", "Plain outside reads have been allowed for the session."),
        };
        decision.lift(reason);
        decision.shell.iter_mut().for_each(|details| details.was_seen = details.run != Run::Host);
        decision
    }
}
