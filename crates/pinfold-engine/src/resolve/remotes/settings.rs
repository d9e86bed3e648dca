//! What git's settings say of remotes, branches and submodules.

use std::path::{Path, PathBuf};

use pinfold_policy::Policy;
use pinfold_shell::Branch;

use crate::resolve::git::Git;
use crate::resolve::machine::checkout_top;

/// Git's settings in one folder.
pub(super) struct Settings<'a> {
    pub(super) policy: &'a Policy,
    pub(super) folder: PathBuf,
    pub(super) pairs: Vec<(String, String)>,
    /// The branch that is checked out, once that has been asked.
    head: std::cell::OnceCell<Option<String>>,
}

fn pairs_in(listing: &str) -> Vec<(String, String)> {
    let pairs = listing
        .split_terminator('\0')
        .map(|pair| pair.split_once('\n').unwrap_or((pair, "true")));
    pairs
        .map(|(key, value)| (key.into(), value.into()))
        .collect()
}

impl<'a> Settings<'a> {
    pub(super) fn of(folder: &Path, policy: &'a Policy) -> Option<Self> {
        let pairs = pairs_in(&Git::plain(folder, policy).ask(&["config", "-z", "--list"])?);
        Some(Self {
            policy,
            folder: folder.into(),
            pairs,
            head: Default::default(),
        })
    }

    pub(super) fn ask(&self, arguments: &[&str]) -> Option<String> {
        Some(
            Git::plain(&self.folder, self.policy)
                .ask(arguments)?
                .trim_end()
                .into(),
        )
    }

    pub(super) fn all(&self, key: &str) -> Vec<&str> {
        self.pairs
            .iter()
            .filter(|pair| pair.0 == key)
            .map(|pair| pair.1.as_str())
            .collect()
    }

    pub(super) fn get(&self, key: &str) -> Option<&str> {
        self.all(key).pop()
    }

    /// The middle of each key of this shape, with its value.
    pub(super) fn sections<'s>(
        &'s self,
        start: &'s str,
        end: &'s str,
    ) -> impl Iterator<Item = (&'s str, &'s str)> {
        self.pairs.iter().filter_map(move |(key, value)| {
            Some((key.strip_prefix(start)?.strip_suffix(end)?, value.as_str()))
        })
    }

    pub(super) fn branch(&self, branch: &Branch) -> Option<String> {
        match branch {
            Branch::Named(name) => Some(name.clone()),
            Branch::Perhaps(name) if !self.folder.join(name).exists() => Some(name.clone()),
            Branch::Unchanged | Branch::Perhaps(_) => {
                let head = || {
                    Some(
                        self.ask(&["symbolic-ref", "-q", "HEAD"])?
                            .strip_prefix("refs/heads/")?
                            .to_owned(),
                    )
                };
                self.head.get_or_init(head).clone()
            }
            Branch::Unknown => None,
        }
    }

    pub(super) fn of_branch(&self, branch: &Branch, name: &str) -> Option<&str> {
        self.sections("branch.", &format!(".{name}")).next()?;
        self.get(&format!("branch.{}.{name}", self.branch(branch)?))
    }

    pub(super) fn default_remote(&self, branch: &Branch) -> &str {
        let only = || {
            Some(self.sections("remote.", ".url").next()?.0)
                .filter(|_| self.get("remote.origin.url").is_none())
        };
        self.of_branch(branch, "remote")
            .or_else(only)
            .unwrap_or("origin")
    }

    pub(super) fn rewritten(&self, address: &str, key: &str) -> Option<String> {
        let fitting = self
            .sections("url.", key)
            .filter(|(_, start)| address.starts_with(start));
        fitting
            .max_by_key(|(_, start)| start.len())
            .map(|(base, start)| format!("{base}{}", &address[start.len()..]))
    }

    /// Where a remote's name or an address leads. A name that git does not know leads nowhere.
    pub(super) fn addresses(&self, remote: &str, is_push: bool) -> Vec<String> {
        let usual = |address: &str| {
            self.rewritten(address, ".insteadof")
                .unwrap_or_else(|| address.into())
        };
        let (mut urls, for_pushes) = (
            self.all(&format!("remote.{remote}.url")),
            self.all(&format!("remote.{remote}.pushurl")),
        );
        if urls.is_empty() && remote.contains([':', '/']) {
            urls.push(remote);
        }
        match is_push {
            true if !for_pushes.is_empty() => for_pushes.into_iter().map(usual).collect(),
            true => urls
                .into_iter()
                .map(|url| {
                    self.rewritten(url, ".pushinsteadof")
                        .unwrap_or_else(|| usual(url))
                })
                .collect(),
            false => urls.into_iter().take(1).map(usual).collect(),
        }
    }

    /// A submodule's address may be relative to its repository's.
    pub(super) fn absolute(&self, address: &str, branch: &Branch) -> String {
        let remote = self.default_remote(branch);
        let (mut base, mut rest) = (
            self.get(&format!("remote.{remote}.url"))
                .unwrap_or(".")
                .trim_end_matches('/'),
            address,
        );
        if !address.starts_with("./") && !address.starts_with("../") {
            return address.into();
        }
        let mut separator = '/';
        while let Some((step @ ("." | ".."), after)) = rest.split_once('/') {
            if let Some(at) = base.rfind(['/', ':']).filter(|_| step == "..") {
                (base, separator) = (&base[..at], char::from(base.as_bytes()[at]));
            }
            rest = after;
        }
        format!("{base}{separator}{rest}")
    }

    pub(super) fn submodules(&self, branch: &Branch) -> Vec<String> {
        let top = checkout_top(&self.folder).unwrap_or_default();
        let file = top.join(".gitmodules");
        let listing = file
            .is_file()
            .then(|| {
                self.ask(&[
                    "config",
                    "-z",
                    "--no-includes",
                    "--file",
                    file.to_str()?,
                    "--list",
                ])
            })
            .flatten();
        let declared = pairs_in(&listing.unwrap_or_default())
            .into_iter()
            .filter(|(key, _)| key.starts_with("submodule.") && key.ends_with(".url"));
        declared
            .flat_map(|(key, address)| {
                self.addresses(
                    &self.absolute(self.get(&key).unwrap_or(&address), branch),
                    false,
                )
            })
            .collect()
    }
}
