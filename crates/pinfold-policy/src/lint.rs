//! Finds rules that are shadowed, or that can never match.

use std::sync::Arc;

use crate::access::{Access, Rights};
use crate::files::{Entry, Role};
use crate::glob::{Segment, wild_matches};
use crate::matcher::Matcher;
use crate::mistakes::mistakes;
use crate::note::{Note, NoteId};
use crate::origin::{Origin, Stated};
use crate::path_pattern::path_steps;
use crate::policy::Policy;
use crate::rule::{Kind, Rule, Subject};
use crate::ruling::{MatchKind, Verdict};

/// One statement about one kind of call.
struct Statement<'a> {
    pattern: Vec<Segment>,
    verdict: Verdict,
    origin: &'a Arc<Origin>,
    /// A place can matter beneath a wider one, since the more specific wins.
    is_place: bool,
}

/// Every finding about the policy's stated rules and places.
pub fn lint(policy: &Policy) -> Vec<Note> {
    let stated = || {
        policy
            .files
            .entries()
            .iter()
            .filter(|entry| !entry.origin.source.is_automatic())
    };
    let mut findings: Vec<Note> = Kind::ALL
        .into_iter()
        .flat_map(|kind| shadowed(&statements(policy, stated(), kind)))
        .collect();
    findings.extend(stated().filter_map(|entry| path_finding(policy, entry)));
    findings.extend(mistakes(policy));
    let is_about_a_grant =
        |note: &&Note| note.id == NoteId::LinkNotFollowed || note.text.contains("grants nothing");
    findings.extend(policy.notes.iter().filter(is_about_a_grant).cloned());
    findings.sort();
    findings.dedup();
    findings
}

fn statements<'a>(
    policy: &'a Policy,
    entries: impl Iterator<Item = &'a Entry>,
    kind: Kind,
) -> Vec<Statement<'a>> {
    let access = match kind {
        Kind::Read => Access::Read,
        Kind::Write => Access::Write,
        _ => {
            let rules = policy.rules().filter(|rule| rule.value.kind == kind);
            let statement = |rule: &'a Stated<Rule>| match &rule.value.subject {
                Subject::Steps(steps) => Some(Statement {
                    pattern: steps.clone(),
                    verdict: rule.value.verdict,
                    origin: &rule.origin,
                    is_place: false,
                }),
                Subject::Path(_) => None,
            };
            return rules.filter_map(statement).collect();
        }
    };
    let statement = |entry: &'a Entry| {
        let verdict = match entry.role {
            Role::Deny(_) => Verdict::Deny,
            Role::Ask(_) => Verdict::Ask,
            Role::Allow(_) | Role::Place(_) => Verdict::Allow,
            _ => return None,
        };
        let pattern = path_steps(&entry.root)
            .map(Segment::literal)
            .chain(entry.tail.iter().cloned())
            .collect();
        let is_place = matches!(entry.role, Role::Place(_)) || entry.role.rights() == Rights::BOTH;
        Some(Statement {
            pattern,
            verdict,
            origin: &entry.origin,
            is_place,
        })
    };
    entries
        .filter(|entry| entry.role.rights().has(access))
        .filter_map(statement)
        .collect()
}

/// A pattern's own text is matched against the others to find the few that may cover it.
fn shadowed(statements: &[Statement<'_>]) -> Vec<Note> {
    let mut matcher = Matcher::default();
    statements
        .iter()
        .enumerate()
        .for_each(|(index, statement)| matcher.insert([], &statement.pattern, index));
    let finding = |statement: &Statement<'_>| {
        let states = matcher.walk(statement.pattern.iter().map(Segment::as_bytes));
        let others = matcher
            .matches(&states)
            .map(|index| &statements[index])
            .filter(|other| other.origin != statement.origin);
        let wider = others
            .filter(|other| covers(&other.pattern, &statement.pattern))
            .filter(|other| {
                let repeats = other.verdict == statement.verdict
                    && other.origin.source == statement.origin.source
                    && !statement.is_place;
                // A narrower allow can lift a read-only place, so only its exact twin makes it
                // needless.
                let is_needless = if other.pattern == statement.pattern {
                    other.is_place
                        || other.origin.line < statement.origin.line
                        || (other.origin.line == statement.origin.line
                            && other.origin < statement.origin)
                } else {
                    !other.is_place
                };
                other.verdict > statement.verdict || (repeats && is_needless)
            });
        let wider = wider.max_by_key(|other| (other.verdict, std::cmp::Reverse(other.origin)))?;
        Some(if wider.verdict > statement.verdict {
            statement.origin.note(
                NoteId::Shadowed,
                format_args!("is shadowed by {}, which is stricter.", wider.origin),
            )
        } else {
            statement.origin.note(
                NoteId::Redundant,
                format_args!("adds nothing: {} covers it.", wider.origin),
            )
        })
    };
    statements.iter().filter_map(finding).collect()
}

/// Whether `wide` matches everything that `narrow` does. In doubt, no.
fn covers(wide: &[Segment], narrow: &[Segment]) -> bool {
    // `reached[n]`: the steps of `wide` so far cover the first `n` of `narrow`.
    let mut reached: Vec<bool> = (0..=narrow.len()).map(|count| count == 0).collect();
    for step in wide {
        let takes = |count: usize| match (step, &narrow[count]) {
            (_, Segment::AnyDepth) => false,
            (Segment::Wild(pattern), Segment::Wild(other)) => {
                pattern == other || (!pattern.contains(&b'?') && wild_matches(pattern, other))
            }
            (_, Segment::Wild(_)) => false,
            (_, Segment::Literal(name)) => step.matches(name),
        };
        reached = match step {
            Segment::AnyDepth => reached
                .iter()
                .scan(false, |any, here| {
                    Some(std::mem::replace(any, *any | here) | here)
                })
                .collect(),
            _ => (0..=narrow.len())
                .map(|count| count > 0 && reached[count - 1] && takes(count - 1))
                .collect(),
        };
    }
    reached[narrow.len()]
}

fn path_finding(policy: &Policy, entry: &Entry) -> Option<Note> {
    let finding = |id, text: &str| Some(entry.origin.note(id, text));
    let is_whole = entry.tail.is_empty() || entry.is_subtree();
    let ruling = policy.files.judge_real(
        Access::Write,
        &entry.root,
        crate::git::Part::at(&entry.root),
    );
    match (ruling.matched, ruling.origin) {
        _ if !entry.role.grants(Access::Write) || !is_whole || entry.root.ends_with(".git") => None,
        (MatchKind::Own, _) => finding(
            NoteId::Shadowed,
            "cannot be granted: Pinfold's own files are never writable.",
        ),
        (MatchKind::Protected | MatchKind::GitPart(_), _) => finding(
            NoteId::Shadowed,
            "does not lift the prompt: the path is protected.",
        ),
        (MatchKind::Withheld, Some(place)) => finding(
            NoteId::Shadowed,
            &format!("is shadowed by the read-only {place}."),
        ),
        _ => None,
    }
}
