//! The file of `--report`.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use pinfold_policy::{Policy, resolve};
use serde_json::{Value, json};

use self::folder::HeldFolder;
use super::error::CommandError;
use crate::Outcome;

const VERSION: u32 = 1;

/// Where the report will go. The command may be able to write there too, so its folder is held from
/// before the run, and a link or file that the command leaves under its name is replaced, never
/// written through.
pub(crate) struct ReportFile {
    path: PathBuf,
    place: Place,
}

enum Place {
    Stream(File),
    InFolder(HeldFolder, OsString),
}

impl ReportFile {
    pub(super) fn claim(path: &Path, policy: &Policy) -> Result<Self, CommandError> {
        let folder = std::path::absolute(path.with_file_name("."))
            .and_then(|folder| resolve("/".as_ref(), &folder));
        let folder = folder.map_err(|error| CommandError::Report(path.into(), error))?;
        let is_writable = |path: &Path| {
            policy
                .files
                .judge_real(pinfold_policy::Access::Write, path, None)
                .is_granted()
        };
        if let Some(link) = folder
            .links
            .iter()
            .find(|link| is_writable(link) && !is_writable(&folder.real))
        {
            return Err(CommandError::ReportThroughLink(link.into()));
        }
        Ok(Self {
            path: path.into(),
            place: Self::place(path).map_err(|error| CommandError::Report(path.into(), error))?,
        })
    }

    fn place(path: &Path) -> io::Result<Place> {
        let is_special = path
            .symlink_metadata()
            .is_ok_and(|found| !found.is_file() && !found.is_symlink());
        if is_special
            || ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc/self/fd"]
                .iter()
                .any(|stream| path.starts_with(stream))
        {
            return File::options().append(true).open(path).map(Place::Stream);
        }
        let name = path.file_name().ok_or(io::ErrorKind::IsADirectory)?;
        let folder = HeldFolder::for_writing(&Path::new(".").join(path.with_file_name("")))?;
        Ok(Place::InFolder(folder, name.into()))
    }

    pub(super) fn write(self, outcome: &Outcome) -> Result<(), CommandError> {
        self.write_with(outcome, json!({}))
    }

    /// `more`: an object with fields to add or replace.
    pub(super) fn write_with(self, outcome: &Outcome, more: Value) -> Result<(), CommandError> {
        let mut report = outcome.to_json();
        report["version"] = VERSION.into();
        for (name, value) in more.as_object().into_iter().flatten() {
            report[name] = value.clone();
        }
        let file = match self.place {
            Place::Stream(file) => Ok(file),
            Place::InFolder(folder, name) => folder.replace(&name),
        };
        file.and_then(|mut file| file.write_all(format!("{report}\n").as_bytes()))
            .map_err(|error| CommandError::Report(self.path, error))
    }
}

#[cfg(unix)]
mod folder {
    use std::ffi::OsStr;

    use rustix::fs::{Access, AtFlags, Mode, OFlags};

    use super::{File, Path, io};

    /// A folder that stays the same one, whatever is done to its name.
    pub(crate) struct HeldFolder(std::os::fd::OwnedFd);

    impl HeldFolder {
        pub(crate) fn for_writing(folder: &Path) -> io::Result<Self> {
            rustix::fs::access(folder, Access::WRITE_OK)?;
            Ok(Self(rustix::fs::open(
                folder,
                OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC,
                Mode::empty(),
            )?))
        }

        /// A new file, in place of any file or link of that name.
        pub(crate) fn replace(&self, name: &OsStr) -> io::Result<File> {
            let _ = rustix::fs::unlinkat(&self.0, name, AtFlags::empty());
            let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
            Ok(rustix::fs::openat(&self.0, name, flags, Mode::from(0o666))?.into())
        }
    }
}

#[cfg(windows)]
mod folder {
    use std::ffi::OsStr;

    use super::{File, Path, PathBuf, io};

    /// No command is confined here, so one that could swap the folder could write anywhere.
    pub(crate) struct HeldFolder(PathBuf);

    impl HeldFolder {
        pub(crate) fn for_writing(folder: &Path) -> io::Result<Self> {
            folder.canonicalize().map(Self)
        }

        pub(crate) fn replace(&self, name: &OsStr) -> io::Result<File> {
            File::create(self.0.join(name))
        }
    }
}
