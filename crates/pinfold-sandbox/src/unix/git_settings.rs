//! The person's git settings, where a sandbox cannot show a text in place of a file.

use std::fs;
use std::path::Path;

use pinfold_policy::git::Config;
use pinfold_policy::{Access, Policy, real_path};

/// Git gives up on settings that it may not read, and no other file can be shown in their place. So if there are
/// such, it gets one file with what it may have.
pub(crate) fn git_settings(policy: &Policy) -> Option<String> {
    let files: Vec<_> = Config::user_files(&policy.context).iter().filter_map(|file| real_path(file).ok()).collect();
    let is_readable = |file: &Path| policy.files.judge_real(Access::Read, file, None).is_granted();
    let text_of = |file: &Path| match policy.stand_ins.iter().find(|(path, _)| path == file) {
        Some((_, text)) => Some(text.clone()),
        None => fs::read_to_string(file).ok().filter(|_| is_readable(file)),
    };
    (!files.iter().all(|file| is_readable(file)))
        .then(|| files.iter().filter_map(|file| text_of(file)).collect::<Vec<_>>().join("\n"))
}
