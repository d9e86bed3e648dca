//! Which of a line's needs for a credential the broker meets, so that the line stays inside.

use pinfold_policy::git::host_of;
use pinfold_policy::{AutoApprove, Policy, RemoteAccess, ShellMode};
use pinfold_shell::{Concern, Finding, Invocation};

use crate::request::Line;

const BROKERED: [Concern; 7] = [
    Concern::GitFetch,
    Concern::GitPush,
    Concern::ForcePush,
    Concern::ForgeRead,
    Concern::ForgePost,
    Concern::ForgeChange,
    Concern::ShowCredential,
];

/// Whether the broker gives what this finding is about.
pub(super) fn serves(policy: &Policy, line: &Line, finding: &Finding) -> bool {
    let mut own = line
        .brokered
        .iter()
        .filter(|each| each.command == finding.command)
        .peekable();
    // A trusted program beside it has to run on the host.
    let has_trusted = || {
        line.effects.commands.iter().any(|command| {
            command
                .literal
                .first()
                .is_some_and(|name| policy.trusts(name))
        })
    };
    BROKERED.contains(&finding.concern)
        && own.peek().is_some()
        && own.all(|each| each.access.is_some())
        && !has_trusted()
}

/// Whether a command only reads the forge, which is all that the broker then lets the line do.
pub(super) fn only_reads_forge(line: &Line, finding: &Finding) -> bool {
    let is_read = |access: &RemoteAccess| {
        access.repositories.is_empty() && access.forges.iter().all(|forge| forge.changes.is_empty())
    };
    let mut own = line
        .brokered
        .iter()
        .filter(|each| each.command == finding.command);
    finding.concern == Concern::ForgeRead
        && own.all(|each| each.access.as_ref().is_some_and(is_read))
}

pub(super) fn approves_reads(policy: &Policy) -> bool {
    policy.settings.shell_mode() == ShellMode::Auto
        && policy.settings.auto_approve() != AutoApprove::Off
}

/// Whether every repository is on the host of `origin`. A command can add a remote, and must not
/// get to choose a host that way.
pub(super) fn stays_on_own_host(line: &Line) -> bool {
    line.brokered
        .iter()
        .flat_map(|each| &each.hosts)
        .all(|host| Some(host) == line.own_host.as_ref())
}

/// All that the broker serves to the line. `is_seen` tells whether a person or a rule speaks for a command.
///
/// A clone over HTTPS needs no more than its host, so nothing may have been asked about it. It then
/// gets a login only where a fetch would.
pub(super) fn access(
    policy: &Policy,
    line: &Line,
    served: &[Finding],
    is_seen: impl Fn(&Invocation) -> bool,
) -> RemoteAccess {
    let mut all = RemoteAccess::default();
    for each in &line.brokered {
        let mut access = each.access.clone().unwrap_or_default();
        if !each
            .command
            .is_some_and(|index| is_seen(&line.effects.commands[index]))
            && !served.iter().any(|finding| finding.command == each.command)
        {
            // A rewritten address may be one that nothing has judged.
            access.repositories.retain(|repository| {
                repository.address.starts_with("http")
                    || host_of(&repository.address) == line.own_host
            });
            for repository in &mut access.repositories {
                repository.is_anonymous =
                    !approves_reads(policy) || host_of(&repository.address) != line.own_host;
            }
            access.repositories.retain(|repository| {
                !repository.is_anonymous || is_allowed(policy, &repository.address)
            });
            access.forges.clear();
        }
        all.add(access);
    }
    all
}

fn is_allowed(policy: &Policy, address: &str) -> bool {
    let endpoint = pinfold_policy::git::Remote::parse(address)
        .filter(|_| address.starts_with("http"))
        .map(|remote| remote.endpoint());
    endpoint.is_some_and(|(host, port)| policy.network.judge(&host, port).is_granted())
}
