//! `pinfold session`.

use clap::{Args, Subcommand, ValueEnum};
use pinfold_engine::policy::Options;
use pinfold_engine::session::{self, parse_id};

use super::error::Exit;
use crate::args::{Common, state_folder, warned};
use crate::terminal::{complain, print_json, say};
use crate::{Decider, Engine, Grant};

#[derive(Clone, Copy, ValueEnum)]
enum GrantName {
    /// Plain reads of ordinary paths outside the project run unasked
    OutsideRead,
    /// Whatever does no harm runs unasked, also on the host
    GuardedYolo,
    /// Lines are judged and run as on a machine that has no sandbox
    NoSandbox,
}

#[derive(Subcommand)]
pub(crate) enum SessionCommand {
    /// The sessions that are running
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// End a session, with its processes, files and grants
    End {
        /// The session
        #[arg(value_parser = parse_id)]
        id: String,
    },
    /// Grant something until the session ends
    Allow(Change),
    /// Take a grant back
    Revoke(Change),
}

#[derive(Args)]
pub(crate) struct Change {
    /// The session
    #[arg(value_parser = parse_id)]
    id: String,
    grant: GrantName,
    #[command(flatten)]
    common: Common,
}

impl SessionCommand {
    pub(crate) fn run(self) -> Exit {
        match self {
            Self::List { json } => list(json),
            Self::End { id } => {
                if !session::end(&state_folder()?, &id)? {
                    // Listing clears away the socket of a session that was killed.
                    session::list(&state_folder()?)?;
                    complain(format_args!("no session {id} is running."));
                }
                Ok(0)
            }
            Self::Allow(change) => change.apply(true),
            Self::Revoke(change) => change.apply(false),
        }
    }
}

impl Change {
    fn apply(self, is_held: bool) -> Exit {
        let grant = match self.grant {
            GrantName::OutsideRead => Grant::OutsideRead,
            GrantName::GuardedYolo => Grant::GuardedYolo,
            GrantName::NoSandbox => Grant::NoSandbox,
        };
        let (id, name) = (&self.id, grant.name());
        let engine = warned(Engine::open(
            &Options {
                session: Some(id.clone()),
                ..self.common.options()
            },
            "session",
        )?);
        if is_held {
            let was_running = engine.sessions()?.iter().any(|session| session.id == *id);
            engine.grant(grant, Decider::Person)?;
            if !was_running {
                complain(format_args!(
                    "no session {id} was running, so this starts one."
                ));
            }
            say(format_args!(
                "Session {id}: {name} is granted until it ends."
            ))?;
        } else {
            engine.revoke(grant, Decider::Person)?;
            say(format_args!("Session {id}: {name} is not granted."))?;
        }
        Ok(0)
    }
}

fn list(as_json: bool) -> Exit {
    let sessions = session::list(&state_folder()?)?;
    if as_json {
        print_json(&sessions)?;
        return Ok(0);
    }
    if sessions.is_empty() {
        complain("no session is running.");
    }
    for session in sessions {
        let mut facts = vec![format!("since {}", session.started)];
        if session.pid > 0 {
            facts.push(format!(
                "daemon {}, {} running",
                session.pid, session.running
            ));
        }
        facts.extend(session.published.iter().map(|port| format!("port {port}")));
        facts.extend(session.grants);
        if session.approved_lines > 0 {
            facts.push(format!("{} approved", session.approved_lines));
        }
        say(format_args!("{}  {}", session.id, facts.join(", ")))?;
    }
    Ok(0)
}
