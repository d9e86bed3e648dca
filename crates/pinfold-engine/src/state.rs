//! Small stored records: one JSON file each, in a private folder, with the format's version.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use pinfold_policy::HostContext;
use pinfold_policy::sources::{create_private_folder, private_file};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    #[serde(flatten)]
    record: T,
}

/// A folder of records.
pub struct Records(PathBuf);

/// Unguessable text: two hexadecimal digits for each of `N` bytes.
pub fn random_id<const N: usize>() -> io::Result<String> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map_err(|error| io::Error::other(error.to_string()))?;
    Ok(bytes.iter().map(|byte| format!("{byte:02x}")).collect())
}

impl Records {
    pub fn of(context: &HostContext, kind: &str) -> Self {
        Self(context.state_folder().join(kind))
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    fn failure(path: &Path, error: &io::Error) -> io::Error {
        io::Error::new(
            error.kind(),
            format!("cannot use {}: {error}", path.display()),
        )
    }

    /// Opens a file of the folder for writing, and makes what is missing.
    pub fn open(&self, name: &str) -> io::Result<File> {
        let open = || {
            private_file()
                .read(true)
                .write(true)
                .create(true)
                .open(self.path(name))
        };
        let opened = open().or_else(|_| create_private_folder(&self.0).and_then(|()| open()));
        opened.map_err(|error| Self::failure(&self.path(name), &error))
    }

    /// Stores a record under a name that nobody can know yet.
    pub fn create(&self, name: &str, record: &impl Serialize) -> io::Result<()> {
        let written = self.open(name)?.write_all(&serde_json::to_vec(&Versioned {
            version: VERSION,
            record,
        })?);
        written.map_err(|error| Self::failure(&self.path(name), &error))
    }

    /// Stores a record so that a reader sees the old one or the new.
    pub fn replace(&self, name: &str, record: &impl Serialize) -> io::Result<()> {
        let draft = format!("{}.draft", random_id::<8>()?);
        let replaced = self
            .create(&draft, record)
            .and_then(|()| fs::rename(self.path(&draft), self.path(name)));
        replaced.inspect_err(|_| _ = self.remove(&draft))
    }

    /// `None` if there is no such record. One that cannot be read is an error.
    pub fn read<T: DeserializeOwned>(&self, name: &str) -> io::Result<Option<T>> {
        let parse = |bytes: Vec<u8>| match serde_json::from_slice::<Versioned<()>>(&bytes)?.version
        {
            VERSION => Ok(Some(serde_json::from_slice(&bytes)?)),
            _ => Err(io::Error::other(
                "it was written by a later version of Pinfold",
            )),
        };
        match fs::read(self.path(name)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            read => read
                .and_then(parse)
                .map_err(|error| Self::failure(&self.path(name), &error)),
        }
    }

    /// Whether this call removed it.
    pub fn remove(&self, name: &str) -> bool {
        fs::remove_file(self.path(name)).is_ok()
    }

    pub fn age(&self, name: &str) -> Option<Duration> {
        Some(
            self.path(name)
                .symlink_metadata()
                .ok()?
                .modified()
                .ok()?
                .elapsed()
                .unwrap_or_default(),
        )
    }

    /// The names with their ages, the newest first.
    pub fn list(&self) -> Vec<(Duration, String)> {
        let names = fs::read_dir(&self.0)
            .into_iter()
            .flatten()
            .filter_map(|entry| entry.ok()?.file_name().into_string().ok());
        let mut aged: Vec<_> = names
            .filter_map(|name| Some((self.age(&name)?, name)))
            .collect();
        aged.sort();
        aged
    }

    /// Removes what is older than `life`, and all but the newest `kept`.
    pub fn sweep(&self, life: Duration, kept: usize) {
        let stale = self
            .list()
            .into_iter()
            .enumerate()
            .filter(|(rank, (age, _))| *rank >= kept || *age > life);
        stale.for_each(|(_, (_, name))| _ = self.remove(&name));
    }
}
