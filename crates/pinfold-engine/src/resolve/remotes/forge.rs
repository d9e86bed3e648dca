//! The host and repository that a `gh` command means.

use pinfold_policy::git::{Remote, Transport};
use pinfold_policy::{ForgeAccess, ForgeChange, Policy, RemoteAccess};
use pinfold_shell::ForgeAction;

use super::settings::Settings;

const GITHUB: &str = "github.com";

impl Settings<'_> {
    /// The remotes in the order in which `gh` prefers them.
    fn forge_remotes(&self) -> Vec<Remote> {
        let mut names: Vec<&str> = self
            .sections("remote.", ".url")
            .map(|(name, _)| name)
            .collect();
        let rank = |name: &str| {
            ["upstream", "github", "origin"]
                .iter()
                .position(|known| *known == name)
                .unwrap_or(3)
        };
        names.sort_by_key(|name| {
            (
                self.get(&format!("remote.{name}.gh-resolved")).is_none(),
                rank(name),
            )
        });
        names
            .into_iter()
            .flat_map(|name| self.addresses(name, false))
            .filter_map(|address| Remote::parse(&address))
            .collect()
    }

    pub(super) fn forge(
        &self,
        host: Option<&str>,
        repository: Option<&str>,
        action: ForgeAction,
    ) -> Option<RemoteAccess> {
        let (context, remotes) = (&self.policy.context, self.forge_remotes());
        let variable = |name| context.variable(name).and_then(|value| value.to_str());
        let (named_host, named) = repository
            .or(variable("GH_REPO"))
            .map(host_and_repository)
            .unwrap_or_default();
        let known = forge_hosts(self.policy);
        let own = remotes
            .iter()
            .find(|remote| known.contains(&remote.host.to_lowercase()));
        // Only the host's `ssh` can tell which forge an alias stands for.
        if own.is_none()
            && repository.is_none()
            && remotes
                .iter()
                .any(|remote| remote.transport == Transport::Ssh && !remote.host.contains('.'))
        {
            return None;
        }
        let from_remote = own
            .filter(|_| repository.is_none())
            .map(|remote| remote.host.as_str());
        let host = host
            .or(named_host.as_deref())
            .or(variable("GH_HOST"))
            .or(from_remote)
            .unwrap_or(&known[0])
            .to_lowercase();
        // A token in a variable goes to whichever host is named, so the line must not choose one.
        if !known.contains(&host) || self.policy.network.forbids(&host, 443) {
            return None;
        }
        let repository = if repository.is_some() {
            named
        } else {
            named.or(own.and_then(Remote::repository).map(Into::into))
        };
        let (mut changes, mut repositories) = (Vec::new(), Vec::new());
        match action {
            ForgeAction::Read => {}
            ForgeAction::Clone => repositories.push(
                self.fetching(
                    &self
                        .addresses(&format!("https://{host}/{}.git", repository?), false)
                        .pop()?,
                )?,
            ),
            ForgeAction::Post | ForgeAction::Change => {
                changes.extend(repository.map(|repository| ForgeChange {
                    repository,
                    only_posts: action == ForgeAction::Post,
                }))
            }
        }
        Some(RemoteAccess {
            repositories,
            forges: vec![ForgeAccess { host, changes }],
        })
    }
}

/// Reads `OWNER/NAME`, `HOST/OWNER/NAME`, or the address of something in a repository.
fn host_and_repository(text: &str) -> (Option<String>, Option<String>) {
    let steps: Vec<&str> = text
        .rsplit("://")
        .next()
        .unwrap_or_default()
        .split('/')
        .collect();
    match steps[..] {
        [owner, name] if !text.contains(':') => (None, Some(format!("{owner}/{name}"))),
        [host, owner, name, ..] => (
            Some(host.into()),
            Some(format!("{owner}/{}", name.trim_end_matches(".git"))),
        ),
        _ => (None, None),
    }
}

/// The hosts that the person's `gh` is set up for, its default first.
fn forge_hosts(policy: &Policy) -> Vec<String> {
    let context = &policy.context;
    let folder = context.path_variable("GH_CONFIG_DIR").map_or_else(
        || context.relocatable("XDG_CONFIG_HOME", ".config").join("gh"),
        Into::into,
    );
    let text = std::fs::read_to_string(folder.join("hosts.yml")).unwrap_or_default();
    let keys = text
        .trim_start_matches('\u{feff}')
        .lines()
        .filter(|line| !line.starts_with([' ', '\t', '#']));
    let mut hosts: Vec<String> = keys
        .filter_map(|line| {
            Some(
                line.trim_end()
                    .strip_suffix(':')?
                    .trim_matches(['"', '\''])
                    .to_lowercase(),
            )
        })
        .collect();
    hosts.insert(usize::from(hosts.len() == 1), GITHUB.into());
    if let Some(host) = context.variable("GH_HOST") {
        hosts.insert(0, host.to_string_lossy().to_lowercase());
    }
    hosts
}
