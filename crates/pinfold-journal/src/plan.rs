//! What an undo would do, and what stands in its way.

use std::collections::{HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::changes::{ChangeKind, has_moved};
use crate::entries::{ByPath, Entries, beneath};
use crate::log::Kind;
use crate::net::{History, Net, Source};
use crate::state::{FileId, State, Time, walk};
use crate::store::{Project, Step};
use crate::{disk, git};

/// Some of a project's steps. The default is all of them.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Selection {
    /// Only this step.
    pub step: Option<u64>,
    /// Only this step and later ones.
    pub from: Option<u64>,
    /// Only this session's.
    pub session: Option<String>,
    /// Only those that started at this time or later.
    pub since: Option<SystemTime>,
}

/// What an undo does to a path.
#[derive(Debug, Clone, PartialEq)]
pub enum Action {
    /// Brings back what was there.
    Restore,
    /// Removes what the steps have made.
    Remove,
    /// Moves it back from this path.
    MoveBack(PathBuf),
    /// Gives it this mode again.
    SetMode(u32),
}

/// Why a path is not restored.
#[derive(Debug, Clone, PartialEq)]
pub enum Obstacle {
    /// It has changed since, and the undo is not forced.
    Changed,
    /// Nobody saw the step end, so a later change cannot be told from the step's own.
    Unsure,
    /// It is a part of git's state, of which another part has changed since.
    GitInUse,
    /// The step made this folder, but something in it stays.
    NotEmpty,
    /// Its old content was not kept.
    NotKept,
    /// It is a folder that a build makes again.
    Rebuilt,
    /// Restoring it has failed, with this message.
    Failed(String),
}

impl Obstacle {
    /// Whether a forced undo would not stop at it.
    pub fn yields_to_force(&self) -> bool {
        matches!(self, Self::Changed | Self::Unsure | Self::GitInUse)
    }
}

impl std::fmt::Display for Obstacle {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(match self {
            Self::Changed => "it has changed since",
            Self::Unsure => "it may have changed since",
            Self::GitInUse => {
                "git has been used since, and its state goes back whole or not at all"
            }
            Self::NotEmpty => "the folder holds other things now",
            Self::NotKept => "its old content was not kept",
            Self::Rebuilt => "a build or an install makes this folder, so it was not kept",
            Self::Failed(cause) => cause,
        })
    }
}

/// A path that is not as it was before the steps.
pub(crate) struct Item {
    pub(crate) before: State,
    /// When the steps first changed it.
    pub(crate) time: Time,
    pub(crate) present: State,
    pub(crate) needs_only_mode: bool,
    /// What is there now is not the steps' work, and must not be lost.
    pub(crate) is_others: bool,
    /// Where the file is now, if it has no image.
    pub(crate) holder: Option<PathBuf>,
    pub(crate) obstacle: Option<Obstacle>,
}

impl Item {
    /// Whether what is there now has to go.
    pub(crate) fn is_replaced(&self) -> bool {
        let is_same_file = self.before.file().is_some() && self.before.id() == self.present.id();
        !self.present.is_absent() && !self.needs_only_mode && !is_same_file
    }
}

/// An undo that has not been carried out. No other undo of the project can start while this lives.
pub struct Plan {
    /// The steps that it takes back, in order.
    pub steps: Vec<Step>,
    /// The undo that it finishes, if one was interrupted.
    pub interrupted: Option<Step>,
    pub(crate) kind: Kind,
    pub(crate) net: Net,
    pub(crate) items: ByPath<Item>,
    _lock: File,
}

