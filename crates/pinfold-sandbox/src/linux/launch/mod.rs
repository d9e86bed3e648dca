//! The launcher, which stays outside the sandbox: it starts init, forwards signals, and collects
//! the outcome.

mod environment;
mod gaps;
mod init;
mod monitor;
mod program;
mod supervisor;

use std::collections::BTreeSet;
use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::{AsFd, OwnedFd};
use std::path::PathBuf;

use pinfold_policy::Policy;
use rustix::process::{
    Signal, WaitOptions, getpgrp, getpid, kill_process, test_kill_process_group, waitpid,
};
use rustix::termios::{tcgetpgrp, tcsetpgrp};
use tracing::debug;

pub(crate) use self::gaps::not_held;
use self::init::Init;
use self::monitor::{Ending, Monitor};
use super::channel::{Channel, Feature};
use super::diagnosis;
use super::limits::{Limits, Watch};
use super::reaper::{Reaper, TempDirs};
use super::session::{Session, SessionHandles};
use super::sys::procfs::Identity;
use super::sys::{
    SignalQueue, Signals, forwarded_signals, group_of, start_in_namespaces, tell_outer_gate,
};
use super::tmp;
use crate::Plan;
use crate::layout::{HostFeatures, Layout};
use crate::outcome::{Context, Outcome, SandboxError};
use crate::unix::caches::create_needed_caches;
use crate::unix::signing::Signer;

/// In the sandbox's own `/dev`, which no neighbour in a session sees.
const SIGNING_SOCKET: &str = "/dev/signing-agent";
const BROKER_FOLDER: &str = "/dev/broker";

/// Runs the command, falling back each time that the host refuses a feature.
pub(crate) fn run(mut plan: Plan<'_>) -> Result<Outcome, SandboxError> {
    super::sys::require_one_thread()?;
    create_needed_caches(plan.policy);
    let mut stdio = std::mem::take(&mut plan.stdio);
    let mut features = match tell_outer_gate(&[]) {
        Ok(()) => HostFeatures {
            has_namespaces: false,
            has_gate: false,
            is_nested: true,
        },
        Err(_) => HostFeatures {
            has_namespaces: session_of(&plan).is_none_or(Session::has_namespaces),
            ..HostFeatures::ALL
        },
    };
    let nested = || {
        SandboxError::new("this process is inside another Pinfold sandbox")
            .with_fix("Only `run` works there.")
    };
    let mut shortfalls = Vec::from_iter(features.is_nested.then(nested));
    let limits = Limits::of(plan.policy, plan.is_timed);
    let mut grants = Layout::of_grants(plan.policy, features);
    loop {
        debug!(?features, "trying to start the sandbox");
        match attempt(&plan, grants.clone(), &limits, &mut stdio)? {
            Ending::Ran {
                status,
                not_started,
                blocks,
                overflow,
                journalled,
                limit,
            } => {
                let (enforcement, mut not_held) =
                    (features.enforcement(), gaps::not_held(features));
                not_held.extend(overflow.into_iter().chain(limits.gap()));
                let is_widened = plan.policy.context.is_client_with_hook();
                not_held
                    .extend((is_widened && features.has_namespaces).then_some(gaps::CLIENT_NAMES));
                debug!(
                    status,
                    blocks = blocks.len(),
                    enforcement = enforcement.name(),
                    "the command has ended"
                );
                return Ok(Outcome {
                    status,
                    not_started,
                    enforcement,
                    blocks,
                    not_held,
                    shortfalls,
                    limit: limit.or(limits.hit(status)),
                    journalled: (features.has_gate && plan.journal.is_some()).then_some(journalled),
                });
            }
            Ending::Unavailable(missing, error) => {
                match missing {
                    Feature::Namespaces
                        if features.has_namespaces && session_of(&plan).is_none() =>
                    {
                        features.has_namespaces = false;
                        grants.features = features;
                    }
                    Feature::Gate if features.has_gate && plan.outer_ring.is_none() => {
                        features.has_gate = false;
                        grants = Layout::of_grants(plan.policy, features);
                    }
                    _ => return Err(error),
                }
                debug!(?missing, cause = error.cause, "falling back");
                shortfalls.push(error);
            }
        }
    }
}

/// The session whose `/tmp` the command has.
fn session_of<'a>(plan: &Plan<'a>) -> Option<&'a Session> {
    plan.attachment
        .map(|attachment| attachment.session)
        .or(plan.outer_ring.as_ref().map(|ring| ring.session))
}

