//! The files of a repository that run code or redirect git, recognised where they stand.
//!
//! Git takes any folder with `HEAD`, `refs` and `objects` for a repository, whatever its name. So
//! does this.

use std::ffi::OsStr;
use std::path::Path;

use crate::platform::{Platform, fold};

/// What a path is to the repository that it lies in.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Part {
    /// `config`, `config.worktree`, or `config.checked`, through which the sandbox replaces either.
    Settings,
    /// The `hooks` folder, or anything in it but the samples.
    Hook,
    /// Something that tells git where else to look: `.git` itself, `commondir`, `gitdir` or
    /// `alternates`.
    Pointer,
}

impl Part {
    /// Which part of a repository this real path is. The disk is read only if a name along the path
    /// is one of git's.
    pub fn at(real: &Path) -> Option<Self> {
        Self::on(Platform::HOST, real)
    }

    /// As [`at`](Self::at), by the spelling rules of a platform.
    pub fn on(platform: Platform, real: &Path) -> Option<Self> {
        match Self::as_spelled(real) {
            None if platform.folds_names() => {
                Self::as_spelled(fold(&platform.slashed(&real.to_string_lossy())).as_ref())
            }
            part => part,
        }
    }

    fn as_spelled(real: &Path) -> Option<Self> {
        let in_git_folder = |path: &Path| path.parent().is_some_and(is_git_folder);
        let mut names = real
            .as_os_str()
            .as_encoded_bytes()
            .rsplit(|&byte| byte == b'/');
        match names.clone().next()? {
            b".git" => return Some(Self::Pointer),
            b"config" | b"config.worktree" | b"config.checked" if in_git_folder(real) => {
                return Some(Self::Settings);
            }
            b"commondir" | b"gitdir" if in_git_folder(real) || has(real.parent()?, "HEAD") => {
                return Some(Self::Pointer);
            }
            b"alternates" if real.ends_with("objects/info/alternates") => {
                return Some(Self::Pointer);
            }
            _ => {}
        }
        if !names.any(|name| name == b"hooks") || is_sample_hook(real) {
            return None;
        }
        real.ancestors()
            .any(|path| path.file_name() == Some(OsStr::new("hooks")) && in_git_folder(path))
            .then_some(Self::Hook)
    }
}

/// Whether this is one of the samples that `git init` copies, which git never runs.
pub fn is_sample_hook(path: &Path) -> bool {
    path.extension() == Some(OsStr::new("sample"))
}

fn has(folder: &Path, name: &str) -> bool {
    folder.join(name).symlink_metadata().is_ok()
}

pub(super) fn is_git_folder(folder: &Path) -> bool {
    folder.ends_with(".git")
        || folder
            .parent()
            .is_some_and(|above| above.ends_with(".git/worktrees"))
        || (has(folder, "HEAD") && (has(folder, "objects") || has(folder, "commondir")))
}

/// Whether creating `real` would turn the ordinary folder that it lies in into a git folder, so
/// that the settings and hooks already there come to count.
pub fn completes_git_folder(real: &Path) -> bool {
    let (Some(folder), Some(name)) = (real.parent(), real.file_name()) else {
        return false;
    };
    let completes = match name.as_encoded_bytes() {
        b"HEAD" => !has(folder, "HEAD") && (has(folder, "objects") || has(folder, "commondir")),
        b"objects" => !has(folder, "objects") && has(folder, "HEAD"),
        _ => false,
    };
    completes && !is_git_folder(folder)
}

/// Whether this lies where a repository keeps the git folders of its submodules.
pub fn is_submodule_folder(real: &Path) -> bool {
    real.ancestors()
        .skip(1)
        .any(|path| path.ends_with("modules") && path.parent().is_some_and(is_git_folder))
}

/// Whether git looks beneath this folder for settings, hooks or pointers. A link or a ready-made
/// folder put here would bring its own.
pub fn holds_git_metadata(real: &Path) -> bool {
    let under_git_folder =
        |path: &Path, name: &str| path.ends_with(name) && path.parent().is_some_and(is_git_folder);
    real.ancestors()
        .any(|path| under_git_folder(path, "modules"))
        || real
            .ancestors()
            .take(2)
            .any(|path| under_git_folder(path, "worktrees"))
        || under_git_folder(real, "objects")
        || real.ends_with("info")
            && real
                .parent()
                .is_some_and(|above| under_git_folder(above, "objects"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_part_is_known_in_any_case_where_the_system_ignores_case() {
        let part = |platform, path: &str| Part::on(platform, path.as_ref());
        assert_eq!(
            part(Platform::Windows, r"C:\work\.GIT\Hooks\pre-commit"),
            Some(Part::Hook)
        );
        assert_eq!(
            part(Platform::Windows, r"C:\work\.Git"),
            Some(Part::Pointer)
        );
        assert_eq!(
            part(Platform::MacOs, "/work/.git/CONFIG"),
            Some(Part::Settings)
        );
        assert_eq!(part(Platform::Linux, "/work/.git/CONFIG"), None);
    }
}
