//! Package caches that a command needs and that do not exist yet.

use std::fs;
use std::os::unix::fs::OpenOptionsExt;

use pinfold_policy::{Access, Policy};

pub(crate) fn create_needed_caches(policy: &Policy) {
    let needed = policy.missing_caches.iter().filter(|cache| cache.needed);
    for cache in needed.filter(|cache| {
        policy
            .files
            .judge_real(Access::Write, &cache.path, None)
            .is_granted()
    }) {
        let _ = if cache.is_file {
            fs::File::options()
                .write(true)
                .create_new(true)
                .mode(0o644)
                .open(&cache.path)
                .map(drop)
        } else {
            fs::create_dir_all(&cache.path)
        };
    }
}
