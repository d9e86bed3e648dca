//! The method that runs a command line, and the one that feeds it.

use std::io::Write;
use std::panic::AssertUnwindSafe;
use std::path::PathBuf;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use pinfold_engine::Sink;
use serde::Deserialize;
use serde_json::{Value, json};

use super::error::ServeError;
use super::task::{Control, Task};
use crate::peer::locked;
use crate::{Answer, Approver, Call, Error, Question, RunOptions, Stop, Verdict};

const DEFAULT_KEPT: usize = 1 << 20;
const MAX_KEPT: usize = 64 << 20;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Run {
    line: String,
    cwd: Option<PathBuf>,
    timeout: Option<f64>,
    limit: Option<usize>,
    #[serde(default)]
    stdin: bool,
    #[serde(default)]
    stream: bool,
    #[serde(default)]
    merge_stderr: bool,
    #[serde(default)]
    confined: bool,
}

struct Output<'a>(AssertUnwindSafe<&'a Task<'a>>);

impl std::fmt::Debug for Output<'_> {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "the output of call {}", self.0.id)
    }
}

impl Sink for Output<'_> {
    fn take(&self, stream: usize, bytes: &[u8]) {
        if self.0.control.reserve() {
            let (stream, data) = (["stdout", "stderr"][stream], BASE64_STANDARD.encode(bytes));
            self.0.caller.notify(
                "output",
                json!({"call": self.0.id, "stream": stream, "data": data}),
            );
        }
    }
}

struct RunApprover<'a> {
    task: &'a Task<'a>,
    may_retry: bool,
}

impl Approver for RunApprover<'_> {
    fn ask(&mut self, question: &Question) -> Result<Option<Answer>, Error> {
        self.task.ask(question)
    }

    fn ask_to_retry(&mut self, question: &Question) -> Result<Option<Answer>, Error> {
        if self.may_retry {
            self.ask(question)
        } else {
            Ok(None)
        }
    }
}

pub(super) fn run(task: &Task<'_>, parameters: Value) -> Result<Value, ServeError> {
    // Once this is dropped, a waiting `input` fails.
    let reader = locked(&task.control.reader).take();
    let (run, engine): (Run, _) = (serde_json::from_value(parameters)?, task.engine()?);
    let (context, output) = (engine.context(), Output(AssertUnwindSafe(task)));
    let cwd = context
        .project
        .join(context.expand_home(&run.cwd.unwrap_or_default()));
    let cwd = pinfold_policy::real_path(&cwd)
        .map_err(|cause| ServeError::bad_value(format_args!("{}: {cause}", cwd.display())))?;
    let kept = run.limit.unwrap_or(DEFAULT_KEPT);
    if kept > MAX_KEPT {
        return Err(ServeError::bad_value(
            "`limit` is at most 64 MiB: stream more than that",
        ));
    }
    let mut options = RunOptions::new()
        .current_dir(&cwd)
        .capture(kept)
        .cancel_on(&task.control.is_cancelled)
        .streams(reader.as_ref(), run.stream.then_some(&output));
    if let Some(seconds) = run.timeout {
        options =
            options.timeout(Duration::try_from_secs_f64(seconds).map_err(ServeError::bad_value)?);
    }
    if run.merge_stderr {
        options = options.merge_stderr();
    }
    // The first attempt uses the input up, and a retry may be on the host.
    let mut approver = RunApprover {
        task,
        may_retry: !run.stdin && !run.confined,
    };
    let outcome = if run.confined {
        let evaluation = engine.evaluate(Call::shell(&run.line).in_folder(cwd));
        let decision = evaluation.decision();
        if decision.verdict() != Verdict::Deny && decision.run() == Some(crate::Run::Host) {
            return Err(ServeError::NeedsHost(decision.explanation()));
        }
        engine.execute(
            engine.authorize(&evaluation, &mut approver)?,
            &options,
            &mut approver,
        )?
    } else {
        engine.shell(&run.line, &options, &mut approver)?
    };
    if outcome.stopped() == Some(Stop::Killed) {
        return Err(ServeError::Cancelled);
    }
    let mut result = outcome.to_json();
    result["stdout"] = String::from_utf8_lossy(outcome.stdout()).into();
    result["stderr"] = String::from_utf8_lossy(outcome.stderr()).into();
    result["timed_out"] = (outcome.stopped() == Some(Stop::TimedOut)).into();
    result["notes"] = outcome.notes().into();
    Ok(result)
}

/// Tells whether the command takes more.
pub(super) fn input(call: Option<&Control>, parameters: Value) -> Result<Value, ServeError> {
    let data = Option::<String>::deserialize(&parameters["data"])?;
    let bytes = data
        .map(|data| BASE64_STANDARD.decode(data))
        .transpose()
        .map_err(ServeError::bad_value)?;
    let Some(call) = call else {
        return Ok(false.into());
    };
    let mut writer = locked(&call.writer);
    let is_open = writer
        .as_mut()
        .zip(bytes)
        .is_some_and(|(writer, bytes)| writer.write_all(&bytes).is_ok());
    if !is_open {
        *writer = None;
    }
    Ok(is_open.into())
}
