//! The launcher while the command runs.

use std::cell::OnceCell;
use std::collections::HashSet;
use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use pinfold_policy::{Access, Policy, resolve};
use rustix::process::setpgid;

use super::supervisor::JOB_CONTROL;
use crate::linux::broker::LazyBroker;
use crate::linux::channel::{Channel, Event, Feature, Message, Signalled};
use crate::linux::limits::Watch;
use crate::linux::sys::{self, SignalQueue, fork, procfs, stop_once};
use crate::net::dial::{Dialer, label};
use crate::net::listeners::listeners;
use crate::net::relay::in_background;
use crate::notices::{Notice, Notices};
use crate::outcome::{Attempt, Block, CANCELLED, Context, Gap, Journalled, Limit, SandboxError};
use crate::unix::blocks::SeenBlocks;
use crate::{Plan, SessionAttachment};

const MAX_BATCH: usize = 256;

/// How a try at running the command has ended.
pub(super) enum Ending {
    Ran {
        status: u8,
        not_started: Option<String>,
        blocks: Vec<Block>,
        overflow: Option<Gap>,
        journalled: Journalled,
        limit: Option<Limit>,
    },
    Unavailable(Feature, SandboxError),
}

/// Serves init's requests that need the host's own network and files.
pub(super) struct Monitor<'a> {
    channel: &'a Channel,
    policy: &'a Policy,
    ports: &'a [u16],
    dialer: OnceCell<Arc<Dialer>>,
    broker: Option<LazyBroker<'a>>,
    notices: Option<&'a Notices>,
    watch: Watch<'a>,
    limit: Option<Limit>,
    reached: HashSet<String>,
    on_host: &'a dyn Fn(String),

    seen: SeenBlocks,
    blocks: Vec<Block>,
    on_blocks: &'a dyn Fn(&[Block]),
    /// How many of the blocks `on_blocks` has had.
    reported: usize,
    journalled: Journalled,
}

impl<'a> Monitor<'a> {
    pub(super) fn new(
        channel: &'a Channel,
        plan: &'a Plan<'a>,
        ports: &'a [u16],
        watch: Watch<'a>,
    ) -> Self {
        Self {
            channel,
            policy: plan.policy,
            ports,
            dialer: OnceCell::new(),
            broker: plan.broker.as_ref().map(LazyBroker::new),
            notices: plan.outer_ring.as_ref().map(|ring| &*ring.notices),
            watch,
            limit: None,
            reached: HashSet::new(),
            on_host: plan.on_host,
            seen: SeenBlocks::default(),
            blocks: Vec::new(),
            on_blocks: plan.on_blocks,
            reported: 0,
            journalled: Journalled::default(),
        }
    }

    /// Serves init until the command ends. Returns `None` as soon as `cancel` is ready, or a limit
    /// is passed.
    pub(super) fn follow(
        &mut self,
        signals: &SignalQueue,
        mut published: Vec<(u16, TcpListener)>,
        attachment: Option<SessionAttachment<'_>>,
        cancel: Option<BorrowedFd<'_>>,
    ) -> Result<Option<Ending>, SandboxError> {
        let (mut stops, channel) = (0, self.channel);
        let failure = loop {
            self.list_refused_requests();
            // A burst is reported in batches, since each report is a write to the ledger.
            let unreported = self.blocks.len() - self.reported;
            if unreported >= MAX_BATCH
                || (unreported > 0 && !crate::unix::is_ready(channel.as_fd(), Duration::ZERO))
            {
                self.report();
            }
            let listeners = published.iter().map(|(_, listener)| listener.as_fd());
            let watched: Vec<_> = listeners
                .chain([signals.as_fd()])
                .chain(cancel)
                .chain(self.broker_descriptor())
                .collect();
            let ready = channel.wait_at_most(&watched, Some(self.watch.pause()));
            if let Some(limit) = self.watch.passed() {
                self.limit = Some(limit);
                return Ok(None);
            }
            // Checked by itself, so that a flood of events cannot put it off.
            if cancel.is_some_and(|cancel| crate::unix::is_ready(cancel, Duration::ZERO)) {
                return Ok(None);
            }
            if let Some(ready) = ready {
                match published.get(ready) {
                    Some((port, listener)) => {
                        if let Ok((connection, _)) = listener.accept() {
                            channel.send_with(&Message::Inbound(*port), Some(connection.as_fd()));
                        }
                    }
                    None => forward(&signals.take_all(), channel, stops),
                }
                self.publish_for_login(&mut published);
                continue;
            }
            match channel.receive_with() {
                Some((Event::Stopped(signal), _)) => {
                    stops += 1;
                    stop_too(signal, signals, channel, stops);
                }
                Some((
                    Event::Ended {
                        status,
                        not_started,
                        lingers,
                    },
                    _,
                )) => {
                    self.list_refused_requests();
                    if lingers && let Some(attachment) = attachment {
                        self.journalled.has_jobs = true;
                        self.fork_background_monitor(attachment)?;
                    }
                    return Ok(Some(self.ending(status, not_started)));
                }
                Some((Event::Failed(error), _)) => break error,
                Some((Event::Unavailable(missing, error), _)) => {
                    return Ok(Some(Ending::Unavailable(missing, error)));
                }
                Some((event, attached)) => self.serve_and_list(event, attached),
                None if attachment.is_some() => {
                    break SandboxError::new(
                        "the session was ended or the command's gate was killed, and the command with it",
                    );
                }
                None => {
                    break SandboxError::new(
                        "the sandbox's first process was killed, and the command with it",
                    );
                }
            }
        };
        // A failed run has no outcome to list its blocks in. A command that kills its own gate must
        // not hide them that way.
        self.report();
        Err(failure)
    }

