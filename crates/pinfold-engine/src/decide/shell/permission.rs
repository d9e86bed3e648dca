//! What lets a line that would ask go ahead: the user's allow rules, the tiers of git and gh, and
//! trusted programs.

use pinfold_policy::{AutoApprove, Kind, Policy, Ruling, Setting, Verdict};
use pinfold_shell::{Finding, Harm, Invocation, Reach, Role, Tier, Touch};

use super::assessment::{Assessment, listing};
use super::brokering;
use super::stops::short;
use crate::decide::combine::{ruled, stated};
use crate::decision::{Code, Decision, LEAVES_TOO, Reason, ReasonId, SHARES_ACCESS};
use crate::request::{Line, Place};

/// An allow rule matches literally, through harmless wrappers only.
pub(super) fn allowing<'a>(policy: &'a Policy, command: &Invocation) -> Option<Ruling<'a>> {
    if !command.is_allowable {
        return None;
    }
    [&command.literal]
        .into_iter()
        .chain(&command.without_folder)
        .map(|words| policy.calls.command(words.iter().map(String::as_str)))
        .find(Ruling::is_granted)
}

fn own_commands(line: &Line) -> impl Iterator<Item = (usize, &Invocation)> {
    line.effects
        .commands
        .iter()
        .enumerate()
        .filter(|(_, command)| !command.in_script)
}

/// An allow, in the name of the first of these commands that a rule allows.
fn allowed<'a>(
    policy: &Policy,
    mut commands: impl Iterator<Item = &'a Invocation>,
) -> Option<Decision> {
    commands.find_map(|command| {
        Some(ruled(
            Kind::Shell,
            &short(&command.literal).into(),
            &allowing(policy, command)?,
            Verdict::Allow,
        ))
    })
}

/// Whether a rule for a command also speaks for every place beyond the sandbox. It does not for a
/// redirect, a `cd` or a `git -C`.
fn rules_cover_places(policy: &Policy, line: &Line, assessment: &Assessment) -> bool {
    let is_allowed_as_written = |command: &Invocation| {
        command.is_allowable
            && policy
                .calls
                .command(command.literal.iter().map(String::as_str))
                .is_granted()
    };
    assessment
        .beyond
        .iter()
        .map(|(index, _)| &line.places[*index].usage)
        .all(|usage| {
            !usage.is_redirect
                && usage
                    .command
                    .is_some_and(|index| is_allowed_as_written(&line.effects.commands[index]))
        })
}

/// Where nothing runs unasked but what the user's own rules allow, command by command.
pub(super) fn by_rules(
    policy: &Policy,
    line: &Line,
    assessment: &Assessment,
    code: Code,
) -> Decision {
    let unruled = own_commands(line).filter(|(_, command)| {
        command.role != Role::ChangesFolder && allowing(policy, command).is_none()
    });
    let mut unruled: Vec<String> = unruled
        .map(|(_, command)| short(&command.literal))
        .collect();
    unruled.dedup();
    // What the line needs outside of any command, as in a redirect, is covered by no rule for a
    // command.
    let is_by_commands =
        |finding: &Finding| finding.command.is_some() || finding.concern.reach() < Reach::Wider;
    if unruled.is_empty()
        && rules_cover_places(policy, line, assessment)
        && line.effects.findings.iter().all(is_by_commands)
        && let Some(decision) = allowed(policy, own_commands(line).map(|(_, command)| command))
    {
        return decision;
    }
    let mut decision = match code {
        Code::ShellNoSandbox => stated(
            Verdict::Ask,
            code,
            ReasonId::NoSandbox,
            "There is no sandbox here to contain it.",
        ),
        _ => stated(Verdict::Ask, code, ReasonId::AskMode, "Auto-run is off."),
    };
    let unruled: Vec<&str> = unruled.iter().map(String::as_str).collect();
    if !unruled.is_empty() {
        decision.reasons.push(Reason::stated(
            ReasonId::NoRule,
            listing("No rule allows.", &unruled),
        ));
    }
    decision
}

/// A line that needs known paths or hosts: each command that needs one must have a rule. Reading
/// the forge needs none.
pub(super) fn to_widen(policy: &Policy, line: &Line, assessment: &Assessment) -> Decision {
    let needing = assessment.findings.iter().filter(|finding| {
        !finding.in_script
            && finding.concern.reach() >= Reach::Wider
            && !assessment.served.contains(finding)
    });
    if !assessment.served.is_empty()
        && needing.clone().next().is_none()
        && assessment.beyond.is_empty()
    {
        return stated(
            Verdict::Allow,
            Code::Allow,
            ReasonId::AutoApproved,
            "It runs in the sandbox, from where it can only read the forge.",
        );
    }
    let needing: Option<Vec<&Invocation>> = needing
        .map(|finding| line.effects.commands.get(finding.command?))
        .collect();
    let needing = needing.filter(|commands| {
        commands
            .iter()
            .all(|command| allowing(policy, command).is_some())
            && rules_cover_places(policy, line, assessment)
    });
    needing
        .and_then(|commands| allowed(policy, commands.into_iter()))
        .unwrap_or_else(|| Decision::bare(Verdict::Ask, Code::ShellExternal))
}

/// Inside, these are the sandbox's own, or masked in part.
fn is_the_hosts_own(place: &Place) -> bool {
    place.is_scratch
        || ["/proc", "/dev", "/etc"]
            .iter()
            .any(|tree| place.target.subject.real().starts_with(tree))
}

fn hides_files(policy: &Policy) -> bool {
    policy
        .files
        .entries()
        .iter()
        .any(|entry| !entry.origin.source.is_automatic() && entry.role.limits_reading())
}

