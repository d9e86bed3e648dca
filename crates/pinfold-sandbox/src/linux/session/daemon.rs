//! The session daemon: process 1 of a session. It holds the namespaces, the scratch folders, the
//! resolver, the published ports and the grants.
//!
//! When it ends, the kernel ends every process of the session. Without namespaces, each command's
//! reaper does that, when the daemon's end pipe closes.

use std::fs::{self, File};
use std::net::{TcpListener, UdpSocket};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;
use std::time::{Duration, Instant, SystemTime};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::CWD;
use rustix::net::SocketFlags;

use super::protocol::{Description, Request, VERSION};
use super::{Directory, socket_name};
use crate::linux::channel::{Channel, Event};
use crate::linux::reaper::TempDirs;
use crate::linux::sys::procfs::{self, Identity};
use crate::linux::sys::{self, SignalQueue, Signals};
use crate::linux::{diagnosis, mounts};
use crate::net::relay;
use crate::net::resolver::Resolver;
use crate::outcome::Context;

/// The folders of the daemon's own root: the two that commands share, and the marks.
const FOLDERS: [&str; 3] = ["tmp", "shm", "marks"];
/// The most grants that are held. The description has to fit in one message.
const MAX_GRANTS: usize = 1000;

/// What a daemon is started with.
pub(super) struct Config<'a> {
    pub(super) id: &'a str,
    pub(super) idle: Duration,
    pub(super) identity: Identity,
    pub(super) directory: &'a Directory,
    /// The bound socket.
    pub(super) listener_socket: OwnedFd,
    /// The channel on which the result of the start is reported.
    pub(super) parent: Channel,
    /// The channel to the process that removes `tmp`.
    pub(super) cleaner: Channel,
    /// The host's folder that is the session's `/tmp`.
    pub(super) tmp: &'a Path,
    /// Without namespaces: the folder of marks.
    pub(super) temp_dirs: Option<&'a TempDirs>,
}

struct Daemon {
    description: Description,
    listener_socket: OwnedFd,
    signals: SignalQueue,
    /// What every command gets, in the order of `Request::Enter`.
    shared: Vec<OwnedFd>,
    name_server: Option<(Resolver, UdpSocket)>,
    end_pipe: Option<std::io::PipeWriter>,
    /// The connected clients, each with whether it keeps the session from being idle.
    callers: Vec<(Channel, bool)>,
    supervisors: Vec<OwnedFd>,
    listeners: Vec<TcpListener>,
}

pub(super) fn run(config: Config<'_>) {
    let Config {
        id,
        idle,
        identity,
        directory,
        listener_socket,
        parent,
        cleaner,
        tmp,
        temp_dirs,
    } = config;
    let daemon = Daemon::set_up(
        id,
        identity,
        listener_socket,
        tmp,
        temp_dirs,
        &[directory.0.as_fd(), parent.as_fd(), cleaner.as_fd()],
    );
    parent.send(&daemon.as_ref().map(drop));
    let Ok(mut daemon) = daemon else { return };
    daemon.callers.push((parent, true));
    daemon.serve(idle);

    directory.remove(&socket_name(id));
    if daemon.end_pipe.take().is_none() {
        let _ = sys::send_signal(-1, libc::SIGKILL);
    }
    procfs::end_children();
    for supervisor in &daemon.supervisors {
        let _ = poll(&mut [PollFd::new(supervisor, PollFlags::IN)], None);
    }
    // What those inits have left behind belongs to the daemon now.
    procfs::end_children();
    if let Some(temp_dirs) = temp_dirs {
        temp_dirs.remove();
    }
    cleaner.send(&true);
    // `Session::end` returns when its channel closes, and the ports must be free by then.
    daemon.listeners.clear();
}

impl Daemon {
    fn set_up(
        id: &str,
        identity: Identity,
        listener_socket: OwnedFd,
        tmp: &Path,
        temp_dirs: Option<&TempDirs>,
        kept: &[BorrowedFd<'_>],
    ) -> Result<Self, Event> {
        #[expect(unsafe_code, reason = "it closes the parent's descriptors")]
        // SAFETY: the daemon has just been forked and never returns. Of what it inherits, it uses
        // only these.
        let detached = unsafe { sys::detach(&[kept, &[listener_socket.as_fd()]].concat()) };
        detached.or_cannot("close the caller's descriptors")?;
        let _ = rustix::process::setsid();
        let pid = fs::read_link("/proc/self")
            .ok()
            .and_then(|name| name.to_str()?.parse().ok())
            .unwrap_or(0);
        procfs::rename(c"session-daemon");
        procfs::raise_descriptor_limit();
        sys::keep_ended_children();
        // A relay's `splice` to a closed connection raises SIGPIPE.
        Signals::of([libc::SIGTERM, libc::SIGPIPE]).block();
        let open = |path: &Path| {
            File::open(path)
                .map(OwnedFd::from)
                .or_cannot(format_args!("open {}", path.display()))
        };
        let (shared, name_server, end_pipe) = match temp_dirs {
            None => {
                let prepared = identity
                    .map()
                    .and_then(|()| mounts::new_network())
                    .and_then(|(_, socket)| mounts::build_bare(&FOLDERS, tmp).map(|()| socket));
                let (socket, names) = (prepared.map_err(diagnosis::no_mounts)?, Resolver::new()?);
                let mut shared = vec![
                    open(FOLDERS[2].as_ref())?,
                    names
                        .as_fd()
                        .try_clone_to_owned()
                        .or_cannot("share the names")?,
                ];
                for kind in ["user", "pid", "net", "ipc"] {
                    shared.push(open(&Path::new("/proc/self/ns").join(kind))?);
                }
                (shared, Some((names, socket)), None)
            }
            Some(temp_dirs) => {
                temp_dirs.make()?;
                std::env::set_current_dir("/").or_cannot("leave the project")?;
                let (far_end, end_pipe) = std::io::pipe().or_cannot("create a pipe")?;
                (
                    vec![open(&temp_dirs.0[0])?, far_end.into()],
                    None,
                    Some(end_pipe),
                )
            }
        };
        let scratch = temp_dirs.is_some().then(|| tmp.into());
        let _ =
            rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::NotDumpable);
        rustix::net::listen(&listener_socket, 1024).or_cannot("listen for commands")?;
        let started = SystemTime::UNIX_EPOCH
            .elapsed()
            .unwrap_or_default()
            .as_secs();
        Ok(Self {
            description: Description {
                version: VERSION,
                id: id.into(),
                pid,
                started,
                scratch,
                tmp: tmp.into(),
                ..Description::default()
            },
            listener_socket,
            signals: SignalQueue::of(&Signals::of([libc::SIGTERM]))
                .or_cannot("watch for signals")?,
            shared,
            name_server,
            end_pipe,
            callers: Vec::new(),
            supervisors: Vec::new(),
            listeners: Vec::new(),
        })
    }

