//! For `#[serde(with = "...")]`: stores a path as text, or as its bytes if it is not UTF-8.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Stored {
    Text(String),
    Bytes(OsString),
}

impl Stored {
    fn new(path: &Path) -> Self {
        path.as_os_str()
            .to_owned()
            .into_string()
            .map_or_else(Self::Bytes, Self::Text)
    }

    fn into_path(self) -> PathBuf {
        match self {
            Self::Text(text) => text.into(),
            Self::Bytes(bytes) => bytes.into(),
        }
    }
}

/// Writes one path.
pub fn serialize<S: Serializer>(path: &Path, out: S) -> Result<S::Ok, S::Error> {
    Stored::new(path).serialize(out)
}

/// Reads one path, as a `PathBuf` or an `Arc<Path>`.
pub fn deserialize<'de, D: Deserializer<'de>, P: From<PathBuf>>(input: D) -> Result<P, D::Error> {
    Ok(Stored::deserialize(input)?.into_path().into())
}

/// The same for an `Option<PathBuf>`.
pub mod option {
    use super::*;

    /// Writes the path, or null.
    pub fn serialize<S: Serializer>(path: &Option<PathBuf>, out: S) -> Result<S::Ok, S::Error> {
        path.as_deref().map(Stored::new).serialize(out)
    }

    /// Reads a path, or null.
    pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<Option<PathBuf>, D::Error> {
        Ok(Option::deserialize(input)?.map(Stored::into_path))
    }
}

/// The same for a `Vec<PathBuf>`.
pub mod list {
    use super::*;

    /// Writes the paths.
    pub fn serialize<S: Serializer>(paths: &[PathBuf], out: S) -> Result<S::Ok, S::Error> {
        out.collect_seq(paths.iter().map(|path| Stored::new(path)))
    }

    /// Reads the paths.
    pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<PathBuf>, D::Error> {
        Ok(Vec::deserialize(input)?
            .into_iter()
            .map(Stored::into_path)
            .collect())
    }
}
