//! What an agent client is told of each event, by the hook or by a program that embeds the client.

mod error;
mod proposal;
mod worktree;

use pinfold_engine::policy::Options;
use serde_json::Value;

pub(crate) use self::error::HookError;
use crate::args::{own_context, state_folder};
use crate::clients::{Client, HookEvent};
use crate::{Approver, Engine};

pub(crate) fn is_in_ring(options: &Options) -> bool {
    options
        .session
        .as_deref()
        .is_some_and(pinfold_engine::ring::is_id)
}

/// With an `approver`, that is asked in place of the client.
pub(crate) fn reply_to(
    client: &Client,
    event: HookEvent,
    options: Options,
    approver: Option<&mut dyn Approver>,
) -> Result<Option<Value>, HookError> {
    if !matches!(event, HookEvent::Proposal(_))
        && let Ok(context) = own_context()
    {
        pinfold_engine::undo::journal(&context).seal_abandoned(true);
    }
    match event {
        HookEvent::Proposal(mut proposal) => {
            let reply = proposal::judge(client, &mut proposal, options, approver)?;
            return Ok((client.reply)(&proposal, reply));
        }
        // Anything in the outer ring could have sent these, about any session.
        HookEvent::SessionEnd(_) | HookEvent::Made(_) if is_in_ring(&options) => {}
        HookEvent::SessionEnd(id) => _ = pinfold_engine::session::end(&state_folder()?, &id)?,
        HookEvent::Made(call) => Engine::note_call_made(&own_context()?, &call)?,
        HookEvent::Nothing => {}
    }
    Ok(None)
}
