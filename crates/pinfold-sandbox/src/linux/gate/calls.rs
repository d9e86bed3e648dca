//! From a system call's registers to the gate's operations.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use libc::{AT_EMPTY_PATH, AT_FDCWD, AT_REMOVEDIR, AT_SYMLINK_FOLLOW, AT_SYMLINK_NOFOLLOW};
use pinfold_policy::Access;
use rustix::fs::{OFlags, RenameFlags};
use rustix::io::{Errno, Result};

use super::attributes::{Change, Times};
use super::caller::Caller;
use super::open::Request;
use super::paths::{Object, WrittenPath, target_at};
use super::tmp::TmpRedirect;
use super::{Gate, Reply};
use crate::layout::{Content, Layout};
use crate::linux::sys::{ASK_FOR_LINK, ASK_FOR_POLICY, Notification, errno_of};

pub(super) const SYS_FCHMODAT2: i64 = 452;
/// Calls that send a signal to the process or thread in their first argument.
pub(super) const SIGNALLING: [i64; 4] = [
    libc::SYS_tkill,
    libc::SYS_tgkill,
    libc::SYS_rt_sigqueueinfo,
    libc::SYS_rt_tgsigqueueinfo,
];
/// Calls that change the process in their first argument, where 0 is the caller.
pub(super) const ADJUSTING: [i64; 5] = [
    libc::SYS_prlimit64,
    libc::SYS_sched_setaffinity,
    libc::SYS_sched_setattr,
    libc::SYS_sched_setparam,
    libc::SYS_sched_setscheduler,
];

