//! Running a command that this process stands in for.

use std::ffi::OsString;
use std::path::Path;

use pinfold_sandbox::{Session, SessionAttachment, Stream};

use super::advice;
use crate::{Block, Outcome, Policy};

pub(super) struct Launch<'a> {
    pub(super) words: &'a [OsString],
    /// What the ledger calls it.
    pub(super) subject: &'a str,
    pub(super) cwd: &'a Path,
    pub(super) watch: bool,
    pub(super) session: Option<&'a Session>,
}

impl Launch<'_> {
    pub(super) fn confined(&self, policy: &Policy) -> Result<Outcome, crate::RunError> {
        self.confined_with(policy, None)
    }

    /// `output` takes the place of standard output.
    pub(super) fn confined_with(&self, policy: &Policy, output: Option<Stream>) -> Result<Outcome, crate::RunError> {
        self.session.into_iter().for_each(advice::report_unrecorded);
        let on_late_block = &|block| advice::record_late(Block(block), self.subject, &policy.0);
        let command = policy.command(&self.words[0]).args(&self.words[1..]).current_dir(self.cwd).watch(self.watch);
        let command = output.into_iter().fold(command, crate::Command::stdout);
        command.launch(true, self.session.map(|session| SessionAttachment { session, on_late_block }))
    }
}
