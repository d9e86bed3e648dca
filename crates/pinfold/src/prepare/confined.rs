//! Runs one command of a preparation or a preflight in the sandbox.

use std::path::{Path, PathBuf};
use std::time::Duration;

use pinfold_engine::text::{Excerpt, command_line};
use pinfold_policy::sources::create_private_folder;
use pinfold_policy::{HostContext, StepRestrictions};
use pinfold_sandbox::ScratchDir;

use super::error::{PrepareError, Result};
use super::managers::{CHECK_VARIABLES, Manager, OFFLINE_VARIABLES, VARIABLES};
use crate::progress::{Observer, Watch};
use crate::{Engine, Outcome, Stop};

const CHECK_LIMIT: Duration = Duration::from_secs(120);
const KEPT_OUTPUT: usize = 64 << 10;

/// Runs the steps and checks of one project.
pub(super) struct Runner<'a> {
    pub(super) engine: &'a Engine,
    pub(super) root: &'a Path,
    pub(super) managers: Vec<&'static Manager>,
    pub(super) observer: &'a dyn Observer,
}

impl Runner<'_> {
    pub(super) fn context(&self) -> &HostContext {
        self.engine.context()
    }

    /// Runs a command with no network and nothing but scratch to write. Returns whether it
    /// succeeded, and its output.
    pub(super) fn probe(&self, words: Vec<String>) -> Result<(bool, String)> {
        let restrictions = StepRestrictions {
            is_offline: true,
            ..StepRestrictions::default()
        };
        let (outcome, output) = self.run(&words, restrictions, CHECK_VARIABLES, CHECK_LIMIT)?;
        match outcome.stopped() {
            Some(Stop::TimedOut) => Ok((
                false,
                format!("It took more than {} seconds.", CHECK_LIMIT.as_secs()),
            )),
            Some(_) => Err(PrepareError::Cancelled),
            None => Ok((outcome.status() == 0, output.trim().into())),
        }
    }

    /// Makes a managed cache, and returns its real path.
    pub(super) fn open_cache(&self, name: &str) -> Result<PathBuf> {
        let top = self.context().cache_folder();
        let cache = top.join(name);
        if let Some(link) = [&top, &cache]
            .into_iter()
            .find(|folder| folder.is_symlink())
        {
            return Err(PrepareError::CacheIsLink(link.clone()));
        }
        create_private_folder(&cache).map_err(|source| PrepareError::CreateCache {
            path: cache.clone(),
            source,
        })?;
        // Cargo keeps its settings with its cache. The link is followed only as far as the policy
        // lets it be.
        #[cfg(unix)]
        if name == "cargo" {
            let own = self
                .context()
                .relocatable("CARGO_HOME", ".cargo")
                .join("config.toml");
            let _ = std::fs::remove_file(cache.join("config.toml"));
            if own.is_file() {
                std::os::unix::fs::symlink(own, cache.join("config.toml"))?;
            }
        }
        Ok(cache.canonicalize()?)
    }

    pub(super) fn run(
        &self,
        words: &[String],
        mut restrictions: StepRestrictions,
        variables: &str,
        limit: Duration,
    ) -> Result<(Outcome, String)> {
        let scratch = ScratchDir::new()?;
        let (caches, is_offline) = (self.context().cache_folder(), restrictions.is_offline);
        let of_managers = self.managers.iter().flat_map(|manager| {
            [
                manager.variables,
                if is_offline {
                    manager.offline_variables
                } else {
                    ""
                },
            ]
            .map(|list| (list, manager.name))
        });
        let shared = [
            VARIABLES,
            if is_offline { OFFLINE_VARIABLES } else { "" },
            variables,
        ]
        .map(|list| (list, ""));
        for (list, cache) in of_managers.chain(shared) {
            let places = [
                ("{cache}", &caches.join(cache)),
                ("{caches}", &caches),
                ("{scratch}", &scratch.path().to_owned()),
            ];
            for (name, value) in list
                .split_whitespace()
                .filter_map(|each| each.split_once('='))
            {
                let expanded = places.iter().find_map(|(mark, path)| {
                    Some(format!("{}{}", path.display(), value.strip_prefix(mark)?))
                });
                restrictions
                    .variables
                    .extend([(name.into(), expanded.unwrap_or(value.into()))]);
            }
        }
        restrictions.root = self.root.into();
        restrictions.writable.push(scratch.path().into());
        let is_step = restrictions.writes_root;
        let mut command = self
            .engine
            .policy()
            .command(&words[0])
            .args(&words[1..])
            .current_dir(self.root);
        // A check is expected to be refused things, so only a step's blocks are recorded and
        // explained.
        if is_step {
            command = command.recorded_as(command_line(words));
        }
        let child = command
            .restricted(restrictions, scratch.path())
            .timeout(limit)
            .spawn_merged()?;
        let (watch, mut output) = (
            Watch {
                observer: self.observer,
                is_shown: is_step,
                cancel_mark: None,
            },
            Excerpt::new(KEPT_OUTPUT),
        );
        let outcome = watch.follow(child, &mut |bytes| output.push(bytes))?;
        Ok((outcome, output.text()))
    }
}
