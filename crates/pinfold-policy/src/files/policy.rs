//! The rulings on single paths.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use foldhash::HashSet;
use smallvec::SmallVec;

use super::entry::{Entry, Role};
use super::target::Target;
use crate::access::{Access, Rights};
use crate::clients::NESTED;
use crate::git::Part;
use crate::glob::Segment;
use crate::matcher::Matcher;
use crate::origin::{Origin, Source};
use crate::path_pattern::path_steps;
use crate::platform::{Platform, fold};
use crate::ruling::{MatchKind, Ruling};

/// Every path entry of a policy, in one matcher.
#[derive(Debug)]
pub struct FilePolicy {
    pub(super) entries: Vec<Entry>,
    /// Built on first use, so that a launch does not wait for it: only the sandbox's gate needs it.
    matcher: OnceLock<Matcher>,
    /// Where the system ignores letter case: the entries with their names folded.
    folded: Option<OnceLock<Matcher>>,
    /// Each managed list that limits the user's grants.
    ceilings: Vec<(Arc<Origin>, Rights)>,
    links: Vec<PathBuf>,
    /// The paths that rules are anchored at, and the folders above them.
    pinned: OnceLock<HashSet<PathBuf>>,
    pub(super) protects_git: bool,
}

/// The entries that match one path.
pub(super) type Hits<'a> = SmallVec<[&'a Entry; 8]>;

impl FilePolicy {
    pub(crate) fn new(
        mut entries: Vec<Entry>,
        links: Vec<PathBuf>,
        protects_git: bool,
        platform: Platform,
    ) -> Self {
        let lists = entries.extract_if(.., |entry| matches!(entry.role, Role::CeilingList(_)));
        let ceilings = lists
            .map(|entry| (entry.origin, entry.role.rights()))
            .collect();
        let folded = platform.folds_names().then(OnceLock::new);
        Self {
            entries,
            matcher: OnceLock::new(),
            folded,
            ceilings,
            links,
            pinned: OnceLock::new(),
            protects_git,
        }
    }

    fn matcher(&self) -> &Matcher {
        self.matcher.get_or_init(|| {
            let mut matcher = Matcher::default();
            for (index, entry) in self.entries.iter().enumerate() {
                matcher.insert(path_steps(&entry.root), &entry.tail, index);
            }
            matcher
        })
    }

    /// Every entry.
    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    /// The links through which granted paths were named. A sandbox has to show them too.
    pub fn links(&self) -> &[PathBuf] {
        &self.links
    }

