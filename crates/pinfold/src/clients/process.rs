//! The client's own process, which is a hook's parent or close above it.

use std::fs::{self, File};
use std::io::Read;
use std::time::Duration;

use pinfold_engine::state::Records;
use pinfold_policy::{HostContext, hash_of};

/// A client starts its hook through a shell or two.
const MAX_ANCESTORS: usize = 3;

/// Where there is no `/proc`, only the parent.
fn ancestors() -> impl Iterator<Item = u32> {
    #[cfg(unix)]
    let parent = Some(std::os::unix::process::parent_id());
    #[cfg(not(unix))]
    let parent = None;
    let parent_of = |process| {
        read_proc(process, "stat")?
            .rsplit(')')
            .next()?
            .split_whitespace()
            .nth(1)?
            .parse()
            .ok()
    };
    let mut known = None;
    (0..MAX_ANCESTORS).map_while(move |_| {
        known = known.map_or(parent, parent_of);
        known
    })
}

/// Reads `/proc/PID/NAME`. Such a file reports no size, so `fs::read` would take it in many small
/// pieces.
fn read_proc(process: u32, name: &str) -> Option<String> {
    let mut bytes = Vec::with_capacity(4096);
    File::open(format!("/proc/{process}/{name}"))
        .ok()?
        .take(u64::MAX)
        .read_to_end(&mut bytes)
        .ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

/// The values of these flags on the client's command line. Each flag takes a list.
pub(super) fn flag_values(flags: &[&str]) -> Vec<String> {
    let mut values = Vec::new();
    for words in ancestors().filter_map(|process| read_proc(process, "cmdline")) {
        let mut is_wanted = false;
        for word in words.split('\0') {
            let (flag, value) = if word.starts_with('-') {
                word.split_once('=').unwrap_or((word, ""))
            } else {
                ("", word)
            };
            if !flag.is_empty() {
                is_wanted = flags.contains(&flag);
            }
            if is_wanted && !value.is_empty() {
                values.push(value.to_owned());
            }
        }
    }
    values
}

/// A lock that `pinfold mcp` holds. It tells the hooks of the same client that this server's calls
/// are judged already.
pub(crate) struct ServerLock {
    records: Records,
    name: String,
    _lock: File,
}

fn name_for(alias: &str, client: u32) -> String {
    format!(
        "{}-{client}",
        &hash_of(alias.to_lowercase().as_bytes())[..32]
    )
}

impl ServerLock {
    pub(crate) fn acquire(context: &HostContext, alias: &str) -> Option<Self> {
        let (records, name) = (
            Records::of(context, "servers"),
            name_for(alias, ancestors().next()?),
        );
        records.sweep(Duration::MAX, 1000);
        let lock = records.open(&name).ok()?;
        lock.lock_shared().ok()?;
        Some(Self {
            records,
            name,
            _lock: lock,
        })
    }

    pub(crate) fn is_held(context: &HostContext, alias: &str) -> bool {
        let records = Records::of(context, "servers");
        let mut files = ancestors()
            .filter_map(|client| File::open(records.path(&name_for(alias, client))).ok());
        files.any(|file| matches!(file.try_lock(), Err(fs::TryLockError::WouldBlock)))
    }
}

impl Drop for ServerLock {
    fn drop(&mut self) {
        self.records.remove(&self.name);
    }
}
