//! Connections to internet addresses: to a server inside, to an allowed host, or refused.

use std::net::{IpAddr, Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;
use std::time::Duration;

use pinfold_policy::normal_host;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{OFlags, fcntl_getfl};
use rustix::io::{Errno, Result};
use rustix::net::{AddressFamily, SocketType, sockopt};

use super::caller::Caller;
use super::waiting::pending_signal;
use super::{Gate, Reply};
use crate::linux::channel::{Channel, Event};
use crate::linux::sys::errno_of;
use crate::net::dial::{Failure, label};
use crate::net::relay::{Sending, in_background, relay, set_abortive};
use crate::outcome::Attempt;

/// How long a call that must not block waits for the far end. After that, a failure shows as a
/// closed connection.
const NONBLOCKING_TIMEOUT: Duration = Duration::from_millis(20);

/// As the kernel names them, cut to 15 bytes.
const GIT_PROGRAMS: [&str; 4] = ["git-remote-http", "git-lfs", "ssh", "gh"];

fn is_ready(file: impl AsFd, wanted: PollFlags, timeout: Option<Duration>) -> Result<PollFlags> {
    let mut watched = [PollFd::new(&file, wanted)];
    poll(
        &mut watched,
        timeout
            .and_then(|time| Timespec::try_from(time).ok())
            .as_ref(),
    )?;
    Ok(watched[0].revents())
}

impl Gate<'_> {
    fn name_at(&self, to: SocketAddr) -> Option<String> {
        if let IpAddr::V4(address) = to.ip() {
            self.names.name_at(address)
        } else {
            None
        }
    }

    /// The host that the caller means by an address.
    fn host_at(&self, to: SocketAddr) -> Option<String> {
        self.name_at(to)
            .or_else(|| self.name_in_table(to))
            .or_else(|| normal_host(&to.ip().to_string()))
    }

    /// Without namespaces, a name in the host's table never comes to the sandbox's resolver. So an
    /// allowed name that has this address there is taken to be meant; for `localhost`'s address,
    /// only one that the policy spells out.
    fn name_in_table(&self, to: SocketAddr) -> Option<String> {
        if !self.is_in_place() {
            return None;
        }
        let table = std::fs::read_to_string("/etc/hosts").ok()?;
        let rows = table
            .lines()
            .map(|row| row.split('#').next().unwrap_or_default().split_whitespace());
        let rows = rows.filter_map(|mut row| (row.next()?.parse() == Ok(to.ip())).then_some(row));
        let names: Vec<String> = rows.flatten().filter_map(normal_host).collect();
        let (network, is_localhost) = (
            &self.policy.network,
            names.iter().any(|name| name == "localhost"),
        );
        let is_meant = |name: &String| {
            self.layout.is_brokered(name, to.port())
                || (network.judge(name, to.port()).is_granted()
                    && (!is_localhost || network.names_exactly(name, to.port())))
        };
        let name = names.into_iter().find(is_meant)?;
        if to.ip().is_loopback() && self.is_own_port(to.port()) {
            None
        } else {
            Some(name)
        }
    }

    pub(super) fn refuse_connection(
        &self,
        to: SocketAddr,
        is_stream: bool,
        is_by_git: bool,
    ) -> Errno {
        let is_named = self.name_at(to).is_some();
        // The C library connects a datagram socket to each address of a name, only to sort them.
        if is_stream || !(is_named || to.ip().is_loopback() || to.port() == 0) {
            let cause = (!is_stream).then(|| "Only TCP leaves the sandbox.".into());
            self.reporter.record_by(
                Attempt::Connect,
                label(&self.host_at(to).unwrap_or_default(), to.port()).as_ref(),
                cause,
                is_by_git,
            );
        }
        if is_named {
            Errno::ACCESS
        } else {
            Errno::NETUNREACH
        }
    }

    pub(super) fn connect_to_internet(
        &self,
        caller: &Caller,
        id: u64,
        socket: OwnedFd,
        to: SocketAddr,
        address: Vec<u8>,
    ) -> Result<Reply> {
        let host = self.host_at(to).ok_or(Errno::INVAL)?;
        let is_stream = sockopt::socket_type(&socket)? == SocketType::STREAM;
        let is_own = caller.process()? == rustix::process::getpid();
        let is_open = self.policy.network.judge(&host, to.port()).is_granted()
            || self.layout.is_brokered(&host, to.port())
            || self.outer_ring.is_some_and(|ring| {
                ring.notices.opens_host(&host, to.port())
                    && !self.policy.network.forbids(&host, to.port())
            });
        if is_stream && !is_own && is_open {
            return self.connect_outside(caller, id, socket, host, to.port());
        }
        let is_by_git = is_stream
            && caller
                .read_own("comm")
                .is_ok_and(|name| GIT_PROGRAMS.contains(&name.trim_end()));
        if !to.ip().is_loopback() && !to.ip().is_unspecified() {
            return Err(self.refuse_connection(to, is_stream, is_by_git));
        }
        // If nobody listens inside and somebody does on the host, the launcher will count this as a
        // block.
        let target = label(&host, to.port());
        if self.is_in_place() && !self.is_own_port(to.port()) {
            self.reporter.channel.send(&Event::Unanswered {
                target,
                port: to.port(),
                is_by_git,
            });
            return Err(Errno::CONNREFUSED);
        }
        let (channel, is_watched) = (
            self.reporter.channel.clone(),
            is_stream && !is_own && host == "localhost",
        );
        self.connect_inside(caller, id, socket, address, move |socket, result| {
            let is_refused = result == Err(Errno::CONNREFUSED)
                || is_ready(socket, PollFlags::OUT, Some(Duration::ZERO))
                    .is_ok_and(|state| state.contains(PollFlags::ERR));
            if is_watched && is_refused {
                channel.send(&Event::Unanswered {
                    target: target.clone(),
                    port: to.port(),
                    is_by_git,
                });
            }
        })
    }

    fn connect_outside(
        &self,
        caller: &Caller,
        id: u64,
        socket: OwnedFd,
        host: String,
        port: u16,
    ) -> Result<Reply> {
        // A program may call `connect` again to learn how the first call went.
        if rustix::net::getpeername(&socket).is_ok_and(|peer| peer.is_some()) {
            return Err(Errno::ISCONN);
        }
        self.unshare_socket(&socket);
        let timeout = fcntl_getfl(&socket)?
            .contains(OFlags::NONBLOCK)
            .then_some(NONBLOCKING_TIMEOUT);
        let (dial, far_end) = Channel::pair().map_err(|_| Errno::MFILE)?;
        self.reporter.channel.send_with(
            &Event::Dial {
                host: host.clone(),
                port,
            },
            Some(far_end.as_fd()),
        );
        let (dial, channel) = (Arc::new(dial), self.reporter.channel.clone());
        let answer = Arc::new(
            move |dial: &Channel| match dial.receive_with::<Option<Failure>>() {
                Some((None, Some(outside))) => Ok(TcpStream::from(outside)),
                Some((Some(Failure::Error(code)), _)) => Err(Errno::from_raw_os_error(code)),
                Some((Some(Failure::Forbidden(cause)), _)) => {
                    channel.send(&Event::Blocked(crate::Block::new(
                        Attempt::Connect,
                        label(&host, port),
                        Some(cause),
                    )));
                    Err(Errno::ACCESS)
                }
                _ => Err(Errno::NETUNREACH),
            },
        );
        let thread = caller.thread;
        self.on_worker(caller, id, move || {
            // An interrupted `connect` goes on in the background, so a signal is treated like the
            // time-out.
            let is_answered = match is_ready(&*dial, PollFlags::IN, timeout) {
                Err(Errno::INTR) if pending_signal(&Caller::new(thread)).is_err() => false,
                ready => !ready?.is_empty(),
            };
            let outside = if is_answered {
                Some(answer(&dial)?)
            } else {
                None
            };
            let (inside, connected) = join(&socket)?;
            let (dial, answer, sending) = (dial.clone(), answer.clone(), Sending::start());
            let started = in_background(move || {
                match outside.map_or_else(
                    || wait_for_dial(&dial, &inside).and_then(|()| answer(&dial)),
                    Ok,
                ) {
                    Ok(outside) => relay(inside, outside, sending),
                    Err(_) => set_abortive(&inside, true),
                }
            });
            started
                .map_err(|_| Errno::AGAIN)
                .and(connected)
                .map(|()| Reply::Done)
        })
    }
}

