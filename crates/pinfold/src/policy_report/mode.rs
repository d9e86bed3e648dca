//! How this machine confines a command, found by confining one.

use std::fs::File;
use std::sync::OnceLock;

use pinfold_sandbox::{Enforcement, Gap, Layout, MARKER};

use crate::Policy;

pub(super) struct Mode {
    /// `None` where no sandbox starts.
    pub(super) enforcement: Option<Enforcement>,
    pub(super) not_held: Vec<Gap>,
    has_gate: bool,
}

fn named(name: &str) -> Option<Enforcement> {
    serde_json::from_value(name.into()).ok()
}

impl Mode {
    pub(super) fn of_this_machine() -> &'static Self {
        static MODE: OnceLock<Mode> = OnceLock::new();
        MODE.get_or_init(|| {
            Self::around_this_process()
                .or_else(Self::tried)
                .unwrap_or(Self {
                    enforcement: None,
                    not_held: Vec::new(),
                    has_gate: false,
                })
        })
    }

    /// A trial inside a sandbox would describe a nested one, not the one that holds there.
    fn around_this_process() -> Option<Self> {
        pinfold_sandbox::policy_in_force().ok()??;
        let enforcement = named(&std::env::var(MARKER).ok()?)?;
        Some(Self {
            enforcement: Some(enforcement),
            not_held: pinfold_sandbox::gaps_with_gate(enforcement),
            has_gate: true,
        })
    }

    fn tried() -> Option<Self> {
        let policy = Policy::builder()
            .project("/")
            .profile("restricted-unattended")
            .build()
            .ok()?;
        let command = policy.command("/bin/sh").args(["-c", ":"]).current_dir("/");
        let outcome = command.stdin(File::open("/dev/null").ok()?).run().ok()?;
        Some(Self {
            enforcement: Some(named(outcome.enforcement())?),
            not_held: outcome.not_held().to_vec(),
            has_gate: outcome.not_held().iter().all(|gap| gap.id != "blocks"),
        })
    }

    /// The policy's layout here, and what a person should know of it, a line each.
    pub(super) fn describe(
        &self,
        policy: &pinfold_policy::Policy,
        has_hosts: bool,
    ) -> (Layout, Vec<String>) {
        let Some(enforcement) = self.enforcement else {
            let line = "Mode: none. No sandbox starts on this machine; `pinfold status` says why.";
            return (Layout::of(policy), vec![line.into()]);
        };
        let mut lines = vec![format!("Mode: {}", enforcement.name())];
        let layout = match Layout::on_host(policy, enforcement, self.has_gate) {
            Ok(layout) => layout,
            Err(error) => {
                lines.push(format!("No command starts under this policy: {error}"));
                return (Layout::of(policy), lines);
            }
        };
        let loopback = match enforcement {
            Enforcement::Namespaces => "a loopback of its own",
            Enforcement::Landlock if self.has_gate => "its own ports on this machine's loopback",
            Enforcement::Landlock => "none",
            _ => "as the Seatbelt profile allows",
        };
        let hosts = if has_hosts && self.has_gate {
            ", and the hosts that the policy lists"
        } else {
            ""
        };
        let reads = match enforcement {
            _ if layout.gates_reads && self.has_gate => "held by name, so opening files is slower",
            Enforcement::Namespaces => "held by mounts and Landlock, at no cost",
            Enforcement::Landlock => "held by Landlock, at no cost",
            _ => "held by Seatbelt",
        };
        lines.extend([
            format!("Network: {loopback}{hosts}"),
            format!("Reads: {reads}"),
        ]);
        lines.extend(
            self.not_held
                .iter()
                .map(|gap| format!("Not held: {}", gap.text)),
        );
        (layout, lines)
    }
}
