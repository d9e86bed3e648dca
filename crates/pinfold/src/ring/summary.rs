//! What an agent has done in one run.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use pinfold_engine::approval::Pending;
use pinfold_engine::text::word;
use pinfold_journal::{Change, ChangeKind, Selection};
use pinfold_sandbox::notices::{self, Notice};
use serde_json::{Value, json};

use super::error::RingError;
use crate::ledger::{Event, Position};
use crate::steps::{Names, cut};
use crate::{Engine, Verdict};

const MAX_LINES: usize = 12;

pub(crate) struct Summary {
    pub(crate) client: String,
    session: String,
    project: PathBuf,
    changes: Vec<Change>,
    hosts: BTreeSet<String>,
    /// Each line that has hit a limit, and the name of that.
    limits: Vec<(String, Value)>,
    /// Each call once, with its verdict, and its id if it waits for `approve`.
    refused: Vec<(String, Verdict, Option<String>)>,
    /// The access and target of what any ring's sandbox has refused.
    blocks: BTreeSet<(&'static str, String)>,
}

/// Adds a later change to the earlier ones.
fn add(all: &mut BTreeMap<PathBuf, Change>, mut change: Change) {
    let earlier = match &change.kind {
        ChangeKind::Renamed(from)
            if all
                .get(from)
                .is_some_and(|first| first.kind == ChangeKind::Created) =>
        {
            all.remove(from)
        }
        _ => all.remove(&change.path),
    };
    if let Some(earlier) = earlier {
        change.is_kept &= earlier.is_kept;
        change.kind = match (earlier.kind, change.kind) {
            (ChangeKind::Created, ChangeKind::Deleted) => return,
            (ChangeKind::Created, _) => ChangeKind::Created,
            (ChangeKind::Deleted, ChangeKind::Created)
            | (ChangeKind::Modified, ChangeKind::Mode) => ChangeKind::Modified,
            (_, later) => later,
        };
    }
    all.insert(change.path.clone(), change);
}

impl Summary {
    /// `start`: where the ledger ended before the run.
    pub(super) fn of(engine: &Engine, start: Position, notices: &Path) -> Result<Self, RingError> {
        let (policy, context) = (engine.policy().composed(), engine.context());
        let project = policy
            .repository
            .as_ref()
            .map_or(&context.project, |repository| &repository.top)
            .clone();
        let (journal, mut changes) = (pinfold_engine::undo::journal(context), BTreeMap::new());
        journal.seal_abandoned(true);
        let selection = Selection {
            session: context.session.clone(),
            ..Selection::default()
        };
        for step in journal.project(&project).select(&selection) {
            step?
                .changes()?
                .into_iter()
                .for_each(|change| add(&mut changes, change));
        }
        let (mut hosts, mut limits) = (BTreeSet::new(), Vec::new());
        for notice in notices::all(notices)? {
            match notice {
                Notice::Reached(host) => _ = hosts.insert(host),
                Notice::Limit(line, limit) => limits.push((line, json!(limit))),
                _ => {}
            }
        }
        let (mut refused, mut blocks) = (
            Vec::<(String, Verdict, Option<String>)>::new(),
            BTreeSet::new(),
        );
        let mut verdicts = BTreeMap::new();
        for record in engine.ledger().records_from(start)?.readable() {
            let record = record?;
            match record.event {
                _ if record.session != context.session => {}
                Event::Block(block) if !block.noise => {
                    _ = blocks.insert((block.access.name(), block.target))
                }
                Event::Decision(_) | Event::Answer(_) => {
                    _ = verdicts.insert(record.subject, (record.seq, record.verdict))
                }
                _ => {}
            }
        }
        let mask = pinfold_engine::mask::Mask::of(policy);
        for (_, waiting) in Pending::of(context)
            .all()
            .iter()
            .rev()
            .filter(|(_, waiting)| waiting.options.session == context.session)
        {
            let subject = mask.apply_and_cut(&waiting.question.subject);
            verdicts.remove(&subject);
            refused.push((subject, Verdict::Ask, Some(waiting.id().into())));
        }
        let mut others: Vec<_> = verdicts
            .into_iter()
            .filter(|(_, (_, verdict))| *verdict != Verdict::Allow)
            .collect();
        others.sort_by_key(|(_, (seq, _))| *seq);
        refused.extend(
            others
                .into_iter()
                .map(|(subject, (_, verdict))| (subject, verdict, None)),
        );
        Ok(Self {
            client: engine.via().into(),
            session: context.session.clone().unwrap_or_default(),
            project,
            changes: changes.into_values().collect(),
            hosts,
            limits,
            refused,
            blocks,
        })
    }

