//! The narrowest entries that let one thing through, and the entries that are never proposed.

use std::path::Path;

use pinfold_engine::approval::rules_for;
use pinfold_policy::{Layer, MatchKind, RUNTIME_BASE, Rights, Role, Source, Target, is_private};
use pinfold_shell::is_credential;
use serde::Serialize;

use super::attempt::Attempt;
use crate::{Call, Code, Policy};

const RULES: &str = "rules";
const WRITABLE: &str = "filesystem.read_write";
const HOSTS: &str = "network.allow";
/// In the home folder: where every program keeps its things.
const SHARED: [&str; 4] = [".cache", ".config", ".local/share", ".local/state"];
/// A folder with more names beneath it is not searched for credentials, and so not proposed.
const MAX_SEARCHED: usize = 20_000;

/// Why nothing is proposed for something.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum SkipReason {
    Credential,
    Refused,
    Intended,
    Harmful,
    TooWide,
    Local,
    NoRule,
    Later,
}

impl SkipReason {
    pub(crate) fn text(self) -> &'static str {
        match self {
            Self::Credential => "the grant would cover a credential",
            Self::Refused => "the grant would allow what you declined, or a rule refused",
            Self::Intended => "a rule, a managed limit or a protected path stops it on purpose",
            Self::Harmful => "the line can do harm, so it always asks",
            Self::TooWide => {
                "the grant would cover a shared, system or very large folder, or one on PATH"
            }
            Self::Local => "it leads to a socket or a private network",
            Self::NoRule => "no narrow rule would allow it",
            Self::Later => "the proposal is full; accept it and learn again",
        }
    }
}

/// An entry for one of the policy's lists.
#[derive(Clone, PartialEq, Serialize)]
pub(crate) struct Addition {
    pub(crate) key: &'static str,
    pub(crate) entry: String,
}

/// The policy with these entries too.
pub(super) fn widened<'a>(
    policy: &Policy,
    additions: impl IntoIterator<Item = &'a Addition>,
) -> Result<Policy, SkipReason> {
    let mut layer = Layer::new(Source::Inline);
    for Addition { key, entry } in additions {
        let added = match *key {
            RULES => layer.add_rule(entry, None),
            WRITABLE => layer.add_place(entry, Rights::BOTH, None),
            _ => layer.allow_host(entry, None),
        };
        added.map_err(|_| SkipReason::NoRule)?;
    }
    policy.with(layer).map_err(|_| SkipReason::NoRule)
}

/// What the policy lacks for something that it stops.
pub(super) fn needed(attempt: &Attempt, policy: &Policy) -> Result<Vec<Addition>, SkipReason> {
    match attempt.matched(policy) {
        Some(MatchKind::Credential) => return Err(SkipReason::Credential),
        Some(matched) if matched > MatchKind::Credential => return Err(SkipReason::Intended),
        _ => {}
    }
    let written = |path: &Path| {
        let text = policy
            .composed()
            .context
            .abbreviate(path)
            .to_string_lossy()
            .into_owned();
        if text.contains(['*', '?', '\u{fffd}']) || text.trim() != text {
            Err(SkipReason::NoRule)
        } else {
            Ok(text)
        }
    };
    let additions = match attempt {
        Attempt::Write(path) => {
            let missing = path.ancestors().take_while(|each| !each.exists()).last();
            vec![Addition {
                key: WRITABLE,
                entry: written(missing.unwrap_or(path))?,
            }]
        }
        Attempt::Read(path) => {
            let beneath = if path.is_dir() { "/**" } else { "" };
            vec![Addition {
                key: RULES,
                entry: format!("Read({}{beneath})", written(path)?),
            }]
        }
        // Such as the signing agent, which is no host.
        Attempt::Connect(target) if !target.contains([':', '/']) => {
            return Err(SkipReason::Intended);
        }
        Attempt::Connect(target) => vec![Addition {
            key: HOSTS,
            entry: target.clone(),
        }],
        Attempt::Call(..) => for_call(attempt.call().ok_or(SkipReason::NoRule)?, policy)?,
    };
    additions
        .iter()
        .try_for_each(|addition| addition.vet(policy))?;
    Ok(additions)
}

