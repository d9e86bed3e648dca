//! A path that is ready to be judged.

use std::io;
use std::path::{Path, PathBuf};

use crate::git::Part;
use crate::platform::Platform;
use crate::resolve::{Resolution, lexical, resolve};

/// The kernel's limit on a path.
const MAX_PATH: usize = 4096;

/// A path with the facts about it gathered, so that judging it needs no I/O.
#[derive(Debug, Clone)]
pub struct Target {
    real: PathBuf,
    spellings: Vec<PathBuf>,
    git_part: Option<Part>,
}

impl Target {
    /// Resolves a tool's `path` against the absolute folder `cwd`.
    pub fn resolve(cwd: &Path, path: &Path) -> io::Result<Self> {
        let text = path.as_os_str().as_encoded_bytes();
        if text.len() > MAX_PATH {
            return Err(io::Error::other(format!(
                "the path is longer than {MAX_PATH} bytes"
            )));
        }
        if text.contains(&0) {
            return Err(io::Error::other("the path holds a NUL character"));
        }
        let path = &*Platform::HOST.plain_path(cwd, path)?;
        let mut resolution = resolve(Path::new(""), &cwd.join(path))?;
        let as_written = lexical(cwd, path);
        if as_written != resolution.real {
            resolution.spellings.push(as_written);
        }
        Ok(Self::new(resolution))
    }

    /// A path that the caller has resolved.
    pub fn new(
        Resolution {
            real, spellings, ..
        }: Resolution,
    ) -> Self {
        Self {
            git_part: Part::at(&real),
            real,
            spellings,
        }
    }

    /// Where the kernel would end up.
    pub fn real(&self) -> &Path {
        &self.real
    }

    /// The other names that it was reached by.
    pub fn spellings(&self) -> &[PathBuf] {
        &self.spellings
    }

    /// What it is to git, if it can run code or redirect.
    pub fn git_part(&self) -> Option<Part> {
        self.git_part
    }
}
