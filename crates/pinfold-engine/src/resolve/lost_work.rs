//! What work a line would lose: what git could not bring back, and no build would make again.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use pinfold_policy::{Access, MatchKind, Policy};
use pinfold_shell::{Loss, is_credential};

use super::git::Git;
use super::machine::{checkout_top, is_scratch, target_of};
use super::picking::picks;
use crate::request::LostWork;

/// Names that are output wherever they stand, even if no ignore file says so.
const OUTPUT_FOLDERS: &[&str] = &[
    "__pycache__",
    "node_modules",
    ".pytest_cache",
    ".mypy_cache",
    ".ruff_cache",
    ".tox",
    ".DS_Store",
];
const OUTPUT_ENDINGS: &[&str] = &["pyc", "pyo", "o", "class", "egg-info"];
/// Names that are output in a folder that git does not keep.
const USUAL_OUTPUT: &[&str] = &["target", "build", "dist", ".venv"];
/// More questions than this to git, for one line, are not asked.
const MAX_QUESTIONS: usize = 16;

/// Which of git's status entries a loss takes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Takes {
    unstaged: bool,
    staged: bool,
    untracked: bool,
    ignored: bool,
}

const EVERYTHING: Takes = Takes {
    unstaged: true,
    staged: true,
    untracked: true,
    ignored: true,
};

pub(crate) fn is_build_output(path: &Path) -> bool {
    let is_named = |step: &Path| {
        OUTPUT_FOLDERS.iter().any(|name| step == Path::new(name))
            || OUTPUT_ENDINGS
                .iter()
                .any(|ending| step.extension().is_some_and(|own| own == *ending))
    };
    path.iter().map(Path::new).any(is_named)
}

struct Survey<'a> {
    policy: &'a Policy,
    lost: LostWork,
    /// The pathspecs to ask about, by folder.
    statuses: BTreeMap<(PathBuf, Takes), Vec<String>>,
    /// Each path that is deleted, or the folder and pattern that pick what is.
    deleted: Vec<(PathBuf, Option<String>)>,
    questions: usize,
}

pub(super) fn find(losses: &[Loss], policy: &Policy) -> LostWork {
    let mut survey = Survey {
        policy,
        lost: LostWork::default(),
        statuses: BTreeMap::new(),
        deleted: Vec::new(),
        questions: 0,
    };
    for loss in losses {
        survey.lost.is_unsure |= survey.add(loss).is_none();
    }
    while let Some(((folder, takes), paths)) = survey.statuses.pop_first() {
        survey.lost.is_unsure |= survey.status(&folder, takes, &paths).is_none();
    }
    survey.lost.has_gate = !survey.lost.is_nothing() && pinfold_sandbox::has_gate();
    survey.lost.items.sort();
    survey.lost.items.dedup();
    survey.lost
}

impl<'a> Survey<'a> {
    fn lose(&mut self, path: &Path, state: &str) {
        self.lost.items.push(format!(
            "{} ({state})",
            self.policy.context.abbreviate(path).display()
        ));
    }

