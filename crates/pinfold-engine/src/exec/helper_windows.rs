//! Windows has no sandbox and does not fork, so a job needs no helper process there.

use std::process::{Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{io, thread};

use pinfold_sandbox::Stream;

use super::error::Failure;
use super::job::Job;
use super::launch::Report;

/// The caller's handle on a job.
#[derive(Debug)]
pub(super) struct Helper(mpsc::Sender<()>);

impl Helper {
    /// Starts the job. Its report is sent to `done`.
    pub(super) fn start(
        job: &Job,
        stdio: [Option<Stream>; 3],
        done: mpsc::Sender<Result<Report, Failure>>,
    ) -> io::Result<Self> {
        let Job::Host(command) = job else {
            return Err(io::Error::other("Windows has no sandbox"));
        };
        let [stdin, stdout, stderr] =
            stdio.map(|stream| stream.map_or_else(Stdio::inherit, Stdio::from));
        let started = command
            .to_std()
            .stdin(stdin)
            .stdout(stdout)
            .stderr(stderr)
            .spawn();
        let (stop, stopped) = mpsc::channel();
        match started {
            Ok(child) => drop(thread::spawn(move || {
                drop(done.send(wait(child, &stopped).map_err(Failure::from)))
            })),
            Err(error) => drop(done.send(Ok(command.not_started(&error)))),
        }
        Ok(Self(stop))
    }

    /// Has the command killed, with all that it has started.
    pub(super) fn stop(&self) {
        let _ = self.0.send(());
    }
}

fn wait(mut child: std::process::Child, stopped: &mpsc::Receiver<()>) -> io::Result<Report> {
    while stopped.recv_timeout(Duration::from_millis(20)) == Err(RecvTimeoutError::Timeout) {
        if let Some(status) = child.try_wait()? {
            return Ok(Report {
                status: pinfold_sandbox::status_of(status),
                ..Report::default()
            });
        }
    }
    Command::new("taskkill")
        .args(["/T", "/F", "/PID", &child.id().to_string()])
        .output()?;
    child.wait().map(|_| Report {
        status: 137,
        ..Report::default()
    })
}
