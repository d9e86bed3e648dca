//! What the person has granted for the length of a session.

use std::collections::BTreeSet;

use pinfold_policy::{Layer, Policy, Setting, ShellMode, Source};

/// Something that the person can grant for the length of a session.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Grant {
    /// Plain reads of ordinary paths outside the project run unasked.
    OutsideRead,
    /// Whatever does no harm runs unasked, also on the host.
    GuardedYolo,
    /// Lines are judged and run as on a machine that has no sandbox.
    NoSandbox,
}

/// How the grant for one command line starts.
pub(crate) const LINE_GRANT: &str = "line:";
/// Says that a block could not be written to the ledger. It is kept among the grants because they
/// need no disk.
pub(crate) const UNRECORDED: &str = "unrecorded-blocks";

impl Grant {
    /// Its name on the command line and in the ledger.
    pub fn name(self) -> &'static str {
        match self {
            Self::OutsideRead => "outside-read",
            Self::GuardedYolo => "guarded-yolo",
            Self::NoSandbox => "no-sandbox",
        }
    }

    /// Why the policy gives this grant no effect, if it does not.
    pub(crate) fn obstacle(self, policy: &Policy) -> Option<String> {
        let settings = &policy.settings;
        let setting = match self {
            Self::GuardedYolo if settings.shell_mode() != ShellMode::GuardedYolo => {
                Setting::ShellMode
            }
            Self::NoSandbox if !policy.may_use_host() => Setting::AllowBypass,
            Self::NoSandbox if settings.is_on(Setting::SandboxRequired) => Setting::SandboxRequired,
            _ => return None,
        };
        Some(
            settings
                .get(setting)
                .origin
                .as_ref()
                .map_or(setting.name().into(), ToString::to_string),
        )
    }
}

/// The grants that a session holds.
#[derive(Debug, Clone, Default)]
pub struct Grants(pub(crate) BTreeSet<String>);

impl Grants {
    pub(crate) fn has(&self, grant: Grant) -> bool {
        self.0.contains(grant.name())
    }

    /// The standing grants, and the number of approved lines.
    pub(crate) fn summary(&self) -> (Vec<&str>, usize) {
        let grants = self
            .0
            .iter()
            .map(String::as_str)
            .filter(|grant| *grant != UNRECORDED);
        let (lines, standing): (Vec<&str>, _) =
            grants.partition(|grant| grant.starts_with(LINE_GRANT));
        (standing, lines.len())
    }

    /// The statement that puts guarded YOLO into effect, if that is granted and no flag names a
    /// mode.
    pub(super) fn layer(&self, others: &[Layer]) -> Option<Layer> {
        let mut inline = others
            .iter()
            .filter(|layer| layer.source == Source::Inline)
            .flat_map(|layer| &layer.settings);
        if !self.has(Grant::GuardedYolo) || inline.any(|each| each.value.0 == Setting::ShellMode) {
            return None;
        }
        let mut layer = Layer::new(Source::Inline);
        layer
            .set(Setting::ShellMode, Grant::GuardedYolo.name(), None)
            .ok()?;
        Some(layer)
    }
}
