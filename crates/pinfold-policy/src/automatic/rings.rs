//! What a client's own process gets, and what is kept from its commands.

use std::path::Path;

use super::collector::Collector;
use crate::access::{Access, Rights};
use crate::error::PolicyError;
use crate::files::{Entry, Role};
use crate::glob::Segment;
use crate::host::HostPattern;
use crate::network::NetworkPolicy;
use crate::origin::{Origin, Source, Stated};
use crate::ring::{CLIENT_FILES, Ring};

impl Collector<'_> {
    /// Comes after every other entry.
    pub(crate) fn add_ring(
        &mut self,
        ring: &Ring,
        network: &mut NetworkPolicy,
    ) -> Result<(), PolicyError> {
        let origin = Origin::automatic(Source::BuiltIn, "the client's own hosts");
        let stated = |text: &String| {
            let value = HostPattern::parse(text).map_err(|cause| origin.error(cause))?;
            Ok::<_, PolicyError>(Stated {
                value,
                origin: origin.clone(),
            })
        };
        if ring.is_outer {
            for host in ring.hosts.iter().chain(&ring.shared_hosts) {
                network.allow(stated(host)?);
            }
            self.open_to_client(ring)
        } else {
            for host in &ring.hosts {
                network.deny(stated(host)?);
            }
            self.close_to_commands(ring);
            Ok(())
        }
    }

    fn open_to_client(&mut self, ring: &Ring) -> Result<(), PolicyError> {
        let origin = Origin::automatic(Source::BuiltIn, CLIENT_FILES);
        let is_its_own = |path: &Path| ring.readable.iter().any(|folder| path.starts_with(folder));
        self.entries
            .retain(|entry| entry.role != Role::Credential || !is_its_own(&entry.root));
        for path in ring
            .readable
            .iter()
            .chain(&ring.linked)
            .chain(&self.context.binary)
        {
            self.grant(Rights::READ, path.clone(), &origin);
        }
        for path in &ring.private {
            self.grant(Rights::BOTH, path.clone(), &origin);
        }
        // Only an approval lifts the protection that most clients' folders have as a whole.
        for (folder, pattern) in &ring.state {
            let mut tail = Vec::new();
            Segment::push_part(&mut tail, pattern).map_err(|cause| origin.error(cause))?;
            tail.push(Segment::AnyDepth);
            self.entries.push(Entry::new(
                Role::Approved(Rights::BOTH),
                folder.clone(),
                tail,
                origin.clone(),
            ));
        }
        let settings = Origin::automatic(Source::BuiltIn, "agent and editor settings");
        for path in &ring.protected {
            self.restrict(Role::Protected, path, &settings);
        }
        Ok(())
    }

    fn close_to_commands(&mut self, ring: &Ring) {
        let origin = Origin::automatic(Source::BuiltIn, CLIENT_FILES);
        for path in &ring.logins {
            self.restrict(Role::Deny(Rights::BOTH), path, &origin);
        }
        self.restrict(Role::Protected, &ring.folder, &origin);
        // Other runs have copies of the same files.
        let all = ring.folder.parent().unwrap_or(&ring.folder);
        let opens_them =
            |entry: &Entry| entry.role.grants(Access::Read) && all.starts_with(&entry.root);
        if self.entries.iter().any(opens_them) {
            let runs = std::fs::read_dir(all).into_iter().flatten().flatten();
            for run in runs
                .map(|run| run.path())
                .filter(|run| *run != ring.folder && run.is_dir())
            {
                self.restrict(Role::Deny(Rights::BOTH), &run, &origin);
            }
        }
        // Saved output lies among the conversations, so they get an entry only where a wide grant
        // would open them. An ask still lets the client's file tools read that output.
        for path in &ring.transcripts {
            let grants = || {
                self.entries
                    .iter()
                    .filter(|entry| entry.role.grants(Access::Read))
            };
            let is_approved = grants().any(|entry| {
                matches!(entry.role, Role::Approved(_))
                    && (path.starts_with(&entry.root) || entry.root.starts_with(path))
            });
            if is_approved {
                self.restrict(Role::Deny(Rights::BOTH), path, &origin);
            } else if grants().any(|entry| path.starts_with(&entry.root)) {
                self.restrict(Role::Ask(Rights::BOTH), path, &origin);
            }
        }
    }
}
