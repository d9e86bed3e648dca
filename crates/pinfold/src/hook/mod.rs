//! `pinfold hook`. Status 2 with a message is the one signal that blocks in every client, so every
//! failure ends in it.

#[cfg(fuzzing)]
pub mod fuzzing;
#[cfg(unix)]
mod last_folder;
mod wrapped;

use std::io::{self, Read, Write};
use std::time::Duration;

use clap::Args;
use pinfold_engine::call::{MAX_CALL, ReadError, check_names, outline, parse_call};

pub(crate) use self::wrapped::Wrapped;
use crate::Engine;
use crate::args::{Common, USAGE};
use crate::clients::{self, Client, HookEvent};
use crate::judge::{HookError, is_in_ring, reply_to};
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
        let wait = if is_in_ring(&self.common.options()) {
            Engine::MAX_WAIT_IN_RING
        } else {
            Duration::ZERO
        };
        pinfold_sandbox::give_up_after(
            TIMEOUT + wait,
            "pinfold: the call is blocked: judging it took too long\n",
            USAGE,
        );
        Ok(self.answer().unwrap_or_else(|error| block(error)))
    }

    fn read_event(&self) -> Result<HookEvent, HookError> {
        let mut bytes = Vec::new();
        io::stdin()
            .lock()
            .take(MAX_CALL as u64 + 1)
            .read_to_end(&mut bytes)?;
        match parse_call(&bytes).and_then(check_names) {
            Ok(payload) => {
                drop(bytes);
                Ok((self.client.read)(payload)?)
            }
            Err(ReadError::TooLong) => Err(HookError::PayloadTooLarge),
            // The event after a call holds the tool's result, which is not judged.
            Err(cause) => match outline(&bytes, 1).map(self.client.read) {
                Some(Ok(event)) if !matches!(event, HookEvent::Proposal(_)) => Ok(event),
                _ => Err(HookError::MalformedPayload(cause.to_string())),
            },
        }
    }

    fn answer(self) -> Result<u8, HookError> {
        if let Some(output) =
            reply_to(self.client, self.read_event()?, self.common.options(), None)?
        {
            let mut stdout = io::BufWriter::new(io::stdout().lock());
            writeln!(stdout, "{output}")?;
            stdout.flush()?;
        }
        Ok(0)
    }
}
