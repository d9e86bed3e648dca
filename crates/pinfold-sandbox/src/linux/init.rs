//! The command's parent in the sandbox. Alone in namespaces, it is process 1: when it ends, for whatever reason, the
//! kernel ends every other process there. Otherwise a session's keeper or a warden sees to that.

use std::io;
use std::net::UdpSocket;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::thread::{self, Scope};

use rustix::process::{DumpableBehavior, Pid, Signal, getpid, set_child_subreaper, set_dumpable_behavior};
use rustix::thread::{
    CapabilitySet, CpuSet, LinkNameSpaceType, move_into_link_name_space, sched_getaffinity, sched_getcpu,
    sched_setaffinity,
};

use super::channel::{Channel, Event, Lack};
use super::descriptors::{self, Passed};
use super::environment::environment;
use super::gate::Gate;
use super::network::resolver::Names;
use super::processes::{self, Identity};
use super::session::Membership;
use super::signing::Signer;
use super::supervisor::Supervisor;
use super::sys::{self, Listener, Signals};
use super::warden::Belongings;
use super::{diagnosis, filter, program, rights, walls};
use crate::Plan;
use crate::layout::Layout;
use crate::outcome::{SandboxError, Step};

/// What init gets from the launcher.
pub(super) struct Init<'a> {
    pub(super) plan: &'a Plan<'a>,
    pub(super) layout: &'a Layout,
    pub(super) channel: &'a Channel,
    pub(super) identity: Identity,
    pub(super) signal_mask: Signals,
    pub(super) session: Option<&'a Membership>,
    /// With where its socket goes.
    pub(super) signer: Option<(&'a Arc<Signer>, PathBuf)>,
    pub(super) belongings: &'a Belongings,
}

/// The command, and the sockets that init serves for it.
struct Started {
    command: io::Result<Pid>,
    name_server: Option<UdpSocket>,
    signing: Option<UnixListener>,
}

impl From<SandboxError> for Event {
    fn from(error: SandboxError) -> Self {
        Self::Failed(error)
    }
}

impl<'a> Init<'a> {
    pub(super) fn run(&'a self, stdio: [Option<OwnedFd>; 3]) {
        thread::scope(|scope| {
            self.live(scope, stdio).unwrap_or_else(|failure| self.channel.send(&failure));
            sys::exit_now(0)
        })
    }

    fn live(&'a self, scope: &'a Scope<'a, '_>, stdio: [Option<OwnedFd>; 3]) -> Result<(), Event> {
        let Self { plan, layout, channel, session, .. } = *self;
        let has_namespaces = layout.means.has_namespaces;
        session.map_or(Ok(()), |session| session.announce(has_namespaces))?;
        let own = session.into_iter().flat_map(Membership::descriptors);
        let own = own.chain(self.signer.as_ref().map(|(signer, _)| signer.as_fd())).chain([channel.as_fd()]);
        let mut passed = descriptors::take(stdio, &own.collect::<Vec<_>>())?;
        self.take_identity()?;
        let names = session.and_then(|session| session.names.clone()).map_or_else(|| Names::new().map(Arc::new), Ok)?;
        let Started { command, name_server, signing } = match has_namespaces {
            true => self.start_in_namespaces(scope, &mut passed, names.clone())?,
            false => self.start_in_place(scope, &mut passed, names.clone())?,
        };
        // The command keeps the limit that it was given.
        processes::raise_descriptor_limit();
        let _ = set_dumpable_behavior(DumpableBehavior::NotDumpable);
        passed.let_go(channel.as_fd());
        let supervisor = Supervisor {
            channel,
            name_server: name_server.map(|socket| (&*names, socket)),
            signing: self.signer.as_ref().map(|(signer, _)| *signer).zip(signing),
            belongings: self.belongings,
            reports_stops: plan.stands_in && plan.cancel.is_none(),
            is_in_session: session.is_some(),
            has_namespaces,
        };
        match command {
            Ok(command) => Ok(supervisor.see_through(command)?),
            Err(error) => {
                self.belongings.remove();
                Err(program::not_started(&plan.command[0], &error))
            }
        }
    }

