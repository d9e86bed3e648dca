//! From the remotes, branches and forges that a line names to the addresses and references that the
//! broker serves.

mod forge;
mod settings;

use std::path::Path;

use pinfold_policy::git::{Remote, Transport, host_of, without_login};
use pinfold_policy::{Policy, RemoteAccess, RepositoryAccess};
use pinfold_shell::{Branch, Effects, ForgeAction, RemoteRequest, RemoteUse};

use self::settings::Settings;
use crate::request::Brokered;

/// Far above the folders that a real line uses git in. Each costs a run of git.
const MAX_FOLDERS: usize = 16;
const ANY_BRANCH: &str = "refs/heads/*";

impl Settings<'_> {
    /// `None` if the broker could not do what the person's git does for this address.
    fn fetching(&self, address: &str) -> Option<RepositoryAccess> {
        let remote =
            Remote::parse(address).filter(|remote| !self.policy.network.forbids_remote(remote))?;
        let address = without_login(address);
        let is_special = |(key, value): &(String, String)| {
            let Some((scope, name)) = key
                .strip_prefix("http")
                .and_then(|rest| rest.rsplit_once('.'))
            else {
                return false;
            };
            let needs_own_client =
                matches!(name, "sslcert" | "proxy" | "cookiefile" | "pinnedpubkey")
                    || (name == "sslverify"
                        && ["false", "no", "off", "0"].contains(&&*value.to_lowercase()));
            needs_own_client
                && !value.is_empty()
                && (scope.is_empty() || scope.contains(&remote.host))
        };
        let has_special = self.pairs.iter().any(is_special)
            || ["GIT_SSL_NO_VERIFY", "GIT_SSL_CERT"]
                .iter()
                .any(|name| self.policy.context.variable(name).is_some());
        (remote.transport == Transport::Ssh || !has_special)
            .then(|| RepositoryAccess::fetching(address))
    }

    /// A fetch goes on into the submodules that have changed. Their addresses are the agent's to
    /// write, so only those on the same host count.
    fn fetch(&self, remotes: &[&str], branch: &Branch) -> Option<Vec<RepositoryAccess>> {
        let addresses: Vec<String> = remotes
            .iter()
            .flat_map(|remote| self.addresses(remote, false))
            .collect();
        let mut all: Vec<_> = addresses
            .iter()
            .map(|address| self.fetching(address))
            .collect::<Option<_>>()?;
        if self.sections("submodule.", ".url").next().is_some() {
            let is_near =
                |address: &String| addresses.iter().any(|own| host_of(own) == host_of(address));
            all.extend(
                self.submodules(branch)
                    .into_iter()
                    .filter(is_near)
                    .filter_map(|address| self.fetching(&address)),
            );
        }
        Some(all)
    }

    /// The repositories of a push, and the protected branches that it names.
    fn push(
        &self,
        remote: Option<&str>,
        refspecs: &[String],
        has_tags: bool,
        branch: &Branch,
    ) -> Option<(Vec<RepositoryAccess>, Vec<String>)> {
        let chosen = || {
            self.of_branch(branch, "pushremote")
                .or(self.get("remote.pushdefault"))
        };
        let remote = remote
            .or_else(chosen)
            .unwrap_or_else(|| self.default_remote(branch));
        let current = || {
            self.branch(branch)
                .map_or(ANY_BRANCH.into(), |name| format!("refs/heads/{name}"))
        };
        let configured = self.all(&format!("remote.{remote}.push"));
        let refspecs: Vec<&str> = match self.get("push.default") {
            _ if !refspecs.is_empty() => refspecs.iter().map(String::as_str).collect(),
            _ if !configured.is_empty() => configured,
            Some("matching") => vec![ANY_BRANCH],
            Some("upstream" | "tracking") => {
                vec![self.of_branch(branch, "merge").unwrap_or("HEAD")]
            }
            _ => vec!["HEAD"],
        };
        let (mut pushes, mut deletes) = (Vec::new(), Vec::new());
        for refspec in refspecs {
            match refspec
                .trim_start_matches('+')
                .rsplit_once(':')
                .unwrap_or(("-", refspec.trim_start_matches('+')))
            {
                ("", "") => pushes.push(ANY_BRANCH.into()),
                ("", name) => deletes.push(name.to_owned()),
                (_, "HEAD" | "@") => pushes.push(current()),
                (_, name) => pushes.push(name.into()),
            }
        }
        if has_tags || self.get("push.followtags") == Some("true") {
            pushes.push("refs/tags/*".into());
        }
        // This record is the agent's to write, so it only spares a failed try: the broker asks the remote.
        let recorded = self
            .policy
            .protects_default_branch()
            .then(|| self.ask(&["symbolic-ref", "-q", &format!("refs/remotes/{remote}/HEAD")]))
            .flatten();
        let default = recorded
            .as_ref()
            .and_then(|name| name.strip_prefix(&format!("refs/remotes/{remote}/")));
        let named = pushes
            .iter()
            .chain(&deletes)
            .map(|name| name.strip_prefix("refs/heads/").unwrap_or(name));
        let is_protected = |name: &&str| {
            !name.contains('*')
                && !name.starts_with("refs/")
                && (default == Some(name)
                    || self.policy.protects_branch(&format!("refs/heads/{name}")))
        };
        let protected = named.filter(is_protected).map(Into::into).collect();
        let access = |address: &String| {
            Some(RepositoryAccess {
                pushes: pushes.clone(),
                deletes: deletes.clone(),
                ..self.fetching(address)?
            })
        };
        Some((
            self.addresses(remote, true)
                .iter()
                .map(access)
                .collect::<Option<_>>()?,
            protected,
        ))
    }

    fn resolve(&self, usage: &RemoteUse) -> Brokered {
        let (access, protected) = self.served(usage).unzip();
        let addresses: Vec<String> = match &access {
            Some(access) => access
                .repositories
                .iter()
                .map(|each| each.address.clone())
                .collect(),
            None if matches!(usage.request, RemoteRequest::FetchAll) => self
                .sections("remote.", ".url")
                .map(|(_, address)| address.into())
                .collect(),
            None => Vec::new(),
        };
        let hosts = addresses
            .iter()
            .filter_map(|address| host_of(address))
            .collect();
        Brokered {
            command: usage.command,
            access,
            hosts,
            protected: protected.unwrap_or_default(),
        }
    }

    /// The access, and the protected branches in it. `None` if the broker cannot serve it.
    fn served(&self, usage: &RemoteUse) -> Option<(RemoteAccess, Vec<String>)> {
        let (branch, mut protected) = (&usage.branch, Vec::new());
        let with_submodules = |addresses: Vec<String>, has_submodules| {
            let remote = addresses
                .into_iter()
                .filter(|address| address.contains(':') && !address.starts_with("file:"));
            remote
                .map(|address| {
                    Some(RepositoryAccess {
                        has_submodules,
                        ..self.fetching(&address)?
                    })
                })
                .collect::<Option<Vec<_>>>()
        };
        let repositories = match &usage.request {
            RemoteRequest::Fetch(remote) => self.fetch(
                &[remote
                    .as_deref()
                    .unwrap_or_else(|| self.default_remote(branch))],
                branch,
            )?,
            RemoteRequest::FetchAll => self.fetch(
                &self
                    .sections("remote.", ".url")
                    .map(|(name, _)| name)
                    .collect::<Vec<_>>(),
                branch,
            )?,
            RemoteRequest::Address {
                address,
                has_submodules,
            } => with_submodules(
                self.addresses(&self.absolute(address, branch), false),
                *has_submodules,
            )?,
            RemoteRequest::Submodules { is_recursive } => {
                with_submodules(self.submodules(branch), *is_recursive)?
            }
            RemoteRequest::Push {
                remote,
                refspecs,
                has_tags,
            } => {
                let repositories;
                (repositories, protected) =
                    self.push(remote.as_deref(), refspecs, *has_tags, branch)?;
                repositories
            }
            RemoteRequest::Forge {
                host,
                repository,
                action,
            } => {
                let access = self.forge(host.as_deref(), repository.as_deref(), *action)?;
                return Some((access, protected));
            }
        };
        Some((
            RemoteAccess {
                repositories,
                forges: Vec::new(),
            },
            protected,
        ))
    }
}

