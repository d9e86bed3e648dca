//! Holds a command to `[limits]`.
//!
//! Without a control group, the launcher measures the command and ends it. The kernel's own limit on
//! memory is no use there: it counts what is reserved, and Node, the JVM and Go reserve far more
//! than they use.

use std::fs;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::process::Command;
use std::time::{Duration, Instant};

use pinfold_policy::{Amount, Policy};
use rustix::process::{Pid, Resource, Rlimit, getrlimit, setrlimit};

use super::cgroup::{self, Cgroup};
use super::sys::{self, procfs};
use crate::outcome::{Gap, Limit};

/// The threads that init may need beside the command's.
const OWN_THREADS: u64 = 64;
const LONGEST_PAUSE: Duration = Duration::from_millis(250);
const SHORTEST_PAUSE: Duration = Duration::from_millis(10);
/// About as fast as a command can fill memory, and start processes.
const BYTES_A_SECOND: f64 = 4e9;
const PROCESSES_A_SECOND: f64 = 4e3;

const MEASURED: Gap = Gap {
    id: "memory-peaks",
    text: "No control group can be made here, so memory is measured: it can pass its limit for a moment, and files in memory do not count.",
};

pub(super) struct Limits {
    memory: Option<u64>,
    processes: u64,
    pub(super) states_processes: bool,
    file_size: Option<u64>,
    deadline: Option<Instant>,
    memory_group: Option<Cgroup>,
    process_group: Option<Cgroup>,
}

impl Limits {
    /// Joining a control group takes milliseconds, so the default limit gets none.
    pub(super) fn of(policy: &Policy, is_timed: bool) -> Self {
        let stated = |amount| policy.amount(amount).stated();
        let time = stated(Amount::Time).filter(|_| is_timed);
        Self {
            memory: stated(Amount::Memory),
            processes: policy.amount(Amount::Processes).value,
            states_processes: stated(Amount::Processes).is_some(),
            file_size: stated(Amount::FileSize)
                .map(|size| size.min(getrlimit(Resource::Fsize).maximum.unwrap_or(size))),
            deadline: time.and_then(|time| Instant::now().checked_add(Duration::from_millis(time))),
            memory_group: stated(Amount::Memory)
                .and_then(|size| Cgroup::create(&cgroup::MEMORY, size)),
            process_group: stated(Amount::Processes)
                .and_then(|count| Cgroup::create(&cgroup::PROCESSES, count)),
        }
    }

    pub(super) fn gap(&self) -> Option<Gap> {
        (self.memory.is_some() && self.memory_group.is_none()).then_some(MEASURED)
    }

    pub(super) fn descriptors(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.memory_group
            .iter()
            .chain(&self.process_group)
            .map(|group| group.members.as_fd())
    }

    /// Stops a fork bomb between two measurements. The kernel counts all of a user's threads in a
    /// user namespace, so unless the command `is_alone` in one, those of the machine are added.
    pub(super) fn bound_processes(&self, is_alone: bool) {
        let others = if is_alone { 0 } else { all_threads() };
        let (wanted, present) = (
            self.processes.saturating_add(others + OWN_THREADS),
            getrlimit(Resource::Nproc),
        );
        let lower = |limit: Option<u64>| Some(limit.map_or(wanted, |limit| limit.min(wanted)));
        let _ = setrlimit(
            Resource::Nproc,
            Rlimit {
                current: lower(present.current),
                maximum: lower(present.maximum),
            },
        );
    }

    /// Init stays outside these, so that it is neither killed nor kept from saving a large file.
    pub(super) fn apply_to(&self, program: &mut Command) {
        let groups: Vec<_> = self.descriptors().map(|file| file.as_raw_fd()).collect();
        if !groups.is_empty() || self.file_size.is_some() {
            sys::limit_program(program, groups, self.file_size);
        }
    }

    pub(super) fn has_too_many_beneath(&self, init: Pid) -> bool {
        threads_of(&descendants(vec![init])) > self.processes
    }

    /// The limit that the kernel has held the command to, given its exit status.
    pub(super) fn hit(&self, status: u8) -> Option<Limit> {
        let was_hit = |group: &Option<Cgroup>| group.as_ref().is_some_and(Cgroup::was_hit);
        if was_hit(&self.memory_group) {
            Some(Limit::Memory)
        } else if was_hit(&self.process_group) {
            Some(Limit::Processes)
        } else if self.file_size.is_some() && i32::from(status) == 128 + libc::SIGXFSZ {
            Some(Limit::FileSize)
        } else {
            None
        }
    }
}

