//! The question about one more attempt at a line that was blocked and failed.

use std::cell::LazyCell;
use std::path::Path;

use pinfold_policy::git::Remote;
use pinfold_policy::{Access, Approval, MatchKind, Policy, Profile, Registries, RemoteAccess};

use super::key::ApprovalKey;
use super::question::{Question, QuestionKind};
use super::remember::only_registries;
use crate::decision::{RequiredAccess, Run};
use crate::outcome::{Attempt, Block, Outcome};
use crate::resolve::remotes_of_scripts;

/// More blocked paths than this are not offered as one retry.
const MAX_RETRIED: usize = 10;

/// What would lift a block.
enum Remedy {
    Path(Approval),
    Host(String),
    Remote(RemoteAccess),
    LeaveSandbox,
}

/// `policy` held the attempt, which already `had` some access. `None` if no approval would help, or
/// none may be asked.
pub(crate) fn retry_question(
    line: &str,
    cwd: &Path,
    had: &RequiredAccess,
    outcome: &Outcome,
    policy: &Policy,
) -> Option<Question> {
    if outcome.status() == 0
        || outcome.stopped().is_some()
        || policy.profiles.has(Profile::RestrictedUnattended)
    {
        return None;
    }
    let blocks = outcome.meaningful_blocks(policy).into_iter();
    let of_scripts = LazyCell::new(|| remotes_of_scripts(line, cwd, policy));
    let remedy = |block: &Block| match &block.0.wanted {
        Some(wanted) => Some(Remedy::Remote(wanted.clone())),
        None if block.0.is_by_git => {
            credential_for(block, &of_scripts).or_else(|| remedy(block, policy))
        }
        None => remedy(block, policy),
    };
    let remedies = blocks
        .filter_map(|block| Some((block, remedy(block)?)))
        .take(MAX_RETRIED);
    let mut remedies: Vec<_> = remedies.collect();
    // Git and `gh` look for their keys before they connect. With the broker they need none.
    if remedies
        .iter()
        .any(|(_, remedy)| matches!(remedy, Remedy::Remote(_)))
    {
        remedies.retain(|(block, _)| {
            block
                .ruling(policy)
                .is_none_or(|(_, ruling)| ruling.matched != MatchKind::Credential)
        });
    }
    let mut wider = RequiredAccess {
        run: Run::Widened,
        ..had.clone()
    };
    let (mut concerns, mut can_stay_inside) = (Vec::new(), false);
    for (block, remedy) in remedies {
        concerns.push(format!(
            "The sandbox refused to {} {}.",
            block.attempt().name(),
            block.target().display()
        ));
        can_stay_inside |= !matches!(remedy, Remedy::LeaveSandbox);
        match remedy {
            Remedy::Path(path) => wider.paths.push(path),
            Remedy::Host(host) if wider.hosts.contains(&host) => {}
            Remedy::Host(host) => wider.hosts.push(host),
            Remedy::Remote(remote) => wider.remote.add(remote),
            Remedy::LeaveSandbox => {}
        }
    }
    if concerns.is_empty() {
        return None;
    }
    concerns.push(
        "The first attempt may have done part of its work, which a retry would do again.".into(),
    );
    let (key, title) = (
        ApprovalKey::of_retry(&policy.context.project, line, cwd),
        "the command was blocked and failed. Retry once?",
    );
    // Leaving the sandbox is the last resort: it is offered only when no grant would help.
    let access = if can_stay_inside {
        wider
    } else {
        RequiredAccess::HOST
    };
    let mut registries = Vec::new();
    if policy
        .profiles
        .all()
        .iter()
        .all(|each| *each == Profile::Standard)
    {
        registries = only_registries(&access);
    }
    Some(Question {
        registries,
        access: Some(access),
        ..Question::new(QuestionKind::Retry, key, title, line, concerns)
    })
}

/// What a line's scripts ask of the host that git or `gh` was blocked on its way to.
fn credential_for(block: &Block, of_scripts: &[RemoteAccess]) -> Option<Remedy> {
    let (host, port) = block.target().to_str()?.rsplit_once(':')?;
    let is_endpoint =
        |remote: Remote| (host.into(), port.parse().unwrap_or_default()) == remote.endpoint();
    let leads_there = |access: &&RemoteAccess| {
        access
            .repositories
            .iter()
            .filter_map(|repository| Remote::parse(&repository.address))
            .any(is_endpoint)
            || access.forges.iter().any(|forge| {
                host.strip_prefix("api.").unwrap_or(host) == forge.host && (host != "github.com")
            })
    };
    let mut all = RemoteAccess::default();
    of_scripts
        .iter()
        .filter(leads_there)
        .for_each(|access| all.add(access.clone()));
    (!all.is_empty()).then_some(Remedy::Remote(all))
}

/// `None` if no approval may lift the block.
fn remedy(block: &Block, policy: &Policy) -> Option<Remedy> {
    if block.attempt() == Attempt::Connect {
        return match block.host_ruling(policy) {
            Some(ruling) if ruling.matched == MatchKind::Uncovered => {
                // A registry has several hosts, and a build would be blocked at each in turn.
                let host = block.target().to_string_lossy();
                let preset = Registries::preset_of(&host, &policy.context);
                Some(Remedy::Host(preset.unwrap_or_else(|| host.into())))
            }
            // A cause of its own, such as a name that leads to a denied address, is no reason to
            // leave.
            None if block.0.cause.is_none() && policy.may_use_host() => Some(Remedy::LeaveSandbox),
            _ => None,
        };
    }
    let (access, ruling) = block.ruling(policy)?;
    let mut path = Path::new(block.target());
    if access == Access::Write {
        path = path
            .ancestors()
            .take_while(|each| !each.exists())
            .last()
            .unwrap_or(path);
    }
    let is_too_wide = policy.context.home.starts_with(path)
        || path.starts_with("/proc")
        || path.starts_with("/dev");
    let is_approvable = ruling.matched < MatchKind::Withheld
        && !matches!(
            ruling.matched,
            MatchKind::BeyondCeiling | MatchKind::Granted
        );
    if is_too_wide || !is_approvable {
        return None;
    }
    Some(Remedy::Path(Approval {
        path: path.into(),
        pattern: None,
        is_recursive: true,
        access,
    }))
}
