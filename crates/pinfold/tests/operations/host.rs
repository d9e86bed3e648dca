//! A machine with operations, and stand-ins for the vendors' tools.

use serde_json::Value;

use crate::fixture::{Fixture, Said, said, users};

/// Runs `test` in an empty project, as whoever runs the tests and, if that is root, as an ordinary
/// user.
pub(crate) fn as_each_user(test: impl Fn(&Fixture)) {
    users().iter().for_each(|user| test(&Fixture::empty(*user)));
}

impl Fixture {
    /// Declares the operation `work`.
    pub(crate) fn declare(&self, script: &str) {
        self.policy(&format!(
            "[operations.work]\ncommand = ['sh', '-c', {script:?}, '{{scratch}}']"
        ));
    }

    /// Makes a program, named from the home, that notes its arguments and then runs `script`.
    pub(crate) fn stand_in(&self, name: &str, script: &str) {
        let note = r#"(IFS='|'; echo "${0##*/}|$*") >> ~/calls"#;
        self.write("source", &format!("#!/bin/sh\n{note}\n{script}\n"));
        self.host(&format!("install -D ~/source ~/{name}"));
    }

    /// The stand-ins' calls since the last look, with `|` between words and short names for
    /// folders.
    pub(crate) fn calls(&self) -> Vec<String> {
        let mut calls = self.read("calls").unwrap_or_default();
        self.write("calls", "");
        if let Some(scratch) = self.latest()["scratch"].as_str() {
            calls = calls.replace(scratch, "SCRATCH");
        }
        calls
            .replace(self.project.to_str().unwrap(), "PROJECT")
            .lines()
            .map(Into::into)
            .collect()
    }

    /// `pinfold op WORDS`, with `~/bin` on `PATH`.
    pub(crate) fn op(&self, words: &str) -> Said {
        let path = format!("{0}/project/bin:{0}/bin:/usr/bin:/bin", self.home.display());
        said(
            self.command(&["op"])
                .args(words.split(' '))
                .env("PATH", path),
        )
    }

    pub(crate) fn latest(&self) -> Value {
        self.op("status --json").json()["operations"][0].clone()
    }
}
