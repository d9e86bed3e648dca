//! From a policy to what a sandbox shows: which folders are mounted, which are masked, and whether
//! reads are gated. Working it out looks at the paths that the policy names, walks no tree and
//! creates nothing.

#[cfg(target_os = "linux")]
mod in_place;
mod outer_ring;
mod system_secrets;
#[cfg(target_os = "linux")]
mod ungated;

use std::fs;
use std::path::{Path, PathBuf};

use pinfold_journal::git::Index;
use pinfold_policy::{
    Access, Entry, HostPattern, MatchKind, Note, Policy, RUNTIME_BASE, Reach, Role, SCRATCH,
    Secret, is_within,
};
use serde::{Deserialize, Serialize};

use crate::outcome::Enforcement;

/// The sandbox's own trees, which no grant replaces.
const OWN_TREES: [&str; 2] = ["/proc", "/dev"];
/// The writable folders that belong to the sandbox alone.
pub(crate) const PRIVATE: [&str; 2] = [SCRATCH, "/dev/shm"];
/// What the command may open for writing by itself.
pub(crate) const PLAIN_DEVICES: [&str; 6] = [
    "/dev/null",
    "/dev/zero",
    "/dev/full",
    "/dev/random",
    "/dev/urandom",
    "/dev/tty",
];
/// These too, but only with namespaces. Otherwise they would reach the user's other terminals.
pub(crate) const TERMINAL_DEVICES: [&str; 2] = ["/dev/pts", "/dev/ptmx"];

/// A git index larger than this is not read just to add a mask to a deny that the gate holds
/// anyway.
const SMALL_INDEX: u64 = 1 << 20;

/// What the sandbox has at a path.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Content {
    /// The host's folder or file.
    Host { writable: bool },
    /// An empty writable folder that ends with the sandbox.
    Private,
    /// Only the empty folders that lead to mounts. Without namespaces, the host's own tree, with no
    /// access.
    Skeleton,
    /// An unusable file or folder that covers the host's.
    Mask,
    /// The sandbox's `/dev`.
    Devices,
    /// The sandbox's `/proc`.
    Processes,
}

/// A subtree of the sandbox's view.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Zone {
    pub(crate) path: PathBuf,
    pub(crate) content: Content,
    pub(crate) is_folder: bool,
}

/// The kernel features that a sandbox can use on this host.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct HostFeatures {
    pub(crate) has_namespaces: bool,
    pub(crate) has_gate: bool,
    /// This runs inside another Pinfold sandbox, whose gate enforces this layout as well as its
    /// own.
    pub(crate) is_nested: bool,
}

impl HostFeatures {
    pub(crate) const ALL: Self = Self {
        has_namespaces: true,
        has_gate: true,
        is_nested: false,
    };

    pub(crate) fn enforcement(self) -> Enforcement {
        if self.has_namespaces {
            Enforcement::Namespaces
        } else {
            Enforcement::Landlock
        }
    }
}

/// The sandbox's view of the file system.
#[derive(Debug, Clone)]
pub struct Layout {
    pub(crate) features: HostFeatures,
    /// The private folder for temporary files.
    pub(crate) scratch: PathBuf,
    /// Outer zones first. The first is the root.
    pub(crate) zones: Vec<Zone>,
    /// Links to make in the skeleton, with their targets.
    pub(crate) links: Vec<(PathBuf, PathBuf)>,
    /// Files that are shown with these texts, in place of the host's.
    pub(crate) files: Secret<Vec<(PathBuf, String)>>,
    /// The git folders of the worktrees that the host no longer has.
    pub(crate) stale_worktrees: Vec<PathBuf>,
    /// The hosts whose connections go to the broker, and the folder of its files.
    pub(crate) broker: Option<(Vec<HostPattern>, PathBuf)>,
    /// The host's trees that are mounted although nothing in them need be granted, so that the gate
    /// can open a path there later.
    pub(crate) host_trees: Vec<PathBuf>,
    /// Whether every open passes the gate, because mounts alone cannot express what may be read.
    pub gates_reads: bool,
    /// The grants that a confined command does not get, and why.
    pub notes: Vec<Note>,
}

