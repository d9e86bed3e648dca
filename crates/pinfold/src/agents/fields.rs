//! Which fields of a call a client acts on. A model can add the fields of another client's tool, which this one ignores.

use pinfold_policy::Policy;
use serde_json::Value;

use super::Proposal;
use crate::Call;
use crate::resolved::{Request, Resolved};
use crate::tools::{Capability, FOLDER_FIELDS, capability};

pub(super) struct Fields {
    /// Where a shell line runs.
    pub(super) shell_folders: &'static [&'static str],
    /// Where a search starts. Without it, that is the working directory.
    pub(super) search_folder: &'static str,
    /// The glob that limits the names which a search looks at.
    pub(super) search_filter: Option<&'static str>,
}

impl Fields {
    /// The call as the client will understand it.
    pub(super) fn call(&self, proposal: &Proposal, policy: &Policy) -> Call {
        let mut call =
            Call { cwd: proposal.cwd.clone(), by_client: true, ..Call::tool(&proposal.tool, proposal.input.clone()) };
        if !proposal.mcp.is_empty() || !call.input.is_object() {
            return call;
        }
        match capability(&call.tool) {
            Some(Capability::Shell | Capability::ForeignShell) => {
                if let Some(input) = call.input.as_object_mut() {
                    input.retain(|name, _| !FOLDER_FIELDS.contains(&&**name) || self.shell_folders.contains(&&**name));
                }
            }
            // A call that is refused as it stands, as a path scope does with one that names no path, stays refused.
            Some(Capability::Search | Capability::Glob)
                if starts_in_working_directory(&call.input[self.search_folder])
                    && matches!(Resolved::of(&call, policy, None).0, Request::Files(..)) =>
            {
                match &mut call.input[self.search_folder] {
                    Value::Array(folders) => folders.push(".".into()),
                    folder => *folder = ".".into(),
                }
            }
            _ => {}
        }
        call
    }
}

fn starts_in_working_directory(folder: &Value) -> bool {
    match folder {
        Value::Null => true,
        Value::String(text) => text.trim().is_empty(),
        Value::Array(folders) => folders.is_empty() || folders.iter().any(starts_in_working_directory),
        _ => false,
    }
}
