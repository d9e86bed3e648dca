//! The right to make a call.

use std::path::PathBuf;
use std::sync::Arc;

use super::setup::Evaluation;
use crate::approval::Question;
use crate::decision::RequiredAccess;
use crate::policy::Policy;
use crate::request::Request;

/// The right to make one call. It comes only from an allow, or from a yes.
pub struct Authorization {
    pub(super) policy: Policy,
    /// `None` unless the call is a command line.
    pub(super) line: Option<AuthorizedLine>,
    pub(super) was_approved: bool,
    /// The person has just refused this line more access, so no retry is offered.
    pub(super) is_final: bool,
}

#[derive(Clone)]
pub(super) struct AuthorizedLine {
    pub(super) text: Arc<str>,
    pub(super) cwd: PathBuf,
    pub(super) access: RequiredAccess,
    /// The person has seen the line's paths and hosts, or their kind.
    pub(super) was_reviewed: bool,
    /// The number of its decision in the ledger.
    pub(super) record: Option<u64>,
}

impl std::fmt::Debug for Authorization {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_struct("Authorization")
            .field("was_approved", &self.was_approved)
            .finish_non_exhaustive()
    }
}

impl Authorization {
    pub(super) fn new(evaluation: &Evaluation, was_approved: bool, record: Option<u64>) -> Self {
        let line = match (evaluation.request(), &evaluation.decision.shell) {
            (Request::Shell(line), Some(details)) => Some(AuthorizedLine {
                text: line.text.clone(),
                cwd: line.cwd.clone(),
                access: details.access.clone(),
                was_reviewed: was_approved || details.was_reviewed,
                record,
            }),
            _ => None,
        };
        Self {
            policy: evaluation.policy.clone(),
            line,
            was_approved,
            is_final: false,
        }
    }

    /// Whether it took a yes, and not the policy alone.
    pub fn was_approved(&self) -> bool {
        self.was_approved
    }

    /// The same line, with the access that a yes to this question gives.
    pub(super) fn widened_by(&self, question: &Question) -> Self {
        let line = self.line.clone().zip(question.access.clone());
        let line = line.map(|(line, access)| AuthorizedLine {
            access,
            was_reviewed: true,
            ..line
        });
        Self {
            policy: self.policy.clone(),
            line,
            was_approved: true,
            is_final: false,
        }
    }
}
