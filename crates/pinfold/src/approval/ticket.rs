//! The wrapper around an agent's command line. All that it may do is in a ticket which the agent cannot read or write,
//! so a wrapper that the agent types itself gains it nothing.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use pinfold_policy::HostContext;
use serde::{Deserialize, Serialize};

use super::Question;
use crate::flags::{Common, Fallible};
use crate::records::{Records, random_id};
use crate::terminal::{QUOTED_QUOTE, quoted, word};

/// A client's prompt may wait overnight.
const LIFE: Duration = Duration::from_secs(24 * 60 * 60);
const MAX_KEPT: usize = 10_000;
const THEN_MOVE: &str = " && builtin cd -P ";

/// Good for one run of one line.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Ticket {
    pub(crate) line: String,
    pub(crate) flags: Common,
    pub(crate) via: String,
    /// The key of the question that has been answered with a yes, if the wrapper runs at all.
    pub(crate) approved: Option<String>,
    /// Likewise, a question about running with more than the decision gives.
    pub(crate) wider: Option<Question>,
    /// The question that the client puts to the person itself.
    pub(crate) asked: Option<Question>,
    /// What the agent does to have the person asked for a wider run, if its client can ask.
    pub(crate) how_to_ask: Option<String>,
    /// The folder in which the line ends is handed back to the client's shell.
    pub(crate) hands_back_folder: bool,
}

fn records(context: &HostContext) -> Records {
    Records::of(context, "tickets")
}

impl Ticket {
    /// Stores the ticket, and returns its id.
    pub(crate) fn issue(&self, context: &HostContext) -> io::Result<String> {
        let (records, id) = (records(context), random_id::<8>()?);
        // One call in 256 clears away the tickets that were never used.
        if id.starts_with("00") {
            records.sweep(LIFE, MAX_KEPT);
        }
        records.create(&id, self).map(|()| id)
    }

    /// Issues the ticket, and returns the command line that uses it.
    pub(crate) fn wrap(&self, program: &str, context: &HostContext) -> io::Result<String> {
        let id = self.issue(context)?;
        let folder = self.hands_back_folder.then(|| Self::folder_link(&id, context));
        let then = folder.map(|link| format!("{THEN_MOVE}{}", word(&link.to_string_lossy()))).unwrap_or_default();
        Ok(format!("{} wrapped {id} {}{then}", word(program), quoted(&self.line)))
    }

    /// The link that leads to the folder in which the line ended.
    pub(crate) fn folder_link(id: &str, context: &HostContext) -> PathBuf {
        records(context).path(&format!("{id}.folder"))
    }

    pub(crate) fn redeem(id: &str, line: &str, context: &HostContext) -> Fallible<Self> {
        let records = records(context);
        let is_live = id.bytes().all(|byte| byte.is_ascii_hexdigit()) && records.age(id).is_some_and(|age| age < LIFE);
        let ticket = if is_live { records.read::<Self>(id)? } else { None };
        let unusable = "not run: only Pinfold's hook can wrap a line, and for one run. Send the plain line.";
        ticket.filter(|ticket| ticket.line == line && records.remove(id)).ok_or_else(|| unusable.into())
    }

    /// The line inside a wrapper that the agent has copied from its history.
    pub(crate) fn unwrap(command: &str) -> Option<String> {
        let (program, rest) = command.trim().split_once(" wrapped ")?;
        let is_ours = Path::new(program.trim_matches('\'')).file_stem()? == "pinfold"
            && word(program.trim_matches('\'')) == program;
        let (id, rest) = rest.split_once(' ')?;
        let rest = rest
            .rsplit_once(THEN_MOVE)
            .filter(|(_, link)| link.trim_end_matches('\'').ends_with(&format!("{id}.folder")))
            .map_or(rest, |(rest, _)| rest);
        let line = rest.strip_prefix('\'')?.strip_suffix('\'')?.replace(QUOTED_QUOTE, "'");
        (is_ours && id.chars().all(char::is_alphanumeric) && quoted(&line) == rest).then_some(line)
    }
}
