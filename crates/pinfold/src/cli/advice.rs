//! The narrowest next step after a refusal, and the note and the records of a run's blocks.

use std::path::Path;

use pinfold_policy::{Access, Kind, MatchKind, Policy, sources};
use pinfold_sandbox::Session;

use crate::grants::UNRECORDED;
use crate::ledger::Event;
use crate::noise::is_noise;
use crate::reason::{Cause, Reason};
use crate::terminal::{complain, quoted};
use crate::{Attempt, Block, Outcome};

/// The most blocks that the note explains.
const MAX_NOTED: usize = 5;

/// How to allow what `reason` refused, if a grant can.
pub(crate) fn for_reason(reason: &Reason, policy: &Policy) -> Option<String> {
    let Cause::Ruled { kind, subject, matched, passes: false, .. } = &reason.0 else { return None };
    let rule = |argument: &str| {
        format!("To allow it: pinfold policy allow {}", quoted(&format!("{}({argument})", kind.name())))
    };
    match (matched, kind) {
        (MatchKind::Uncovered | MatchKind::Scratch, Kind::Read | Kind::Write)
        | (MatchKind::RuntimeBase, Kind::Write) => {
            Some(narrowest_grant(Path::new(&**subject), *kind == Kind::Write, policy))
        }
        (MatchKind::Uncovered, Kind::Url | Kind::Mcp | Kind::Tool) => Some(rule(subject)),
        _ => None,
    }
}

/// A new file needs the folder that it goes in, but never the whole home folder.
fn narrowest_grant(path: &Path, writes: bool, policy: &Policy) -> String {
    let missing = path.ancestors().take_while(|each| !each.exists()).last().filter(|_| writes);
    if let Some(shared) = missing
        .filter(|missing| [".cache", ".config", ".local"].iter().any(|name| policy.context.home.join(name) == *missing))
    {
        return format!("Create {} outside the sandbox, then run again to see what is needed in it.", shared.display());
    }
    let is_wide = |folder: &Path| policy.context.home.starts_with(folder) || folder.components().count() < 3;
    let (place, first) = match missing.and_then(|missing| Some((missing, missing.parent()?))) {
        Some((missing, folder)) if is_wide(folder) => (missing, "create it outside the sandbox, and "),
        Some((missing, _)) => (missing, ""),
        None => (path, ""),
    };
    let list = if writes { "read_write" } else { "read_only" };
    let place = serde_json::Value::from(policy.context.abbreviate(place).to_string_lossy());
    let own = policy.layers.iter().find(|layer| matches!(layer.source, pinfold_policy::Source::User(_)));
    let file =
        own.and_then(|layer| layer.source.file()).map_or_else(|| sources::user_file(&policy.context), Path::to_owned);
    format!("To allow it, {first}add {place} to filesystem.{list} in {}.", policy.context.abbreviate(&file).display())
}

/// What was blocked and why, and the narrowest grant.
fn explain(block: &Block, policy: &Policy) -> String {
    let (path, target) = (Path::new(block.target()), block.target().to_string_lossy());
    let Some((access, ruling)) = block.ruling(policy) else {
        let why = match (block.host_ruling(policy).map(|ruling| (ruling.matched, ruling.origin)), &block.0.cause) {
            (_, Some(cause)) => cause.clone(),
            (Some((MatchKind::Denied, Some(rule))), _) => format!("It is denied by {rule}."),
            (Some((MatchKind::BeyondCeiling, Some(list))), _) => format!("It is outside the managed {list}."),
            _ if path.is_absolute() => format!("To allow it, add {target:?} to network.unix_sockets."),
            _ => format!("To allow it, add {target:?} to network.allow."),
        };
        return format!("Connecting to {target} is refused. {why}");
    };
    let kind = Kind::from(access);
    if let Some(cause) = &block.0.cause {
        let doing = if access == Access::Read { "Reading" } else { "Writing" };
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
    format!("{reason} {}", step.unwrap_or_default()).trim_end().to_owned()
}

/// Records what the sandbox refused to the command `subject`, and tells the person on standard error.
/// Returns the blocks that are no noise.
pub(crate) fn conclude(outcome: &mut Outcome, subject: &str, policy: &Policy) -> Vec<Block> {
    let blocks = record(outcome, subject, policy, policy);
    tell(&blocks, |block| explain(block, policy));
    if let Some(cause) =
        crate::signing::hindrance(subject, outcome.status(), policy).filter(|_| outcome.enforcement() != "none")
    {
        complain(format_args!("git cannot sign a commit in the sandbox: {cause}."));
    }
    blocks
}

/// As `conclude`, for a step of a preparation, which runs `restricted` in far less than the person's `own` policy.
pub(crate) fn conclude_step(outcome: &mut Outcome, subject: &str, restricted: &Policy, own: &Policy) {
    tell(&record(outcome, subject, restricted, own), |block| match block.ruling(restricted) {
        Some((Access::Write, ruling)) if ruling.matched < MatchKind::Granted && block.0.cause.is_none() => {
            format!("Writing {} is refused. A step writes only the project and its caches.", block.target().display())
        }
        _ => explain(block, restricted),
    });
}

/// Records every block of a run that was `held` by one policy, under the person's `own`. Returns those that are no
/// noise, the reads last.
fn record(outcome: &mut Outcome, subject: &str, held: &Policy, own: &Policy) -> Vec<Block> {
    let judged = |block: &Block| (block.clone(), is_noise(block, outcome.status() == 0, held));
    let all: Vec<(Block, bool)> = outcome.blocks().iter().map(judged).collect();
    // The command has run, so a ledger that fails can only be reported.
    if let Err(error) = Event::Blocks(&all).record(subject, own) {
        complain(format_args!("the blocks of this command are NOT RECORDED: {error}"));
        outcome.ledger_error = Some(error.to_string());
    }
    let mut blocks: Vec<Block> = all.into_iter().filter(|(_, is_noise)| !is_noise).map(|(block, _)| block).collect();
    blocks.sort_by_key(|block| block.attempt() == Attempt::Read);
    blocks
}

fn tell(blocks: &[Block], explain: impl Fn(&Block) -> String) {
    for block in blocks.iter().take(MAX_NOTED) {
        complain(format_args!("blocked: {}", explain(block)));
    }
    if let Some(more) = blocks.len().checked_sub(MAX_NOTED).filter(|more| *more > 0) {
        complain(format_args!("and {more} more; `--report FILE` lists them."));
    }
}

/// Records what is refused to a background job of `subject`. Nobody waits for that job, so a failure is left with the
/// session for its next command to report.
pub(crate) fn record_late(block: Block, subject: &str, policy: &Policy) {
    let is_noise = is_noise(&block, true, policy);
    let context = &policy.context;
    if Event::Blocks(&[(block, is_noise)]).record(subject, policy).is_err()
        && let Some(id) = &context.session
        && let Ok(Some(session)) = Session::find(&context.state_folder(), id)
    {
        let _ = session.set(UNRECORDED, true);
    }
}

/// Reports a failure that `record_late` has left, once.
pub(crate) fn report_unrecorded(session: &Session) {
    if session.description.grants.contains(UNRECORDED) {
        complain("blocks of a background job of this session are NOT RECORDED: the ledger could not be written.");
        let _ = session.set(UNRECORDED, false);
    }
}
