//! One statement about paths, tied to real folders.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::access::{Access, Rights};
use crate::glob::Segment;
use crate::origin::Origin;
use crate::path_pattern::path_steps;
use crate::platform::fold;

/// What an entry does to the paths that it matches.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// Pinfold's own files: never writable.
    Own,
    /// A deny rule or a denied place.
    Deny(Rights),
    /// An ask rule.
    Ask(Rights),
    /// Makes the host run code by itself: writable only after a prompt.
    Protected,
    /// Where packages are unpacked. It only lifts the [nested](Entry::is_nested) protections there.
    Packages,
    /// A place of the user's: gives these rights, and withholds the others from less specific
    /// grants.
    Place(Rights),
    /// An allow rule.
    Allow(Rights),
    /// A grant that Pinfold makes by itself.
    Automatic(Rights),
    /// Opened by the person for one command. It also lifts the asks and protections that it names
    /// exactly.
    Approved(Rights),
    /// Left out of every automatic grant.
    Credential,
    /// A place in a managed list, beneath which the user may grant.
    Ceiling(Rights),
    /// The managed list itself, which limits the user even when it is empty. It matches no path.
    CeilingList(Rights),
    /// The project and its repository, granted or not. It only keeps `**/` denies in force there.
    Project,
    /// Readable by every confined command.
    RuntimeBase,
    /// Replaced by a private folder for every confined command.
    Scratch,
}

impl Role {
    /// The accesses that it is about.
    pub fn rights(self) -> Rights {
        match self {
            Self::Own | Self::Protected | Self::Packages => Rights::WRITE,
            Self::RuntimeBase => Rights::READ,
            Self::Credential | Self::Project | Self::Scratch => Rights::BOTH,
            Self::Deny(rights)
            | Self::Ask(rights)
            | Self::Ceiling(rights)
            | Self::CeilingList(rights) => rights,
            Self::Place(rights)
            | Self::Allow(rights)
            | Self::Automatic(rights)
            | Self::Approved(rights) => rights,
        }
    }

    /// Whether it is a grant of any kind.
    pub fn is_grant(self) -> bool {
        matches!(
            self,
            Self::Place(_) | Self::Allow(_) | Self::Automatic(_) | Self::Approved(_)
        )
    }

    /// Whether it gives `access`.
    pub fn grants(self, access: Access) -> bool {
        self.is_grant() && self.rights().has(access)
    }

    /// Whether it can take `access` away where a wider grant gives it.
    pub fn limits(self, access: Access) -> bool {
        match self {
            Self::Deny(_) | Self::Ask(_) | Self::Own | Self::Protected | Self::Credential => {
                self.rights().has(access)
            }
            Self::Place(rights) => !rights.has(access),
            _ => false,
        }
    }

    /// Whether it can take reading away where a wider grant gives it.
    pub fn limits_reading(self) -> bool {
        self.limits(Access::Read)
    }
}

/// One statement about paths.
#[derive(Debug, Clone)]
pub struct Entry {
    /// What it does.
    pub role: Role,
    /// The absolute path before the first wildcard.
    pub root: PathBuf,
    /// The pattern beneath the root; empty for the root alone.
    pub tail: Vec<Segment>,
    /// It was written from `**/`, and so matches anywhere but in the runtime base and the tool
    /// grants.
    pub matches_anywhere: bool,
    /// Who stated it.
    pub origin: Arc<Origin>,
    /// How specific it is: the number of steps in its root.
    pub(crate) depth: usize,
}

impl Entry {
    pub(crate) fn new(role: Role, root: PathBuf, tail: Vec<Segment>, origin: Arc<Origin>) -> Self {
        Self {
            role,
            depth: path_steps(&root).count(),
            root,
            tail,
            matches_anywhere: false,
            origin,
        }
    }

    pub(crate) fn subtree(role: Role, root: PathBuf, origin: Arc<Origin>) -> Self {
        Self::new(role, root, vec![Segment::AnyDepth], origin)
    }

    /// Whether it matches its root and everything beneath.
    pub fn is_subtree(&self) -> bool {
        self.tail == [Segment::AnyDepth]
    }

    /// Whether it protects a client's folder at any depth of the project.
    pub fn is_nested(&self) -> bool {
        self.role == Role::Protected && self.tail.len() > 1
    }

    /// Whether an approval of `path` names the protected folder or something in it. Approving a
    /// folder above a nested protection does not lift it.
    pub(super) fn is_named_by(&self, path: &Path) -> bool {
        !self.is_nested()
            || self
                .beneath(path)
                .iter()
                .any(|rest| *rest == [Segment::AnyDepth])
    }

    /// Whether some path may match both, in any letter case.
    pub fn may_overlap(&self, other: &Self) -> bool {
        let folded = |name| fold(&String::from_utf8_lossy(name));
        let mut steps = path_steps(&self.root).zip(path_steps(&other.root));
        steps.all(|(one, other)| one == other || folded(one) == folded(other))
    }

    /// The entry as one absolute pattern.
    pub fn pattern(&self) -> PathBuf {
        let tail = self
            .tail
            .iter()
            .map(|segment| String::from_utf8_lossy(segment.as_bytes()).into_owned());
        let root = if self.matches_anywhere {
            PathBuf::new()
        } else {
            self.root.clone()
        };
        tail.fold(root, |pattern, step| pattern.join(step))
    }

    /// What is left to match beneath `folder`, in each way that the entry can get there. An empty
    /// pattern means the folder itself.
    pub fn beneath(&self, folder: &Path) -> Vec<Vec<Segment>> {
        if let Ok(rest) = self.root.strip_prefix(folder) {
            return vec![
                path_steps(rest)
                    .map(Segment::literal)
                    .chain(self.tail.iter().cloned())
                    .collect(),
            ];
        }
        let Ok(rest) = folder.strip_prefix(&self.root) else {
            return Vec::new();
        };
        let mut places = vec![0];
        for name in path_steps(rest) {
            let skipping =
                |at: usize| at..=at + usize::from(self.tail.get(at) == Some(&Segment::AnyDepth));
            let advance = |at: usize| match self.tail.get(at)? {
                Segment::AnyDepth => Some(at),
                segment => segment.matches(name).then_some(at + 1),
            };
            places = places
                .into_iter()
                .flat_map(skipping)
                .filter_map(advance)
                .collect();
            places.sort_unstable();
            places.dedup();
        }
        places
            .into_iter()
            .map(|at| self.tail[at..].to_vec())
            .collect()
    }

    /// Whether this is a place in the managed `list`, under which the user may grant `role`. A rule
    /// that allows reading fits under either list, since read-write includes reading.
    pub(super) fn is_ceiling_for(&self, list: &Origin, role: Role) -> bool {
        matches!(self.role, Role::Ceiling(rights) if rights.write == role.rights().write || role == Role::Allow(Rights::READ))
            && self.origin.source == list.source
    }
}
