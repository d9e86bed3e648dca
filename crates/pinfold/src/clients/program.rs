//! Which binary an installed hook starts.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use pinfold_policy::HostContext;

use super::ClientError;

/// Where the hooks of all users find a binary that was not in a place of root's.
const MANAGED_COPY: &str = "/usr/local/libexec/pinfold/pinfold";

/// This binary, and the path by which a hook is to start it.
pub(crate) struct Program {
    own: PathBuf,
    pub(crate) path: PathBuf,
}

/// pip, uv and npm remove a binary with its environment, its cache or its version.
fn is_in_package(binary: &Path) -> bool {
    let mut folders = binary.ancestors();
    folders
        .clone()
        .nth(2)
        .is_some_and(|folder| folder.join("pyvenv.cfg").is_file())
        || folders.any(|folder| folder.ends_with("node_modules"))
}

/// Whether all users can reach and read it, and only root can change it.
pub(crate) fn is_roots(file: &Path) -> bool {
    #[cfg(unix)]
    return file.ancestors().all(|path| {
        use std::os::unix::fs::MetadataExt;
        path.metadata().is_ok_and(|found| {
            found.uid() == 0 && found.mode() & 0o022 == 0 && found.mode() & 0o005 != 0
        })
    });
    #[cfg(not(unix))]
    file.as_os_str().is_empty()
}

/// Makes a folder, and those above it, for all users to read.
pub(crate) fn create_public_folder(folder: &Path) -> io::Result<()> {
    let missing: Vec<&Path> = folder
        .ancestors()
        .take_while(|folder| !folder.exists())
        .collect();
    fs::create_dir_all(folder)?;
    missing
        .into_iter()
        .try_for_each(|folder| set_mode(folder, 0o755))
}

pub(crate) fn set_mode(_path: &Path, _mode: u32) -> io::Result<()> {
    #[cfg(unix)]
    fs::set_permissions(_path, std::os::unix::fs::PermissionsExt::from_mode(_mode))?;
    Ok(())
}

impl Program {
    pub(crate) fn of(context: &HostContext, is_managed: bool) -> Result<Self, ClientError> {
        let own = context.binary.clone().ok_or(ClientError::UnknownBinary)?;
        let path = match (is_managed, is_in_package(&own)) {
            (true, is_in_package) if is_in_package || !is_roots(&own) => MANAGED_COPY.into(),
            (false, true) => context
                .program_folder()
                .join(format!("pinfold{}", std::env::consts::EXE_SUFFIX)),
            _ => own.clone(),
        };
        Ok(Self { own, path })
    }

    /// Whether the path leads to another version, or to nothing.
    pub(crate) fn is_stale(&self) -> bool {
        self.path != self.own && fs::read(&self.path).ok() != fs::read(&self.own).ok()
    }

    /// A hook that starts meanwhile gets the old binary or the new one.
    pub(crate) fn refresh(&self) -> io::Result<()> {
        let draft = self.path.with_extension(std::process::id().to_string());
        create_public_folder(&self.path.with_file_name(""))?;
        fs::copy(&self.own, &draft)?;
        set_mode(&draft, 0o755)?;
        fs::rename(draft, &self.path)
    }
}
