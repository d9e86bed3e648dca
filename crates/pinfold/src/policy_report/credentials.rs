//! The credentials that any command can use, by name. No secret is read for this list but those in
//! registry settings, and none is shown.

use std::fmt;

use pinfold_policy::{Policy, registry_logins};
use serde::Serialize;

#[derive(Serialize)]
pub(crate) struct Listed<'a> {
    name: &'a str,
    hosts: Vec<String>,
    variable: Option<&'a str>,
    allow: Vec<&'a str>,
}

impl fmt::Display for Listed<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            out,
            "{}: {} at {}",
            self.name,
            self.allow.join(", "),
            self.hosts.join(", ")
        )?;
        self.variable
            .map_or(Ok(()), |name| write!(out, ", as ${name}"))
    }
}

pub(crate) fn credentials(policy: &Policy) -> Vec<Listed<'_>> {
    let declared = policy.credentials.iter().map(|credential| Listed {
        name: &credential.name,
        hosts: credential.hosts.iter().map(ToString::to_string).collect(),
        variable: credential.variable.as_deref(),
        allow: credential.requests(),
    });
    let registries = registry_logins(policy).into_iter().map(|login| Listed {
        name: login.name,
        hosts: vec![login.address.into()],
        variable: None,
        allow: vec!["downloads"],
    });
    declared.chain(registries).collect()
}
