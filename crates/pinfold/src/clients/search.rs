//! Keeps a client's own search tool out of the files that may not be read.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use globset::GlobBuilder;
use pinfold_engine::request::tools::searches_content;
use pinfold_engine::request::{Fact, Request};
use pinfold_policy::{Access, Entry, Kind, MatchKind, Policy, Segment};
use serde_json::Value;

use super::{Client, Proposal};
use crate::Verdict;

/// More names than this are not looked through for one call.
const MAX_WALKED: usize = 1_000_000;

/// What keeps a search out of such files.
#[derive(Default)]
pub(crate) struct Guard {
    /// What speaks against the search, where the tool cannot skip them.
    pub(crate) facts: Vec<Fact>,
    /// The input that makes it skip them, and a sentence that says so.
    pub(crate) skipping: Option<(Value, String)>,
}

pub(crate) fn guard(
    client: &Client,
    proposal: &Proposal,
    policy: &Policy,
    request: &Request,
) -> Guard {
    let mut guard = Guard::default();
    let (Request::Files(_, targets), true) = (request, searches_content(&proposal.tool)) else {
        return guard;
    };
    let roots: Vec<&Path> = targets
        .iter()
        .map(|target| target.subject.real())
        .filter(|root| root.is_dir())
        .collect();
    if let Some(root) = roots.iter().find(|root| is_granted_alone(policy, root)) {
        guard.facts.push(Fact::SearchBeyondGrant(root.into()));
    }
    let limits: Vec<&Entry> = policy
        .files
        .entries()
        .iter()
        .filter(|entry| entry.role.limits_reading())
        .collect();
    let cwd = proposal
        .cwd
        .as_ref()
        .map_or(Ok(policy.context.project.clone()), |cwd| {
            pinfold_policy::real_path(cwd)
        })
        .ok();
    // A tool matches a path from the folder that it runs in, which may be any of these.
    let inner = cwd
        .iter()
        .chain([&policy.context.project])
        .map(PathBuf::as_path);
    let starts = inner
        .filter(|start| roots.iter().any(|root| start.starts_with(root)))
        .chain(roots.iter().copied());
    let patterns = starts.flat_map(|start| {
        limits
            .iter()
            .flat_map(move |entry| present_beneath(entry, start))
    });
    let endings: Option<BTreeSet<String>> = patterns.map(|pattern| ending(&pattern)).collect();
    if endings.as_ref().is_some_and(BTreeSet::is_empty) {
        return guard;
    }
    // A glob cannot exclude the folder that the tool runs in.
    let cwd_is_readable = cwd.is_some_and(|cwd| {
        policy
            .files
            .judge_real(Access::Read, &cwd, None)
            .is_granted()
    });
    let mut input = proposal.input.clone();
    if cwd_is_readable
        && let Some(endings) = endings.map(Vec::from_iter)
        && (client.skip_in_search)(&policy.context, &mut input, &endings)
    {
        let note = format!(
            "Pinfold keeps this search out of every path that ends in: {}. In the shell, `rg` skips only what is denied.",
            endings.join(", ")
        );
        return Guard {
            skipping: Some((input, note)),
            ..guard
        };
    }
    let is_looked_at = name_filter(
        client
            .fields
            .search_filter
            .and_then(|field| input[field].as_str()),
    );
    let cause = roots
        .iter()
        .find_map(|root| first_withheld(policy, &limits, root, &is_looked_at));
    guard.facts.extend(cause.map(Fact::SearchWithheld));
    guard
}

/// Whether a rule grants a folder without what lies in it.
fn is_granted_alone(policy: &Policy, folder: &Path) -> bool {
    let matched = |path: &Path| policy.files.judge_real(Access::Read, path, None).matched;
    policy.profiles.uncovered(Kind::Read) != Verdict::Allow
        && matched(folder) == MatchKind::Granted
        && ["any", "any/any"]
            .iter()
            .any(|inner| matched(&folder.join(inner)) < MatchKind::Granted)
}

