//! Binding and connecting. Confined processes reach each other's Unix sockets, and of the host's
//! only those that the policy names.

use std::ffi::OsString;
use std::net::{IpAddr, SocketAddr};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStringExt;

use pinfold_policy::{Access, MatchKind};
use rustix::fs::{FileType, OFlags, fcntl_getfl};
use rustix::io::{Errno, Result};
use rustix::net::sockopt::socket_type;
use rustix::net::{SocketAddrUnix, SocketType};

use super::caller::{Caller, own_name};
use super::paths::{Destination, OpenFile, WrittenPath, locate};
use super::{Gate, Reply};
use crate::layout::Content;
use crate::linux::marks::Claim;
use crate::linux::sys;
use crate::outcome::Attempt;

pub(super) const UNIX: [u8; 2] = (libc::AF_UNIX as u16).to_ne_bytes();
/// The C library tries these for names of hosts and users, and does without them.
const LOOK_UP_SERVICES: [&str; 5] = [
    "/run/nscd",
    "/run/systemd/resolve",
    "/run/systemd/userdb",
    "/run/avahi-daemon",
    "/var/lib/sss/pipes",
];

/// The path in a Unix socket address, unless it is abstract or unnamed.
fn path_in(address: &[u8]) -> Option<OsString> {
    let path = address
        .strip_prefix(&UNIX)?
        .split(|&byte| byte == 0)
        .next()
        .filter(|path| !path.is_empty())?;
    Some(OsString::from_vec(path.to_vec()))
}

pub(super) fn internet_address(address: &[u8]) -> Option<SocketAddr> {
    let host = match i32::from(u16::from_ne_bytes(*address.first_chunk()?)) {
        libc::AF_INET => IpAddr::from(*address.get(4..)?.first_chunk::<4>()?),
        libc::AF_INET6 => IpAddr::from(*address.get(8..)?.first_chunk::<16>()?).to_canonical(),
        _ => return None,
    };
    Some(SocketAddr::new(
        host,
        u16::from_be_bytes(*address.get(2..)?.first_chunk()?),
    ))
}

