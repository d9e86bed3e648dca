//! The socket pairs between Pinfold's own processes, and the messages between the launcher and
//! init.

use std::io::{IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::retry_on_intr;
use rustix::net::{
    AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, SocketFlags, SocketType,
};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::outcome::{Block, Context, Journalled, SandboxError};

/// What the launcher tells init.
#[derive(Debug, Serialize, serde::Deserialize)]
pub(super) enum Message {
    Signalled(Signalled),
    /// The host has connected to this published port. The connection is attached.
    Inbound(u16),
}

/// A signal that the launcher got.
#[derive(Debug, Serialize, serde::Deserialize)]
pub(super) struct Signalled {
    pub(super) signal: i32,
    /// The kernel sent it, as a terminal does to a whole process group.
    pub(super) by_kernel: bool,
    /// How many of the command's stops the launcher had followed by then.
    pub(super) stops: u32,
}

/// What init tells the launcher.
#[derive(Debug, Serialize, serde::Deserialize)]
pub(super) enum Event {
    Blocked(Block),
    /// Connect to this allowed host, and answer on the attached channel.
    Dial {
        host: String,
        port: u16,
    },
    /// Nothing inside listens on this loopback port.
    Unanswered {
        target: String,
        port: u16,
        is_by_git: bool,
    },
    /// The command's step has begun, or its journal has failed.
    Journalled(Journalled),
    /// The command has ended with as many processes as it may have.
    TooManyProcesses,
    /// The command was stopped by this signal.
    Stopped(i32),
    /// The command has ended. Nothing that it started is left, unless it `lingers` in a session.
    Ended {
        status: u8,
        not_started: Option<String>,
        lingers: bool,
    },
    Failed(SandboxError),
    /// Nothing has run, because the host refuses this feature. The launcher may try again without
    /// it.
    Unavailable(Feature, SandboxError),
}

#[derive(Debug, Clone, Copy, Serialize, serde::Deserialize)]
pub(super) enum Feature {
    Namespaces,
    Gate,
}

impl From<SandboxError> for Event {
    fn from(error: SandboxError) -> Self {
        Self::Failed(error)
    }
}

/// The most descriptors that can be attached to one message.
const MAX_ATTACHED: usize = 8;

#[derive(Debug, Clone)]
pub(super) struct Channel(Arc<OwnedFd>);

impl Channel {
    pub(super) fn pair() -> Result<(Self, Self), SandboxError> {
        let pair = rustix::net::socketpair(
            AddressFamily::UNIX,
            SocketType::SEQPACKET,
            SocketFlags::CLOEXEC,
            None,
        );
        pair.map(|(one, other)| (one.into(), other.into()))
            .or_cannot("create a socket pair")
    }

    /// A peer that is gone is noticed by `receive_with`.
    pub(super) fn send(&self, message: &impl Serialize) {
        self.send_with(message, None);
    }

    /// Sends a message with copies of these descriptors attached.
    pub(super) fn send_with<'a>(
        &self,
        message: &impl Serialize,
        files: impl IntoIterator<Item = BorrowedFd<'a>>,
    ) {
        let files: Vec<_> = files.into_iter().collect();
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_ATTACHED))];
        let mut attached = SendAncillaryBuffer::new(&mut space);
        if !files.is_empty() {
            attached.push(SendAncillaryMessage::ScmRights(&files));
        }
        if let Ok(bytes) = serde_json::to_vec(message) {
            let _ = retry_on_intr(|| {
                rustix::net::sendmsg(
                    &self.0,
                    &[IoSlice::new(&bytes)],
                    &mut attached,
                    SendFlags::NOSIGNAL,
                )
            });
        }
    }

    /// The next message and its attached descriptor, if any; `None` once the peer is gone.
    pub(super) fn receive_with<T: DeserializeOwned>(&self) -> Option<(T, Option<OwnedFd>)> {
        self.receive_with_all()
            .map(|(message, mut files)| (message, files.pop()))
    }

    pub(super) fn receive_with_all<T: DeserializeOwned>(&self) -> Option<(T, Vec<OwnedFd>)> {
        // If the peer exits with a message unread, the first receive fails with `ECONNRESET`. What
        // it sent is still queued.
        let peek = || {
            retry_on_intr(|| {
                rustix::net::recv(&self.0, &mut [0u8; 0], RecvFlags::PEEK | RecvFlags::TRUNC)
            })
        };
        let mut bytes = vec![0; peek().or_else(|_| peek()).ok()?.1];
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_ATTACHED))];
        let mut attached = RecvAncillaryBuffer::new(&mut space);
        let mut receive = || {
            retry_on_intr(|| {
                rustix::net::recvmsg(
                    &self.0,
                    &mut [IoSliceMut::new(&mut bytes)],
                    &mut attached,
                    RecvFlags::CMSG_CLOEXEC,
                )
            })
        };
        receive().or_else(|_| receive()).ok()?;
        let files = attached.drain().find_map(|message| {
            if let RecvAncillaryMessage::ScmRights(files) = message {
                Some(files.collect())
            } else {
                None
            }
        });
        Some((
            serde_json::from_slice(&bytes).ok()?,
            files.unwrap_or_default(),
        ))
    }

    /// Waits until there is a message, or one of the `others` can be read. Returns which of those
    /// can.
    pub(super) fn wait_with(&self, others: &[BorrowedFd<'_>]) -> Option<usize> {
        self.wait_at_most(others, None)
    }

    /// Whether the peer is gone, whatever it has left unread.
    pub(super) fn has_hung_up(&self) -> bool {
        let mut watched = [PollFd::new(&self.0, PollFlags::empty())];
        poll(&mut watched, Some(&Timespec::default())).is_ok_and(|ready| ready > 0)
    }

    /// As `wait_with`. After the time-out, it returns the number of the `others`.
    pub(super) fn wait_at_most(
        &self,
        others: &[BorrowedFd<'_>],
        timeout: Option<Duration>,
    ) -> Option<usize> {
        let mut watched: Vec<PollFd<'_>> = others
            .iter()
            .chain([&self.0.as_fd()])
            .map(|file| PollFd::from_borrowed_fd(*file, PollFlags::IN))
            .collect();
        let timeout = timeout.and_then(|time| Timespec::try_from(time).ok());
        if retry_on_intr(|| poll(&mut watched, timeout.as_ref())) == Ok(0) {
            return Some(others.len());
        }
        if !watched.pop()?.revents().is_empty() {
            return None;
        }
        watched.iter().position(|file| !file.revents().is_empty())
    }
}

impl From<OwnedFd> for Channel {
    fn from(socket: OwnedFd) -> Self {
        Self(socket.into())
    }
}

impl AsFd for Channel {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
