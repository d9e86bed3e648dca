//! Sessions: commands that share a loopback, processes and `/tmp`.
//!
//! A keeper is process 1 of the shared namespaces. Each command joins them with mounts, a gate and a Landlock domain of
//! its own, so it keeps the policy of its launch and can neither trace a neighbour nor use its files or connections.
//! Without namespaces, the keeper holds a scratch folder on the host and a lifeline to each command's warden.

mod keeper;
mod marks;
mod protocol;

use std::fs::{self, File};
use std::io;
use std::net::TcpListener;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use rustix::io::Errno;
use rustix::net::{AddressFamily, SocketAddrUnix, SocketFlags, SocketType};
use rustix::process::{PidfdFlags, getpid, getppid, pidfd_open};

pub(super) use self::marks::{Marks, Own};
pub use self::protocol::Description;
use self::protocol::{Request, VERSION};
use super::channel::{Channel, Event};
use super::diagnosis;
use super::network::resolver::Names;
use super::processes::{Identity, own_name};
use super::sys::start_in_namespaces;
use super::warden::{Belongings, Warden};
use crate::outcome::{SandboxError, Step};

/// A line to a session's keeper. While it is open, the session is not idle.
#[derive(Debug)]
pub struct Session {
    keeper: Channel,
    folder: PathBuf,
    /// What the keeper said of the session when the line was opened.
    pub description: Description,
}

/// What a command needs in order to take part in a session.
pub(super) struct Membership {
    keeper: Channel,
    /// The user's first.
    pub(super) namespaces: Vec<OwnedFd>,
    /// New mounts of the session's `/tmp` and `/dev/shm`.
    pub(super) scratch_mounts: Vec<OwnedFd>,
    pub(super) marks: Marks,
    pub(super) names: Option<Arc<Names>>,
    lifeline: Option<OwnedFd>,
}

/// The folder of keepers' sockets, held open since its path may be too long for a socket's address.
struct Directory(File);

impl Directory {
    fn address(&self, name: &str) -> Result<SocketAddrUnix, Errno> {
        SocketAddrUnix::new(format!("{}/{name}", own_name(&self.0)))
    }

    /// `None` if no keeper listens there.
    fn call(&self, name: &str) -> Result<Option<Channel>, SandboxError> {
        let socket = new_socket()?;
        match self.address(name).and_then(|address| rustix::net::connect(&socket, &address)) {
            Err(Errno::NOENT | Errno::CONNREFUSED) => Ok(None),
            connected => connected.map(|()| Some(socket.into())).step("reach the session's keeper"),
        }
    }

    /// Does `work` while no other process starts a keeper, clears a socket away or publishes a port.
    fn alone<T>(&self, work: impl FnOnce() -> Result<T, SandboxError>) -> Result<T, SandboxError> {
        self.0.lock().step("lock the folder of sessions")?;
        let done = work();
        let _ = self.0.unlock();
        done
    }

    /// As `call`, and removes the socket that a killed keeper has left. Only while `alone`.
    fn call_or_clear(&self, name: &str) -> Result<Option<Channel>, SandboxError> {
        let keeper = self.call(name)?;
        if keeper.is_none() {
            self.remove(name);
        }
        Ok(keeper)
    }

    fn remove(&self, name: &str) {
        let _ = rustix::fs::unlinkat(&self.0, name, rustix::fs::AtFlags::empty());
    }

    /// `folder` is this one's path.
    fn start_keeper(&self, id: &str, idle: Duration, folder: &Path) -> Result<Channel, SandboxError> {
        let started = match self.try_keeper(id, idle, None) {
            Err(Event::Lacking(..)) => {
                let scratch = crate::scratch::unused_path();
                // The marks stay among Pinfold's records, which no command can be granted.
                let marks = folder.with_file_name(scratch.file_name().unwrap_or_default());
                self.try_keeper(id, idle, Some(&Belongings(vec![scratch, marks])))
            }
            started => started,
        };
        started.map_err(|failure| match failure {
            Event::Failed(error) | Event::Lacking(_, error) => error,
            _ => gone(),
        })
    }