/// The hosts that a line names, which keep it in the sandbox, and then the rules that "always"
/// would save.
fn for_call(call: Call, policy: &Policy) -> Result<Vec<Addition>, SkipReason> {
    let decision = policy.decide(&call);
    match decision.code() {
        _ if decision
            .reasons()
            .iter()
            .any(|reason| reason.id().contains("credential")) =>
        {
            Err(SkipReason::Credential)
        }
        Code::RuleDenied | Code::RuleAsk | Code::ManagedCeiling => Err(SkipReason::Intended),
        Code::PathProtected | Code::PathPinfold | Code::PathReadOnly => Err(SkipReason::Intended),
        Code::ShellHarmful => Err(SkipReason::Harmful),
        Code::UrlPrivate => Err(SkipReason::Local),
        _ => Ok(()),
    }?;
    let hosts = decision
        .required_access()
        .into_iter()
        .flat_map(|access| access.hosts().to_vec());
    let mut additions: Vec<_> = hosts.map(|entry| Addition { key: HOSTS, entry }).collect();
    let wider = if additions.is_empty() {
        policy.clone()
    } else {
        widened(policy, &additions)?
    };
    let resolved = wider.resolve(&call);
    let rules = rules_for(
        &wider,
        &call,
        resolved.request(),
        &wider.decide_resolved(&resolved),
    );
    additions.extend(
        rules
            .into_iter()
            .map(|entry| Addition { key: RULES, entry }),
    );
    Ok(additions)
}

impl Addition {
    fn vet(&self, policy: &Policy) -> Result<(), SkipReason> {
        let argument = |kind: &str| self.entry.strip_prefix(kind)?.strip_suffix(')');
        match (self.key, argument("Read("), argument("Write(")) {
            (HOSTS, ..) => vet_host(&self.entry),
            (WRITABLE, ..) => vet_path(&self.entry, true, policy),
            (_, Some(path), _) => vet_path(path, false, policy),
            (_, _, Some(path)) => vet_path(path, true, policy),
            _ => Ok(()),
        }
    }
}

/// A port of this machine's loopback may be proposed, and no other private address.
fn vet_host(entry: &str) -> Result<(), SkipReason> {
    let host = entry
        .rsplit_once(':')
        .filter(|_| !entry.ends_with(']'))
        .map_or(entry, |(host, _)| host);
    let address = host.trim_matches(['[', ']']).parse::<std::net::IpAddr>();
    if entry.contains('/')
        || address.is_ok_and(|address| is_private(address) && !address.is_loopback())
    {
        return Err(SkipReason::Local);
    }
    if entry.contains('*') {
        Err(SkipReason::NoRule)
    } else {
        Ok(())
    }
}

fn vet_path(written: &str, writes: bool, policy: &Policy) -> Result<(), SkipReason> {
    let context = &policy.composed().context;
    let path = context
        .project
        .join(context.expand_home(written.trim_end_matches("/**").as_ref()));
    let target = Target::resolve(&context.project, &path).map_err(|_| SkipReason::NoRule)?;
    let real = target.real();
    let overlaps = |other: &Path| other.starts_with(real) || real.starts_with(other);
    let mut credentials = policy
        .composed()
        .files
        .entries()
        .iter()
        .filter(|entry| entry.role == Role::Credential);
    if is_credential(real) || credentials.any(|entry| overlaps(&entry.root)) {
        return Err(SkipReason::Credential);
    }
    // The ledger holds real paths, so a link has been put there since.
    if real != path {
        return Err(SkipReason::NoRule);
    }
    let is_under = |folders: &[&str]| folders.iter().any(|folder| real.starts_with(folder));
    let mut programs = context
        .variable("PATH")
        .into_iter()
        .flat_map(std::env::split_paths);
    if real.components().count() < 3
        || SHARED
            .iter()
            .any(|shared| context.home.join(shared).starts_with(real))
        || is_under(&["/proc", "/sys", "/dev", "/run"])
        || (writes
            && (is_under(RUNTIME_BASE)
                || programs.any(|folder| folder.is_absolute() && overlaps(&folder))))
    {
        return Err(SkipReason::TooWide);
    }
    for (index, entry) in ignore::WalkBuilder::new(real)
        .standard_filters(false)
        .build()
        .flatten()
        .enumerate()
    {
        if index == MAX_SEARCHED {
            return Err(SkipReason::TooWide);
        } else if is_credential(entry.path()) {
            return Err(SkipReason::Credential);
        }
    }
    Ok(())
}