impl Project {
    /// The steps that are selected, in order.
    pub fn select<'a>(
        &'a self,
        selection: &'a Selection,
    ) -> impl Iterator<Item = io::Result<Step>> {
        let Selection {
            step,
            from,
            session,
            since,
        } = selection;
        let numbers = step
            .map_or_else(|| self.numbers(), |number| vec![number])
            .into_iter();
        let steps = numbers
            .filter(|number| Some(*number) >= *from)
            .filter_map(|number| self.step(number).transpose());
        steps.filter(move |step| match step {
            Ok(Step { header, .. }) => {
                (session.is_none() || *session == header.session) && Some(header.time()) >= *since
            }
            Err(_) => true,
        })
    }

    /// The last step that has changed anything, at or beneath one of `paths` if there are any. One
    /// that has only run a build counts if there is no other.
    fn last_changing(&self, paths: &[OsString]) -> io::Result<Option<Step>> {
        let is_named =
            |path: &Path| paths.is_empty() || paths.iter().any(|named| path.starts_with(named));
        let mut last_build = None;
        for step in self.steps_from(0).rev() {
            let step = step?;
            let mut changes = step.changes()?;
            changes.retain(|change| match &change.kind {
                ChangeKind::Renamed(from) => [from, &change.path].into_iter().any(|end| {
                    is_named(end) || paths.iter().any(|named| Path::new(named).starts_with(end))
                }),
                _ => is_named(&change.path),
            });
            if changes
                .iter()
                .any(|change| !change.is_rebuilt || change.kind == ChangeKind::Deleted)
            {
                return Ok(Some(step));
            }
            if !changes.is_empty() {
                last_build.get_or_insert(step);
            }
        }
        Ok(last_build)
    }

    fn steps_numbered(&self, numbers: &[u64]) -> io::Result<Vec<Step>> {
        numbers
            .iter()
            .filter_map(|number| self.step(*number).transpose())
            .collect()
    }

    /// Whether an undo of these steps would stop at something that force overcomes.
    fn has_conflicts(&self, numbers: &[u64], paths: &[OsString]) -> io::Result<bool> {
        let items = items_of(&Net::of(&self.steps_numbered(numbers)?)?, paths, |_| false);
        Ok(items
            .values()
            .filter_map(|item| item.obstacle.as_ref())
            .any(Obstacle::yields_to_force))
    }

    /// Plans to take back the selected steps, or by default the last that has changed anything.
    /// `paths` are real, and limit it. `None` if there is no such step.
    pub fn plan_undo(
        &self,
        selection: &Selection,
        paths: &[PathBuf],
        is_forced: bool,
    ) -> io::Result<Option<Plan>> {
        let lock = match disk::open_private(&self.folder().join("undo")) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            lock => lock?,
        };
        lock.lock()?;
        let (mut paths, mut is_forced): (Vec<OsString>, _) =
            (paths.iter().map(Into::into).collect(), is_forced);
        let last = self.steps_from(0).next_back().transpose()?;
        let last_undo = last.filter(|step| matches!(step.header.kind, Kind::Undo { .. }));
        let mut interrupted = last_undo.clone().filter(Step::is_open);
        let mut steps = match last_undo.as_ref().map(|step| &step.header.kind) {
            _ if *selection != Selection::default() => {
                self.select(selection).collect::<io::Result<Vec<_>>>()?
            }
            // Force, right after an undo that has left something alone, is meant for that.
            Some(Kind::Undo {
                steps,
                paths: its_paths,
                is_forced: was_forced,
            }) if interrupted.is_some()
                || (is_forced && !was_forced && self.has_conflicts(steps, its_paths)?) =>
            {
                if paths.is_empty() {
                    (paths, is_forced) = (its_paths.clone(), is_forced || *was_forced);
                }
                self.steps_numbered(steps)?
            }
            _ => Vec::from_iter(self.last_changing(&paths)?),
        };
        if selection.step.is_none() {
            steps.retain(|step| {
                interrupted
                    .as_ref()
                    .is_none_or(|undo| undo.number != step.number)
            });
        }
        if steps.is_empty() {
            return Ok(None);
        }
        let numbers: Vec<u64> = steps.iter().map(|step| step.number).collect();
        interrupted.take_if(
            |undo| !matches!(&undo.header.kind, Kind::Undo { steps, .. } if *steps == numbers),
        );
        // What the interrupted undo has left half done is no edit of the person's.
        let begun = interrupted
            .as_ref()
            .map(Entries::stored)
            .transpose()?
            .map(|entries| entries.all)
            .unwrap_or_default();
        let net = Net::of(&steps)?;
        if !paths.is_empty() && net.chosen(&paths).is_empty() {
            return Ok(None);
        }
        let items = items_of(&net, &paths, |path| is_forced || begun.contains_key(path));
        let kind = Kind::Undo {
            steps: numbers,
            paths,
            is_forced,
        };
        Ok(Some(Plan {
            steps,
            interrupted,
            kind,
            net,
            items,
            _lock: lock,
        }))
    }
}

fn items_of(net: &Net, paths: &[OsString], is_forced: impl Fn(&OsStr) -> bool) -> ByPath<Item> {
    let (chosen, mut items) = (net.chosen(paths), ByPath::new());
    let mut holders: HashMap<FileId, &OsStr> = HashMap::new();
    for (path, history) in net
        .paths
        .iter()
        .filter(|(path, _)| chosen.contains(path.as_os_str()))
    {
        let present = State::at(path.as_ref()).with_digest(path.as_ref());
        if let Some(file) = present.file() {
            holders.insert(file.id, path);
            // An editor or an earlier undo may have replaced the file that the steps left here.
            if let Some(left) = history.after().file() {
                holders.entry(left.id).or_insert(path);
            }
        }
        items.extend(
            item_of(net, path.as_ref(), history, present, is_forced(path))
                .map(|item| (path.clone(), item)),
        );
    }
    find_moved_files(net, &holders, &mut items);
    keep_git_consistent(&mut items);
    keep_repositories_whole(net, &mut items);
    keep_folders_in_use(&mut items, is_forced);
    items
}

