//! The folders that a client is given in place of its own.
//!
//! Each holds links to the person's state, and copies of their settings with the hook in them. So
//! the hook needs no `install`, and a file that a new version of a client writes harms nothing.

use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::{Path, PathBuf};

use pinfold_engine::ring::RingRecords;
use pinfold_policy::sources::{create_private_folder, private_file};
use pinfold_policy::{HostContext, Ring, wild_matches};
use rustix::fs::OFlags;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::document::Document;
use super::error::{RingError, at};
use super::table::{CACHE, CLAUDE_JSON, Folder};

/// A larger file that no list names is some cache, and is left out.
const MAX_COPIED: u64 = 4 << 20;

/// A run's own folder. Its name is used again, because clients store paths that lead through it.
pub(super) struct RunFolder {
    pub(super) path: PathBuf,
    /// Locked, and holds the id of the last run.
    lock: File,
}

impl RunFolder {
    pub(super) fn take(context: &HostContext, client: &str) -> Result<Self, RingError> {
        let all = context
            .relocatable("XDG_DATA_HOME", ".local/share")
            .join("pinfold/agents");
        let all = create_private_folder(&all)
            .and_then(|()| all.canonicalize())
            .map_err(at(&all))?;
        let mut number = 0;
        loop {
            number += 1;
            let path = all.join(format!(
                "{}-{number}",
                client.replace(|each: char| !each.is_alphanumeric(), "_")
            ));
            let lock = private_file()
                .read(true)
                .write(true)
                .create(true)
                .open(path.with_extension("lock"))
                .map_err(at(&all))?;
            match lock.try_lock() {
                Ok(()) => return Ok(Self { path, lock }),
                Err(fs::TryLockError::WouldBlock) => {}
                Err(fs::TryLockError::Error(error)) => return Err(at(&all)(error)),
            }
        }
    }

    pub(super) fn tmp(&self) -> PathBuf {
        self.path.join("tmp")
    }

    /// Where a variable leads in this run.
    pub(super) fn place_of(&self, variable: &str) -> PathBuf {
        self.path.join(if variable == CACHE {
            "cache".into()
        } else {
            format!("home/{}", variable.to_lowercase())
        })
    }

    /// Removes all but the cache, and makes the folders anew.
    pub(super) fn clear(&self, ring: &Ring) -> Result<(), RingError> {
        for folder in [self.path.join("home"), self.tmp(), ring.handover_folder()] {
            pinfold_sandbox::remove_tree(&folder);
            create_private_folder(&self.path)
                .and_then(|()| fs::create_dir(&folder))
                .map_err(at(&folder))?;
        }
        create_private_folder(&self.place_of(CACHE)).map_err(at(&self.path))
    }

    /// Notes whose folder it is now, and clears up after a run that was killed.
    pub(super) fn claim(&mut self, context: &HostContext, id: &str) -> io::Result<()> {
        let last = io::read_to_string(&self.lock)?;
        if pinfold_engine::ring::is_id(&last) {
            let _ = pinfold_engine::session::end(&context.state_folder(), &last);
            RingRecords::remove(context, &last);
        }
        self.lock.rewind()?;
        self.lock.write_all(id.as_bytes())
    }
}

/// One of a client's folders, and what stands for it in this run.
pub(super) struct Mirror {
    pub(super) table: Folder,
    /// Where the table's variable leads for the person.
    base: PathBuf,
    pub(super) real: PathBuf,
    pub(super) own: PathBuf,
}

/// A file of state. A client that replaces it has replaced the link, and not the person's file.
#[derive(Serialize, Deserialize)]
pub(super) struct StateFile {
    own: PathBuf,
    real: PathBuf,
    is_checked: bool,
}

fn names_in(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries
        .filter_map(|entry| entry.file_name().into_string().ok())
        .collect()
}

fn is_listed(list: &str, name: &str) -> bool {
    list.split_whitespace()
        .any(|pattern| wild_matches(pattern.trim_end_matches('/').as_bytes(), name.as_bytes()))
}

/// The names of a list, with its patterns replaced by what they match in a folder.
pub(super) fn listed(list: &str, folder: &Path) -> Vec<String> {
    let mut names: Vec<String> = list
        .split_whitespace()
        .filter(|name| !name.contains('*'))
        .map(Into::into)
        .collect();
    let patterns: Vec<&str> = list
        .split_whitespace()
        .filter(|name| name.contains('*'))
        .collect();
    names.extend(
        names_in(folder)
            .into_iter()
            .filter(|name| patterns.iter().any(|pattern| is_listed(pattern, name))),
    );
    names
}

fn real_or_same(path: PathBuf) -> PathBuf {
    pinfold_policy::resolve("/".as_ref(), &path).map_or(path, |found| found.real)
}

