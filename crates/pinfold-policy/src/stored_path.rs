//! A path in a stored record: as text, or as its bytes if it is not UTF-8.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

#[derive(Deserialize)]
#[serde(untagged)]
enum Stored {
    Text(PathBuf),
    Bytes(OsString),
}

pub(crate) fn serialize<S: Serializer>(path: &Path, out: S) -> Result<S::Ok, S::Error> {
    match path.to_str() {
        Some(text) => text.serialize(out),
        None => path.as_os_str().serialize(out),
    }
}

pub(crate) fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<PathBuf, D::Error> {
    Ok(match Stored::deserialize(input)? {
        Stored::Text(path) => path,
        Stored::Bytes(bytes) => bytes.into(),
    })
}
