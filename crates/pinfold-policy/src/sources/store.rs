//! Replacing a stored file so that a reader sees the old text or the new, whatever fails.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::digest::hash_of;
use crate::error::PolicyError;
use crate::resolve::resolve;

/// A stored file that no other Pinfold process changes while this lives.
#[derive(Debug)]
pub struct PolicyFile {
    real: PathBuf,
    /// Its folder, which holds the lock, so that no lock file is left behind. Windows locks only
    /// files.
    folder: File,
}

/// Makes a folder, and those above it, for this user alone.
pub fn create_private_folder(folder: &Path) -> io::Result<()> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)
}

/// Options with which a new file is this user's alone.
pub fn private_file() -> fs::OpenOptions {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.truncate(false);
    options
}

fn failure(file: &Path, error: &io::Error) -> PolicyError {
    PolicyError::new(format_args!("cannot be written: {error}")).in_file(Some(file))
}

impl PolicyFile {
    /// Waits for the lock. A linked dotfile is changed at its target.
    pub fn lock(file: &Path) -> Result<Self, PolicyError> {
        let locked = || {
            let real = resolve(Path::new("/"), &std::path::absolute(file)?)?.real;
            let parent = real.parent().ok_or(io::ErrorKind::IsADirectory)?;
            create_private_folder(parent)?;
            let folder = if cfg!(windows) {
                let name = format!(
                    "pinfold-{}.lock",
                    hash_of(parent.as_os_str().as_encoded_bytes())
                );
                private_file()
                    .write(true)
                    .create(true)
                    .open(std::env::temp_dir().join(name))?
            } else {
                File::open(parent)?
            };
            folder.lock()?;
            Ok(Self { real, folder })
        };
        locked().map_err(|error| failure(file, &error))
    }

    /// Publishes `text`, with the permissions that the file had.
    pub fn replace(self, text: &str) -> Result<(), PolicyError> {
        let replaced = || {
            let mut new = tempfile::NamedTempFile::new_in(self.real.with_file_name(""))?;
            new.write_all(text.as_bytes())?;
            self.real.metadata().map_or(Ok(()), |old| {
                new.as_file().set_permissions(old.permissions())
            })?;
            new.as_file().sync_all()?;
            new.persist(&self.real)?;
            self.folder.sync_all()
        };
        replaced().map_err(|error| failure(&self.real, &error))
    }
}
