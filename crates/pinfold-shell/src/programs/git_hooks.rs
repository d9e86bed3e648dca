//! The programs that install git hooks, and the package scripts that run them.

use std::path::Path;

use super::run::Run;
use crate::argument::{Argument, Stream};
use crate::concern::Concern;
use crate::effects::Touch;
use crate::machine::Repository;
use crate::options::{Options, listed};
use crate::walk::Walker;

pub(super) const NAMES: &str = "husky lefthook pre-commit";
const HOOKS: &str = "applypatch-msg pre-applypatch post-applypatch pre-commit pre-merge-commit prepare-commit-msg commit-msg post-commit \
    pre-rebase post-checkout post-merge pre-push post-rewrite pre-auto-gc";
const LEFTHOOK_FILES: &str =
    "lefthook.yml lefthook.yaml .lefthook.yml .lefthook.yaml lefthook.toml lefthook.json";

pub(super) fn run(walker: &mut Walker<'_>, run: Run<'_>) -> Stream {
    let options = Options::of(run.arguments, "-t -c --hook-type --config");
    let Some(repository) = walker.repository() else {
        return walker.mention(run.arguments);
    };
    match (run.name, options.operand(0)) {
        _ if options.has_exactly("-h --help -v --version") => {}
        ("husky", "init") => install_husky(walker, &repository, ""),
        ("husky", _) => repeat_husky(walker, &repository, [0, 1].map(|at| options.operand(at))),
        ("lefthook", "install" | "add") => {
            let hooks = lefthook_hooks(walker, &repository);
            install(walker, &repository, &hooks.join(", "));
        }
        ("pre-commit", "install") => {
            let named: Vec<&str> = options
                .values("-t --hook-type")
                .map(|hook| &*hook.text)
                .collect();
            let hooks = if named.is_empty() {
                "pre-commit".into()
            } else {
                named.join(", ")
            };
            install(walker, &repository, &hooks);
        }
        ("lefthook" | "pre-commit", "uninstall") => write(walker, &hooks_folder(&repository)),
        _ => {}
    }
    walker.mention(run.arguments)
}

/// Notes the hooks that these scripts of `package.json` would newly install. The scripts are not
/// walked, since whatever else they do is left to the sandbox.
pub(super) fn note_scripts(walker: &mut Walker<'_>, names: &str) {
    let scripts = match walker.state.folder() {
        Some(folder) => walker.machine.package_scripts(folder, names),
        None => return,
    };
    if scripts.is_empty() {
        return;
    }
    let Some(repository) = walker.repository() else {
        return;
    };
    for command in scripts
        .iter()
        .flat_map(|text| text.split(['&', '|', ';', '(', ')']))
    {
        let words = command
            .split_whitespace()
            .map(|word| word.trim_matches(['"', '\'']));
        let words: Vec<&str> = words
            .skip_while(|word| listed("npx pnpm yarn exec", word))
            .collect();
        match words[..] {
            ["husky", ..] => {
                let operands = [1, 2].map(|at| words.get(at).copied().unwrap_or_default());
                repeat_husky(walker, &repository, operands);
            }
            ["lefthook", "install", ..] => {
                let hooks = lefthook_hooks(walker, &repository);
                let is_installed = |hook: &&str| {
                    let text = walker.machine.read(&hooks_folder(&repository).join(hook));
                    text.is_some_and(|text| text.contains("lefthook"))
                };
                if !hooks.iter().all(is_installed) {
                    install(walker, &repository, &hooks.join(", "));
                }
            }
            ["git", "config", .., key, folder] if key.eq_ignore_ascii_case("core.hookspath") => {
                move_hooks(walker, &repository, folder);
            }
            _ => {}
        }
    }
}

/// `git config core.hooksPath FOLDER`, which needs nothing if that is the setting already.
fn move_hooks(walker: &mut Walker<'_>, repository: &Repository, folder: &str) {
    if repository.hooks_path.as_deref() != Some(folder) {
        note_folder(walker, repository, &repository.top.join(folder));
    }
}

/// Husky writes the same files each time, which the sandbox lets through.
fn repeat_husky(walker: &mut Walker<'_>, repository: &Repository, operands: [&str; 2]) {
    let folder = operands[usize::from(operands[0] == "install")];
    let own = format!("{}/_", if folder.is_empty() { ".husky" } else { folder });
    let is_installed = repository.hooks_path.as_ref() == Some(&own)
        && walker.machine.is_folder(&repository.top.join(&own));
    let is_off = walker
        .state
        .variable("HUSKY")
        .is_some_and(|value| value.text == "0");
    if !is_installed && !is_off && !folder.contains("..") && !folder.starts_with('/') {
        install_husky(walker, repository, folder);
    }
}

fn install_husky(walker: &mut Walker<'_>, repository: &Repository, folder: &str) {
    let folder = repository
        .top
        .join(if folder.is_empty() { ".husky" } else { folder });
    if folder.ends_with(".husky") && !walker.machine.is_folder(&folder) {
        walker.note_about(
            Concern::GitHooks,
            folder.join("pre-commit").to_string_lossy(),
        );
    }
    note_folder(walker, repository, &folder);
    write(walker, &folder);
}

/// The sandbox lets a line move the hooks only if it may write those in the git folder.
fn note_folder(walker: &mut Walker<'_>, repository: &Repository, folder: &Path) {
    walker.note_about(Concern::GitHooks, format!("all in {}", folder.display()));
    for hook in HOOKS.split_ascii_whitespace() {
        if walker.machine.read(&folder.join(hook)).is_some() {
            walker.note_about(Concern::GitHooks, hook);
        }
    }
    write(walker, &repository.hooks);
}

fn lefthook_hooks(walker: &Walker<'_>, repository: &Repository) -> Vec<&'static str> {
    let files = LEFTHOOK_FILES
        .split(' ')
        .map(|name| repository.top.join(name));
    let text: String = files
        .filter_map(|file| walker.machine.read(&file))
        .collect();
    let is_named = |hook: &&str| {
        text.split(|each: char| !each.is_alphanumeric() && each != '-')
            .any(|word| word == *hook)
    };
    HOOKS.split_ascii_whitespace().filter(is_named).collect()
}

fn hooks_folder(repository: &Repository) -> std::path::PathBuf {
    match &repository.hooks_path {
        Some(folder) => repository.top.join(folder),
        None => repository.hooks.clone(),
    }
}

fn install(walker: &mut Walker<'_>, repository: &Repository, hooks: &str) {
    match hooks {
        "" => walker.note(Concern::GitHooks),
        _ => walker.note_about(Concern::GitHooks, hooks),
    }
    write(walker, &hooks_folder(repository));
}

fn write(walker: &mut Walker<'_>, folder: &Path) {
    walker.touch(
        &Argument::known(folder.to_string_lossy()),
        Touch::Write,
        true,
    );
}
