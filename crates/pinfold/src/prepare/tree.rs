//! Reads the files of the project that is prepared: never past its top, and never one that the
//! policy withholds.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{ErrorKind, Read};
use std::path::{Component, Path, PathBuf};

use ignore::WalkBuilder;
use pinfold_policy::{Access, MatchKind, Policy, Target, hash_of};

const MAX_FILES: usize = 20_000;
const MAX_BYTES: u64 = 256 << 20;
/// Folders that hold what was installed or built, and no member of a workspace.
const OUTPUT_FOLDERS: [&str; 4] = ["node_modules", "target", "vendor", "venv"];

/// What is wrong with a project, and how to mend it.
pub(super) type Problem = String;

pub(super) struct Tree<'a> {
    pub(super) root: PathBuf,
    pub(super) policy: &'a Policy,
}

impl Tree<'_> {
    /// The real path of a name, whether or not something is there.
    pub(super) fn locate(&self, name: &Path) -> Result<PathBuf, Problem> {
        let is_plain = name
            .components()
            .all(|step| matches!(step, Component::Normal(_) | Component::CurDir));
        let real = Target::resolve(&self.root, name)
            .ok()
            .map(|target| target.real().to_owned());
        real.filter(|real| is_plain && real.starts_with(&self.root))
            .ok_or_else(|| {
                format!(
                    "{} leads out of the project. Keep it inside, with no link out.",
                    name.display()
                )
            })
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.root.join(name).symlink_metadata().is_ok()
    }

    /// The first of some names that is there.
    pub(super) fn first(&self, names: &'static str) -> Option<&'static str> {
        names.split_whitespace().find(|name| self.has(name))
    }

    /// `None` if it is missing or withheld, which is the same to a confined step.
    fn bytes(&self, name: &Path, limit: u64) -> Result<Option<Vec<u8>>, Problem> {
        let real = self.locate(name)?;
        let failure =
            |cause: &dyn std::fmt::Display| format!("{} cannot be read: {cause}.", name.display());
        let too_large = format!("it is past the limit of {} KiB", limit >> 10);
        match real.metadata() {
            Err(error)
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
            {
                return Ok(None);
            }
            _ if self
                .policy
                .files
                .judge_real(Access::Read, &real, None)
                .matched
                > MatchKind::Granted =>
            {
                return Ok(None);
            }
            Ok(metadata) if !metadata.is_file() => {
                return Err(failure(&"it is not a regular file"));
            }
            Ok(metadata) if metadata.len() > limit => return Err(failure(&too_large)),
            _ => {}
        }
        let mut bytes = Vec::new();
        File::open(&real)
            .and_then(|file| file.take(limit + 1).read_to_end(&mut bytes))
            .map_err(|error| failure(&error))?;
        if bytes.len() as u64 > limit {
            Err(failure(&too_large))
        } else {
            Ok(Some(bytes))
        }
    }

    pub(super) fn text(&self, name: &str, limit: u64) -> Result<Option<String>, Problem> {
        let bytes = self.bytes(name.as_ref(), limit)?;
        let text = bytes
            .map(String::from_utf8)
            .transpose()
            .map_err(|_| format!("{name} is not UTF-8. Save it as that."))?;
        Ok(text.map(|text| text.trim_start_matches('\u{feff}').to_owned()))
    }

    /// A hash of these files and folders, and of each file beneath the top that is named as one of
    /// `manifests`.
    pub(super) fn digest(&self, inputs: &[String], manifests: &[&str]) -> Result<String, Problem> {
        let mut members = WalkBuilder::new(&self.root);
        members
            .parents(false)
            .git_global(false)
            .git_exclude(false)
            .ignore(false)
            .require_git(false);
        members.filter_entry(|entry| !OUTPUT_FOLDERS.iter().any(|name| entry.file_name() == *name));
        let members = members
            .max_depth(manifests.is_empty().then_some(0))
            .build()
            .flatten();
        let members =
            members.filter(|entry| manifests.iter().any(|name| entry.file_name() == *name));
        let mut paths: BTreeSet<PathBuf> = members
            .map(|entry| entry.into_path())
            .take(MAX_FILES + 1)
            .collect();
        let mut lines = vec![format!("{:?}", self.root)];
        let mut folders = BTreeSet::new();
        paths.extend(
            inputs
                .iter()
                .map(|input| self.locate(input.as_ref()))
                .collect::<Result<Vec<_>, _>>()?,
        );
        let mut room = MAX_BYTES;
        while let Some(path) = paths.pop_first() {
            let name = path.strip_prefix(&self.root).unwrap_or(&path);
            let real = self.locate(name)?;
            let content = if !real.is_dir() {
                self.bytes(name, room)?
                    .inspect(|bytes| room -= bytes.len() as u64)
                    .map(|bytes| hash_of(&bytes))
            } else if folders.insert(real.clone()) {
                let entries = real
                    .read_dir()
                    .map_err(|error| format!("{} cannot be listed: {error}.", name.display()))?;
                paths.extend(
                    entries
                        .flatten()
                        .map(|entry| entry.path())
                        .take(MAX_FILES + 1),
                );
                Some("folder".into())
            } else {
                None
            };
            lines.push(format!("{name:?} {real:?} {content:?}"));
            if lines.len() + paths.len() > MAX_FILES {
                return Err(format!(
                    "There are more than {MAX_FILES} inputs. Name only those that decide the set-up."
                ));
            }
        }
        Ok(hash_of(lines.join("\n").as_bytes()))
    }
}
