//! Which calls open a secret. A yes to one of them holds only once.

use pinfold_policy::{Access, MatchKind, Policy, Target};
use pinfold_shell::{Concern, is_credential};

use crate::request::Request;

pub(crate) fn opens_secret(policy: &Policy, request: &Request) -> bool {
    let is_secret = |target: &Target| match policy.files.judge(Access::Read, target).matched {
        MatchKind::Credential => true,
        MatchKind::Granted | MatchKind::RuntimeBase => false,
        _ => is_credential(target.real()),
    };
    match request {
        Request::Files(_, targets) => targets.iter().any(|target| is_secret(&target.subject)),
        Request::Shell(line) => {
            let findings = &line.effects.findings;
            findings
                .iter()
                .any(|finding| finding.concern == Concern::ShowCredential)
                || line
                    .places
                    .iter()
                    .any(|place| !place.usage.in_script && is_secret(&place.target.subject))
        }
        _ => false,
    }
}
