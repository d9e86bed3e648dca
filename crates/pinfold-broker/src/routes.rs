//! Which connections of a command the broker takes.

use pinfold_policy::git::{Remote, Transport};
use pinfold_policy::{
    ForgeAccess, HostPattern, Policy, RegistryLogin, RepositoryAccess, registry_logins,
};

use crate::message::Site;

/// The broker's own name. Git's stand-in for `ssh` connects to it, and it serves the addresses that
/// hold a secret in place of the real ones.
pub(crate) const OWN_HOST: &str = "broker.pinfold.invalid";
pub(crate) const SSH_PORT: u16 = 22;
pub(crate) const GH_PLACEHOLDER: &str = "pinfold_gh_placeholder";
pub(crate) const REGISTRY_PLACEHOLDER: &str = "pinfold_registry_placeholder";

pub(crate) struct Repository {
    pub(crate) remote: Remote,
    pub(crate) access: RepositoryAccess,
    /// `None` over SSH.
    pub(crate) site: Option<Site>,
}

pub(crate) struct Forge {
    pub(crate) access: ForgeAccess,
    /// Each site, with the start of its REST paths and the path of its GraphQL service.
    pub(crate) sites: Vec<(Site, &'static str, &'static str)>,
}

/// The credentials that a command may use, but for those that the policy declares.
pub(crate) struct Routes {
    pub(crate) repositories: Vec<Repository>,
    pub(crate) forges: Vec<Forge>,
    pub(crate) registries: Vec<RegistryLogin>,
}

fn site(url: &str) -> Option<Site> {
    Site::of(&url.parse().ok()?)
}

/// Where `gh` sends the requests for a host.
fn forge_sites(host: &str) -> Vec<(Site, &'static str, &'static str)> {
    let addresses = match host {
        "github.localhost" => vec![(format!("http://api.{host}"), "", "/graphql")],
        _ if host == "github.com" || host.ends_with(".ghe.com") => vec![
            (format!("https://api.{host}"), "", "/graphql"),
            (format!("https://uploads.{host}"), "", ""),
        ],
        _ => vec![
            (format!("https://{host}"), "/api/v3", "/api/graphql"),
            (format!("https://{host}"), "/api/uploads", ""),
        ],
    };
    addresses
        .into_iter()
        .filter_map(|(url, rest, graphql)| Some((site(&url)?, rest, graphql)))
        .collect()
}

impl Routes {
    pub(crate) fn of(policy: &Policy) -> Self {
        let is_open = |site: &Site| !policy.network.forbids(&site.host, site.port);
        let access = policy.remote_access();
        let repositories = access.repositories.into_iter().filter_map(|access| {
            let remote = Remote::parse(&access.address)?;
            let site = (remote.transport != Transport::Ssh)
                .then(|| site(&access.address))
                .flatten();
            (!policy.network.forbids_remote(&remote)).then_some(Repository {
                remote,
                access,
                site,
            })
        });
        let forges = access.forges.into_iter().map(|access| {
            let mut sites = forge_sites(&access.host);
            sites.retain(|(site, ..)| is_open(site));
            Forge { access, sites }
        });
        Self {
            repositories: repositories.collect(),
            forges: forges.collect(),
            registries: registry_logins(policy),
        }
    }

    /// Every host whose connections are opened up.
    pub(crate) fn hosts(&self, policy: &Policy) -> Vec<HostPattern> {
        let repositories = self
            .repositories
            .iter()
            .filter_map(|repository| repository.site.clone());
        let forges = self
            .forges
            .iter()
            .flat_map(|forge| &forge.sites)
            .map(|(site, ..)| site.clone());
        let registries = self
            .registries
            .iter()
            .filter_map(|registry| Site::of(&registry.address));
        let sites = repositories.chain(forges).chain(registries);
        let mut hosts: Vec<HostPattern> = sites
            .map(|site| HostPattern::exact(&site.host, site.port))
            .collect();
        hosts.extend(
            policy
                .credentials
                .iter()
                .flat_map(|credential| credential.hosts.clone()),
        );
        if !self.repositories.is_empty() || !self.forges.is_empty() {
            hosts.extend([443, SSH_PORT].map(|port| HostPattern::exact(OWN_HOST, port)));
        }
        hosts
    }
}
