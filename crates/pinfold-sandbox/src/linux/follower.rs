//! The launcher while the command runs.

use std::cell::OnceCell;
use std::net::TcpListener;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use pinfold_policy::{Access, Policy, resolve};
use rustix::process::setpgid;

use super::channel::{Channel, Event, Lack, Message, Signalled};
use super::network::dial::Dialer;
use super::network::listeners::listeners;
use super::network::relay::in_background;
use super::processes;
use super::supervisor::JOB_CONTROL;
use super::sys::{SignalQueue, start_copy, stop_once};
use crate::SessionAttachment;
use crate::outcome::{Attempt, Block, CANCELLED, Gap, SandboxError, Step};
use crate::unix::blocks::SeenBlocks;

/// How a try at running the command has ended.
pub(super) enum Ending {
    Ran { status: u8, not_started: Option<String>, blocks: Vec<Block>, overflow: Option<Gap> },
    Lacking(Lack, SandboxError),
}

/// Does for init what takes the host's own network and files.
pub(super) struct Follower<'a> {
    channel: &'a Channel,
    policy: &'a Policy,
    ports: &'a [u16],
    dialer: OnceCell<Arc<Dialer>>,
    dials: Vec<JoinHandle<()>>,
    seen: SeenBlocks,
    blocks: Vec<Block>,
}

