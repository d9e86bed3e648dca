//! This machine, as the analysis of a line may see it.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use pinfold_policy::{Access, MatchKind, Policy, SCRATCH, Target};
use pinfold_shell::{MAX_SCRIPT_SIZE, Machine, is_binary, is_credential};

/// Enough to tell a script from a compiled program, of which no more is read.
const FIRST_READ: u64 = 4096;

pub(super) struct Host<'a>(pub(super) &'a Policy);

/// The top of the checkout that holds a real path.
pub(super) fn checkout_top(real: &Path) -> Option<PathBuf> {
    real.ancestors()
        .find(|folder| folder.join(".git").exists())
        .map(Path::to_owned)
}

impl Machine for Host<'_> {
    fn home(&self) -> &Path {
        &self.0.context.home
    }

    /// What a confined command does not get must not show in a message either.
    fn variable(&self, name: &str) -> Option<&str> {
        match name {
            "TMPDIR" => Some(SCRATCH),
            _ if self.0.removes_variable(name.as_ref()) => None,
            _ => self.0.context.variable(name)?.to_str(),
        }
    }

    fn is_folder(&self, path: &Path) -> bool {
        path == Path::new(SCRATCH) || (path.is_dir() && !self.is_scratch(path))
    }

    fn is_scratch(&self, path: &Path) -> bool {
        is_scratch(path, self.0)
    }

    fn read(&self, path: &Path) -> Option<String> {
        let target = Target::resolve("/".as_ref(), path).ok()?;
        let matched = self.0.files.judge(Access::Read, &target).matched;
        let may_read = matched == MatchKind::Granted
            || (matched < MatchKind::Granted && !is_credential(target.real()));
        if !may_read || !target.real().is_file() {
            return None;
        }
        let (file, mut bytes) = (File::open(target.real()).ok()?, Vec::new());
        (&file).take(FIRST_READ).read_to_end(&mut bytes).ok()?;
        if !is_binary(&bytes) {
            file.take(MAX_SCRIPT_SIZE as u64)
                .read_to_end(&mut bytes)
                .ok()?;
        }
        Some(String::from_utf8_lossy(&bytes).into_owned())
    }

    fn checkout_top(&self, folder: &Path) -> Option<PathBuf> {
        checkout_top(folder)
    }

    fn package_scripts(&self, folder: &Path, names: &str) -> Vec<String> {
        let text = self.read(&folder.join("package.json")).unwrap_or_default();
        let package: serde_json::Value =
            serde_json::from_str(text.trim_start_matches('\u{feff}')).unwrap_or_default();
        names
            .split(' ')
            .filter_map(|name| Some(package["scripts"][name].as_str()?.into()))
            .collect()
    }

    fn repository(&self, folder: &Path) -> Option<pinfold_shell::Repository> {
        let repository = self.0.repository.as_ref()?;
        if checkout_top(target_of(folder, true)?.real())? != repository.top {
            return None;
        }
        Some(pinfold_shell::Repository {
            top: repository.top.clone(),
            hooks: repository.folders.as_ref()?.common.join("hooks"),
            hooks_path: repository.setting("core.hookspath"),
            submodules: repository.submodule_addresses(),
        })
    }

    fn is_origin(&self, name: &str) -> bool {
        self.0
            .repository
            .as_ref()
            .is_some_and(|repository| repository.is_origin(name))
    }

    fn has_remote(&self, name: &str) -> bool {
        self.0
            .repository
            .as_ref()
            .is_some_and(|repository| repository.has_remote(name))
    }
}

/// A tree of the host's that is partly shown in `/tmp` is no scratch space, and neither is the rest
/// of it.
pub(super) fn is_scratch(real: &Path, policy: &Policy) -> bool {
    let tree = |path: &'_ Path| {
        Some(
            path.strip_prefix(SCRATCH)
                .ok()?
                .iter()
                .next()
                .map(ToOwned::to_owned),
        )
    };
    let grants = policy
        .files
        .entries()
        .iter()
        .filter(|entry| entry.role.is_grant())
        // Claude Code has its agent write scratch files beside the output of its tasks.
        .filter(|entry| {
            entry.origin.text != pinfold_policy::AGENT_OUTPUT || real.starts_with(&entry.root)
        })
        .map(|entry| entry.root.as_path());
    let mut shown = grants
        .chain([policy.context.home.as_path(), &policy.context.project])
        .filter_map(tree);
    tree(real).is_some_and(|own| !shown.any(|other| other.is_none() || other == own))
}

/// Removing a link removes the link, unless a final slash leads through it.
pub(super) fn target_of(path: &Path, follows_last: bool) -> Option<Target> {
    let is_through = follows_last || path.as_os_str().as_encoded_bytes().ends_with(b"/");
    match (path.parent(), path.file_name()) {
        (Some(folder), Some(name)) if !is_through && path.is_symlink() => {
            let real = Target::resolve(folder, "".as_ref()).ok()?.real().join(name);
            Some(Target::new(pinfold_policy::Resolution {
                real,
                ..Default::default()
            }))
        }
        _ => Target::resolve("/".as_ref(), path).ok(),
    }
}
