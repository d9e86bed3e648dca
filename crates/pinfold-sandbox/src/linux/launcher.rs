//! The part that stays outside: starts init, stands in for the command, and collects the outcome.

use std::collections::BTreeSet;
use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::{AsFd, OwnedFd};
use std::path::PathBuf;

use pinfold_policy::Policy;
use rustix::process::{Signal, WaitOptions, getpgrp, getpid, kill_process, test_kill_process_group, waitpid};
use rustix::termios::{tcgetpgrp, tcsetpgrp};

use super::channel::{Channel, Lack};
use super::follower::{Ending, Follower};
use super::init::Init;
use super::processes::Identity;
use super::session::Membership;
use super::signing::{self, Signer};
use super::sys::{SignalQueue, Signals, group_of, start_in_namespaces, tell_outer_gate};
use super::warden::{Belongings, Warden};
use super::{diagnosis, gaps};
use crate::Plan;
use crate::layout::{Layout, Means};
use crate::outcome::{Enforcement, Outcome, SandboxError, Step};
use crate::unix::caches::create_needed_caches;

/// Signals about the launcher itself, or that cannot be caught.
const NOT_FORWARDED: [i32; 8] = [
    libc::SIGKILL,
    libc::SIGSTOP,
    libc::SIGCHLD,
    libc::SIGPIPE,
    libc::SIGSEGV,
    libc::SIGBUS,
    libc::SIGILL,
    libc::SIGFPE,
];

pub(super) fn forwarded_signals() -> Signals {
    Signals::of((1..=libc::SIGRTMAX()).filter(|signal| !NOT_FORWARDED.contains(signal)))
}

impl Means {
    pub(super) fn enforcement(self) -> Enforcement {
        if self.has_namespaces { Enforcement::Namespaces } else { Enforcement::Landlock }
    }
}

/// Runs the command with all that the host turns out to give.
pub(crate) fn run(mut plan: Plan<'_>) -> Result<Outcome, SandboxError> {
    create_needed_caches(plan.policy);
    let mut stdio = std::mem::take(&mut plan.stdio);
    let mut means = match tell_outer_gate(&[]) {
        Ok(()) => Means { has_namespaces: false, has_gate: false, is_nested: true },
        Err(_) => Means {
            has_namespaces: plan.attachment.is_none_or(|attachment| attachment.session.has_namespaces()),
            ..Means::ALL
        },
    };
    let nested =
        || SandboxError::new("this process is inside another Pinfold sandbox").with_fix("Only `run` works there.");
    let mut shortfalls = Vec::from_iter(means.is_nested.then(nested));
    loop {
        match attempt(&plan, means, &mut stdio)? {
            Ending::Ran { status, not_started, blocks, overflow } => {
                let (enforcement, mut not_held) = (means.enforcement(), gaps::not_held(means));
                not_held.extend(overflow);
                return Ok(Outcome { status, not_started, enforcement, blocks, not_held, shortfalls });
            }
            Ending::Lacking(lack, error) => {
                match lack {
                    Lack::Namespaces if means.has_namespaces && plan.attachment.is_none() => {
                        means.has_namespaces = false
                    }
                    Lack::Gate if means.has_gate => means.has_gate = false,
                    _ => return Err(error),
                }
                shortfalls.push(error);
            }
        }
    }
}

/// The layout, what it needs in the host's folders, and where the signing socket goes.
fn arrange(plan: &Plan<'_>, means: Means, signs: bool) -> Result<(Layout, Belongings, PathBuf), SandboxError> {
    let (mut layout, belongings, socket) = if means.has_namespaces {
        (Layout::in_namespaces(plan.policy, means), Belongings::default(), signing::SOCKET.into())
    } else {
        let shared = plan.attachment.and_then(|attachment| attachment.session.description.scratch.clone());
        let (own, for_signing) =
            (shared.is_none().then(crate::scratch::unused_path), signs.then(crate::scratch::unused_path));
        let layout = Layout::in_place(plan.policy, means, shared.or(own.clone()).unwrap_or_default());
        let socket = for_signing.as_ref().map(|folder| folder.join("agent")).unwrap_or_default();
        let belongings = Belongings(own.into_iter().chain(for_signing).collect());
        (layout, belongings, socket)
    };
    layout.gates_reads |= plan.watch;
    Ok((if means.has_gate { layout } else { layout.without_gate(plan.policy)? }, belongings, socket))
}

