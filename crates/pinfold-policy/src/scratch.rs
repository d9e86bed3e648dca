//! Where the host keeps what a sandbox shows as `/tmp`.

use std::path::{Path, PathBuf};

use rustix::fs::{Access, StatVfsMountFlags, access, statfs, statvfs};

use crate::{hash_of, real_path, resolve};

const TMPFS_MAGIC: u64 = 0x0102_1994;

/// The best place for scratch folders: one that can be written, that programs can run from, and
/// that is not in memory, in that order. `preferred` wins a tie.
pub fn scratch_parent(preferred: &Path) -> PathBuf {
    let faults = |folder: &Path| {
        (
            access(folder, Access::WRITE_OK).is_err(),
            statvfs(folder).is_ok_and(|found| found.f_flag.contains(StatVfsMountFlags::NOEXEC)),
            statfs(folder).is_ok_and(|found| found.f_type as u64 == TMPFS_MAGIC),
        )
    };
    let mut best = preferred;
    if faults(preferred) != (false, false, false) {
        let all = [preferred, "/var/tmp".as_ref(), "/tmp".as_ref()].into_iter();
        best = all.min_by_key(|folder| faults(folder)).unwrap_or(preferred);
    }
    real_path(best).unwrap_or_else(|_| best.into())
}

/// The host's folder that is the `/tmp` of session `id`. A hook needs it before the session has
/// started, so it depends only on what names the session. `state` is the folder of Pinfold's
/// records.
pub fn session_tmp(state: &Path, id: &str) -> PathBuf {
    let state = resolve("/".as_ref(), state).map_or_else(|_| state.into(), |found| found.real);
    let machine = rustix::system::uname();
    let names = [
        machine.nodename().to_bytes(),
        state.as_os_str().as_encoded_bytes(),
        id.as_bytes(),
    ];
    let name = format!("pinfold-{}", &hash_of(&names.join(&0))[..16]);
    // Codex's own sandbox lets its patches write in `/tmp`, and not in `/var/tmp`.
    scratch_parent("/tmp".as_ref()).join(name).join("tmp")
}

/// A file that exists once a file tool has used the session's `folder`. Tools report the path that
/// they were given, so from then on commands have the folder under that path too.
pub fn file_tool_mark(folder: &Path) -> PathBuf {
    folder.with_file_name("used-by-file-tools")
}
