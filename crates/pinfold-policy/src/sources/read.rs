//! Reading a policy file.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use crate::error::PolicyError;
use crate::formats::{Format, MAX_SIZE, NOT_UTF_8, TOO_LARGE};
use crate::layer::Layer;
use crate::origin::Source;

/// A dangling link or an unreadable folder counts as present, so that it is an error and not an
/// empty policy.
pub(super) fn is_present(file: &Path) -> bool {
    !file.symlink_metadata().is_err_and(|error| {
        matches!(
            error.kind(),
            io::ErrorKind::NotFound | io::ErrorKind::NotADirectory
        )
    })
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
    let read = File::open(file)
        .and_then(|opened| opened.take(MAX_SIZE as u64 + 1).read_to_end(&mut bytes));
    if read.map_err(|cause| error(&format_args!("cannot be read: {cause}")))? > MAX_SIZE {
        return Err(error(&TOO_LARGE));
    }
    String::from_utf8(bytes).map_err(|cause| {
        let line = cause.as_bytes()[..cause.utf8_error().valid_up_to()]
            .split(|&byte| byte == b'\n')
            .count();
        error(&NOT_UTF_8).at_line(Some(line))
    })
}

/// A policy file's text, if there is such a file.
pub fn read_if_present(file: &Path) -> Result<Option<String>, PolicyError> {
    is_present(file).then(|| read_text(file)).transpose()
}
