//! Where the code of a server or a client lies, which it has to be able to read.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use pinfold_policy::{Access, MatchKind, Policy};

/// The program and the script that these words start with, or the packages that those are among.
/// Only what no grant or rule covers is returned.
pub(crate) fn code_of(words: &[OsString], policy: &Policy) -> Vec<PathBuf> {
    let folders = policy
        .context
        .variable("PATH")
        .into_iter()
        .flat_map(std::env::split_paths);
    let program = folders
        .map(|folder| folder.join(&words[0]))
        .find(|path| path.is_file());
    let named = program
        .into_iter()
        .chain(words.iter().take(2).map(PathBuf::from));
    let files = named
        .filter(|path| path.is_absolute() && path.is_file())
        .filter_map(|file| file.canonicalize().ok());
    let holds_packages = |folder: &&Path| {
        folder.ends_with("node_modules")
            || (folder.join("pyvenv.cfg").is_file() && !policy.context.home.starts_with(folder))
    };
    let code = files.map(|file| {
        file.ancestors()
            .filter(holds_packages)
            .last()
            .unwrap_or(&file)
            .to_owned()
    });
    code.filter(|path| {
        policy.files.judge_real(Access::Read, path, None).matched == MatchKind::Uncovered
    })
    .collect()
}
