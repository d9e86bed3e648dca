//! Gathers the facts about a command line: its effects, where its paths really lead, and what work it would lose.

mod git;
mod lost_work;
mod machine;
mod picking;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use pinfold_policy::{Policy, Profile, Registries, SCRATCH, Target};
use pinfold_shell::{Concern, Effects, Landmarks, PathUse, Touch};

pub(crate) use self::git::{Git, host_search_path};
pub(crate) use self::lost_work::LostWork;
use self::machine::{Host, checkout_top};
use crate::resolved::Named;

/// A command line, ready to be judged.
#[derive(Debug, Clone)]
pub(crate) struct Line {
    pub(crate) text: Arc<str>,
    pub(crate) cwd: PathBuf,
    pub(crate) effects: Effects,
    pub(crate) places: Vec<Place>,
    pub(crate) lost: LostWork,
    pub(crate) registries: Registries,
    /// For each command, whether it runs in a checkout of the project's own repository.
    pub(crate) in_own_repository: Vec<bool>,
    pub(crate) has_sandbox: bool,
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

fn landmarks(policy: &Policy) -> Landmarks<'_> {
    let context = &policy.context;
    let top = policy.repository.as_ref().map_or(&context.project, |repository| &repository.top);
    Landmarks { home: &context.home, project: &context.project, top }
}

/// A tree of the host's that is partly shown in `/tmp` is no scratch space, and neither is the rest of it.
fn is_scratch(real: &Path, policy: &Policy) -> bool {
    let tree = |path: &'_ Path| Some(path.strip_prefix(SCRATCH).ok()?.iter().next().map(ToOwned::to_owned));
    let grants = policy.files.entries().iter().filter(|entry| entry.role.is_grant()).map(|entry| entry.root.as_path());
    let mut shown = grants.chain([policy.context.home.as_path(), &policy.context.project]).filter_map(tree);
    tree(real).is_some_and(|own| !shown.any(|other| other.is_none() || other == own))
}

/// Removing a link removes the link, unless a final slash leads through it.
fn resolve(path: &Path, follows_last: bool) -> Option<Target> {
    let is_through = follows_last || path.as_os_str().as_encoded_bytes().ends_with(b"/");
    match path.parent().zip(path.file_name()).filter(|_| !is_through && path.is_symlink()) {
        Some((folder, name)) => {
            let real = Target::resolve(folder, "".as_ref()).ok()?.real().join(name);
            Some(Target::new(pinfold_policy::Resolution { real, ..Default::default() }))
        }
        None => Target::resolve("/".as_ref(), path).ok(),
    }
}

impl Line {
    /// `is_foreign`: PowerShell or cmd may run it.
    pub(crate) fn of(text: &str, is_foreign: bool, cwd: &Path, policy: &Policy, has_sandbox: bool) -> Self {
        let analyse = if is_foreign { pinfold_shell::analyse_foreign } else { pinfold_shell::analyse };
        let mut effects = analyse(text, cwd, &Host(policy));
        let landmarks = landmarks(policy);
        let place = |usage: &PathUse| {
            let target = resolve(&usage.path, usage.touch != Touch::Destroy || usage.pattern.is_some())?;
            let real = target.real();
            let missing =
                real.ancestors().take_while(|each| each.symlink_metadata().is_err()).last().map(Path::to_owned);
            let is_scratch = is_scratch(real, policy);
            let holds_project = landmarks.project.starts_with(real);
            let harm = landmarks
                .harm_of(usage, real)
                .filter(|_| (!is_scratch || holds_project) && (usage.touch != Touch::Mention || missing.is_none()));
            Some(Place {
                usage: usage.clone(),
                missing,
                harm,
                is_broad: landmarks.is_broad(real),
                is_scratch,
                target: Named::of(target),
            })
        };
        let places: Vec<Place> = effects.paths.iter().filter_map(place).collect();
        // No rule speaks for a path that could not be judged. In a sandbox, a word that may be no path does not count.
        let counts = |usage: &PathUse| !has_sandbox || usage.touch != Touch::Mention;
        let judged = places.iter().filter(|place| counts(&place.usage)).count();
        if judged < effects.paths.iter().filter(|usage| counts(usage)).count() {
            effects.commands.iter_mut().for_each(|command| command.is_allowable = false);
        }
        let is_own = |folder: &Path| {
            let top = resolve(folder, true).and_then(|real| checkout_top(real.real()));
            policy.repository.as_ref().is_some_and(|repository| Some(&repository.top) == top.as_ref())
        };
        let on_git = |role| matches!(role, pinfold_shell::Role::Shape(_) | pinfold_shell::Role::GitReader);
        let in_own_repository = effects
            .commands
            .iter()
            .map(|command| on_git(command.role) && command.folder.as_deref().is_some_and(is_own))
            .collect();
        let lost = if policy.profiles.has(Profile::Standard) {
            LostWork::of(&effects.losses, policy)
        } else {
            LostWork::default()
        };
        let registries = Registries::find(effects.hosts.iter().map(String::as_str), &policy.context);
        Self { text: text.into(), cwd: cwd.into(), effects, places, lost, registries, in_own_repository, has_sandbox }
    }
}
