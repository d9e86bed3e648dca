//! Terminals. Without namespaces, those that the command makes lie among the user's own, whose keys
//! it must not read.

use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use pinfold_policy::{Access, Target};
use rustix::fs::{Mode, OFlags, fstat, lstat, major, minor};
use rustix::io::{Errno, Result};

use super::Gate;
use super::caller::{Caller, field, own_name};
use super::paths::{locate, open_real};
use crate::linux::sys::procfs::status_field;

pub(super) const TERMINALS: &str = "/dev/pts";
const PSEUDO_TERMINAL: u32 = 136;

impl Gate<'_> {
    /// Whether the command has made this terminal, or was started on it.
    pub(super) fn is_own_terminal(&self, real: &Path) -> bool {
        !self.is_in_place()
            || self.layout.zone_of(real).path == real
            || lstat(real).is_ok_and(|node| self.has_adopted(&node))
    }

    pub(super) fn open_terminal(&self, target: &Target, flags: OFlags) -> Result<OwnedFd> {
        let real = target.real();
        if !real.ends_with("ptmx") {
            // Held first, so that a new terminal of the same number cannot take its place after the
            // check.
            let node = locate(real)?;
            self.permit(Access::Write, target)?;
            let is_there = fstat(&node)?.st_nlink > 0;
            let flags = (flags | OFlags::CLOEXEC) - OFlags::NOFOLLOW;
            return if is_there {
                rustix::fs::open(own_name(&node), flags, Mode::empty())
            } else {
                Err(Errno::NOENT)
            };
        }
        let master = open_real(real, flags, Mode::empty())?;
        let info = std::fs::read_to_string(own_name(&master).replace("/fd/", "/fdinfo/"))
            .unwrap_or_default();
        self.adopt_node(&Path::new(TERMINALS).join(field(&info, "tty-index", 10)?.to_string()));
        Ok(master)
    }

    /// The caller's terminal, if it is one that was made inside. Otherwise the gate's own
    /// `/dev/tty` is the caller's too.
    pub(super) fn terminal_of(&self, caller: &Caller) -> Result<Option<PathBuf>> {
        const SESSION: usize = 6;
        const TERMINAL: usize = 7;
        let of_caller = |field| status_field(caller.thread, field).ok_or(Errno::SRCH);
        if Some(of_caller(SESSION)?) == status_field("self", SESSION) {
            return Ok(None);
        }
        let device = of_caller(TERMINAL)?;
        let name = Path::new(TERMINALS).join(minor(device).to_string());
        if major(device) == PSEUDO_TERMINAL && self.is_own_terminal(&name) {
            Ok(Some(name))
        } else {
            Err(Errno::NXIO)
        }
    }
}
