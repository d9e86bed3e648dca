//! `pinfold status`.

use std::fs::File;

use clap::Args;
use serde_json::json;

use super::error::{CommandError, Exit};
use crate::args::{Common, USAGE, load};
use crate::clients::CLIENTS;
use crate::terminal::{print_json, say};
use crate::{Attempt, Outcome, Policy};

/// Its folder does not exist, so the write could do no harm even unconfined.
const PROBE: &str = "/usr/pinfold-self-test/probe";
/// Anybody may list it, and no sandbox shows it.
const CLOSED: &str = "/sys/kernel";

#[derive(Args)]
pub(crate) struct Status {
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    common: Common,
}

/// Confines a real command, and sees that its scratch folder can be written and nothing else. A
/// host that can witness the refusal must do so.
fn self_test() -> Result<Outcome, CommandError> {
    pinfold_sandbox::retest()?;
    let policy = Policy::builder().profile("restricted-unattended").build()?;
    let script = format!("echo > \"$TMPDIR/probe\" && ! true < {CLOSED} && ! echo > {PROBE}");
    let command = policy
        .command("/bin/sh")
        .args(["-c", &script])
        .current_dir("/");
    let null = if cfg!(windows) { "NUL" } else { "/dev/null" };
    let outcome = command
        .stdin(File::open(null)?)
        .stderr(File::options().write(true).open(null)?)
        .run()?;
    let is_witnessed = outcome
        .blocks()
        .iter()
        .any(|block| block.attempt() == Attempt::Write && block.target() == PROBE);
    match outcome.status() == 0
        && (is_witnessed || outcome.not_held().iter().any(|gap| gap.id == "blocks"))
    {
        true => Ok(outcome),
        false => Err(CommandError::SelfTest),
    }
}

impl Status {
    pub(crate) fn run(self) -> Exit {
        let sandbox = self_test().map_err(|error| error.to_string());
        let policy = load(self.common.builder()?).map_err(|error| error.to_string());
        let not_held = sandbox
            .as_ref()
            .map_or(&[][..], |outcome| outcome.not_held());
        let shortfalls = sandbox
            .iter()
            .flat_map(|outcome| outcome.shortfalls())
            .map(ToString::to_string);
        let shortfalls: Vec<String> = shortfalls.collect();
        let signing = policy
            .as_ref()
            .ok()
            .and_then(|policy| pinfold_engine::exec::signing::tested_key(policy.composed()));
        let context = self.common.options().context()?;
        let clients: Vec<_> = CLIENTS
            .iter()
            .map(|client| client.protection(&context))
            .collect::<Result<_, _>>()?;
        let credentials: Vec<_> = policy
            .iter()
            .flat_map(|policy| crate::policy_report::credentials(policy.composed()))
            .collect();
        let has_broker = pinfold_sandbox::has_gate();
        let rings = match sandbox.as_ref().map(Outcome::enforcement) {
            Ok("namespaces") if has_broker => {
                Ok("The client's own process sees the names of your files, and not their content.")
            }
            Ok("landlock") if has_broker => Ok(
                "A command can see the client's command line, and the client's own ports are open to this machine.",
            ),
            _ => Err("It needs Linux and a sandbox with a gate."),
        };
        if self.json {
            let policy = match &policy {
                Ok(policy) => {
                    json!({"valid": true, "profile": crate::policy_report::profile_name(policy.composed()), "sources": crate::policy_report::sources(policy.composed())})
                }
                Err(error) => json!({"valid": false, "error": error}),
            };
            print_json(&json!({
                           "version": env!("CARGO_PKG_VERSION"),
                           "sandbox": sandbox.is_ok(),
                           "enforcement": sandbox.as_ref().ok().map(Outcome::enforcement),
                           "error": sandbox.as_ref().err(),
                           "not_held": not_held,
                           "shortfalls": shortfalls,
                           "policy": policy,
                           "clients": clients,
                           "broker": has_broker,
            "agent": {"available": rings.is_ok(), "note": rings.unwrap_or_else(|cause| cause)},
                           "credentials": credentials,
                           "signing": signing.map(|key| json!({"key": key.as_ref().ok().map(|key| &key.public_key), "error": key.as_ref().err()})),
                       }))?;
        } else {
            say(format_args!("pinfold {}", env!("CARGO_PKG_VERSION")))?;
            match &sandbox {
                Ok(outcome) => say(format_args!(
                    "Sandbox: active ({}). A test write was refused.",
                    outcome.enforcement()
                )),
                Err(error) => say(format_args!(
                    "Sandbox: NOT AVAILABLE, so `pinfold run` refuses to run; {error}"
                )),
            }?;
            shortfalls.iter().try_for_each(|cause| {
                say(format_args!("  It is weaker than it could be; {cause}"))
            })?;
            not_held
                .iter()
                .try_for_each(|gap| say(format_args!("  Not held: {}", gap.text)))?;
            match signing {
                Some(Ok(key)) => say(format_args!("Commit signing: with {}", key.public_key))?,
                Some(Err(cause)) => say(format_args!("Commit signing: NOT AVAILABLE; {cause}."))?,
                None => {}
            }
            match rings {
                Ok(note) => say(format_args!(
                    "Whole agent: `pinfold agent CLIENT` confines it. {note}"
                )),
                Err(cause) => say(format_args!("Whole agent: NOT AVAILABLE. {cause}")),
            }?;
            match has_broker {
                true => say("Broker: git and gh stay in the sandbox, and never hold your logins."),
                false => say(
                    "Broker: NOT AVAILABLE, so a line that needs a credential runs on the host.",
                ),
            }?;
            credentials
                .iter()
                .try_for_each(|credential| say(format_args!("  {credential}")))?;
            match &policy {
                Ok(policy) => crate::policy_report::print_head(policy.composed()),
                Err(error) => say(format_args!("Policy: BROKEN, so nothing runs; {error}")),
            }?;
            for (client, protection) in CLIENTS
                .iter()
                .zip(&clients)
                .filter(|(_, protection)| protection.present)
            {
                say(format_args!(
                    "{}: {}",
                    client.title,
                    match (protection.protected, protection.managed) {
                        (true, true) => "protected, by the administrator's settings",
                        (true, false) => "protected",
                        (false, _) => "NOT PROTECTED",
                    }
                ))?;
                let unseen = protection
                    .unseen
                    .iter()
                    .filter(|_| protection.installed)
                    .map(|gap| format!("Not seen: {gap}."));
                let flags = protection
                    .flags
                    .iter()
                    .map(|flags| format!("Its hook runs with {flags}."));
                let mut lines = protection
                    .problems
                    .iter()
                    .cloned()
                    .chain(protection.cautions())
                    .chain(flags)
                    .chain(unseen);
                lines.try_for_each(|line| say(format_args!("  {line}")))?;
            }
        }
        Ok(if policy.is_err() {
            USAGE
        } else {
            u8::from(sandbox.is_err())
        })
    }
}