    /// Which of the watched descriptors can be read, in the order in which `serve` takes them.
    fn wait(&self, timeout: Option<Duration>) -> Vec<bool> {
        let fixed = [self.signals.as_fd()]
            .into_iter()
            .chain(self.name_server.as_ref().map(|(_, socket)| socket.as_fd()));
        let watched = fixed
            .chain(self.listeners.iter().map(AsFd::as_fd))
            .chain(self.supervisors.iter().map(AsFd::as_fd))
            .chain(self.callers.iter().map(|(caller, _)| caller.as_fd()))
            .chain([self.listener_socket.as_fd()]);
        let mut watched: Vec<_> = watched
            .map(|file| PollFd::from_borrowed_fd(file, PollFlags::IN))
            .collect();
        let _ = poll(
            &mut watched,
            timeout
                .and_then(|time| Timespec::try_from(time).ok())
                .as_ref(),
        );
        watched
            .iter()
            .map(|file| !file.revents().is_empty())
            .collect()
    }

    /// Returns when the session is to end.
    fn serve(&mut self, idle: Duration) {
        let mut last_used = Instant::now();
        loop {
            let is_used =
                !self.supervisors.is_empty() || self.callers.iter().any(|(_, is_using)| *is_using);
            if !is_used && last_used.elapsed() > idle {
                return;
            }
            let left = idle.saturating_sub(last_used.elapsed());
            let mut ready = self.wait((!is_used).then_some(left)).into_iter();
            let mut is_ready = || ready.next() == Some(true);
            if is_used {
                last_used = Instant::now();
            }

            if is_ready() && sys::take_signal_from_outside(libc::SIGTERM, self.end_pipe.is_none()) {
                return;
            }
            if let Some((names, socket)) = &self.name_server
                && is_ready()
            {
                names.serve(socket);
            }
            for (listener, &port) in self.listeners.iter().zip(&self.description.published) {
                if is_ready()
                    && let Ok((connection, _)) = listener.accept()
                {
                    relay::admit(connection, port);
                }
            }
            self.supervisors.retain(|_| !is_ready());
            // Each init adopts its own command's orphans, so a child of the daemon belongs to a
            // command whose init was killed.
            procfs::end_children();
            let mut is_ended = false;
            for (caller, is_using) in std::mem::take(&mut self.callers) {
                if !is_ready() {
                    self.callers.push((caller, is_using));
                } else if let Some((request, attached)) = caller.receive_with() {
                    let is_looking = matches!(request, Request::Describe);
                    is_ended |= !self.answer(&caller, request, attached);
                    self.callers.push((caller, is_using || !is_looking));
                }
            }
            if is_ended {
                return;
            }
            if is_ready() {
                let caller = rustix::net::accept_with(&self.listener_socket, SocketFlags::CLOEXEC);
                self.callers
                    .extend(caller.map(|caller| (caller.into(), false)));
            }
        }
    }

    /// Tells whether the session goes on.
    fn answer(&mut self, caller: &Channel, request: Request, attached: Option<OwnedFd>) -> bool {
        let (mut scratch, enters) = (Vec::new(), matches!(request, Request::Enter));
        let grants = &mut self.description.grants;
        match request {
            Request::End => return false,
            Request::Watch => {
                self.supervisors.extend(attached);
                return true;
            }
            Request::Describe | Request::Visit => {}
            Request::Set(_, true) if grants.len() >= MAX_GRANTS => {}
            Request::Set(grant, true) => _ = grants.insert(grant),
            Request::Set(grant, false) => _ = grants.remove(&grant),
            Request::Publish(port) => {
                if let Some(listener) = attached {
                    self.description.published.push(port);
                    self.listeners.push(listener.into());
                }
            }
            Request::Enter if self.end_pipe.is_some() => {}
            Request::Enter => scratch.extend(
                FOLDERS[..2]
                    .iter()
                    .flat_map(|name| rustix::mount::open_tree(CWD, *name, mounts::CLONE)),
            ),
        }
        self.description.commands = self.supervisors.len();
        let shared = if enters { &self.shared[..] } else { &[] };
        caller.send_with(
            &self.description,
            shared.iter().chain(&scratch).map(AsFd::as_fd),
        );
        true
    }
}
