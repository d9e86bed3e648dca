//! What a confined process may use, as one formula, for a sandbox that cannot ask the policy path
//! by path.
//!
//! It says what [`FilePolicy::judge_real`] says, and the tests of the Seatbelt profile hold the two
//! together.

use std::ops::Not;
use std::path::Path;

use super::entry::{Entry, Role};
use super::policy::FilePolicy;
use crate::access::Access;
use crate::glob::Segment;
use crate::origin::Source;

/// A set of paths.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum PathSet<'a> {
    /// Those that a root and a tail match, as in an [`Entry`].
    Paths {
        /// The absolute path before the first wildcard.
        root: &'a Path,
        /// The pattern beneath it.
        tail: Vec<Segment>,
        /// It takes access away, and so matches in any letter case where the system ignores case.
        is_limit: bool,
    },
    /// Those in each of these. With none, every path.
    All(Vec<Self>),
    /// Those in one of these. With none, no path.
    Any(Vec<Self>),
    /// Those that are not in this.
    Not(Box<Self>),
}

impl<'a> PathSet<'a> {
    /// No path.
    pub const NONE: Self = Self::Any(Vec::new());
    /// Every path.
    pub const EVERY: Self = Self::All(Vec::new());

    /// The paths that a limit with this root and tail matches.
    pub fn limit(root: &'a Path, tail: impl Into<Vec<Segment>>) -> Self {
        Self::Paths {
            root,
            tail: tail.into(),
            is_limit: true,
        }
    }

    /// The paths that a grant with this root and tail matches.
    pub fn grant(root: &'a Path, tail: impl Into<Vec<Segment>>) -> Self {
        Self::Paths {
            root,
            tail: tail.into(),
            is_limit: false,
        }
    }

    /// The paths in each of `parts`.
    pub fn all(parts: impl IntoIterator<Item = Self>) -> Self {
        Self::joined(parts, Self::All, Self::NONE)
    }

    /// The paths in one of `parts`.
    pub fn any(parts: impl IntoIterator<Item = Self>) -> Self {
        Self::joined(parts, Self::Any, Self::EVERY)
    }

    /// Joins `parts` without repeats or neutral parts, so an empty `All` or `Any` never appears
    /// inside a formula. An `absorbing` part, such as no path in an intersection, is the whole
    /// result.
    fn joined(
        parts: impl IntoIterator<Item = Self>,
        join: fn(Vec<Self>) -> Self,
        absorbing: Self,
    ) -> Self {
        let mut kept = Vec::new();
        for part in parts {
            if part == absorbing {
                return absorbing;
            }
            if part != join(Vec::new()) && !kept.contains(&part) {
                kept.push(part);
            }
        }
        if kept.len() == 1 {
            kept.remove(0)
        } else {
            join(kept)
        }
    }

    fn of(entry: &'a Entry, access: Access) -> Self {
        Self::Paths {
            root: &entry.root,
            tail: entry.tail.clone(),
            is_limit: entry.role.limits(access),
        }
    }
}

impl Not for PathSet<'_> {
    type Output = Self;

    fn not(self) -> Self {
        match self {
            Self::Not(inner) => *inner,
            none if none == Self::NONE => Self::EVERY,
            every if every == Self::EVERY => Self::NONE,
            other => Self::Not(other.into()),
        }
    }
}

fn gives(entry: &Entry, access: Access) -> bool {
    entry.role.grants(access) || (entry.role == Role::RuntimeBase && access == Access::Read)
}

