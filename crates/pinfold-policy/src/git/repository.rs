//! Finds the project's repository.

use std::path::{Path, PathBuf};

use super::config::{Config, Pair, parse_config, read_small};
use crate::context::HostContext;
use crate::platform::real_path;
use crate::resolve::resolve;

/// The checkout that holds the project.
#[derive(Debug, Clone)]
pub struct Repository {
    /// The top of the working tree.
    pub top: PathBuf,
    /// `None` if `.git` points at a folder that is not provably this checkout's.
    pub folders: Option<Folders>,
}

/// A checkout's git folders, by their real paths.
#[derive(Debug, Clone)]
pub struct Folders {
    /// Holds this checkout's `HEAD` and index. It is `common`, or lies inside it.
    pub own: PathBuf,
    /// Holds the objects, the settings and the hooks.
    pub common: PathBuf,
}

impl Repository {
    fn settings(&self) -> Vec<Pair> {
        self.folders
            .as_ref()
            .and_then(|folders| parse_config(&read_small(&folders.common.join("config"))?))
            .unwrap_or_default()
    }

    /// The value that the repository's own settings give a key, whose name is in lower case.
    pub fn setting(&self, key: &str) -> Option<String> {
        self.settings()
            .into_iter()
            .rfind(|pair| pair.key == key)
            .map(|pair| pair.value)
    }

    /// Where `core.hooksPath` leads, if each worktree has hooks of its own there.
    pub fn hooks_in_checkout(&self, context: &HostContext) -> Option<PathBuf> {
        let mut config = Config::of_user(context);
        config.read(&self.folders.as_ref()?.common.join("config"), context);
        config
            .values("core.hookspath")
            .map(|value| context.expand_home(value.as_ref()))
            .find(|path| path.is_relative())
    }

    /// The address of each submodule, as git would find it.
    pub fn submodule_addresses(&self) -> Vec<String> {
        let declared =
            read_small(&self.top.join(".gitmodules")).and_then(|text| parse_config(&text));
        let settings = self.settings();
        let set = |key: &str| {
            settings
                .iter()
                .rfind(|pair| pair.key == key)
                .map(|pair| pair.value.clone())
        };
        let address = |pair: Pair| match set(&pair.key) {
            Some(address) => address,
            None if pair.value.starts_with("./") || pair.value.starts_with("../") => {
                let origin =
                    set("remote.origin.url").unwrap_or_else(|| self.top.display().to_string());
                format!("{origin}/{}", pair.value)
            }
            None => pair.value,
        };
        declared
            .into_iter()
            .flatten()
            .filter(|pair| pair.key.starts_with("submodule.") && pair.key.ends_with(".url"))
            .map(address)
            .collect()
    }

    /// Whether `origin` is the repository `owner/name` of a forge.
    pub fn is_origin(&self, name: &str) -> bool {
        self.settings()
            .iter()
            .filter(|pair| pair.key == "remote.origin.url")
            .any(|pair| {
                let address = pair
                    .value
                    .trim_end_matches('/')
                    .trim_end_matches(".git")
                    .to_lowercase();
                name.contains('/')
                    && address
                        .strip_suffix(&name.to_lowercase())
                        .is_some_and(|host| host.ends_with(['/', ':']))
            })
    }

    /// Whether it has a remote of this name on the same host as its first. A command can add a
    /// remote, and must not get to choose a host that way.
    pub fn has_remote(&self, name: &str) -> bool {
        let settings = self.settings();
        let host = |address: &str| {
            address
                .rsplit("://")
                .next()
                .and_then(|rest| rest.split(['/', ':']).next()?.rsplit('@').next())
                .map(str::to_owned)
        };
        let of = |name: &str| {
            settings
                .iter()
                .find(|pair| pair.key == format!("remote.{name}.url"))
        };
        let first = of("origin").or(settings
            .iter()
            .find(|pair| pair.key.starts_with("remote.") && pair.key.ends_with(".url")));
        of(name)
            .zip(first)
            .is_some_and(|(named, first)| host(&named.value) == host(&first.value))
    }

