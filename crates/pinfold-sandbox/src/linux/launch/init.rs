//! The command's parent in the sandbox. Alone in namespaces, it is process 1: when it ends, for
//! whatever reason, the kernel ends every other process there. Otherwise a session's daemon or a
//! reaper sees to that.

use std::io;
use std::net::UdpSocket;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, OnceLock};
use std::thread::{self, Scope};

use rustix::process::{
    DumpableBehavior, Pid, Signal, getpid, set_child_subreaper, set_dumpable_behavior,
};
use rustix::thread::{
    CapabilitySet, CpuSet, LinkNameSpaceType, move_into_link_name_space, sched_getaffinity,
    sched_getcpu, sched_setaffinity,
};

use super::environment::environment;
use super::program;
use super::supervisor::Supervisor;
use crate::Plan;
use crate::layout::Layout;
use crate::linux::channel::{Channel, Event, Feature};
use crate::linux::gate::restarts::Tracer;
use crate::linux::gate::{Gate, HostFolders, StagedFiles, StepRecorder, filter};
use crate::linux::limits::Limits;
use crate::linux::mounts::{self, rights};
use crate::linux::reaper::TempDirs;
use crate::linux::session::SessionHandles;
use crate::linux::sys::procfs::{self, Identity};
use crate::linux::sys::{self, Inherited, Listener, Signals};
use crate::linux::{broker, diagnosis, tmp};
use crate::net::resolver::Resolver;
use crate::outcome::{Context, SandboxError};
use crate::unix::signing::Signer;

/// What init gets from the launcher.
pub(super) struct Init<'a> {
    pub(super) plan: &'a Plan<'a>,
    pub(super) layout: &'a Layout,
    pub(super) channel: &'a Channel,
    /// Over which the launcher provides the broker's files, if there is a broker.
    pub(super) broker_files: Option<&'a Channel>,
    pub(super) identity: Identity,
    pub(super) signal_mask: Signals,
    pub(super) session: Option<&'a SessionHandles>,
    /// The signer, and the path of its socket.
    pub(super) signer: Option<(&'a Arc<Signer>, PathBuf)>,
    pub(super) temp_dirs: &'a TempDirs,
    /// The host's folder to mount as `/tmp` where no session has one, and who says when it is there.
    pub(super) own_tmp: Option<(&'a Path, &'a Channel)>,
    pub(super) staged: Arc<StagedFiles>,
    pub(super) recorder: OnceLock<StepRecorder>,
    pub(super) limits: &'a Limits,
}

/// The command, and the sockets that init serves for it.
struct Started {
    command: io::Result<Pid>,
    name_server: Option<UdpSocket>,
    signing: Option<UnixListener>,
}

impl<'a> Init<'a> {
    pub(super) fn run(&'a self, stdio: [Option<OwnedFd>; 3]) {
        thread::scope(|scope| {
            self.start_and_supervise(scope, stdio)
                .unwrap_or_else(|failure| self.channel.send(&failure));
            sys::exit_now(0)
        })
    }

