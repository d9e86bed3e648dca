//! `pinfold prepare`.

use std::path::PathBuf;

use clap::Args;
use serde_json::{Value, json};

use super::error::{CommandError, Exit};
use crate::args::{Common, DENIED, NEEDS_APPROVAL, USAGE};
use crate::prepare::{PrepareError, Report, Request};
use crate::terminal::{Person, complain, print_json, say};
use crate::{Answer, Approver, Decider, Error, Question};

#[derive(Args)]
pub(crate) struct Prepare {
    /// A nested project, named from the project's top
    #[arg(default_value = ".")]
    directory: PathBuf,
    /// Only report the state and the plan; writes nothing, and uses no network
    #[arg(long)]
    check: bool,
    /// Answer yes to the plan that has this fingerprint
    #[arg(long, value_name = "FINGERPRINT", conflicts_with = "check")]
    approve: Option<String>,
    /// Give the steps no network at all
    #[arg(long)]
    offline: bool,
    /// Print the report, or the failure, as JSON
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    common: Common,
}

/// The person, who may have answered beforehand with `--approve`.
struct PlanApprover {
    is_approved: bool,
}

impl Approver for PlanApprover {
    fn ask(&mut self, question: &Question) -> Result<Option<Answer>, Error> {
        if self.is_approved {
            Ok(Some(Answer::Once))
        } else {
            Person.ask(question)
        }
    }

    fn decider(&self) -> Decider {
        Decider::Person
    }
}

impl Prepare {
    pub(crate) fn run(self) -> Exit {
        let error = match self.report() {
            Ok(report) if self.json => return Ok(print_json(&report).map(|()| 0)?),
            Ok(report) => return Ok(report.lines().iter().try_for_each(say).map(|()| 0)?),
            Err(error) => error,
        };
        let (kind, status) = kind_and_status(&error);
        let mut failure = json!({"error": kind, "message": error.to_string()});
        match &error {
            CommandError::Prepare(PrepareError::NeedsApproval {
                question,
                fingerprint,
            }) => {
                question.content.lines().for_each(complain);
                failure["fingerprint"] = fingerprint.as_str().into();
                failure["plan"] = Value::from_iter(question.content.lines());
            }
            CommandError::Prepare(PrepareError::StepFailed {
                command, output, ..
            }) => {
                failure["command"] = command.as_str().into();
                failure["output"] = output.as_str().into();
            }
            _ => {}
        }
        complain(error);
        if self.json {
            print_json(&failure)?;
        }
        Ok(status)
    }

    fn report(&self) -> Result<Report, CommandError> {
        if std::env::var_os(pinfold_sandbox::MARKER).is_some() {
            return Err(PrepareError::InsideSandbox.into());
        }
        let engine = &self.common.engine("prepare")?;
        let request = Request {
            engine,
            directory: &self.directory,
            is_offline: self.offline,
            observer: &Person,
        };
        let mut approver = PlanApprover {
            is_approved: self.approve.is_some(),
        };
        Ok(if self.check {
            request.preflight()?
        } else {
            request.prepare(self.approve.as_deref(), &mut approver)?
        })
    }
}

/// A failure's name in JSON, and its exit status.
fn kind_and_status(error: &CommandError) -> (&'static str, u8) {
    let CommandError::Prepare(error) = error else {
        return ("cannot-run", USAGE);
    };
    match error {
        PrepareError::Denied(_) => ("denied", DENIED),
        PrepareError::Declined(_) => ("declined", DENIED),
        PrepareError::NeedsApproval { .. } => ("needs-approval", NEEDS_APPROVAL),
        PrepareError::NeedsConfiguration(_) => ("needs-configuration", 1),
        PrepareError::WrongFingerprint => ("wrong-fingerprint", 1),
        PrepareError::AlreadyRunning => ("already-running", 1),
        PrepareError::InputsChanged => ("inputs-changed", 1),
        PrepareError::StepFailed { .. } => ("step-failed", 1),
        PrepareError::CheckFailed(_) => ("check-failed", 1),
        _ => ("cannot-run", USAGE),
    }
}