    /// Without namespaces the client itself has the port, and binding it fails.
    fn publish_for_login(&self, published: &mut Vec<(u16, TcpListener)>) {
        let Some(known) = self.notices.map(Notices::read) else {
            return;
        };
        published.retain(|(port, _)| {
            known
                .widenings()
                .any(|notice| *notice == Notice::Port(*port))
        });
        for notice in known.widenings() {
            if let Notice::Port(port) = *notice
                && published.iter().all(|(taken, _)| *taken != port)
                && let Ok(listener) = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
                && listener.set_nonblocking(true).is_ok()
            {
                published.push((port, listener));
            }
        }
    }

    fn broker_descriptor(&self) -> Option<BorrowedFd<'_>> {
        self.broker.as_ref()?.descriptor()
    }

    /// The new blocks among those that the broker has sent. A flood is taken in parts.
    fn refused_requests(&mut self) -> Vec<Block> {
        let waiting = std::iter::from_fn(|| self.broker.as_mut()?.next_block()).take(MAX_BATCH);
        waiting.filter_map(|block| self.seen.admit(block)).collect()
    }

    fn list_refused_requests(&mut self) {
        let blocks = self.refused_requests();
        self.blocks.extend(blocks);
    }

    fn report(&mut self) {
        (self.on_blocks)(&self.blocks[self.reported..]);
        self.reported = self.blocks.len();
    }

    /// Collects the blocks that a killed init had already sent.
    pub(super) fn finish_cancelled(&mut self) -> Ending {
        while let Some((event, attached)) = self.channel.receive_with() {
            if !matches!(event, Event::Dial { .. }) {
                self.serve_and_list(event, attached);
            }
        }
        self.ending(CANCELLED, None)
    }

    fn ending(&mut self, status: u8, not_started: Option<String>) -> Ending {
        Ending::Ran {
            status,
            not_started,
            blocks: std::mem::take(&mut self.blocks),
            overflow: self.seen.overflow(),
            journalled: self.journalled.clone(),
            limit: self.limit,
        }
    }

    fn serve_and_list(&mut self, event: Event, attached: Option<OwnedFd>) {
        let block = self.serve(event, attached);
        self.blocks.extend(block);
    }

    /// Forks a monitor that goes on serving the background jobs. They end if it is killed.
    fn fork_background_monitor(
        &mut self,
        attachment: SessionAttachment<'_>,
    ) -> Result<(), SandboxError> {
        let child = fork(|| {
            #[expect(unsafe_code, reason = "it closes the parent's descriptors")]
            // SAFETY: this forked child never returns. It uses only the channels, and
            // `on_late_block` opens what it needs.
            let detached = unsafe {
                sys::detach(
                    &[&[self.channel.as_fd()], self.broker_descriptor().as_slice()].concat(),
                )
            };
            if detached.is_ok() && std::env::set_current_dir("/").is_ok() {
                procfs::rename(c"sandbox-monitor");
                (self.watch.deadline, self.notices) = (None, None);
                while self.watch.passed().is_none() {
                    let is_from_init = self
                        .channel
                        .wait_at_most(
                            self.broker_descriptor().as_slice(),
                            Some(self.watch.pause()),
                        )
                        .is_none();
                    self.refused_requests()
                        .into_iter()
                        .for_each(attachment.on_late_block);
                    if !is_from_init {
                        continue;
                    }
                    let Some((event, attached)) = self.channel.receive_with() else {
                        break;
                    };
                    if let Some(block) = self.serve(event, attached) {
                        (attachment.on_late_block)(block);
                    }
                }
                if let Some(step) = self.journalled.step {
                    (attachment.on_jobs_end)(step);
                }
            }
        });
        child
            .and_then(|copy| setpgid(Some(copy), Some(copy)))
            .or_cannot("keep the background jobs going")
    }

    /// Handles one event. Returns the block that it reports, unless that was seen before.
    fn serve(&mut self, event: Event, attached: Option<OwnedFd>) -> Option<Block> {
        if let Event::Dial { host, port } = &event
            && self.reached.insert(label(host, *port))
        {
            (self.on_host)(label(host, *port));
        }
        let block = match event {
            Event::Dial { host, port }
                if let Some(broker) = &mut self.broker
                    && broker
                        .plan
                        .hosts
                        .iter()
                        .any(|each| each.allows(&host, port)) =>
            {
                let connected = broker.connect(&host, port);
                Channel::from(attached?).send_with(
                    &connected.as_ref().err(),
                    connected.as_ref().ok().map(AsFd::as_fd),
                );
                None
            }
            Event::Dial { host, port } => {
                let new = || Arc::new(Dialer::new(&self.policy.network, &self.policy.context));
                let (dialer, reply) = (
                    Arc::clone(self.dialer.get_or_init(new)),
                    Channel::from(attached?),
                );
                // Only an address that was plainly private when it was judged may be private.
                let is_private = host == "localhost" || host.parse::<std::net::IpAddr>().is_ok();
                let is_named = is_private
                    && self
                        .notices
                        .is_some_and(|notices| notices.opens_host(&host, port));
                let task = in_background(move || {
                    let dialed = dialer.dial(&host, port, is_named);
                    reply.send_with(
                        &dialed.as_ref().err(),
                        dialed.as_ref().ok().map(AsFd::as_fd),
                    );
                });
                if let Ok(task) = task {
                    sys::join_before_fork(task);
                }
                None
            }
            Event::Unanswered {
                target,
                port,
                is_by_git,
            } => {
                let is_block = !self.ports.contains(&port)
                    && !self.seen.contains(Attempt::Connect, target.as_ref())
                    && listeners().iter().any(|(taken, _)| *taken == port);
                is_block.then(|| Block {
                    is_by_git,
                    ..Block::new(Attempt::Connect, target, None)
                })
            }
            Event::Journalled(journalled) => {
                self.journalled = journalled;
                None
            }
            Event::TooManyProcesses => {
                self.limit = Some(Limit::Processes);
                None
            }
            Event::Blocked(block) => as_on_the_host(block, self.policy),
            _ => None,
        };
        self.seen.admit(block?)
    }
}