    fn start_and_supervise(
        &'a self,
        scope: &'a Scope<'a, '_>,
        stdio: [Option<OwnedFd>; 3],
    ) -> Result<(), Event> {
        let Self {
            plan,
            layout,
            channel,
            session,
            ..
        } = *self;
        let has_namespaces = layout.features.has_namespaces;
        if let Some(session) = session {
            session.announce(has_namespaces)?;
        }
        let own = session.into_iter().flat_map(SessionHandles::descriptors);
        let own = own
            .chain(self.signer.as_ref().map(|(signer, _)| signer.as_fd()))
            .chain(
                plan.outer_ring
                    .iter()
                    .flat_map(|ring| [ring.link.as_fd(), ring.notices.file.as_fd()]),
            )
            .chain(self.limits.descriptors())
            .chain(self.broker_files.map(AsFd::as_fd))
            .chain(self.own_tmp.map(|(_, maker)| maker.as_fd()))
            .chain([channel.as_fd()]);
        #[expect(unsafe_code, reason = "it closes the parent's descriptors")]
        // SAFETY: init has just been forked and never returns. Of what it inherits, it uses only
        // `own`.
        let mut inherited = unsafe { Inherited::take(stdio, &own.collect::<Vec<_>>()) }?;
        self.become_init()?;
        self.limits
            .bound_processes(has_namespaces && session.is_none());
        if let Some(journal) = plan.journal.as_ref().filter(|_| layout.features.has_gate) {
            self.recorder.get_or_init(|| {
                StepRecorder::open(
                    journal,
                    layout,
                    channel,
                    plan.outer_ring.as_ref().map(|ring| ring.notices.clone()),
                )
            });
        }
        let needs = self.needs();
        let names = session
            .and_then(|session| session.names.clone())
            .map_or_else(|| Resolver::new().map(Arc::new), Ok)?;
        let Started {
            command,
            name_server,
            signing,
        } = if has_namespaces {
            self.start_in_namespaces(scope, &mut inherited, names.clone())?
        } else {
            self.start_in_place(scope, &mut inherited, names.clone())?
        };
        // The command keeps the limit that it was given.
        procfs::raise_descriptor_limit();
        let _ = set_dumpable_behavior(DumpableBehavior::NotDumpable);
        inherited.release(channel.as_fd());
        let supervisor = Supervisor {
            tracer: Tracer::new(needs),
            channel,
            name_server: name_server.map(|socket| (&*names, socket)),
            signing: self.signer.as_ref().map(|(signer, _)| *signer).zip(signing),
            temp_dirs: self.temp_dirs,
            staged: &self.staged,
            recorder: self.recorder.get(),
            limits: self.limits,
            reports_stops: plan.stands_in && plan.cancel.is_none(),
            is_in_session: session.is_some(),
            has_namespaces,
        };
        match command {
            Ok(command) => Ok(supervisor.supervise(command)?),
            Err(error) => {
                self.temp_dirs.remove();
                Err(program::not_started(&plan.command[0], &error))
            }
        }
    }

    fn become_init(&self) -> Result<(), Event> {
        // Renamed, so that `pkill pinfold` does not signal init too, which would look like a signal
        // to the whole group.
        let name = c"sandbox-init";
        sys::keep_ended_children();
        // Blocked before there is a second thread, which would take `SIGCHLD` and drop it. A
        // relay's `splice` raises `SIGPIPE`.
        Signals::of([libc::SIGCHLD, libc::SIGPIPE]).block();
        if self.session.is_some() || !self.layout.features.has_namespaces {
            procfs::rename(name);
            return Ok(
                set_child_subreaper(Some(getpid())).or_cannot("adopt the command's orphans")?
            );
        }
        rustix::process::set_parent_process_death_signal(Some(Signal::KILL))
            .or_cannot("tie the sandbox to its launcher")?;
        let _ = rustix::thread::set_name(name);
        self.identity.map().map_err(diagnosis::no_mounts)
    }

    /// Answers calls on this thread, once the filter is there.
    fn serve_gate(
        &self,
        filter: &Receiver<Listener>,
        names: Arc<Resolver>,
        host_folders: HostFolders,
        at_start: impl FnOnce(),
    ) {
        if let Ok(listener) = filter.recv() {
            at_start();
            let marks = self.session.map(|session| &session.marks);
            let signing = self.signing_socket();
            Gate::new(
                listener,
                self.plan.policy,
                self.layout,
                self.channel,
                names,
                marks,
                signing,
            )
            .staging_in(self.staged.clone())
            .with_host_folders(host_folders)
            .recording_with(self.recorder.get())
            .for_client(self.plan.outer_ring.as_ref())
            .serve();
        }
    }

