//! Which changes to a repository's settings can neither run code nor redirect git.

use std::collections::BTreeMap;

use super::config::parse_config;
use crate::glob::wild_matches;

/// Settings whose every value is harmless. Whatever is not listed is taken to be harmful.
const HARMLESS: &str = "\
    advice.* am.keepcr am.threeway apply.whitespace author.email author.name \
    branch.*.description branch.*.gh-merge-base branch.*.merge branch.*.rebase branch.*.vscode-merge-base \
    branch.autosetupmerge branch.autosetuprebase branch.sort checkout.defaultremote color.* column.* \
    commit.cleanup commit.gpgsign commit.verbose committer.email committer.name \
    core.abbrev core.autocrlf core.commentchar core.compression core.eol core.filemode core.ignorecase \
    core.logallrefupdates core.longpaths core.precomposeunicode core.quotepath core.repositoryformatversion \
    core.safecrlf core.sparsecheckout core.sparsecheckoutcone core.symlinks core.untrackedcache core.whitespace \
    diff.algorithm diff.colormoved diff.context diff.mnemonicprefix diff.noprefix diff.renamelimit diff.renames \
    extensions.objectformat extensions.refstorage extensions.worktreeconfig fetch.prune gc.auto gc.autodetach \
    index.sparse index.version init.defaultbranch lfs.*.access lfs.*.locksverify \
    lfs.repositoryformatversion log.date log.decorate \
    maintenance.auto merge.conflictstyle merge.ff merge.log pull.ff pull.rebase \
    push.autosetupremote push.default push.followtags rebase.autosquash rebase.autostash rebase.updaterefs \
    remote.*.fetch remote.*.gh-resolved remote.*.prune remote.*.tagopt rerere.autoupdate rerere.enabled \
    status.branch status.short status.showuntrackedfiles submodule.*.active submodule.active tag.gpgsign tag.sort \
    user.email user.name user.useconfigonly";

/// Settings that name a remote, or give an address in its place.
const CHOICES_OF_REMOTE: &str = "branch.*.remote branch.*.pushremote remote.pushdefault";
/// Settings that hold an address. Once set, they may be removed but not changed, and that of
/// `origin` stays.
const ADDRESSES: &str = "remote.*.url submodule.*.url";

/// The values of `submodule.*.update` that name no command.
const UPDATE_MODES: [&str; 4] = ["checkout", "rebase", "merge", "none"];

/// The first setting whose change from `old` to `new` may run code or redirect git; `None` if there
/// is none.
pub fn harmful_change(old: &[u8], new: &[u8]) -> Option<String> {
    harmful_change_except(old, new, |_| false)
}

/// As [`harmful_change`], but the keys that the caller accepts may be given any value.
pub fn harmful_change_except(
    old: &[u8],
    new: &[u8],
    is_accepted: impl Fn(&str) -> bool,
) -> Option<String> {
    let by_key = |content| {
        let mut settings = BTreeMap::<String, Vec<String>>::new();
        for pair in parse_config(content)? {
            settings.entry(pair.key).or_default().push(pair.value);
        }
        Some(settings)
    };
    let (Some(old), Some(new)) = (by_key(old), by_key(new)) else {
        return Some("text that git's syntax rules out".into());
    };
    let is_harmless = |key: &String| {
        let listed = |patterns: &str| {
            patterns
                .split_whitespace()
                .any(|each| wild_matches(each.as_bytes(), key.as_bytes()))
        };
        let is_plain = new
            .get(key)
            .into_iter()
            .flatten()
            .all(|value| is_plain_address(value));
        old.get(key) == new.get(key)
            || listed(HARMLESS)
            || new.get(key).is_some_and(|values| {
                values.iter().all(|value| {
                    is_accepted(key)
                        || (listed("submodule.*.update") && UPDATE_MODES.contains(&value.as_str()))
                })
            })
            || (listed(CHOICES_OF_REMOTE) && is_plain)
            || (listed(ADDRESSES)
                && is_plain
                && !(old.contains_key(key)
                    && (new.contains_key(key) || key == "remote.origin.url")))
            || (key == "core.bare" && !old.contains_key(key))
    };
    old.keys()
        .chain(new.keys())
        .find(|key| !is_harmless(key))
        .cloned()
}

/// `ext::command` and unknown schemes start a helper program, and a leading dash passes for an
/// option.
fn is_plain_address(address: &str) -> bool {
    let (scheme, rest) = address.split_once("://").unwrap_or(("file", address));
    ["https", "http", "ssh", "git", "file"].contains(&scheme)
        && !rest.starts_with('-')
        && !rest.contains("@-")
        && !rest
            .split(['/', '['])
            .next()
            .is_some_and(|first| first.contains("::"))
}

#[cfg(test)]
mod tests {
    use super::*;

    const OLD: &str =
        "[core]\nbare = false\nhooksPath = .hooks\n[remote \"origin\"]\nurl = https://a.test/r\n";

    fn adding(text: &str) -> Option<String> {
        harmful_change(OLD.as_bytes(), format!("{OLD}{text}").as_bytes())
    }

    #[test]
    fn a_tracking_branch_a_new_remote_and_an_identity_are_harmless() {
        assert_eq!(
            adding("[branch \"a.b\"]\nremote = origin\nmerge = refs/heads/a.b"),
            None
        );
        assert_eq!(
            adding(
                "[remote \"up\"]\nurl = git@a.test:r.git\nfetch = +refs/heads/*:refs/remotes/up/*"
            ),
            None
        );
        assert_eq!(adding("[user]\nname = A\nemail = a@a.test"), None);
    }

    #[test]
    fn whatever_runs_code_or_redirects_git_is_named() {
        for (text, key) in [
            ("[core]\nfsmonitor = ./x", "core.fsmonitor"),
            ("[core]\nbare = true", "core.bare"),
            ("[include]\npath = ../x", "include.path"),
            ("[alias]\nst = !./x", "alias.st"),
            (
                "[remote \"origin\"]\nurl = https://b.test/r",
                "remote.origin.url",
            ),
            ("[remote \"up\"]\nurl = ext::sh -c x", "remote.up.url"),
            ("[remote \"up\"]\nuploadpack = ./x", "remote.up.uploadpack"),
            (
                "[branch \"main\"]\nremote = helper://x",
                "branch.main.remote",
            ),
            ("[submodule \"s\"]\nupdate = !./x", "submodule.s.update"),
        ] {
            assert_eq!(adding(text).as_deref(), Some(key));
        }
    }

    #[test]
    fn removing_a_harmful_setting_is_a_change_too() {
        let without = OLD.replace("hooksPath = .hooks\n", "");
        assert_eq!(
            harmful_change(OLD.as_bytes(), without.as_bytes()).as_deref(),
            Some("core.hookspath")
        );
    }
}
