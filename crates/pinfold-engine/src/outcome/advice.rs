//! The narrowest next step after a refusal.

use std::path::{Path, PathBuf};

use pinfold_policy::{Access, Kind, MatchKind, Policy, Target, sources};

use pinfold_sandbox::Attempt;

use super::block::Block;
use crate::decision::{Cause, Reason};
use crate::text::quoted;

/// The most blocks that the note explains.
const MAX_NOTED: usize = 5;

/// How to allow what `reason` refused, if a grant can.
pub fn for_reason(reason: &Reason, policy: &Policy) -> Option<String> {
    let Cause::Ruled {
        kind,
        subject,
        matched,
        passes: false,
        ..
    } = &reason.0
    else {
        return None;
    };
    let rule = |argument: &str| {
        format!(
            "To allow it: pinfold policy allow {}",
            quoted(&format!("{}({argument})", kind.name()))
        )
    };
    match (matched, kind) {
        (MatchKind::Uncovered | MatchKind::Scratch, Kind::Read | Kind::Write)
        | (MatchKind::RuntimeBase, Kind::Write) => Some(narrowest_grant(
            Path::new(&**subject),
            *kind == Kind::Write,
            policy,
        )),
        (MatchKind::Uncovered, Kind::Url | Kind::Mcp | Kind::Tool) => Some(rule(subject)),
        _ => None,
    }
}

/// A new file needs the folder that it goes in, but never the whole home folder.
fn narrowest_grant(path: &Path, writes: bool, policy: &Policy) -> String {
    let missing = path
        .ancestors()
        .take_while(|each| !each.exists())
        .last()
        .filter(|_| writes);
    if let Some(shared) = missing.filter(|missing| {
        [".cache", ".config", ".local"]
            .iter()
            .any(|name| policy.context.home.join(name) == *missing)
    }) {
        return format!(
            "Create {} outside the sandbox, then run again to see what is needed in it.",
            shared.display()
        );
    }
    let is_wide =
        |folder: &Path| policy.context.home.starts_with(folder) || folder.components().count() < 3;
    let (place, first) = match missing.and_then(|missing| Some((missing, missing.parent()?))) {
        Some((missing, folder)) if is_wide(folder) => {
            (missing, "create it outside the sandbox, and ")
        }
        Some((missing, _)) => (missing, ""),
        None => (path, ""),
    };
    let list = if writes { "read_write" } else { "read_only" };
    let place = serde_json::Value::from(policy.context.abbreviate(place).to_string_lossy());
    let own = policy
        .layers
        .iter()
        .find(|layer| matches!(layer.source, pinfold_policy::Source::User(_)));
    let file = own
        .and_then(|layer| layer.source.file())
        .map_or_else(|| sources::user_file(&policy.context), Path::to_owned);
    format!(
        "To allow it, {first}add {place} to filesystem.{list} in {}.",
        policy.context.abbreviate(&file).display()
    )
}

/// What was blocked and why, and the narrowest grant.
fn explain(block: &Block, policy: &Policy) -> String {
    let (path, target) = (Path::new(block.target()), block.target().to_string_lossy());
    if let (Attempt::Request, Some(cause)) = (block.attempt(), &block.0.cause) {
        return format!("The broker stopped `{target}`. {cause}");
    }
    let Some((access, ruling)) = block.ruling(policy) else {
        let why = match (
            block
                .host_ruling(policy)
                .map(|ruling| (ruling.matched, ruling.origin)),
            &block.0.cause,
        ) {
            (_, Some(cause)) => cause.clone(),
            (Some((MatchKind::Denied, Some(rule))), _) => format!("It is denied by {rule}."),
            (Some((MatchKind::BeyondCeiling, Some(list))), _) => {
                format!("It is outside the managed {list}.")
            }
            _ if block.0.is_by_git => format!(
                "Only a git or gh command of the line itself gets your credentials. If it needs none, add {target:?} to network.allow."
            ),
            _ if path.is_absolute() => {
                format!("To allow it, add {target:?} to network.unix_sockets.")
            }
            _ => format!("To allow it, add {target:?} to network.allow."),
        };
        return format!("Connecting to {target} is refused. {why}");
    };
    let kind = Kind::from(access);
    if let Some(cause) = &block.0.cause {
        let doing = if access == Access::Read {
            "Reading"
        } else {
            "Writing"
        };
        return format!("{doing} {target} is refused. {cause}");
    }
    if ruling.is_granted() {
        let by = ruling.origin.map(ToString::to_string).unwrap_or_default();
        return format!(
            "{target} is granted by {by}, but was missing or behind a link when the command started. Create it first, or use its real path."
        );
    }
    let reason = Reason::ruled(kind, &target.into(), &ruling, false);
    let step = match ruling.matched {
        MatchKind::GitPart(_) | MatchKind::Protected => {
            Some("If you want this change, make it outside the sandbox.".into())
        }
        _ => for_reason(&reason, policy),
    };
    format!("{reason} {}", step.unwrap_or_default())
        .trim_end()
        .to_owned()
}

/// The note after a run. `is_step`: it was a step of a preparation, which no grant lets write more.
pub(crate) fn for_blocks(blocks: &[&Block], policy: &Policy, is_step: bool) -> Vec<String> {
    let explain = |block: &Block| match block.ruling(policy) {
        Some((Access::Write, ruling))
            if is_step && ruling.matched < MatchKind::Granted && block.0.cause.is_none() =>
        {
            format!(
                "Writing {} is refused. A step writes only the project and its caches.",
                block.target().display()
            )
        }
        _ => explain(block, policy),
    };
    let mut notes: Vec<String> = blocks
        .iter()
        .take(MAX_NOTED)
        .map(|block| format!("blocked: {}", explain(block)))
        .collect();
    if blocks.len() > MAX_NOTED {
        notes.push(format!(
            "and {} more; `--report FILE` lists them.",
            blocks.len() - MAX_NOTED
        ));
    }
    notes
}

/// Why a program that the host has was not found inside.
pub(crate) fn for_missing_program(program: &Path, cwd: &Path, policy: &Policy) -> Option<String> {
    let search_path = policy
        .context
        .variable("PATH")
        .into_iter()
        .flat_map(std::env::split_paths);
    let folders: Vec<PathBuf> = if program.components().count() > 1 {
        vec![cwd.into()]
    } else {
        search_path.collect()
    };
    let mut found = folders
        .iter()
        .filter_map(|folder| Target::resolve(&cwd.join(folder), program).ok());
    let target = found.find(|target| target.real().is_file())?;
    let ruling = policy.files.judge(Access::Read, &target);
    let reason = Reason::ruled(
        Kind::Read,
        &target.real().to_string_lossy().into(),
        &ruling,
        false,
    );
    for_reason(&reason, policy).map(|step| format!("{reason} {step}"))
}
