//! `pinfold wrapped`: runs a command line that a hook has let through, with nobody at the terminal.

use clap::Args;
use pinfold_engine::approval::ExecToken;

#[cfg(unix)]
use super::last_folder::LastFolder;
use crate::args::{DENIED, NEEDS_APPROVAL, own_context, warned};
use crate::judge::HookError;
use crate::terminal::complain;
use crate::{Answer, Approver, Engine, Error, Question, RunOptions};

#[derive(Args)]
pub(crate) struct Wrapped {
    ticket: String,
    #[arg(allow_hyphen_values = true)]
    line: String,
}

/// Keeps each question for later, and tells the agent how to get it answered.
struct DeferringApprover<'a>(&'a Engine, &'a ExecToken);

impl Approver for DeferringApprover<'_> {
    fn ask(&mut self, question: &Question) -> Result<Option<Answer>, Error> {
        let by_person = self.0.how_to_approve(question)?;
        match &self.1.how_to_ask {
            Some(how) => complain(format_args!("To ask the person for this, {how}.")),
            None => complain(by_person),
        }
        Ok(None)
    }

    fn notify(&mut self, note: &str) {
        complain(note);
    }
}

impl Wrapped {
    pub(crate) fn run(self) -> Result<u8, HookError> {
        let (context, cwd) = (own_context()?, std::env::current_dir()?);
        let token = ExecToken::redeem(&self.ticket, &self.line, &context)?;
        let engine = warned(Engine::standing_in_for_line(
            &self.line,
            &token.options,
            &token.via,
        )?);
        let authorization = match engine.authorize_token(&token, cwd.clone()) {
            Ok(authorization) => authorization,
            Err(Error::Denied(decision)) => {
                complain(format_args!("denied. {}", decision.explanation()));
                return Ok(DENIED);
            }
            Err(Error::NeedsApproval(question)) => {
                complain(format_args!(
                    "not run. {} {}",
                    question.explanation(),
                    engine.how_to_approve(&question)?
                ));
                return Ok(NEEDS_APPROVAL);
            }
            Err(error) => return Err(error.into()),
        };
        let mut approver = DeferringApprover(&engine, &token);
        #[cfg(unix)]
        if token.hands_back_folder {
            let last_folder = LastFolder::new()?;
            let options = RunOptions::new().preamble(last_folder.preamble());
            let outcome = engine.execute(authorization, &options, &mut approver)?;
            last_folder.leave_link(
                &ExecToken::folder_link(&self.ticket, engine.context()),
                &cwd,
            )?;
            return Ok(outcome.status());
        }
        Ok(engine
            .execute(authorization, &RunOptions::new(), &mut approver)?
            .status())
    }
}