/// Waits for the launcher's answer, unless the caller gives up without having sent anything.
fn wait_for_dial(dial: &Channel, inside: &TcpStream) -> Result<()> {
    let mut watched = [
        PollFd::new(dial, PollFlags::IN),
        PollFd::new(inside, PollFlags::IN),
    ];
    rustix::io::retry_on_intr(|| poll(&mut watched, None))?;
    let has_left =
        watched[0].revents().is_empty() && !inside.peek(&mut [0]).is_ok_and(|size| size > 0);
    if has_left {
        Err(Errno::CONNABORTED)
    } else {
        Ok(())
    }
}

/// Connects the caller's socket to a listener made for it alone. Returns the other end, and the
/// call's own result.
fn join(socket: &OwnedFd) -> Result<(TcpStream, Result<()>)> {
    let failure = |error| errno_of(&error);
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).map_err(failure)?;
    let mut address = listener.local_addr().map_err(failure)?;
    if sockopt::socket_domain(socket)? == AddressFamily::INET6 {
        address.set_ip(Ipv4Addr::LOCALHOST.to_ipv6_mapped().into());
    }
    let connected = match rustix::net::connect(socket, &address) {
        Ok(()) | Err(Errno::INTR) => Ok(()),
        Err(Errno::INPROGRESS) => Err(Errno::INPROGRESS),
        Err(errno) => return Err(errno),
    };
    let own = SocketAddr::try_from(rustix::net::getsockname(socket)?)?;
    loop {
        let (inside, peer) = listener.accept().map_err(failure)?;
        if (peer.ip().to_canonical(), peer.port()) == (own.ip().to_canonical(), own.port()) {
            return Ok((inside, connected));
        }
    }
}
