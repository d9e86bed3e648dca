//! `pinfold policy lint` and `pinfold policy test`.

use std::path::PathBuf;

use clap::Args;
use pinfold_policy::{Kind, Note, Policy};
use serde_json::json;

use super::{Common, Exit, load};
use crate::Call;
use crate::terminal::{complain, print_json, say};
use crate::tools::{Capability, capability};

#[derive(Args)]
pub(super) struct Review {
    /// The policy to examine, in place of yours
    #[arg(conflicts_with = "policy")]
    file: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    common: Common,
}

/// What is wrong with the policy's rules.
pub(super) fn findings(policy: &Policy) -> Vec<Note> {
    pinfold_policy::lint(policy).into_iter().chain(misfiled(policy)).collect()
}

/// The rules that cannot match what they plainly aim at.
pub(super) fn mistakes(policy: &Policy) -> Vec<Note> {
    pinfold_policy::mistakes(policy).into_iter().chain(misfiled(policy)).collect()
}

pub(super) fn warn_of_mistakes(policy: &Policy) {
    mistakes(policy).iter().for_each(|mistake| complain(format_args!("WARNING: {}", mistake.text)));
}

fn misfiled(policy: &Policy) -> impl Iterator<Item = Note> {
    policy.rules().filter(|rule| rule.value.kind == Kind::Tool).filter_map(|rule| {
        let name = rule.origin.text.split_once('(')?.1.trim_end_matches(')').trim().trim_end_matches(":*");
        let kind = match capability(name)? {
            Capability::Read | Capability::Search | Capability::Glob => "Read",
            Capability::Write | Capability::Edit | Capability::Patch => "Write",
            Capability::Shell | Capability::ForeignShell => "Shell",
            Capability::Fetch => "Url",
            Capability::Delegate => return None,
        };
        Some(rule.origin.note("never-matches", format_args!("never matches: {kind} rules judge that tool.")))
    })
}

impl Review {
    fn policy(&self) -> Result<crate::Policy, crate::PolicyError> {
        load(self.file.iter().fold(self.common.builder(), crate::PolicyBuilder::file))
    }

    pub(super) fn lint(self) -> Exit {
        let findings = findings(&self.policy()?.0);
        if self.json {
            print_json(&json!({ "findings": findings }))?;
        } else if findings.is_empty() {
            say("No findings.")?;
        } else {
            findings.iter().try_for_each(|finding| say(&finding.text))?;
        }
        Ok(u8::from(!findings.is_empty()))
    }

    pub(super) fn test(self) -> Exit {
        let policy = self.policy()?;
        let tests: Vec<_> = policy.0.layers.iter().flat_map(|layer| &layer.expectations).collect();
        let decided =
            tests.iter().map(|test| (test, policy.decide(&Call::of_kind(test.value.kind, &test.origin.text))));
        let failures: Vec<_> = decided.filter(|(test, decision)| decision.verdict() != test.value.verdict).collect();
        let passed = tests.len() - failures.len();
        if self.json {
            let failures = failures.iter().map(|(test, decision)| {
                let file = test.origin.source.file().map(|file| file.to_string_lossy());
                json!({"kind": test.value.kind, "subject": test.origin.text, "file": file, "line": test.origin.line, "expected": test.value.verdict, "decision": decision})
            });
            print_json(&json!({"passed": passed, "failures": failures.collect::<Vec<_>>()}))?;
        } else {
            for (test, decision) in &failures {
                say(format_args!(
                    "{} {}: expected {}, got {}.",
                    test.value.kind,
                    test.origin,
                    test.value.verdict,
                    decision.verdict()
                ))?;
                decision.reasons().iter().try_for_each(|reason| say(format_args!("  {reason}")))?;
            }
            if tests.is_empty() {
                say("The policy has no [[test]] entries.")?;
            }
            say(format_args!("{passed} passed, {} failed", failures.len()))?;
        }
        Ok(u8::from(!failures.is_empty()))
    }
}
