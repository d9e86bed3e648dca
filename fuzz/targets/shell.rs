//! Any line is analysed, and never run. Nothing that follows a command hides it.
#![no_main]

use std::path::{Path, PathBuf};

use pinfold_shell::{Concern, Machine, analyse};

/// A machine on which every script holds the line itself.
struct Mirror<'a>(&'a str);

impl Machine for Mirror<'_> {
    fn home(&self) -> &Path {
        "/home/user".as_ref()
    }
    fn variable(&self, name: &str) -> Option<&str> {
        (name == "HOME").then_some("/home/user")
    }
    fn is_folder(&self, path: &Path) -> bool {
        path.extension().is_none()
    }
    fn is_scratch(&self, path: &Path) -> bool {
        path.starts_with("/tmp")
    }
    fn read(&self, _: &Path) -> Option<String> {
        Some(self.0.into())
    }
    fn checkout_top(&self, folder: &Path) -> Option<PathBuf> {
        Some(folder.into())
    }
    fn has_remote(&self, name: &str) -> bool {
        name == "origin"
    }
    fn is_origin(&self, _: &str) -> bool {
        true
    }
}

libfuzzer_sys::fuzz_target!(|line: &str| {
    let effects = analyse(
        &format!("marked-program\n{line}"),
        "/home/user/project".as_ref(),
        &Mirror(line),
    );
    let is_seen = effects
        .commands
        .first()
        .is_some_and(|command| command.literal == ["marked-program"]);
    let is_given_up = |concern| matches!(concern, Concern::Unparsed | Concern::TooComplex);
    assert!(
        is_seen
            || effects
                .findings
                .iter()
                .any(|finding| is_given_up(finding.concern))
    );
    assert!(effects.paths.iter().all(|usage| usage.path.is_absolute()));
});
