//! Which paths are journalled.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::git::{self, Checkout, IgnoreFiles, Index};

/// Folders that a build or an install makes again. `build` and `dist` are not among them, since
/// people keep other things there too.
const REBUILT: &[&str] = &[
    "node_modules",
    "bower_components",
    ".pnpm-store",
    ".next",
    ".nuxt",
    ".svelte-kit",
    ".angular",
    ".turbo",
    ".parcel-cache",
    ".vite",
    "target",
    ".gradle",
    "__pycache__",
    ".venv",
    "venv",
    ".tox",
    ".nox",
    ".pytest_cache",
    ".mypy_cache",
    ".ruff_cache",
    ".zig-cache",
    ".dart_tool",
    ".stack-work",
    "dist-newstyle",
    "DerivedData",
];
const TAG: &str = "CACHEDIR.TAG";
const MAX_REMEMBERED: usize = 50_000;

/// Where changes are journalled: everywhere, but for caches, scratch and rebuilt folders.
#[derive(Debug, Clone, Default)]
pub struct Coverage {
    /// The project. Only folders in it can count as rebuilt.
    pub project: PathBuf,
    /// The checkout that holds the project.
    pub checkout: Option<Checkout>,
    /// The other writable places, which count even if they lie in a skipped folder.
    pub kept: Vec<PathBuf>,
    /// Scratch folders and package caches.
    pub skipped: Vec<PathBuf>,
    /// Whether rebuilt folders are journalled like any other.
    pub keeps_rebuilt: bool,
}

pub(crate) enum Place {
    Kept,
    Skipped,
    /// In or at this rebuilt folder.
    Rebuilt(PathBuf),
}

/// Applies a [`Coverage`] for the length of a step.
pub(crate) struct Places {
    pub(crate) coverage: Coverage,
    ignore_files: IgnoreFiles,
    index: Option<Vec<u8>>,
    /// A folder stays rebuilt while it is deleted, with its tag.
    rebuilt: HashSet<OsString>,
    ordinary: HashSet<OsString>,
}

/// `Path::starts_with` for real paths, at a fraction of its cost.
pub(crate) fn is_within(path: &Path, folder: &Path) -> bool {
    let rest = path
        .as_os_str()
        .as_encoded_bytes()
        .strip_prefix(folder.as_os_str().as_encoded_bytes());
    match rest.map(<[u8]>::first) {
        None => false,
        Some(None) => true,
        Some(Some(&next)) => std::path::is_separator(next.into()) || folder.parent().is_none(),
    }
}

/// A tool tags its folder as it makes it. A tag that came later does not turn older files into a
/// cache.
fn is_tagged(folder: &Path) -> bool {
    let Some(tag) = folder
        .join(TAG)
        .symlink_metadata()
        .ok()
        .filter(Metadata::is_file)
    else {
        return false;
    };
    let born = |found: Metadata| found.created().or_else(|_| found.modified()).ok();
    let earliest = born(tag).and_then(|time| time.checked_sub(Duration::from_secs(2)));
    let mut entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    entries.all(|entry| entry.metadata().ok().and_then(born) >= earliest)
}

impl Places {
    pub(crate) fn new(coverage: Coverage) -> Self {
        let (ignore_files, rebuilt, ordinary) = Default::default();
        Self {
            coverage,
            index: None,
            ignore_files,
            rebuilt,
            ordinary,
        }
    }

    pub(crate) fn of(&mut self, path: &Path, is_folder: bool) -> Place {
        let Coverage {
            project,
            kept,
            skipped,
            ..
        } = &self.coverage;
        let is_in_project = is_within(path, project);
        let is_innermost = |root: &PathBuf| {
            !kept
                .iter()
                .chain([project])
                .any(|inner| is_within(path, inner) && is_within(inner, root))
        };
        if skipped
            .iter()
            .any(|root| is_within(path, root) && is_innermost(root))
        {
            return Place::Skipped;
        }
        let folder = if is_folder { Some(path) } else { path.parent() };
        match folder
            .filter(|_| is_in_project)
            .and_then(|folder| self.rebuilt_at_or_above(folder))
        {
            Some(root) => Place::Rebuilt(root.into()),
            None => Place::Kept,
        }
    }

    fn rebuilt_at_or_above<'a>(&mut self, folder: &'a Path) -> Option<&'a Path> {
        let mut unknown = Vec::new();
        for above in folder.ancestors() {
            if above.as_os_str().len() <= self.coverage.project.as_os_str().len()
                || self.ordinary.contains(above.as_os_str())
            {
                break;
            }
            if self.rebuilt.contains(above.as_os_str()) {
                return Some(above);
            }
            unknown.push(above);
        }
        if self.ordinary.len() > MAX_REMEMBERED {
            self.ordinary.clear();
        }
        for above in unknown.into_iter().rev() {
            if self.is_rebuilt(above) {
                self.rebuilt.insert(above.into());
                return Some(above);
            }
            self.ordinary.insert(above.into());
        }
        None
    }

    fn is_rebuilt(&mut self, folder: &Path) -> bool {
        if self.coverage.keeps_rebuilt {
            return false;
        }
        let is_named = REBUILT.iter().any(|name| folder.ends_with(name));
        if (!is_named && !is_tagged(folder)) || git::is_internal(folder) {
            return false;
        }
        let checkout = self.coverage.checkout.as_ref();
        let top = checkout.map_or(&self.coverage.project, |checkout| &checkout.top);
        if !self.ignore_files.ignore(folder, top, checkout) {
            return false;
        }
        // Git does not ignore what it tracks, whatever the ignore files say. Python writes its
        // caches on any run, which is no reason to read a large index.
        let Some(checkout) = checkout.filter(|_| !folder.ends_with("__pycache__")) else {
            return true;
        };
        let index = self.index.get_or_insert_with(|| {
            git::read_regular(&checkout.own.join("index"), git::MAX_INDEX).unwrap_or_default()
        });
        !Index::parse(index)
            .zip(folder.strip_prefix(top).ok())
            .is_some_and(|(index, inside)| index.tracks(inside))
    }

    /// Told of each file before it changes. A new folder may turn out to be rebuilt, but a command
    /// cannot make an old one so, and then delete it unseen.
    pub(crate) fn notice(&mut self, path: &Path, is_new_folder: impl Fn(&Path) -> bool) {
        let Some(folder) = path
            .parent()
            .filter(|_| path.ends_with(".gitignore") || path.ends_with(TAG))
        else {
            return;
        };
        if is_new_folder(folder) {
            self.ordinary.remove(folder.as_os_str());
        } else {
            self.ignore_files.read(folder);
        }
    }
}
