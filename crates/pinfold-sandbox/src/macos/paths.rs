//! The sets of paths that a profile is made of.
//!
//! Seatbelt judges a path and not a move, so whatever could carry a name out from under its rule is
//! held in place.

use std::path::Path;

use pinfold_policy::{Access, Entry, PathSet, Policy, Role, Segment};

/// In a git folder: what runs code or redirects git.
const GIT_PARTS: [&str; 6] = [
    "config",
    "config.worktree",
    "config.checked",
    "commondir",
    "gitdir",
    "hooks/**",
];
/// From a git folder, the folders that are git folders too.
const GIT_FOLDERS: [&str; 3] = ["", "worktrees/*", "modules/**"];
/// In a git folder: where a link or a ready-made folder would bring parts of its own.
const GIT_FRAMES: [&str; 6] = [
    "worktrees",
    "worktrees/*",
    "modules",
    "modules/*",
    "objects",
    "objects/info",
];

pub(super) struct Paths<'a> {
    pub(super) readable: PathSet<'a>,
    pub(super) writable: PathSet<'a>,
    /// Neither created, moved nor removed.
    pub(super) fixed: PathSet<'a>,
    /// Neither moved nor removed, if it is a folder.
    pub(super) pinned: PathSet<'a>,
    /// Not made into a link, which would lead the next run's grant elsewhere.
    pub(super) granted_roots: PathSet<'a>,
}

fn pattern(text: &str) -> Vec<Segment> {
    let segment = |name: &str| match name {
        "**" => Segment::AnyDepth,
        _ if name.contains('*') => Segment::Wild(name.as_bytes().into()),
        _ => Segment::Literal(name.as_bytes().into()),
    };
    text.split('/')
        .filter(|name| !name.is_empty())
        .map(segment)
        .collect()
}

impl<'a> Paths<'a> {
    pub(super) fn of(policy: &'a Policy, scratch: &'a Path) -> Self {
        let (files, in_scratch) = (&policy.files, PathSet::grant(scratch, [Segment::AnyDepth]));
        let limits = || {
            files
                .entries()
                .iter()
                .filter(|entry| entry.role.limits_reading() || entry.role.limits(Access::Write))
        };
        let write_grants = || {
            files
                .entries()
                .iter()
                .filter(|entry| entry.role.grants(Access::Write))
        };
        // A folder with a denied name inside could be moved out from under the rule. Forbidding all
        // moves would stop most work, so a `**/` limit applies in every writable place instead.
        let applies_everywhere = |limit: &Entry| {
            limit
                .tail
                .iter()
                .any(|step| step.as_bytes().iter().any(|&byte| byte != b'*'))
                && limit.tail[0] == Segment::AnyDepth
                && policy.context.project.starts_with(&limit.root)
        };
        let usable = |access, also_stopped: PathSet<'a>| {
            let unanchored = limits().filter(|limit| {
                limit.role.limits(access) && applies_everywhere(limit) && !limit.is_nested()
            });
            let unanchored = unanchored.map(|limit| {
                let at_home = if limit.matches_anywhere {
                    PathSet::NONE
                } else {
                    PathSet::grant(&limit.root, [Segment::AnyDepth])
                };
                PathSet::all([
                    PathSet::limit("/".as_ref(), &*limit.tail),
                    !at_home,
                    !files.lifted(limit, access),
                ])
            });
            let carried = PathSet::all([
                PathSet::any(unanchored),
                PathSet::any([files.given(Access::Write), in_scratch.clone()]),
            ]);
            let by_policy =
                PathSet::all([files.given(access), !files.stopped(access), !also_stopped]);
            PathSet::all([PathSet::any([by_policy, in_scratch.clone()]), !carried])
        };

        let (mut fixed, mut pinned) = (
            vec![in_git(policy, &GIT_FRAMES)],
            vec![PathSet::grant(scratch, [])],
        );
        for limit in limits().filter(|limit| write_grants().any(|grant| grant.may_overlap(limit))) {
            let is_writable =
                |folder: &&Path| files.judge_real(Access::Write, folder, None).is_granted();
            let above = limit
                .root
                .ancestors()
                .skip(1)
                .filter(is_writable)
                .map(|folder| (folder, &[][..]));
            let steps = limit
                .tail
                .strip_suffix(&[Segment::AnyDepth])
                .unwrap_or(&limit.tail);
            let lengths = (if applies_everywhere(limit) { 2 } else { 0 })..steps.len();
            for (root, way) in above.chain(lengths.map(|length| (&*limit.root, &steps[..length]))) {
                let is_named = matches!(way.last(), None | Some(Segment::Literal(_)));
                let list = if is_named && limit.role.limits(Access::Write) {
                    &mut fixed
                } else {
                    &mut pinned
                };
                let lifted = if limit.is_nested() {
                    files.lifted(limit, Access::Write)
                } else {
                    PathSet::NONE
                };
                list.push(PathSet::all([PathSet::limit(root, way), !lifted]));
            }
        }
        let lasting = || write_grants().filter(|grant| !matches!(grant.role, Role::Approved(_)));
        pinned.extend(lasting().map(|grant| PathSet::grant(&grant.root, [])));
        let alternates = PathSet::limit("/".as_ref(), pattern("**/objects/info/alternates"));
        let parts: Vec<String> = GIT_FOLDERS
            .iter()
            .flat_map(|folder| GIT_PARTS.map(|part| format!("{folder}/{part}")))
            .collect();
        let pointers = PathSet::any([alternates, PathSet::limit("/".as_ref(), pattern("**/.git"))]);
        let git_parts = PathSet::any([
            in_git(policy, &parts),
            PathSet::all([pointers, files.git_protected_paths()]),
        ]);
        Self {
            readable: usable(Access::Read, PathSet::NONE),
            writable: usable(Access::Write, git_parts),
            fixed: PathSet::all([PathSet::any(fixed), !in_scratch]),
            pinned: PathSet::any(pinned),
            granted_roots: PathSet::any(lasting().map(|grant| PathSet::grant(&grant.root, []))),
        }
    }
}

/// These patterns in every `.git`, and in the project's git folder if that has another name.
fn in_git<'a>(policy: &'a Policy, names: &[impl AsRef<str>]) -> PathSet<'a> {
    let own = policy
        .repository
        .iter()
        .flat_map(|repository| &repository.folders)
        .map(|folders| &*folders.common);
    let folders = own
        .filter(|folder| !folder.ends_with(".git"))
        .map(|folder| (folder, ""))
        .chain([("/".as_ref(), "**/.git")]);
    let each = folders.flat_map(|(root, way)| {
        names
            .iter()
            .map(move |name| PathSet::limit(root, pattern(&format!("{way}/{}", name.as_ref()))))
    });
    PathSet::all([PathSet::any(each), policy.files.git_protected_paths()])
}
