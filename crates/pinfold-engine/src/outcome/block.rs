//! A refusal that the sandbox made.

use std::ffi::OsStr;
use std::path::Path;

use pinfold_policy::git::Part;
use pinfold_policy::{Access, Ruling};
use pinfold_sandbox::Attempt;

/// A refusal that the sandbox itself made. It is never inferred from the command's output.
#[derive(Debug, Clone)]
pub struct Block(pub(crate) pinfold_sandbox::Block);

impl Block {
    /// What the policy says of the path, unless the block is about a connection.
    pub(crate) fn ruling<'a>(
        &self,
        policy: &'a pinfold_policy::Policy,
    ) -> Option<(Access, Ruling<'a>)> {
        let access = match self.attempt() {
            Attempt::Read => Access::Read,
            Attempt::Write => Access::Write,
            _ => return None,
        };
        let path = Path::new(self.target());
        Some((
            access,
            policy.files.judge_real(access, path, Part::at(path)),
        ))
    }

    /// What the policy says of the host, if the block is about a TCP connection that the policy
    /// refused by its name.
    pub(crate) fn host_ruling<'a>(&self, policy: &'a pinfold_policy::Policy) -> Option<Ruling<'a>> {
        let target = self
            .target()
            .to_str()
            .filter(|target| !target.starts_with('/') && self.0.cause.is_none())?;
        policy
            .network
            .judge_entry(target, &Default::default())
            .pop()
    }

    /// What was tried.
    pub fn attempt(&self) -> Attempt {
        self.0.attempt
    }

    /// The real path, `address:port`, or the request.
    pub fn target(&self) -> &OsStr {
        &self.0.target
    }
}
