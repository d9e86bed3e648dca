//! The grants of `filesystem.dev_tools`: reads the table of toolchains against this machine.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{env, fs};

use super::built_in::{CREDENTIALS, RUNTIME_BASE};
use super::collector::{Cache, Collector};
use super::toolchains::{
    BESIDE_BIN, DEPENDENCY_SOURCES, LIST_VARIABLES, Location, PLACE_VARIABLES, TOOLCHAINS,
    Toolchain,
};
use crate::access::Rights;
use crate::environment::has_address_with_password;
use crate::note::{Note, NoteId};
use crate::origin::{Origin, Source};
use crate::resolve::{Resolution, is_within};

/// The XDG folders: their mark in the table, their variable and their default.
const XDG: [(&str, &str, &str); 3] = [
    ("{cache}", "XDG_CACHE_HOME", ".cache"),
    ("{data}", "XDG_DATA_HOME", ".local/share"),
    ("{config}", "XDG_CONFIG_HOME", ".config"),
];

/// Folders that hold many programs' data, so that neither they nor anything above them is a tool.
const SHARED_FOLDERS: &[&str] = &[
    "/tmp",
    "/var/tmp",
    "/var/lib",
    "/run/user",
    "/home",
    "/root",
    "/mnt",
    "/media",
    "/srv",
    "/Users",
    "/Volumes",
    "/private/tmp",
    "/private/var/tmp",
    "/private/var/folders",
];
/// Trees that are never a tool.
const SYSTEM_TREES: &[&str] = &["/proc", "/sys", "/dev", "/boot"];
/// Words that another program's name follows.
const LEADING_WORDS: &str = "env exec command time timeout nice nohup stdbuf xargs python ccache corepack if then else do while";
/// Words that may stand beside a credential in a tool's configuration.
const CREDENTIAL_WORDS: &[&str] = &[
    "token",
    "password",
    "secret",
    "authorization",
    "api_key",
    "api-key",
];

