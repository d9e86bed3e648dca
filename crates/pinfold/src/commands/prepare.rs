//! `pinfold prepare`.

use std::path::PathBuf;

use clap::Args;

use super::error::Exit;
use crate::args::{Common, DENIED, NEEDS_APPROVAL};
use crate::prepare::{PrepareError, Request};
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
    /// Print the report as JSON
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
        let done = if self.check {
            request.preflight()
        } else {
            request.prepare(self.approve.as_deref(), &mut approver)
        };
        let report = match done {
            Ok(report) => report,
            Err(error) => {
                let status = match &error {
                    PrepareError::Denied(_) | PrepareError::Declined(_) => DENIED,
                    PrepareError::NeedsApproval { question, .. } => {
                        question.content.lines().for_each(complain);
                        NEEDS_APPROVAL
                    }
                    PrepareError::NeedsConfiguration(_)
                    | PrepareError::WrongFingerprint
                    | PrepareError::AlreadyRunning
                    | PrepareError::InputsChanged
                    | PrepareError::StepFailed { .. }
                    | PrepareError::CheckFailed(_) => 1,
                    _ => return Err(error.into()),
                };
                complain(error);
                return Ok(status);
            }
        };
        if self.json {
            print_json(&report)
        } else {
            report.lines().iter().try_for_each(say)
        }?;
        Ok(0)
    }
}