    /// In namespaces, unless it is to have `belongings` on the host.
    fn try_keeper(&self, id: &str, idle: Duration, belongings: Option<&Belongings>) -> Result<Channel, Event> {
        let (name, door) = (socket_name(id), new_socket()?);
        let bound = self.address(&name).and_then(|address| rustix::net::bind(&door, &address));
        bound.step("make the session's socket")?;
        let (line, founder) = Channel::pair()?;
        let charge = keeper::Charge { id, idle, identity: Identity::own(), directory: self, door, founder, belongings };
        let started = match belongings {
            None => start_in_namespaces(None, || keeper::run(charge))
                .map_err(|errno| Event::Lacking(super::channel::Lack::Namespaces, diagnosis::no_namespaces(errno))),
            Some(belongings) => {
                let warden = Warden { belongings, line: self.0.as_fd(), lifeline: None };
                warden.start(|| keeper::run(charge)).step("start the session's keeper").map_err(Event::from)
            }
        };
        let started = started.and_then(|_| line.receive_with::<Result<(), Event>>().ok_or_else(gone)?.0);
        started.map(|()| line).inspect_err(|_| self.remove(&name))
    }
}

fn new_socket() -> Result<OwnedFd, SandboxError> {
    rustix::net::socket_with(AddressFamily::UNIX, SocketType::SEQPACKET, SocketFlags::CLOEXEC, None)
        .step("create a socket")
}

/// An id is an agent's text, so it is no file name.
fn socket_name(id: &str) -> String {
    pinfold_policy::hash_of(id.as_bytes()).chars().rev().take(32).collect()
}

/// Machines may share a home folder, and one cannot tell whether another's keeper lives.
fn folder_in(state: &Path) -> PathBuf {
    state.join("sessions").join(rustix::system::uname().nodename().to_string_lossy().replace('/', "_"))
}

fn open_directory(folder: &Path) -> Result<Option<Directory>, SandboxError> {
    match File::open(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        opened => opened.map(|folder| Some(Directory(folder))).step(format_args!("open {}", folder.display())),
    }
}

fn gone() -> SandboxError {
    SandboxError::new("the session has ended")
}

impl Session {
    /// The session `id`, if it is running. `state` is the folder of Pinfold's records.
    pub fn find(state: &Path, id: &str) -> Result<Option<Self>, SandboxError> {
        let folder = folder_in(state);
        let Some(directory) = open_directory(&folder)? else { return Ok(None) };
        Ok(directory.call(&socket_name(id))?.and_then(|keeper| Self::greet(keeper, &folder)))
    }

    /// The session `id`, started if need be. A new one ends after it has had no process and no caller for `idle`.
    pub fn open(state: &Path, id: &str, idle: Duration) -> Result<Self, SandboxError> {
        let folder = folder_in(state);
        // A keeper that is just ending takes the call and hangs up.
        for _ in 0..3 {
            if let Some(session) = Self::find(state, id)? {
                return Ok(session);
            }
            let made = fs::DirBuilder::new().recursive(true).mode(0o700).create(&folder);
            let directory = made.and_then(|()| File::open(&folder)).step(format_args!("make {}", folder.display()))?;
            let directory = Directory(directory);
            let keeper = directory.alone(|| {
                directory.call_or_clear(&socket_name(id))?.map_or_else(|| directory.start_keeper(id, idle, &folder), Ok)
            })?;
            if let Some(session) = Self::greet(keeper, &folder) {
                return Ok(session);
            }
        }
        Err(gone())
    }

    /// Every session that is running, the oldest first. Looking does not keep one from expiring.
    pub fn all(state: &Path) -> Result<Vec<Self>, SandboxError> {
        let folder = folder_in(state);
        let Some(directory) = open_directory(&folder)? else { return Ok(Vec::new()) };
        let mut sessions = Vec::new();
        for entry in fs::read_dir(&folder).step("list the sessions")?.flatten() {
            let keeper = directory.alone(|| directory.call_or_clear(&entry.file_name().to_string_lossy()))?;
            sessions.extend(keeper.and_then(|keeper| Self::hear(keeper, &Request::Describe, &folder)));
        }
        sessions.sort_by_key(|session| session.description.started);
        Ok(sessions)
    }