/// The layout, what it needs in the host's folders, and where the signing socket goes.
fn prepare(
    plan: &Plan<'_>,
    grants: Layout,
    signs: bool,
) -> Result<(Layout, TempDirs, PathBuf), SandboxError> {
    let features = grants.features;
    let (mut layout, mut temp_dirs, socket) = if features.has_namespaces {
        (
            grants.in_namespaces(plan.policy),
            TempDirs::default(),
            SIGNING_SOCKET.into(),
        )
    } else {
        let shared = session_of(plan).and_then(|session| session.description.scratch.clone());
        let (own, for_signing) = (
            shared.is_none().then(crate::scratch::unused_path),
            signs.then(crate::scratch::unused_path),
        );
        let layout = grants.in_place(plan.policy, shared.or(own.clone()).unwrap_or_default());
        let socket = for_signing
            .as_ref()
            .map(|folder| folder.join("agent"))
            .unwrap_or_default();
        let temp_dirs = TempDirs(own.into_iter().chain(for_signing).collect());
        (layout, temp_dirs, socket)
    };
    layout.gates_reads |= plan.watch;
    if let Some(ring) = &plan.outer_ring {
        layout.gates_reads |= plan.policy.context.is_client_with_hook();
        layout.files.extend(ring.files.iter().cloned());
    }
    if let Some(broker) = plan.broker.as_ref().filter(|_| features.has_gate) {
        let folder = if features.has_namespaces {
            BROKER_FOLDER.into()
        } else {
            crate::scratch::unused_path()
        };
        temp_dirs
            .0
            .extend((!features.has_namespaces).then(|| folder.clone()));
        layout.add_broker(broker.hosts.clone(), folder);
    }
    Ok((
        if features.has_gate {
            layout
        } else {
            layout.without_gate(plan.policy)?
        },
        temp_dirs,
        socket,
    ))
}

