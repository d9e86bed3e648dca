//! The credentials in force: those of every source, within the managed lists.

use std::sync::Arc;

use crate::credential::{CredentialSource, StatedCredential};
use crate::host::HostPattern;
use crate::layer::Layer;
use crate::network::NetworkPolicy;
use crate::note::{Note, NoteId};
use crate::origin::{Origin, Stated};
use crate::secret::Secret;

/// A credential in force.
#[derive(Debug)]
pub struct Credential {
    /// What the ledger and messages call it.
    pub name: String,
    /// The hosts that it is sent to.
    pub hosts: Vec<HostPattern>,
    /// The variable that holds its placeholder inside.
    pub variable: Option<String>,
    /// Where its secret is.
    pub source: Secret<CredentialSource>,
    /// Where it was stated.
    pub origin: Arc<Origin>,
    /// Its own entry, and each managed list. Some entry of every list has to allow a request.
    lists: Vec<Vec<StatedCredential>>,
}

impl Credential {
    /// What a command holds in place of the secret.
    pub fn placeholder(&self) -> String {
        format!("pinfold_{}_placeholder", self.name)
    }

    /// Whether it may be used for this request. `path` is decoded, and has no dot segments.
    pub fn allows(&self, host: &str, port: u16, method: &str, path: &str) -> bool {
        self.lists.iter().all(|list| {
            list.iter()
                .any(|entry| entry.allows(host, port, method, path))
        })
    }

    /// Its `allow` list, as written.
    pub fn requests(&self) -> Vec<&str> {
        self.lists[0][0].requests()
    }

    /// Those of every source, within the managed lists. Their hosts are added to `network`.
    pub(crate) fn compose(
        layers: &[Layer],
        network: &mut NetworkPolicy,
        notes: &mut Vec<Note>,
    ) -> Vec<Self> {
        let lists = |is_managed| {
            layers
                .iter()
                .filter(move |layer| layer.source.is_managed() == is_managed)
                .filter_map(|layer| layer.credentials.as_ref())
        };
        let ceilings: Vec<Vec<StatedCredential>> = lists(true)
            .map(|list| list.iter().map(|each| each.value.clone()).collect())
            .collect();
        let mut stated: Vec<_> = lists(false).flatten().collect();
        stated.sort_by_key(|each| &each.origin);
        let mut credentials: Vec<Self> = Vec::new();
        for Stated { value, origin } in stated {
            if credentials.iter().any(|known| known.name == origin.text) {
                notes.push(origin.note(
                    NoteId::Ignored,
                    "is ignored: another credential has this name.",
                ));
                continue;
            }
            let mut hosts = Vec::new();
            for host in &value.hosts {
                let (name, port) = host.sample();
                let is_listed = |list: &Vec<StatedCredential>| {
                    list.iter()
                        .flat_map(|entry| &entry.hosts)
                        .any(|listed| listed.allows(name, port))
                };
                if ceilings.iter().all(is_listed) && !network.forbids(name, port) {
                    network.allow(Stated {
                        value: host.clone(),
                        origin: origin.clone(),
                    });
                    hosts.push(host.clone());
                } else {
                    notes.push(origin.note(
                        NoteId::Ignored,
                        format_args!(
                            "is not sent to {host}: that is denied, or outside a managed list."
                        ),
                    ));
                }
            }
            if let Some(source) = value.source.0.clone().filter(|_| !hosts.is_empty()) {
                let lists = [vec![value.clone()]]
                    .into_iter()
                    .chain(ceilings.iter().cloned())
                    .collect();
                let (name, variable) = (origin.text.clone(), value.variable.clone());
                credentials.push(Self {
                    name,
                    hosts,
                    variable,
                    source: Secret(source),
                    origin: origin.clone(),
                    lists,
                });
            }
        }
        credentials
    }
}

/// Every source of a secret that these layers name, whether or not its credential is in force.
pub(crate) fn sources(layers: &[Layer]) -> impl Iterator<Item = (&CredentialSource, &Arc<Origin>)> {
    let all = layers
        .iter()
        .flat_map(|layer| layer.credentials.iter().flatten());
    all.filter_map(|each| Some((each.value.source.as_ref()?, &each.origin)))
}
