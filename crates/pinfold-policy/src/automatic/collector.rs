//! Collects the path entries of one policy, and remembers what it has looked up on the disk.

use std::cell::{OnceCell, RefCell};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use foldhash::HashMap;

use crate::access::Rights;
use crate::context::HostContext;
use crate::files::{Entry, Role};
use crate::git::{Config, Repository};
use crate::layer::Layer;
use crate::note::Note;
use crate::origin::Origin;
use crate::resolve::{Resolution, beneath, is_within, lexical, resolve, resolve_with};
use crate::rule::{Kind, Subject};
use crate::ruling::Verdict;

/// A granted cache that does not exist yet.
#[derive(Debug, Clone)]
pub struct Cache {
    /// Its real path.
    pub path: PathBuf,
    /// It is a lock file, not a folder.
    pub is_file: bool,
    /// The command names its tool, so it is created before the command starts.
    pub needed: bool,
}

#[derive(Clone)]
enum FileKind {
    Missing,
    Plain,
    Link(PathBuf),
}

/// The entries collected so far for one policy.
pub(crate) struct Collector<'a> {
    pub(crate) context: &'a HostContext,
    pub(super) repository: Option<&'a Repository>,
    pub(super) layers: &'a [Layer],
    /// The folders whose content an agent, or whoever wrote the repository, controls.
    pub(super) untrusted: Vec<PathBuf>,
    /// A cache of look-ups on the disk. The tables name the same few folders many times.
    seen: RefCell<HashMap<OsString, FileKind>>,
    git_settings: OnceCell<Config>,
    pub(crate) entries: Vec<Entry>,
    pub(crate) links: Vec<PathBuf>,
    pub(crate) missing_caches: Vec<Cache>,
    pub(crate) redacted_files: Vec<(PathBuf, String)>,
    pub(crate) notes: Vec<Note>,
}

impl<'a> Collector<'a> {
    pub(crate) fn new(
        context: &'a HostContext,
        repository: Option<&'a Repository>,
        layers: &'a [Layer],
    ) -> Self {
        let own = || layers.iter().filter(|layer| !layer.source.is_managed());
        let places = own()
            .flat_map(|layer| &layer.places)
            .filter(|place| place.value.1.write)
            .map(|place| &place.value.0);
        let rules =
            own()
                .flat_map(|layer| &layer.rules)
                .filter_map(|rule| match &rule.value.subject {
                    Subject::Path(pattern)
                        if (rule.value.kind, rule.value.verdict)
                            == (Kind::Write, Verdict::Allow) =>
                    {
                        Some(pattern)
                    }
                    _ => None,
                });
        let writable = places
            .chain(rules)
            .map(|pattern| context.expand_home(&pattern.root));
        let mut untrusted: Vec<PathBuf> = writable
            .filter_map(|root| Some(resolve(&context.project, &root).ok()?.real))
            .collect();
        untrusted.push(
            repository
                .map_or(&context.project, |repository| &repository.top)
                .clone(),
        );
        let (seen, git_settings, links, missing_caches, redacted_files, notes) = Default::default();
        let entries = Vec::with_capacity(256);
        Self {
            context,
            repository,
            layers,
            untrusted,
            seen,
            git_settings,
            entries,
            links,
            missing_caches,
            redacted_files,
            notes,
        }
    }

    /// A link on the way that lies in an untrusted folder and leads out of it. The agent could have
    /// made it, and must not get to choose what is granted.
    pub(crate) fn untrusted_link_out<'r>(&self, resolution: &'r Resolution) -> Option<&'r Path> {
        let leads_out = |link: &&PathBuf| {
            self.untrusted
                .iter()
                .any(|folder| link.starts_with(folder) && !resolution.real.starts_with(folder))
        };
        resolution
            .links
            .iter()
            .find(leads_out)
            .map(PathBuf::as_path)
    }

    /// The user's git configuration.
    pub(super) fn git_settings(&self) -> Config {
        self.git_settings
            .get_or_init(|| Config::of_user(self.context))
            .clone()
    }

    /// Resolves an absolute path, and tells whether it exists.
    pub(super) fn look_up(&self, path: &Path) -> Option<(Resolution, bool)> {
        let known = [&self.context.project, &self.context.home];
        let (base, rest) = known
            .iter()
            .find_map(|base| Some((base.as_path(), beneath(path, base)?)))
            .unwrap_or((Path::new("/"), path));
        let mut missing: Option<PathBuf> = None;
        let resolution = resolve_with(base, rest, |step, _| {
            if missing.as_ref().is_some_and(|above| is_within(step, above)) {
                return None;
            }
            missing = None;
            match self.file_kind(step) {
                FileKind::Link(target) => return Some(target),
                FileKind::Missing => missing = Some(step.to_owned()),
                FileKind::Plain => {}
            }
            None
        });
        Some((resolution?, missing.is_none()))
    }

    fn file_kind(&self, path: &Path) -> FileKind {
        let mut seen = self.seen.borrow_mut();
        seen.get(path.as_os_str()).cloned().unwrap_or_else(|| {
            let file_kind = match fs::read_link(path) {
                Ok(target) => FileKind::Link(target),
                Err(error) if error.kind() == io::ErrorKind::InvalidInput => FileKind::Plain,
                // Windows has an error of its own for what is no link.
                Err(_) if cfg!(windows) && path.exists() => FileKind::Plain,
                Err(_) => FileKind::Missing,
            };
            seen.insert(path.into(), file_kind.clone());
            file_kind
        })
    }

    pub(super) fn resolve(&self, path: &Path) -> Option<Resolution> {
        self.look_up(path).map(|(resolution, _)| resolution)
    }

    /// Restricts a subtree under every name that it has, and the links that lead to it. Tells
    /// whether it exists.
    pub(super) fn restrict(&mut self, role: Role, path: &Path, origin: &Arc<Origin>) -> bool {
        let looping = || {
            (
                Resolution {
                    real: lexical(Path::new("/"), path),
                    ..Resolution::default()
                },
                false,
            )
        };
        let (
            Resolution {
                real,
                spellings,
                links,
            },
            exists,
        ) = self.look_up(path).unwrap_or_else(looping);
        let subtrees = spellings
            .into_iter()
            .chain([real])
            .map(|root| Entry::subtree(role, root, origin.clone()));
        self.entries.extend(subtrees);
        self.entries.extend(
            links
                .into_iter()
                .map(|link| Entry::new(role, link, Vec::new(), origin.clone())),
        );
        exists
    }

    pub(super) fn grant(&mut self, rights: Rights, real: PathBuf, origin: &Arc<Origin>) {
        let role = Role::Automatic(rights);
        if !self
            .entries
            .iter()
            .any(|entry| entry.role == role && entry.root.as_os_str() == real.as_os_str())
        {
            self.entries
                .push(Entry::subtree(role, real, origin.clone()));
        }
    }

    /// Whether the project is neither the root nor a folder above the home.
    pub(super) fn is_project_grantable(&self) -> bool {
        let (project, home) = (&self.context.project, &self.context.home);
        project.parent().is_some() && (home == project || !home.starts_with(project))
    }

    /// The project, and its repository's top if that is another folder.
    pub(super) fn roots(&self) -> impl Iterator<Item = &'a Path> + use<'a> {
        let project = self.context.project.as_path();
        let top = self.repository.map(|repository| repository.top.as_path());
        std::iter::once(project).chain(top.filter(|top| *top != project))
    }
}
