//! Which policy `check` and `policy show` speak of.

use std::ffi::OsString;

use super::error::CommandError;
use crate::Policy;
use crate::args::{Common, load};
use crate::terminal::complain;

const OTHER_POLICY: &str = "WARNING: this is not the policy of the sandbox that this command runs in, and it lacks any source that the sandbox hides.";

/// Inside a sandbox, the policy that holds there, unless a flag or another home asks for a
/// different one. `command` is what tool grants are chosen for, where they have not been chosen
/// already.
pub(super) fn policy(common: &Common, command: Vec<OsString>) -> Result<Policy, CommandError> {
    let options = common.options();
    match pinfold_sandbox::policy_in_force() {
        Ok(None) => {}
        Ok(Some(snapshot)) => {
            let own = options.context()?;
            let asks_for_another = options.policy.is_some()
                || !options.managed.is_empty()
                || options.profile.is_some()
                || options.mode.is_some()
                || (options.project.is_some() && own.project != snapshot.context.project)
                || own.home != snapshot.context.home;
            if !asks_for_another {
                return Ok(Policy::in_force(snapshot)?);
            }
            complain(OTHER_POLICY);
        }
        Err(_) if options.policy.is_some() => complain(OTHER_POLICY),
        Err(error) => return Err(CommandError::UnknownPolicy(error)),
    }
    Ok(load(common.builder()?.for_command(command))?)
}
