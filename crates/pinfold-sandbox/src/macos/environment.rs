//! The variables that a confined command gets.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::{fs, io};

use super::profile::RunResources;
use crate::net::dial::PROXY_VARIABLES;
use crate::unix::git_settings::git_settings;
use crate::{Enforcement, MARKER, Plan};

/// `signs`: the signing socket is there.
pub(super) fn environment(
    plan: &Plan<'_>,
    resources: &RunResources<'_>,
    signs: bool,
) -> io::Result<BTreeMap<OsString, OsString>> {
    let policy = plan.policy;
    let mut all = policy.context.variables.0.clone();
    all.retain(|name, _| !policy.removes_variable(name) && name != "SSH_AUTH_SOCK");
    let mut set = |names: &[&str], value: &dyn AsRef<OsStr>| {
        all.extend(
            names
                .iter()
                .map(|name| (name.into(), value.as_ref().into())),
        );
    };
    set(&[MARKER], &Enforcement::Seatbelt.name());
    set(&["TMPDIR", "TMP", "TEMP"], &resources.scratch);
    set(&["TMPPREFIX"], &resources.scratch.join("zsh"));
    // The stand-ins for Xcode's tools in `/usr/bin` keep a cache, and complain if they cannot.
    set(&["xcrun_db"], &resources.scratch.join("xcrun_db"));
    set(
        &PROXY_VARIABLES,
        &format!("http://127.0.0.1:{}", resources.proxy_port),
    );
    set(&["no_proxy", "NO_PROXY"], &"localhost,127.0.0.1,::1");
    set(&["NODE_USE_ENV_PROXY"], &"1");
    policy
        .network
        .variables
        .iter()
        .for_each(|(name, value)| set(&[name], value));
    if let Some(text) = git_settings(policy) {
        fs::write(resources.git_settings(), text)?;
        set(&["GIT_CONFIG_GLOBAL"], &resources.git_settings());
    }
    if signs && let Some(signing) = &plan.signing {
        signing.add_variables(&resources.signing_socket(), &mut all);
    }
    Ok(all)
}
