//! `pinfold hook`. Status 2 with a message is the one signal that blocks in every client, so every
//! failure ends in it.

mod error;
#[cfg(fuzzing)]
pub mod fuzzing;
mod judge;
#[cfg(unix)]
mod last_folder;
mod wrapped;

use std::io::{self, Read, Write};
use std::time::Duration;

use clap::Args;
use pinfold_engine::call::{MAX_CALL, parse_object};
use serde_json::Value;

pub(crate) use self::error::HookError;
pub(crate) use self::wrapped::Wrapped;
use crate::Engine;
use crate::args::{Common, USAGE, own_context, state_folder};
use crate::clients::{self, Client, HookEvent};
use crate::terminal::complain;

/// Shorter than the time after which a client gives up on the hook, and runs the call.
const TIMEOUT: Duration = Duration::from_secs(40);

#[derive(Args)]
pub(crate) struct Hook {
    /// The client whose payload is on standard input
    #[arg(value_parser = clients::parse_name())]
    client: &'static Client,
    #[command(flatten)]
    common: Common,
}

fn block(cause: impl std::fmt::Display) -> ! {
    complain(format_args!("the call is blocked: {cause}"));
    std::process::exit(USAGE.into())
}

impl Hook {
    pub(crate) fn run(self) -> Result<u8, HookError> {
        std::panic::set_hook(Box::new(|panic| block(panic)));
        pinfold_sandbox::give_up_after(
            TIMEOUT,
            "pinfold: the call is blocked: judging it took too long\n",
            USAGE,
        );
        Ok(self.answer().unwrap_or_else(|error| block(error)))
    }

    fn answer(self) -> Result<u8, HookError> {
        let mut bytes = Vec::new();
        if io::stdin()
            .lock()
            .take(MAX_CALL as u64 + 1)
            .read_to_end(&mut bytes)?
            > MAX_CALL
        {
            return Err(HookError::PayloadTooLarge);
        }
        let payload: Value = parse_object(&bytes).map_err(HookError::MalformedPayload)?;
        match (self.client.read)(payload)? {
            HookEvent::Proposal(mut proposal) => {
                let reply = judge::judge(self.client, &mut proposal, self.common.options())?;
                if let Some(output) = (self.client.reply)(&proposal, reply) {
                    io::stdout().write_all(format!("{output}\n").as_bytes())?;
                }
            }
            HookEvent::SessionEnd(id) => _ = pinfold_engine::session::end(&state_folder()?, &id)?,
            HookEvent::Made(call) => Engine::note_call_made(&own_context()?, &call)?,
            HookEvent::Nothing => {}
        }
        Ok(0)
    }
}
