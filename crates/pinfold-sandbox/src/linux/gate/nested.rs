//! Pinfold inside Pinfold.
//!
//! The inner one can have no gate, and its Landlock rules do not bind the calls that this gate
//! performs. So it hands in its zones, and this gate holds everything that it starts to them as
//! well. That can only narrow.

use std::os::fd::OwnedFd;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use pinfold_policy::Access;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, Result};
use rustix::process::{Pid, PidfdFlags, pidfd_open};

use super::caller::Caller;
use super::{Reply, locked};
use crate::layout::{Content, Zone, innermost};
use crate::linux::sys::procfs::ancestors;

const MAX_NESTS: usize = 256;
const MAX_MESSAGE: u64 = 1 << 20;

struct NestedSandbox {
    /// The inner sandbox's init. It is a subreaper, so every inner process descends from it.
    init: Pid,
    ended: OwnedFd,
    zones: Arc<[Zone]>,
}

#[derive(Default)]
pub(super) struct NestedSandboxes {
    is_used: AtomicBool,
    all: Mutex<Vec<NestedSandbox>>,
    /// The zones of the sandboxes that contain the call being handled.
    present: Mutex<Vec<Arc<[Zone]>>>,
}

/// Applies the inner sandboxes' zones until it is dropped.
pub(super) struct Narrowed<'a>(&'a NestedSandboxes);

impl Drop for Narrowed<'_> {
    fn drop(&mut self) {
        locked(&self.0.present).clear();
    }
}

impl NestedSandboxes {
    /// Whether there is an inner sandbox. If so, reads are handled one at a time too.
    pub(super) fn is_used(&self) -> bool {
        self.is_used.load(Ordering::Acquire)
    }

    /// An empty message only asks whether there is a gate.
    pub(super) fn add(&self, caller: &Caller, address: u64, size: u64) -> Result<Reply> {
        if size == 0 {
            return Ok(Reply::Done);
        }
        let mut all = locked(&self.all);
        if size > MAX_MESSAGE || all.len() >= MAX_NESTS {
            return Err(Errno::TOOBIG);
        }
        let zones: Vec<Zone> = serde_json::from_slice(&caller.bytes(address, size as usize)?)
            .map_err(|_| Errno::INVAL)?;
        let init = caller.process()?;
        all.push(NestedSandbox {
            init,
            ended: pidfd_open(init, PidfdFlags::empty())?,
            zones: zones.into(),
        });
        self.is_used.store(true, Ordering::Release);
        Ok(Reply::Done)
    }

    pub(super) fn enter(&self, caller: &Caller) -> Option<Narrowed<'_>> {
        if !self.is_used() {
            return None;
        }
        let mut all = locked(&self.all);
        all.retain(|sandbox| {
            poll(
                &mut [PollFd::new(&sandbox.ended, PollFlags::IN)],
                Some(&Timespec::default()),
            ) != Ok(1)
        });
        self.is_used.store(!all.is_empty(), Ordering::Release);
        let above: Vec<Pid> = ancestors(caller.thread).collect();
        let around = all.iter().filter(|sandbox| above.contains(&sandbox.init));
        *locked(&self.present) = around.map(|sandbox| sandbox.zones.clone()).collect();
        Some(Narrowed(self))
    }

    pub(super) fn allow(&self, access: Access, real: &Path) -> bool {
        let allows = |zones: &Arc<[Zone]>| match innermost(zones, real).map(|zone| zone.content) {
            Some(Content::Host { writable }) => writable || access == Access::Read,
            Some(Content::Private | Content::Devices | Content::Processes) => true,
            Some(Content::Skeleton | Content::Mask) | None => false,
        };
        !self.is_used() || locked(&self.present).iter().all(allows)
    }

    /// Whether the call being handled comes from an inner sandbox.
    pub(super) fn holds_caller(&self) -> bool {
        !locked(&self.present).is_empty()
    }

    /// Whether an inner sandbox has a zone at exactly this path.
    pub(super) fn pin(&self, real: &Path) -> bool {
        self.is_used()
            && locked(&self.present)
                .iter()
                .any(|zones| zones.iter().any(|zone| zone.path == real))
    }
}
