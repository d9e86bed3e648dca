//! Calls that are aimed at other processes. They reach the command's own and its neighbours', and
//! never the host's.

use rustix::io::{Errno, Result};
use rustix::process::{Pid, getpid, test_kill_process};

use super::caller::{Caller, field};
use super::paths::is_foreign;
use super::{Gate, Reply};
use crate::linux::marks::Claim;
use crate::linux::sys::procfs::{self, ancestors};
use crate::linux::sys::{group_of, send_signal};

impl Gate<'_> {
    fn is_within_reach(&self, process: Pid) -> bool {
        let is_neighbour = |ancestor| {
            self.is_in_place()
                && self
                    .marks
                    .is_some_and(|marks| marks.is_claimed(Claim::Supervisor(ancestor)))
        };
        ancestors(process).any(|ancestor| ancestor == getpid() || is_neighbour(ancestor))
    }

    /// Allows a call on a process of this command or its session. The id is in a register, so the
    /// caller cannot swap it.
    pub(super) fn permit_process(&self, caller: &Caller, target: i32) -> Result<Reply> {
        // To the kernel, 0 means the caller or no process.
        let Some(target) = Pid::from_raw(target.max(0)) else {
            return if target == 0 {
                Ok(Reply::Proceed)
            } else {
                Err(Errno::PERM)
            };
        };
        if caller.process() == Ok(target) || self.is_within_reach(target) {
            return Ok(Reply::Proceed);
        }
        Err(if test_kill_process(target) == Err(Errno::SRCH) {
            Errno::SRCH
        } else {
            Errno::PERM
        })
    }

    pub(super) fn kill(&self, caller: &Caller, target: i32, signal: i32) -> Result<Reply> {
        let group = match target {
            1.. => return self.permit_process(caller, target),
            0 => Some(group_of(caller.thread)?),
            -1 => None,
            _ => Some(target.checked_neg().ok_or(Errno::SRCH)?),
        };
        // A group that was created inside has no member outside. With namespaces, that is every
        // group but the launcher's, whose id there is 0.
        let leader = group.and_then(Pid::from_raw);
        if leader.is_some_and(|leader| {
            !self.is_in_place() || (target != 0 && self.is_within_reach(leader))
        }) {
            return Ok(Reply::Proceed);
        }
        let sender = caller.process()?;
        let is_meant = |&process: &Pid| {
            group.map_or(process != sender, |group| group_of(process) == Ok(group))
        };
        // Other commands of the session may be in this process group only because one program
        // launched them all.
        let may_get_it = |&process: &Pid| {
            if target == 0 {
                !is_foreign(process)
            } else {
                self.is_within_reach(process)
            }
        };
        let mut targets: Vec<Pid> = procfs::all().filter(is_meant).filter(may_get_it).collect();
        targets.sort_by_key(|&process| process == sender);
        for process in &targets {
            if send_signal(process.as_raw_pid(), signal) == Err(Errno::INVAL) {
                return Err(Errno::INVAL);
            }
        }
        if targets.is_empty() {
            Err(Errno::SRCH)
        } else {
            Ok(Reply::Done)
        }
    }

    /// The caller could swap the descriptor, so the gate sends the signal.
    pub(super) fn kill_by_handle(
        &self,
        caller: &Caller,
        handle: i32,
        signal: i32,
    ) -> Result<Reply> {
        let info = caller
            .read_own(&format!("fdinfo/{handle}"))
            .map_err(|_| Errno::BADF)?;
        let target = i32::try_from(field(&info, "Pid", 10)?)
            .ok()
            .filter(|target| *target > 0)
            .ok_or(Errno::SRCH)?;
        self.permit_process(caller, target)?;
        send_signal(target, signal).map(|()| Reply::Done)
    }
}
