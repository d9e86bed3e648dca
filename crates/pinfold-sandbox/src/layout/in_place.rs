//! The layout without namespaces. The command stays in the host's own tree, and Landlock closes all
//! but the zones.

use std::fs;
use std::path::PathBuf;

use pinfold_policy::{Access, Policy, SCRATCH};

use super::{Content, Layout, PLAIN_DEVICES, TERMINAL_DEVICES, Zone, host};

impl Layout {
    /// Whether the gate sends `/tmp` to the scratch folder. It does not if the host's is granted.
    pub(crate) fn links_tmp(&self) -> bool {
        !self.features.has_namespaces
            && self.features.has_gate
            && self.zone_of(SCRATCH.as_ref()).content == Content::Skeleton
    }

    pub(crate) fn in_place(mut self, policy: &Policy, scratch: PathBuf) -> Self {
        let has_gate = self.features.has_gate;
        let streams =
            (0..3).filter_map(|number| fs::read_link(format!("/proc/self/fd/{number}")).ok());
        let own_terminal = streams.filter(|name| name.parent() == Some("/dev/pts".as_ref()));
        for path in PLAIN_DEVICES
            .iter()
            .chain(&TERMINAL_DEVICES)
            .map(PathBuf::from)
            .chain(own_terminal)
        {
            self.add(Zone {
                path,
                content: Content::Devices,
                is_folder: false,
            });
        }
        self.add(Zone {
            path: scratch.clone(),
            content: Content::Private,
            is_folder: true,
        });
        self.scratch = scratch;
        // Landlock grants only what exists, so a cache that the command may yet create is read
        // through the gate.
        for cache in policy
            .missing_caches
            .iter()
            .filter(|cache| has_gate && !cache.is_file)
        {
            let is_granted = policy
                .files
                .judge_real(Access::Write, &cache.path, None)
                .is_granted();
            if is_granted && self.zone_of(&cache.path).content == Content::Skeleton {
                self.add(host(cache.path.clone(), true, true));
                self.gates_reads = true;
            }
        }
        self.hold_read_limits(policy);
        // Only the gate can show a text in place of a file.
        self.gates_reads |= !self.files.is_empty();
        self
    }
}
