//! Sessions: commands that share loopback, processes, `/tmp` and grants.

use std::path::Path;
use std::time::{Duration, SystemTime};

use pinfold_sandbox::{SandboxError, Session};
use serde::{Deserialize, Serialize};

use crate::policy::Grants;

const IDLE_VARIABLE: &str = "PINFOLD_SESSION_IDLE";
const DEFAULT_IDLE: Duration = Duration::from_secs(2 * 60 * 60);
const MAX_ID: usize = 200;

/// Why a session cannot be used.
#[derive(Debug, Clone, thiserror::Error, Serialize, Deserialize)]
#[non_exhaustive]
pub enum SessionError {
    /// The id is empty or too long.
    #[error("a session's id has 1 to {MAX_ID} bytes")]
    InvalidId,
    /// `PINFOLD_SESSION_IDLE` is not a duration.
    #[error("{IDLE_VARIABLE}: {0}")]
    InvalidIdleTime(String),
    /// There is no room for another grant.
    #[error("the session holds as many grants as it can")]
    Full,
    /// Its daemon cannot be started or reached.
    #[error(transparent)]
    Daemon(#[from] SandboxError),
}

/// A session that is running. It serialises as `pinfold session list --json` prints it.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct SessionInfo {
    /// The id that it was opened with.
    pub id: String,
    /// Its daemon's process id, or 0 where it has none.
    pub pid: u32,
    /// When it started, in RFC 3339.
    pub started: String,
    /// How many commands, or their background jobs, are running.
    pub running: usize,
    /// The ports that the host can reach.
    pub published: Vec<u16>,
    /// The names of its standing grants.
    pub grants: Vec<String>,
    /// How many command lines are approved for its length.
    pub approved_lines: usize,
}

/// Checks a session's id.
pub fn parse_id(id: &str) -> Result<String, SessionError> {
    if (1..=MAX_ID).contains(&id.len()) {
        Ok(id.into())
    } else {
        Err(SessionError::InvalidId)
    }
}

/// The sessions that are running, the oldest first. `state` is the folder of Pinfold's records.
pub fn list(state: &Path) -> Result<Vec<SessionInfo>, SessionError> {
    let describe = |session: &Session| {
        let (about, grants) = (&session.description, grants_of(session));
        let (standing, approved_lines) = grants.summary();
        let started = SystemTime::UNIX_EPOCH + Duration::from_secs(about.started);
        SessionInfo {
            id: about.id.clone(),
            pid: about.pid,
            started: humantime::format_rfc3339_seconds(started).to_string(),
            running: about.commands,
            published: about.published.clone(),
            grants: standing.into_iter().map(Into::into).collect(),
            approved_lines,
        }
    };
    Ok(Session::all(state)?.iter().map(describe).collect())
}

/// Ends a session, and tells whether it was running.
pub fn end(state: &Path, id: &str) -> Result<bool, SessionError> {
    match Session::find(state, id)? {
        Some(session) => {
            session.end();
            Ok(true)
        }
        None => Ok(false),
    }
}

/// The session's grants, if it is running. Starts nothing.
pub(crate) fn find_grants(state: &Path, id: &str) -> Result<Option<Grants>, SessionError> {
    Ok(Session::find(state, id)?.as_ref().map(grants_of))
}

pub(crate) fn grants_of(session: &Session) -> Grants {
    Grants(session.description.grants.clone())
}

/// Starts the session if need be. That forks, so only a process with one thread may call it.
pub fn open(state: &Path, id: &str) -> Result<Session, SessionError> {
    let idle = match std::env::var(IDLE_VARIABLE).unwrap_or_default().as_str() {
        "" => DEFAULT_IDLE,
        time => humantime::parse_duration(time)
            .map_err(|error| SessionError::InvalidIdleTime(error.to_string()))?,
    };
    Ok(Session::open(state, id, idle)?)
}

/// As `open`, for a command to run in. There is no session where no sandbox starts, or from inside
/// one.
pub(crate) fn open_for_command(state: &Path, id: &str) -> Result<Option<Session>, SessionError> {
    match open(state, id) {
        Ok(session) => Ok(Some(session)),
        Err(_)
            if !pinfold_sandbox::is_available()
                || std::env::var_os(pinfold_sandbox::MARKER).is_some() =>
        {
            Ok(None)
        }
        Err(error) => Err(error),
    }
}