impl Collector<'_> {
    pub(crate) fn grant_dev_tools(&mut self) {
        self.grant_test_browsers();
        for &variable in LIST_VARIABLES.iter().chain(PLACE_VARIABLES) {
            let Some(value) = self.context.variable(variable) else {
                continue;
            };
            let origin = Origin::automatic(Source::DevTools, variable);
            for path in env::split_paths(value).filter(|path| path.is_absolute()) {
                if let Some(real) = self.grant_tool(Rights::READ, &path, &origin)
                    && variable == "PATH"
                {
                    self.grant_beside_bin(&real, &origin);
                }
            }
        }
        let search_path: Vec<PathBuf> = self
            .context
            .variable("PATH")
            .iter()
            .flat_map(env::split_paths)
            .collect();

        let command: Vec<_> = self
            .context
            .command
            .iter()
            .map(|word| word.to_string_lossy())
            .collect();
        let words = programs_in(&command);
        for toolchain in TOOLCHAINS {
            let named = toolchain
                .programs
                .iter()
                .any(|program| words.contains(program));
            let has = |top: &Path, name| {
                self.look_up(&top.join(name))
                    .is_some_and(|(_, exists)| exists)
            };
            let used = named
                || self
                    .roots()
                    .any(|top| toolchain.manifests.iter().any(|name| has(top, name)));
            let mut launchers = toolchain
                .launchers
                .iter()
                .filter_map(|location| self.locate(location));
            if used || launchers.any(|(folder, _)| search_path.contains(&folder)) {
                self.grant_toolchain(toolchain, used, named);
            }
        }
        self.grant_dependency_sources();
        // The first word counts as it is written too, since `words` has lost any version.
        let first = command.first().map(AsRef::as_ref);
        let named: Vec<&str> = first
            .into_iter()
            .filter(|word: &&str| !word.contains('/'))
            .chain(words)
            .collect();
        self.grant_linked_programs(&search_path, &named);
    }

    /// Agents look things up in a dependency's source, also where no manifest is at the project's
    /// top.
    fn grant_dependency_sources(&mut self) {
        let origin = Origin::automatic(Source::DevTools, "the sources of dependencies");
        for location in DEPENDENCY_SOURCES {
            if let Some((path, _)) = self.locate(location)
                && let Some((resolution, exists)) = self.look_up(&path)
                && !self
                    .entries
                    .iter()
                    .any(|entry| entry.role.is_grant() && is_within(&resolution.real, &entry.root))
                && self.is_tool_place(&path, &resolution, &origin)
            {
                if exists {
                    self.links.extend(resolution.links);
                }
                self.grant(Rights::READ, resolution.real, &origin);
            }
        }
    }

    fn grant_toolchain(&mut self, toolchain: &Toolchain, used: bool, named: bool) {
        let origin = Origin::automatic(Source::DevTools, toolchain.name);
        let located = |locations: &[Location]| -> Vec<_> {
            locations
                .iter()
                .filter_map(|each| self.locate(each))
                .collect()
        };
        let [installed, configuration, caches, locks] = [
            toolchain.installed,
            toolchain.configuration,
            toolchain.caches,
            toolchain.locks,
        ]
        .map(located);
        for (path, _) in installed {
            self.grant_tool(Rights::READ, &path, &origin);
        }
        if !used {
            return;
        }
        for (path, _) in configuration.into_iter().filter(|(path, _)| path.is_file()) {
            if fs::read_to_string(&path).is_ok_and(|text| !may_hold_credential(&text)) {
                self.grant_tool(Rights::READ, &path, &origin);
            } else {
                let text = format!(
                    "{} is not granted, because it may hold a credential.",
                    path.display()
                );
                self.notes.push(Note {
                    id: NoteId::CredentialNotGranted,
                    text,
                    source: None,
                });
            }
        }
        let writable = caches
            .into_iter()
            .map(|cache| (cache, false))
            .chain(locks.into_iter().map(|lock| (lock, true)));
        for ((path, creatable), is_file) in writable {
            let Some((resolution, exists)) = self.look_up(&path) else {
                continue;
            };
            if !self.is_tool_place(&path, &resolution, &origin) {
                continue;
            }
            if !exists {
                if !creatable || (is_file && !named) {
                    continue;
                }
                self.missing_caches.push(Cache {
                    path: resolution.real.clone(),
                    is_file,
                    needed: named,
                });
            }
            self.links.extend(resolution.links);
            self.grant(Rights::BOTH, resolution.real, &origin);
        }
    }

    /// The path of a location, and whether it may be created.
    pub(super) fn locate(&self, location: Location) -> Option<(PathBuf, bool)> {
        location.iter().find_map(|alternative| {
            let text = alternative.trim_start_matches('?');
            let (first, rest) = text.split_once('/').unwrap_or((text, ""));
            let base = match (
                first.strip_prefix('$'),
                XDG.iter().find(|(mark, ..)| *mark == first),
            ) {
                (Some(variable), _) => env::split_paths(self.context.variable(variable)?)
                    .next()
                    .filter(|path| path.is_absolute())?,
                (None, Some(("{cache}", ..))) if let Some(own) = self.own_caches(rest) => {
                    self.context.home.join(own)
                }
                (None, Some((_, variable, default))) => self.context.relocatable(variable, default),
                (None, None) => self.context.home.join(first),
            };
            Some((
                base.components()
                    .chain(Path::new(rest).components())
                    .collect(),
                text.len() == alternative.len(),
            ))
        })
    }

    /// The system's own folder of caches, if it has one and this cache is kept there.
    fn own_caches(&self, cache: &str) -> Option<&'static str> {
        match cache {
            // These use the XDG folder on every system.
            "uv" | "node/corepack" => None,
            _ => self.context.platform.places().caches,
        }
    }

    /// Grants a tool's folder or file if it exists, and returns its real path if that made a new
    /// place visible.
    pub(super) fn grant_tool(
        &mut self,
        rights: Rights,
        path: &Path,
        origin: &Arc<Origin>,
    ) -> Option<PathBuf> {
        let (resolution, exists) = self.look_up(path)?;
        let in_base = RUNTIME_BASE
            .iter()
            .any(|base| is_within(&resolution.real, base.as_ref()));
        if !exists || !(in_base || self.is_tool_place(path, &resolution, origin)) {
            return None;
        }
        let Resolution { real, links, .. } = resolution;
        self.links.extend(links);
        if in_base {
            return None;
        }
        self.grant(rights, real.clone(), origin);
        Some(real)
    }

    /// Whether `path` is safe to grant as a tool. If it is not, a note usually says why.
    pub(super) fn is_tool_place(
        &mut self,
        path: &Path,
        resolution: &Resolution,
        origin: &Origin,
    ) -> bool {
        let (real, home) = (&resolution.real, &self.context.home);
        let mut xdg = XDG
            .iter()
            .map(|(_, variable, default)| self.context.relocatable(variable, default));
        let holds = |folder: &Path| is_within(folder, real);
        let in_home = real.strip_prefix(home).ok();
        let cause = if holds(home)
            || SHARED_FOLDERS.iter().any(|folder| holds(folder.as_ref()))
            || xdg.any(|folder| folder.starts_with(real))
        {
            "it holds more than tools"
        } else if in_home.is_some_and(|rest| {
            CREDENTIALS
                .iter()
                .any(|name| is_within(rest, name.as_ref()))
        }) {
            "it holds credentials"
        } else if self.untrusted_link_out(resolution).is_some()
            || self.leaves_earlier_grant(resolution)
        {
            "a grant does not follow a link out"
        } else {
            return !SYSTEM_TREES
                .iter()
                .any(|tree| is_within(real, tree.as_ref()));
        };
        let text = format!("{} is not granted for {origin}: {cause}.", path.display());
        self.notes.push(Note {
            id: NoteId::ToolNotGranted,
            text,
            source: None,
        });
        false
    }

    /// Whether a link on the way leads out of another checkout or a cache, where an earlier run
    /// could have planted it.
    fn leaves_earlier_grant(&self, resolution: &Resolution) -> bool {
        let home = &self.context.home;
        resolution.links.iter().any(|link| {
            let caches = TOOLCHAINS
                .iter()
                .flat_map(|row| row.caches)
                .filter_map(|cache| Some(self.resolve(&self.locate(cache)?.0)?.real));
            let above = link
                .ancestors()
                .skip(1)
                .take_while(|folder| !home.starts_with(folder));
            let checkouts = above
                .filter(|folder| folder.join(".git").exists())
                .map(Path::to_owned);
            caches
                .chain(checkouts)
                .any(|folder| is_within(link, &folder) && !is_within(&resolution.real, &folder))
        })
    }

    pub(super) fn grant_beside_bin(&mut self, bin: &Path, origin: &Arc<Origin>) {
        let home = &self.context.home;
        let Some(prefix) = bin
            .parent()
            .filter(|prefix| bin.ends_with("bin") && prefix != home)
        else {
            return;
        };
        // `~/.local/share` is every application's data, not a part of an installation.
        for name in BESIDE_BIN
            .iter()
            .filter(|name| **name != "share" || !prefix.ends_with(".local"))
        {
            self.grant_tool(Rights::READ, &prefix.join(name), origin);
        }
    }
}