/// Looks each folder's settings up once.
struct Resolver<'a> {
    policy: &'a Policy,
    known: Vec<Settings<'a>>,
}

impl<'a> Resolver<'a> {
    fn settings(&mut self, folder: &Path) -> Option<&Settings<'a>> {
        if !self.known.iter().any(|known| known.folder == folder) && self.known.len() < MAX_FOLDERS
        {
            self.known.push(Settings::of(folder, self.policy)?);
        }
        self.known.iter().find(|known| known.folder == folder)
    }

    fn resolve(&mut self, usage: &RemoteUse, effects: &Effects) -> Option<Brokered> {
        let is_anywhere = matches!(
            usage.request,
            RemoteRequest::Address { .. }
                | RemoteRequest::Forge {
                    action: ForgeAction::Read,
                    ..
                }
                | RemoteRequest::Forge {
                    repository: Some(_),
                    ..
                }
        );
        let mut folder = usage
            .folder
            .as_deref()
            .or(is_anywhere.then_some(&self.policy.context.project))?;
        // A worktree that the line is yet to make has the settings of its source.
        if let Some(made) = effects
            .checkouts
            .iter()
            .find(|made| made.is_worktree && folder.starts_with(&made.folder))
        {
            folder = made.source.as_deref()?;
        }
        Some(
            self.settings(folder.ancestors().find(|each| each.is_dir())?)?
                .resolve(usage),
        )
    }
}