    fn undo_command(&self) -> String {
        let is_here = std::env::current_dir().is_ok_and(|folder| folder.starts_with(&self.project));
        let project = if is_here {
            String::new()
        } else {
            format!(" --project {}", word(&self.project.to_string_lossy()))
        };
        format!("pinfold undo --session {}{project}", self.session)
    }

    pub(crate) fn has_hosts(&self) -> bool {
        !self.hosts.is_empty()
    }

    /// Whether there is more to tell than the hosts.
    pub(crate) fn is_empty(&self) -> bool {
        self.changes.is_empty()
            && self.refused.is_empty()
            && self.blocks.is_empty()
            && self.limits.is_empty()
    }

    pub(crate) fn lines(&self) -> Vec<String> {
        let refusal = |(subject, verdict, id): &(String, Verdict, Option<String>)| match id {
            Some(id) => format!("{subject}  (pinfold approve {id})"),
            None if *verdict == Verdict::Deny => format!("{subject}  (denied)"),
            None => subject.clone(),
        };
        let parts = [
            (
                "Files changed",
                Names(&self.project).changes(&self.changes),
                format!(": pinfold changes --session {}", self.session),
            ),
            (
                "Hosts reached",
                self.hosts.iter().cloned().collect(),
                String::new(),
            ),
            (
                "Calls refused",
                self.refused.iter().map(refusal).collect(),
                ": pinfold approve --list, pinfold log".into(),
            ),
            (
                "Blocked",
                self.blocks
                    .iter()
                    .map(|(access, target)| format!("{access:<8} {target}"))
                    .collect(),
                ": pinfold log --event block".into(),
            ),
        ];
        let mut lines = Vec::new();
        for (title, items, hint) in parts {
            lines.push(format!(
                "{title}:{}",
                if items.is_empty() { " none" } else { "" }
            ));
            lines.extend(
                cut(items, MAX_LINES, &hint)
                    .iter()
                    .map(|item| format!("  {item}")),
            );
        }
        if !self.limits.is_empty() {
            let hit = |(line, limit): &(String, Value)| {
                format!("  {:<9} {line}", limit.as_str().unwrap_or_default())
            };
            lines.push("Limits hit:".into());
            lines.extend(cut(self.limits.iter().map(hit).collect(), MAX_LINES, ""));
        }
        if !self.changes.is_empty() {
            lines.push(format!("To take it all back: {}", self.undo_command()));
        }
        lines
    }

    /// The fields that it adds to `--report`.
    pub(crate) fn to_json(&self) -> Value {
        let change = |change: &Change| json!({"path": change.path.to_string_lossy(), "change": change.kind.name(), "kept": change.is_kept});
        let refusal = |(subject, verdict, id): &(_, _, _)| json!({"subject": subject, "verdict": verdict, "approval": id});
        json!({
            "client": self.client,
            "session": self.session,
            "changes": self.changes.iter().map(change).collect::<Vec<_>>(),
            "hosts": self.hosts,
            "refused": self.refused.iter().map(refusal).collect::<Vec<_>>(),
            "blocks": self.blocks.iter().map(|(access, target)| json!({"access": access, "target": target})).collect::<Vec<_>>(),
            "limits": self.limits.iter().map(|(line, limit)| json!({"subject": line, "limit": limit})).collect::<Vec<_>>(),
            "undo": self.undo_command(),
        })
    }
}
