//! The entry point for `fuzz/`. No other build has it.

use pinfold_engine::call::parse_object;
use pinfold_engine::policy::Options;
use pinfold_engine::resolve::patch::{self, PatchLine};

use crate::clients::{CLIENTS, HookEvent};

/// Takes the bytes as a patch, and as each client's payload, in the working directory's project.
pub fn hook(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    patch::paths(&text);
    if let Some(line) = PatchLine::parse(&text) {
        assert_eq!(PatchLine::parse(&line.quoted()), Some(line));
    }
    let Ok(payload) = parse_object::<serde_json::Value>(bytes) else {
        return;
    };
    for client in CLIENTS {
        let Ok(HookEvent::Proposal(mut proposal)) = (client.read)(payload.clone()) else {
            continue;
        };
        if let Ok(reply) = super::judge::judge(
            client,
            &mut proposal,
            Options {
                project: Some(".".into()),
                ..Options::default()
            },
        ) {
            (client.reply)(&proposal, reply);
        }
    }
}
