//! The wrapper around an agent's command line. All that it may do is in a token which the agent
//! cannot read or write, so a wrapper that the agent types itself gains it nothing.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use pinfold_policy::HostContext;
use serde::{Deserialize, Serialize};

use super::question::Question;
use crate::policy::Options;
use crate::state::{Records, random_id};
use crate::text::{QUOTED_QUOTE, quoted, word};

/// A client's prompt may wait overnight.
const LIFE: Duration = Duration::from_secs(24 * 60 * 60);
const MAX_KEPT: usize = 10_000;
const THEN_MOVE: &str = " && builtin cd -P ";

/// Why a wrapped line is not run.
#[derive(Debug, thiserror::Error)]
pub enum TokenError {
    /// The token is unknown, used up, or for another line.
    #[error("not run: only Pinfold's hook can wrap a line, and for one run. Send the plain line.")]
    Unusable,
    /// The stored token cannot be read.
    #[error(transparent)]
    Unreadable(#[from] io::Error),
}

/// Good for one run of one line. The manual calls it a ticket. These names are a stored format.
#[derive(Default, Serialize, Deserialize)]
pub struct ExecToken {
    /// The command line, as the agent wrote it.
    pub line: String,
    /// The options under which the line was judged.
    #[serde(rename = "flags")]
    pub options: Options,
    /// The front end that made the token.
    pub via: String,
    /// The key of the question that has been answered with a yes, if the wrapper runs at all.
    pub approved: Option<String>,
    /// Likewise, a question about running with more than the decision gives.
    pub wider: Option<Question>,
    /// The question that the client puts to the person itself.
    pub asked: Option<Question>,
    /// The client's prompt has said that a yes to that question holds always.
    #[serde(default)]
    pub asks_for_always: bool,
    /// What the agent does to have the person asked for a wider run, if its client can ask.
    pub how_to_ask: Option<String>,
    /// The folder in which the line ends is handed back to the client's shell.
    pub hands_back_folder: bool,
    /// The number of the hook's decision in the ledger.
    #[serde(default)]
    pub record: Option<u64>,
}

fn records(context: &HostContext) -> Records {
    Records::of(context, "tickets")
}

impl ExecToken {
    /// Stores the token, and returns the command line that uses it.
    pub fn wrap(&self, program: &str, context: &HostContext) -> io::Result<String> {
        let (records, id) = (records(context), random_id::<8>()?);
        // One call in 256 clears away the tokens that were never used.
        if id.starts_with("00") {
            records.sweep(LIFE, MAX_KEPT);
        }
        records.create(&id, self)?;
        let mut command = format!("{} wrapped {id} {}", word(program), quoted(&self.line));
        if self.hands_back_folder {
            command.extend([
                THEN_MOVE,
                &word(&Self::folder_link(&id, context).to_string_lossy()),
            ]);
        }
        Ok(command)
    }

    /// The link that leads to the folder in which the line ended.
    pub fn folder_link(id: &str, context: &HostContext) -> PathBuf {
        let name = format!("{id}.folder");
        match &context.ring {
            Some(ring) => ring.handover_folder().join(name),
            None => records(context).path(&name),
        }
    }

    /// Uses the token up. Of several callers, one gets it.
    pub fn redeem(id: &str, line: &str, context: &HostContext) -> Result<Self, TokenError> {
        let records = records(context);
        if !id.bytes().all(|byte| byte.is_ascii_hexdigit())
            || records.age(id).is_none_or(|age| age >= LIFE)
        {
            return Err(TokenError::Unusable);
        }
        match records.read::<Self>(id)? {
            Some(token) if token.line == line && records.remove(id) => Ok(token),
            _ => Err(TokenError::Unusable),
        }
    }

    /// The line inside a wrapper that the agent has copied from its history.
    pub fn unwrap(command: &str) -> Option<String> {
        let (program, rest) = command.trim().split_once(" wrapped ")?;
        let is_ours = Path::new(program.trim_matches('\'')).file_stem()? == "pinfold"
            && word(program.trim_matches('\'')) == program;
        let (id, rest) = rest.split_once(' ')?;
        let rest = rest
            .rsplit_once(THEN_MOVE)
            .filter(|(_, link)| {
                link.trim_end_matches('\'')
                    .ends_with(&format!("{id}.folder"))
            })
            .map_or(rest, |(rest, _)| rest);
        let line = rest
            .strip_prefix('\'')?
            .strip_suffix('\'')?
            .replace(QUOTED_QUOTE, "'");
        (is_ours && id.chars().all(char::is_alphanumeric) && quoted(&line) == rest).then_some(line)
    }
}
