//! What a policy says of a confined process's connections.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::context::HostContext;
use crate::git::Remote;
use crate::host::{HostPattern, LOCALHOST, is_private};
use crate::layer::{Layer, NetworkLists};
use crate::note::{Note, NoteId};
use crate::origin::{Origin, Stated};
use crate::presets::{self, AllowedHost, Registries};
use crate::resolve::resolve;
use crate::ruling::{MatchKind, Ruling};
use crate::secret::Secret;

/// The network entries of every source.
#[derive(Debug, Clone, Default)]
pub struct NetworkPolicy {
    /// The hosts that are allowed, each with whether it may be private.
    allowed: Vec<(Stated<HostPattern>, bool)>,
    denied: Vec<Stated<HostPattern>>,
    ceilings: Vec<(Arc<Origin>, Vec<HostPattern>)>,
    /// Ports inside that the host's loopback may reach.
    pub published: Vec<Stated<u16>>,
    /// The host's sockets that may be reached, by their real paths.
    pub unix_sockets: Vec<Stated<PathBuf>>,
    /// Variables that point a package manager at a registry whose configuration it cannot read
    /// inside, or at a cache.
    pub variables: Secret<Vec<(&'static str, String)>>,
}

/// The user's entries that every managed list has too.
fn under_ceilings<T: PartialEq>(
    layers: &[Layer],
    list: impl Fn(&NetworkLists) -> Option<Vec<Stated<T>>>,
    notes: &mut Vec<Note>,
) -> Vec<Stated<T>> {
    let lists = |managed| {
        layers
            .iter()
            .filter(move |layer| layer.source.is_managed() == managed)
            .filter_map(|layer| list(&layer.network))
    };
    let (kept, dropped): (Vec<_>, Vec<_>) = lists(false).flatten().partition(|own| {
        lists(true).all(|ceiling| ceiling.iter().any(|each| each.value == own.value))
    });
    notes.extend(dropped.iter().map(|each| {
        each.origin.note(
            NoteId::Ignored,
            "grants nothing: a managed list does not have it.",
        )
    }));
    let mut unique: Vec<Stated<T>> = Vec::new();
    for each in kept {
        if !unique.iter().any(|known| known.value == each.value) {
            unique.push(each);
        }
    }
    unique
}

impl NetworkPolicy {
    pub(crate) fn compose(layers: &[Layer], context: &HostContext, notes: &mut Vec<Note>) -> Self {
        let mut network = Self::default();
        for layer in layers {
            network.denied.extend(layer.network.deny.iter().cloned());
            let Some(allow) = &layer.network.allow else {
                continue;
            };
            let mut hosts = Vec::new();
            for Stated { value, origin } in allow {
                let patterns = match value {
                    AllowedHost::Hosts(pattern) => vec![pattern.clone()],
                    // The user's configuration must not move an administrator's ceiling.
                    AllowedHost::Preset(name) if layer.source.is_managed() => {
                        presets::usual_hosts(name)
                    }
                    AllowedHost::Preset(name) => {
                        presets::hosts(name, context, &mut network.variables)
                    }
                };
                hosts.extend(patterns.into_iter().map(|value| Stated {
                    value,
                    origin: origin.clone(),
                }));
            }
            if layer.source.is_managed() {
                let patterns = hosts.into_iter().map(|host| host.value).collect();
                network
                    .ceilings
                    .push((layer.origin("network.allow", None), patterns));
            } else {
                network.allowed.extend(
                    hosts
                        .into_iter()
                        .map(|host| (host, !layer.network.is_unreviewed)),
                );
            }
        }
        for (host, _) in &network.allowed {
            let exceeded = network
                .ceilings
                .iter()
                .find(|(_, ceiling)| !ceiling.iter().any(|wider| wider.covers(&host.value)));
            if let Some((list, _)) = exceeded {
                notes.push(host.origin.note(
                    NoteId::Ignored,
                    format_args!("holds only within the managed {list}."),
                ));
            }
        }
        network.published = under_ceilings(layers, |lists| lists.publish.clone(), notes);
        let real = |socket: &Stated<PathBuf>| {
            let resolution = resolve(&context.project, &context.expand_home(&socket.value)).ok()?;
            // The agent could have made a link in the project, so a socket that is reached through
            // one is left out.
            let is_from_project = resolution
                .links
                .iter()
                .any(|link| link.starts_with(&context.project));
            (!is_from_project).then(|| Stated {
                value: resolution.real,
                origin: socket.origin.clone(),
            })
        };
        network.unix_sockets = under_ceilings(
            layers,
            |lists| {
                Some(
                    lists
                        .unix_sockets
                        .as_ref()?
                        .iter()
                        .filter_map(real)
                        .collect(),
                )
            },
            notes,
        );
        network
    }

