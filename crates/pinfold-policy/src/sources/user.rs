//! The user's policy file.

use std::path::{Path, PathBuf};

use super::read::{is_present, read_layer};
use crate::context::HostContext;
use crate::error::PolicyError;
use crate::layer::Layer;
use crate::origin::Source;

/// The user's policy file, whether or not it exists.
pub fn user_file(context: &HostContext) -> PathBuf {
    context.config_folder().join("policy.toml")
}

/// The user's source: the file `named`, or else the usual one if it exists.
pub fn user_layer(
    named: Option<&Path>,
    context: &HostContext,
) -> Result<Option<Layer>, PolicyError> {
    let usual = user_file(context);
    let file = named.or_else(|| is_present(&usual).then_some(usual.as_path()));
    file.map(|file| read_layer(file, Source::User)).transpose()
}
