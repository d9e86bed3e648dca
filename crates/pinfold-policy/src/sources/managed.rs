//! The system's folder of managed policies.

use std::fs;
use std::path::{Path, PathBuf};

use super::read::{is_present, read_layer};
use crate::error::PolicyError;
use crate::layer::Layer;
use crate::origin::Source;
use crate::platform::Platform;

/// The folder of the system's managed policies.
pub const MANAGED_FOLDER: &str = Platform::HOST.places().managed;

/// What editors and package managers leave beside a file.
const LEFTOVERS: &[&str] = &[
    "~",
    ".bak",
    ".orig",
    ".dpkg-old",
    ".dpkg-dist",
    ".dpkg-new",
    ".rpmnew",
    ".rpmsave",
];

/// The policies in `folder`. It is an error if anyone but root could change or remove one.
fn files_in(folder: &Path) -> Result<Vec<PathBuf>, PolicyError> {
    if !is_present(folder) {
        return Ok(Vec::new());
    }
    folder
        .ancestors()
        .take(2)
        .try_for_each(|folder| require_root(folder, true))?;
    let listed =
        fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut files: Vec<PathBuf> = listed.map_err(|error| unreadable(folder, &error))?;
    files.retain(|file| {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        !name.starts_with('.') && !LEFTOVERS.iter().any(|ending| name.ends_with(ending))
    });
    files.sort();
    files
        .iter()
        .try_for_each(|file| require_root(file, false))?;
    Ok(files)
}

fn require_root(path: &Path, is_folder: bool) -> Result<(), PolicyError> {
    let found = path
        .symlink_metadata()
        .map_err(|error| unreadable(path, &error))?;
    let fault = if found.is_symlink() {
        "it is a link"
    } else if !(if is_folder {
        found.is_dir()
    } else {
        found.is_file()
    }) {
        if is_folder {
            "it is not a folder"
        } else {
            "it is not a regular file"
        }
    } else if let Some(fault) = open_to_others(&found) {
        fault
    } else {
        return Ok(());
    };
    Err(PolicyError::new(format_args!(
        "managed policies must be root's alone, but {fault}"
    ))
    .in_file(Some(path)))
}

#[cfg(unix)]
fn open_to_others(found: &fs::Metadata) -> Option<&'static str> {
    use std::os::unix::fs::MetadataExt;
    if found.uid() != 0 {
        Some("root does not own it")
    } else if found.mode() & 0o022 != 0 {
        Some("its group or others can write to it")
    } else {
        None
    }
}

/// The folder lies where only administrators can write.
#[cfg(windows)]
fn open_to_others(_: &fs::Metadata) -> Option<&'static str> {
    None
}

fn unreadable(path: &Path, error: &std::io::Error) -> PolicyError {
    PolicyError::new(format_args!("cannot be read: {error}")).in_file(Some(path))
}

/// The system's managed sources, and the `extra` ones.
pub fn managed_layers(extra: &[PathBuf]) -> Result<Vec<Layer>, PolicyError> {
    let system = files_in(Path::new(MANAGED_FOLDER))?;
    system
        .iter()
        .chain(extra)
        .map(|file| read_layer(file, Source::Managed))
        .collect()
}