/// Measures a running command.
pub(super) struct Watch<'a> {
    limits: &'a Limits,
    /// The launcher's child: init, or without namespaces the reaper above it.
    first: Pid,
    has_reaper: bool,
    pub(super) deadline: Option<Instant>,
    next: Instant,
}

impl<'a> Watch<'a> {
    pub(super) fn new(limits: &'a Limits, first: Pid, has_reaper: bool) -> Self {
        Self {
            limits,
            first,
            has_reaper,
            deadline: limits.deadline,
            next: Instant::now() + SHORTEST_PAUSE,
        }
    }

    /// How long until `passed` has to be called again.
    pub(super) fn pause(&self) -> Duration {
        self.deadline
            .map_or(self.next, |end| end.min(self.next))
            .saturating_duration_since(Instant::now())
    }

    /// The limit for which the command has to be ended.
    pub(super) fn passed(&mut self) -> Option<Limit> {
        let (now, limits) = (Instant::now(), self.limits);
        if self.deadline.is_some_and(|end| now >= end) {
            return Some(Limit::Time);
        } else if now < self.next {
            return None;
        }
        let memory = limits.memory.filter(|_| limits.memory_group.is_none());
        let (mut threads, mut pause) = (all_threads(), LONGEST_PAUSE.as_secs_f64());
        if memory.is_some() || threads > limits.processes {
            let processes = descendants(if self.has_reaper {
                children(self.first)
            } else {
                vec![self.first]
            });
            threads = threads_of(&processes);
            if let Some(limit) = memory {
                let sum = |file, fields| {
                    processes
                        .iter()
                        .map(|process| bytes_in(*process, file, fields))
                        .sum::<u64>()
                };
                let mut used = sum("status", ["RssAnon:", "RssShmem:", "VmSwap:"]);
                // Forked processes share pages. Counting those once is slow.
                if used > limit {
                    used = sum("smaps_rollup", ["Pss_Anon:", "Pss_Shmem:", "SwapPss:"]);
                }
                if used > limit {
                    return Some(Limit::Memory);
                }
                pause = pause.min((limit - used) as f64 / BYTES_A_SECOND);
            }
        }
        if threads > limits.processes {
            return Some(Limit::Processes);
        }
        pause = pause.min((limits.processes - threads) as f64 / PROCESSES_A_SECOND);
        // Measuring must not take more than a fifth of a processor.
        self.next = Instant::now()
            + Duration::from_secs_f64(pause)
                .max(SHORTEST_PAUSE)
                .max(now.elapsed() * 4);
        None
    }
}

fn all_threads() -> u64 {
    let load = fs::read_to_string("/proc/loadavg").unwrap_or_default();
    load.split(['/', ' '])
        .nth(4)
        .and_then(|count| count.parse().ok())
        .unwrap_or(u32::MAX.into())
}

fn children(process: Pid) -> Vec<Pid> {
    let mut found = Vec::new();
    for thread in procfs::numbers_in(&format!("/proc/{process}/task"))
        .into_iter()
        .flatten()
    {
        let list = fs::read_to_string(format!("/proc/{process}/task/{thread}/children"))
            .unwrap_or_default();
        found.extend(
            list.split_whitespace()
                .filter_map(|child| Pid::from_raw(child.parse().ok()?)),
        );
    }
    found
}

fn descendants(mut pending: Vec<Pid>) -> Vec<Pid> {
    let mut all = Vec::new();
    while let Some(parent) = pending.pop() {
        let found = children(parent);
        all.extend(&found);
        pending.extend(found);
    }
    all
}

fn threads_of(processes: &[Pid]) -> u64 {
    const THREADS: usize = 20;
    processes
        .iter()
        .filter_map(|process| procfs::status_field(process, THREADS))
        .sum()
}

/// The sum of these fields in a process's file, which gives them in KiB. A process can close any
/// file but `status`.
fn bytes_in(process: Pid, file: &str, fields: [&str; 3]) -> u64 {
    let text = match fs::read(format!("/proc/{process}/{file}")) {
        Ok(text) => String::from_utf8_lossy(&text).into_owned(),
        Err(_) if file != "status" => {
            return bytes_in(process, "status", ["RssAnon:", "RssShmem:", "VmSwap:"]);
        }
        Err(_) => return 0,
    };
    let size = |line: &str| {
        fields
            .iter()
            .find_map(|field| line.strip_prefix(field))?
            .split_whitespace()
            .next()?
            .parse::<u64>()
            .ok()
    };
    text.lines().filter_map(size).sum::<u64>() << 10
}
