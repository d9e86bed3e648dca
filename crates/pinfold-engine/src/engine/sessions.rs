//! An engine's session, and the grants that last as long as it.

use pinfold_sandbox::Session;

use super::error::Error;
use super::setup::Engine;
use crate::approval::{Answer, QuestionKind};
use crate::exec::{Child, Job, Pipes};
use crate::ledger::{Decider, Entry, RecordedAnswer};
use crate::policy::{Grant, Grants};
use crate::request::Request;
use crate::session::{self, SessionError, SessionInfo};

impl Engine {
    /// Makes its command lines share loopback, processes, `/tmp` and grants with all others of this
    /// session. The session starts with its first command, and lasts until it is ended or idle.
    pub fn in_session(mut self, id: &str) -> Result<Self, Error> {
        self.options.session = Some(session::parse_id(id)?);
        self.policy = self.policy.in_session(id, None)?;
        Ok(self)
    }

    /// All of this user's sessions that are running, the oldest first.
    pub fn sessions(&self) -> Result<Vec<SessionInfo>, Error> {
        Ok(session::list(&self.context().state_folder())?)
    }

    /// Ends its session, with its processes, files and grants. Tells whether it was running.
    pub fn end_session(&self) -> Result<bool, Error> {
        Ok(session::end(
            &self.context().state_folder(),
            self.session_id()?,
        )?)
    }

    /// Grants something until the session ends. The ledger says that `decider` has.
    pub fn grant(&self, grant: Grant, decider: Decider) -> Result<(), Error> {
        let granted = self.policy.in_session(
            self.session_id()?,
            Some(Grants([grant.name().into()].into())),
        )?;
        if let Some(obstacle) = grant.obstacle(granted.composed()) {
            return Err(Error::GrantRuledOut { grant, obstacle });
        }
        self.hold(grant.name(), true)?;
        // A grant that is not on record must not stand.
        self.record_grant(grant, RecordedAnswer::Given(Answer::Session), decider)
            .inspect_err(|_| drop(self.hold(grant.name(), false)))
    }

    /// Takes a grant back.
    pub fn revoke(&self, grant: Grant, decider: Decider) -> Result<(), Error> {
        if self.find_session()?.is_none() {
            return Ok(());
        }
        self.hold(grant.name(), false)?;
        self.record_grant(grant, RecordedAnswer::Revoked, decider)
    }

    /// Starts the session if a file tool is about to use its `/tmp`, which lasts as long as it
    /// does.
    pub(super) fn prepare_tmp(&self, request: &Request) -> Result<(), Error> {
        let (Request::Files(_, targets), Some(folder)) = (request, self.context().session_tmp())
        else {
            return Ok(());
        };
        let mut names = targets.iter().flat_map(|target| {
            let spellings = target.subject.spellings().iter().map(AsRef::as_ref);
            spellings.chain([target.subject.real()])
        });
        if names.any(|name| name.starts_with(&folder)) {
            self.start_session()?;
            // If it has not started, this gives the cause.
            session::open(&self.context().state_folder(), self.session_id()?)?;
            #[cfg(target_os = "linux")]
            let _ = std::fs::File::create_new(pinfold_policy::file_tool_mark(&folder));
        }
        Ok(())
    }

    fn start_session(&self) -> Result<(), Error> {
        if cfg!(target_os = "linux") && self.find_session()?.is_none() {
            // Starting a session forks, and this process may have threads.
            let job = Job::OpenSession {
                state: self.context().state_folder().into(),
                id: self.session_id()?.into(),
            };
            let _ = Child::start(&job, Default::default(), Pipes::Separate, None)?.wait()?;
        }
        Ok(())
    }

    /// Has the session hold a grant, or forget it.
    pub(super) fn hold(&self, grant: &str, is_held: bool) -> Result<(), Error> {
        let (state, id) = (self.context().state_folder(), self.session_id()?);
        self.start_session()?;
        if session::open(&state, id)?
            .set(grant, is_held)
            .map_err(SessionError::from)?
            != is_held
        {
            return Err(SessionError::Full.into());
        }
        Ok(())
    }

    fn session_id(&self) -> Result<&str, Error> {
        self.options.session.as_deref().ok_or(Error::NoSession)
    }

    fn find_session(&self) -> Result<Option<Session>, Error> {
        Ok(
            Session::find(&self.context().state_folder(), self.session_id()?)
                .map_err(SessionError::from)?,
        )
    }

    fn record_grant(
        &self,
        grant: Grant,
        answer: RecordedAnswer,
        decider: Decider,
    ) -> Result<(), Error> {
        let entry = Entry::answer(decider, QuestionKind::Grant, answer, None);
        Entry::record(
            vec![entry],
            grant.name(),
            Some(&self.via),
            self.policy.composed(),
        )?;
        Ok(())
    }
}