/// Defines the filter's list and the decoder from one table, so that they cannot disagree.
macro_rules! calls {
    (
        |$gate:ident, $caller:ident, $arguments:ident|
        always { $($(#[$only:meta])? $always:path => $then:expr,)* }
        sometimes { $($(#[$only_sometimes:meta])? $sometimes:path => $otherwise:expr,)* }
    ) => {
        /// The calls that are handed over whatever their arguments.
        pub(super) const ALWAYS_GATED: &[i64] = &[$($(#[$only])? $always,)*];

        impl Gate<'_> {
            pub(super) fn handle(&self, call: &Notification, $caller: &Caller) -> Result<Reply> {
                let $gate = self;
                let $arguments = Arguments { call, caller: $caller, layout: self.layout, tmp: TmpRedirect::new(self.layout) };
                match call.number {
                    $($(#[$only])? $always => $then,)*
                    $($(#[$only_sometimes])? $sometimes => $otherwise,)*
                    number if SIGNALLING.contains(&number) || ADJUSTING.contains(&number) => {
                        $gate.permit_process($caller, $arguments.number(0))
                    }
                    _ => Err(Errno::NOSYS),
                }
            }
        }
    };
}

calls! {
    |gate, caller, a|
    always {
        libc::SYS_umask => {
            gate.umask_changes.fetch_add(1, std::sync::atomic::Ordering::Release);
            Ok(Reply::Proceed)
        },
        libc::SYS_mkdirat => gate.make_folder(caller, &a.at(0)?, a.word(2)),
        libc::SYS_mknodat => gate.make_node(caller, &a.at(0)?, a.word(2)),
        libc::SYS_symlinkat => gate.make_link(caller, &a.text(0)?, &a.at(1)?),
        libc::SYS_unlinkat => match a.flags(2, AT_REMOVEDIR)? {
            0 => a.unlink(gate, a.number(0), 1),
            _ => gate.remove(caller, &a.at(0)?, true),
        },
        libc::SYS_linkat => {
            let flags = a.flags(4, AT_SYMLINK_FOLLOW | AT_EMPTY_PATH)?;
            gate.hard_link(caller, a.object(0, flags ^ AT_SYMLINK_FOLLOW)?, &a.at(2)?)
        },
        libc::SYS_renameat => gate.rename(caller, &a.at(0)?, &a.at(2)?, RenameFlags::empty()),
        libc::SYS_renameat2 => gate.rename(caller, &a.at(0)?, &a.at(2)?, RenameFlags::from_bits_retain(a.word(4))),
        libc::SYS_truncate => gate.change(caller, a.followed(0)?, Change::Size(a.raw(1) as i64)),
        libc::SYS_fchmod => gate.change(caller, a.descriptor(0)?, Change::Mode(a.word(1))),
        libc::SYS_fchmodat => gate.change(caller, a.object(0, 0)?, Change::Mode(a.word(2))),
        SYS_FCHMODAT2 => gate.change(caller, a.object(0, a.look_up_flags(3)?)?, Change::Mode(a.word(2))),
        libc::SYS_fchown => gate.change(caller, a.descriptor(0)?, Change::Owner(a.word(1), a.word(2))),
        libc::SYS_fchownat => gate.change(caller, a.object(0, a.look_up_flags(4)?)?, Change::Owner(a.word(2), a.word(3))),
        libc::SYS_utimensat => gate.change(caller, a.timed(a.look_up_flags(3)?)?, a.times(2, Times::Nanoseconds)?),
        libc::SYS_setxattr => gate.change(caller, a.followed(0)?, a.new_attribute()?),
        libc::SYS_lsetxattr => gate.change(caller, a.unfollowed(0)?, a.new_attribute()?),
        libc::SYS_fsetxattr => gate.change(caller, a.descriptor(0)?, a.new_attribute()?),
        libc::SYS_removexattr => gate.change(caller, a.followed(0)?, Change::RemoveAttribute(a.text(1)?)),
        libc::SYS_lremovexattr => gate.change(caller, a.unfollowed(0)?, Change::RemoveAttribute(a.text(1)?)),
        libc::SYS_fremovexattr => gate.change(caller, a.descriptor(0)?, Change::RemoveAttribute(a.text(1)?)),
        libc::SYS_bind => gate.bind(caller, a.number(0), a.socket_address(1)?),
        libc::SYS_connect => gate.connect(caller, a.call.id, a.number(0), a.socket_address(1)?),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_creat => gate.open(caller, a.call.id, &a.path(0)?, OFlags::CREATE | OFlags::WRONLY | OFlags::TRUNC, a.word(1)),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_mkdir => gate.make_folder(caller, &a.path(0)?, a.word(1)),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_mknod => gate.make_node(caller, &a.path(0)?, a.word(1)),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_symlink => gate.make_link(caller, &a.text(0)?, &a.path(1)?),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_unlink => a.unlink(gate, AT_FDCWD, 0),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_rmdir => gate.remove(caller, &a.path(0)?, true),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_link => gate.hard_link(caller, a.unfollowed(0)?, &a.path(1)?),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_rename => gate.rename(caller, &a.path(0)?, &a.path(1)?, RenameFlags::empty()),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_chmod => gate.change(caller, a.followed(0)?, Change::Mode(a.word(1))),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_chown => gate.change(caller, a.followed(0)?, Change::Owner(a.word(1), a.word(2))),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_lchown => gate.change(caller, a.unfollowed(0)?, Change::Owner(a.word(1), a.word(2))),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_utime => gate.change(caller, a.followed(0)?, a.times(1, Times::Seconds)?),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_utimes => gate.change(caller, a.followed(0)?, a.times(1, Times::Microseconds)?),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_futimesat => gate.change(caller, a.timed(0)?, a.times(2, Times::Microseconds)?),
    }
    sometimes {
        #[cfg(target_arch = "x86_64")]
        libc::SYS_open => {
            if a.is_left_to_landlock(AT_FDCWD, 0) {
                return Ok(Reply::Proceed);
            }
            gate.open(caller, a.call.id, &a.path(0)?, OFlags::from_bits_retain(a.word(1)), a.word(2))
        },
        libc::SYS_openat => {
            if a.is_left_to_landlock(a.number(0), 1) {
                return Ok(Reply::Proceed);
            }
            gate.open(caller, a.call.id, &a.at(0)?, OFlags::from_bits_retain(a.word(2)), a.word(3))
        },
        libc::SYS_execve => gate.run(caller, a.followed(0)?),
        libc::SYS_execveat => gate.run(caller, a.object(0, a.number(4))?),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_access => Ok(gate.probe(caller, &a.text(0)?)),
        libc::SYS_faccessat => Ok(gate.probe(caller, &a.text(1)?)),
        libc::SYS_prctl => match a.raw(2) {
            ASK_FOR_POLICY => gate.tell_policy(),
            ASK_FOR_LINK => gate.hand_out_link(),
            size => gate.nested.add(caller, a.raw(1), size),
        },
        libc::SYS_rt_sigaction => match (a.stored::<8>(a.raw(1)), a.stored::<8>(a.raw(1).wrapping_add(8))) {
            (Ok(handler), Ok(flags)) => gate.set_handler(a.call, caller, handler, flags),
            _ => Ok(Reply::Proceed),
        },
        libc::SYS_ptrace => gate.make_way_for_debugger(a.call),
        libc::SYS_kill => gate.kill(caller, a.number(0), a.number(1)),
        libc::SYS_pidfd_send_signal => gate.kill_by_handle(caller, a.number(0), a.number(1)),
        libc::SYS_setpriority => gate.permit_process(caller, a.number(1)),
        libc::SYS_ioprio_set => gate.permit_process(caller, a.number(1)),
        libc::SYS_fcntl => match a.number(1) {
            libc::F_SETFL => gate.journal_rewrite(caller, a.number(0)),
            _ => gate.permit_process(caller, a.number(2)),
        },
        libc::SYS_ftruncate => gate.journal_rewrite(caller, a.number(0)),
        libc::SYS_fallocate => gate.journal_rewrite(caller, a.number(0)),
        libc::SYS_pwritev2 => gate.journal_rewrite(caller, a.number(0)),
        libc::SYS_socket => gate.make_socket(caller, a.number(0), a.number(1), a.number(2)),
        libc::SYS_listen => gate.listen(caller, a.number(0), a.number(1)),
        libc::SYS_setsockopt => Ok(gate.fake_udp_inode(caller, a.number(0)).map_or(Reply::Proceed, |_| Reply::Done)),
        libc::SYS_sendto => {
            let aim = |inode| gate.set_fake_udp_peer(inode, a.socket_address(4)?);
            gate.fake_udp_inode(caller, a.number(0)).map_or(Ok(()), aim).map(|()| Reply::Proceed)
        },
        libc::SYS_recvfrom => Ok(gate.receive(caller, a.number(0), || Ok((a.raw(4), a.stored::<4>(a.raw(5))? as usize)))),
        // A message's header starts with the address's buffer and its size.
        libc::SYS_recvmsg => Ok(gate.receive(caller, a.number(0), || {
            Ok((a.stored::<8>(a.raw(1))?, a.stored::<4>(a.raw(1).wrapping_add(8))? as usize))
        })),
    }
}

impl Gate<'_> {
    /// The answer, if the call only opens a plain file or folder for reading, and is allowed to.
    pub(super) fn handle_plain_read(
        &self,
        call: &Notification,
        caller: &Caller,
    ) -> Option<Result<Reply>> {
        let a = Arguments {
            call,
            caller,
            layout: self.layout,
            tmp: TmpRedirect::new(self.layout),
        };
        let flags = OFlags::from_bits_retain(a.word(2));
        if call.number != libc::SYS_openat
            || self.nested.is_used()
            || flags.intersects(OFlags::ACCMODE | OFlags::CREATE | OFlags::TRUNC)
        {
            return None;
        }
        if a.is_left_to_landlock(a.number(0), 1) {
            return Some(Ok(Reply::Proceed));
        }
        let written = a.at(0).ok()?;
        self.open_fast(
            Request::new(caller, call.id, &written, flags, 0).ok()?,
            &written,
        )
    }
}

/// A call's arguments, by index.
struct Arguments<'a> {
    call: &'a Notification,
    caller: &'a Caller,
    layout: &'a Layout,
    tmp: TmpRedirect<'a>,
}

impl Arguments<'_> {
    fn raw(&self, index: usize) -> u64 {
        self.call.arguments[index]
    }

    fn word(&self, index: usize) -> u32 {
        self.raw(index) as u32
    }

    fn number(&self, index: usize) -> i32 {
        self.raw(index) as i32
    }

    fn flags(&self, index: usize, known: i32) -> Result<i32> {
        let flags = self.number(index);
        if flags & !known == 0 {
            Ok(flags)
        } else {
            Err(Errno::INVAL)
        }
    }

    fn look_up_flags(&self, index: usize) -> Result<i32> {
        self.flags(index, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH)
    }

    fn text(&self, index: usize) -> Result<OsString> {
        self.caller.text(self.raw(index))
    }

    /// A path from the working directory.
    fn path(&self, index: usize) -> Result<WrittenPath> {
        self.written(AT_FDCWD, self.text(index)?)
    }

    /// Without namespaces, shared memory and semaphores go to the scratch folder. The C library
    /// reaches them by calls that all pass the gate.
    fn written(&self, folder: i32, text: OsString) -> Result<WrittenPath> {
        if !self.layout.features.has_namespaces
            && let Some(name) = text.as_bytes().strip_prefix(b"/dev/shm/")
            && !name.is_empty()
            && !name.contains(&b'/')
            && self.layout.zone_of("/dev/shm".as_ref()).content == Content::Skeleton
        {
            let moved = self
                .layout
                .scratch
                .join(OsStr::from_bytes(&[b".shm-", name].concat()));
            return WrittenPath::new(self.caller, folder, moved.into());
        }
        Ok(self.tmp.apply(WrittenPath::new(self.caller, folder, text)?))
    }

    /// Whether an open only reads, and came here in case it is in `/tmp`, which it is not.
    fn is_left_to_landlock(&self, folder: i32, index: usize) -> bool {
        let flags = OFlags::from_bits_retain(self.word(index + 1));
        if self.layout.gates_reads
            || flags.intersects(OFlags::ACCMODE | OFlags::CREATE | OFlags::TRUNC)
        {
            return false;
        }
        self.text(index)
            .and_then(|text| WrittenPath::new(self.caller, folder, text))
            .map_or(true, |written| self.tmp.moved(&written).is_none())
    }

    /// Removes a file, or the folder that a link at the top of `/tmp` stands for.
    fn unlink(&self, gate: &Gate<'_>, folder: i32, index: usize) -> Result<Reply> {
        let text = self.text(index)?;
        let written = self.written(folder, text.clone())?;
        if self.layout.links_tmp()
            && let Some(tree) =
                self.tmp
                    .linked_folder(&WrittenPath::new(self.caller, folder, text)?)
        {
            gate.permit(Access::Write, &target_at(tree.clone()))?;
            gate.unless_pinned(&tree)?;
            return std::fs::remove_dir_all(tree)
                .map(|()| Reply::Done)
                .map_err(|error| errno_of(&error));
        }
        gate.remove(self.caller, &written, false)
    }

    /// A folder's descriptor, and a path from it.
    fn at(&self, index: usize) -> Result<WrittenPath> {
        self.written(self.number(index), self.text(index + 1)?)
    }

    fn followed(&self, index: usize) -> Result<Object> {
        Ok(Object::Path(self.path(index)?, true))
    }

    fn unfollowed(&self, index: usize) -> Result<Object> {
        Ok(Object::Path(self.path(index)?, false))
    }

    fn descriptor(&self, index: usize) -> Result<Object> {
        self.caller.descriptor(self.number(index)).map(Object::Open)
    }

    /// A descriptor and a path, under `AT_EMPTY_PATH` and either of the flags that mean "do not
    /// follow".
    fn object(&self, index: usize, flags: i32) -> Result<Object> {
        let (folder, mut text) = (self.number(index), self.text(index + 1)?);
        if text.is_empty() && flags & AT_EMPTY_PATH != 0 {
            if folder != AT_FDCWD {
                return self.descriptor(index);
            }
            text.push(".");
        }
        let follows = flags & (AT_SYMLINK_NOFOLLOW | AT_SYMLINK_FOLLOW) == 0;
        Ok(Object::Path(self.written(folder, text)?, follows))
    }

    /// The calls that set times take a null path for the descriptor itself.
    fn timed(&self, flags: i32) -> Result<Object> {
        if self.raw(1) == 0 {
            self.descriptor(0)
        } else {
            self.object(0, flags)
        }
    }

    fn times(&self, index: usize, unit: Times) -> Result<Change> {
        match self.raw(index) {
            0 => unit.change(None),
            address => unit.change(Some(&self.caller.bytes(address, unit.size())?)),
        }
    }

    fn new_attribute(&self) -> Result<Change> {
        const MAX_VALUE: u64 = 64 << 10;
        let size = self.raw(3);
        if size > MAX_VALUE {
            return Err(Errno::TOOBIG);
        }
        Ok(Change::SetAttribute(
            self.text(1)?,
            self.caller.bytes(self.raw(2), size as usize)?,
            self.word(4),
        ))
    }

    /// An address, and its size in the next argument.
    fn socket_address(&self, index: usize) -> Result<Vec<u8>> {
        let size = self.word(index + 1) as usize;
        if size > size_of::<libc::sockaddr_storage>() {
            return Err(Errno::INVAL);
        }
        self.caller.bytes(self.raw(index), size)
    }

    /// A number in the caller's memory.
    fn stored<const SIZE: usize>(&self, address: u64) -> Result<u64> {
        Ok(self
            .caller
            .bytes(address, SIZE)?
            .iter()
            .rev()
            .fold(0, |number, &byte| number << 8 | u64::from(byte)))
    }
}
