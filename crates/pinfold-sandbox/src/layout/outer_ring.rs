//! The layout of a client's own process. An approval has to open a path to it while it runs, and
//! clients look at a path before they ask. So it sees the host's names, as a command does without
//! namespaces, and Landlock and the gate keep the content closed.

use std::fs;
use std::path::{Path, PathBuf};

use pinfold_policy::{Policy, RUNTIME_BASE, SCRATCH, is_within};

use super::Layout;

/// The sandbox has its own of these, or they hold no files of a person's.
const LEFT_OUT: [&str; 6] = ["/proc", "/dev", "/sys", "/run", "/boot", SCRATCH];

impl Layout {
    pub(super) fn add_host_trees(&mut self, policy: &Policy) {
        if !policy.context.is_client_with_hook() {
            return;
        }
        let entries = fs::read_dir("/").into_iter().flatten().flatten();
        let tops = entries
            .filter(|top| top.file_type().is_ok_and(|kind| kind.is_dir()))
            .map(|top| top.path());
        let is_wanted = |top: &PathBuf| {
            !LEFT_OUT
                .iter()
                .chain(RUNTIME_BASE)
                .any(|other| Path::new(other).starts_with(top))
        };
        self.host_trees = tops.filter(is_wanted).collect();
        for own in [&policy.context.home, &policy.context.project] {
            if own.starts_with(SCRATCH) && own != Path::new(SCRATCH) && !self.is_in_host_tree(own) {
                self.host_trees.push(own.iter().take(3).collect());
            }
        }
    }

    pub(crate) fn is_in_host_tree(&self, real: &Path) -> bool {
        self.host_trees.iter().any(|tree| is_within(real, tree))
    }

    /// Whether the host's own file is at this path, even if no zone has it.
    pub(crate) fn shows_host_at(&self, real: &Path) -> bool {
        !self.features.has_namespaces || self.is_in_host_tree(real)
    }
}
