//! Steps, changes and an undo's actions in words and in JSON.

use std::path::{Path, PathBuf};

use pinfold_journal::{Action, Change, ChangeKind, Kind, Obstacle, Plan, Step};
use serde_json::{Value, json};

const VERSION: u32 = 1;

/// A step as `changes --json` prints it.
pub(crate) fn to_json(step: &Step, changes: &[Change]) -> Value {
    let change = |change: &Change| {
        let mut shown = json!({"path": change.path.to_string_lossy(), "change": change.kind.name(), "kept": change.is_kept});
        if let ChangeKind::Renamed(from) = &change.kind {
            shown["from"] = from.to_string_lossy().into();
        }
        shown
    };
    let header = &step.header;
    let mut shown = json!({
        "version": VERSION,
        "step": step.number,
        "time": humantime::format_rfc3339_millis(header.time()).to_string(),
        "session": header.session,
        "subject": header.subject,
        "record": header.record,
        "journalled": step.is_whole && !matches!(header.kind, Kind::NotJournalled(_)),
        "running": step.is_running(),
        "changes": changes.iter().map(change).collect::<Vec<_>>(),
    });
    if let Kind::Undo { steps, .. } = &header.kind {
        shown["undoes"] = json!(steps);
    }
    shown
}

/// A step's subject, cut to fit a line or two.
pub(crate) fn title(step: &Step) -> String {
    const MAX_TITLE: usize = 160;
    let subject = &step.header.subject;
    match subject.char_indices().nth(MAX_TITLE) {
        Some((end, _)) => format!("{}…", &subject[..end]),
        None => subject.clone(),
    }
}

/// At most `most` lines, of which the last says how many are left out, followed by `hint`.
pub(crate) fn cut(mut lines: Vec<String>, most: usize, hint: &str) -> Vec<String> {
    if lines.len() > most {
        let more = lines.drain(most - 1..).len();
        lines.push(format!("and {more} more{hint}"));
    }
    lines
}

/// Writes paths from a project's folder.
pub(crate) struct Names<'a>(pub(crate) &'a Path);

/// The lines that are not about git's own files, and then one for all those.
fn with_git_summed_up(lines: impl Iterator<Item = (bool, String)>, verb: &str) -> Vec<String> {
    let (in_git, others): (Vec<_>, Vec<_>) = lines.partition(|(is_in_git, _)| *is_in_git);
    let summary = match in_git.len() {
        0..=3 => in_git.into_iter().map(|(_, line)| line).collect(),
        count => vec![format!(
            "{verb:<8} {count} of git's own files, such as its index, branches and logs"
        )],
    };
    others
        .into_iter()
        .map(|(_, line)| line)
        .chain(summary)
        .collect()
}

impl Names<'_> {
    pub(crate) fn of(&self, path: &Path) -> String {
        match path.strip_prefix(self.0) {
            Ok(inside) if inside.as_os_str().is_empty() => ".".into(),
            inside => inside.unwrap_or(path).display().to_string(),
        }
    }

    /// What is to be said of a step besides its changes.
    pub(crate) fn remark(&self, step: &Step) -> Option<String> {
        match &step.header.kind {
            Kind::NotJournalled(cause) => Some(format!("not journalled: {cause}")),
            _ if !step.is_whole => Some("some of its changes could not be recorded".into()),
            _ if step.is_running() => Some("still running".into()),
            Kind::Undo { .. } if step.is_open() => {
                Some("interrupted: `pinfold undo` finishes it".into())
            }
            _ => None,
        }
    }

    pub(crate) fn changes(&self, changes: &[Change]) -> Vec<String> {
        let line = |change: &Change| {
            let name = match &change.kind {
                ChangeKind::Renamed(from) => {
                    format!("{} -> {}", self.of(from), self.of(&change.path))
                }
                _ => self.of(&change.path),
            };
            let remark = match (change.is_rebuilt, change.is_kept) {
                (true, _) => " (not kept: a build or an install makes it)",
                (false, false) => " (NOT KEPT)",
                (false, true) => "",
            };
            (
                is_in_git(&change.path) && change.is_kept,
                format!("{:<8} {name}{remark}", change.kind.name()),
            )
        };
        with_git_summed_up(changes.iter().map(line), "changed")
    }

    pub(crate) fn obstacles(&self, obstacles: &[(PathBuf, Obstacle)]) -> Vec<String> {
        obstacles
            .iter()
            .map(|(path, obstacle)| format!("{}: {obstacle}", self.of(path)))
            .collect()
    }

    pub(crate) fn actions(&self, plan: &Plan) -> Vec<String> {
        let line = |(path, action): (&Path, Action)| {
            let name = self.of(path);
            let text = match action {
                Action::Restore => format!("restore  {name}"),
                Action::Remove => format!("remove   {name}"),
                Action::MoveBack(from) => format!("move     {} -> {name}", self.of(&from)),
                Action::SetMode(mode) => format!("chmod    {mode:o} {name}"),
            };
            (is_in_git(path), text)
        };
        with_git_summed_up(plan.actions().into_iter().map(line), "restore")
    }
}

/// Hooks and settings are always shown by name, since they can run code.
fn is_in_git(path: &Path) -> bool {
    path.parent()
        .is_some_and(|folder| folder.iter().any(|name| name == ".git"))
        && !path.ends_with("config")
        && !path
            .parent()
            .is_some_and(|folder| folder.ends_with("hooks") && path.extension().is_none())
}
