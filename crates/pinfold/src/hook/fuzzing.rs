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
        if let Ok(event @ HookEvent::Proposal(_)) = (client.read)(payload.clone()) {
            let options = Options {
                project: Some(".".into()),
                ..Options::default()
            };
            let _ = crate::judge::reply_to(client, event, options, None);
        }
    }
}