impl FilePolicy {
    /// What the grants and the runtime base give, before denies, asks and protections.
    pub fn given(&self, access: Access) -> PathSet<'_> {
        PathSet::any(
            self.entries
                .iter()
                .filter(|entry| gives(entry, access))
                .map(|grant| {
                    let is_automatic = grant.origin.source.is_automatic();
                    let outweighs = |other: &Entry| match (other.role, grant.role) {
                        (Role::Credential, Role::Approved(_)) => other.depth > grant.depth,
                        (Role::Credential, _) => is_automatic,
                        (Role::Place(rights), _) => {
                            !rights.has(access)
                                && (other.depth >= grant.depth || grant.role == Role::RuntimeBase)
                        }
                        _ => false,
                    };
                    let mut parts = vec![
                        PathSet::of(grant, access),
                        !self.overlapping(grant, access, outweighs),
                    ];
                    if !is_automatic {
                        for list in self.ceilings_on(grant.role) {
                            parts.push(self.overlapping(grant, access, |place| {
                                place.is_ceiling_for(list, grant.role)
                            }));
                        }
                    }
                    PathSet::all(parts)
                }),
        )
    }

    /// Whether an entry takes away some of the `access` that is given.
    pub fn cuts_into_grants(&self, limit: &Entry, access: Access) -> bool {
        limit.role.limits(access)
            && self
                .entries
                .iter()
                .any(|grant| gives(grant, access) && grant.may_overlap(limit))
    }

    /// What denies, asks and protections take away. For git's files, see
    /// [`git_protected_paths`](Self::guarding_git).
    pub fn stopped(&self, access: Access) -> PathSet<'_> {
        let stops = self.entries.iter().filter(|entry| {
            !matches!(entry.role, Role::Place(_) | Role::Credential)
                && self.cuts_into_grants(entry, access)
        });
        let (floating, anchored): (Vec<&Entry>, _) =
            stops.partition(|entry| entry.matches_anywhere);
        let unless_lifted =
            |stops: Vec<_>| {
                PathSet::any(stops.into_iter().map(|stop| {
                    PathSet::all([PathSet::of(stop, access), !self.lifted(stop, access)])
                }))
            };
        PathSet::any([
            unless_lifted(anchored),
            PathSet::all([unless_lifted(floating), !self.exempt(access)]),
        ])
    }

    /// Where an approval, or a folder of packages, lifts this entry.
    pub fn lifted(&self, stop: &Entry, access: Access) -> PathSet<'_> {
        let is_liftable = matches!(stop.role, Role::Ask(_) | Role::Protected);
        let lifting = self
            .approvals(access)
            .filter(|each| is_liftable && each.depth >= stop.depth && each.may_overlap(stop));
        let packages = self
            .entries
            .iter()
            .filter(|each| each.role == Role::Packages && stop.is_nested());
        let lifting = lifting
            .filter(|each| stop.is_named_by(&each.root))
            .chain(packages);
        PathSet::any(lifting.map(|each| {
            if stop.matches_anywhere {
                named_by(each, access)
            } else {
                PathSet::of(each, access)
            }
        }))
    }

    /// Where the hooks, settings and pointers of a repository may not be written.
    pub fn git_protected_paths(&self) -> PathSet<'_> {
        let access = Access::Write;
        let opened = self.approvals(access).map(|each| {
            if each.root.ends_with("hooks") {
                PathSet::of(each, access)
            } else {
                named_by(each, access)
            }
        });
        if self.protects_git {
            !PathSet::any(opened.chain([self.exempt(access)]))
        } else {
            PathSet::NONE
        }
    }

    fn approvals(&self, access: Access) -> impl Iterator<Item = &Entry> {
        self.entries
            .iter()
            .filter(move |entry| matches!(entry.role, Role::Approved(rights) if rights.has(access)))
    }

    /// The paths of the `wanted` entries that may overlap `entry`.
    fn overlapping(
        &self,
        entry: &Entry,
        access: Access,
        wanted: impl Fn(&Entry) -> bool,
    ) -> PathSet<'_> {
        let overlapping = self
            .entries
            .iter()
            .filter(|other| wanted(other) && other.may_overlap(entry));
        PathSet::any(overlapping.map(|other| PathSet::of(other, access)))
    }

    /// Where entries that match at any depth, such as `**/*.pem`, are skipped.
    fn exempt(&self, access: Access) -> PathSet<'_> {
        let is_project = |entry: &Entry| {
            matches!(
                (entry.role, &entry.origin.source),
                (Role::Project, _) | (Role::Automatic(_), Source::WorkingDirectory)
            )
        };
        let tools = self.entries.iter().filter(|entry| {
            matches!(entry.role, Role::Automatic(_) | Role::RuntimeBase)
                && !is_project(entry)
                && self
                    .entries
                    .iter()
                    .any(|grant| gives(grant, access) && grant.may_overlap(entry))
        });
        PathSet::any(tools.map(|tool| {
            let keeps_limits = |other: &Entry| {
                let is_stated = matches!(
                    other.role,
                    Role::Place(_) | Role::Allow(_) | Role::Approved(_)
                );
                is_project(other) || (is_stated && other.depth >= tool.depth)
            };
            PathSet::all([
                PathSet::of(tool, access),
                !self.overlapping(tool, access, keeps_limits),
            ])
        }))
    }
}

/// The one path that an approval names.
fn named_by(approval: &Entry, access: Access) -> PathSet<'_> {
    PathSet::all([
        PathSet::of(approval, access),
        PathSet::grant(&approval.root, []),
    ])
}
