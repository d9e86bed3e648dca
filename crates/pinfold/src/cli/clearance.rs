//! The right to run a judged line in one place. It comes only from an allow, or from the person's yes.

use super::launch::Launch;
use crate::approval::{Answer, Need, Question};
use crate::flags::Fallible;
use crate::line::host_search_path;
use crate::{Decision, Outcome, Policy, Run, Verdict};

pub(crate) struct Clearance {
    need: Need,
    by_person: bool,
}

impl Clearance {
    pub(crate) fn by_policy(decision: &Decision) -> Option<Self> {
        let details = decision.shell.as_ref().filter(|_| decision.verdict() == Verdict::Allow)?;
        Some(Self { need: Need::of(details), by_person: details.was_seen })
    }

    pub(crate) fn by_person(answer: Answer, question: &Question) -> Option<Self> {
        question.need.clone().filter(|_| answer != Answer::No).map(|need| Self { need, by_person: true })
    }

    pub(crate) fn need(&self) -> &Need {
        &self.need
    }

    /// The policy that holds the line while it runs.
    pub(crate) fn widen(&self, policy: &Policy) -> Fallible<Policy> {
        self.need.widen(policy, self.by_person)
    }

    /// Runs under the policy that `widen` gave.
    pub(crate) fn run(&self, policy: &Policy, launch: &Launch<'_>) -> Fallible<Outcome> {
        let Launch { words, cwd, .. } = launch;
        if self.need.run == Run::Host {
            let mut command = std::process::Command::new(&words[0]);
            command.args(&words[1..]).current_dir(cwd);
            // Nobody has seen this line, so its programs must be the ones that their names say.
            if !self.by_person && policy.0.profiles.has(pinfold_policy::Profile::Standard) {
                command.env("PATH", host_search_path(&policy.0));
            }
            return Ok(Outcome::of_host(pinfold_sandbox::run_unconfined(command)?));
        }
        Ok(launch.confined(policy)?)
    }
}
