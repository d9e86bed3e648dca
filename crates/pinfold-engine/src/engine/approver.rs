//! Whoever answers the engine's questions.

use super::error::Error;
use crate::approval::{Answer, Question};
use crate::ledger::Decider;

/// Puts questions to the person. A closure from `&Question` to [`Answer`] is one.
pub trait Approver {
    /// The answer, or `None` if there is nobody to ask.
    fn ask(&mut self, question: &Question) -> Result<Option<Answer>, Error>;

    /// The answer to a question about one more attempt, after a line was blocked and failed.
    fn ask_to_retry(&mut self, question: &Question) -> Result<Option<Answer>, Error> {
        self.ask(question)
    }

    /// Hears what the person should know on the way: the notes of each attempt, and which rules
    /// were saved.
    fn notify(&mut self, _note: &str) {}

    /// Who the ledger says has answered. Say [`Decider::Person`] only if no program could have.
    fn decider(&self) -> Decider {
        Decider::Client
    }
}

impl<F: FnMut(&Question) -> Answer> Approver for F {
    fn ask(&mut self, question: &Question) -> Result<Option<Answer>, Error> {
        Ok(Some(self(question)))
    }
}

/// The approver where nobody can be asked.
#[derive(Debug, Clone, Copy)]
pub struct Nobody;

impl Approver for Nobody {
    fn ask(&mut self, _: &Question) -> Result<Option<Answer>, Error> {
        Ok(None)
    }
}