    /// Looks upwards from the project, but stops short of the home folder: a repository there holds
    /// dotfiles, and is not the project's.
    pub(crate) fn discover(context: &HostContext) -> Option<Self> {
        let HostContext { project, home, .. } = context;
        let mut candidates = project
            .ancestors()
            .take_while(|top| top == project || !home.starts_with(top));
        candidates.find_map(|top| {
            let marker = top.join(".git");
            let kind = marker.symlink_metadata().ok()?.file_type();
            let folders = if !kind.is_dir() {
                folders_named_by(top, &marker)
            } else if marker.join("config").exists() || marker.join("HEAD").exists() {
                // `HEAD` alone would not do: a confined command can move it away and back, but not
                // `config`.
                Some(Folders {
                    own: marker.clone(),
                    common: marker,
                })
            } else {
                return None;
            };
            Some(Self {
                top: top.to_owned(),
                folders,
            })
        })
    }
}

impl Folders {
    /// The tops of the repository's linked worktrees.
    pub(crate) fn worktrees(&self) -> Vec<PathBuf> {
        let top = |folder: PathBuf| {
            Some(
                folder
                    .join(
                        String::from_utf8(read_small(&folder.join("gitdir"))?)
                            .ok()?
                            .trim(),
                    )
                    .parent()?
                    .to_owned(),
            )
        };
        subfolders(&self.common.join("worktrees"))
            .filter_map(top)
            .collect()
    }

    /// The real tops of the repository's checkouts other than `top`. A command can write a
    /// worktree's entry, so one counts only if the folder that it names points back at it.
    pub(crate) fn other_checkouts(&self, top: &Path) -> Vec<PathBuf> {
        let mut tops = self.worktrees();
        tops.retain(|other| other != top);
        let mut checkouts: Vec<PathBuf> = tops
            .iter()
            .filter_map(|other| real_path(other).ok())
            .filter(|other| {
                folders_named_by(other, &other.join(".git"))
                    .is_some_and(|folders| folders.common == self.common)
            })
            .collect();
        if self.own != self.common && self.common.ends_with(".git") {
            checkouts.extend(self.common.parent().map(Path::to_owned));
        }
        checkouts
    }

    /// The git folders of the linked worktrees that have been deleted.
    pub fn stale_worktrees(&self) -> Vec<PathBuf> {
        let is_stale = |folder: &PathBuf| {
            read_small(&folder.join("gitdir")).is_some_and(|text| {
                let pointer = folder.join(String::from_utf8_lossy(&text).trim());
                matches!(pointer.try_exists(), Ok(false))
            })
        };
        subfolders(&self.common.join("worktrees"))
            .filter(is_stale)
            .collect()
    }

    /// The git folders of its submodules, at any depth.
    pub(crate) fn submodules(&self) -> Vec<PathBuf> {
        let (mut pending, mut found): (Vec<PathBuf>, _) =
            (subfolders(&self.own.join("modules")).collect(), Vec::new());
        while let Some(folder) = pending.pop() {
            if folder.join("config").is_file() {
                pending.extend(subfolders(&folder.join("modules")));
                found.push(folder);
            } else {
                pending.extend(subfolders(&folder));
            }
        }
        found
    }
}

pub(crate) fn subfolders(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    entries
        .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()))
        .map(|entry| entry.path())
}

/// Anyone who wrote the checkout could have written its `.git` file. So the folder that it names
/// counts only if that folder names the checkout back, as those of linked worktrees and submodules
/// do.
fn folders_named_by(top: &Path, marker: &Path) -> Option<Folders> {
    let real = |base: &Path, text: &str| Some(resolve(base, Path::new(text.trim())).ok()?.real);
    let text_of = |file: &Path| String::from_utf8(read_small(file)?).ok();
    let own = real(top, text_of(marker)?.strip_prefix("gitdir:")?)?;
    if let Some(back) = text_of(&own.join("gitdir")) {
        let common = real(&own, &text_of(&own.join("commondir"))?)?;
        let is_worktree = real(&own, &back)? == marker && own.parent()? == common.join("worktrees");
        // A forged worktree folder inside the checkout would make the folders above it look like
        // the common one.
        return (is_worktree && !own.starts_with(top) && common.join("objects").is_dir())
            .then_some(Folders { own, common });
    }
    let settings = parse_config(&read_small(&own.join("config"))?)?;
    let worktree = settings.iter().rfind(|pair| pair.key == "core.worktree");
    let is_ours = own.starts_with(top) || worktree.and_then(|pair| real(&own, &pair.value))? == top;
    (is_ours && own.join("objects").is_dir()).then(|| Folders {
        common: own.clone(),
        own,
    })
}
