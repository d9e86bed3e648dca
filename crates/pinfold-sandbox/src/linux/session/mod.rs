//! Sessions: commands that share a loopback, processes and `/tmp`.
//!
//! A daemon is process 1 of the shared namespaces. Each command joins them with mounts, a gate and
//! a Landlock domain of its own, so it keeps the policy of its launch and can neither trace a
//! neighbour nor use its files or connections. Without namespaces, the daemon holds a scratch
//! folder on the host and a end pipe to each command's reaper.

mod daemon;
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

pub use self::protocol::Description;
use self::protocol::{Request, VERSION};
use super::channel::{Channel, Event};
use super::diagnosis;
use super::marks::Marks;
use super::reaper::{Reaper, TempDirs};
use super::sys::procfs::{Identity, own_name};
use super::sys::start_in_namespaces;
use super::tmp::{self, TmpFolder};
use crate::net::resolver::Resolver;
use crate::outcome::{Context, SandboxError};

/// A connection to a session's daemon. While it is open, the session is not idle.
#[derive(Debug)]
pub struct Session {
    daemon: Channel,
    folder: PathBuf,
    /// The state of the session when the connection was opened.
    pub description: Description,
}

/// What a command needs in order to take part in a session.
pub(super) struct SessionHandles {
    daemon: Channel,
    /// The session's namespaces. The user namespace comes first, as it has to be joined first.
    pub(super) namespaces: Vec<OwnedFd>,
    /// New mounts of the session's `/tmp` and `/dev/shm`.
    pub(super) scratch_mounts: Vec<OwnedFd>,
    pub(super) marks: Marks,
    pub(super) names: Option<Arc<Resolver>>,
    end_pipe: Option<OwnedFd>,
}

/// The folder of daemons' sockets, held open since its path may be too long for a socket's address.
struct Directory(File);

impl Directory {
    fn address(&self, name: &str) -> Result<SocketAddrUnix, Errno> {
        SocketAddrUnix::new(format!("{}/{name}", own_name(&self.0)))
    }

    /// `None` if no daemon listens there.
    fn call(&self, name: &str) -> Result<Option<Channel>, SandboxError> {
        let socket = new_socket()?;
        match self
            .address(name)
            .and_then(|address| rustix::net::connect(&socket, &address))
        {
            Err(Errno::NOENT | Errno::CONNREFUSED) => Ok(None),
            connected => connected
                .map(|()| Some(socket.into()))
                .or_cannot("reach the session's daemon"),
        }
    }

    /// Does `work` while no other process starts a daemon, clears a socket away or publishes a
    /// port.
    fn with_lock<T>(
        &self,
        work: impl FnOnce() -> Result<T, SandboxError>,
    ) -> Result<T, SandboxError> {
        self.0.lock().or_cannot("lock the folder of sessions")?;
        let done = work();
        let _ = self.0.unlock();
        done
    }

    /// As `call`, and removes the socket that a killed daemon has left. Only while `with_lock`.
    fn call_or_clear(&self, name: &str) -> Result<Option<Channel>, SandboxError> {
        let daemon = self.call(name)?;
        if daemon.is_none() {
            self.remove(name);
        }
        Ok(daemon)
    }

    fn remove(&self, name: &str) {
        let _ = rustix::fs::unlinkat(&self.0, name, rustix::fs::AtFlags::empty());
    }

    /// `folder` is this one's path.
    fn start_daemon(
        &self,
        id: &str,
        idle: Duration,
        folder: &Path,
        tmp: PathBuf,
    ) -> Result<Channel, SandboxError> {
        super::sys::require_one_thread()?;
        let tmp =
            TmpFolder::create(tmp.clone()).or_cannot(format_args!("make {}", tmp.display()))?;
        tracing::debug!(?id, "starting a session daemon");
        let started = match self.try_daemon(id, idle, &tmp, None) {
            Err(Event::Unavailable(_, error)) => {
                tracing::debug!(
                    cause = error.cause,
                    "the session falls back to the host's namespaces"
                );
                let unused = crate::scratch::unused_path();
                // The marks stay among Pinfold's records, which no command can be granted.
                let marks = folder.with_file_name(unused.file_name().unwrap_or_default());
                self.try_daemon(id, idle, &tmp, Some(&TempDirs(vec![marks])))
            }
            started => started,
        };
        started
            .inspect_err(|_| tmp::remove(&tmp.path))
            .map_err(|failure| match failure {
                Event::Failed(error) | Event::Unavailable(_, error) => error,
                _ => SandboxError::session_ended(),
            })
    }

