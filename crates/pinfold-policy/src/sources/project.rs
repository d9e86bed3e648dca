//! A project's policy, which counts only while it reads as it did when the user trusted it.

use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::read::{is_present, read_text};
use super::store::PolicyFile;
use crate::context::HostContext;
use crate::digest::hash_of;
use crate::error::PolicyError;
use crate::formats::Format;
use crate::git::Repository;
use crate::layer::Layer;
use crate::note::{Note, NoteId};
use crate::origin::Source;

/// The name of a project's policy.
pub const PROJECT_FILE: &str = ".pinfold.toml";

const VERSION: u32 = 1;

/// What the user trusted. The whole text is kept, so that its denies outlive a change to the file.
#[derive(Serialize, Deserialize)]
struct Record {
    version: u32,
    file: String,
    text: String,
}

/// Where a project's policy may be: in the project, at the top of its repository, and in any folder
/// above where one was trusted. The last keeps `git init` in a subfolder from shaking off a policy.
fn candidates(context: &HostContext) -> Vec<PathBuf> {
    let top = Repository::discover(context).map(|repository| repository.top);
    let has_records = is_present(&context.state_folder().join("trust"));
    let counts = |folder: &&Path| {
        *folder == context.project
            || Some(*folder) == top.as_deref()
            || (has_records && is_present(&record_of(&folder.join(PROJECT_FILE), context)))
    };
    context
        .project
        .ancestors()
        .filter(counts)
        .map(|folder| folder.join(PROJECT_FILE))
        .collect()
}

fn record_of(file: &Path, context: &HostContext) -> PathBuf {
    let name = hash_of(file.as_os_str().as_encoded_bytes());
    context.state_folder().join("trust").join(name + ".json")
}

fn trusted_text(record: &Path) -> Result<Option<String>, PolicyError> {
    if !is_present(record) {
        return Ok(None);
    }
    let damaged = |cause: &dyn std::fmt::Display| {
        PolicyError::new(format_args!(
            "this trust record cannot be used ({cause}): run `pinfold trust` again"
        ))
        .in_file(Some(record))
    };
    let stored: Record =
        serde_json::from_slice(&fs::read(record).map_err(|error| damaged(&error))?)
            .map_err(|error| damaged(&error))?;
    if stored.version == VERSION {
        Ok(Some(stored.text))
    } else {
        Err(damaged(&format_args!("version {}", stored.version)))
    }
}

/// A checkout can hold a FIFO or a link to a device under any name.
fn read_regular_file(file: &Path) -> Result<String, PolicyError> {
    if file.is_file() {
        read_text(file)
    } else {
        Err(PolicyError::new("this is not a regular file").in_file(Some(file)))
    }
}

/// In a project's file, `./` is the file's own folder, also when the work is in a folder beneath
/// it.
fn parse(file: &Path, text: &str) -> Result<Layer, PolicyError> {
    Ok(Format::Toml
        .parse(text, Source::Project(file.into()))?
        .based_at(&file.with_file_name("")))
}

/// The project's sources. A file that is untrusted, or has changed, yields only a warning and the
/// limits of the version that was last trusted.
pub fn project_layers(context: &HostContext) -> Result<Vec<Layer>, PolicyError> {
    let mut layers = Vec::new();
    for file in candidates(context) {
        let trusted = trusted_text(&record_of(&file, context))?;
        let warning = |id: NoteId, text: &str| Note {
            id,
            text: format!("{} {text}", file.display()),
            source: Some(file.clone()),
        };
        let (mut layer, note) = match trusted {
            None if !is_present(&file) => continue,
            None => {
                let text = "is NOT in force, its denies included, because you have not trusted it. Read it, then run `pinfold trust`.";
                (
                    Layer::new(Source::Inline),
                    Some(warning(NoteId::TrustMissing, text)),
                )
            }
            Some(text) if read_regular_file(&file).is_ok_and(|present| present == text) => {
                (parse(&file, &text)?, None)
            }
            Some(text) => {
                let said = if is_present(&file) {
                    "has changed since you trusted it, and is NOT in force. Only the limits that you trusted still hold. Read it, then run `pinfold trust`."
                } else {
                    "is gone. The limits that you trusted still hold until you run `pinfold trust --revoke`."
                };
                (
                    parse(&file, &text)?.without_grants(),
                    Some(warning(NoteId::TrustOutdated, said)),
                )
            }
        };
        layer.notes.extend(note);
        layers.push(layer);
    }
    Ok(layers)
}

/// Trusts the project's files as they read now, and returns them with their text. A broken one is
/// not trusted.
pub fn trust(context: &HostContext) -> Result<Vec<(PathBuf, String)>, PolicyError> {
    let read = |file: PathBuf| {
        let text = read_regular_file(&file)?;
        parse(&file, &text).map(|_| (file, text))
    };
    let files: Vec<_> = candidates(context)
        .into_iter()
        .filter(|file| is_present(file))
        .map(read)
        .collect::<Result<_, _>>()?;
    if files.is_empty() {
        return Err(PolicyError::new(format_args!(
            "there is no {PROJECT_FILE} in {}",
            context.project.display()
        )));
    }
    for (file, text) in &files {
        let record = Record {
            version: VERSION,
            file: file.to_string_lossy().into_owned(),
            text: text.clone(),
        };
        PolicyFile::lock(&record_of(file, context))?
            .replace(&serde_json::to_string(&record).map_err(PolicyError::new)?)?;
    }
    Ok(files)
}

/// Forgets the project's files, and returns those that were trusted.
pub fn revoke(context: &HostContext) -> Result<Vec<PathBuf>, PolicyError> {
    let mut files = candidates(context);
    files.retain(|file| is_present(&record_of(file, context)));
    for record in files.iter().map(|file| record_of(file, context)) {
        fs::remove_file(&record).map_err(|error| PolicyError::new(error).in_file(Some(&record)))?;
    }
    Ok(files)
}
