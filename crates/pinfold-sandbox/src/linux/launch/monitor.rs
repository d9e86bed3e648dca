//! The launcher while the command runs.

use std::cell::OnceCell;
use std::net::TcpListener;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use pinfold_policy::{Access, Policy, resolve};
use rustix::process::setpgid;

use super::supervisor::JOB_CONTROL;
use crate::linux::broker::LazyBroker;
use crate::linux::channel::{Channel, Event, Feature, Message, Signalled};
use crate::linux::sys::{self, SignalQueue, fork, procfs, stop_once};
use crate::net::dial::Dialer;
use crate::net::listeners::listeners;
use crate::net::relay::in_background;
use crate::outcome::{Attempt, Block, CANCELLED, Context, Gap, Journalled, SandboxError};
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

    seen: SeenBlocks,
    blocks: Vec<Block>,
    on_blocks: &'a dyn Fn(&[Block]),
    /// How many of the blocks `on_blocks` has had.
    reported: usize,
    journalled: Journalled,
}

impl<'a> Monitor<'a> {
    pub(super) fn new(channel: &'a Channel, plan: &'a Plan<'a>, ports: &'a [u16]) -> Self {
        Self {
            channel,
            policy: plan.policy,
            ports,
            dialer: OnceCell::new(),
            broker: plan.broker.as_ref().map(LazyBroker::new),
            seen: SeenBlocks::default(),
            blocks: Vec::new(),
            on_blocks: plan.on_blocks,
            reported: 0,
            journalled: Journalled::default(),
        }
    }

    /// Serves init until the command ends. Returns `None` as soon as `cancel` is ready.
    pub(super) fn follow(
        &mut self,
        signals: &SignalQueue,
        published: &[(u16, TcpListener)],
        attachment: Option<SessionAttachment<'_>>,
        cancel: Option<BorrowedFd<'_>>,
    ) -> Result<Option<Ending>, SandboxError> {
        let (mut stops, channel) = (0, self.channel);
        let watched: Vec<_> = published
            .iter()
            .map(|(_, listener)| listener.as_fd())
            .chain([signals.as_fd()])
            .chain(cancel)
            .collect();
        let failure = loop {
            self.list_refused_requests();
            // A burst is reported in batches, since each report is a write to the ledger.
            let unreported = self.blocks.len() - self.reported;
            if unreported >= MAX_BATCH
                || (unreported > 0 && !crate::unix::is_ready(channel.as_fd(), Duration::ZERO))
            {
                self.report();
            }
            let ready =
                channel.wait_with(&[&watched[..], self.broker_descriptor().as_slice()].concat());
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
                loop {
                    let is_from_broker = self
                        .channel
                        .wait_with(self.broker_descriptor().as_slice())
                        .is_some();
                    self.refused_requests()
                        .into_iter()
                        .for_each(attachment.on_late_block);
                    if is_from_broker {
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
                let task = in_background(move || {
                    let dialed = dialer.dial(&host, port);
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
