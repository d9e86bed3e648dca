//! The repositories and forges that one command line may use the person's credentials for.
// Questions store these, so their names are a stored format.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::glob::wild_matches;

/// What the broker serves to git and `gh`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct RemoteAccess {
    /// For git.
    pub repositories: Vec<RepositoryAccess>,
    /// For `gh`.
    pub forges: Vec<ForgeAccess>,
}

/// One repository, which may always be fetched from.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct RepositoryAccess {
    /// After git's rewriting, and with no password.
    pub address: String,
    /// The references that may be created or moved: a full name with any wildcards, or the short
    /// name of a branch or tag.
    pub pushes: Vec<String>,
    /// Those that may be deleted.
    pub deletes: Vec<String>,
    /// The other repositories of its host may be fetched from, since its submodules are not known
    /// yet.
    pub has_submodules: bool,
    /// No login is given. If the server asks for one, that is a block.
    pub is_anonymous: bool,
    /// The person has said yes to these references.
    pub is_reviewed: bool,
}

/// One forge, which may always be read.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ForgeAccess {
    /// As `gh` names it.
    pub host: String,
    /// What may be changed there.
    pub changes: Vec<ForgeChange>,
}

/// Changes to one repository of a forge.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ForgeChange {
    /// `owner/name`.
    pub repository: String,
    /// Only issues, pull requests and their comments.
    pub only_posts: bool,
}

impl fmt::Display for ForgeChange {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            out,
            "{} {}",
            if self.only_posts {
                "posting to"
            } else {
                "changing"
            },
            self.repository
        )
    }
}

fn add_new<T: PartialEq>(list: &mut Vec<T>, more: Vec<T>) {
    for each in more {
        if !list.contains(&each) {
            list.push(each);
        }
    }
}

impl RepositoryAccess {
    /// Fetching alone.
    pub fn fetching(address: String) -> Self {
        Self {
            address,
            ..Self::default()
        }
    }

    /// Whether any reference may be changed.
    pub fn may_push(&self) -> bool {
        !self.pushes.is_empty() || !self.deletes.is_empty()
    }

    fn matching(&self, reference: &str, is_deletion: bool) -> impl Iterator<Item = &String> {
        let short = reference
            .strip_prefix("refs/heads/")
            .or(reference.strip_prefix("refs/tags/"));
        let list = if is_deletion {
            &self.deletes
        } else {
            &self.pushes
        };
        list.iter().filter(move |name| {
            short == Some(name) || wild_matches(name.as_bytes(), reference.as_bytes())
        })
    }

    /// Whether this update of a reference, given by its full name, is covered.
    pub fn covers(&self, reference: &str, is_deletion: bool) -> bool {
        self.matching(reference, is_deletion).next().is_some()
    }

    /// Whether the person has seen this very reference named.
    pub fn is_approved_for(&self, reference: &str, is_deletion: bool) -> bool {
        self.is_reviewed
            && self
                .matching(reference, is_deletion)
                .any(|name| !name.contains(['*', '?']))
    }
}

impl RemoteAccess {
    /// Whether it serves nothing.
    pub fn is_empty(&self) -> bool {
        self.repositories.is_empty() && self.forges.is_empty()
    }

    /// Adds all that `other` allows.
    pub fn add(&mut self, other: Self) {
        for new in other.repositories {
            match self
                .repositories
                .iter_mut()
                .find(|known| known.address == new.address)
            {
                Some(known) => {
                    add_new(&mut known.pushes, new.pushes);
                    add_new(&mut known.deletes, new.deletes);
                    known.has_submodules |= new.has_submodules;
                    known.is_anonymous &= new.is_anonymous;
                    known.is_reviewed &= new.is_reviewed;
                }
                None => self.repositories.push(new),
            }
        }
        for new in other.forges {
            match self.forges.iter_mut().find(|known| known.host == new.host) {
                Some(known) => add_new(&mut known.changes, new.changes),
                None => self.forges.push(new),
            }
        }
    }

    /// Each use of a credential, in words that follow "widened by".
    pub fn uses(&self) -> Vec<String> {
        let names = |list: &[String]| {
            list.iter()
                .map(|name| {
                    name.strip_prefix("refs/heads/")
                        .filter(|name| *name != "*")
                        .unwrap_or(name)
                })
                .collect::<Vec<_>>()
                .join(" and ")
        };
        let mut uses = Vec::new();
        for RepositoryAccess {
            address,
            pushes,
            deletes,
            has_submodules,
            ..
        } in self.repositories.iter().filter(|each| !each.is_anonymous)
        {
            if !pushes.is_empty() {
                uses.push(format!("pushing {} to {address}", names(pushes)));
            }
            if !deletes.is_empty() {
                uses.push(format!("deleting {} at {address}", names(deletes)));
            }
            if *has_submodules {
                uses.push(format!(
                    "fetching from {address} and other repositories of its host"
                ));
            } else if pushes.is_empty() && deletes.is_empty() {
                uses.push(format!("fetching from {address}"));
            }
        }
        for ForgeAccess { host, changes } in &self.forges {
            uses.push(format!("reading {host} as you"));
            uses.extend(changes.iter().map(ToString::to_string));
        }
        uses
    }
}
