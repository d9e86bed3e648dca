//! `pinfold policy lint` and `pinfold policy test`.

use std::path::PathBuf;

use clap::Args;
use serde_json::json;

use super::error::Exit;
use crate::Call;
use crate::args::{Common, load};
use crate::terminal::{print_json, say};

#[derive(Args)]
pub(crate) struct Review {
    /// The policy to examine, in place of yours
    #[arg(conflicts_with = "policy")]
    file: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    common: Common,
}

impl Review {
    fn policy(&self) -> Result<crate::Policy, crate::PolicyError> {
        load(
            self.file
                .iter()
                .fold(self.common.options().builder(), crate::PolicyBuilder::file),
        )
    }

    pub(crate) fn lint(self) -> Exit {
        let findings = crate::policy_report::findings(self.policy()?.composed());
        if self.json {
            print_json(&json!({ "findings": findings }))?;
        } else if findings.is_empty() {
            say("No findings.")?;
        } else {
            findings.iter().try_for_each(|finding| say(&finding.text))?;
        }
        Ok(u8::from(!findings.is_empty()))
    }

    pub(crate) fn test(self) -> Exit {
        let policy = self.policy()?;
        let tests: Vec<_> = policy
            .composed()
            .layers
            .iter()
            .flat_map(|layer| &layer.expectations)
            .collect();
        let decided = tests.iter().map(|test| {
            (
                test,
                policy.decide(&Call::of_kind(test.value.kind.name(), &test.origin.text)),
            )
        });
        let failures: Vec<_> = decided
            .filter(|(test, decision)| decision.verdict() != test.value.verdict)
            .collect();
        let passed = tests.len() - failures.len();
        if self.json {
            let failures = failures.iter().map(|(test, decision)| {
                let file = test.origin.source.file().map(|file| file.to_string_lossy());
                json!({"kind": test.value.kind.name(), "subject": test.origin.text, "file": file, "line": test.origin.line, "expected": test.value.verdict, "decision": decision})
            });
            print_json(&json!({"passed": passed, "failures": failures.collect::<Vec<_>>()}))?;
        } else {
            for (test, decision) in &failures {
                say(format_args!(
                    "{} {}: expected {}, got {}.",
                    test.value.kind.name(),
                    test.origin,
                    test.value.verdict,
                    decision.verdict()
                ))?;
                decision
                    .reasons()
                    .iter()
                    .try_for_each(|reason| say(format_args!("  {reason}")))?;
            }
            if tests.is_empty() {
                say("The policy has no [[test]] entries.")?;
            }
            say(format_args!("{passed} passed, {} failed", failures.len()))?;
        }
        Ok(u8::from(!failures.is_empty()))
    }
}
