//! Which of a command's blocks are listed: each one once, up to a limit that is never passed in
//! silence.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;

use crate::outcome::{Attempt, Block, Gap};

/// Counted by kind, so that a flood of reads hides no write.
const MAX_BLOCKS: usize = 5000;
const OVERFLOW: Gap = Gap {
    id: "unlisted-blocks",
    text: "The command was refused more than 5,000 targets of one kind. The later ones were refused too, but are not listed.",
};

#[derive(Default)]
pub(crate) struct SeenBlocks(HashMap<Attempt, HashSet<OsString>>);

impl SeenBlocks {
    #[cfg(target_os = "linux")]
    pub(crate) fn contains(&self, attempt: Attempt, target: &std::ffi::OsStr) -> bool {
        self.0
            .get(&attempt)
            .is_some_and(|targets| targets.contains(target))
    }

    /// Returns the block if it is to be listed. The first one past the limit is the last, and its
    /// cause says so.
    pub(crate) fn admit(&mut self, mut block: Block) -> Option<Block> {
        let targets = self.0.entry(block.attempt).or_default();
        if targets.len() > MAX_BLOCKS || !targets.insert(block.target.clone()) {
            return None;
        }
        tracing::debug!(attempt = block.attempt.name(), path = ?block.target, cause = ?block.cause, "blocked");
        if targets.len() > MAX_BLOCKS {
            block.cause = Some(OVERFLOW.text.into());
        }
        Some(block)
    }

    /// What to tell the caller, if the limit was passed.
    pub(crate) fn overflow(&self) -> Option<Gap> {
        self.0
            .values()
            .any(|targets| targets.len() > MAX_BLOCKS)
            .then_some(OVERFLOW)
    }
}