/// Never writes through a link, which would change the person's own file.
pub(super) fn write_new(file: &Path, content: &[u8]) -> Result<(), RingError> {
    let _ = fs::remove_file(file);
    private_file()
        .write(true)
        .create_new(true)
        .open(file)
        .and_then(|mut new| new.write_all(content))
        .map_err(at(file))
}

/// Opens a plain file in a folder that the client could write.
pub(super) fn open_plain(file: &Path) -> Option<File> {
    let flags = OFlags::NOFOLLOW | OFlags::NONBLOCK;
    let opened = File::options()
        .read(true)
        .custom_flags(flags.bits() as i32)
        .open(file)
        .ok()?;
    let is_there = fs::read_link(format!(
        "/proc/self/fd/{}",
        std::os::fd::AsRawFd::as_raw_fd(&opened)
    ))
    .ok()?
        == file;
    (is_there && opened.metadata().ok()?.is_file()).then_some(opened)
}

impl Mirror {
    pub(super) fn new(table: Folder, context: &HostContext, run: &RunFolder) -> Self {
        let base = context.relocatable(table.variable, table.usual);
        let own = run
            .place_of(table.variable)
            .join(table.beneath)
            .components()
            .collect();
        Self {
            table,
            real: real_or_same(base.join(table.beneath)),
            own,
            base,
        }
    }

    /// The person's own file of this name.
    pub(super) fn source(&self, name: &str, context: &HostContext) -> PathBuf {
        let is_in_home =
            name.starts_with(CLAUDE_JSON) && context.path_variable(self.table.variable).is_none();
        real_or_same(
            if is_in_home {
                &context.home
            } else {
                &self.real
            }
            .join(name),
        )
    }

    fn state(&self) -> String {
        [self.table.state, self.table.logins, self.table.transcripts].join(" ")
    }

    /// Fills the folder, and adds it to the ring.
    pub(super) fn build(&self, context: &HostContext, ring: &mut Ring) -> Result<(), RingError> {
        // The cache is as the last run has left it.
        if self.own.is_symlink() {
            fs::remove_file(&self.own).map_err(at(&self.own))?;
        }
        for folder in [&self.real, &self.own] {
            create_private_folder(folder).map_err(at(folder))?;
        }
        ring.readable.push(self.real.clone());
        self.link_state(context, ring)?;
        self.add_config(context, ring)?;
        for name in self
            .table
            .beside
            .split_whitespace()
            .filter(|name| self.base.join(name).exists())
        {
            symlink(self.base.join(name), self.own.with_file_name(name)).map_err(at(&self.own))?;
        }
        for name in self.table.mixed.split_whitespace() {
            // These can hold a token too.
            ring.logins
                .extend([self.source(name, context), self.own.join(name)]);
            self.copy(name, context)?;
        }
        let backups = self.table.backups.split_whitespace();
        ring.logins
            .extend(backups.flat_map(|name| [self.source(name, context), self.own.join(name)]));
        for name in names_in(&self.real) {
            let is_small = self
                .real
                .join(&name)
                .metadata()
                .is_ok_and(|found| found.is_file() && found.len() <= MAX_COPIED);
            let is_state = self
                .state()
                .split_whitespace()
                .any(|state| is_listed(&format!("{state}*"), &name));
            if is_small
                && !is_state
                && !name.ends_with(".lock")
                && self.own.join(&name).symlink_metadata().is_err()
            {
                self.copy(&name, context)?;
            }
        }
        Ok(())
    }