/// `None` if nothing is to be done.
fn item_of(
    net: &Net,
    path: &Path,
    history: &History,
    present: State,
    is_forced: bool,
) -> Option<Item> {
    let (before, time) = (history.first().before.clone(), history.first().first);
    let is_made_by_the_steps = |folder: &Path| {
        net.paths
            .get(folder.as_os_str())
            .is_some_and(|history| history.first().before.is_absent())
    };
    let is_new_object = before.is_absent()
        && git::store_of_object(path).is_some_and(|folder| !is_made_by_the_steps(folder));
    let is_gone_again = matches!(
        (&before, &present),
        (State::Rebuilt { existed: false }, State::Absent)
    );
    // The times and samples of a large file can be as they were, with other content.
    let seems_untouched = before.file().is_some()
        && !history.is_mode_only()
        && before.is_like(history.after())
        && history.is_single();
    let is_anothers = net.is_anothers(&before, &present);
    if (present.is_like(&before) && !seems_untouched && !is_anothers)
        || is_new_object
        || is_gone_again
    {
        return None;
    }
    let needs_only_mode = match (&before, &present) {
        _ if is_anothers => false,
        // An earlier undo has put a copy of that other file here, whose other names keep their mode.
        (State::File(old), State::File(now))
            if now.has_other_names
                && now.id != old.id
                && net.is_anothers(&before, history.after()) =>
        {
            false
        }
        (State::File(_), State::File(_)) => {
            history.is_mode_only() || (before.has_content_of(&present) && !seems_untouched)
        }
        _ => before.has_content_of(&present),
    };
    let is_others = history.conflicts_with(&present)
        || net.holds_an_edit(history)
        || (!needs_only_mode && net.was_edited_after_move(history.first()));
    let is_lost = |file| matches!(net.source(file, time), Source::Lost);
    let obstacle = match (&before, history.after(), &present) {
        (State::Rebuilt { .. }, ..) => Some(Obstacle::Rebuilt),
        (State::Special | State::Unknown, ..) => Some(Obstacle::NotKept),
        (State::File(file), ..) if !needs_only_mode && is_lost(file) => Some(Obstacle::NotKept),
        // The step has closed the folder above it, and so it is still.
        (_, State::Unknown, State::Unknown) => None,
        _ if is_forced || !is_others => None,
        (_, State::Unknown, _) => Some(Obstacle::Unsure),
        _ => Some(Obstacle::Changed),
    };
    Some(Item {
        before,
        time,
        present,
        needs_only_mode,
        is_others,
        holder: None,
        obstacle,
    })
}

/// A file that has no image is moved back. If one of its two names has to stay as it is, both do.
fn find_moved_files(net: &Net, holders: &HashMap<FileId, &OsStr>, items: &mut ByPath<Item>) {
    let mut moves: Vec<(OsString, &OsStr)> = Vec::new();
    for (path, item) in items.iter_mut().filter(|(_, item)| !item.needs_only_mode) {
        let Some(file) = item
            .before
            .file()
            .filter(|file| matches!(net.source(file, item.time), Source::Itself))
        else {
            continue;
        };
        match holders.get(&file.id) {
            _ if item.present.id() == Some(file.id)
                || matches!(item.present, State::Unknown)
                    && net.paths[path].after().id() == Some(file.id) =>
            {
                item.holder = Some(path.into())
            }
            Some(holder) => {
                item.holder = Some(holder.into());
                moves.push((path.clone(), holder));
            }
            None => {
                _ = item.obstacle.get_or_insert(Obstacle::Failed(
                    "it was moved, and is no longer where the step left it".into(),
                ))
            }
        }
    }
    let mut others: HashMap<&OsStr, Vec<&OsStr>> = HashMap::new();
    for (path, holder) in &moves {
        others.entry(path).or_default().push(holder);
        others.entry(holder).or_default().push(path);
    }
    let mut stuck: Vec<&OsStr> = others
        .keys()
        .copied()
        .filter(|path| items.get(*path).is_some_and(|item| item.obstacle.is_some()))
        .collect();
    while let Some(path) = stuck.pop() {
        for other in &others[path] {
            if let Some(item) = items.get_mut(*other).filter(|item| item.obstacle.is_none()) {
                item.obstacle = Some(Obstacle::Changed);
                stuck.push(other);
            }
        }
    }
}

