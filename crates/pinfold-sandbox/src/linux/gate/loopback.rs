//! Sockets without a network namespace. A server inside listens on the host's loopback alone, and a
//! client inside reaches only those servers.

use std::collections::HashMap;
use std::fs::File;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::{Mutex, OnceLock};

use rustix::fs::fstat;
use rustix::io::{Errno, Result};
use rustix::net::{AddressFamily, SocketFlags, SocketType, sockopt};
use rustix::process::Pid;

use super::caller::Caller;
use super::paths::is_foreign;
use super::{Gate, Reply, locked};
use crate::linux::marks::Claim;
use crate::linux::sys::{keep_to_loopback, procfs};
use crate::net::listeners::listeners;

/// When the gate knows of this many listeners, it forgets those that have closed.
const PRUNE_THRESHOLD: usize = 256;

/// A socket that the gate has made for a caller, where it cannot copy the caller's. It keeps a copy
/// until the socket connects or listens.
struct SharedSocket {
    socket: OwnedFd,
    process: Pid,
}

#[derive(Default)]
pub(super) struct Loopback {
    /// The command's listening sockets by inode, each with its claim in the session.
    listeners: Mutex<HashMap<u64, Option<File>>>,
    /// Whether the host lets the gate copy a caller's descriptors. A container may not.
    can_copy: OnceLock<bool>,
    shared_sockets: Mutex<HashMap<u64, SharedSocket>>,
}

impl Gate<'_> {
    pub(super) fn make_socket(
        &self,
        caller: &Caller,
        family: i32,
        kind: i32,
        protocol: i32,
    ) -> Result<Reply> {
        let flags = SocketFlags::from_bits_truncate(kind as u32);
        let reply = |file| Reply::File {
            file,
            close_on_exec: flags.contains(SocketFlags::CLOEXEC),
            may_be_run: false,
        };
        let kind = kind & !(libc::SOCK_CLOEXEC | libc::SOCK_NONBLOCK);
        match (family, kind, protocol) {
            (libc::AF_INET | libc::AF_INET6, libc::SOCK_DGRAM, 0 | libc::IPPROTO_UDP) => {
                return self.new_fake_udp(flags).map(reply);
            }
            // Other protocols can connect without `connect`.
            (libc::AF_INET | libc::AF_INET6, libc::SOCK_STREAM, 0 | libc::IPPROTO_TCP) => {}
            (libc::AF_UNIX, ..) | (libc::AF_NETLINK, _, libc::NETLINK_ROUTE) => {}
            _ => return Err(Errno::PROTONOSUPPORT),
        }
        let can_copy = || !matches!(caller.copy_of(i32::MAX), Err(Errno::PERM | Errno::NOSYS));
        if *self.loopback.can_copy.get_or_init(can_copy) {
            return Ok(Reply::Proceed);
        }
        let (family, kind) = (
            AddressFamily::from_raw(family as u16),
            SocketType::from_raw(kind as u32),
        );
        let socket = rustix::net::socket_with(family, kind, flags | SocketFlags::CLOEXEC, None)?;
        let copy = rustix::io::fcntl_dupfd_cloexec(&socket, 0)?;
        self.prune_shared_sockets();
        locked(&self.loopback.shared_sockets).insert(
            fstat(&socket)?.st_ino,
            SharedSocket {
                socket,
                process: caller.process()?,
            },
        );
        Ok(reply(copy))
    }

    /// Closes the sockets that no confined process has any more, which would keep their ports.
    pub(super) fn prune_shared_sockets(&self) {
        let mut open = HashMap::new();
        locked(&self.loopback.shared_sockets).retain(|inode, shared| {
            let mut holds = |process: &Pid| {
                let descriptors = open.entry(*process).or_insert_with(|| {
                    let entries = std::fs::read_dir(format!("/proc/{process}/fd"))
                        .into_iter()
                        .flatten()
                        .flatten();
                    entries
                        .flat_map(|entry| std::fs::read_link(entry.path()))
                        .collect::<Vec<_>>()
                });
                descriptors.contains(&format!("socket:[{inode}]").into())
            };
            let others = || procfs::all().filter(|&process| !is_foreign(process));
            if holds(&shared.process) {
                return true;
            }
            let Some(holder) = others().find(holds) else {
                return false;
            };
            shared.process = holder;
            true
        });
    }

    /// A copy of a caller's socket.
    pub(super) fn socket_of(&self, caller: &Caller, number: i32) -> Result<OwnedFd> {
        if self.loopback.can_copy.get() != Some(&false) {
            return caller.copy_of(number);
        }
        let (inode, shared_sockets) = (
            caller.status_of(number)?.st_ino,
            locked(&self.loopback.shared_sockets),
        );
        rustix::io::fcntl_dupfd_cloexec(&shared_sockets.get(&inode).ok_or(Errno::ISCONN)?.socket, 0)
    }

    /// Drops the gate's copy, so that the socket closes when its caller closes it.
    pub(super) fn unshare_socket(&self, socket: &OwnedFd) {
        if let Ok(found) = fstat(socket) {
            locked(&self.loopback.shared_sockets).remove(&found.st_ino);
        }
    }

    pub(super) fn listen(&self, caller: &Caller, number: i32, backlog: i32) -> Result<Reply> {
        let mut own = locked(&self.loopback.listeners);
        let socket = match self.socket_of(caller, number) {
            Err(Errno::ISCONN) if own.contains_key(&caller.status_of(number)?.st_ino) => {
                return Ok(Reply::Done);
            }
            socket => socket?,
        };
        self.unshare_socket(&socket);
        let inode = fstat(&socket)?.st_ino;
        if !own.contains_key(&inode) {
            if sockopt::socket_domain(&socket)? != AddressFamily::UNIX {
                keep_to_loopback(socket.as_fd())?;
            }
            if own.len() >= PRUNE_THRESHOLD {
                let open = listeners();
                own.retain(|inode, _| open.iter().any(|(_, open)| open == inode));
            }
            own.insert(
                inode,
                self.marks
                    .and_then(|marks| marks.claim(Claim::Listener(inode)).ok()),
            );
        }
        rustix::net::listen(&socket, backlog).map(|()| Reply::Done)
    }

    /// Whether somebody inside listens on a port, and nobody else does, whatever the address.
    pub(super) fn is_own_port(&self, port: u16) -> bool {
        let own = locked(&self.loopback.listeners);
        let is_own = |inode| {
            own.contains_key(&inode)
                || self
                    .marks
                    .is_some_and(|marks| marks.is_claimed(Claim::Listener(inode)))
        };
        let mut on_port = listeners();
        on_port.retain(|(taken, _)| *taken == port);
        !on_port.is_empty() && on_port.iter().all(|&(_, inode)| is_own(inode))
    }

    /// Abstract Unix sockets get names that only this sandbox, or its session, uses.
    pub(super) fn in_own_name_space(&self, address: Vec<u8>) -> Vec<u8> {
        let (family, name) = address.split_at(address.len().min(2));
        if !self.is_in_place() || family != super::sockets::UNIX || !name.starts_with(b"\0") {
            return address;
        }
        let prefix = [
            b"\0",
            self.layout
                .scratch
                .file_name()
                .unwrap_or_default()
                .as_encoded_bytes(),
            b"/",
        ]
        .concat();
        if name.starts_with(&prefix) {
            return address;
        }
        [family, &prefix, pinfold_policy::hash_of(name).as_bytes()].concat()
    }
}
