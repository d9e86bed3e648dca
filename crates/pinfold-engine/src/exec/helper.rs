//! The helper process: a fresh copy of this program that does one [`Job`] and exits.
//!
//! Its standard input is a socket to the caller. The command's own input arrives on it, then the
//! job as one line, and the report goes back as one line. When the caller shuts its end, or dies,
//! the command is killed.

use std::io::{self, BufRead, BufReader, IoSlice, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::net::Shutdown;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::thread;

use pinfold_sandbox::Stream;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags,
};

use super::error::Failure;
use super::job::{HostCommand, Job};
use super::launch::Report;
use super::tree;
use crate::session;

pinfold_sandbox::helper_main!(main);

/// The caller's handle on a job.
#[derive(Debug)]
pub(super) struct Helper(Arc<UnixStream>);

impl Helper {
    /// Starts the job. Its report is sent to `done` once the helper has exited.
    pub(super) fn start(
        job: &Job,
        [stdin, stdout, stderr]: [Option<Stream>; 3],
        done: mpsc::Sender<Result<Report, Failure>>,
    ) -> io::Result<Self> {
        let (socket, other_end) = UnixStream::pair()?;
        let mut command = pinfold_sandbox::helper::command()?;
        if stdin.is_some() {
            // Otherwise Ctrl-C at the caller's terminal would end the helper before it has ended
            // the command.
            command.process_group(0);
        }
        let inherited = |stream: Option<Stream>| stream.map_or_else(Stdio::inherit, Stdio::from);
        command
            .stdin(OwnedFd::from(other_end))
            .stdout(inherited(stdout))
            .stderr(inherited(stderr));
        let mut process = command.spawn()?;
        drop(command);
        let sent = send(&socket, job, stdin);
        let socket = Arc::new(socket);
        let (helper, mut line) = (Self(Arc::clone(&socket)), Vec::new());
        thread::Builder::new().spawn(move || {
            let received = BufReader::new(&*socket).read_until(b'\n', &mut line);
            let status = process
                .wait()
                .map_or_else(|error| error.to_string(), |status| status.to_string());
            let report = received
                .ok()
                .and_then(|_| serde_json::from_slice(&line).ok());
            let _ = done.send(report.unwrap_or(Err(Failure::Helper(status))));
        })?;
        sent.inspect_err(|_| helper.stop()).map(|()| helper)
    }

    /// Has the command killed, with all that it has started.
    pub(super) fn stop(&self) {
        let _ = self.0.shutdown(Shutdown::Write);
    }
}

/// Starts a job that nobody waits for. It takes no thread, so this process can still fork.
#[cfg(target_os = "linux")]
pub(super) fn start_detached(job: &Job, stdin: Stream) -> io::Result<()> {
    let (socket, other_end) = UnixStream::pair()?;
    let mut command = pinfold_sandbox::helper::command()?;
    command
        .stdin(OwnedFd::from(other_end))
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .current_dir("/")
        .spawn()?;
    drop(command);
    send(&socket, job, Some(stdin))
}

fn send(mut socket: &UnixStream, job: &Job, stdin: Option<Stream>) -> io::Result<()> {
    let own = io::stdin();
    let input = [stdin.as_ref().map_or(own.as_fd(), AsFd::as_fd)];
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(&input));
    rustix::net::sendmsg(
        socket,
        &[IoSlice::new(b" ")],
        &mut control,
        SendFlags::empty(),
    )?;
    socket.write_all(&[serde_json::to_vec(job)?, vec![b'\n']].concat())
}

/// Takes the socket off standard input, and puts the command's input there.
fn receive() -> io::Result<(UnixStream, Job)> {
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    rustix::net::recvmsg(
        &socket,
        &mut [IoSliceMut::new(&mut [0])],
        &mut control,
        RecvFlags::empty(),
    )?;
    let Some(RecvAncillaryMessage::ScmRights(mut inputs)) = control.drain().next() else {
        return Err(io::ErrorKind::InvalidInput.into());
    };
    rustix::stdio::dup2_stdin(inputs.next().ok_or(io::ErrorKind::InvalidInput)?)?;
    let mut line = Vec::new();
    BufReader::new(&socket).read_until(b'\n', &mut line)?;
    Ok((socket, serde_json::from_slice(&line)?))
}

fn main() -> u8 {
    #[cfg(target_os = "linux")]
    if std::env::var_os(pinfold_broker::SHIM_VARIABLE).is_some() {
        return pinfold_broker::run_ssh_shim();
    }
    let Ok((mut socket, job)) = receive() else {
        return 125;
    };
    if !matches!(
        job,
        Job::Confined {
            inherits_descriptors: true,
            ..
        }
    ) {
        pinfold_sandbox::helper::close_descriptors_on_exec();
    }
    let is_on_host = matches!(job, Job::Host(_));
    let report = perform(job, &socket);
    let was_killed = matches!(&report, Ok(Report { status: 137, .. }));
    let sent = serde_json::to_string(&report)
        .map_err(io::Error::from)
        .and_then(|line| writeln!(socket, "{line}"));
    if is_on_host && was_killed {
        tree::end_own_group();
    }
    if sent.is_ok() { 0 } else { 125 }
}

fn perform(job: Job, socket: &UnixStream) -> Result<Report, Failure> {
    match job {
        Job::Confined {
            policy,
            launch,
            scratch,
            ..
        } => {
            let policy = policy.compose()?;
            let session = match &policy.context.session {
                Some(id) if launch.restrictions.is_none() => {
                    session::open_for_command(&policy.context.state_folder(), id)?
                }
                _ => None,
            };
            let report = launch.run(
                &policy,
                session.as_ref(),
                None,
                Some(socket.try_clone()?.into()),
                None,
            );
            if let Some(folder) = scratch {
                let _ = std::fs::remove_dir_all(folder);
            }
            report
        }
        Job::Host(command) => Ok(run_on_host(&command, socket.try_clone()?)?),
        #[cfg(target_os = "linux")]
        Job::Broker(job) => super::broker::serve(job).map(|()| Report::default()),
        Job::OpenSession { state, id } => {
            Ok(session::open(state.as_ref(), &id).map(|_| Report::default())?)
        }
    }
}

fn run_on_host(command: &HostCommand, mut socket: UnixStream) -> io::Result<Report> {
    static IS_STOPPED: AtomicBool = AtomicBool::new(false);
    tree::adopt_orphans();
    let mut child = match command.to_std().spawn() {
        Ok(child) => child,
        Err(error) => return Ok(command.not_started(&error)),
    };
    let stopper = thread::spawn(move || {
        let _ = socket.read(&mut [0]);
        IS_STOPPED.store(true, Ordering::SeqCst);
        tree::end_descendants();
    });
    let status = pinfold_sandbox::status_of(child.wait()?);
    if IS_STOPPED.load(Ordering::SeqCst) {
        let _ = stopper.join();
    }
    Ok(Report {
        status,
        ..Report::default()
    })
}