    fn copy(&self, name: &str, context: &HostContext) -> Result<(), RingError> {
        let source = self.source(name, context);
        match fs::read(&source) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            content => write_new(&self.own.join(name), &content.map_err(at(&source))?),
        }
    }

    fn link_state(&self, context: &HostContext, ring: &mut Ring) -> Result<(), RingError> {
        for name in listed(&self.state(), &self.real) {
            let (real, own) = (
                self.source(&name, context),
                self.own.join(name.trim_end_matches('/')),
            );
            if name == self.table.checked {
                self.copy(&name, context)?;
                if let Ok(time) = real.metadata().and_then(|found| found.modified()) {
                    File::open(&own)
                        .and_then(|copy| copy.set_modified(time))
                        .map_err(at(&own))?;
                }
                ring.logins.extend([real, own]);
                continue;
            }
            if name.ends_with('/') {
                create_private_folder(&real).map_err(at(&real))?;
            }
            symlink(&real, &own).map_err(at(&own))?;
            if let (Some(folder), Some(base)) = (real.parent(), real.file_name()) {
                // A lock, a draft or a database's log lies beside a file, and starts with its name.
                let beside = if name.ends_with('/') { "" } else { "*" };
                ring.state
                    .push((folder.into(), format!("{}{beside}", base.display())));
            }
            if is_listed(self.table.logins, &name) {
                ring.logins.extend([real, own]);
            } else if is_listed(self.table.transcripts, name.trim_end_matches('/')) {
                ring.transcripts.push(real);
            }
        }
        ring.protected.extend(
            self.table
                .code
                .split_whitespace()
                .map(|name| self.real.join(name)),
        );
        Ok(())
    }

    fn add_config(&self, context: &HostContext, ring: &mut Ring) -> Result<(), RingError> {
        for name in listed(self.table.config, &self.real) {
            let (real, own) = (
                self.source(&name, context),
                self.own.join(name.trim_end_matches('/')),
            );
            pinfold_sandbox::remove_tree(&own);
            let _ = fs::remove_file(&own);
            if Document::is_one(&own) {
                self.copy(&name, context)?;
            } else if real.exists() {
                symlink(&real, &own).map_err(at(&own))?;
                ring.readable.push(real);
            } else if name.ends_with('/') {
                // The client would fail to make it.
                fs::create_dir(&own).map_err(at(&own))?;
            }
            ring.protected.push(own);
        }
        Ok(())
    }

    /// The files of state that are, or may come to be, in this run's folder.
    pub(super) fn state_files(&self, context: &HostContext) -> Vec<StateFile> {
        let mut names = listed(&self.state(), &self.own);
        // A database that is new has its log beside it.
        names.extend(names.clone().iter().map(|name| format!("{name}-wal")));
        let files = names.iter().filter(|name| !name.contains('/'));
        files.map(|name| self.state_file(name, context)).collect()
    }

    pub(super) fn login_files(&self, context: &HostContext) -> impl Iterator<Item = StateFile> {
        self.table
            .logins
            .split_whitespace()
            .map(|name| self.state_file(name, context))
    }

    fn state_file(&self, name: &str, context: &HostContext) -> StateFile {
        StateFile {
            own: self.own.join(name),
            real: self.source(name, context),
            is_checked: name == self.table.checked,
        }
    }
}

/// Makes a linked folder a real one with the same names in it, so that a file can be added.
pub(super) fn unlink_folder(folder: &Path) -> Result<(), RingError> {
    let real = fs::read_link(folder);
    let _ = fs::remove_file(folder);
    fs::create_dir_all(folder).map_err(at(folder))?;
    for real in real
        .iter()
        .flat_map(|real| names_in(real).into_iter().map(|name| real.join(name)))
    {
        let own = folder.join(real.file_name().unwrap_or_default());
        // Some clients skip a link among their rules, while a script has to stay beside what it imports.
        if real.is_file()
            && (Document::is_one(&real) || real.extension().is_some_and(|ending| ending == "rules"))
        {
            write_new(&own, &fs::read(&real).map_err(at(&real))?)?;
        } else {
            symlink(&real, &own).map_err(at(&own))?;
        }
    }
    Ok(())
}

impl StateFile {
    /// The person's file, if it is there and the client has removed its own.
    pub(super) fn left_behind(self) -> Option<PathBuf> {
        (self.own.symlink_metadata().is_err() && self.real.exists()).then_some(self.real)
    }

    /// OpenCode fetches settings, and so commands to run, from each login of the type `wellknown`.
    /// Only those that the person's file has already may stay.
    fn without_new_sources(&self, new: &File) -> io::Result<Map<String, Value>> {
        let old = Document::read(&self.real).value();
        let mut logins: Map<String, Value> =
            serde_json::from_reader(io::BufReader::new(new.take(MAX_COPIED)))?;
        logins.retain(|address, login| {
            login["type"] != "wellknown" || old[address]["type"] == "wellknown"
        });
        Ok(logins)
    }

    /// Moves a file that the client has put in place of the link to the person's folder, unless
    /// theirs is newer.
    pub(super) fn put_back(&self) -> Result<(), RingError> {
        let Some(mut new) = open_plain(&self.own) else {
            return Ok(());
        };
        let mut replace = || {
            let time = new.metadata()?.modified()?;
            if self
                .real
                .metadata()
                .and_then(|old| old.modified())
                .is_ok_and(|old| old >= time)
            {
                return Ok(());
            }
            let checked = self
                .is_checked
                .then(|| self.without_new_sources(&new))
                .transpose()?;
            let draft = self
                .real
                .with_file_name(format!(".pinfold-{}", std::process::id()));
            let mut copy = private_file()
                .write(true)
                .create(true)
                .truncate(true)
                .open(&draft)?;
            match checked {
                Some(logins) => serde_json::to_writer_pretty(&mut copy, &logins)?,
                None => _ = io::copy(&mut new, &mut copy)?,
            }
            copy.set_modified(time)?;
            fs::rename(draft, &self.real)
        };
        replace().map_err(at(&self.real))
    }
}
