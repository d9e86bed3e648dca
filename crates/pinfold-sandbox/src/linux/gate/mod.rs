//! The gate: holds rules by name, at the moment of use.
//!
//! For each call that the filter hands over, the gate copies the arguments, works out the real
//! path, asks the policy, and then refuses or *performs the call itself*, on that path and with
//! links refused. What the caller does to its memory meanwhile changes nothing.

mod attributes;
mod blocks;
mod bpf;
mod caller;
mod calls;
mod crossing;
mod datagrams;
mod files;
pub(super) mod filter;
mod git_guard;
mod git_pointers;
mod git_view;
mod journal;
mod loopback;
mod moves;
mod nested;
mod open;
mod outbound;
mod outer_ring;
mod own_policy;
mod paths;
mod permit;
pub(super) mod restarts;
mod signals;
mod sockets;
mod staged;
mod terminals;
mod tmp;
mod tree;
mod waiting;
mod workers;

use std::fs::File;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};

use pinfold_policy::Policy;
use rustix::fs::{Stat, fstat};
use rustix::io::Result;

use self::blocks::BlockReporter;
use self::caller::Caller;
pub(super) use self::crossing::HostFolders;
pub(super) use self::journal::StepRecorder;
pub(crate) use self::journal::{has_gate, may_be_written};
pub(super) use self::staged::StagedFiles;
use super::channel::Channel;
use super::marks::{Claim, Marks};
use super::sys::Listener;
use crate::OuterRing;
use crate::layout::Layout;
use crate::net::resolver::Resolver;
use crate::unix::locked;

/// The answer to a call.
enum Reply {
    /// The gate has performed it.
    Done,
    /// The kernel may run it, because Landlock would refuse whatever the caller might swap in.
    Proceed,
    /// The gate has opened this for it.
    File {
        file: OwnedFd,
        close_on_exec: bool,
        may_be_run: bool,
    },
    /// A worker will answer.
    Later,
}

pub(super) struct Gate<'a> {
    listener: Arc<Listener>,
    policy: &'a Policy,
    layout: &'a Layout,
    reporter: BlockReporter<'a>,
    names: Arc<Resolver>,
    marks: Option<&'a Marks>,
    signing_socket: Option<&'a Path>,
    /// Held while a call is handled.
    serial: Mutex<()>,
    /// The umask that this process has at the moment.
    umask: AtomicU32,
    /// How often a confined process has changed its umask.
    umask_changes: AtomicU32,
    /// The socket files and terminals that the command has made among the host's, each with its
    /// claim in the session.
    own_nodes: Mutex<Vec<(Option<File>, OwnedFd)>>,
    loopback: loopback::Loopback,
    datagrams: datagrams::FakeUdpSockets,
    nested: nested::NestedSandboxes,
    staged: Arc<StagedFiles>,
    /// The git folders of the worktrees that the command has added.
    own_worktrees: Mutex<Vec<PathBuf>>,
    host_folders: HostFolders,
    recorder: Option<&'a StepRecorder>,
    outer_ring: Option<&'a OuterRing<'a>>,
    /// Without namespaces, this lets the session's other gates tell this command's processes from
    /// the host's.
    _claim: Option<File>,
}

impl<'a> Gate<'a> {
    pub(super) fn new(
        listener: Listener,
        policy: &'a Policy,
        layout: &'a Layout,
        channel: &'a Channel,
        names: Arc<Resolver>,
        marks: Option<&'a Marks>,
        signing_socket: Option<&'a Path>,
    ) -> Self {
        let (serial, umask_changes, own_nodes, loopback, datagrams, nested) = Default::default();
        let (listener, reporter) = (Arc::new(listener), BlockReporter::new(channel));
        let claims = if layout.features.has_namespaces {
            None
        } else {
            marks
        };
        Self {
            listener,
            policy,
            layout,
            reporter,
            names,
            marks,
            signing_socket,
            serial,
            umask: AtomicU32::new(u32::MAX),
            umask_changes,
            own_nodes,
            loopback,
            datagrams,
            nested,
            staged: Arc::default(),
            own_worktrees: Mutex::default(),
            host_folders: HostFolders::default(),
            recorder: None,
            outer_ring: None,
            _claim: claims.and_then(|marks| {
                marks
                    .claim(Claim::Supervisor(rustix::process::getpid()))
                    .ok()
            }),
        }
    }

    /// Shares the staged files with init, which reports what is left of them when the command ends.
    pub(super) fn staging_in(self, staged: Arc<StagedFiles>) -> Self {
        Self { staged, ..self }
    }

    /// Lets files be linked and renamed between these folders.
    pub(super) fn with_host_folders(self, host_folders: HostFolders) -> Self {
        Self {
            host_folders,
            ..self
        }
    }

    /// Has each change saved before it is made.
    pub(super) fn recording_with(self, recorder: Option<&'a StepRecorder>) -> Self {
        Self { recorder, ..self }
    }

    /// Lets the hook widen it while it runs.
    pub(super) fn for_client(self, outer_ring: Option<&'a OuterRing<'a>>) -> Self {
        Self { outer_ring, ..self }
    }

    /// Whether the command shares the host's tree, processes and network.
    fn is_in_place(&self) -> bool {
        !self.layout.features.has_namespaces
    }

    /// Counts the socket's file or terminal at `real` as the sandbox's own.
    fn adopt_node(&self, real: &Path) {
        // Held open, so that the host cannot get the same inode number for one of its own.
        let mut own = locked(&self.own_nodes);
        own.retain(|(_, file)| fstat(file).is_ok_and(|found| found.st_nlink > 0));
        let mark = |file: &OwnedFd| self.marks?.claim(Claim::Node(&fstat(file).ok()?)).ok();
        own.extend(paths::locate(real).map(|file| (mark(&file), file)));
    }

    /// A terminal's number is used again, so only one that is still there counts.
    fn has_adopted(&self, node: &Stat) -> bool {
        let is_it = |own: Stat| own.st_nlink > 0 && paths::is_same(&own, node);
        locked(&self.own_nodes)
            .iter()
            .any(|(_, file)| fstat(file).is_ok_and(is_it))
    }

    /// Takes on the caller's umask, so that the kernel applies it, or a default ACL, as it would
    /// have.
    fn adopt_umask(&self, caller: &Caller) -> Result<()> {
        let wanted = caller.umask()?;
        if self.umask.swap(wanted.bits(), Ordering::Relaxed) != wanted.bits() {
            rustix::process::umask(wanted);
        }
        Ok(())
    }
}
