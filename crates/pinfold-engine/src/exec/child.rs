//! A command that runs beside its caller.

use std::io::{self, PipeReader, PipeWriter, Read};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, OnceLock};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use pinfold_sandbox::Stream;

use super::error::{Failure, RunError};
use super::helper::Helper;
use super::job::{HostCommand, Job};
use crate::outcome::{Outcome, Stop};
use crate::text::Excerpt;

/// How often a caller is asked whether it has cancelled.
const TICK: Duration = Duration::from_millis(20);
/// How long output is waited for after the command's end. Only a background job keeps a pipe open
/// that long.
const LINGER: Duration = Duration::from_millis(200);
/// More than the pipes and the channel can hold when the command ends.
const MAX_LEFT_OVER: usize = 4 << 20;
const KILLED: u8 = 137;

/// What becomes of the streams for which the caller has given no file.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Pipes {
    /// They are this process's own.
    None,
    Separate,
    /// Output and errors share one pipe, and so keep their order.
    Merged,
}

/// A running command. If this is dropped, or this process dies, the command is killed with all that
/// it has started.
#[derive(Debug)]
#[must_use]
pub struct Child {
    /// Its standard input, if that is a pipe. Drop it to end the input.
    pub stdin: Option<PipeWriter>,
    /// Its standard output, if that is a pipe.
    pub stdout: Option<PipeReader>,
    /// Its standard error, if that is a pipe of its own.
    pub stderr: Option<PipeReader>,
    killer: Killer,
    timer: Option<JoinHandle<Result<Outcome, RunError>>>,
}

#[derive(Debug, Clone)]
struct Killer(Arc<(Helper, OnceLock<Stop>)>);

impl Killer {
    fn kill(&self, why: Stop) {
        let (helper, stop) = &*self.0;
        let _ = stop.set(why);
        helper.stop();
    }
}

impl Child {
    pub(crate) fn start(
        job: &Job,
        files: [Option<Stream>; 3],
        pipes: Pipes,
        timeout: Option<Duration>,
    ) -> Result<Self, RunError> {
        Self::try_start(job, files, pipes, timeout).map_err(|error| Failure::from(error).into())
    }

    fn try_start(
        job: &Job,
        mut files: [Option<Stream>; 3],
        pipes: Pipes,
        timeout: Option<Duration>,
    ) -> io::Result<Self> {
        let (mut stdin, mut stdout, mut stderr) = (None, None, None);
        if pipes != Pipes::None && files[0].is_none() {
            let (reader, writer) = io::pipe()?;
            (stdin, files[0]) = (Some(writer), Some(reader.into()));
        }
        if pipes != Pipes::None && files[1].is_none() {
            let (reader, writer) = io::pipe()?;
            (stdout, files[1]) = (Some(reader), Some(writer.into()));
        }
        if pipes == Pipes::Merged {
            files[2] = files[1].as_ref().map(Stream::try_clone).transpose()?;
        } else if pipes == Pipes::Separate && files[2].is_none() {
            let (reader, writer) = io::pipe()?;
            (stderr, files[2]) = (Some(reader), Some(writer.into()));
        }
        let (done, report) = mpsc::channel();
        let killer = Killer(Arc::new((
            Helper::start(job, files, done)?,
            OnceLock::new(),
        )));
        let mut child = Self {
            stdin,
            stdout,
            stderr,
            killer: killer.clone(),
            timer: None,
        };
        // The time limit holds also while the caller is busy reading.
        child.timer = Some(thread::Builder::new().spawn(move || {
            let report = report
                .recv_timeout(timeout.unwrap_or(Duration::MAX))
                .or_else(|_| {
                    killer.kill(Stop::TimedOut);
                    report.recv()
                });
            let mut outcome =
                Outcome::from(report.map_err(|error| Failure::Helper(error.to_string()))??);
            if outcome.status == KILLED {
                outcome.stop = killer.0.1.get().copied();
            }
            Ok(outcome)
        })?);
        Ok(child)
    }

