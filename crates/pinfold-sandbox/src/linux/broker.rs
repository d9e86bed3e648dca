//! The link between a command's launcher and its broker. Connections go one way, and blocks the
//! other.

use std::fs::File;
use std::io::{self, Write};
use std::net::TcpStream;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;

use pinfold_policy::Policy;
use rustix::fs::{Mode, OFlags, openat};

use super::channel::Channel;
use crate::Brokering;
use crate::net::dial::{Dialer, Failure};
use crate::outcome::{Block, Context, SandboxError};

/// The launcher's end. The broker is started for the first connection, and ends when this is closed.
pub(super) struct LazyBroker<'a> {
    pub(super) plan: &'a Brokering<'a>,
    channel: Option<Channel>,
}

impl<'a> LazyBroker<'a> {
    pub(super) fn new(plan: &'a Brokering<'a>) -> Self {
        Self {
            plan,
            channel: None,
        }
    }

    /// A stream whose other end the broker serves as this host.
    pub(super) fn connect(&mut self, host: &str, port: u16) -> Result<OwnedFd, Failure> {
        let failed = |error: &dyn std::fmt::Display| {
            Failure::Forbidden(format!("The broker cannot be started: {error}."))
        };
        let channel = match &self.channel {
            Some(channel) => channel,
            None => {
                let (own, other) = Channel::pair().map_err(|error| failed(&error.cause))?;
                (self.plan.start)(other.as_fd().try_clone_to_owned()?)
                    .map_err(|error| failed(&error))?;
                self.channel.insert(own)
            }
        };
        let (inside, outside) = UnixStream::pair()?;
        channel.send_with(&(host, port), Some(outside.as_fd()));
        Ok(inside.into())
    }

    pub(super) fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        self.channel.as_ref().map(AsFd::as_fd)
    }

    /// A block that is waiting. A broker that has died is started again for the next connection.
    pub(super) fn next_block(&mut self) -> Option<Block> {
        let channel = self
            .channel
            .as_ref()
            .filter(|channel| crate::unix::is_ready(channel.as_fd(), Duration::ZERO))?;
        let block = channel.receive_with().map(|(block, _)| block);
        if block.is_none() {
            self.channel = None;
        }
        block
    }
}

/// The launcher's part in giving a command the broker's files. It makes them while init builds the
/// sandbox, so they cost the launch little, and init never has the authority's key.
pub(super) fn provide_files(plan: &Brokering<'_>, to_init: &Channel) {
    let files = (plan.files)();
    let Some(((), Some(folder))) = to_init.receive_with() else {
        return;
    };
    let write = |(name, content): (&str, Vec<u8>)| {
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        File::from(openat(&folder, name, flags, Mode::from(0o644))?).write_all(&content)
    };
    let written = files.and_then(|files| files.into_iter().try_for_each(write));
    to_init.send(&written.map_err(|error| error.to_string()));
}

/// Init's part: it says where the files go.
pub(super) fn ask_for_files(folder: &Path, to_launcher: &Channel) -> Result<(), SandboxError> {
    let folder = rustix::fs::open(folder, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())
        .or_cannot("open the broker's folder")?;
    to_launcher.send_with(&(), [folder.as_fd()]);
    Ok(())
}

pub(super) fn wait_for_files(to_launcher: &Channel) -> Result<(), SandboxError> {
    match to_launcher.receive_with::<Result<(), String>>() {
        Some((written, _)) => written,
        None => Err("the launcher has ended".into()),
    }
    .or_cannot("write the broker's certificate")
}

/// The broker's end, and its way to the network.
pub struct BrokerLink {
    channel: Channel,
    dialer: Dialer,
}

impl BrokerLink {
    /// `socket` is what [`Brokering::start`] was given.
    pub fn new(socket: OwnedFd, policy: &Policy) -> Self {
        Self {
            channel: socket.into(),
            dialer: Dialer::new(&policy.network, &policy.context),
        }
    }

    /// The next connection, with the host and port that it is for. `None` once the command and its
    /// jobs have ended.
    pub fn accept(&self) -> Option<(OwnedFd, String, u16)> {
        let ((host, port), connection) = self.channel.receive_with()?;
        Some((connection?, host, port))
    }

    /// Adds a block to the command's.
    pub fn report(&self, block: &Block) {
        self.channel.send(block);
    }

    /// Connects as the relay does. `is_named`: the person has named this host, so it may be private.
    pub fn dial(&self, host: &str, port: u16, is_named: bool) -> io::Result<TcpStream> {
        if self.dialer.network.forbids(host, port) {
            return Err(io::Error::other("it is denied, or outside a managed list"));
        }
        self.dialer
            .dial(host, port, is_named)
            .map_err(|failure| match failure {
                Failure::Forbidden(cause) => io::Error::other(cause),
                Failure::Error(code) => io::Error::from_raw_os_error(code),
            })
    }

    /// Whether a connection to this host would go through the host's proxy.
    pub fn is_proxied(&self, host: &str, port: u16) -> bool {
        self.dialer.proxy_for(host, port).is_some()
    }
}