    fn take_identity(&self) -> Result<(), Event> {
        // Under its own name, a `pkill pinfold` would pass for a signal that the whole process group got.
        let name = c"sandbox-init";
        sys::keep_ended_children();
        // Before there is a second thread, which would take the signal and drop it.
        Signals::of([libc::SIGCHLD]).block();
        if self.session.is_some() || !self.layout.means.has_namespaces {
            processes::rename(name);
            return Ok(set_child_subreaper(Some(getpid())).step("adopt the command's orphans")?);
        }
        rustix::process::set_parent_process_death_signal(Some(Signal::KILL)).step("tie the sandbox to its launcher")?;
        let _ = rustix::thread::set_name(name);
        self.identity.map().map_err(diagnosis::no_walls)
    }

    /// Answers calls on this thread, once the filter is there.
    fn be_the_gate(&self, filter: &Receiver<Listener>, names: Arc<Names>, at_start: impl FnOnce()) {
        if let Ok(listener) = filter.recv() {
            at_start();
            let marks = self.session.map(|session| &session.marks);
            let signing = self.signing_socket();
            Gate::new(listener, self.plan.policy, self.layout, self.channel, names, marks, signing).serve();
        }
    }

    fn start_in_namespaces(
        &'a self,
        scope: &'a Scope<'a, '_>,
        passed: &mut Passed,
        names: Arc<Names>,
    ) -> Result<Started, Event> {
        let Self { plan, layout, session, .. } = *self;
        let ((to_gate, from_init), (to_init, from_gate)) = (mpsc::sync_channel(1), mpsc::sync_channel(1));
        // The network takes as long to make as the walls, so the gate's thread makes it meanwhile.
        let processors = sched_getaffinity(None).step("ask for the processors")?;
        let gate = thread::Builder::new().spawn_scoped(scope, move || {
            let network = session.is_none().then(walls::new_network).transpose();
            let _ = to_init.send(network.and_then(|network| rights::keep_only_tracing().map(|()| network)));
            self.be_the_gate(&from_init, names, || _ = sched_setaffinity(None, &processors));
        });
        gate.step("start the gate")?;
        if session.is_none() {
            move_gate_aside(processors);
        }
        let mut signing = None;
        let mounts = walls::build(layout, &[&plan.cwd, &plan.policy.context.home], session, || {
            // The new root is the working directory.
            self.listen_for_signers(|socket| socket.iter().skip(1).collect()).map(|socket| signing = socket)
        });
        let mounts = mounts.map_err(diagnosis::no_walls)?;
        self.enter_folder()?;
        let environment = environment(plan, layout, self.signing_socket());
        // From here on, restrictions hold for this thread and what it starts, and not for the gate.
        rights::withhold_capabilities()?;
        let listener = self.confine(mounts, passed)?;
        let network = from_gate.recv().step("hear from the gate")?.map_err(diagnosis::no_walls)?;
        if let Some((network, _)) = &network {
            move_into_link_name_space(network.as_fd(), Some(LinkNameSpaceType::Network))
                .step("join the network namespace")?;
        }
        rights::keep_only_tracing()?;
        listener.into_iter().for_each(|listener| _ = to_gate.send(listener));
        let command = program::start(&plan.command, &environment, self.signal_mask, true);
        Ok(Started { command, name_server: network.map(|(_, socket)| socket), signing })
    }

