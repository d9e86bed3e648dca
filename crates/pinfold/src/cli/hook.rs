//! `pinfold hook`. Status 2 with a message is the one signal that blocks in every client, so every failure ends in it.

use std::io::{self, Read, Write};
use std::time::Duration;

use clap::Args;
use pinfold_sandbox::Session;
use serde_json::Value;

use super::{Common, Exit, USAGE};
use crate::agents::{self, Client, Heard};
use crate::approval::Pending;
use crate::call::MAX_CALL;
use crate::flags::{own_context, state_folder};
use crate::terminal::complain;

/// Shorter than the time after which a client gives up on the hook, and runs the call.
const PATIENCE: Duration = Duration::from_secs(40);

#[derive(Args)]
pub(super) struct Hook {
    /// The client whose payload is on standard input
    #[arg(value_parser = agents::parse_name())]
    client: &'static Client,
    #[command(flatten)]
    common: Common,
}

fn block(cause: impl std::fmt::Display) -> ! {
    complain(format_args!("the call is blocked: {cause}"));
    std::process::exit(USAGE.into())
}

impl Hook {
    pub(super) fn run(self) -> Exit {
        std::panic::set_hook(Box::new(|panic| block(panic)));
        pinfold_sandbox::give_up_after(PATIENCE, "pinfold: the call is blocked: judging it took too long\n", USAGE);
        Ok(self.answer().unwrap_or_else(|error| block(error)))
    }

    fn answer(self) -> Exit {
        let mut bytes = Vec::new();
        if io::stdin().lock().take(MAX_CALL as u64 + 1).read_to_end(&mut bytes)? > MAX_CALL {
            return Err("the payload is larger than 16 MiB".into());
        }
        let payload: Value =
            crate::call::parse_object(&bytes).map_err(|cause| format!("the payload cannot be read: {cause}"))?;
        match (self.client.read)(payload)? {
            Heard::Proposal(mut proposal) => {
                let reply = agents::judge(self.client, &mut proposal, self.common)?;
                if let Some(output) = (self.client.reply)(&proposal, reply) {
                    io::stdout().write_all(format!("{output}\n").as_bytes())?;
                }
            }
            Heard::SessionEnd(id) => Session::find(&state_folder()?, &id)?.into_iter().for_each(Session::end),
            Heard::Made(call) => Pending::of(&own_context()?).settle_by_client(&call)?,
            Heard::Nothing => {}
        }
        Ok(0)
    }
}
