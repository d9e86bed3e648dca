//! The facts about a command line.

use std::path::PathBuf;
use std::sync::Arc;

use pinfold_policy::{Registries, RemoteAccess, Target};
use pinfold_shell::{Concern, Effects, PathUse};

use super::named::Named;

/// A command line, ready to be judged.
#[derive(Debug, Clone)]
pub struct Line {
    pub text: Arc<str>,
    pub cwd: PathBuf,
    pub effects: Effects,
    pub(crate) places: Vec<Place>,
    pub(crate) lost: LostWork,
    pub(crate) registries: Registries,
    /// For each command, whether it runs in a checkout of the project's own repository.
    pub(crate) in_own_repository: Vec<bool>,
    pub has_sandbox: bool,
    pub(crate) brokered: Vec<Brokered>,
    /// The host of the project's `origin`, where that matters.
    pub(crate) own_host: Option<String>,
}

/// One use of git's or `gh`'s login.
#[derive(Debug, Clone)]
pub(crate) struct Brokered {
    /// The index of the command.
    pub(crate) command: Option<usize>,
    /// `None` if the broker cannot serve it.
    pub(crate) access: Option<RemoteAccess>,
    /// The hosts that git would reach.
    pub(crate) hosts: Vec<String>,
    /// The protected branches that it would move or delete.
    pub(crate) protected: Vec<String>,
}

/// A path that the line names, as the file system has it.
#[derive(Debug, Clone)]
pub(crate) struct Place {
    pub(crate) usage: PathUse,
    pub(crate) target: Named<Target>,
    /// The outermost part of the path that does not exist.
    pub(crate) missing: Option<PathBuf>,
    pub(crate) harm: Option<Concern>,
    /// It is the home folder, or above it.
    pub(crate) is_broad: bool,
    /// It is in the `/tmp` that a confined command has to itself.
    pub(crate) is_scratch: bool,
}

/// What git could not bring back after the line, and no build would make again.
#[derive(Debug, Clone, Default)]
pub(crate) struct LostWork {
    /// Each piece of work, such as `src/main.rs (modified)`.
    pub(crate) items: Vec<String>,
    /// Something could not be looked at.
    pub(crate) is_unsure: bool,
    /// The sandbox here could journal the loss.
    pub(crate) has_gate: bool,
}

impl LostWork {
    pub(crate) fn is_nothing(&self) -> bool {
        self.items.is_empty() && !self.is_unsure
    }
}
