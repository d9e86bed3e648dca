//! The fixed entries: the runtime base, credentials, protected paths and Pinfold's own files.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::collector::Collector;
use crate::access::Rights;
use crate::clients;
use crate::error::PolicyError;
use crate::files::{Entry, Role};
use crate::git::{Config, Repository};
use crate::glob::Segment;
use crate::origin::{Origin, Source};
use crate::platform::Platform;
use crate::sources::{MANAGED_FOLDER, PROJECT_FILE, user_file};

/// The system's programs, libraries and configuration, which every confined command can read.
pub const RUNTIME_BASE: &[&str] = Platform::HOST.places().runtime_base;

/// The folder that every confined command has a private one of.
pub const SCRATCH: &str = Platform::HOST.places().scratch;

/// The variable that tells a command that it is confined.
pub const SANDBOX_MARKER: &str = "PINFOLD_SANDBOX";

/// In the home folder: where keys, tokens and passwords are kept.
pub(super) const CREDENTIALS: &[&str] = &[
    ".ssh",
    ".gnupg",
    ".aws",
    ".azure",
    ".kube",
    ".docker",
    ".password-store",
    ".netrc",
    ".npmrc",
    ".yarnrc.yml",
    ".pypirc",
    ".pgpass",
    ".git-credentials",
    ".vault-token",
    ".mozilla",
    ".cargo/credentials",
    ".cargo/credentials.toml",
    ".gem/credentials",
    ".gradle/gradle.properties",
    ".m2/settings.xml",
    ".m2/settings-security.xml",
    ".terraform.d/credentials.tfrc.json",
    ".claude/.credentials.json",
    ".codex/auth.json",
    ".gemini/oauth_creds.json",
    ".config/gcloud",
    ".config/gh",
    ".config/git/credentials",
    ".config/google-chrome",
    ".config/chromium",
    ".local/share/keyrings",
    ".local/share/uv/credentials",
];

/// Credentials in a folder that a variable can move.
const RELOCATED_CREDENTIALS: &[(&str, &str)] = &[
    ("CARGO_HOME", "credentials"),
    ("CARGO_HOME", "credentials.toml"),
    ("GRADLE_USER_HOME", "gradle.properties"),
];

/// In the home folder: what a shell or a desktop session runs when it starts.
const START_UP_FILES: &[&str] = &[
    ".profile",
    ".bashrc",
    ".bashrc.d",
    ".bash_profile",
    ".bash_login",
    ".bash_logout",
    ".bash_aliases",
    ".zshenv",
    ".zprofile",
    ".zshrc",
    ".zlogin",
    ".zlogout",
    ".cshrc",
    ".tcshrc",
    ".kshrc",
    ".login",
    ".xprofile",
    ".xinitrc",
    ".xsession",
    ".xsessionrc",
    ".pam_environment",
    ".cargo/env",
    ".ssh",
    ".config/fish",
    ".config/autostart",
    ".config/environment.d",
    ".config/systemd",
];

