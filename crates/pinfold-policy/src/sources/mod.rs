//! Where policies come from: managed files, the user's file and the project's.

mod managed;
mod project;
mod store;

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use self::project::{project_layers, revoke, trust};
pub use self::store::{PolicyFile, create_private_folder, private_file};
use crate::context::HostContext;
use crate::error::PolicyError;
use crate::formats::{Format, MAX_SIZE, NOT_UTF_8, TOO_LARGE};
use crate::layer::{Layer, Source};

/// The folder of the system's managed policies.
pub const MANAGED_FOLDER: &str = crate::Platform::HOST.places().managed;
/// The name of a project's policy.
pub const PROJECT_FILE: &str = ".pinfold.toml";

/// The user's policy file, whether or not it exists.
pub fn user_file(context: &HostContext) -> PathBuf {
    context.config_folder().join("policy.toml")
}

/// The system's managed sources, and the `extra` ones.
pub fn managed_layers(extra: &[PathBuf]) -> Result<Vec<Layer>, PolicyError> {
    let system = managed::files_in(Path::new(MANAGED_FOLDER))?;
    system.iter().chain(extra).map(|file| read_layer(file, Source::Managed)).collect()
}

/// The user's source: the file `named`, or else the usual one if it exists.
pub fn user_layer(named: Option<&Path>, context: &HostContext) -> Result<Option<Layer>, PolicyError> {
    let usual = user_file(context);
    let file = named.or_else(|| is_present(&usual).then_some(usual.as_path()));
    file.map(|file| read_layer(file, Source::User)).transpose()
}

/// A dangling link or an unreadable folder counts as present, so that it is an error and not an empty policy.
fn is_present(file: &Path) -> bool {
    !file
        .symlink_metadata()
        .is_err_and(|error| matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory))
}

/// Reads and parses a file, in the format that its name stands for.
pub fn read_layer(file: &Path, source: fn(Arc<Path>) -> Source) -> Result<Layer, PolicyError> {
    let absolute = std::path::absolute(file).unwrap_or_else(|_| file.to_owned());
    Format::of(file).parse(&read_text(file)?, source(absolute.into()))
}

/// A policy file's text.
pub fn read_text(file: &Path) -> Result<String, PolicyError> {
    let error = |cause: &dyn std::fmt::Display| PolicyError::new(cause).in_file(Some(file));
    let mut bytes = Vec::with_capacity(4096);
    let read = File::open(file).and_then(|opened| opened.take(MAX_SIZE as u64 + 1).read_to_end(&mut bytes));
    if read.map_err(|cause| error(&format_args!("cannot be read: {cause}")))? > MAX_SIZE {
        return Err(error(&TOO_LARGE));
    }
    String::from_utf8(bytes).map_err(|cause| {
        let line = cause.as_bytes()[..cause.utf8_error().valid_up_to()].split(|&byte| byte == b'\n').count();
        error(&NOT_UTF_8).at_line(Some(line))
    })
}

/// A policy file's text, if there is such a file.
pub fn read_if_present(file: &Path) -> Result<Option<String>, PolicyError> {
    is_present(file).then(|| read_text(file)).transpose()
}
