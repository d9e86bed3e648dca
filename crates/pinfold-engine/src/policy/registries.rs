//! The package registries that the person has allowed always for one project. They are kept with
//! Pinfold's records, which no agent can read or write.

use std::collections::BTreeSet;
use std::io;
use std::path::PathBuf;

use pinfold_policy::{HostContext, Layer, PolicyError, Registries, Source, hash_of};
use serde::{Deserialize, Serialize};

use crate::state::Records;

/// These names are a stored format.
#[derive(Default, Serialize, Deserialize)]
struct Record {
    /// For a person who looks at the file. The file's name is what ties it to the project.
    project: String,
    presets: BTreeSet<String>,
}

/// One project's record.
pub struct ProjectRegistries {
    records: Records,
    name: String,
    project: String,
}

impl ProjectRegistries {
    /// That of the context's project.
    pub fn of(context: &HostContext) -> Self {
        Self {
            records: Records::of(context, "registries"),
            name: hash_of(context.project.as_os_str().as_encoded_bytes()),
            project: context.project.to_string_lossy().into(),
        }
    }

    /// Adds presets such as `@npm`, and returns the file that holds them.
    pub(crate) fn allow(&self, presets: &[String]) -> io::Result<PathBuf> {
        let mut record: Record = self.records.read(&self.name)?.unwrap_or_default();
        record.project.clone_from(&self.project);
        record.presets.extend(presets.iter().cloned());
        self.records.replace(&self.name, &record)?;
        Ok(self.records.path(&self.name))
    }

    /// Takes them all back. Tells whether there were any.
    pub fn forget(&self) -> bool {
        self.records.remove(&self.name)
    }

    /// The statement that allows them. A record that cannot be read allows nothing, so that the
    /// person is asked again.
    pub(super) fn layer(&self) -> Result<Option<Layer>, PolicyError> {
        match self.records.read::<Record>(&self.name) {
            Ok(Some(record)) => layer_allowing(&record.presets).map(Some),
            Ok(None) | Err(_) => Ok(None),
        }
    }
}

/// The statement that lets confined commands reach these registries.
pub(crate) fn layer_allowing<'a>(
    presets: impl IntoIterator<Item = &'a String>,
) -> Result<Layer, PolicyError> {
    let mut layer = Layer::new(Source::Inline);
    for preset in presets {
        if Registries::is_for_packages(preset) {
            layer.allow_host(preset, None)?;
        }
    }
    Ok(layer)
}
