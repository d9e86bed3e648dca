//! What the shell knows at one point of a line. A clone is cheap.

use std::path::Path;
use std::rc::Rc;

use crate::argument::Argument;

/// More possible working directories than this count as unknown.
const MAX_FOLDERS: usize = 4;

#[derive(Debug, Clone)]
pub(crate) struct State {
    /// Where the shell may be, since a `cd` can fail or be skipped. Empty if that is unknown.
    pub(crate) folders: Rc<[Rc<Path>]>,
    variables: Rc<Vec<(String, Argument)>>,
    /// `$0`, `$1` and so on, if they are known.
    pub(crate) positional: Option<Rc<[Argument]>>,
    /// The shell has exited on this branch of the line.
    pub(crate) has_exited: bool,
}

impl State {
    pub(crate) fn new(folder: &Path) -> Self {
        Self {
            folders: [folder.into()].into(),
            variables: Rc::default(),
            positional: None,
            has_exited: false,
        }
    }

    pub(crate) fn variable(&self, name: &str) -> Option<&Argument> {
        self.variables
            .iter()
            .find(|(known, _)| known == name)
            .map(|(_, value)| value)
    }

    pub(crate) fn set(&mut self, name: &str, value: Argument) {
        let variables = Rc::make_mut(&mut self.variables);
        match variables.iter_mut().find(|(known, _)| known == name) {
            Some((_, old)) => *old = value,
            None => variables.push((name.into(), value)),
        }
    }

    /// The one folder that the shell is in, if there is no doubt.
    pub(crate) fn folder(&self) -> Option<&Path> {
        if let [only] = &*self.folders {
            Some(only)
        } else {
            None
        }
    }

    /// Whether a loop that ran once more would see anything new.
    pub(crate) fn is_same(&self, other: &Self) -> bool {
        self.folders == other.folders && self.variables == other.variables
    }

    /// After a function call, forgets the variables that it changed, since it may have declared
    /// them local.
    pub(crate) fn forget_changes_since(&mut self, before: &Self) {
        for (name, value) in before.variables.iter() {
            if self.variable(name) != Some(value) {
                self.set(name, Argument::unknown());
            }
        }
    }

    /// Merges the state of another branch into this one. Whatever differs becomes unknown.
    pub(crate) fn merge(&mut self, other: Self) {
        if other.has_exited || self.has_exited {
            *self = if other.has_exited {
                self.clone()
            } else {
                other
            };
            return;
        }
        if self.folders != other.folders {
            let added = other
                .folders
                .iter()
                .filter(|folder| !self.folders.contains(folder));
            let all: Rc<[Rc<Path>]> = self.folders.iter().chain(added).cloned().collect();
            let is_known =
                !self.folders.is_empty() && !other.folders.is_empty() && all.len() <= MAX_FOLDERS;
            self.folders = if is_known { all } else { [].into() };
        }
        if self.positional != other.positional {
            self.positional = None;
        }
        if !Rc::ptr_eq(&self.variables, &other.variables) {
            let own = self.variables.clone();
            for (name, _) in own.iter().chain(other.variables.iter()) {
                if self.variable(name) != other.variable(name) {
                    self.set(name, Argument::unknown());
                }
            }
        }
    }
}
