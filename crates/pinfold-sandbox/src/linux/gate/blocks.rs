//! Tells the launcher what the gate has refused.

use std::collections::{HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::sync::Mutex;

use crate::linux::channel::{Channel, Event};
use crate::outcome::{Attempt, Block};

/// How many targets of one kind are remembered, to spare the launcher their repeats.
const MAX_REMEMBERED: usize = 5000;

/// Tells the launcher of each block. Only the launcher can tell which are looks for files that do
/// not exist, so a limit here would let a flood of those hide a real one.
pub(super) struct BlockReporter<'a> {
    pub(super) channel: &'a Channel,
    seen: Mutex<HashMap<Attempt, HashSet<OsString>>>,
}

impl<'a> BlockReporter<'a> {
    pub(super) fn new(channel: &'a Channel) -> Self {
        Self {
            channel,
            seen: Mutex::default(),
        }
    }

    pub(super) fn record(&self, attempt: Attempt, target: &OsStr, cause: Option<String>) {
        self.record_by(attempt, target, cause, false);
    }

    pub(super) fn record_by(
        &self,
        attempt: Attempt,
        target: &OsStr,
        mut cause: Option<String>,
        is_by_git: bool,
    ) {
        // A message has to fit the channel.
        let fits = |path: &&Path| path.as_os_str().len() < libc::PATH_MAX as usize;
        let shown = Path::new(target)
            .ancestors()
            .find(fits)
            .unwrap_or(Path::new("/"))
            .as_os_str();
        if shown != target {
            cause =
                Some("The refused path lies beneath this folder, and is too long to show.".into());
        }
        let mut seen = super::locked(&self.seen);
        let seen = seen.entry(attempt).or_default();
        if seen.len() >= MAX_REMEMBERED {
            seen.clear();
        }
        if seen.insert(shown.to_owned()) {
            self.channel.send(&Event::Blocked(Block {
                is_by_git,
                ..Block::new(attempt, shown, cause)
            }));
        }
    }
}
