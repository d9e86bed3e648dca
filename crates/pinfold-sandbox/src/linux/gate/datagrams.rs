//! UDP without a network namespace.
//!
//! Seccomp cannot see a datagram's address, so a real UDP socket could send anywhere. The command
//! gets one end of a socket pair instead, and the sandbox's name server has the other. The calls
//! below imitate just enough of UDP for resolvers to work.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::os::fd::OwnedFd;
use std::sync::{Arc, Mutex};

use rustix::io::{Errno, Result, retry_on_intr};
use rustix::net::{AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType};

use super::caller::Caller;
use super::{Gate, Reply, locked};
use crate::linux::sys::write_memory;
use crate::net::relay::in_background;

const NAME_SERVICE: u16 = 53;

/// The fake UDP sockets by inode, each with the address that it last sent to.
pub(super) type FakeUdpSockets = Arc<Mutex<HashMap<u64, Vec<u8>>>>;

impl Gate<'_> {
    pub(super) fn new_fake_udp(&self, flags: SocketFlags) -> Result<OwnedFd> {
        let (theirs, ours) = rustix::net::socketpair(
            AddressFamily::UNIX,
            SocketType::SEQPACKET,
            SocketFlags::CLOEXEC,
            None,
        )?;
        rustix::io::ioctl_fionbio(&theirs, flags.contains(SocketFlags::NONBLOCK))?;
        let (inode, all, names) = (
            rustix::fs::fstat(&theirs)?.st_ino,
            self.datagrams.clone(),
            self.names.clone(),
        );
        let serve = move || {
            let mut query = [0; 1500];
            while let Ok((size @ 1.., _)) =
                retry_on_intr(|| rustix::net::recv(&ours, &mut query, RecvFlags::empty()))
            {
                if let Some(reply) = names.reply(&query[..size]) {
                    let _ = rustix::net::send(&ours, &reply, SendFlags::NOSIGNAL);
                }
            }
            locked(&all).remove(&inode);
        };
        in_background(serve).map_err(|_| Errno::NOBUFS)?;
        locked(&self.datagrams).insert(inode, Vec::new());
        Ok(theirs)
    }

    /// The inode of the caller's descriptor, if that is a fake UDP socket.
    pub(super) fn fake_udp_inode(&self, caller: &Caller, socket: i32) -> Option<u64> {
        let all = locked(&self.datagrams);
        if all.is_empty() {
            return None;
        }
        let inode = caller.status_of(socket).ok()?.st_ino;
        all.contains_key(&inode).then_some(inode)
    }

    /// Remembers the address of a `connect` or `sendto`. Refuses any port but the name service's.
    pub(super) fn set_fake_udp_peer(&self, inode: u64, address: Vec<u8>) -> Result<()> {
        let to: Option<SocketAddr> = super::sockets::internet_address(&address);
        if let Some(to) = to.filter(|to| to.port() != NAME_SERVICE) {
            return Err(self.refuse_connection(to, false, false));
        }
        locked(&self.datagrams)
            .entry(inode)
            .and_modify(|known| *known = address);
        Ok(())
    }

    /// A resolver drops an answer that does not come from its server. The kernel leaves the
    /// sender's address untouched for a socket pair, so it is filled in ahead. `place` finds the
    /// caller's buffer, and its size.
    pub(super) fn receive(
        &self,
        caller: &Caller,
        socket: i32,
        place: impl FnOnce() -> Result<(u64, usize)>,
    ) -> Reply {
        if let Some(inode) = self.fake_udp_inode(caller, socket)
            && let Some(sender) = locked(&self.datagrams).get(&inode)
            && let Ok((address, size)) = place()
        {
            let _ = write_memory(caller.thread, address, &sender[..size.min(sender.len())]);
        }
        Reply::Proceed
    }
}
