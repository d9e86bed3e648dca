//! What can be shown without a Mac: the profile, by a reader of its language, and the launcher,
//! with a stand-in for `sandbox-exec` that confines nothing.

mod launching;
mod profiles;
mod reader;

use std::fs;
use std::path::PathBuf;

use pinfold_policy::formats::Format;
use pinfold_policy::{HostContext, Layer, Platform, Policy, Source};

/// A throwaway home with a project in it.
struct Home {
    _folder: tempfile::TempDir,
    home: PathBuf,
    project: PathBuf,
}

impl Home {
    fn with_project(name: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let home = folder.path().canonicalize().unwrap().join("home");
        let project = home.join(name);
        fs::create_dir_all(&project).unwrap();
        Self {
            _folder: folder,
            home,
            project,
        }
    }

    fn new() -> Self {
        Self::with_project("project")
    }

    fn layer(&self, body: &str, source: fn(std::sync::Arc<std::path::Path>) -> Source) -> Layer {
        let file = self.home.with_file_name("policy.toml");
        Format::of(&file)
            .parse(
                &format!("version = 1\n{body}"),
                source(file.as_path().into()),
            )
            .unwrap()
    }

    /// As on a Mac, for a run of `go`, which has a cache.
    fn compose(&self, layers: Vec<Layer>) -> Policy {
        let variables = [
            ("PATH", "/usr/bin:/bin"),
            ("GITHUB_TOKEN", "dummy-secret-value"),
        ];
        let context = HostContext {
            project: self.project.clone(),
            home: self.home.clone(),
            variables: pinfold_policy::Secret(
                variables
                    .map(|(name, value)| (name.into(), value.into()))
                    .into(),
            ),
            command: vec!["go".into()],
            binary: None,
            session: None,
            ring: None,
            platform: Platform::MacOs,
        };
        Policy::compose(layers, context).unwrap()
    }

    fn policy(&self, body: &str) -> Policy {
        self.compose(vec![self.layer(body, Source::User)])
    }
}