    /// Kills the command and all that it has started. [`wait`](Self::wait) returns once they are
    /// gone.
    pub fn kill(&self) {
        self.killer.kill(Stop::Killed);
    }

    /// Whether [`wait`](Self::wait) would return at once.
    pub fn has_ended(&self) -> bool {
        self.timer.as_ref().is_none_or(JoinHandle::is_finished)
    }

    /// Ends its input, and waits for it. A command whose output fills a pipe that nobody reads
    /// waits too.
    pub fn wait(mut self) -> Result<Outcome, RunError> {
        self.stdin = None;
        let joined = self.timer.take().and_then(|timer| timer.join().ok());
        joined.unwrap_or_else(|| Err(Failure::Helper("its thread has panicked".into()).into()))
    }

    /// As [`wait`](Self::wait), and puts its output and errors into the outcome. Of each, at most
    /// `limit` bytes are kept: the start and the end.
    pub fn wait_with_output(self, limit: usize) -> Result<Outcome, RunError> {
        self.capture(limit, &|| false)
    }

    pub(crate) fn capture(
        self,
        limit: usize,
        is_cancelled: &dyn Fn() -> bool,
    ) -> Result<Outcome, RunError> {
        let mut kept = [Excerpt::new(limit), Excerpt::new(limit)];
        let mut outcome =
            self.follow(is_cancelled, &mut |stream, bytes| kept[stream].push(bytes))?;
        outcome.output.0 = kept.each_ref().map(Excerpt::bytes);
        Ok(outcome)
    }

    /// As `wait`, and hands on output (0) and errors (1) as they come.
    #[doc(hidden)]
    pub fn follow(
        mut self,
        is_cancelled: &dyn Fn() -> bool,
        sink: &mut dyn FnMut(usize, &[u8]),
    ) -> Result<Outcome, RunError> {
        self.stdin = None;
        let (sender, chunks) = mpsc::sync_channel(4);
        for (stream, pipe) in [self.stdout.take(), self.stderr.take()]
            .into_iter()
            .enumerate()
        {
            let (Some(mut pipe), sender) = (pipe, sender.clone()) else {
                continue;
            };
            // It reads for as long as a background job writes, which would otherwise die of a
            // broken pipe.
            thread::spawn(move || {
                let mut buffer = vec![0; 64 << 10];
                while let Ok(size @ 1..) = pipe.read(&mut buffer) {
                    let _ = sender.send((stream, buffer[..size].to_vec()));
                }
            });
        }
        drop(sender);
        let start = Instant::now();
        while !self.has_ended() {
            match chunks.recv_timeout(TICK) {
                Ok((stream, bytes)) => sink(stream, &bytes),
                Err(RecvTimeoutError::Disconnected) => {
                    thread::sleep(TICK.min(start.elapsed() / 20))
                }
                Err(RecvTimeoutError::Timeout) => {}
            }
            if is_cancelled() {
                self.kill();
            }
        }
        // The time that a slow sink takes must not cost the end of the output.
        let (mut waited, mut taken) = (Duration::ZERO, 0);
        while waited < LINGER && taken < MAX_LEFT_OVER {
            let start = Instant::now();
            let Ok((stream, bytes)) = chunks.recv_timeout(LINGER - waited) else {
                break;
            };
            (waited, taken) = (waited + start.elapsed(), taken + bytes.len());
            sink(stream, &bytes);
        }
        self.wait()
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.kill();
    }
}

impl HostCommand {
    /// Starts it, with its output and errors in one pipe.
    pub fn spawn(self, stdin: Option<Stream>, timeout: Duration) -> Result<Child, RunError> {
        Child::start(
            &Job::Host(self),
            [stdin, None, None],
            Pipes::Merged,
            Some(timeout),
        )
    }
}

/// Whether something comes to hold in time.
pub fn within(timeout: Duration, mut holds: impl FnMut() -> bool) -> bool {
    let start = Instant::now();
    while !holds() {
        if start.elapsed() > timeout {
            return false;
        }
        thread::sleep(TICK);
    }
    true
}