/// Whether a command does on the host only what it could do inside. No kernel holds it there, so it
/// must name each file that it reads.
fn is_inert(policy: &Policy, line: &Line, index: usize, command: &Invocation) -> bool {
    let places = || {
        line.places
            .iter()
            .filter(|place| place.usage.command == Some(index))
    };
    let sweeps =
        || places().any(|place| place.usage.touch == Touch::Read && place.usage.is_recursive);
    let reads_hosts_own = places().any(is_the_hosts_own);
    let shows_files = || {
        command
            .spellings
            .last()
            .and_then(|words| words.get(1))
            .is_some_and(|name| ["diff", "grep", "blame"].contains(&name.as_str()))
    };
    !reads_hosts_own
        && match command.role {
            Role::ChangesFolder | Role::MakesFolders => true,
            Role::Reader => !sweeps(),
            Role::GitReader => {
                line.in_own_repository[index] && !(hides_files(policy) && shows_files())
            }
            _ => false,
        }
}

/// Whether nothing but its commands' own words decides what a line does on the host.
fn is_plain(line: &Line, assessment: &Assessment) -> bool {
    !line.effects.is_compound
        && assessment.beyond.is_empty()
        && line
            .effects
            .commands
            .iter()
            .all(|command| !command.has_pattern && command.is_allowable)
        && line.places.iter().all(|place| {
            !place.usage.is_redirect
                || (place.usage.touch == Touch::Read
                    && place.usage.pattern.is_none()
                    && !is_the_hosts_own(place))
        })
        && assessment
            .findings
            .iter()
            .all(|finding| finding.concern.harm() == Harm::Allow && finding.command.is_some())
}

fn is_trusted_program(policy: &Policy, command: &Invocation) -> bool {
    policy.trusts(&command.literal[0])
}

/// Whether the line is a trusted program, with nothing but inert commands beside it.
pub(super) fn is_trusted(policy: &Policy, line: &Line, assessment: &Assessment) -> bool {
    let mut commands = line.effects.commands.iter().enumerate();
    line.effects
        .commands
        .iter()
        .any(|command| is_trusted_program(policy, command))
        && policy.settings.is_on(Setting::AllowBypass)
        && is_plain(line, assessment)
        && commands.all(|(index, command)| {
            is_trusted_program(policy, command) || is_inert(policy, line, index, command)
        })
}

/// A line gets the host, or the git credentials, unasked only if each command is inert, trusted, or a fixed shape that a
/// tier or a rule allows on the project's own repository. `is_auto`: tiers and trusted programs
/// count.
pub(super) fn for_the_host(
    policy: &Policy,
    line: &Line,
    assessment: &Assessment,
    is_auto: bool,
) -> Decision {
    let highest = match policy.settings.auto_approve() {
        _ if !is_auto => None,
        AutoApprove::Read => Some(Tier::Read),
        AutoApprove::LocalWrite => Some(Tier::LocalWrite),
        AutoApprove::RemoteWrite => Some(Tier::RemoteWrite),
        AutoApprove::Off => None,
    };
    let passes = |(index, command): &(usize, &Invocation)| match command.role {
        _ if is_auto && is_trusted_program(policy, command) => true,
        // On the host, `git add` and `git stash` would take in the files that the policy hides.
        Role::SafeGit(Tier::LocalWrite) if hides_files(policy) => false,
        Role::SafeGit(tier) => {
            line.in_own_repository[*index]
                && (Some(tier) <= highest || allowing(policy, command).is_some())
        }
        Role::ChangesFolder => is_inert(policy, line, *index, command),
        _ => {
            is_inert(policy, line, *index, command)
                && (is_auto || allowing(policy, command).is_some())
        }
    };
    let commands = || line.effects.commands.iter().enumerate();
    let is_brokered = !assessment.served.is_empty();
    if is_plain(line, assessment)
        && brokering::stays_on_own_host(line)
        && commands().all(|command| passes(&command))
    {
        let shapes = commands()
            .map(|(_, command)| command)
            .filter(|command| matches!(command.role, Role::SafeGit(_)));
        return allowed(policy, shapes).unwrap_or_else(|| {
            match commands().any(|(_, command)| is_trusted_program(policy, command)) {
                true => stated(
                    Verdict::Allow,
                    Code::Allow,
                    ReasonId::Trusted,
                    "It runs on the host, since shell.trusted names its program.",
                ),
                false if is_brokered => stated(
                    Verdict::Allow,
                    Code::Allow,
                    ReasonId::AutoApproved,
                    "It is a fixed shape that shell.auto_approve lets use your credentials.",
                ),
                false => stated(
                    Verdict::Allow,
                    Code::Allow,
                    ReasonId::AutoApproved,
                    "It is a fixed shape that shell.auto_approve lets run on the host.",
                ),
            }
        });
    }
    let mut decision = Decision::bare(Verdict::Ask, Code::ShellExternal);
    let along: Vec<String> = own_commands(line)
        .filter(|command| {
            !passes(command)
                && !assessment.findings.iter().any(|finding| {
                    finding.command == Some(command.0) && finding.concern.reach() == Reach::Host
                })
        })
        .map(|(_, command)| short(&command.literal))
        .collect();
    let along: Vec<&str> = along.iter().map(String::as_str).collect();
    if !along.is_empty() {
        decision.reasons.push(Reason::stated(
            ReasonId::LeavesToo,
            listing(
                if is_brokered {
                    SHARES_ACCESS
                } else {
                    LEAVES_TOO
                },
                &along,
            ),
        ));
    }
    decision
}
