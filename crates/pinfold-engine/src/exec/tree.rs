//! Ends every process that this one has started, also those that left its group.

use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, getpgrp, getpid, kill_current_process_group, kill_process};

/// How long a process tree may take to end.
const TIMEOUT: Duration = Duration::from_secs(5);

/// On Linux, makes this process the parent of each descendant whose own parent ends.
pub(super) fn adopt_orphans() {
    #[cfg(target_os = "linux")]
    let _ = rustix::process::set_child_subreaper(Some(getpid()));
}

pub(super) fn end_descendants() {
    // A process can start another between the look and the signal, so look until none is left.
    let start = Instant::now();
    while kill_descendants() > 0 && start.elapsed() < TIMEOUT {
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Where orphans are not adopted, those that stayed in the group end this way. So does this
/// process.
pub(super) fn end_own_group() {
    if getpgrp() == getpid() {
        let _ = kill_current_process_group(Signal::KILL);
    }
}

/// Returns how many there were.
fn kill_descendants() -> usize {
    let (all, mut tree, mut next) = (living(), vec![getpid().as_raw_pid()], 0);
    while let Some(&parent) = tree.get(next) {
        let children = all
            .iter()
            .filter(|(id, of)| *of == parent && !tree.contains(id));
        tree.extend(children.map(|(id, _)| *id).collect::<Vec<_>>());
        next += 1;
    }
    tree[1..]
        .iter()
        .filter_map(|id| Pid::from_raw(*id))
        .filter(|id| kill_process(*id, Signal::KILL).is_ok())
        .count()
}

/// Each process that has not ended, with its parent.
fn living() -> Vec<(i32, i32)> {
    let parse = |line: &str| {
        let mut fields = line.split_whitespace();
        let (id, state, parent) = (fields.next()?, fields.next()?, fields.next()?);
        id.parse()
            .ok()
            .zip(parent.parse().ok())
            .filter(|_| !state.starts_with('Z'))
    };
    if cfg!(target_os = "linux") {
        let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
        let read = |entry: std::fs::DirEntry| {
            let stat = String::from_utf8_lossy(&std::fs::read(entry.path().join("stat")).ok()?)
                .into_owned();
            parse(&format!(
                "{}{}",
                entry.file_name().to_str()?,
                stat.rsplit_once(')')?.1
            ))
        };
        return entries.filter_map(read).collect();
    }
    let table = std::process::Command::new("/bin/ps")
        .args(["-A", "-o", "pid=", "-o", "stat=", "-o", "ppid="])
        .output();
    String::from_utf8_lossy(&table.map(|table| table.stdout).unwrap_or_default())
        .lines()
        .filter_map(parse)
        .collect()
}