    fn git<'f>(&mut self, folder: &'f Path) -> Option<Git<'f>>
    where
        'a: 'f,
    {
        self.questions += 1;
        if self.questions > MAX_QUESTIONS {
            None
        } else {
            Git::at(folder, self.policy)
        }
    }

    /// `None` if what it would lose cannot be told.
    fn add(&mut self, loss: &Loss) -> Option<()> {
        let folder = match loss {
            Loss::Unknown => return None,
            Loss::Files { path, pattern } => {
                return self.files(
                    target_of(path, pattern.is_some())?.real(),
                    pattern.as_deref(),
                );
            }
            Loss::Changes { folder, .. }
            | Loss::Untracked { folder, .. }
            | Loss::Commits { folder, .. }
            | Loss::Stashes { folder } => target_of(folder, true)?,
        };
        let folder = folder.real();
        if is_scratch(folder, self.policy) || (folder.exists() && checkout_top(folder).is_none()) {
            return Some(());
        }
        let mut ask = |takes, paths: &[String], whole: &str| {
            let specs = self.statuses.entry((folder.into(), takes)).or_default();
            specs.extend(if paths.is_empty() {
                vec![whole.into()]
            } else {
                paths.to_vec()
            });
        };
        match loss {
            Loss::Changes { paths, staged, .. } => ask(
                Takes {
                    unstaged: true,
                    staged: *staged,
                    untracked: false,
                    ignored: false,
                },
                paths,
                ":/",
            ),
            Loss::Untracked { paths, ignored, .. } => ask(
                Takes {
                    unstaged: false,
                    staged: false,
                    untracked: true,
                    ignored: *ignored,
                },
                paths,
                ".",
            ),
            Loss::Commits { branch, kept, .. } => {
                return self.commits(folder, branch, kept.as_deref());
            }
            _ => {
                let stashes = self.git(folder)?.ask(&[
                    "for-each-ref",
                    "--format=%(subject)",
                    "refs/stash",
                ])?;
                self.lost.items.extend(
                    stashes
                        .lines()
                        .map(|subject| format!("stashes (the latest: {subject})")),
                );
            }
        }
        Some(())
    }

    fn files(&mut self, real: &Path, pattern: Option<&str>) -> Option<()> {
        let holds_project = self.policy.context.project.starts_with(real);
        if (is_scratch(real, self.policy) && !holds_project) || real.symlink_metadata().is_err() {
            return Some(());
        }
        if pattern.is_some_and(|pattern| pattern.split('/').any(|step| step == "..")) {
            return None;
        }
        let top = checkout_top(if real.is_symlink() {
            real.parent()?
        } else {
            real
        });
        let Some((top, inside)) = top
            .as_deref()
            .and_then(|top| Some((top, real.strip_prefix(top).ok()?)))
        else {
            let named = real.join(pattern.unwrap_or_default());
            let own = named.strip_prefix(&self.policy.context.project).ok();
            if !own.is_some_and(|own| {
                is_build_output(own)
                    || own
                        .iter()
                        .next()
                        .is_some_and(|first| USUAL_OUTPUT.iter().any(|name| first == *name))
            }) {
                self.lose(&named.components().collect::<PathBuf>(), "not in git");
            }
            return Some(());
        };
        if inside.starts_with(".git") || (inside.as_os_str().is_empty() && pattern.is_none()) {
            if real.extension().is_none_or(|ending| ending != "lock") {
                self.lose(real, "a repository's history");
            }
            return Some(());
        }
        if pattern.is_some() && picks(real, pattern, &top.join(".git")) {
            self.lose(&top.join(".git"), "a repository's history");
        }
        self.deleted.push((real.into(), pattern.map(Into::into)));
        let inside = inside.to_str()?;
        let specs = self.statuses.entry((top.into(), EVERYTHING)).or_default();
        match pattern.map(|pattern| pattern.trim_end_matches('/')) {
            None => specs.push(format!(":(literal){inside}")),
            Some(pattern) => {
                let folder: String = inside
                    .chars()
                    .flat_map(|c| "*?[\\".contains(c).then_some('\\').into_iter().chain([c]))
                    .collect();
                let glob = format!(
                    ":(glob){folder}{}{pattern}",
                    if inside.is_empty() { "" } else { "/" }
                );
                specs.extend([format!("{glob}/**"), glob]);
            }
        }
        Some(())
    }

    fn status(&mut self, folder: &Path, takes: Takes, paths: &[String]) -> Option<()> {
        let (git, top) = (self.git(folder)?, checkout_top(folder)?);
        let paths = || paths.iter().map(String::as_str);
        // Git would go into a submodule with that one's own settings, so each is asked about
        // separately.
        let mut arguments = vec![
            "status",
            "--porcelain",
            "-z",
            "--no-renames",
            "--ignore-submodules=dirty",
        ];
        arguments.push(if takes.untracked {
            "--untracked-files=all"
        } else {
            "--untracked-files=no"
        });
        arguments.extend(
            takes
                .ignored
                .then_some("--ignored=matching")
                .into_iter()
                .chain(["--"])
                .chain(paths()),
        );
        for entry in git.ask(&arguments)?.split_terminator('\0') {
            let (code, name) = (
                entry.as_bytes().first_chunk::<2>()?,
                Path::new(entry.get(3..)?),
            );
            let path = top.join(name);
            match code {
                b"??" if is_build_output(name) => {}
                b"??" => self.lose(&path, "untracked"),
                // Git lists an ignored folder if a pattern might reach into it.
                b"!!"
                    if takes == EVERYTHING
                        && !self
                            .deleted
                            .iter()
                            .any(|(root, pattern)| picks(root, pattern.as_deref(), &path)) => {}
                b"!!" if self.is_precious(&path, name) => {
                    self.lose(&path, "ignored, but no build output")
                }
                b"!!" => {}
                [_, b'M' | b'T' | b'U' | b'A'] if takes.unstaged => self.lose(&path, "modified"),
                [b'M' | b'T' | b'U' | b'A', _] if takes.staged => self.lose(&path, "staged"),
                _ => {}
            }
        }
        if takes == EVERYTHING && top.join(".gitmodules").exists() {
            let listed = git.ask(
                &["ls-files", "-z", "--stage", "--"]
                    .into_iter()
                    .chain(paths())
                    .collect::<Vec<_>>(),
            )?;
            let submodules = listed
                .split('\0')
                .filter(|entry| entry.starts_with("160000"))
                .filter_map(|entry| Some(top.join(entry.split_once('\t')?.1)));
            self.statuses.extend(
                submodules
                    .filter(|folder| folder.join(".git").exists())
                    .map(|folder| ((folder, EVERYTHING), vec![".".into()])),
            );
        }
        Some(())
    }

    /// Ignored files are taken for build output, but for keys, local settings and whole
    /// repositories.
    fn is_precious(&self, path: &Path, name: &Path) -> bool {
        is_credential(name)
            || path.join(".git").exists()
            || self
                .policy
                .files
                .judge_real(Access::Read, path, None)
                .matched
                >= MatchKind::Asked
    }

    /// The commits that no other branch, tag or remote has.
    fn commits(&mut self, folder: &Path, branch: &str, kept: Option<&str>) -> Option<()> {
        let git = self.git(folder)?;
        let name = match branch {
            "HEAD" => git.ask(&["branch", "--show-current"])?.trim().to_owned(),
            named
                if git
                    .ask(&["for-each-ref", &format!("refs/heads/{named}")])?
                    .is_empty() =>
            {
                return Some(());
            }
            named => named.to_owned(),
        };
        let (tip, own) = (
            if branch == "HEAD" {
                branch.into()
            } else {
                format!("refs/heads/{name}")
            },
            format!("--exclude={name}"),
        );
        let mut arguments = vec![
            "rev-list",
            "--oneline",
            "--max-count=20",
            &tip,
            "--not",
            &own,
            "--branches",
            "--remotes",
            "--tags",
        ];
        arguments.extend(
            kept.filter(|kept| !kept.starts_with('-'))
                .into_iter()
                .chain(["--"]),
        );
        let commits = git.ask(&arguments)?;
        self.lost
            .items
            .extend(commits.lines().map(|commit| format!("commit {commit}")));
        Some(())
    }
}
