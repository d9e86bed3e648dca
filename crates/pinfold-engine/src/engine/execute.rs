//! Running an authorized command line, and the question about a wider retry.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::sync::atomic::Ordering;

use pinfold_policy::Profile;
use pinfold_sandbox::Stream;

use super::approver::Approver;
use super::authorization::{Authorization, AuthorizedLine};
use super::error::Error;
use super::options::RunOptions;
use super::setup::{Engine, Process};
use crate::approval::retry_question;
use crate::decision::Run;
use crate::exec::{self, Child, HostCommand, Job, Launch, Pipes};
use crate::outcome::{Outcome, Stop};
use crate::policy::Policy;
use crate::resolve::host_search_path;
use crate::undo;

/// One try at a line.
struct Attempt<'a> {
    line: &'a AuthorizedLine,
    /// The policy, widened by what the line was authorized for.
    policy: Policy,
    options: &'a RunOptions<'a>,
}

impl<'a> Attempt<'a> {
    fn new(authorization: &'a Authorization, options: &'a RunOptions<'a>) -> Result<Self, Error> {
        let line = authorization.line.as_ref().ok_or(Error::NotACommand)?;
        if line.access.run == Run::Host && authorization.policy.composed().context.is_unattended() {
            return Err(std::io::Error::other(
                "nothing runs outside the sandbox while the agent is unattended",
            )
            .into());
        }
        tracing::debug!(run = ?line.access.run, paths = line.access.paths.len(), hosts = ?line.access.hosts, "running the line");
        Ok(Self {
            line,
            policy: line
                .access
                .widen(&authorization.policy, line.was_reviewed)?,
            options,
        })
    }

    fn words(&self) -> Vec<OsString> {
        vec![
            exec::shell().into(),
            "-c".into(),
            format!("{}{}", self.options.preamble, self.line.text).into(),
        ]
    }

    fn on_host(&self) -> HostCommand {
        let (policy, mut variables) = (self.policy.composed(), BTreeMap::new());
        undo::Subject {
            policy,
            text: &self.line.text,
            record: self.line.record,
        }
        .record_unseen(undo::ON_THE_HOST);
        // Nobody has seen this line, so its programs must be the ones that their names say.
        if !self.line.was_reviewed && policy.profiles.has(Profile::Standard) {
            variables.insert("PATH", host_search_path(policy));
        }
        HostCommand::new(self.words(), self.line.cwd.clone(), variables)
    }

    fn confined(&self) -> Launch {
        let (cwd, subject) = (self.line.cwd.clone(), Some(self.line.text.to_string()));
        Launch {
            words: self.words(),
            cwd,
            watch: self.options.watch,
            record: self.line.record,
            subject,
            ..Launch::default()
        }
    }

    fn spawn(&self, is_piped: bool) -> Result<Child, Error> {
        let job = match self.line.access.run {
            Run::Host => Job::Host(self.on_host()),
            Run::Sandbox | Run::Widened => Job::confined(self.policy.composed(), self.confined()),
        };
        let pipes = match (is_piped, self.options.merges_errors) {
            (false, _) => Pipes::None,
            (true, false) => Pipes::Separate,
            (true, true) => Pipes::Merged,
        };
        let input = self
            .options
            .input
            .map(std::io::PipeReader::try_clone)
            .transpose()?;
        Ok(Child::start(
            &job,
            [input.map(Stream::from), None, None],
            pipes,
            self.options.timeout,
        )?)
    }

    fn run(&self, process: &Process, approver: &mut dyn Approver) -> Result<Outcome, Error> {
        let outcome = match (process, self.line.access.run) {
            (Process::Own(_), Run::Host) => self.on_host().stand_in()?,
            (Process::Own(session), _) => {
                self.confined()
                    .stand_in(self.policy.composed(), session.as_ref(), None, None)?
            }
            (Process::Helper, _) => {
                let RunOptions {
                    capture, cancel, ..
                } = self.options;
                let is_cancelled = || cancel.is_some_and(|flag| flag.load(Ordering::Relaxed));
                // The caller may have given up while the person was being asked.
                if is_cancelled() {
                    return Ok(Outcome {
                        status: 137,
                        stop: Some(Stop::Killed),
                        ..Outcome::default()
                    });
                }
                let child = self.spawn(capture.is_some())?;
                match self.options.sink {
                    Some(sink) => child
                        .follow(&is_cancelled, &mut |stream, bytes| sink.take(stream, bytes))?,
                    None => child.capture(capture.unwrap_or(0), &is_cancelled)?,
                }
            }
        };
        outcome
            .notes()
            .iter()
            .for_each(|note| approver.notify(note));
        Ok(outcome)
    }
}

impl Engine {
    /// Runs an authorized line and waits for it. If it was blocked and failed, asks about one more
    /// attempt with just what was refused.
    pub fn execute(
        &self,
        authorization: Authorization,
        options: &RunOptions<'_>,
        approver: &mut dyn Approver,
    ) -> Result<Outcome, Error> {
        let attempt = Attempt::new(&authorization, options)?;
        let outcome = attempt.run(&self.process, approver)?;
        let AuthorizedLine {
            text, cwd, access, ..
        } = attempt.line;
        if !authorization.is_final
            && let Some(question) =
                retry_question(text, cwd, access, &outcome, attempt.policy.composed())
            && let Some(answer) = self.ask_to_retry(&question, approver)?
            && self.settle(&question, answer, approver)?
        {
            return Attempt::new(&authorization.widened_by(&question), options)?
                .run(&self.process, approver);
        }
        Ok(outcome)
    }

    /// Starts an authorized line, with pipes for its streams. No retry is offered.
    pub fn spawn(
        &self,
        authorization: Authorization,
        options: &RunOptions<'_>,
    ) -> Result<Child, Error> {
        Attempt::new(&authorization, options)?.spawn(true)
    }

    /// Confines the command that this engine stands in for, without judging it. `stdout` takes the
    /// place of its output.
    #[doc(hidden)]
    pub fn confine(&self, watch: bool, stdout: Option<Stream>) -> Result<Outcome, Error> {
        let Process::Own(session) = &self.process else {
            return Err(Error::NotACommand);
        };
        let words = self.context().command.clone();
        let subject = Some(words.join(" ".as_ref()).to_string_lossy().into_owned());
        let launch = Launch {
            words,
            cwd: std::env::current_dir()?,
            watch,
            subject,
            ..Launch::default()
        };
        Ok(launch.stand_in(self.policy.composed(), session.as_ref(), stdout, None)?)
    }
}