/// What the broker would serve to each command that stands in the line itself.
pub(super) fn of_line(effects: &Effects, policy: &Policy) -> (Vec<Brokered>, Option<String>) {
    let mut own = effects
        .remotes
        .iter()
        .filter(|usage| !usage.in_script)
        .peekable();
    if own.peek().is_none() || !pinfold_sandbox::has_gate() {
        return (Vec::new(), None);
    }
    let mut resolver = Resolver {
        policy,
        known: Vec::new(),
    };
    let unserved = |usage: &RemoteUse| Brokered {
        command: usage.command,
        access: None,
        hosts: Vec::new(),
        protected: Vec::new(),
    };
    let all = own
        .map(|usage| {
            resolver
                .resolve(usage, effects)
                .unwrap_or_else(|| unserved(usage))
        })
        .collect();
    let home = resolver
        .settings(&policy.context.project)
        .and_then(|settings| {
            let first = settings.sections("remote.", ".url").next()?.0;
            host_of(
                &settings
                    .addresses("origin", false)
                    .pop()
                    .or_else(|| settings.addresses(first, false).pop())?,
            )
        });
    (all, home)
}

/// What to offer a line whose scripts have run git or `gh` and been blocked: what they plainly ask
/// for, or else a push of the current branch and reading the forge.
pub(crate) fn of_scripts(line: &str, cwd: &Path, policy: &Policy) -> Vec<RemoteAccess> {
    let mut effects = pinfold_shell::analyse(line, cwd, &super::machine::Host(policy));
    let mut uses = std::mem::take(&mut effects.remotes);
    // A clone from this machine's loopback is first taken to mean a server inside.
    uses.retain(|usage| usage.in_script || matches!(usage.request, RemoteRequest::Address { .. }));
    if uses.is_empty() {
        let requests = [
            RemoteRequest::Push {
                remote: None,
                refspecs: Vec::new(),
                has_tags: false,
            },
            RemoteRequest::Forge {
                host: None,
                repository: None,
                action: ForgeAction::Read,
            },
        ];
        uses.extend(requests.map(|request| RemoteUse {
            request,
            folder: None,
            branch: Branch::Unchanged,
            command: None,
            in_script: true,
        }));
    }
    let mut resolver = Resolver {
        policy,
        known: Vec::new(),
    };
    let in_a_folder = |usage: RemoteUse| RemoteUse {
        folder: usage.folder.or(Some(cwd.into())),
        ..usage
    };
    uses.into_iter()
        .filter_map(|usage| resolver.resolve(&in_a_folder(usage), &effects)?.access)
        .collect()
}
