//! Where the kernel would end up for a path: links followed, missing tails and dangling links
//! included.

use std::borrow::Cow;
use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use crate::platform::Platform;

/// The kernel's own limit.
const MAX_LINKS: usize = 40;

/// A path with its links and `..` followed.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Resolution {
    /// Absolute, with no link, `.` or `..` in it.
    pub real: PathBuf,
    /// The links passed, each by its own real location.
    pub links: Vec<PathBuf>,
    /// What the path was called at each of those links: the link's location with the rest of the
    /// path.
    pub spellings: Vec<PathBuf>,
}

/// Resolves `path` against the real folder `base`. Only a loop of links is an error.
pub fn resolve(base: &Path, path: &Path) -> io::Result<Resolution> {
    resolve_with(base, path, |step, _| fs::read_link(step).ok())
        .ok_or_else(|| io::Error::other("too many levels of symbolic links"))
}

/// As [`resolve`], in a view of the caller's: `link_at` is given each step and whether it is the
/// last, and returns what to follow there. `None` is a loop of links.
pub fn resolve_with(
    base: &Path,
    path: &Path,
    mut link_at: impl FnMut(&Path, bool) -> Option<PathBuf>,
) -> Option<Resolution> {
    let mut real = PathBuf::with_capacity(base.as_os_str().len() + path.as_os_str().len() + 1);
    real.as_mut_os_string().push(base);
    let mut found = Resolution {
        real,
        ..Resolution::default()
    };
    let mut pending = Cow::Borrowed(path);
    'restart: while found.links.len() <= MAX_LINKS {
        let mut steps = pending.components();
        while let Some(step) = steps.next() {
            advance(&mut found.real, step);
            let rest = steps.as_path();
            if let Component::Normal(_) = step
                && let Some(target) = link_at(&found.real, rest.as_os_str().is_empty())
            {
                found.spellings.push(lexical(&found.real, rest));
                found.links.push(found.real.clone());
                found.real.pop();
                pending = Cow::Owned(target.components().chain(steps).collect());
                continue 'restart;
            }
        }
        return Some(Resolution {
            real: Platform::HOST.on_disk(found.real),
            ..found
        });
    }
    None
}

/// `Path::starts_with` for real paths, at a fraction of its cost.
pub fn is_within(path: &Path, folder: &Path) -> bool {
    let (path, folder) = (
        path.as_os_str().as_encoded_bytes(),
        folder.as_os_str().as_encoded_bytes(),
    );
    let separates = |byte: Option<&u8>| byte.is_none_or(|&byte| Platform::HOST.is_separator(byte));
    path.strip_prefix(folder).is_some_and(|rest| {
        separates(rest.first()) || (!folder.is_empty() && separates(folder.last()))
    })
}

/// Likewise for `Path::strip_prefix`. `None` also for a path that is not Unicode.
pub(crate) fn beneath<'a>(path: &'a Path, folder: &Path) -> Option<&'a Path> {
    if !is_within(path, folder) {
        return None;
    }
    let rest = path.to_str()?.get(folder.as_os_str().len()..)?;
    Some(rest.trim_start_matches(std::path::is_separator).as_ref())
}

/// `path` against `base`, with `.` and `..` removed as text.
pub fn lexical(base: &Path, path: &Path) -> PathBuf {
    let mut joined = base.to_owned();
    path.components()
        .for_each(|step| advance(&mut joined, step));
    joined
}

fn advance(path: &mut PathBuf, step: Component<'_>) {
    match step {
        Component::CurDir => {}
        Component::ParentDir => drop(path.pop()),
        step => path.push(step),
    }
}

#[cfg(all(test, unix))]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn dot_dot_leaves_a_link_at_its_target_and_missing_tails_are_kept() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        fs::create_dir_all(root.join("far/away")).unwrap();
        symlink("far/away", root.join("link")).unwrap();
        symlink("link/new/file", root.join("dangling")).unwrap();
        let real = |path: &str| resolve(&root, Path::new(path)).unwrap().real;
        assert_eq!(real("link/../x"), root.join("far/x"));
        assert_eq!(real("dangling"), root.join("far/away/new/file"));
        assert_eq!(real("missing/../link/a/b"), root.join("far/away/a/b"));
        assert_eq!(real(real("dangling").to_str().unwrap()), real("dangling"));
    }

    #[test]
    fn a_loop_of_links_is_an_error() {
        let folder = tempfile::tempdir().unwrap();
        symlink("loop", folder.path().join("loop")).unwrap();
        assert!(resolve(folder.path(), Path::new("loop/x")).is_err());
    }
}