fn may_hold_credential(configuration: &str) -> bool {
    let text = configuration.to_ascii_lowercase();
    CREDENTIAL_WORDS.iter().any(|word| text.contains(word)) || has_address_with_password(&text)
}

/// The programs that a command plainly starts: the first word behind any wrappers, also in each
/// part of `sh -c LINE`.
fn programs_in<'a>(command: &'a [Cow<'a, str>]) -> Vec<&'a str> {
    let scripts = command
        .windows(2)
        .filter(|pair| pair[0].starts_with('-') && pair[0].ends_with('c'));
    let parts = scripts.flat_map(|pair| {
        pair[1]
            .split([';', '&', '|', '(', '`', '\n'])
            .map(|part| part.split_whitespace().collect())
    });
    // As in `make CC='ccache gcc'`.
    let mut programs = Vec::from_iter(
        command
            .iter()
            .any(|word| word.contains("ccache ") && word.contains('='))
            .then_some("ccache"),
    );
    for words in parts.chain([command.iter().map(AsRef::as_ref).collect::<Vec<&str>>()]) {
        let plain = words
            .into_iter()
            .filter(|word| !word.starts_with('-') && !word.contains('='));
        // `python3.12` and `pip3` are `python` and `pip`; of `10` or `5s`, nothing or a unit is
        // left.
        let names = plain.map(|word| {
            word.rsplit('/')
                .next()
                .unwrap_or(word)
                .trim_matches(|c: char| c.is_ascii_digit() || ".'\"".contains(c))
        });
        for name in names.filter(|name| name.len() > 1) {
            programs.push(name);
            if !LEADING_WORDS.split(' ').any(|leading| leading == name) {
                break;
            }
        }
    }
    programs
}