    fn greet(keeper: Channel, folder: &Path) -> Option<Self> {
        Self::hear(keeper, &Request::Visit, folder)
    }

    fn hear(keeper: Channel, request: &Request, folder: &Path) -> Option<Self> {
        keeper.send(request);
        Some(Self { description: keeper.receive_with()?.0, keeper, folder: folder.into() })
    }

    fn ask(&self, request: &Request, along: Option<&OwnedFd>) -> Result<(Description, Vec<OwnedFd>), SandboxError> {
        if self.description.version != VERSION {
            let fix = "End it with `pinfold session end`.";
            return Err(SandboxError::new("the session was started by another version of Pinfold").with_fix(fix));
        }
        self.keeper.send_with(request, along.map(AsFd::as_fd));
        self.keeper.receive_with_all().ok_or_else(gone)
    }

    /// Has the keeper hold a grant in its memory, or forget it. Tells whether it is held now.
    pub fn set(&self, grant: &str, is_held: bool) -> Result<bool, SandboxError> {
        Ok(self.ask(&Request::Set(grant.into(), is_held), None)?.0.grants.contains(grant))
    }

    /// Ends the session. Returns when its processes have ended and its ports are free.
    pub fn end(self) {
        self.keeper.send(&Request::End);
        self.keeper.receive_with::<Description>();
    }

    /// Has the keeper serve these ports from now on. `listen` binds one that it does not have yet.
    pub(super) fn publish(
        &self,
        ports: &[u16],
        listen: impl Fn(u16) -> Result<TcpListener, SandboxError>,
    ) -> Result<(), SandboxError> {
        if ports.iter().all(|port| self.description.published.contains(port)) {
            return Ok(());
        }
        open_directory(&self.folder)?.ok_or_else(gone)?.alone(|| {
            let held = self.ask(&Request::Visit, None)?.0.published;
            let mut missing = ports.iter().filter(|port| !held.contains(port));
            missing.try_for_each(|&port| self.ask(&Request::Publish(port), Some(&listen(port)?.into())).map(drop))
        })
    }

    /// Returns once the processes of a killed init are gone: the keeper ends them before it answers any request.
    pub(super) fn wait_for_orphans(&self) {
        let _ = self.ask(&Request::Describe, None);
    }

    pub(super) fn has_namespaces(&self) -> bool {
        self.description.scratch.is_none()
    }

    pub(super) fn enter(&self) -> Result<Membership, SandboxError> {
        let along = self.ask(&Request::Enter, None)?.1;
        let is_whole = along.len() == if self.has_namespaces() { 8 } else { 2 };
        let mut along = along.into_iter();
        let marks = along.next().filter(|_| is_whole);
        let marks = marks.ok_or_else(|| SandboxError::new("the session's keeper cannot admit another command"))?.into();
        let (names, lifeline) = match self.has_namespaces() {
            true => (along.next().map(|file| Names::in_file(file).into()), None),
            false => (None, along.next()),
        };
        let namespaces = along.by_ref().take(4).collect();
        Ok(Membership {
            keeper: self.keeper.clone(),
            namespaces,
            scratch_mounts: along.collect(),
            marks,
            names,
            lifeline,
        })
    }
}

impl Membership {
    /// Has the keeper watch this process, and end what it has started should it be killed. Without namespaces, the warden
    /// sees to that, and is the one to watch.
    pub(super) fn announce(&self, has_namespaces: bool) -> Result<(), SandboxError> {
        let watched = if has_namespaces { Some(getpid()) } else { getppid() };
        let watched =
            pidfd_open(watched.ok_or_else(gone)?, PidfdFlags::empty()).step("open a handle on the supervisor")?;
        self.keeper.send_with(&Request::Watch, Some(watched.as_fd()));
        Ok(())
    }

    /// Hangs up when the session ends.
    pub(super) fn lifeline(&self) -> Option<BorrowedFd<'_>> {
        self.lifeline.as_ref().map(AsFd::as_fd)
    }

    /// Those that the supervisor keeps.
    pub(super) fn descriptors(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        let mounts = self.scratch_mounts.iter().map(AsFd::as_fd);
        mounts.chain([self.marks.as_fd()]).chain(self.names.as_ref().map(|names| names.as_fd()))
    }
}