    fn start_in_namespaces(
        &'a self,
        scope: &'a Scope<'a, '_>,
        inherited: &mut Inherited,
        names: Arc<Resolver>,
    ) -> Result<Started, Event> {
        let Self {
            plan,
            layout,
            session,
            ..
        } = *self;
        let ((to_gate, from_init), (to_init, from_gate)) =
            (mpsc::sync_channel(1), mpsc::sync_channel(1));
        let host_folders = HostFolders::open(layout, self.recorder.get().is_some());
        // The network takes as long to set up as the mounts, so the gate's thread does that
        // meanwhile.
        let processors = sched_getaffinity(None).or_cannot("ask for the processors")?;
        let gate = thread::Builder::new().spawn_scoped(scope, move || {
            let network = session.is_none().then(mounts::new_network).transpose();
            let _ = to_init
                .send(network.and_then(|network| rights::keep_only_tracing().map(|()| network)));
            self.serve_gate(&from_init, names, host_folders, || {
                _ = sched_setaffinity(None, &processors)
            });
        });
        gate.or_cannot("start the gate")?;
        if session.is_none() {
            move_gate_aside(processors);
        }
        let mut signing = None;
        let shared = session.map(|session| (&session.scratch_mounts[..], &session.marks));
        let mounts = mounts::build(
            layout,
            &[&plan.cwd, &plan.policy.context.home],
            shared,
            || self.tmp_to_mount(),
            || {
                // The new root is the working directory.
                self.bind_signing_socket(|socket| socket.iter().skip(1).collect())
                    .map(|socket| signing = socket)
            },
        );
        let mounts = mounts.map_err(diagnosis::no_mounts)?;
        self.ask_for_broker_files()?;
        self.enter_folder()?;
        let environment = environment(plan, layout, self.signing_socket());
        // From here on, restrictions hold for this thread and what it starts, and not for the gate.
        rights::withhold_capabilities()?;
        let listener = self.confine(mounts, inherited)?;
        let network = from_gate
            .recv()
            .or_cannot("hear from the gate")?
            .map_err(diagnosis::no_mounts)?;
        if let Some((network, _)) = &network {
            move_into_link_name_space(network.as_fd(), Some(LinkNameSpaceType::Network))
                .or_cannot("join the network namespace")?;
        }
        rights::keep_only_tracing()?;
        if let Some(listener) = listener {
            let _ = to_gate.send(listener);
        }
        self.broker_files.map(broker::wait_for_files).transpose()?;
        let command = program::start(
            &plan.command,
            &environment,
            self.signal_mask,
            true,
            self.limits,
        );
        Ok(Started {
            command,
            name_server: network.map(|(_, socket)| socket),
            signing,
        })
    }

    /// Init has to end processes and remove folders later, so only a short-lived thread of it is
    /// restricted.
    fn start_in_place(
        &'a self,
        scope: &'a Scope<'a, '_>,
        inherited: &mut Inherited,
        names: Arc<Resolver>,
    ) -> Result<Started, Event> {
        let Self { plan, layout, .. } = *self;
        if layout.features.has_gate {
            diagnosis::may_read_callers()
                .map_err(|error| Event::Unavailable(Feature::Gate, error))?;
        }
        self.temp_dirs.make()?;
        self.ask_for_broker_files()?;
        if layout.links_tmp() {
            tmp::add_links(&layout.scratch);
        }
        let signing = self.bind_signing_socket(PathBuf::clone)?;
        self.enter_folder()?;
        rights::keep_only(CapabilitySet::empty())?;
        if layout.features.is_nested {
            let zones = serde_json::to_vec(&layout.zones)
                .or_cannot("name a path to the sandbox around this one")?;
            sys::tell_outer_gate(&zones).or_cannot("narrow the sandbox around this one")?;
        }
        // The command must not trace init. When reads are gated, the gate makes init non-dumpable
        // later: see `Gate::run`.
        if !layout.gates_reads {
            set_dumpable_behavior(DumpableBehavior::NotDumpable)
                .or_cannot("close init to the command")?;
        }
        let environment = environment(plan, layout, self.signing_socket());
        let (to_gate, from_init) = mpsc::sync_channel(1);
        let command = thread::scope(|inner| {
            let starter = thread::Builder::new().spawn_scoped(inner, move || {
                if let Some(listener) = self.confine(Vec::new(), inherited)? {
                    let _ = to_gate.send(listener);
                }
                self.broker_files.map(broker::wait_for_files).transpose()?;
                Ok::<_, Event>(program::start(
                    &plan.command,
                    &environment,
                    self.signal_mask,
                    false,
                    self.limits,
                ))
            });
            let gate = move || self.serve_gate(&from_init, names, HostFolders::default(), || {});
            // Without a gate, the filter's listener is dropped, and the command's first call to it
            // fails.
            let gate = thread::Builder::new()
                .spawn_scoped(scope, gate)
                .or_cannot("start the gate");
            let started = starter
                .or_cannot("start a thread")?
                .join()
                .map_err(|_| SandboxError::new("the start broke down"))?;
            gate.map_err(Event::from).and(started)
        })?;
        Ok(Started {
            command,
            name_server: None,
            signing,
        })
    }