impl Collector<'_> {
    pub(crate) fn add_built_in(&mut self, protects: bool) -> Result<(), PolicyError> {
        let origin = |text| Origin::automatic(Source::BuiltIn, text);
        let (base, places) = (origin("the runtime base"), self.context.platform.places());
        self.entries.extend(
            places
                .runtime_base
                .iter()
                .map(|root| Entry::subtree(Role::RuntimeBase, root.into(), base.clone())),
        );
        self.entries.push(Entry::subtree(
            Role::Scratch,
            places.scratch.into(),
            origin("private scratch space"),
        ));

        if self.is_project_grantable() {
            for root in self.roots() {
                self.entries.push(Entry::subtree(
                    Role::Project,
                    root.into(),
                    origin("the project"),
                ));
            }
        }

        let credentials = origin("credentials");
        for path in self.credentials() {
            self.restrict(Role::Credential, &path, &credentials);
        }
        let own = origin("Pinfold's own files");
        for path in self.own_files() {
            self.restrict(Role::Own, &path, &own);
        }
        self.restrict(
            Role::Deny(Rights::READ),
            &self.context.state_folder(),
            &origin("the privacy of Pinfold's records"),
        );
        if !protects {
            return Ok(());
        }
        let home = self.context.home.as_path();
        self.protect_clients();
        let start_up = origin("start-up files");
        START_UP_FILES
            .iter()
            .chain(places.start_up_files)
            .for_each(|name| self.protect(&home.join(name), &start_up));
        if let Some(folder) = self.context.path_variable("ZDOTDIR") {
            for name in START_UP_FILES.iter().filter(|name| name.starts_with(".z")) {
                self.protect(&folder.join(name), &start_up);
            }
        }
        self.protect_git()
    }

    /// Lets file tools use what the session's commands have as `/tmp`.
    pub(crate) fn grant_session_tmp(&mut self) {
        if let Some(folder) = self.context.session_tmp() {
            let origin = Origin::automatic(Source::BuiltIn, "the session's /tmp");
            let role = Role::Automatic(Rights::BOTH);
            self.entries.push(Entry::subtree(role, folder, origin));
        }
    }

    fn protect_clients(&mut self) {
        let origin = Origin::automatic(Source::BuiltIn, "agent and editor settings");
        let home = self.context.home.as_path();
        // Clients also look in the folders above the one that they start in.
        let may_be_written = |folder: &&Path| {
            self.untrusted
                .iter()
                .any(|writable| folder.starts_with(writable))
        };
        let above = self.context.project.ancestors().filter(may_be_written);
        let folders: Vec<&Path> = above
            .filter(|folder| *folder != home)
            .chain([home])
            .collect();
        for folder in folders {
            clients::SETTINGS
                .iter()
                .for_each(|name| self.protect(&folder.join(name), &origin));
        }
        clients::HOME_SETTINGS
            .iter()
            .for_each(|name| self.protect(&home.join(name), &origin));
        for name in clients::OWN_CODE {
            self.restrict(Role::Protected, &home.join(name), &origin);
        }
        for (variable, name) in clients::VARIABLES {
            if let Some(place) = self.context.path_variable(variable) {
                self.protect(&place.join(name), &origin);
            }
        }
        if self.is_project_grantable() {
            self.protect_nested(&origin);
        }
    }

    /// These are patterns, held by name when they are used, so nothing is searched for.
    fn protect_nested(&mut self, origin: &Arc<Origin>) {
        let top = self
            .repository
            .map_or(&self.context.project, |repository| &repository.top);
        let is_cache = |entry: &&Entry| {
            entry.origin.source == Source::DevTools
                && entry.role == Role::Automatic(Rights::BOTH)
                && entry.root.starts_with(top)
                && entry.root != *top
        };
        let caches = self.entries.iter().filter(is_cache);
        let mut entries: Vec<Entry> = caches
            .map(|cache| Entry::subtree(Role::Packages, cache.root.clone(), origin.clone()))
            .collect();
        let (any, named) = (|| Segment::AnyDepth, Segment::literal);
        for &(folder, name) in clients::NESTED {
            let tail = vec![any(), named(folder), named(name), any()];
            entries.push(Entry::new(
                Role::Protected,
                top.clone(),
                tail,
                origin.clone(),
            ));
            // The client's folder has to come after the packages', or a skill named `vendor` would
            // pass.
            for &packages in clients::PACKAGE_FOLDERS {
                let tail = vec![any(), named(packages), any(), named(folder), any()];
                entries.push(Entry::new(
                    Role::Packages,
                    top.clone(),
                    tail,
                    origin.clone(),
                ));
            }
        }
        self.entries.extend(entries);
    }

    fn credentials(&self) -> Vec<PathBuf> {
        let relocated = RELOCATED_CREDENTIALS.iter();
        let relocated = relocated
            .filter_map(|(variable, name)| Some(self.context.path_variable(variable)?.join(name)));
        let names = CREDENTIALS
            .iter()
            .chain(self.context.platform.places().credentials);
        names
            .map(|name| self.context.home.join(name))
            .chain(relocated)
            .collect()
    }

    /// The default folders count even when a variable moves them, since the next launch may not
    /// have it set.
    fn own_files(&self) -> Vec<PathBuf> {
        let context = self.context;
        let mut own = vec![
            context.config_folder(),
            context.state_folder(),
            context.program_folder(),
            MANAGED_FOLDER.into(),
        ];
        own.extend([".config/pinfold", ".local/state/pinfold"].map(|name| context.home.join(name)));
        own.extend(
            context
                .path_variable("XDG_RUNTIME_DIR")
                .map(|folder| folder.join("pinfold")),
        );
        own.push(user_file(context));
        own.extend(context.binary.clone());
        own.extend(self.roots().map(|top| top.join(PROJECT_FILE)));
        own.extend(
            self.layers
                .iter()
                .filter_map(|layer| layer.source.file())
                .map(Path::to_owned),
        );
        own.sort_unstable();
        own.dedup();
        own
    }

    /// Any repository's hooks, settings and pointers are recognised where they stand. This adds
    /// what only the project's configuration can tell: moved hooks, linked hooks and included
    /// files.
    fn protect_git(&mut self) -> Result<(), PolicyError> {
        let origin = Origin::automatic(Source::BuiltIn, "git's hooks and settings");
        let mut config = self.git_settings();
        let mut protected = Vec::new();
        let mut roots = vec![self.context.project.clone()];
        if let Some(Repository { top, folders }) = self.repository {
            self.entries.push(Entry::new(
                Role::Protected,
                top.join(".git"),
                Vec::new(),
                origin.clone(),
            ));
            roots = vec![top.clone()];
            if let Some(folders) = folders {
                for folder in folders.submodules() {
                    let mut own = self.git_settings();
                    own.read(&folder.join("config"), self.context);
                    // A command can make such a folder, so a fault in one must not stop all work in
                    // the project.
                    let roots: Vec<PathBuf> = own
                        .values("core.worktree")
                        .map(|top| folder.join(top))
                        .collect();
                    protected.extend(
                        self.moved_hooks(&own, &roots)
                            .into_iter()
                            .chain([folder.join("hooks")])
                            .chain(own.files),
                    );
                }
                config.read(&folders.common.join("config"), self.context);
                config.read(&folders.own.join("config.worktree"), self.context);
                protected.push(folders.common.join("hooks"));
                if config.values("core.hookspath").next().is_some() {
                    roots.extend(
                        folders
                            .worktrees()
                            .into_iter()
                            .chain(folders.common.parent().map(Path::to_owned)),
                    );
                }
            }
        }
        if let Some(file) = config.unread.first() {
            let cause = "git's hooks cannot be protected, because this git configuration does not parse, is larger \
                than 4 MiB, or is one of more than 256 included files: mend it";
            return Err(PolicyError::new(cause).in_file(Some(file)));
        }
        protected.extend(
            self.moved_hooks(&config, &roots)
                .into_iter()
                .chain(config.files),
        );
        protected.sort_unstable();
        protected.dedup();
        protected
            .iter()
            .for_each(|path| self.protect(path, &origin));
        Ok(())
    }

    /// Where `core.hooksPath` leads from each of these checkouts.
    fn moved_hooks(&self, config: &Config, roots: &[PathBuf]) -> Vec<PathBuf> {
        let moved = config
            .values("core.hookspath")
            .filter(|value| !value.is_empty() && !value.starts_with("/dev/"));
        let moved = moved.map(|value| self.context.expand_home(value.as_ref()));
        // Husky's generated hooks run the scripts of the folder above them.
        let moved = moved.map(|path| {
            if path.ends_with("_") {
                path.with_file_name("")
            } else {
                path
            }
        });
        moved
            .flat_map(|path| roots.iter().map(move |top| top.join(&path)))
            .collect()
    }

    /// Protects a path, and the targets of the links directly in it.
    fn protect(&mut self, path: &Path, origin: &Arc<Origin>) {
        // Inside a sandbox the listing would be refused, and reported as a try for credentials.
        let is_closed = self.context.variable(SANDBOX_MARKER).is_some()
            && CREDENTIALS.iter().any(|name| path.ends_with(name));
        if self.restrict(Role::Protected, path, origin) && !is_closed {
            let entries = fs::read_dir(path).into_iter().flatten().flatten();
            for link in
                entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink()))
            {
                self.restrict(Role::Protected, &link.path(), origin);
            }
        }
    }
}