    /// Denies the host of a client's model.
    pub(crate) fn deny(&mut self, host: Stated<HostPattern>) {
        self.denied.push(host);
    }

    /// Allows the host of a credential or a client.
    pub(crate) fn allow(&mut self, host: Stated<HostPattern>) {
        self.allowed.push((host, true));
    }

    /// Whether a deny or a managed ceiling rules this connection out, so that nothing can allow it.
    pub fn forbids(&self, host: &str, port: u16) -> bool {
        matches!(
            self.judge(host, port).matched,
            MatchKind::Denied | MatchKind::BeyondCeiling
        )
    }

    /// Whether a deny or a managed ceiling rules out the host of a repository.
    pub fn forbids_remote(&self, remote: &Remote) -> bool {
        let (host, port) = remote.endpoint();
        self.forbids(&host, port)
    }

    /// Takes back every host.
    pub(crate) fn close(&mut self) {
        self.allowed.clear();
    }

    /// The entries that allow hosts.
    pub fn allowed(&self) -> impl Iterator<Item = &Stated<HostPattern>> {
        self.allowed.iter().map(|(host, _)| host)
    }

    /// The entries that deny hosts.
    pub fn denied(&self) -> &[Stated<HostPattern>] {
        &self.denied
    }

    /// The ruling on a connection. The host is as [`normal_host`](crate::normal_host) gives it.
    pub fn judge(&self, host: &str, port: u16) -> Ruling<'_> {
        let mut ruling = Ruling::UNCOVERED;
        if let Some((list, _)) = self
            .ceilings
            .iter()
            .find(|(_, ceiling)| !ceiling.iter().any(|pattern| pattern.allows(host, port)))
        {
            ruling.raise(MatchKind::BeyondCeiling, list);
        } else {
            let is_plainly_private = host == LOCALHOST || host.parse().is_ok_and(is_private);
            let fits = |(each, may_be_private): &&(Stated<HostPattern>, bool)| {
                each.value.allows(host, port)
                    && (!is_plainly_private || (*may_be_private && each.value.is_exact()))
            };
            self.allowed
                .iter()
                .filter(fits)
                .for_each(|(each, _)| ruling.raise(MatchKind::Granted, &each.origin));
        }
        for each in self
            .denied
            .iter()
            .filter(|each| each.value.denies(host, port))
        {
            ruling.raise(MatchKind::Denied, &each.origin);
        }
        Ruling {
            covered: ruling.is_granted(),
            ..ruling
        }
    }

    /// The rulings on the connections that an entry such as `docs.rs` or `@npm` stands for.
    pub fn judge_entry(&self, entry: &str, registries: &Registries) -> Vec<Ruling<'_>> {
        let patterns = match AllowedHost::parse(entry) {
            Ok(AllowedHost::Hosts(pattern)) => vec![pattern],
            Ok(AllowedHost::Preset(name)) => registries
                .0
                .get(name.as_str())
                .cloned()
                .unwrap_or_else(|| presets::usual_hosts(&name)),
            Err(_) => return vec![Ruling::UNCOVERED],
        };
        patterns
            .iter()
            .map(HostPattern::sample)
            .map(|(host, port)| self.judge(host, port))
            .collect()
    }

    /// Whether an entry names this host without a wildcard. Only then may it resolve to a private
    /// address.
    pub fn names_exactly(&self, host: &str, port: u16) -> bool {
        self.allowed.iter().any(|(each, may_be_private)| {
            *may_be_private && each.value.is_exact() && each.value.allows(host, port)
        })
    }

    /// Whether the host's socket at this real path may be reached.
    pub fn allows_socket(&self, real: &Path) -> bool {
        self.unix_sockets.iter().any(|socket| socket.value == real)
    }
}
