//! A project, and the person who prepares it.

use std::process::Command;

use serde_json::Value;

use crate::fixture::{Fixture, Said, said};

pub(crate) struct Checkout<'a> {
    pub(crate) fixture: &'a Fixture,
    pub(crate) variables: Vec<(&'static str, String)>,
}

impl<'a> Checkout<'a> {
    pub(crate) fn of(fixture: &'a Fixture) -> Self {
        Self {
            fixture,
            variables: Vec::new(),
        }
    }

    /// One whose declaration starts with `keys`, and has these scripts as its steps.
    pub(crate) fn declaring(fixture: &'a Fixture, keys: &str, scripts: &[&str]) -> Self {
        let steps = scripts
            .iter()
            .map(|script| format!("[[prepare]]\ncommand = 'sh'\nargs = ['-ec', {script:?}]\n"));
        fixture.write(
            "project/.pinfold-prepare.toml",
            &format!("version = 1\n{keys}\n{}", String::from_iter(steps)),
        );
        Self::of(fixture)
    }

    pub(crate) fn command(&self, words: &[&str]) -> Command {
        let mut command = self.fixture.command(words);
        command.envs(self.variables.iter().cloned());
        command
    }

    #[track_caller]
    pub(crate) fn host(&self, script: &str) -> String {
        said(
            self.fixture
                .program("sh")
                .args(["-ec", script])
                .envs(self.variables.iter().cloned()),
        )
        .ok()
    }

    pub(crate) fn confined(&self, script: &str) -> Said {
        said(&mut self.command(&["run", "--", "sh", "-ec", script]))
    }

    #[track_caller]
    pub(crate) fn preflight(&self, flags: &[&str]) -> Value {
        said(&mut self.command(&[&["prepare", "--check", "--json"], flags].concat())).json()
    }

    #[track_caller]
    pub(crate) fn is(&self, state: &str) {
        let report = self.preflight(&[]);
        assert_eq!(report["state"], state, "{report:#}");
    }

    #[track_caller]
    pub(crate) fn fingerprint(&self, flags: &[&str]) -> String {
        let report = self.preflight(flags);
        report["fingerprint"]
            .as_str()
            .unwrap_or_else(|| panic!("{report:#}"))
            .into()
    }

    pub(crate) fn approving(&self, fingerprint: &str, flags: &[&str]) -> Said {
        said(&mut self.command(&[&["prepare", "--approve", fingerprint], flags].concat()))
    }

    /// Approves the plan as it is now.
    #[track_caller]
    pub(crate) fn prepare(&self, flags: &[&str]) -> Said {
        self.approving(&self.fingerprint(flags), flags)
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.fixture.project.join(name).exists()
    }
}
