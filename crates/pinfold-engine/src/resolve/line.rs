//! Gathers the facts about a command line: its effects, where its paths really lead, and what work
//! it would lose.

use std::path::Path;

use pinfold_policy::{Policy, Profile, Registries};
use pinfold_shell::{CriticalFolders, PathUse, Touch};

use super::machine::{Host, checkout_top, is_scratch, target_of};
use super::{checkouts, lost_work, remotes};
use crate::request::{Line, LostWork, Named, Place};

fn critical_folders(policy: &Policy) -> CriticalFolders<'_> {
    let context = &policy.context;
    let top = policy
        .repository
        .as_ref()
        .map_or(&context.project, |repository| &repository.top);
    CriticalFolders {
        home: &context.home,
        project: &context.project,
        top,
    }
}

/// `is_foreign`: PowerShell or cmd may run it.
pub(super) fn resolve(
    text: &str,
    is_foreign: bool,
    cwd: &Path,
    policy: &Policy,
    has_sandbox: bool,
) -> Line {
    let analyse = if is_foreign {
        pinfold_shell::analyse_foreign
    } else {
        pinfold_shell::analyse
    };
    let mut effects = analyse(text, cwd, &Host(policy));
    let (brokered, own_host) = match has_sandbox && policy.profiles.has(Profile::Standard) {
        true => remotes::of_line(&effects, policy),
        false => Default::default(),
    };
    checkouts::add_needs(&mut effects, policy);
    let critical_folders = critical_folders(policy);
    let place = |usage: &PathUse| {
        let target = target_of(
            &usage.path,
            usage.touch != Touch::Destroy || usage.pattern.is_some(),
        )?;
        let real = target.real();
        let missing = real
            .ancestors()
            .take_while(|each| each.symlink_metadata().is_err())
            .last()
            .map(Path::to_owned);
        let is_scratch = is_scratch(real, policy);
        let holds_project = critical_folders.project.starts_with(real);
        let is_no_path = usage.touch == Touch::Mention && missing.is_some();
        let is_harmless = (is_scratch && !holds_project) || is_no_path;
        let harm = if is_harmless {
            None
        } else {
            critical_folders.harm_of(usage, real)
        };
        Some(Place {
            usage: usage.clone(),
            missing,
            harm,
            is_broad: critical_folders.is_broad(real),
            is_scratch,
            target: Named::of(target),
        })
    };
    let places: Vec<Place> = effects.paths.iter().filter_map(place).collect();
    // No rule speaks for a path that could not be judged. In a sandbox, a word that may be no path
    // does not count.
    let counts = |usage: &PathUse| !has_sandbox || usage.touch != Touch::Mention;
    let judged = places.iter().filter(|place| counts(&place.usage)).count();
    if judged < effects.paths.iter().filter(|usage| counts(usage)).count() {
        effects
            .commands
            .iter_mut()
            .for_each(|command| command.is_allowable = false);
    }
    let is_own = |folder: &Path| {
        let top = target_of(folder, true).and_then(|real| checkout_top(real.real()));
        policy
            .repository
            .as_ref()
            .is_some_and(|repository| Some(&repository.top) == top.as_ref())
    };
    let on_git = |role| {
        matches!(
            role,
            pinfold_shell::Role::SafeGit(_) | pinfold_shell::Role::GitReader
        )
    };
    let in_own_repository = effects
        .commands
        .iter()
        .map(|command| on_git(command.role) && command.folder.as_deref().is_some_and(is_own))
        .collect();
    let lost = if policy.profiles.has(Profile::Standard) {
        lost_work::find(&effects.losses, policy)
    } else {
        LostWork::default()
    };
    let registries = Registries::find(effects.hosts.iter().map(String::as_str), &policy.context);
    Line {
        text: text.into(),
        cwd: cwd.into(),
        effects,
        places,
        lost,
        registries,
        in_own_repository,
        has_sandbox,
        brokered,
        own_host,
    }
}
