//! What the sandboxes of Linux and macOS share.

pub(crate) mod blocks;
pub(crate) mod caches;
pub(crate) mod dial;
pub(crate) mod git_settings;
pub(crate) mod relay;
pub(crate) mod signing;