    /// On a host with nowhere to write, `/tmp` stays in memory.
    fn tmp_to_mount(&self) -> Option<&Path> {
        match (self.own_tmp, &self.plan.outer_ring) {
            (Some((path, maker)), _) => tmp::wait_until_made(maker).then_some(path),
            (None, Some(ring)) => Some(&ring.session.description.tmp),
            (None, None) => None,
        }
    }

    fn signing_socket(&self) -> Option<&Path> {
        self.signer.as_ref().map(|(_, socket)| socket.as_path())
    }

    fn ask_for_broker_files(&self) -> Result<(), SandboxError> {
        match self.layout.broker.as_ref().zip(self.broker_files) {
            Some(((_, folder), channel)) => broker::ask_for_files(folder, channel),
            None => Ok(()),
        }
    }

    fn enter_folder(&self) -> Result<(), SandboxError> {
        std::env::set_current_dir(&self.plan.cwd)
            .or_cannot(format_args!("start in {}", self.plan.cwd.display()))
    }

    fn bind_signing_socket(
        &self,
        name: impl Fn(&PathBuf) -> PathBuf,
    ) -> Result<Option<UnixListener>, SandboxError> {
        self.signer
            .as_ref()
            .map(|(_, socket)| UnixListener::bind(name(socket)))
            .transpose()
            .or_cannot("make the signing socket")
    }

    /// With neither namespaces nor a gate, nothing could tell a neighbour from the host.
    fn has_neighbours(&self) -> bool {
        let features = self.layout.features;
        self.session.is_some() && (features.has_namespaces || features.has_gate)
    }

    fn needs(&self) -> filter::Needs {
        let Self { plan, layout, .. } = *self;
        let folders = plan
            .policy
            .repository
            .as_ref()
            .and_then(|repository| repository.folders.as_ref());
        filter::Needs {
            features: layout.features,
            gates_reads: layout.gates_reads,
            gates_probes: layout.gates_reads
                && folders.is_some_and(|folders| !folders.common.join("info/exclude").exists()),
            holds_datagrams: rights::holds_sockets(),
            holds_signals: rights::holds_signals() && !self.has_neighbours(),
            watches_handlers: cfg!(target_arch = "x86_64"),
            journals: plan.journal.is_some(),
        }
    }

    /// Puts this thread under Landlock and the filter. Returns the filter's listener, if there is
    /// to be a gate.
    fn confine(
        &self,
        mounts: Vec<OwnedFd>,
        inherited: &mut Inherited,
    ) -> Result<Option<Listener>, Event> {
        let Self { plan, layout, .. } = *self;
        let named = plan
            .policy
            .network
            .unix_sockets
            .iter()
            .map(|socket| socket.value.clone());
        let mut sockets = named.chain(self.signing_socket().map(Path::to_owned));
        let (readable, writable) = (
            std::mem::take(&mut inherited.readable),
            std::mem::take(&mut inherited.writable),
        );
        rights::restrict(
            layout,
            rights::Extras {
                mounts,
                readable,
                writable,
                sockets: &mut sockets,
                has_neighbours: self.has_neighbours(),
            },
        )?;

        let program = filter::program(self.needs());
        if layout.features.has_gate {
            Listener::install(&program)
                .map(Some)
                .map_err(diagnosis::no_listener)
        } else {
            Ok(Listener::install_without(&program)
                .map(|()| None)
                .or_cannot("install the seccomp filter")?)
        }
    }
}

/// Moves the gate's thread to another processor. The scheduler would leave it waiting on this one.
fn move_gate_aside(mut processors: CpuSet) {
    let second_in_the_namespace = Pid::from_raw(2);
    processors.unset(sched_getcpu());
    let _ = sched_setaffinity(second_in_the_namespace, &processors);
}