    /// Init has to end processes and remove folders later, so only a short-lived thread of it is restricted.
    fn start_in_place(
        &'a self,
        scope: &'a Scope<'a, '_>,
        passed: &mut Passed,
        names: Arc<Names>,
    ) -> Result<Started, Event> {
        let Self { plan, layout, .. } = *self;
        if layout.means.has_gate {
            diagnosis::may_read_callers().map_err(|error| Event::Lacking(Lack::Gate, error))?;
        }
        self.belongings.make()?;
        let signing = self.listen_for_signers(PathBuf::clone)?;
        self.enter_folder()?;
        rights::keep_only(CapabilitySet::empty())?;
        if layout.means.is_nested {
            let zones = serde_json::to_vec(&layout.zones).step("name a path to the sandbox around this one")?;
            sys::tell_outer_gate(&zones).step("narrow the sandbox around this one")?;
        }
        // The command must not trace that thread. A gate that judges the program must first read the child, which shares
        // this setting until it runs, and then makes it itself.
        if !layout.gates_reads {
            set_dumpable_behavior(DumpableBehavior::NotDumpable).step("close init to the command")?;
        }
        let environment = environment(plan, layout, self.signing_socket());
        let (to_gate, from_init) = mpsc::sync_channel(1);
        let command = thread::scope(|inner| {
            let starter = thread::Builder::new().spawn_scoped(inner, move || {
                self.confine(Vec::new(), passed)?.into_iter().for_each(|listener| _ = to_gate.send(listener));
                Ok::<_, Event>(program::start(&plan.command, &environment, self.signal_mask, false))
            });
            let gate = move || self.be_the_gate(&from_init, names, || {});
            // Without a gate, the filter's listener is dropped, and the command's first call to it fails.
            let gate = thread::Builder::new().spawn_scoped(scope, gate).step("start the gate");
            let started =
                starter.step("start a thread")?.join().map_err(|_| SandboxError::new("the start broke down"))?;
            gate.map_err(Event::from).and(started)
        })?;
        Ok(Started { command, name_server: None, signing })
    }

    fn signing_socket(&self) -> Option<&Path> {
        self.signer.as_ref().map(|(_, socket)| socket.as_path())
    }

    fn enter_folder(&self) -> Result<(), SandboxError> {
        std::env::set_current_dir(&self.plan.cwd).step(format_args!("start in {}", self.plan.cwd.display()))
    }

    fn listen_for_signers(&self, name: impl Fn(&PathBuf) -> PathBuf) -> Result<Option<UnixListener>, SandboxError> {
        self.signer
            .as_ref()
            .map(|(_, socket)| UnixListener::bind(name(socket)))
            .transpose()
            .step("make the signing socket")
    }

    /// Puts this thread under Landlock and the filter. Returns the filter's listener, if there is to be a gate.
    fn confine(&self, mounts: Vec<OwnedFd>, passed: &mut Passed) -> Result<Option<Listener>, Event> {
        let Self { plan, layout, .. } = *self;
        let named = plan.policy.network.unix_sockets.iter().map(|socket| socket.value.clone());
        let mut sockets = named.chain(self.signing_socket().map(Path::to_owned));
        // With neither namespaces nor a gate, nothing could tell a neighbour from the host.
        let has_neighbours = self.session.is_some() && (layout.means.has_namespaces || layout.means.has_gate);
        let (readable, writable) = (std::mem::take(&mut passed.readable), std::mem::take(&mut passed.writable));
        rights::restrict(layout, rights::Extras { mounts, readable, writable, sockets: &mut sockets, has_neighbours })?;

        let folders = plan.policy.repository.as_ref().and_then(|repository| repository.folders.as_ref());
        let program = filter::program(filter::Needs {
            means: layout.means,
            gates_reads: layout.gates_reads,
            gates_probes: layout.gates_reads
                && folders.is_some_and(|folders| !folders.common.join("info/exclude").exists()),
            holds_datagrams: rights::holds_sockets(),
            holds_signals: rights::holds_signals() && !has_neighbours,
        });
        match layout.means.has_gate {
            true => Listener::install(&program).map(Some).map_err(diagnosis::no_listener),
            false => Ok(Listener::install_without(&program).map(|()| None).step("install the seccomp filter")?),
        }
    }
}

/// Left to the scheduler, the new thread waits on this processor until this one blocks.
fn move_gate_aside(mut processors: CpuSet) {
    let second_in_the_namespace = Pid::from_raw(2);
    processors.unset(sched_getcpu());
    let _ = sched_setaffinity(second_in_the_namespace, &processors);
}
