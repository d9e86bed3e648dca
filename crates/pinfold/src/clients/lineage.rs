//! The client's own process, which is a hook's parent or close above it.

use std::fs::{self, File};
use std::io::Read;
use std::time::Duration;

use pinfold_policy::{HostContext, hash_of};

use pinfold_engine::state::Records;

/// A client starts its hook through a shell or two.
const GENERATIONS: usize = 3;

/// Where there is no `/proc`, only the parent.
fn ancestors() -> impl Iterator<Item = u32> {
    #[cfg(unix)]
    let parent = Some(std::os::unix::process::parent_id());
    #[cfg(not(unix))]
    let parent = None;
    let parent_of = |process| fact(process, "stat")?.rsplit(')').next()?.split_whitespace().nth(1)?.parse().ok();
    let mut known = None;
    (0..GENERATIONS).map_while(move |_| {
        known = known.map_or(parent, parent_of);
        known
    })
}

/// A file of a process's in `/proc`. It states no size, so `fs::read` would take it in many small pieces.
fn fact(process: u32, name: &str) -> Option<String> {
    let mut bytes = Vec::with_capacity(4096);
    File::open(format!("/proc/{process}/{name}")).ok()?.take(u64::MAX).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

/// What the client was started with after any of these options, each of which takes a list.
pub(super) fn option_values(options: &[&str]) -> Vec<String> {
    let mut values = Vec::new();
    for words in ancestors().filter_map(|process| fact(process, "cmdline")) {
        let mut is_wanted = false;
        for word in words.split('\0') {
            let (option, value) =
                if word.starts_with('-') { word.split_once('=').unwrap_or((word, "")) } else { ("", word) };
            is_wanted = if option.is_empty() { is_wanted } else { options.contains(&option) };
            values.extend((is_wanted && !value.is_empty()).then(|| value.to_owned()));
        }
    }
    values
}

/// While it lives, the hooks of the client that started this process know that it judges a server's calls.
pub(crate) struct Presence {
    records: Records,
    name: String,
    _lock: File,
}

fn name_for(alias: &str, client: u32) -> String {
    format!("{}-{client}", &hash_of(alias.to_lowercase().as_bytes())[..32])
}

impl Presence {
    pub(crate) fn announce(context: &HostContext, alias: &str) -> Option<Self> {
        let (records, name) = (Records::of(context, "servers"), name_for(alias, ancestors().next()?));
        records.sweep(Duration::MAX, 1000);
        let lock = records.open(&name).ok()?;
        lock.lock_shared().ok().map(|()| Self { records, name, _lock: lock })
    }

    pub(crate) fn is_beside_hook(context: &HostContext, alias: &str) -> bool {
        let records = Records::of(context, "servers");
        let mut files = ancestors().filter_map(|client| File::open(records.path(&name_for(alias, client))).ok());
        files.any(|file| matches!(file.try_lock(), Err(fs::TryLockError::WouldBlock)))
    }
}

impl Drop for Presence {
    fn drop(&mut self) {
        self.records.remove(&self.name);
    }
}