impl Gate<'_> {
    pub(super) fn bind(&self, caller: &Caller, socket: i32, address: Vec<u8>) -> Result<Reply> {
        let Some(path) = path_in(&address) else {
            return self.bind_without_a_file(caller, socket, address);
        };
        let socket = self.socket_of(caller, socket)?;
        let tmp = super::tmp::TmpRedirect::new(self.layout);
        let written = tmp.apply(WrittenPath::new(caller, libc::AT_FDCWD, path)?);
        let slot = self.free_slot(caller, &written).map_err(|errno| {
            if errno == Errno::EXIST {
                Errno::ADDRINUSE
            } else {
                errno
            }
        })?;
        self.permit_creation(&slot.target)?;
        self.adopt_umask(caller)?;
        // The socket remembers the name that it is bound by, and programs pass that name on. So it
        // is bound as it was written, unless that goes through a link, which in `/proc` would mean
        // something else to the gate.
        let as_written = slot
            .target
            .spellings()
            .iter()
            .all(|name| !name.starts_with("/proc"));
        slot.folder()?;
        let name = if as_written {
            written.text.as_os_str()
        } else {
            &slot.name
        };
        if !as_written {
            rustix::process::fchdir(slot.folder()?)?;
        } else if written.text.is_relative() {
            rustix::process::chdir(&written.base)?;
        }
        self.journal_creation(slot.real());
        rustix::net::bind(&socket, &SocketAddrUnix::new(name)?)?;
        if self.content_at(slot.real()) != Content::Private {
            self.adopt_node(slot.real());
        }
        Ok(Reply::Done)
    }

    fn bind_without_a_file(&self, caller: &Caller, socket: i32, address: Vec<u8>) -> Result<Reply> {
        if !self.is_in_place() {
            // If a path is swapped in, Landlock refuses to make the socket file.
            return Ok(Reply::Proceed);
        }
        if self.fake_udp_inode(caller, socket).is_some() {
            return match internet_address(&address) {
                Some(own) if own.port() == 0 => Ok(Reply::Done),
                _ => Err(Errno::ACCESS),
            };
        }
        self.prune_shared_sockets();
        sys::bind(
            self.socket_of(caller, socket)?.as_fd(),
            &self.in_own_name_space(address),
        )
        .map(|()| Reply::Done)
    }

    pub(super) fn connect(
        &self,
        caller: &Caller,
        id: u64,
        socket: i32,
        address: Vec<u8>,
    ) -> Result<Reply> {
        if let Some(inode) = self.fake_udp_inode(caller, socket) {
            return self.set_fake_udp_peer(inode, address).map(|()| Reply::Done);
        }
        let (socket, mut address) = (
            self.socket_of(caller, socket)?,
            self.in_own_name_space(address),
        );
        // An address that is cut short, or of another family, would be judged as neither kind.
        let is_unix =
            rustix::net::sockopt::socket_domain(&socket)? == rustix::net::AddressFamily::UNIX;
        let is_undoing = address.starts_with(&(libc::AF_UNSPEC as u16).to_ne_bytes());
        if self.is_in_place() && !is_unix && !is_undoing && internet_address(&address).is_none() {
            return Err(Errno::AFNOSUPPORT);
        }
        if let Some(to) = internet_address(&address) {
            return self.connect_to_internet(caller, id, socket, to, address);
        }
        let peer = path_in(&address)
            .map(|path| self.own_socket(caller, path))
            .transpose()?;
        if let Some(peer) = &peer {
            address = [&UNIX, own_name(&peer.file).as_bytes(), b"\0"].concat();
        }
        // The peer's file stays open for as long as its name is needed.
        self.connect_inside(caller, id, socket, address, move |_, _| _ = peer.is_some())
    }

    /// Connects within the sandbox's own network, and passes the result to `afterwards`.
    pub(super) fn connect_inside(
        &self,
        caller: &Caller,
        id: u64,
        socket: OwnedFd,
        address: Vec<u8>,
        afterwards: impl Fn(&OwnedFd, Result<()>) + Send + 'static,
    ) -> Result<Reply> {
        self.unshare_socket(&socket);
        let may_wait = !fcntl_getfl(&socket)?.contains(OFlags::NONBLOCK)
            && socket_type(&socket)? != SocketType::DGRAM;
        let mut is_repeated = false;
        let mut attempt = move || {
            let connected = sys::connect(socket.as_fd(), &address);
            afterwards(&socket, connected);
            let was_interrupted = std::mem::replace(&mut is_repeated, true);
            if was_interrupted && connected == Err(Errno::ISCONN) {
                Ok(())
            } else {
                connected
            }
            .map(|()| Reply::Done)
        };
        if may_wait {
            self.on_worker(caller, id, attempt)
        } else {
            attempt()
        }
    }

    /// The socket file at `path`, provided that a confined process bound it, or the policy names
    /// it.
    fn own_socket(&self, caller: &Caller, path: OsString) -> Result<OpenFile> {
        let held = match WrittenPath::new(caller, libc::AT_FDCWD, path)?.follow(caller, true)? {
            Destination::Open(file) => OpenFile::of(file)?,
            Destination::Name(target, walk_error) => {
                let file = walk_error.map_or_else(|| locate(target.real()), Err);
                OpenFile::of(
                    file.map_err(|errno| self.missing(Attempt::Connect, target.real(), errno))?,
                )?
            }
        };
        let target = held.target.as_ref().ok_or(Errno::ACCESS)?;
        if FileType::from_raw_mode(held.status.st_mode) != FileType::Socket {
            return Err(if self.allows(Access::Read, target) {
                Errno::CONNREFUSED
            } else {
                Errno::ACCESS
            });
        }
        let is_bound_here = || {
            self.has_adopted(&held.status)
                || self
                    .marks
                    .is_some_and(|marks| marks.is_claimed(Claim::Node(&held.status)))
        };
        // Whoever reaches a session's daemon can grant anything.
        let is_named = || {
            self.policy.network.allows_socket(target.real())
                && self.ruling(Access::Write, target).matched != MatchKind::Own
        };
        if self.content_at(target.real()) == Content::Private
            || Some(target.real()) == self.signing_socket
            || is_bound_here()
            || is_named()
        {
            return Ok(held);
        }
        if !LOOK_UP_SERVICES
            .iter()
            .any(|service| target.real().starts_with(service))
        {
            self.reporter
                .record(Attempt::Connect, target.real().as_os_str(), None);
        }
        // The error of a stale socket file, which programs know how to handle.
        Err(Errno::CONNREFUSED)
    }
}