impl Layout {
    /// The layout that holds `policy`.
    pub fn of(policy: &Policy) -> Self {
        Self::of_grants(policy, HostFeatures::ALL).in_namespaces(policy)
    }

    /// The layout that holds `policy` on a host with this enforcement, or why it cannot be held.
    pub fn on_host(
        policy: &Policy,
        enforcement: Enforcement,
        has_gate: bool,
    ) -> Result<Self, crate::SandboxError> {
        let features = HostFeatures {
            has_namespaces: enforcement == Enforcement::Namespaces,
            has_gate,
            is_nested: false,
        };
        let grants = Self::of_grants(policy, features);
        let layout = if features.has_namespaces {
            grants.in_namespaces(policy)
        } else {
            grants.in_place(policy, crate::scratch::unused_path())
        };
        if has_gate {
            Ok(layout)
        } else {
            layout.without_gate(policy)
        }
    }

    pub(crate) fn in_namespaces(mut self, policy: &Policy) -> Self {
        self.add(Zone {
            path: "/dev".into(),
            content: Content::Devices,
            is_folder: true,
        });
        self.add_host_trees(policy);
        self.add_private_zones(policy);
        self.hold_read_limits(policy);
        self.add_network(policy);
        let links = policy
            .files
            .links()
            .iter()
            .filter_map(|link| Some((link.clone(), fs::read_link(link).ok()?)));
        self.links.extend(links);
        self
    }

    /// The part that is the same with and without namespaces.
    pub(crate) fn of_grants(policy: &Policy, features: HostFeatures) -> Self {
        let fixed = [("/", Content::Skeleton), ("/proc", Content::Processes)];
        let zones = fixed
            .map(|(path, content)| Zone {
                path: path.into(),
                content,
                is_folder: true,
            })
            .into();
        let (files, scratch) = (policy.redacted_files.clone(), SCRATCH.into());
        let mut layout = Self {
            features,
            scratch,
            zones,
            links: Vec::new(),
            files,
            stale_worktrees: policy
                .repository
                .iter()
                .flat_map(|repository| &repository.folders)
                .flat_map(|folders| folders.stale_worktrees())
                .collect(),
            broker: None,
            host_trees: Vec::new(),
            gates_reads: false,
            notes: Vec::new(),
        };
        // Without a gate, a folder can only be granted as a whole.
        let can_be_held = |reach: &Reach<'_>| {
            features.has_gate || reach.entry.is_subtree() || reach.root.is_file()
        };
        let reaches = policy
            .files
            .reaches()
            .filter(|reach| !is_denied_whole(policy, reach.root));
        let mut reaches: Vec<Reach<'_>> = reaches.filter(can_be_held).collect();
        if let Some(tmp) = policy.context.session_tmp()
            && !pinfold_policy::file_tool_mark(&tmp).exists()
        {
            reaches.retain(|reach| reach.root != tmp);
        }
        let wholes = reaches
            .iter()
            .filter(|reach| reach.entry.is_subtree() && reach.entry.role.grants(Access::Read));
        let readable: Vec<&Path> = wholes
            .map(|reach| reach.root)
            .chain(RUNTIME_BASE.iter().map(Path::new))
            .collect();