    /// In namespaces, unless it is to have `temp_dirs` on the host.
    fn try_daemon(
        &self,
        id: &str,
        idle: Duration,
        tmp: &TmpFolder,
        temp_dirs: Option<&TempDirs>,
    ) -> Result<Channel, Event> {
        let (name, listener_socket) = (socket_name(id), new_socket()?);
        let bound = self
            .address(&name)
            .and_then(|address| rustix::net::bind(&listener_socket, &address));
        bound.or_cannot("make the session's socket")?;
        let (channel, parent) = Channel::pair()?;
        let (emptied, cleaner) = Channel::pair()?;
        let config = daemon::Config {
            id,
            idle,
            identity: Identity::own(),
            directory: self,
            listener_socket,
            parent,
            cleaner,
            tmp: &tmp.path,
            temp_dirs,
        };
        let started = match temp_dirs {
            None => start_in_namespaces(None, || daemon::run(config)).map_err(|errno| {
                Event::Unavailable(
                    super::channel::Feature::Namespaces,
                    diagnosis::no_namespaces(errno),
                )
            }),
            Some(temp_dirs) => {
                let reaper = Reaper {
                    temp_dirs,
                    channel: self.0.as_fd(),
                    end_pipe: None,
                };
                reaper
                    .start(|| daemon::run(config))
                    .or_cannot("start the session's daemon")
                    .map_err(Event::from)
            }
        };
        let started = started.and_then(|daemon| {
            channel
                .receive_with::<Result<(), Event>>()
                .ok_or_else(SandboxError::session_ended)?
                .0?;
            tmp.remove_after(daemon, &emptied, temp_dirs.is_some())
                .or_cannot("watch the session's daemon")?;
            Ok(())
        });
        started
            .map(|()| channel)
            .inspect_err(|_| self.remove(&name))
    }
}

fn new_socket() -> Result<OwnedFd, SandboxError> {
    rustix::net::socket_with(
        AddressFamily::UNIX,
        SocketType::SEQPACKET,
        SocketFlags::CLOEXEC,
        None,
    )
    .or_cannot("create a socket")
}

/// An agent chooses the id, so it is hashed to make a file name.
fn socket_name(id: &str) -> String {
    pinfold_policy::hash_of(id.as_bytes())
        .chars()
        .rev()
        .take(32)
        .collect()
}

/// Machines may share a home folder, and one cannot tell whether another's daemon lives.
fn folder_in(state: &Path) -> PathBuf {
    state.join("sessions").join(
        rustix::system::uname()
            .nodename()
            .to_string_lossy()
            .replace('/', "_"),
    )
}

fn open_directory(folder: &Path) -> Result<Option<Directory>, SandboxError> {
    match File::open(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        opened => opened
            .map(|folder| Some(Directory(folder)))
            .or_cannot(format_args!("open {}", folder.display())),
    }
}

impl Session {
    /// The session `id`, if it is running. `state` is the folder of Pinfold's records.
    pub fn find(state: &Path, id: &str) -> Result<Option<Self>, SandboxError> {
        let folder = folder_in(state);
        let Some(directory) = open_directory(&folder)? else {
            return Ok(None);
        };
        Ok(directory
            .call(&socket_name(id))?
            .and_then(|daemon| Self::visit(daemon, &folder)))
    }

    /// The session `id`, started if need be. A new one ends after it has had no process and no
    /// caller for `idle`.
    pub fn open(state: &Path, id: &str, idle: Duration) -> Result<Self, SandboxError> {
        let folder = folder_in(state);
        // A daemon that is just ending accepts the connection and closes it.
        for _ in 0..3 {
            if let Some(session) = Self::find(state, id)? {
                return Ok(session);
            }
            let made = fs::DirBuilder::new()
                .recursive(true)
                .mode(0o700)
                .create(&folder);
            let directory = made
                .and_then(|()| File::open(&folder))
                .or_cannot(format_args!("make {}", folder.display()))?;
            let directory = Directory(directory);
            let daemon = directory.with_lock(|| {
                directory.call_or_clear(&socket_name(id))?.map_or_else(
                    || {
                        directory.start_daemon(
                            id,
                            idle,
                            &folder,
                            pinfold_policy::session_tmp(state, id),
                        )
                    },
                    Ok,
                )
            })?;
            if let Some(session) = Self::visit(daemon, &folder) {
                return Ok(session);
            }
        }
        Err(SandboxError::session_ended())
    }

    /// Every session that is running, the oldest first. Looking does not keep one from expiring.
    pub fn all(state: &Path) -> Result<Vec<Self>, SandboxError> {
        let folder = folder_in(state);
        let Some(directory) = open_directory(&folder)? else {
            return Ok(Vec::new());
        };
        let mut sessions = Vec::new();
        for entry in fs::read_dir(&folder)
            .or_cannot("list the sessions")?
            .flatten()
        {
            let daemon = directory
                .with_lock(|| directory.call_or_clear(&entry.file_name().to_string_lossy()))?;
            sessions.extend(
                daemon.and_then(|daemon| Self::request(daemon, &Request::Describe, &folder)),
            );
        }
        sessions.sort_by_key(|session| session.description.started);
        Ok(sessions)
    }

