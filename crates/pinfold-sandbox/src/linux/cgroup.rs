//! A control group for one command, where this user may make one.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use rustix::process::{Pid, test_kill_process};

const ROOT: &str = "/sys/fs/cgroup";
const PREFIX: &str = "pinfold-";

/// A controller's files, in version 1 or 2 of control groups.
pub(super) struct Controller {
    name: &'static str,
    maximum: [&'static str; 2],
    events: [&'static str; 2],
    /// The counter in `events` that tells that the limit was hit.
    counter: &'static str,
}

pub(super) const MEMORY: Controller = Controller {
    name: "memory",
    maximum: ["memory.limit_in_bytes", "memory.max"],
    events: ["memory.oom_control", "memory.events"],
    counter: "oom_kill",
};
pub(super) const PROCESSES: Controller = Controller {
    name: "pids",
    maximum: ["pids.max"; 2],
    events: ["pids.events"; 2],
    counter: "max",
};

pub(super) struct Cgroup {
    folder: PathBuf,
    events: PathBuf,
    counter: &'static str,
    /// A process joins by writing here.
    pub(super) members: File,
}

impl Cgroup {
    pub(super) fn create(controller: &Controller, maximum: u64) -> Option<Self> {
        let own = fs::read_to_string("/proc/self/cgroup").ok()?;
        let place = |name: &str| {
            own.lines().find_map(|line| {
                let (names, path) = line.split_once(':')?.1.split_once(":/")?;
                (names == name).then(|| Path::new(ROOT).join(name).join(path))
            })
        };
        let (version, parent) = match place(controller.name) {
            Some(own) => (0, own),
            // In version 2 a group with processes has no limited children, so this is its sibling.
            None => (
                1,
                place("")?
                    .parent()
                    .filter(|above| above.starts_with(ROOT))?
                    .to_owned(),
            ),
        };
        remove_stale(&parent);
        let folder = parent.join(format!("{PREFIX}{}", std::process::id()));
        let set = |file: &str, value: u64| {
            let mut file = File::options().write(true).open(folder.join(file))?;
            std::io::Write::write_all(&mut file, value.to_string().as_bytes())
        };
        // In version 2 both controllers have the same folder.
        let _ = fs::create_dir(&folder);
        let members = set(controller.maximum[version], maximum).and_then(|()| {
            File::options()
                .write(true)
                .open(folder.join("cgroup.procs"))
        });
        if controller.name == MEMORY.name {
            let _ =
                set("memory.memsw.limit_in_bytes", maximum).or_else(|_| set("memory.swap.max", 0));
        }
        Some(Self {
            events: folder.join(controller.events[version]),
            counter: controller.counter,
            members: members.ok()?,
            folder,
        })
    }

    pub(super) fn was_hit(&self) -> bool {
        let events = fs::read_to_string(&self.events).unwrap_or_default();
        let mut counters = events.lines().filter_map(|line| line.split_once(' '));
        counters.any(|(name, count)| name == self.counter && count != "0")
    }
}

impl Drop for Cgroup {
    /// This fails while background jobs are in it. A later command removes it then.
    fn drop(&mut self) {
        let _ = fs::remove_dir(&self.folder);
    }
}

fn remove_stale(parent: &Path) {
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        let name = entry.file_name();
        let owner = name.to_str().and_then(|name| {
            Pid::from_raw(
                name.strip_prefix(PREFIX)?
                    .parse::<u32>()
                    .ok()?
                    .try_into()
                    .ok()?,
            )
        });
        if owner.is_some_and(|owner| test_kill_process(owner) == Err(rustix::io::Errno::SRCH)) {
            let _ = fs::remove_dir(entry.path());
        }
    }
}