fn attempt(
    plan: &Plan<'_>,
    grants: Layout,
    limits: &Limits,
    stdio: &mut [Option<OwnedFd>; 3],
) -> Result<Ending, SandboxError> {
    let Plan {
        policy,
        stands_in,
        attachment,
        ..
    } = *plan;
    let features = grants.features;
    let signer = plan.signing.as_ref().and_then(Signer::connect);
    let (layout, temp_dirs, socket) = prepare(plan, grants, signer.is_some())?;
    for zone in &layout.zones {
        debug!(path = ?zone.path, content = ?zone.content, "mount");
    }
    let mut ports = published_ports(policy)?;
    // They are for the servers of a client's commands, which are in the session.
    let has_inner_rings = policy.context.is_client_with_hook();
    ports.retain(|_| !has_inner_rings);
    let session_id = attachment.map(|attachment| &attachment.session.description.id);
    debug!(
        layout.gates_reads,
        ?session_id,
        signs = signer.is_some(),
        ?ports,
        "launching"
    );
    // Without namespaces, a server inside is on the host's loopback already.
    let to_publish = if features.has_namespaces {
        &ports[..]
    } else {
        &[]
    };
    let (published, session) = match attachment.map(|attachment| attachment.session) {
        Some(session) => (
            Vec::new(),
            Some(
                session
                    .publish(to_publish, listen)
                    .and_then(|()| session.enter())?,
            ),
        ),
        None => (
            to_publish
                .iter()
                .map(|&port| Ok((port, listen(port)?)))
                .collect::<Result<_, SandboxError>>()?,
            None,
        ),
    };
    let (channel, other_end) = Channel::pair()?;
    let had_terminal = stands_in
        && tcgetpgrp(rustix::stdio::stdin())
            .is_ok_and(|group| group_of(getpid()) == Ok(group.as_raw_pid()));

    let signal_mask = forwarded_signals().block();
    let own_tmp = (features.has_namespaces && session_of(plan).is_none())
        .then(|| crate::scratch::unused_path().join("tmp"));
    let (tmp_out, tmp_in) = own_tmp.is_some().then(Channel::pair).transpose()?.unzip();
    let has_broker = layout.broker.is_some();
    let (files_out, files_in) = has_broker.then(Channel::pair).transpose()?.unzip();
    let init = Init {
        plan,
        layout: &layout,
        channel: &other_end,
        broker_files: files_in.as_ref(),
        identity: Identity::own(),
        signal_mask,
        session: session.as_ref(),
        signer: signer.as_ref().map(|signer| (signer, socket)),
        temp_dirs: &temp_dirs,
        own_tmp: own_tmp.as_deref().zip(tmp_in.as_ref()),
        limits,
        staged: Default::default(),
        recorder: Default::default(),
    };
    // Only the forked copy takes the streams, so that they are still here for another try.
    let first = || init.run(std::mem::take(stdio));
    let started = if features.has_namespaces {
        start_in_namespaces(
            session.as_ref().map(|session| &session.namespaces[..]),
            first,
        )
    } else {
        let end_pipe = session.as_ref().and_then(SessionHandles::end_pipe);
        Reaper {
            temp_dirs: &temp_dirs,
            channel: other_end.as_fd(),
            end_pipe,
        }
        .start(first)
    };
    drop((other_end, files_in, tmp_in, session));
    let cleaner = match (&own_tmp, started, tmp_out) {
        (Some(path), Ok(init), Some(to_init)) => tmp::provide(path, init, to_init).ok(),
        _ => None,
    };
    if !stands_in || started.is_err() {
        signal_mask.set_mask();
    }
    let first = match started {
        Err(errno) if features.has_namespaces => {
            return Ok(Ending::Unavailable(
                Feature::Namespaces,
                diagnosis::no_namespaces(errno),
            ));
        }
        started => started.or_cannot("start the sandbox")?,
    };
    if let Some((broker, channel)) = plan.broker.as_ref().zip(files_out) {
        super::broker::provide_files(broker, &channel);
    }
    let signals = SignalQueue::of(&if stands_in {
        forwarded_signals()
    } else {
        Signals::of([])
    })
    .or_cannot("watch for signals")?;
    let cancel = plan.cancel.as_ref().map(AsFd::as_fd);
    let mut monitor = Monitor::new(
        &channel,
        plan,
        &ports,
        Watch::new(limits, first, !features.has_namespaces),
    );
    let ending = monitor.follow(&signals, published, attachment, cancel);
    let is_cancelled = matches!(ending, Ok(None));
    let ending = match ending.transpose() {
        Some(ending) => ending,
        None => {
            debug!("cancelling");
            // The command may have stopped init, so init is killed and not asked. Without
            // namespaces `first` is the reaper, which does that when the channel is shut down.
            if features.has_namespaces {
                let _ = kill_process(first, Signal::KILL);
            }
            let _ = rustix::net::shutdown(&channel, rustix::net::Shutdown::Write);
            Ok(monitor.finish_cancelled())
        }
    };

    if had_terminal {
        reclaim_terminal();
    }
    let has_run = matches!(ending, Ok(Ending::Ran { .. }));
    if stands_in {
        // What is still pending was meant for the command.
        while has_run && signals.take().is_some() {}
        signal_mask.set_mask();
    }
    let must_wait = is_cancelled || (cancel.is_some() && attachment.is_none());
    if must_wait || !(stands_in && has_run) {
        drop(channel);
        for child in [first].into_iter().chain(cleaner) {
            let _ = rustix::io::retry_on_intr(|| waitpid(Some(child), WaitOptions::empty()));
        }
    }
    if let Some(path) = &own_tmp {
        tmp::remove(path);
    }
    if is_cancelled && let Some(attachment) = attachment {
        attachment.session.wait_for_orphans();
    }
    ending
}

fn published_ports(policy: &Policy) -> Result<Vec<u16>, SandboxError> {
    let ports: BTreeSet<u16> = policy
        .network
        .published
        .iter()
        .map(|port| port.value)
        .collect();
    if let Some(port) = ports
        .iter()
        .find(|port| policy.network.judge("localhost", **port).is_granted())
    {
        let cause =
            format!("port {port} is both published and allowed as the host's localhost:{port}");
        return Err(SandboxError::new(cause).with_fix("Remove one of the two."));
    }
    Ok(ports.into_iter().collect())
}

/// Listens on the host's loopback.
fn listen(port: u16) -> Result<TcpListener, SandboxError> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
        .and_then(|listener| listener.set_nonblocking(true).map(|()| listener));
    let fix = "End what listens there on the host or in another session, or take the port out of network.publish.";
    listener
        .or_cannot(format_args!("publish port {port}"))
        .map_err(|error| error.with_fix(fix))
}

/// A shell inside cannot give the terminal back, since the launcher's process group has no id in
/// its namespace.
fn reclaim_terminal() {
    let terminal = rustix::stdio::stdin();
    if tcgetpgrp(terminal)
        .is_ok_and(|group| test_kill_process_group(group) == Err(rustix::io::Errno::SRCH))
    {
        let _ = tcsetpgrp(terminal, getpgrp());
    }
}