    fn visit(daemon: Channel, folder: &Path) -> Option<Self> {
        Self::request(daemon, &Request::Visit, folder)
    }

    fn request(daemon: Channel, request: &Request, folder: &Path) -> Option<Self> {
        daemon.send(request);
        Some(Self {
            description: daemon.receive_with()?.0,
            daemon,
            folder: folder.into(),
        })
    }

    fn ask(
        &self,
        request: &Request,
        attached: Option<&OwnedFd>,
    ) -> Result<(Description, Vec<OwnedFd>), SandboxError> {
        if self.description.version != VERSION {
            let fix = "End it with `pinfold session end`.";
            return Err(
                SandboxError::new("the session was started by another version of Pinfold")
                    .with_fix(fix),
            );
        }
        self.daemon.send_with(request, attached.map(AsFd::as_fd));
        self.daemon
            .receive_with_all()
            .ok_or_else(SandboxError::session_ended)
    }

    /// Has the daemon hold a grant in its memory, or forget it. Tells whether it is held now.
    pub fn set(&self, grant: &str, is_held: bool) -> Result<bool, SandboxError> {
        Ok(self
            .ask(&Request::Set(grant.into(), is_held), None)?
            .0
            .grants
            .contains(grant))
    }

    /// Ends the session. Returns when its processes and files are gone, and its ports are free.
    pub fn end(self) {
        let outer = self.description.tmp.parent().map(tmp::open_own);
        self.daemon.send(&Request::End);
        self.daemon.receive_with::<Description>();
        if let Some(Ok(outer)) = outer {
            // The process that removes the folder holds this lock until it has.
            let _ = outer.lock_shared();
        }
    }

    /// Has the daemon serve these ports from now on. `listen` binds one that it does not have yet.
    pub(super) fn publish(
        &self,
        ports: &[u16],
        listen: impl Fn(u16) -> Result<TcpListener, SandboxError>,
    ) -> Result<(), SandboxError> {
        if ports
            .iter()
            .all(|port| self.description.published.contains(port))
        {
            return Ok(());
        }
        open_directory(&self.folder)?
            .ok_or_else(SandboxError::session_ended)?
            .with_lock(|| {
                let held = self.ask(&Request::Visit, None)?.0.published;
                let mut missing = ports.iter().filter(|port| !held.contains(port));
                missing.try_for_each(|&port| {
                    self.ask(&Request::Publish(port), Some(&listen(port)?.into()))
                        .map(drop)
                })
            })
    }

    /// Returns once the processes of a killed init are gone: the daemon ends them before it answers
    /// any request.
    pub(super) fn wait_for_orphans(&self) {
        let _ = self.ask(&Request::Describe, None);
    }

    pub(super) fn has_namespaces(&self) -> bool {
        self.description.scratch.is_none()
    }

    pub(super) fn enter(&self) -> Result<SessionHandles, SandboxError> {
        let attached = self.ask(&Request::Enter, None)?.1;
        let is_whole = attached.len() == if self.has_namespaces() { 8 } else { 2 };
        let mut attached = attached.into_iter();
        let marks = match attached.next() {
            Some(marks) if is_whole => marks.into(),
            _ => {
                return Err(SandboxError::new(
                    "the session's daemon cannot admit another command",
                ));
            }
        };
        let (names, end_pipe) = if self.has_namespaces() {
            (
                attached.next().map(|file| Resolver::in_file(file).into()),
                None,
            )
        } else {
            (None, attached.next())
        };
        let namespaces = attached.by_ref().take(4).collect();
        Ok(SessionHandles {
            daemon: self.daemon.clone(),
            namespaces,
            scratch_mounts: attached.collect(),
            marks,
            names,
            end_pipe,
        })
    }
}

impl SessionHandles {
    /// Has the daemon watch this process, and end what it has started should it be killed. Without
    /// namespaces, the reaper sees to that, and is the one to watch.
    pub(super) fn announce(&self, has_namespaces: bool) -> Result<(), SandboxError> {
        let watched = if has_namespaces {
            Some(getpid())
        } else {
            getppid()
        };
        let watched = pidfd_open(
            watched.ok_or_else(SandboxError::session_ended)?,
            PidfdFlags::empty(),
        )
        .or_cannot("open a handle on the supervisor")?;
        self.daemon
            .send_with(&Request::Watch, Some(watched.as_fd()));
        Ok(())
    }

    /// Hangs up when the session ends.
    pub(super) fn end_pipe(&self) -> Option<BorrowedFd<'_>> {
        self.end_pipe.as_ref().map(AsFd::as_fd)
    }

    /// The descriptors that init must keep open.
    pub(super) fn descriptors(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        let mounts = self.scratch_mounts.iter().map(AsFd::as_fd);
        mounts
            .chain([self.marks.as_fd()])
            .chain(self.names.as_ref().map(|names| names.as_fd()))
    }
}