impl<'a> Follower<'a> {
    pub(super) fn new(channel: &'a Channel, policy: &'a Policy, ports: &'a [u16]) -> Self {
        Self {
            channel,
            policy,
            ports,
            dialer: OnceCell::new(),
            dials: Vec::new(),
            seen: SeenBlocks::default(),
            blocks: Vec::new(),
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
        let watched: Vec<_> =
            published.iter().map(|(_, listener)| listener.as_fd()).chain([signals.as_fd()]).chain(cancel).collect();
        let failure = loop {
            let ready = channel.wait_with(&watched);
            // Checked by itself, so that a flood of events cannot put it off.
            if cancel.is_some_and(|cancel| crate::unix::is_ready(cancel, Duration::ZERO)) {
                return Ok(None);
            }
            if let Some(ready) = ready {
                match published.get(ready) {
                    Some((port, listener)) => listener
                        .accept()
                        .into_iter()
                        .for_each(|(visitor, _)| channel.send_with(&Message::Visitor(*port), Some(visitor.as_fd()))),
                    None => forward(&signals.take_all(), channel, stops),
                }
                continue;
            }
            match channel.receive_with() {
                Some((Event::Stopped(signal), _)) => {
                    stops += 1;
                    stop_too(signal, signals, channel, stops);
                }
                Some((Event::Ended { status, not_started, lingers }, _)) => {
                    attachment.filter(|_| lingers).map_or(Ok(()), |attachment| self.leave_attendant(attachment))?;
                    return Ok(Some(self.ending(status, not_started)));
                }
                Some((Event::Failed(error), _)) => break error,
                Some((Event::Lacking(lack, error), _)) => return Ok(Some(Ending::Lacking(lack, error))),
                Some((event, along)) => self.serve_and_list(event, along),
                None if attachment.is_some() => {
                    break SandboxError::new(
                        "the session was ended or the command's gate was killed, and the command with it",
                    );
                }
                None => break SandboxError::new("the sandbox's first process was killed, and the command with it"),
            }
        };
        // There is no outcome to carry them. In a session a command can kill its own gate, which must not hide them.
        if let Some(attachment) = attachment {
            self.blocks.drain(..).for_each(attachment.on_late_block);
        }
        Err(failure)
    }

    /// Collects the blocks that a killed init had already sent.
    pub(super) fn finish_cancelled(&mut self) -> Ending {
        while let Some((event, along)) = self.channel.receive_with() {
            if !matches!(event, Event::Dial { .. }) {
                self.serve_and_list(event, along);
            }
        }
        self.ending(CANCELLED, None)
    }

    fn ending(&mut self, status: u8, not_started: Option<String>) -> Ending {
        Ending::Ran { status, not_started, blocks: std::mem::take(&mut self.blocks), overflow: self.seen.overflow() }
    }

    fn serve_and_list(&mut self, event: Event, along: Option<OwnedFd>) {
        let block = self.serve(event, along);
        self.blocks.extend(block);
    }

    /// Leaves a copy of this process to serve the background jobs. They end if it is killed.
    fn leave_attendant(&mut self, attachment: SessionAttachment<'_>) -> Result<(), SandboxError> {
        // A copy has none of the threads.
        self.dials.drain(..).for_each(|dial| _ = dial.join());
        let attendant = start_copy(|| {
            if processes::detach(&[self.channel.as_fd()]).is_ok() && std::env::set_current_dir("/").is_ok() {
                processes::rename(c"sandbox-relay");
                while let Some((event, along)) = self.channel.receive_with() {
                    self.serve(event, along).into_iter().for_each(attachment.on_late_block);
                }
            }
        });
        attendant.and_then(|copy| setpgid(Some(copy), Some(copy))).step("keep the background jobs going")
    }

    /// Returns the block that the event tells of, if it is a new one.
    fn serve(&mut self, event: Event, along: Option<OwnedFd>) -> Option<Block> {
        let block = match event {
            Event::Dial { host, port } => {
                let new = || Arc::new(Dialer::new(&self.policy.network, &self.policy.context));
                let (dialer, line) = (Arc::clone(self.dialer.get_or_init(new)), Channel::from(along?));
                self.dials.retain(|dial| !dial.is_finished());
                self.dials.extend(in_background(move || {
                    let dialed = dialer.dial(&host, port);
                    line.send_with(&dialed.as_ref().err(), dialed.as_ref().ok().map(AsFd::as_fd));
                }));
                None
            }
            Event::Unanswered { target, port } => {
                let is_block = !self.ports.contains(&port)
                    && !self.seen.contains(Attempt::Connect, target.as_ref())
                    && listeners().iter().any(|(taken, _)| *taken == port);
                is_block.then(|| Block { attempt: Attempt::Connect, target: target.into(), cause: None })
            }
            Event::Blocked(block) => as_on_the_host(block, self.policy),
            _ => None,
        };
        self.seen.admit(block?)
    }
}

fn forward(signals: &[(i32, bool)], channel: &Channel, stops: u32) {
    for &(signal, by_kernel) in signals {
        channel.send(&Message::Signalled(Signalled { signal, by_kernel, stops }));
    }
}

/// Stops the launcher as the command was stopped, so that the person's shell gets the terminal back.
fn stop_too(signal: i32, signals: &SignalQueue, channel: &Channel, stops: u32) {
    let before = signals.take_all();
    forward(&before, channel, stops);
    // A stop signal discards a pending "continue". So one that is here came later, and the job runs again.
    if before.iter().any(|(pending, _)| *pending == libc::SIGCONT) {
        return;
    }
    stop_once(signal);
    let mut after = signals.take_all();
    // This one has discarded the "continue" that woke the launcher, which the command still needs.
    if after.iter().any(|(pending, _)| JOB_CONTROL.contains(pending)) {
        after.insert(0, (libc::SIGCONT, false));
    }
    forward(&after, channel, stops);
}

/// The gate cannot see what is out of its view. A look for something that the host does not have either is no block,
/// and a link of the host's is named by its target.
fn as_on_the_host(mut block: Block, policy: &Policy) -> Option<Block> {
    let path = Path::new(&block.target);
    if !path.is_absolute() || (block.attempt == Attempt::Write && path.is_symlink()) {
        return Some(block);
    }
    let real = resolve(Path::new("/"), path).map_or_else(|_| path.to_owned(), |found| found.real);
    if block.attempt != Attempt::Write && !real.exists() {
        return None;
    }
    let access = if block.attempt == Attempt::Write { Access::Write } else { Access::Read };
    if block.cause.is_some() || !policy.files.judge_real(access, &real, None).is_granted() {
        block.target = real.into();
    }
    Some(block)
}