/// What an entry can match beneath a folder. Nothing, if what it names there does not exist.
fn present_beneath(entry: &Entry, folder: &Path) -> Vec<Vec<Segment>> {
    let patterns = entry.beneath(folder);
    if patterns.is_empty() || entry.root.symlink_metadata().is_ok() {
        patterns
    } else {
        Vec::new()
    }
}

/// A glob for how the paths of a pattern end, if any tool reads it as we do. No tool lets a glob be
/// tied to its start.
fn ending(pattern: &[Segment]) -> Option<String> {
    let steps = pattern
        .rsplit(|step| *step == Segment::AnyDepth)
        .find(|steps| !steps.is_empty())?;
    let names = steps.iter().rev().map_while(|step| {
        let is_plain = |name: &&str| {
            name.chars()
                .all(|each| each.is_ascii_alphanumeric() || "._-*".contains(each))
        };
        str::from_utf8(step.as_bytes()).ok().filter(is_plain)
    });
    let ending = names
        .map(String::from)
        .reduce(|rest, name| format!("{name}/{rest}"))?;
    (!ending.trim_matches(['*', '/']).is_empty()).then_some(ending)
}

/// For a tool that takes one glob: sets it to skip these endings, unless the model has set it.
pub(super) fn skip_by_glob(input: &mut Value, field: &str, endings: &[String]) -> bool {
    let is_free = input.is_object() && input[field].is_null();
    if is_free {
        input[field] = format!("!**/{{{}}}", endings.join(",")).into();
    }
    is_free
}

/// Whether the search would look at a file of this name. Only a plain glob for names is believed.
fn name_filter(given: Option<&str>) -> impl Fn(&Path) -> bool + use<> {
    let pattern = given.map(|pattern| pattern.trim_start_matches("**/"));
    let is_plain = |pattern: &&str| {
        let (stem, endings) = pattern
            .strip_suffix('}')
            .and_then(|rest| rest.split_once('{'))
            .unwrap_or((pattern, ""));
        stem.starts_with("*.")
            && stem[2..]
                .chars()
                .chain(endings.chars().filter(|each| *each != ','))
                .all(|each| each.is_ascii_alphanumeric() || each == '.')
    };
    let glob = pattern.filter(is_plain).and_then(|pattern| {
        GlobBuilder::new(pattern)
            .case_insensitive(true)
            .build()
            .ok()
    });
    let matcher = glob.map(|glob| glob.compile_matcher());
    move |file| {
        matcher
            .as_ref()
            .is_none_or(|matcher| matcher.is_match(file))
    }
}

/// Why the search of `root` cannot go ahead, if it cannot.
fn first_withheld(
    policy: &Policy,
    limits: &[&Entry],
    root: &Path,
    is_looked_at: &dyn Fn(&Path) -> bool,
) -> Option<String> {
    // A rule that matches the root itself is already part of the call's verdict.
    let at_root = policy.files.judge_real(Access::Read, root, None);
    let (mut folders, mut walked) = (vec![PathBuf::from(root)], 0);
    while let Some(folder) = folders.pop() {
        if limits.iter().all(|entry| entry.beneath(&folder).is_empty()) {
            continue;
        }
        for entry in fs::read_dir(&folder).into_iter().flatten().flatten() {
            walked += 1;
            let path = entry.path();
            if walked > MAX_WALKED {
                return Some(
                    "The folder is too large to tell whether it holds files that may not be read."
                        .into(),
                );
            } else if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                folders.push(path);
                continue;
            }
            let ruling = policy.files.judge_real(Access::Read, &path, None);
            if !ruling.is_granted()
                && (ruling.matched, ruling.origin) != (at_root.matched, at_root.origin)
                && is_looked_at(&path)
            {
                return Some(format!(
                    "The search would look into {}, which may not be read.",
                    path.display()
                ));
            }
        }
    }
    None
}