/// Whether something beneath this folder would still be there after the undo.
fn holds_what_stays(folder: &Path, items: &ByPath<Item>, is_deep: bool) -> bool {
    let mut stays = false;
    walk(folder, |path, _| {
        stays |= items
            .get(path.as_os_str())
            .is_none_or(|item| item.obstacle.is_some());
        is_deep && !stays
    });
    stays
}

/// `HEAD`, the index and the references belong together, so if one has changed since, all stay.
fn keep_git_consistent(items: &mut ByPath<Item>) {
    let git_folder = |path: &OsStr| {
        Path::new(path)
            .ancestors()
            .skip(1)
            .find(|folder| folder.ends_with(".git"))
            .map(Path::to_owned)
    };
    let changed = items.iter().filter(|(_, item)| {
        item.obstacle
            .as_ref()
            .is_some_and(Obstacle::yields_to_force)
    });
    let in_use: HashSet<PathBuf> = changed.filter_map(|(path, _)| git_folder(path)).collect();
    for (path, item) in items
        .iter_mut()
        .filter(|(path, _)| !in_use.is_empty() && git::store_of_object(path.as_ref()).is_none())
    {
        if git_folder(path).is_some_and(|folder| in_use.contains(&folder)) {
            item.obstacle.get_or_insert(Obstacle::GitInUse);
        }
    }
}

/// A repository that the steps have made goes whole or not at all, since it may hold new commits.
fn keep_repositories_whole(net: &Net, items: &mut ByPath<Item>) {
    let is_new = |(path, history): &(&OsString, &History)| {
        git::is_git_folder(path.as_ref()) && history.first().before.is_absent()
    };
    for (folder, _) in net.paths.iter().filter(is_new) {
        let is_moved = || {
            items.values().any(|item| {
                item.holder
                    .as_ref()
                    .is_some_and(|holder| holder.starts_with(folder))
            })
        };
        if holds_what_stays(folder.as_ref(), items, true) && !is_moved() {
            for path in beneath(&net.paths, folder.as_ref()).map(|(path, _)| path) {
                items.remove(path);
            }
            items
                .entry(folder.clone())
                .and_modify(|item| item.obstacle = Some(Obstacle::NotEmpty));
        }
    }
}

/// Not even force removes what no step has made, unless the old file needs the folder's name.
fn keep_folders_in_use(items: &mut ByPath<Item>, is_forced: impl Fn(&OsStr) -> bool) {
    let goes =
        |item: &Item| item.obstacle.is_none() && item.present.is_folder() && item.is_replaced();
    let folders: Vec<OsString> = items
        .iter()
        .rev()
        .filter(|(_, item)| goes(item))
        .map(|(path, _)| path.clone())
        .collect();
    for folder in folders {
        let is_in_the_way = !items[&folder].before.is_absent() && is_forced(&folder);
        if !holds_what_stays(folder.as_ref(), items, false) {
            continue;
        }
        if !is_in_the_way {
            items
                .entry(folder)
                .and_modify(|item| item.obstacle = Some(Obstacle::NotEmpty));
            continue;
        }
        walk(folder.as_ref(), |path, _| {
            let item = Item {
                before: State::Absent,
                time: 0,
                present: State::at(path),
                needs_only_mode: false,
                is_others: true,
                holder: None,
                obstacle: None,
            };
            items.insert(path.into(), item);
            true
        });
    }
}

impl Plan {
    /// What it would do to each path, in order.
    pub fn actions(&self) -> Vec<(&Path, Action)> {
        let free = || {
            self.items
                .iter()
                .filter(|(_, item)| item.obstacle.is_none())
        };
        let moved_from = |item: &Item| {
            let holder = self
                .items
                .get_key_value(item.holder.as_ref()?.as_os_str())?;
            (holder.1.before.is_absent() && has_moved(&item.before, &holder.1.present))
                .then_some(holder.0)
        };
        let vacated: HashSet<&OsString> = free().filter_map(|(_, item)| moved_from(item)).collect();
        let action = |item: &Item| match (moved_from(item), item.before.mode()) {
            (Some(holder), _) => Action::MoveBack(holder.into()),
            (None, Some(mode)) if item.needs_only_mode => Action::SetMode(mode),
            _ if item.before.is_absent() => Action::Remove,
            _ => Action::Restore,
        };
        free()
            .filter(|(path, _)| !vacated.contains(path))
            .map(|(path, item)| (path.as_ref(), action(item)))
            .collect()
    }

    /// The paths that it would leave as they are, and why.
    pub fn obstacles(&self) -> Vec<(PathBuf, Obstacle)> {
        self.items
            .iter()
            .filter_map(|(path, item)| Some((path.into(), item.obstacle.clone()?)))
            .collect()
    }
}
