//! Secrets that people leave in folders that are granted whole: skills, plugins and installations.
//!
//! They are looked for, and closed one by one. A pattern would be a hole in every such grant, and
//! a hole sends every open through the gate.

use std::collections::VecDeque;
use std::fs;
use std::path::{Path, PathBuf};

use super::collector::Collector;
use crate::environment::has_address_with_password;
use crate::files::{Entry, Role};
use crate::git::read_small;
use crate::origin::{Origin, Source};

/// The search is part of every launch, so it ends after this many folders, the shallowest first.
const MAX_FOLDERS: usize = 512;
/// Other people's code, which is large and holds test keys and certificates.
const DEPENDENCIES: &[&str] = &["node_modules", "site-packages", "lib", "include", "vendor"];
const NAMES: &[&str] = &[
    ".aws",
    ".ssh",
    ".netrc",
    ".git-credentials",
    ".credentials.json",
    "credentials.json",
    "secrets.json",
    "token.json",
    "id_rsa",
    "id_ecdsa",
    "id_ed25519",
];

fn is_secret(name: &str) -> bool {
    let name = name.to_lowercase();
    let is_public = ["example", "sample", "template", "cert"]
        .iter()
        .any(|word| name.contains(word));
    let has_ending = [".env", ".pem", ".key"]
        .iter()
        .any(|ending| name.ends_with(ending));
    NAMES.contains(&&*name) || (!is_public && (has_ending || name.starts_with(".env.")))
}

impl Collector<'_> {
    /// Closes the secrets in a real folder, and in its subfolders down to `depth`.
    pub(super) fn close_secrets_in(&mut self, top: &Path, depth: usize) {
        let mut pending = VecDeque::from([(top.to_owned(), depth)]);
        for _ in 0..MAX_FOLDERS {
            let Some((folder, depth)) = pending.pop_front() else {
                return;
            };
            for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
                let name = entry.file_name();
                let name = name.to_string_lossy();
                if is_secret(&name) {
                    self.close_credential(entry.path());
                } else if name == ".git" {
                    // It may have been cloned with a token in the address.
                    let settings = entry.path().join("config");
                    if read_small(&settings).is_some_and(|text| {
                        has_address_with_password(&String::from_utf8_lossy(&text))
                    }) {
                        self.close_credential(settings);
                    }
                } else if depth > 0
                    && !DEPENDENCIES.contains(&&*name)
                    && entry.file_type().is_ok_and(|kind| kind.is_dir())
                {
                    pending.push_back((entry.path(), depth - 1));
                }
            }
        }
    }

    /// Leaves a real path out of the automatic grants. If it is a link, its target is not touched.
    pub(super) fn close_credential(&mut self, real: PathBuf) {
        let origin = Origin::automatic(Source::BuiltIn, "credentials");
        self.entries
            .push(Entry::subtree(Role::Credential, real, origin));
    }
}
