//! State that the gates of one session share, as locked files in a folder that no command can see.

use std::fs::File;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;

use pinfold_policy::hash_of;
use rustix::fs::{FlockOperation, Mode, OFlags, Stat, flock, openat};
use rustix::io::{Errno, Result, retry_on_intr};
use rustix::process::Pid;

pub(crate) struct Marks(OwnedFd);

fn name_for(path: &Path) -> String {
    hash_of(path.as_os_str().as_encoded_bytes())
}

/// Something that a gate can claim as belonging to the session.
#[derive(Clone, Copy)]
pub(crate) enum Claim<'a> {
    /// A socket's file, or a terminal.
    Node(&'a Stat),
    /// The process that all of one command's processes descend from.
    Supervisor(Pid),
    /// The inode of a socket that listens on the host's loopback.
    Listener(u64),
}

impl Claim<'_> {
    fn name(self) -> String {
        match self {
            Self::Node(node) => format!("node-{}-{}", node.st_dev, node.st_ino),
            Self::Supervisor(process) => format!("supervisor-{process}"),
            Self::Listener(inode) => format!("listener-{inode}"),
        }
    }
}

impl Marks {
    fn open(&self, name: &str, flags: OFlags) -> Result<File> {
        openat(&self.0, name, flags | OFlags::CLOEXEC, Mode::RUSR).map(File::from)
    }

    /// The lock lasts as long as the file.
    fn lock(&self, name: &str, flags: OFlags, operation: FlockOperation) -> Result<File> {
        self.open(name, flags)
            .and_then(|file| retry_on_intr(|| flock(&file, operation)).map(|()| file))
    }

    /// Forbids moving a name in a shared folder, before something is mounted on it. Another command
    /// does not see the mount, so the kernel would let it rename the folder, and take the host's
    /// files out from under their rules.
    pub(crate) fn pin(&self, path: &Path) -> Result<()> {
        let _alone = self.lock(".", OFlags::empty(), FlockOperation::LockExclusive)?;
        self.open(&name_for(path), OFlags::CREATE).map(drop)
    }

    /// Refuses if the name is pinned. Otherwise nothing is pinned for as long as the file lives.
    pub(crate) fn unless_pinned(&self, path: &Path) -> Result<File> {
        let hold = self.lock(".", OFlags::empty(), FlockOperation::LockShared)?;
        if self.open(&name_for(path), OFlags::empty()).err() == Some(Errno::NOENT) {
            Ok(hold)
        } else {
            Err(Errno::BUSY)
        }
    }

    /// The claim lasts until the returned file is closed.
    pub(crate) fn claim(&self, own: Claim<'_>) -> Result<File> {
        self.lock(&own.name(), OFlags::CREATE, FlockOperation::LockExclusive)
    }

    pub(crate) fn is_claimed(&self, own: Claim<'_>) -> bool {
        let tried = self.lock(
            &own.name(),
            OFlags::empty(),
            FlockOperation::NonBlockingLockShared,
        );
        tried.err() == Some(Errno::WOULDBLOCK)
    }
}

impl From<OwnedFd> for Marks {
    fn from(folder: OwnedFd) -> Self {
        Self(folder)
    }
}

impl AsFd for Marks {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
