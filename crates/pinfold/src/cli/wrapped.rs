//! `pinfold wrapped`: the life of a command line that a hook has let through, with nobody at the terminal.

use clap::Args;

use super::Exit;
use super::clearance::Clearance;
#[cfg(unix)]
use super::last_folder::LastFolder;
use super::life::{DENIED, Life, NEEDS_APPROVAL};
use crate::Verdict;
use crate::approval::{Admission, Answer, Ticket};
use crate::flags::own_context;
use crate::terminal::complain;

#[derive(Args)]
pub(super) struct Wrapped {
    ticket: String,
    #[arg(allow_hyphen_values = true)]
    line: String,
}

impl Wrapped {
    pub(super) fn run(self) -> Exit {
        let context = own_context()?;
        let ticket = Ticket::redeem(&self.ticket, &self.line, &context)?;
        #[cfg(unix)]
        let last_folder = ticket.hands_back_folder.then(LastFolder::new).transpose()?;
        #[cfg(windows)]
        let preamble = String::new();
        #[cfg(unix)]
        let preamble = last_folder.as_ref().map(LastFolder::preamble).unwrap_or_default();
        let life = Life::begin(&self.line, &preamble, &ticket.flags, &ticket.via)?;
        let desk = &life.desk;
        let retry_key = desk.retry_key(&self.line, &life.cwd);
        if let Some(question) = &ticket.asked {
            desk.answer_by_client(question, Answer::Once)?;
            desk.pending().withdraw(ticket.approved.as_ref().filter(|_| ticket.wider.is_none()).unwrap_or(&retry_key));
        }

        // The calls that ran since the hook may have changed what the line would do, or lose.
        let mut case = life.weigh();
        if case.decision.verdict() == Verdict::Ask && ticket.approved == Some(desk.key(&case)) {
            case.approve();
        }
        if case.decision.verdict() != Verdict::Allow
            && let Admission::Asks(question) = desk.admit(&mut case)?
        {
            complain(format_args!(
                "not run. {} {}",
                question.explanation(),
                desk.petition(desk.key(&case), &question)?
            ));
            return Ok(NEEDS_APPROVAL);
        }
        let Some(allowed) = Clearance::by_policy(&case.decision) else {
            complain(format_args!("denied. {}", case.decision.explanation()));
            return Ok(DENIED);
        };
        let wider = ticket.wider.as_ref().and_then(|question| Clearance::by_person(Answer::Once, question));

        let (outcome, retry) = life.attempt(&wider.unwrap_or(allowed), false)?;
        if let Some(question) = retry {
            let by_person = desk.petition(retry_key, &question)?;
            complain(ticket.how_to_ask.map_or(by_person, |how| format!("To ask the person for this, {how}.")));
        }
        #[cfg(unix)]
        last_folder.map_or(Ok(()), |last| last.leave_link(&Ticket::folder_link(&self.ticket, &context), &life.cwd))?;
        Ok(outcome.status())
    }
}
