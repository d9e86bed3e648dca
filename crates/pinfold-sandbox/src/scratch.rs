//! Private folders among the host's temporary files.

use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::{fs, io};

use pinfold_policy::{SCRATCH, real_path};

/// A new folder that only its owner can use. It is removed, with all that is in it, when this is
/// dropped.
#[derive(Debug)]
pub struct ScratchDir(PathBuf);

impl ScratchDir {
    /// Creates the folder.
    pub fn new() -> io::Result<Self> {
        let path = unused_path();
        create(&path)?;
        Ok(Self(path))
    }

    /// Its real path.
    pub fn path(&self) -> &Path {
        &self.0
    }
}

impl Drop for ScratchDir {
    fn drop(&mut self) {
        remove(&self.0);
    }
}

/// A path for a scratch folder that nobody can guess, for when another process is to create and
/// remove it.
pub(crate) fn unused_path() -> PathBuf {
    let parent = parent();
    #[cfg(target_os = "linux")]
    let parent = pinfold_policy::scratch_parent(&parent);
    parent.join(format!(
        "pinfold-{:016x}",
        RandomState::new().hash_one(std::process::id())
    ))
}

fn parent() -> PathBuf {
    // On macOS the user's own temporary folder has too long a path for a socket beneath it.
    if !cfg!(target_os = "macos")
        && let Ok(folder) = real_path(&std::env::temp_dir())
        && folder.is_dir()
        // Inside a repository, `git add` would pick the scratch folder up.
        && !(cfg!(unix) && folder.ancestors().any(|above| above.join(".git").exists()))
    {
        return folder;
    }
    real_path(SCRATCH.as_ref()).unwrap_or_else(|_| SCRATCH.into())
}

/// Fails if the name is taken.
pub(crate) fn create(path: &Path) -> io::Result<()> {
    let builder = &mut fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(builder, 0o700);
    builder.create(path)
}

/// Removes a folder with all in it. Call this only once no confined process is left, since one
/// could swap a link in.
pub fn remove(path: &Path) {
    match fs::remove_dir(path) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => {}
        _ => return,
    }
    if fs::remove_dir_all(path).is_err() {
        #[cfg(unix)]
        make_writable(path);
        let _ = fs::remove_dir_all(path);
    }
}

/// Go, for one, leaves folders that their owner may not write to.
#[cfg(unix)]
fn make_writable(top: &Path) {
    let mut pending = vec![top.to_owned()];
    while let Some(folder) = pending.pop() {
        if folder.symlink_metadata().is_ok_and(|found| found.is_dir()) {
            let _ =
                fs::set_permissions(&folder, std::os::unix::fs::PermissionsExt::from_mode(0o700));
            pending.extend(
                fs::read_dir(folder)
                    .into_iter()
                    .flatten()
                    .flatten()
                    .map(|entry| entry.path()),
            );
        }
    }
}
