//! The facts about a machine that a policy is composed for.

use std::collections::BTreeMap;
use std::env;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::error::PolicyError;
use crate::platform::{Platform, real_path};
use crate::resolve::resolve;
use crate::ring::Ring;
use crate::secret::Secret;

/// The project, the home folder, the environment and the command about to run.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct HostContext {
    /// The project's real path: what `./` means in a policy.
    #[serde(with = "crate::stored_path")]
    pub project: PathBuf,
    /// The home folder's real path: what `~/` means in a policy.
    #[serde(with = "crate::stored_path")]
    pub home: PathBuf,
    /// The environment that grants are discovered from, and that a confined command inherits.
    #[serde(with = "as_pairs")]
    pub variables: Secret<BTreeMap<OsString, OsString>>,
    /// The command that tool grants are chosen for. May be empty.
    pub command: Vec<OsString>,
    /// Pinfold's own binary.
    #[serde(with = "crate::stored_path::option")]
    pub binary: Option<PathBuf>,
    /// The id of the session that calls belong to.
    pub session: Option<String>,
    /// Set if the session is a run of `pinfold agent`.
    pub ring: Option<Box<Ring>>,
    /// The operating system.
    pub platform: Platform,
}

impl HostContext {
    /// The context of this process. The project defaults to the working directory.
    pub fn of_process(project: Option<&Path>) -> Result<Self, PolicyError> {
        let project = project.unwrap_or(Path::new("."));
        let real = real_path(project).and_then(|real| {
            if real.is_dir() {
                Ok(real)
            } else {
                Err(std::io::ErrorKind::NotADirectory.into())
            }
        });
        let project = real.map_err(|error| {
            PolicyError::new(format_args!(
                "cannot use {} as the project: {error}",
                project.display()
            ))
        })?;
        let home = env::home_dir()
            .filter(|home| home.is_absolute())
            .and_then(|home| resolve(&project, &home).ok())
            .ok_or_else(|| {
                PolicyError::new("the home folder is unknown: set HOME to an absolute path")
            })?;
        // On Windows, `Path` is `PATH`.
        let named = |name: OsString| {
            if cfg!(windows) {
                name.to_ascii_uppercase()
            } else {
                name
            }
        };
        let variables = Secret(
            env::vars_os()
                .map(|(name, value)| (named(name), value))
                .collect(),
        );
        Ok(Self {
            project,
            home: home.real,
            variables,
            command: Vec::new(),
            binary: env::current_exe().ok(),
            session: None,
            ring: None,
            platform: Platform::HOST,
        })
    }

    /// A variable's value, unless it is unset or empty.
    pub fn variable(&self, name: &str) -> Option<&OsStr> {
        self.variables
            .get(OsStr::new(name))
            .map(OsString::as_os_str)
            .filter(|value| !value.is_empty())
    }

    /// A variable's value, if it is an absolute path.
    pub fn path_variable(&self, name: &str) -> Option<&Path> {
        self.variable(name)
            .map(Path::new)
            .filter(|path| path.is_absolute())
    }

    /// The folder that `variable` names, or else `default` in the home folder.
    pub fn relocatable(&self, variable: &str, default: &str) -> PathBuf {
        self.path_variable(variable)
            .map_or_else(|| self.home.join(default), Path::to_owned)
    }

    /// The folder of the user's policy.
    pub fn config_folder(&self) -> PathBuf {
        self.relocatable("XDG_CONFIG_HOME", ".config")
            .join("pinfold")
    }

    /// The folder of the copy of Pinfold that hooks start, if it was installed from a package.
    pub fn program_folder(&self) -> PathBuf {
        self.home.join(".local/share/pinfold/bin")
    }

    /// The folder of Pinfold's records.
    pub fn state_folder(&self) -> PathBuf {
        self.relocatable("XDG_STATE_HOME", ".local/state")
            .join("pinfold")
    }

    /// The host's folder that the session's commands have as `/tmp`.
    pub fn session_tmp(&self) -> Option<PathBuf> {
        match &self.session {
            #[cfg(target_os = "linux")]
            Some(id) if self.platform == Platform::HOST => {
                Some(crate::session_tmp(&self.state_folder(), id))
            }
            _ => None,
        }
    }

    /// Whether this is an agent's run in which nothing waits for a person or runs on the host.
    pub fn is_unattended(&self) -> bool {
        self.ring.as_ref().is_some_and(|ring| ring.is_unattended)
    }

    /// Whether this is the outer ring of a client whose commands run in inner ones.
    pub fn is_client_with_hook(&self) -> bool {
        self.ring
            .as_ref()
            .is_some_and(|ring| ring.is_outer && ring.has_hook)
    }

    /// The folder of the caches that preparation fills.
    pub fn cache_folder(&self) -> PathBuf {
        self.relocatable("XDG_CACHE_HOME", ".cache").join("pinfold")
    }

    /// `path` with a leading `~` replaced by the home folder.
    pub fn expand_home(&self, path: &Path) -> PathBuf {
        path.strip_prefix("~")
            .map_or_else(|_| path.to_owned(), |rest| self.home.join(rest))
    }

    /// `path` as a policy would write it: from `./` or `~/` where it can be.
    pub fn abbreviate(&self, path: &Path) -> PathBuf {
        let from = |base: &Path, mark: &str| {
            // Every path lies beneath `/`, so a project or a home there shortens nothing.
            base.parent()?;
            let rest = path.strip_prefix(base).ok()?;
            Some(
                Path::new(mark)
                    .components()
                    .chain(rest.components())
                    .collect(),
            )
        };
        from(&self.project, ".")
            .or_else(|| from(&self.home, "~"))
            .unwrap_or_else(|| path.to_owned())
    }
}

/// The variables are stored as a list of pairs, because the keys of a JSON object must be UTF-8.
mod as_pairs {
    use super::*;

    type Variables = Secret<BTreeMap<OsString, OsString>>;

    pub(super) fn serialize<S: serde::Serializer>(
        variables: &Variables,
        out: S,
    ) -> Result<S::Ok, S::Error> {
        out.collect_seq(variables.iter())
    }

    pub(super) fn deserialize<'de, D: serde::Deserializer<'de>>(
        input: D,
    ) -> Result<Variables, D::Error> {
        Ok(Secret(
            Vec::<(OsString, OsString)>::deserialize(input)?
                .into_iter()
                .collect(),
        ))
    }
}