fn forward(signals: &[(i32, bool)], channel: &Channel, stops: u32) {
    for &(signal, by_kernel) in signals {
        channel.send(&Message::Signalled(Signalled {
            signal,
            by_kernel,
            stops,
        }));
    }
}

/// Stops the launcher as the command was stopped, so that the user's shell gets the terminal back.
fn stop_too(signal: i32, signals: &SignalQueue, channel: &Channel, stops: u32) {
    let before = signals.take_all();
    forward(&before, channel, stops);
    // A stop signal discards a pending `SIGCONT`. So this one came after the stop, and the job is
    // running again.
    if before.iter().any(|(pending, _)| *pending == libc::SIGCONT) {
        return;
    }
    stop_once(signal);
    let mut after = signals.take_all();
    // A new stop signal has discarded the `SIGCONT` that woke the launcher, and the command still
    // needs it.
    if after
        .iter()
        .any(|(pending, _)| JOB_CONTROL.contains(pending))
    {
        after.insert(0, (libc::SIGCONT, false));
    }
    forward(&after, channel, stops);
}

/// Checks a block against the host's tree, which the gate cannot see. Drops a read of a path that
/// the host does not have either, and names a link by its target.
fn as_on_the_host(mut block: Block, policy: &Policy) -> Option<Block> {
    let path = Path::new(&block.target);
    if !path.is_absolute() || (block.attempt == Attempt::Write && path.is_symlink()) {
        return Some(block);
    }
    let real = resolve(Path::new("/"), path).map_or_else(|_| path.to_owned(), |found| found.real);
    if block.attempt != Attempt::Write && !real.exists() {
        return None;
    }
    let access = if block.attempt == Attempt::Write {
        Access::Write
    } else {
        Access::Read
    };
    if block.cause.is_some() || !policy.files.judge_real(access, &real, None).is_granted() {
        block.target = real.into();
    }
    Some(block)
}
