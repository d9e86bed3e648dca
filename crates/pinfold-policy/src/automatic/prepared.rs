//! What later commands get of the caches that preparation fills.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::collector::Collector;
use crate::access::Rights;
use crate::context::HostContext;
use crate::digest::hash_of;
use crate::files::Role;
use crate::network::NetworkPolicy;
use crate::origin::{Origin, Source};
use crate::presets::Registries;
use crate::ruling::Ruling;

const VERSION: u32 = 1;

/// The caches that a tool goes on reading after the install: the cache's name, its registries and
/// its variables.
const READ_AFTER_INSTALL: &[(&str, &str, &str)] = &[
    ("cargo", "@cargo", "CARGO_HOME"),
    ("go", "@go", "GOMODCACHE"),
    (
        "pnpm",
        "@npm",
        "npm_config_store_dir pnpm_config_store_dir pnpm_config_cache_dir",
    ),
    ("yarn-modern", "@npm", "YARN_GLOBAL_FOLDER"),
    ("corepack", "", "COREPACK_HOME"),
];

/// The record that a managed cache holds all that a lockfile names.
#[derive(Serialize, Deserialize)]
pub struct PreparedCache {
    lockfile: PathBuf,
    modified: Option<SystemTime>,
}

impl PreparedCache {
    /// The folder of these records, in the state folder.
    pub const FOLDER: &str = "prepared";

    /// For the lockfile as it is now.
    pub fn of(lockfile: PathBuf) -> Self {
        Self {
            modified: lockfile.metadata().and_then(|about| about.modified()).ok(),
            lockfile,
        }
    }

    /// The record's name.
    pub fn name(project: &Path, cache: &str) -> String {
        format!(
            "{}.{cache}",
            hash_of(project.as_os_str().as_encoded_bytes())
        )
    }

    /// Whether the lockfile is unchanged since the record was written.
    fn is_current(record: &Path) -> Option<bool> {
        let stored: serde_json::Value = serde_json::from_slice(&fs::read(record).ok()?).ok()?;
        if stored["version"] != VERSION {
            return None;
        }
        let loan = Self::deserialize(&stored).ok()?;
        Some(loan.modified? == Self::of(loan.lockfile).modified?)
    }
}

impl Collector<'_> {
    /// Lets commands read the managed caches, and keeps all but preparation from writing them.
    /// Tells whether any exist.
    pub(crate) fn add_managed_caches(&mut self, grants: bool, protects: bool) -> bool {
        let folder = self.context.cache_folder();
        let exists = self.look_up(&folder).is_some_and(|(_, exists)| exists);
        if grants && exists {
            self.grant_tool(
                Rights::READ,
                &folder,
                &Origin::automatic(Source::DevTools, "prepared caches"),
            );
        }
        if protects {
            self.restrict(
                Role::Own,
                &folder,
                &Origin::automatic(Source::BuiltIn, "the caches of `pinfold prepare`"),
            );
        }
        exists
    }
}

/// Points tools at the managed caches. A command that may reach the registry keeps its own cache,
/// which it can add to.
pub(crate) fn use_prepared_caches(context: &HostContext, network: &mut NetworkPolicy) {
    let records = context.state_folder().join(PreparedCache::FOLDER);
    for (cache, registries, variables) in READ_AFTER_INSTALL {
        if PreparedCache::is_current(&records.join(PreparedCache::name(&context.project, cache)))
            == Some(true)
            && !network
                .judge_entry(registries, &Registries::find([*registries], context))
                .iter()
                .all(Ruling::is_granted)
        {
            let folder = context.cache_folder().join(cache);
            network.variables.extend(
                variables
                    .split(' ')
                    .map(|name| (name, folder.to_string_lossy().into())),
            );
        }
    }
}
