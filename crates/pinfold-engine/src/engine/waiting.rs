//! Questions that nobody at hand can answer: the person is told, and the agent waits.

use std::time::{Duration, Instant};

use pinfold_policy::Amount;

use super::approver::Approver;
use super::error::Error;
use super::setup::Engine;
use crate::approval::{Answer, Question, notify};
use crate::ledger::Decider;

/// Clients give an installed hook a minute.
const MAX_WAIT: Duration = Duration::from_secs(30);
const PAUSE: Duration = Duration::from_millis(100);

impl Engine {
    /// The longest that a call waits under `pinfold agent`.
    #[doc(hidden)]
    pub const MAX_WAIT_IN_RING: Duration = Duration::from_secs(60 * 60);

    /// Has it tell the person of each question that its approver leaves open. In a ring it does
    /// that anyway.
    #[doc(hidden)]
    #[must_use]
    pub fn calling_person(self, calls_person: bool) -> Self {
        Self {
            calls_person,
            ..self
        }
    }

    /// In a ring, an answer that comes by way of the client could be the agent's own.
    pub(super) fn trusts(&self, approver: &dyn Approver) -> bool {
        self.context().ring.is_none() || approver.decider() == Decider::Person
    }

    pub(super) fn ask_to_retry(
        &self,
        question: &Question,
        approver: &mut dyn Approver,
    ) -> Result<Option<Answer>, Error> {
        Ok(approver
            .ask_to_retry(question)?
            .filter(|_| self.trusts(approver)))
    }

    /// Succeeds only if the person says yes in time.
    pub(super) fn wait_for_person(&self, question: Question) -> Result<(), Error> {
        let (context, pending) = (self.context(), self.pending());
        if context.is_unattended() || !(self.calls_person || context.ring.is_some()) {
            return Err(Error::NeedsApproval(question.into()));
        }
        let _waiter = pending.wait_for(&question.key)?;
        let id = self.keep(&question)?;
        let is_told = notify(self.policy.composed(), &id, &self.via, &question);
        let wait = self.policy.composed().amount(Amount::ApprovalWait);
        let time = Duration::from_millis(wait.value);
        let deadline = Instant::now()
            + match (context.ring.is_some(), wait.stated().is_some()) {
                (true, is_stated) if is_stated || is_told => time.min(Self::MAX_WAIT_IN_RING),
                (false, false) => Duration::ZERO,
                _ => time.min(MAX_WAIT),
            };
        while Instant::now() < deadline {
            std::thread::sleep(PAUSE);
            // A yes is stored before the question is withdrawn.
            let is_answered = pending.question(&question.key).is_none();
            if pending.take(&question.key).is_some() {
                return Ok(());
            } else if is_answered {
                return Err(Error::Declined(question.into()));
            }
        }
        Err(Error::NeedsApproval(question.into()))
    }
}
