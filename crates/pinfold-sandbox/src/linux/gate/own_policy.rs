//! Tells a Pinfold inside the sandbox which policy holds there. Its files are out of sight.

use rustix::io::{Errno, Result};

use super::git_view::in_memory;
use super::{Gate, Reply};
use crate::linux::sys::errno_of;
use crate::net::dial::PROXY_VARIABLES;

impl Gate<'_> {
    pub(super) fn tell_policy(&self) -> Result<Reply> {
        // An inner sandbox has a policy of its own as well, which this gate does not know.
        if self.nested.holds_caller() {
            return Err(Errno::NOTSUP);
        }
        let mut snapshot = self.policy.snapshot();
        // Whatever may hold a secret stays here.
        snapshot.context.variables.retain(|name, _| {
            !self.policy.removes_variable(name)
                && !PROXY_VARIABLES.iter().any(|proxy| name == proxy)
        });
        let mode = self.layout.features.enforcement().name();
        let variables = &mut snapshot.context.variables;
        variables.insert(crate::MARKER.into(), mode.into());
        for layer in &mut snapshot.layers {
            layer.classifier = None;
            layer.operations.clear();
            layer
                .credentials
                .iter_mut()
                .flatten()
                .for_each(|each| *each.value.source = None);
        }
        let text = serde_json::to_vec(&snapshot).map_err(|_| Errno::ILSEQ)?;
        let file = in_memory(&text, None).map_err(|error| errno_of(&error))?;
        Ok(Reply::File {
            file: file.into(),
            close_on_exec: true,
            may_be_run: false,
        })
    }
}
