//! What a new worktree or clone needs beyond its folder. Git cannot pick up a checkout that was
//! stopped half way, so this is asked beforehand.

use std::path::{Path, PathBuf};

use pinfold_policy::{Policy, Profile, ShellMode};
use pinfold_shell::{Checkout, Concern, Effects, Finding, PathUse, Touch};

use super::git::Git;
use super::machine::{checkout_top, is_scratch, target_of};

const SKILLS: &str = ".claude/skills";

/// Adds the protected paths that the line's checkouts write.
pub(super) fn add_needs(effects: &mut Effects, policy: &Policy) {
    if !policy.profiles.has(Profile::Standard) {
        return;
    }
    for checkout in std::mem::take(&mut effects.checkouts) {
        let Some(target) = target_of(&checkout.folder, true) else {
            continue;
        };
        let folder = target.real();
        if checkout.is_worktree
            && !is_scratch(folder, policy)
            && let Some(repository) = &policy.repository
            && let Some(hooks) = repository.hooks_in_checkout(&policy.context)
        {
            effects.findings.push(Finding {
                concern: Concern::GitHooks,
                detail: Some(format!("all in {}", folder.join(hooks).display())),
                command: None,
                in_script: false,
            });
            effects.paths.push(written(folder.join(".git"), None));
        }
        if !policy.files.is_nested_protection(&folder.join(SKILLS)) {
            continue;
        }
        let may_bring_skills = match &checkout.source {
            Some(source) => has_new_skills(source, &checkout, policy) == Some(true),
            None => asks_for_a_host(effects, policy),
        };
        if may_bring_skills {
            effects.paths.extend([
                written(folder.join(SKILLS), None),
                written(folder.into(), Some(format!("*/**/{SKILLS}"))),
            ]);
        }
    }
}

fn written(path: PathBuf, pattern: Option<String>) -> PathUse {
    PathUse {
        path,
        pattern,
        touch: Touch::Write,
        is_recursive: true,
        is_redirect: false,
        command: None,
        in_script: false,
    }
}

/// What a remote repository holds is unknown. That alone is no reason for a question, but one that
/// is put anyway can cover it.
fn asks_for_a_host(effects: &Effects, policy: &Policy) -> bool {
    let is_allowed = |host: &String| {
        policy
            .network
            .judge_entry(host, &Default::default())
            .iter()
            .all(|ruling| ruling.is_granted())
    };
    policy.settings.shell_mode() != ShellMode::GuardedYolo
        && !effects.hosts.iter().all(is_allowed)
        && !effects.commands.iter().any(|command| {
            command.literal.iter().any(|word| word == "clone")
                && policy
                    .calls
                    .command(command.literal.iter().map(String::as_str))
                    .is_granted()
        })
}

/// Whether the revision has skills other than plain copies of the project's own, which the sandbox
/// lets through.
fn has_new_skills(source: &Path, checkout: &Checkout, policy: &Policy) -> Option<bool> {
    let revision = checkout.revision.as_str();
    if revision.starts_with('-') {
        return None;
    }
    let tree = Git::plain(source, policy).ask(&["ls-tree", "-rz", "--full-tree", revision])?;
    let mut skills = tree
        .split('\0')
        .filter(|entry| entry.contains(SKILLS))
        .peekable();
    if skills.peek().is_none() {
        return Some(false);
    }
    let own = policy.repository.as_ref().map(|repository| &repository.top);
    let is_link = |entry: &str| entry.starts_with("120000");
    if skills.any(is_link) || checkout_top(&source.canonicalize().ok()?).as_ref() != own {
        return Some(true);
    }
    let paths = format!(":(top,glob)**/{SKILLS}/**");
    let changed = Git::at(source, policy)?.ask(&[
        "diff",
        "--numstat",
        "--no-ext-diff",
        "--no-textconv",
        "--no-renames",
        "--ignore-submodules",
        "--diff-filter=a",
        revision,
        "--",
        &paths,
    ]);
    // A bare repository inside the project has no checkout to compare with.
    Some(changed.is_none_or(|changed| !changed.is_empty()))
}
