//! Which fields of a call a client acts on. A model can add the fields of another client's tool,
//! which this one ignores.

use pinfold_engine::request::Request;
use pinfold_engine::request::tools::{Capability, FOLDER_FIELDS, capability};
use serde_json::Value;

use super::Proposal;
use crate::{Call, Policy};

pub(crate) struct Fields {
    /// Where a shell line runs.
    pub(super) shell_folders: &'static [&'static str],
    /// Where a search starts. Without it, that is the working directory.
    pub(super) search_folder: &'static str,
    /// The glob that limits the names which a search looks at.
    pub(super) search_filter: Option<&'static str>,
}

impl Fields {
    /// The call as the client will understand it.
    pub(crate) fn call(&self, proposal: &Proposal, policy: &Policy) -> Call {
        let call = |input: Value| {
            let call = Call::tool(&proposal.tool, input).by_client(proposal.also_reads.clone());
            call.in_folder(proposal.cwd.clone().unwrap_or_default())
        };
        let mut input = proposal.input.clone();
        if !proposal.mcp.is_empty() || !input.is_object() {
            return call(input);
        }
        match capability(&proposal.tool) {
            Some(Capability::Shell | Capability::ForeignShell) => {
                if let Some(input) = input.as_object_mut() {
                    input.retain(|name, _| {
                        !FOLDER_FIELDS.contains(&&**name) || self.shell_folders.contains(&&**name)
                    });
                }
            }
            // A call that is refused as it stands, as a path scope does with one that names no
            // path, stays refused.
            Some(Capability::Search | Capability::Glob)
                if starts_in_working_directory(&input[self.search_folder])
                    && matches!(
                        policy.resolve(&call(input.clone())).request(),
                        Request::Files(..)
                    ) =>
            {
                match &mut input[self.search_folder] {
                    Value::Array(folders) => folders.push(".".into()),
                    folder => *folder = ".".into(),
                }
            }
            _ => {}
        }
        call(input)
    }
}

fn starts_in_working_directory(folder: &Value) -> bool {
    match folder {
        Value::Null => true,
        Value::String(text) => text.trim().is_empty(),
        Value::Array(folders) => {
            folders.is_empty() || folders.iter().any(starts_in_working_directory)
        }
        _ => false,
    }
}
