//! Comparing whole trees, and reading the journal as a user does.

use std::collections::BTreeMap;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::fixture::Fixture;

/// Each path with its kind, mode and content.
pub(crate) type Tree = BTreeMap<PathBuf, String>;

pub(crate) fn tree(root: &Path) -> Tree {
    let (mut all, mut folders) = (Tree::new(), vec![root.to_owned()]);
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(folder).into_iter().flatten() {
            let path = entry.unwrap().path();
            let Ok(found) = path.symlink_metadata() else {
                continue;
            };
            let mut content = DefaultHasher::new();
            if found.is_dir() {
                folders.push(path.clone());
            } else if found.is_file() {
                fs::read(&path).ok().hash(&mut content);
            }
            let text = format!(
                "{:o} {:?} {:x}",
                found.mode(),
                fs::read_link(&path).ok(),
                content.finish()
            );
            all.insert(path.strip_prefix(root).unwrap().into(), text);
        }
    }
    all
}

#[track_caller]
pub(crate) fn assert_same(expected: &Tree, found: &Tree, when: &str) {
    let paths = expected
        .keys()
        .chain(found.keys().filter(|path| !expected.contains_key(*path)));
    let differing = paths.filter(|path| expected.get(*path) != found.get(*path));
    let lines: Vec<String> = differing
        .take(10)
        .map(|path| {
            format!(
                "{path:?}: {:?}, not {:?}",
                found.get(path),
                expected.get(path)
            )
        })
        .collect();
    assert!(lines.is_empty(), "{when}:\n{}", lines.join("\n"));
}

impl Fixture {
    pub(crate) fn tree(&self) -> Tree {
        tree(&self.project)
    }

    #[track_caller]
    pub(crate) fn steps(&self) -> Vec<Value> {
        let lines = self.pinfold(&["changes", "--json"]).ok();
        lines
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }

    /// The last step's changes, such as `modified .env` or `deleted big (not kept)`.
    #[track_caller]
    pub(crate) fn last_changes(&self) -> Vec<String> {
        self.changes_of(&self.steps().pop().unwrap())
    }

    pub(crate) fn changes_of(&self, step: &Value) -> Vec<String> {
        let name = |path: &Value| {
            path.as_str()
                .unwrap_or_default()
                .replace(&format!("{}/", self.project.display()), "")
        };
        let line = |change: &Value| {
            let from = if change["from"].is_null() {
                String::new()
            } else {
                format!(" from {}", name(&change["from"]))
            };
            let kept = if change["kept"] == true {
                ""
            } else {
                " (not kept)"
            };
            format!(
                "{} {}{from}{kept}",
                change["change"].as_str().unwrap(),
                name(&change["path"])
            )
        };
        step["changes"]
            .as_array()
            .unwrap()
            .iter()
            .map(line)
            .collect()
    }

    /// The bytes that the journal takes.
    pub(crate) fn journal_size(&self) -> u64 {
        let journal = self.home.join(".local/state/pinfold/journal");
        let files = tree(&journal)
            .into_keys()
            .map(|path| journal.join(path).metadata().unwrap());
        files
            .filter(fs::Metadata::is_file)
            .map(|file| file.len())
            .sum()
    }
}
