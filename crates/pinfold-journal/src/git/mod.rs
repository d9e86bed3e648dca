//! What the journal has to know of git.

mod ignored;
mod index;

use std::path::{Path, PathBuf};

use sha1::Digest;

pub(crate) use self::ignored::IgnoreFiles;
pub use self::index::{Index, IndexEntry};
use crate::disk;

/// Room for some two million tracked files.
pub const MAX_INDEX: u64 = 256 << 20;

/// Whether a folder's name is that of a git folder, bare or not.
pub(crate) fn is_git_folder(path: &Path) -> bool {
    path.as_os_str().as_encoded_bytes().ends_with(b".git")
}

/// Whether this is a git folder, or lies in one.
pub(crate) fn is_internal(path: &Path) -> bool {
    path.iter().any(|name| name == ".git")
}

pub(crate) fn is_index(path: &Path) -> bool {
    path.ends_with("index") && is_internal(path)
}

/// For an object, a pack or one of their folders: the git folder that they belong to.
pub(crate) fn store_of_object(path: &Path) -> Option<&Path> {
    let holds_objects = |folder: &&Path| {
        let name = folder.file_name().unwrap_or_default().as_encoded_bytes();
        (name == b"pack" || (name.len() == 2 && name.iter().all(u8::is_ascii_hexdigit)))
            && folder
                .parent()
                .is_some_and(|above| above.ends_with("objects"))
    };
    let objects = path.ancestors().take(3).find(holds_objects)?;
    objects.ancestors().find(|folder| is_git_folder(folder))
}

/// The SHA-1 name that git gives a file with this content.
pub(crate) fn blob_name(content: &[u8]) -> [u8; 20] {
    let header = format!("blob {}\0", content.len());
    sha1::Sha1::new()
        .chain_update(header)
        .chain_update(content)
        .finalize()
        .into()
}

/// The content of a regular file, unless that is larger than `limit`.
pub(crate) fn read_regular(path: &Path, limit: u64) -> Option<Vec<u8>> {
    let mut file = disk::open_to_read(path).ok()?;
    let found = file
        .metadata()
        .ok()
        .filter(|found| found.is_file() && found.len() <= limit)?;
    let mut content = Vec::with_capacity(found.len() as usize);
    std::io::copy(&mut std::io::Read::take(&mut file, limit), &mut content).ok()?;
    Some(content)
}

/// A repository's working tree.
#[derive(Debug, Clone)]
pub struct Checkout {
    /// Its top folder.
    pub top: PathBuf,
    /// The git folder that holds its index.
    pub own: PathBuf,
    /// The git folder that holds its objects.
    pub common: PathBuf,
}
