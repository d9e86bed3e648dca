//! Init's work while the command runs: it reaps, delivers signals, and serves name look-ups,
//! published ports and signing.

use std::net::UdpSocket;
use std::os::fd::AsFd;
use std::os::unix::net::UnixListener;
use std::sync::Arc;

use rustix::io::Errno;
use rustix::process::{Pid, WaitId, WaitIdOptions, WaitOptions, getpid, wait, waitid};

use crate::linux::channel::{Channel, Event, Message, Signalled};
use crate::linux::gate::restarts::Tracer;
use crate::linux::gate::{StagedFiles, StepRecorder};
use crate::linux::limits::Limits;
use crate::linux::reaper::TempDirs;
use crate::linux::sys::{self, SignalQueue, Signals, procfs};
use crate::net::relay;
use crate::net::resolver::Resolver;
use crate::outcome::{Context, SandboxError};
use crate::unix::signing::Signer;

/// What a terminal sends to a whole process group.
const FROM_TERMINAL: [i32; 6] = [
    libc::SIGINT,
    libc::SIGQUIT,
    libc::SIGWINCH,
    libc::SIGTSTP,
    libc::SIGTTIN,
    libc::SIGTTOU,
];
pub(super) const JOB_CONTROL: [i32; 3] = [libc::SIGTSTP, libc::SIGTTIN, libc::SIGTTOU];

pub(super) struct Supervisor<'a> {
    pub(super) channel: &'a Channel,
    pub(super) tracer: Tracer,
    /// `None` in a session, whose daemon answers.
    pub(super) name_server: Option<(&'a Resolver, UdpSocket)>,
    pub(super) signing: Option<(&'a Arc<Signer>, UnixListener)>,
    pub(super) temp_dirs: &'a TempDirs,
    pub(super) staged: &'a StagedFiles,
    pub(super) recorder: Option<&'a StepRecorder>,
    pub(super) limits: &'a Limits,
    pub(super) reports_stops: bool,
    pub(super) is_in_session: bool,
    pub(super) has_namespaces: bool,
}

impl Supervisor<'_> {
    /// Reports the command's end, and returns when nothing that it started is left.
    pub(super) fn supervise(&self, command: Pid) -> Result<(), SandboxError> {
        let children =
            SignalQueue::of(&Signals::of([libc::SIGCHLD])).or_cannot("watch the command")?;
        let status = self.follow(command, &children)?;
        // A command can fail at its limit between two measurements.
        if self.limits.states_processes && self.limits.has_too_many_beneath(getpid()) {
            self.channel.send(&Event::TooManyProcesses);
        }
        if getpid().is_init() {
            let _ = sys::send_signal(-1, libc::SIGKILL);
            while !matches!(wait(WaitOptions::empty()), Err(Errno::CHILD)) {}
        } else if !self.is_in_session {
            procfs::end_children();
        }
        let ended = |lingers| {
            self.staged.report_rest(self.channel);
            self.channel.send(&Event::Ended {
                status,
                not_started: None,
                lingers,
            })
        };
        if !self.has_children() {
            relay::drain();
            self.temp_dirs.remove();
            ended(false);
            return Ok(());
        }
        // A signal to the finished command's process group must not take the gate from jobs that
        // have left that group.
        let _ = rustix::process::setsid();
        if let Some(recorder) = self.recorder {
            recorder.record(pinfold_journal::Recorder::forget_paths);
        }
        ended(true);
        while self.has_children() {
            self.next_signal(&children)?;
        }
        relay::drain();
        Ok(())
    }

    /// Serves one thing that is waiting, and returns it if it is a signal for the command.
    fn next_signal(&self, children: &SignalQueue) -> Result<Option<Signalled>, SandboxError> {
        let or_children = |socket: Option<_>| socket.unwrap_or(children.as_fd());
        let name_server = or_children(self.name_server.as_ref().map(|(_, socket)| socket.as_fd()));
        let signers = or_children(self.signing.as_ref().map(|(_, socket)| socket.as_fd()));
        match (
            self.channel.wait_at_most(
                &[children.as_fd(), name_server, signers],
                self.recorder.and_then(StepRecorder::end_idle_step),
            ),
            &self.name_server,
            &self.signing,
        ) {
            (Some(1), Some((names, socket)), _) => names.serve(socket),
            (Some(2), _, Some((signer, socket))) => {
                let (signer, channel) = (Arc::clone(signer), self.channel.clone());
                if let Ok((client, _)) = socket.accept() {
                    let _ = relay::in_background(move || {
                        _ = signer.serve(&client, |block| channel.send(&Event::Blocked(block)))
                    });
                }
            }
            (Some(_), ..) => _ = children.take(),
            (None, ..) => match self.channel.receive_with() {
                Some((Message::Signalled(signalled), _)) => return Ok(Some(signalled)),
                Some((Message::Inbound(port), connection)) => {
                    if let Some(connection) = connection {
                        relay::admit(connection.into(), port);
                    }
                }
                None => {
                    procfs::end_children();
                    return Err(SandboxError::new("the launcher is gone"));
                }
            },
        }
        Ok(None)
    }

    /// Returns the command's exit status.
    fn follow(&self, command: Pid, children: &SignalQueue) -> Result<u8, SandboxError> {
        let (mut stops, mut is_stopped, mut continue_after) = (0, false, None);
        loop {
            while let Ok(Some((process, state))) = self.tracer.next_change() {
                let status = state
                    .exit_status()
                    .or(state.terminating_signal().map(|signal| 128 + signal));
                match (status, state.stopping_signal()) {
                    _ if process != command => {}
                    (Some(status), _) => return Ok(status as u8),
                    (_, signal) => {
                        is_stopped = signal.is_some();
                        if let Some(signal) = signal
                            .filter(|signal| self.reports_stops && JOB_CONTROL.contains(signal))
                        {
                            stops += 1;
                            self.channel.send(&Event::Stopped(signal));
                        }
                    }
                }
            }
            // Asked of the command alone: the news of a traced process would be lost to its parent.
            if is_stopped {
                let continued = WaitIdOptions::CONTINUED | WaitIdOptions::NOHANG;
                is_stopped = !matches!(waitid(WaitId::Pid(command), continued), Ok(Some(_)));
            }
            // Decided only now, with every change of the command's state seen: an old "continue"
            // must not undo a new stop.
            if continue_after.take() == Some(stops) && is_stopped {
                let _ = sys::send_signal(command.as_raw_pid(), libc::SIGCONT);
            }
            let Some(Signalled {
                signal,
                by_kernel,
                stops,
            }) = self.next_signal(children)?
            else {
                continue;
            };
            // Init is in the launcher's process group: if it got the signal too, the whole group
            // did. That can be missed, as when stopping and continuing cancel each other, so the
            // terminal's are also told by their sender.
            let group_got_it = sys::take_signal_from_outside(signal, self.has_namespaces)
                || (by_kernel && FROM_TERMINAL.contains(&signal));
            if signal == libc::SIGCONT {
                continue_after = Some(stops);
            } else if !(group_got_it && sys::group_of(command) == sys::group_of(getpid())) {
                let _ = sys::send_signal(command.as_raw_pid(), signal);
            }
        }
    }

    /// Reaps those that have ended, and tells whether any is left.
    fn has_children(&self) -> bool {
        loop {
            match self.tracer.next_change() {
                Ok(Some(_)) => {}
                waited => return waited.is_ok(),
            }
        }
    }
}