fn attempt(plan: &Plan<'_>, means: Means, stdio: &mut [Option<OwnedFd>; 3]) -> Result<Ending, SandboxError> {
    let Plan { policy, stands_in, attachment, .. } = *plan;
    let signer = plan.signing.as_ref().and_then(Signer::connect);
    let (layout, belongings, socket) = arrange(plan, means, signer.is_some())?;
    let ports = published_ports(policy)?;
    // Without namespaces, a server inside is on the host's loopback already.
    let to_publish = if means.has_namespaces { &ports[..] } else { &[] };
    let (published, session) = match attachment.map(|attachment| attachment.session) {
        Some(session) => (Vec::new(), Some(session.publish(to_publish, listen).and_then(|()| session.enter())?)),
        None => (to_publish.iter().map(|&port| Ok((port, listen(port)?))).collect::<Result<_, SandboxError>>()?, None),
    };
    let (channel, other_end) = Channel::pair()?;
    let had_terminal =
        stands_in && tcgetpgrp(rustix::stdio::stdin()).is_ok_and(|group| group_of(getpid()) == Ok(group.as_raw_pid()));

    let signal_mask = forwarded_signals().block();
    let init = Init {
        plan,
        layout: &layout,
        channel: &other_end,
        identity: Identity::own(),
        signal_mask,
        session: session.as_ref(),
        signer: signer.as_ref().map(|signer| (signer, socket)),
        belongings: &belongings,
    };
    // Only the forked copy takes the streams, so that they are still here for another try.
    let first = || init.run(std::mem::take(stdio));
    let started = match means.has_namespaces {
        true => start_in_namespaces(session.as_ref().map(|session| &session.namespaces[..]), first),
        false => {
            let lifeline = session.as_ref().and_then(Membership::lifeline);
            Warden { belongings: &belongings, line: other_end.as_fd(), lifeline }.start(first)
        }
    };
    drop((other_end, session));
    if !stands_in || started.is_err() {
        signal_mask.set_mask();
    }
    let first = match started {
        Err(errno) if means.has_namespaces => {
            return Ok(Ending::Lacking(Lack::Namespaces, diagnosis::no_namespaces(errno)));
        }
        started => started.step("start the sandbox")?,
    };
    let signals =
        SignalQueue::of(&if stands_in { forwarded_signals() } else { Signals::of([]) }).step("watch for signals")?;
    let cancel = plan.cancel.as_ref().map(AsFd::as_fd);
    let mut follower = Follower::new(&channel, policy, &ports);
    let ending = follower.follow(&signals, &published, attachment, cancel);
    let is_cancelled = matches!(ending, Ok(None));
    let ending = match ending.transpose() {
        Some(ending) => ending,
        None => {
            // The command may have stopped init, so init is killed and not asked. Without namespaces `first` is the
            // reaper, which does that when the channel is shut down.
            if means.has_namespaces {
                let _ = kill_process(first, Signal::KILL);
            }
            let _ = rustix::net::shutdown(&channel, rustix::net::Shutdown::Write);
            Ok(follower.finish_cancelled())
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
        let _ = rustix::io::retry_on_intr(|| waitpid(Some(first), WaitOptions::empty()));
    }
    if is_cancelled && let Some(attachment) = attachment {
        attachment.session.wait_for_orphans();
    }
    ending
}

fn published_ports(policy: &Policy) -> Result<Vec<u16>, SandboxError> {
    let ports: BTreeSet<u16> = policy.network.published.iter().map(|port| port.value).collect();
    if let Some(port) = ports.iter().find(|port| policy.network.judge("localhost", **port).is_granted()) {
        let cause = format!("port {port} is both published and allowed as the host's localhost:{port}");
        return Err(SandboxError::new(cause).with_fix("Remove one of the two."));
    }
    Ok(ports.into_iter().collect())
}

/// Listens on the host's loopback.
fn listen(port: u16) -> Result<TcpListener, SandboxError> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
        .and_then(|listener| listener.set_nonblocking(true).map(|()| listener));
    let fix = "End what listens there on the host or in another session, or take the port out of network.publish.";
    listener.step(format_args!("publish port {port}")).map_err(|error| error.with_fix(fix))
}

/// A shell inside cannot give the terminal back to a group that it has no number for.
fn reclaim_terminal() {
    let terminal = rustix::stdio::stdin();
    if tcgetpgrp(terminal).is_ok_and(|group| test_kill_process_group(group) == Err(rustix::io::Errno::SRCH)) {
        let _ = tcsetpgrp(terminal, getpgrp());
    }
}
