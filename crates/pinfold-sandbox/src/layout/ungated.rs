//! The layout without a gate. Nothing is held by name, so each limit becomes a zone over what
//! exists now.

use std::fs;
use std::path::{Path, PathBuf};

use pinfold_policy::git::Part;
use pinfold_policy::{Access, Entry, Policy, Role};

use super::{Content, Layout, Zone, host, is_open, is_real};
use crate::outcome::SandboxError;

const WRITABLE: Content = Content::Host { writable: true };

fn limits_writing(role: Role) -> bool {
    match role {
        Role::Deny(rights) | Role::Ask(rights) => rights.write,
        Role::Place(rights) => !rights.write,
        _ => false,
    }
}

impl Layout {
    /// Refuses if a limit that somebody has stated would be dropped.
    pub(crate) fn without_gate(mut self, policy: &Policy) -> Result<Self, SandboxError> {
        let masks: Vec<Zone> = self
            .zones
            .extract_if(.., |zone| zone.content == Content::Mask)
            .collect();
        for entry in policy
            .files
            .entries()
            .iter()
            .filter(|entry| !entry.origin.source.is_automatic())
        {
            if let Some(cause) = self.cannot_hold(policy, entry) {
                let cause = format!(
                    "{} cannot be held here: without a gate, {cause}",
                    entry.origin
                );
                let fix = "Change the entry, or run where no other supervisor holds the one seccomp listener.";
                return Err(SandboxError::new(cause).with_fix(fix));
            }
        }
        let roots = policy
            .files
            .entries()
            .iter()
            .map(|entry| entry.root.clone());
        let mut paths: Vec<PathBuf> = roots.chain(git_files(policy)).collect();
        paths.retain(|path| matches!(self.zone_of(path).content, Content::Host { .. }));
        paths.sort_unstable();
        paths.dedup();
        let widest: Vec<bool> = paths
            .iter()
            .map(|path| self.zone_of(path).content == WRITABLE)
            .collect();
        for (path, may_be_writable) in paths
            .into_iter()
            .zip(widest)
            .filter(|(path, _)| is_real(path))
        {
            // Only the name of a `.git` folder is protected, not what is in it, so it is judged by
            // an ordinary file inside.
            let judged = if path.ends_with(".git") && path.is_dir() {
                path.join("index")
            } else {
                path.clone()
            };
            let has = |access| {
                is_open(
                    policy
                        .files
                        .judge_real(access, &judged, Part::at(&judged))
                        .matched,
                    access,
                    &path,
                )
            };
            let content = if has(Access::Read) {
                Content::Host {
                    writable: may_be_writable && has(Access::Write),
                }
            } else {
                Content::Mask
            };
            self.narrow(Zone {
                is_folder: path.is_dir(),
                path,
                content,
            });
        }
        masks.into_iter().for_each(|mask| self.narrow(mask));
        self.gates_reads = false;
        Ok(self)
    }

    /// Why an entry cannot be enforced without a gate, if it cannot.
    fn cannot_hold(&self, policy: &Policy, entry: &Entry) -> Option<&'static str> {
        let hides = entry.role.limits_reading() && self.reaches_into(entry, |_| true);
        let is_in_writable = self.reaches_into(entry, |writable| writable);
        let is_literal = !entry.matches_anywhere && (entry.tail.is_empty() || entry.is_subtree());
        let is_overridden = || {
            policy
                .files
                .judge_real(Access::Write, &entry.root, None)
                .is_granted()
                && !hides
        };
        if !(hides || (limits_writing(entry.role) && is_in_writable)) {
            None
        } else if !is_literal {
            Some("only whole files and folders can be denied, and no pattern")
        } else if is_overridden() {
            None
        } else if !entry.root.exists() {
            Some("only what exists can be denied")
        } else {
            let can_narrow = self.features.has_namespaces || (self.features.is_nested && !hides);
            (is_in_writable && !can_narrow)
                .then_some("nothing can be taken out of a writable folder")
        }
    }

    /// Adds a zone where it makes a difference. The folders above it become zones too, which cannot
    /// be moved away.
    fn narrow(&mut self, zone: Zone) {
        let outer = self.zone_of(&zone.path).clone();
        if outer.content == zone.content || outer.content == Content::Mask {
            return;
        }
        self.zones.retain(|known| known.path != zone.path);
        let above = zone
            .path
            .ancestors()
            .skip(1)
            .take_while(|folder| folder.starts_with(&outer.path));
        if outer.content == WRITABLE {
            for folder in above.filter(|folder| *folder != outer.path) {
                self.add(host(folder.into(), true, true));
            }
        }
        self.add(zone);
    }
}

/// What may be a protected part of the project's repository.
fn git_files(policy: &Policy) -> impl Iterator<Item = PathBuf> {
    let folders = policy
        .repository
        .iter()
        .flat_map(|repository| &repository.folders);
    let folders = folders.flat_map(|folders| [&folders.own, &folders.common]);
    let entries = folders
        .flat_map(fs::read_dir)
        .flatten()
        .flatten()
        .map(|entry| entry.path());
    let pointer = policy
        .repository
        .iter()
        .map(|repository| repository.top.join(".git"))
        .filter(|path| path.is_file());
    entries
        .chain(pointer)
        .filter(|path| Part::at(Path::new(path)).is_some())
}
