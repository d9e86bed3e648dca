//! The git commands that make checkouts: worktrees, clones and submodules.

use crate::argument::{Argument, Certainty};
use crate::concern::Concern;
use crate::effects::{Checkout, Touch};
use crate::machine::Repository;
use crate::options::Options;
use crate::remotes::{Branch, RemoteRequest};
use crate::walk::Walker;

fn is_local(address: &str) -> bool {
    address.starts_with("file://") || !address.contains(':')
}

impl Walker<'_> {
    /// The project's repository, if the present command runs in it.
    pub(super) fn repository(&self) -> Option<Repository> {
        self.machine.repository(self.state.folder()?)
    }

    /// Notes what it takes to fetch from an address.
    pub(super) fn fetch_from(&mut self, address: &Argument, has_submodules: bool) {
        self.note_fetch(address);
        if let Some(address) = address.value().filter(|address| !is_local(address)) {
            self.use_remote(RemoteRequest::Address {
                address: address.into(),
                has_submodules,
            });
        }
    }

    fn note_fetch(&mut self, address: &Argument) {
        let text = &address.text;
        let is_web = text.starts_with("https://") || text.starts_with("http://");
        if is_web && !text.contains('@') {
            self.reach_host(address, Concern::Network);
        } else if is_local(text) && (!address.is_unknown() || text.starts_with(['/', '.'])) {
            let start = if text.starts_with("file://") {
                "file://".len()
            } else {
                0
            };
            self.touch(&address.after(start), Touch::Read, true);
        } else {
            self.note(Concern::GitFetch);
        }
    }

    /// The sandbox checks new pointers only against the project's own git folder, so those of any
    /// other checkout's submodules have to be asked for.
    fn note_submodule_pointers(&mut self, top: &Argument) {
        self.touch(&top.join(".git"), Touch::Write, true);
        self.touch(
            &Argument {
                certainty: Certainty::Pattern,
                ..top.join("*/**/.git")
            },
            Touch::Write,
            true,
        );
    }

    fn note_checkout(
        &mut self,
        folder: &Argument,
        source: Option<&Argument>,
        revision: Option<&Argument>,
        is_worktree: bool,
    ) {
        self.touch(folder, Touch::Write, true);
        if self.script_depth > 0 {
            return;
        }
        let source = source.and_then(|source| self.normalized_paths(source).pop());
        for folder in self.normalized_paths(folder) {
            self.effects.checkouts.push(Checkout {
                folder,
                source: source.clone(),
                revision: revision.map_or("HEAD", |name| &name.text).into(),
                is_worktree,
            });
        }
    }
}

pub(super) fn clone(walker: &mut Walker<'_>, options: &Options<'_>) {
    let Some(&address) = options.operands.first() else {
        return;
    };
    let has_submodules = options.has("--recurse-submodules --recursive");
    walker.fetch_from(address, has_submodules);
    if !is_local(&address.text) && !address.is_unknown() {
        walker
            .added_remotes
            .push(("origin".into(), address.text.clone()));
        walker.branch = Branch::Unknown;
    }
    let name = address
        .text
        .trim_end_matches('/')
        .trim_end_matches(".git")
        .trim_end_matches('/');
    let guessed = Argument::known(name.rsplit(['/', ':']).next().unwrap_or_default());
    let folder = match options.operands.get(1) {
        Some(&folder) => folder,
        None if address.is_unknown() => return,
        None => &guessed,
    };
    let source = Argument::known(address.text.trim_start_matches("file://"));
    let source = is_local(&address.text).then_some(&source);
    walker.note_checkout(folder, source, options.value("-b --branch"), false);
    if has_submodules {
        walker.note_submodule_pointers(folder);
    }
}

pub(super) fn worktree(walker: &mut Walker<'_>, options: &Options<'_>) {
    let Some(&folder) = options.operands.get(1) else {
        return;
    };
    match options.operand(0) {
        // The sandbox checks new pointers only against the project's own git folder.
        "add" if walker.repository().is_none() || folder.is_unknown() => {
            walker.note(Concern::GitWorktree)
        }
        "add" => {
            let revision = options.operands.get(2).copied();
            walker.note_checkout(folder, Some(&Argument::known(".")), revision, true);
        }
        "remove" => walker.touch(folder, Touch::Write, true),
        _ => {}
    }
}

pub(super) fn submodule(walker: &mut Walker<'_>, options: &Options<'_>) {
    let is_recursive = options.has("--recursive");
    if walker.repository().is_none()
        && let Some(folder) = walker.state.folder()
    {
        let top = walker
            .machine
            .checkout_top(folder)
            .filter(|_| walker.machine.is_folder(folder))
            .unwrap_or(folder.into());
        walker.note_submodule_pointers(&Argument::known(top.to_string_lossy()));
    }
    match (
        options.operand(0),
        options.operands.get(1),
        walker.repository(),
    ) {
        ("add", Some(address), Some(_)) if !address.text.starts_with('.') => {
            walker.fetch_from(address, false)
        }
        ("add", Some(address), _) => {
            walker.note(Concern::GitFetch);
            if let Some(address) = address.value() {
                walker.use_remote(RemoteRequest::Address {
                    address: address.into(),
                    has_submodules: false,
                });
            }
        }
        (_, _, repository) => {
            match repository {
                Some(repository) => repository
                    .submodules
                    .into_iter()
                    .for_each(|address| walker.note_fetch(&Argument::known(address))),
                None => walker.note(Concern::GitFetch),
            }
            walker.use_remote(RemoteRequest::Submodules { is_recursive });
        }
    }
}
