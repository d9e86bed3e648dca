//! A command line that is cleared to run: its attempt, and the question about a wider retry.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use pinfold_policy::{Access, Approval, MatchKind};
use pinfold_sandbox::Session;

use super::advice;
use super::clearance::Clearance;
use super::launch::Launch;
use crate::approval::{Case, Desk, Need, Question};
use crate::flags::{Common, Fallible};
use crate::{Attempt, Block, Call, Outcome, Policy, Run};

pub(super) const DENIED: u8 = 77;
pub(super) const NEEDS_APPROVAL: u8 = 75;
/// More blocked paths than this are not offered as one retry.
const MAX_RETRIED: usize = 10;

pub(super) struct Life<'a> {
    pub(super) desk: Desk,
    pub(super) cwd: PathBuf,
    line: &'a str,
    words: Vec<OsString>,
    session: Option<Session>,
}

impl<'a> Life<'a> {
    /// `preamble` is shell code of Pinfold's own that runs first.
    pub(super) fn begin(line: &'a str, preamble: &str, flags: &Common, via: &str) -> Fallible<Self> {
        let words = vec![crate::platform::shell().into(), "-c".into(), format!("{preamble}{line}").into()];
        let (policy, session) = flags.joining(&words)?;
        Ok(Self {
            desk: Desk::of(flags.clone().anchored()?, policy, via),
            cwd: std::env::current_dir()?,
            line,
            words,
            session,
        })
    }

    pub(super) fn weigh(&self) -> Case {
        self.desk.weigh(Call::shell(self.line).in_folder(&self.cwd))
    }

    /// Runs the line. If it was blocked and failed, also returns the question about one more attempt, with just what
    /// was refused.
    pub(super) fn attempt(&self, clearance: &Clearance, watch: bool) -> Fallible<(Outcome, Option<Question>)> {
        let widened = clearance.widen(&self.desk.policy)?;
        let launch =
            Launch { words: &self.words, subject: self.line, cwd: &self.cwd, watch, session: self.session.as_ref() };
        let mut outcome = clearance.run(&widened, &launch)?;
        let blocks = advice::conclude(&mut outcome, self.line, &widened.0).into_iter();
        let wanted: Vec<(Block, Need)> = blocks
            .filter_map(|block| self.remedy(&block, &widened).map(|need| (block, need)))
            .take(MAX_RETRIED)
            .collect();
        let is_open = outcome.status() != 0 && !wanted.is_empty() && self.desk.may_ask();
        Ok((outcome, is_open.then(|| self.retry(clearance.need(), &wanted))))
    }

    fn retry(&self, first: &Need, wanted: &[(Block, Need)]) -> Question {
        let mut need = Need { run: Run::Widened, ..first.clone() };
        for (_, more) in wanted {
            need.paths.extend(more.paths.iter().cloned());
            need.hosts.extend(more.hosts.iter().cloned());
        }
        // Leaving the sandbox is the last resort: it is offered only when no grant would help.
        let need = if wanted.iter().all(|(_, need)| need.run == Run::Host) { Need::HOST } else { need };
        let refused = wanted.iter().map(|(block, _)| {
            format!("The sandbox refused to {} {}.", block.attempt().name(), block.target().display())
        });
        let concerns = refused
            .chain(["The first attempt may have done part of its work, which a retry would do again.".into()])
            .collect();
        Question::on_line("retry", "the command was blocked and failed. Retry once?", self.line, concerns, need)
    }

    /// What would lift a block: a path, a host, or else only leaving the sandbox. `None` if no approval may.
    fn remedy(&self, block: &Block, widened: &Policy) -> Option<Need> {
        if block.attempt() == Attempt::Connect {
            return match block.host_ruling(&widened.0) {
                Some(ruling) if ruling.matched == MatchKind::Uncovered => {
                    Some(Need { hosts: vec![block.target().to_string_lossy().into()], ..Need::NOTHING })
                }
                Some(_) => None,
                // A cause of its own, such as a name that leads to a denied address, is no reason to leave.
                None => (self.desk.may_leave() && block.0.cause.is_none()).then_some(Need::HOST),
            };
        }
        let (access, ruling) = block.ruling(&widened.0)?;
        let path = Path::new(block.target());
        let path = path
            .ancestors()
            .take_while(|each| !each.exists())
            .last()
            .filter(|_| access == Access::Write)
            .unwrap_or(path);
        let is_narrow = !self.desk.policy.0.context.home.starts_with(path)
            && !path.starts_with("/proc")
            && !path.starts_with("/dev");
        let is_approvable = ruling.matched < MatchKind::Withheld
            && !matches!(ruling.matched, MatchKind::BeyondCeiling | MatchKind::Granted);
        (is_narrow && is_approvable).then(|| Need {
            paths: vec![Approval { path: path.into(), pattern: None, is_recursive: true, access }],
            ..Need::NOTHING
        })
    }
}
