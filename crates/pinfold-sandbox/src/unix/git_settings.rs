//! The user's git settings, for sandboxes that cannot replace a file's content.

use std::fs;
use std::path::Path;

use pinfold_policy::git::Config;
use pinfold_policy::{Access, Policy, real_path};

/// Git fails on a settings file that it may not read. If there is one, this returns the readable
/// settings as one text.
pub(crate) fn git_settings(policy: &Policy) -> Option<String> {
    let files: Vec<_> = Config::user_files(&policy.context)
        .iter()
        .filter_map(|file| real_path(file).ok())
        .collect();
    let is_readable = |file: &Path| {
        policy
            .files
            .judge_real(Access::Read, file, None)
            .is_granted()
    };
    let text_of = |file: &Path| match policy.redacted_files.iter().find(|(path, _)| path == file) {
        Some((_, text)) => Some(text.clone()),
        None if is_readable(file) => fs::read_to_string(file).ok(),
        None => None,
    };
    if files.iter().all(|file| is_readable(file)) {
        return None;
    }
    Some(
        files
            .iter()
            .filter_map(|file| text_of(file))
            .collect::<Vec<_>>()
            .join("\n"),
    )
}