        let mut wanted = layout.runtime_base();
        for reach in &reaches {
            layout.show(policy, reach, &readable, &mut wanted);
        }
        layout.add_host_zones(wanted);
        let shows_more_than_is_granted = layout.host_zones().any(|zone| {
            let is_readable_file = || {
                !zone.is_folder
                    && policy
                        .files
                        .judge_real(Access::Read, &zone.path, None)
                        .is_granted()
            };
            !readable.iter().any(|whole| is_within(&zone.path, whole)) && !is_readable_file()
        });
        layout.gates_reads = shows_more_than_is_granted;
        layout.mask_system_secrets(&reaches);
        layout
    }

    pub(crate) fn add_broker(&mut self, hosts: Vec<HostPattern>, folder: PathBuf) {
        self.add(Zone {
            path: folder.clone(),
            content: Content::Private,
            is_folder: true,
        });
        self.broker = Some((hosts, folder));
    }

    pub(crate) fn is_brokered(&self, host: &str, port: u16) -> bool {
        self.broker
            .iter()
            .flat_map(|(hosts, _)| hosts)
            .any(|each| each.allows(host, port))
    }

    /// The innermost zone that holds a real path.
    pub(crate) fn zone_of(&self, real: &Path) -> &Zone {
        innermost(&self.zones, real).unwrap_or(&self.zones[0])
    }

    fn host_zones(&self) -> impl Iterator<Item = &Zone> {
        self.zones
            .iter()
            .filter(|zone| matches!(zone.content, Content::Host { .. }))
    }

    fn add(&mut self, zone: Zone) {
        let after = self
            .zones
            .partition_point(|known| known.path.as_os_str().len() <= zone.path.as_os_str().len());
        self.zones.insert(after, zone);
    }

    fn runtime_base(&mut self) -> Vec<Zone> {
        let mut zones = Vec::new();
        for path in RUNTIME_BASE.iter().map(PathBuf::from) {
            match fs::read_link(&path) {
                Ok(target) => self.links.push((path, target)),
                Err(error) if error.kind() == std::io::ErrorKind::InvalidInput => {
                    zones.push(host(path, false, true))
                }
                Err(_) => {}
            }
        }
        zones
    }

    /// Adds the mount that a grant needs. A file that is replaced by rename, or a name that does
    /// not exist yet, needs the folder above it; the gate then holds the rest of that folder by
    /// name.
    fn show(
        &mut self,
        policy: &Policy,
        &Reach { entry, root }: &Reach<'_>,
        readable: &[&Path],
        wanted: &mut Vec<Zone>,
    ) {
        let writable = entry.role.grants(Access::Write);
        if root.starts_with("/proc") || root == Path::new("/dev") {
            return self.notes.push(entry.origin.note(
                pinfold_policy::NoteId::GrantOmitted,
                "is left out: the sandbox has its own.",
            ));
        }
        let stated = !entry.origin.source.is_automatic();
        // Most automatic grants name what is not there, and they never get the folder above.
        let Some((existing, found)) = root
            .ancestors()
            .take(if stated { usize::MAX } else { 1 })
            .find_map(|path| Some((path, path.symlink_metadata().ok()?)))
        else {
            return;
        };
        let has_gate = self.features.has_gate;
        let can_open = |folder: &Path| {
            let is_narrow =
                folder.components().count() > 2 && !policy.context.home.starts_with(folder);
            let is_shown = readable.iter().any(|whole| folder.starts_with(whole));
            stated
                && has_gate
                && writable
                && (is_narrow
                    || is_shown
                    || (matches!(entry.role, Role::Approved(_)) && folder.parent().is_some()))
                && !PRIVATE.map(Path::new).contains(&folder)
                && is_real(folder)
        };
        match existing.parent() {
            None if existing == root => {
                let tops = fs::read_dir("/")
                    .into_iter()
                    .flatten()
                    .flatten()
                    .map(|top| top.path());
                for top in tops.filter(|top| {
                    !OWN_TREES
                        .iter()
                        .chain(&PRIVATE)
                        .any(|own| top == Path::new(own))
                }) {
                    match fs::read_link(&top) {
                        Ok(target) => self.links.push((top, target)),
                        Err(_) => wanted.push(host(top.clone(), writable, top.is_dir())),
                    }
                }
            }
            // The policy has a note on a grant that stops at a link.
            _ if found.is_symlink() || (stated && !is_real(existing)) => {}
            Some(folder)
                if existing == root
                    && (found.is_file() || matches!(entry.role, Role::Approved(_)))
                    && can_open(folder) =>
            {
                wanted.push(host(folder.into(), true, true));
            }
            _ if existing == root => wanted.push(host(root.into(), writable, found.is_dir())),
            _ if found.is_dir() && can_open(existing) => {
                wanted.push(host(existing.into(), true, true))
            }
            _ if stated
                && (writable
                    || !readable
                        .iter()
                        .any(|whole| whole != &root && existing.starts_with(whole))) =>
            {
                let text = "does not exist, so confined commands do not get it. Create it first.";
                self.notes.push(
                    entry
                        .origin
                        .note(pinfold_policy::NoteId::GrantOmitted, text),
                );
            }
            _ => {}
        }
    }

    /// Nested grants of one level become one mount, since a rename across mounts fails.
    fn add_host_zones(&mut self, mut wanted: Vec<Zone>) {
        wanted.sort_by_key(|zone| {
            (
                zone.path.as_os_str().len(),
                zone.content != Content::Host { writable: true },
            )
        });
        for zone in wanted {
            let outer = self.zone_of(&zone.path).content;
            if outer != zone.content && outer != (Content::Host { writable: true }) {
                self.add(zone);
            }
        }
    }

    fn add_private_zones(&mut self, policy: &Policy) {
        for private in PRIVATE.map(Path::new) {
            if self.zone_of(private).path == private {
                continue;
            }
            // A host tree that is partly shown here must refuse writes to its other parts, not
            // swallow them.
            let shown = self
                .host_zones()
                .map(|zone| &zone.path)
                .chain([&policy.context.home, &policy.context.project]);
            let trees = shown.filter_map(|path| {
                Some(private.join(path.strip_prefix(private).ok()?.iter().next()?))
            });
            let trees: Vec<PathBuf> = trees.collect();
            self.add(Zone {
                path: private.into(),
                content: Content::Private,
                is_folder: true,
            });
            for path in trees {
                if self.zone_of(&path).content == Content::Private {
                    self.add(Zone {
                        path,
                        content: Content::Skeleton,
                        is_folder: true,
                    });
                }
            }
        }
        // A cache that only the project's files call for is not created on the host: this run gets
        // a private one.
        for cache in policy.missing_caches.iter().filter(|cache| !cache.is_file) {
            if self.zone_of(&cache.path).content == Content::Skeleton
                && !is_denied_whole(policy, &cache.path)
                && !self.is_in_host_tree(&cache.path)
            {
                self.add(Zone {
                    path: cache.path.clone(),
                    content: Content::Private,
                    is_folder: true,
                });
            }
        }
    }

    /// Turns the read gate on for any limit on reading that is in view, and masks the denied
    /// folders as well. A mask alone would fall off when the host replaces its folder.
    fn hold_read_limits(&mut self, policy: &Policy) {
        let limits = policy
            .files
            .entries()
            .iter()
            .filter(|entry| entry.role.limits_reading())
            .filter(|entry| self.reaches_into(entry, |_| true));
        // Credentials are left out of automatic grants only, so one that the user grants limits
        // nothing.
        let limits = limits.filter(|entry| {
            entry.role != Role::Credential
                || !policy
                    .files
                    .judge_real(Access::Read, &entry.root, None)
                    .is_granted()
        });
        let mut folders: Vec<&Entry> = limits.collect();
        self.gates_reads |= !folders.is_empty();
        folders.retain(|entry| {
            !entry.matches_anywhere
                && entry.root.is_dir()
                && is_denied_whole(policy, &entry.root)
                && is_real(&entry.root)
        });
        folders.sort_by_key(|entry| entry.root.as_os_str().len());
        for folder in folders {
            // Git gives up on tracked files that it cannot even look at.
            if matches!(self.zone_of(&folder.root).content, Content::Host { .. })
                && !Self::may_be_tracked(policy, &folder.root)
            {
                self.add(Zone {
                    path: folder.root.clone(),
                    content: Content::Mask,
                    is_folder: true,
                });
            }
        }
    }

    /// Whether an entry can match anything in a host zone. `wanted` selects the zones by whether
    /// they are writable.
    fn reaches_into(&self, entry: &Entry, wanted: impl Fn(bool) -> bool) -> bool {
        let is_wanted =
            |zone: &Zone| matches!(zone.content, Content::Host { writable } if wanted(writable));
        let matches_beneath = |zone: &Zone| {
            is_within(&zone.path, &entry.root) && !entry.beneath(&zone.path).is_empty()
        };
        is_wanted(self.zone_of(&entry.root))
            || self
                .zones
                .iter()
                .any(|zone| is_wanted(zone) && matches_beneath(zone))
    }

    /// Every name goes to the sandbox's own resolver, so that a connection is judged by it.
    fn add_network(&mut self, policy: &Policy) {
        let hosts = format!(
            "127.0.0.1 localhost {}\n::1 localhost\n",
            fs::read_to_string("/proc/sys/kernel/hostname")
                .unwrap_or_default()
                .trim()
        );
        for (file, text) in [
            ("/etc/resolv.conf", "nameserver 127.0.0.1\n".into()),
            ("/etc/hosts", hosts),
        ] {
            self.files
                .extend(fs::canonicalize(file).ok().map(|real| (real, text)));
        }
        for socket in policy
            .network
            .unix_sockets
            .iter()
            .map(|socket| &socket.value)
        {
            let is_socket = socket
                .metadata()
                .is_ok_and(|found| std::os::unix::fs::FileTypeExt::is_socket(&found.file_type()));
            if is_socket
                && matches!(
                    self.zone_of(socket).content,
                    Content::Skeleton | Content::Private
                )
            {
                self.add(host(socket.clone(), false, false));
            }
        }
    }

    fn may_be_tracked(policy: &Policy, folder: &Path) -> bool {
        let Some(repository) = &policy.repository else {
            return false;
        };
        let (Ok(name), Some(folders)) = (folder.strip_prefix(&repository.top), &repository.folders)
        else {
            return false;
        };
        let file = folders.own.join("index");
        let Some(size) = file
            .metadata()
            .ok()
            .filter(fs::Metadata::is_file)
            .map(|found| found.len())
        else {
            return false;
        };
        size > SMALL_INDEX
            || fs::read(file)
                .ok()
                .as_deref()
                .and_then(Index::parse)
                .is_none_or(|index| index.tracks(name))
    }
}