    /// The ruling on a target: that of its real path, unless a deny matches a name that it was
    /// reached by.
    pub fn judge(&self, access: Access, target: &Target) -> Ruling<'_> {
        let ruling = self.judge_real(access, target.real(), target.git_part());
        let by_spelling = target
            .spellings()
            .iter()
            .map(|spelling| self.judge_real(access, spelling, None));
        let mut denials = by_spelling.filter(|spelled| {
            spelled.matched == MatchKind::Denied && ruling.matched < MatchKind::Denied
        });
        denials.next().unwrap_or(ruling)
    }

    /// The ruling on a path that has no link in it. `git_part` is what [`Part::at`] found there.
    pub fn judge_real(&self, access: Access, real: &Path, git_part: Option<Part>) -> Ruling<'_> {
        let mut hits = self.hits(real);
        // A limit holds in any letter case. A grant does not, since some volumes tell the cases
        // apart.
        if let Some(folded) = &self.folded {
            hits.extend(
                self.folded_hits(folded, real)
                    .into_iter()
                    .filter(|entry| entry.role.limits(access)),
            );
        }
        let mut ruling = self.grant(access, &hits);
        let exempt = is_exempt(&hits);
        let approved = hits
            .iter()
            .filter(|entry| matches!(entry.role, Role::Approved(rights) if rights.has(access)))
            .max_by_key(|entry| entry.depth);
        let is_lifted = |entry: &Entry| {
            let names_it = |approved: &&Entry| {
                entry.depth <= approved.depth
                    && (!entry.matches_anywhere || approved.root == real)
                    && (entry.is_named_by(&approved.root)
                        || approved.tail.ends_with(&entry.tail[1..]))
            };
            approved.is_some_and(names_it)
                || (entry.is_nested() && hits.iter().any(|hit| hit.role == Role::Packages))
        };
        for entry in hits
            .iter()
            .filter(|entry| entry.role.rights().has(access) && !(exempt && entry.matches_anywhere))
        {
            let matched = match entry.role {
                Role::Own => MatchKind::Own,
                Role::Deny(_) => MatchKind::Denied,
                Role::Ask(_) | Role::Protected if is_lifted(entry) => continue,
                Role::Ask(_) => MatchKind::Asked,
                Role::Protected => MatchKind::Protected,
                _ => continue,
            };
            ruling.covered |= matched == MatchKind::Asked && !entry.origin.source.is_managed();
            ruling.raise(matched, &entry.origin);
        }
        let names_part = approved.is_some_and(|approved| {
            approved.root == real
                || approved.root.ends_with("hooks")
                || self.names_submodule_pointer(approved, real)
        });
        if let Some(part) = git_part
            && access == Access::Write
            && self.protects_git
            && !exempt
            && !names_part
            && MatchKind::GitPart(part) > ruling.matched
        {
            return Ruling {
                matched: MatchKind::GitPart(part),
                origin: None,
                ..ruling
            };
        }
        ruling
    }

    /// Whether an approval picks the `.git` files beneath a checkout whose own `.git` is approved
    /// too. That one always takes a question.
    fn names_submodule_pointer(&self, approved: &Entry, real: &Path) -> bool {
        let is_own =
            |entry: &Entry| entry.role == approved.role && entry.root == approved.root.join(".git");
        real.ends_with(".git")
            && approved.tail.contains(&Segment::literal(".git"))
            && self.entries.iter().any(is_own)
    }

    pub(super) fn hits(&self, real: &Path) -> Hits<'_> {
        let matcher = self.matcher();
        matcher
            .matches(&matcher.walk(path_steps(real)))
            .map(|index| &self.entries[index])
            .collect()
    }

    fn folded_hits(&self, matcher: &OnceLock<Matcher>, real: &Path) -> Hits<'_> {
        let folded = |path: &Path| PathBuf::from(fold(&path.to_string_lossy()));
        let matcher = matcher.get_or_init(|| {
            let mut matcher = Matcher::default();
            for (index, entry) in self.entries.iter().enumerate() {
                let tail: Vec<_> = entry.tail.iter().map(Segment::folded).collect();
                matcher.insert(path_steps(&folded(&entry.root)), &tail, index);
            }
            matcher
        });
        matcher
            .matches(&matcher.walk(path_steps(&folded(real))))
            .map(|index| &self.entries[index])
            .collect()
    }

    /// The ruling of the grants alone. The most specific wins, and of two equally specific ones the
    /// stricter.
    fn grant<'a>(&'a self, access: Access, hits: &Hits<'a>) -> Ruling<'a> {
        let credential = hits.iter().find(|entry| entry.role == Role::Credential);
        let counts = |entry: &Entry| {
            if entry.origin.source.is_automatic() {
                return credential.is_none();
            }
            // Approving a folder does not open the credentials beneath it.
            let is_above_credential =
                credential.is_some_and(|credential| credential.depth > entry.depth);
            if matches!(entry.role, Role::Approved(_)) && is_above_credential {
                return false;
            }
            self.ceiling_over(entry.role, hits).is_none()
        };
        let most_specific = |wanted: &dyn Fn(&Entry) -> bool| {
            let matching = hits.iter().copied().filter(|entry| wanted(entry));
            matching.max_by_key(|entry| (entry.depth, std::cmp::Reverse(&entry.origin)))
        };
        let granting = most_specific(&|entry| entry.role.grants(access) && counts(entry));
        let withholding = most_specific(
            &|entry| matches!(entry.role, Role::Place(rights) if !rights.has(access)),
        );
        let ruled = |matched, entry: &'a Entry| Ruling {
            matched,
            origin: Some(&entry.origin),
            covered: granting.is_some(),
            shadowed: None,
        };
        match (granting, withholding) {
            (Some(grant), Some(place)) if grant.depth > place.depth => {
                return ruled(MatchKind::Granted, grant);
            }
            (_, Some(place)) => return ruled(MatchKind::Withheld, place),
            (Some(grant), None) => return ruled(MatchKind::Granted, grant),
            (None, None) => {}
        }
        let mut ruling = Ruling::UNCOVERED;
        let wanted = hits
            .iter()
            .map(|entry| entry.role)
            .find(|role| role.grants(access));
        if let Some(ceiling) = self.ceiling_over(wanted.unwrap_or(Role::Allow(access.into())), hits)
        {
            ruling.raise(MatchKind::BeyondCeiling, ceiling);
        }
        for entry in hits {
            match entry.role {
                Role::Credential => ruling.raise(MatchKind::Credential, &entry.origin),
                Role::RuntimeBase => ruling.raise(MatchKind::RuntimeBase, &entry.origin),
                Role::Scratch => ruling.raise(MatchKind::Scratch, &entry.origin),
                _ => {}
            }
        }
        ruling
    }

    /// The managed list that keeps a user's grant of this `role` from covering the path that `hits`
    /// match.
    pub(super) fn ceiling_over(&self, role: Role, hits: &Hits<'_>) -> Option<&Arc<Origin>> {
        let exceeded = self
            .ceilings_on(role)
            .filter(|list| !hits.iter().any(|entry| entry.is_ceiling_for(list, role)));
        exceeded.min()
    }

    pub(super) fn ceilings_on(&self, role: Role) -> impl Iterator<Item = &Arc<Origin>> {
        let limiting = self
            .ceilings
            .iter()
            .filter(move |(_, rights)| rights.write == role.rights().write);
        limiting.map(|(list, _)| list)
    }

    /// Whether every name gets the same rulings beneath one folder as beneath the other.
    pub fn same_beneath(&self, one: &Path, other: &Path) -> bool {
        let live = |folder| self.matcher().live(self.matcher().walk(path_steps(folder)));
        live(one) == live(other)
    }

    /// Whether a link made at this path would redirect a rule: slip past a deny, or lead a grant
    /// elsewhere.
    pub fn is_pinned(&self, real: &Path) -> bool {
        let pins = |entry: &&Entry| {
            !entry.origin.source.is_automatic() || matches!(entry.role, Role::Own | Role::Protected)
        };
        let anchors = self
            .entries
            .iter()
            .filter(pins)
            .flat_map(|entry| entry.root.ancestors());
        self.pinned
            .get_or_init(|| anchors.map(Path::to_owned).collect())
            .contains(real)
            || self.is_client_state(real)
            || NESTED.iter().any(|(folder, name)| {
                real.ends_with(folder) && self.is_nested_protection(&real.join(name))
            })
    }

    /// A client writes its state on the host too, and would follow a link there.
    fn is_client_state(&self, real: &Path) -> bool {
        let is_state = |entry: &Entry| {
            matches!(entry.role, Role::Approved(_)) && entry.origin.source.is_automatic()
        };
        self.entries.iter().any(is_state) && self.hits(real).into_iter().any(is_state)
    }

    /// Whether this path would be writable if agent clients' folders, such as `.claude/skills`,
    /// were not protected at any depth.
    pub fn is_nested_protection(&self, real: &Path) -> bool {
        if !NESTED
            .iter()
            .any(|(folder, _)| path_steps(real).any(|step| step == folder.as_bytes()))
        {
            return false;
        }
        let ruling = self.judge_real(Access::Write, real, None);
        ruling.matched == MatchKind::Protected
            && Part::at(real).is_none()
            && ruling.covered
            && self
                .hits(real)
                .iter()
                .all(|entry| entry.role != Role::Protected || entry.is_nested())
    }

    /// Whether git's hooks, settings and pointers are protected at this path.
    pub fn protects_git_at(&self, real: &Path) -> bool {
        self.protects_git && !is_exempt(&self.hits(real))
    }
}

/// Whether entries that match at any depth, such as `**/*.pem`, are skipped for this path. They are
/// skipped in the runtime base and in the automatic tool grants, unless the path is in the project
/// or under an equally specific grant of the user's.
fn is_exempt(hits: &Hits<'_>) -> bool {
    let mut exempting = None;
    let mut holding = None;
    for entry in hits {
        match (entry.role, &entry.origin.source) {
            (Role::Project, _) | (Role::Automatic(_), Source::WorkingDirectory) => return false,
            (Role::Automatic(_) | Role::RuntimeBase, _) => {
                exempting = exempting.max(Some(entry.depth))
            }
            (Role::Place(_) | Role::Allow(_) | Role::Approved(_), _) => {
                holding = holding.max(Some(entry.depth))
            }
            _ => {}
        }
    }
    exempting > holding
}
