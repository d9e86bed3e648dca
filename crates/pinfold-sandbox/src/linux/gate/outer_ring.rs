//! What the gate does only for an agent's client.

use std::os::fd::AsFd;
use std::path::Path;

use pinfold_policy::{Access, CLIENT_FILES, MatchKind, Ruling, Target};
use rustix::io::{Errno, Result, fcntl_dupfd_cloexec};

use super::{Gate, Reply};
use crate::layout::Content;
use crate::notices::Notice;

fn is_the_clients(ruling: &Ruling<'_>) -> bool {
    ruling
        .origin
        .is_some_and(|origin| origin.source.is_automatic() && origin.text == CLIENT_FILES)
}

/// Clients write a file such as `NAME.tmp.123` first, and rename it.
fn is_draft_of(real: &Path, file: &Path) -> bool {
    let rest = real
        .as_os_str()
        .as_encoded_bytes()
        .strip_prefix(file.as_os_str().as_encoded_bytes());
    rest.is_some_and(|rest| rest.starts_with(b".tmp") && !rest.contains(&b'/'))
}

impl Gate<'_> {
    pub(super) fn hand_out_link(&self) -> Result<Reply> {
        let ring = self
            .outer_ring
            .filter(|_| !self.nested.holds_caller())
            .ok_or(Errno::NOTSUP)?;
        Ok(Reply::File {
            file: fcntl_dupfd_cloexec(ring.link.as_fd(), 0)?,
            close_on_exec: true,
            may_be_run: false,
        })
    }

    /// Whether the hook has let a file tool at this path, beyond what the ring was started with.
    pub(super) fn is_widened_to(&self, access: Access, target: &Target) -> bool {
        let (Some(ring), real) = (self.outer_ring, target.real()) else {
            return false;
        };
        let matched = self.ruling(access, target).matched;
        let is_in_view = match self.content_at(real) {
            Content::Host { .. } => true,
            Content::Skeleton => self.layout.shows_host_at(real),
            _ => false,
        };
        if !is_in_view || matched > MatchKind::Asked || matched == MatchKind::BeyondCeiling {
            return false;
        }
        let is_plain = matched < MatchKind::Credential;
        ring.notices.read().widenings().any(|notice| match notice {
            Notice::Path(path, Access::Read) => {
                access == Access::Read && (real == path || (is_plain && real.starts_with(path)))
            }
            // A client reads a file before it replaces it, to show the difference.
            Notice::Path(path, Access::Write) if real == path => {
                access == Access::Write || is_plain
            }
            Notice::Path(path, Access::Write) => is_draft_of(real, path),
            _ => false,
        })
    }

    /// Whether a link that a command could have made leads the client to its own login or state.
    /// The hook may have judged the path before the link was there.
    pub(super) fn is_led_to_own_files(&self, access: Access, target: &Target) -> bool {
        let is_shared = |name: &Path| {
            let ruling = self.policy.files.judge_real(Access::Write, name, None);
            self.content_at(name) == Content::Private
                || (ruling.is_granted() && !is_the_clients(&ruling))
        };
        self.outer_ring.is_some()
            && target.spellings().iter().any(|name| is_shared(name))
            && (is_the_clients(&self.ruling(access, target))
                || self.content_at(target.real()) == Content::Processes)
    }
}