/// The innermost zone that contains a path. `zones` must list outer ones first.
pub(crate) fn innermost<'a>(zones: &'a [Zone], real: &Path) -> Option<&'a Zone> {
    zones.iter().rev().find(|zone| is_within(real, &zone.path))
}

/// Whether a confined process gets this access to a host path, given how the policy matched it.
pub(crate) fn is_open(matched: MatchKind, access: Access, real: &Path) -> bool {
    let in_base = || {
        RUNTIME_BASE
            .iter()
            .any(|base| is_within(real, base.as_ref()))
    };
    matched == MatchKind::Granted
        || (matched < MatchKind::Granted && access == Access::Read && in_base())
}

fn host(path: PathBuf, writable: bool, is_folder: bool) -> Zone {
    Zone {
        path,
        content: Content::Host { writable },
        is_folder,
    }
}

fn is_real(path: &Path) -> bool {
    path.canonicalize().is_ok_and(|real| real == path)
}

/// Whether a path and everything beneath it is denied for reading and writing.
fn is_denied_whole(policy: &Policy, path: &Path) -> bool {
    [Access::Read, Access::Write].into_iter().all(|access| {
        let mut denies = policy
            .files
            .entries()
            .iter()
            .filter(|entry| matches!(entry.role, Role::Deny(rights) if rights.has(access)));
        denies.any(|entry| {
            entry.is_subtree() && !entry.matches_anywhere && is_within(path, &entry.root)
        })
    })
}
