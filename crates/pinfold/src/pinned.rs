//! Uses exactly the real path that was judged. A link that is swapped in meanwhile makes the call
//! fail.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};

use pinfold_engine::request::Request;
use pinfold_policy::Target;
use serde_json::{Value, json};

use crate::{Call, Engine, Evaluation};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    Read,
    /// Reading and writing a file that exists.
    Edit,
    /// Writing a file that may be new. Nothing is cut off yet.
    Write,
}

/// The real paths of a file tool's call, if `admit` lets it be made.
pub(crate) fn admit_paths<E: From<io::Error>>(
    engine: &Engine,
    tool: &str,
    input: Value,
    admit: &dyn Fn(Call) -> Result<Evaluation, E>,
) -> Result<Vec<PathBuf>, E> {
    match admit(engine.policy().with_tmp_moved(Call::tool(tool, input)))?.request() {
        Request::Files(_, targets) => Ok(targets
            .iter()
            .map(|target| target.subject.real().into())
            .collect()),
        _ => Err(io::Error::other("the call names no path").into()),
    }
}

/// The real path of the input's `path`, if it may be written. The missing folders above it are
/// judged too, and made.
pub(crate) fn admit_write<E: From<io::Error>>(
    engine: &Engine,
    tool: &str,
    mut input: Value,
    admit: &dyn Fn(Call) -> Result<Evaluation, E>,
) -> Result<PathBuf, E> {
    let context = engine.context();
    engine.policy().move_tmp_paths(tool, None, &mut input);
    let path = input["path"].as_str().unwrap_or_default();
    let target = Target::resolve(&context.project, &context.expand_home(path.as_ref()))?;
    // The session makes its own `/tmp`, when the call is let through.
    let tmp = context.session_tmp();
    let missing: Vec<_> = target
        .real()
        .ancestors()
        .skip(1)
        .take_while(|folder| !folder.exists() && Some(*folder) != tmp.as_deref())
        .map(Path::to_string_lossy)
        .collect();
    input["paths"] = json!(missing);
    let mut paths = admit_paths(engine, tool, input, admit)?;
    paths
        .drain(1..)
        .rev()
        .try_for_each(|folder| create_folder(&folder))?;
    Ok(paths.swap_remove(0))
}

pub(crate) fn overwrite(mut file: File, content: &[u8]) -> io::Result<()> {
    file.rewind()?;
    file.write_all(content)?;
    file.set_len(content.len() as u64)
}

pub(crate) fn remove(real: &Path) -> io::Result<()> {
    system::remove(real).map_err(|error| failure(real, &error))
}

/// Opens an ordinary file.
pub(crate) fn open(real: &Path, purpose: Purpose) -> io::Result<File> {
    let file = system::open(real, purpose).map_err(|error| failure(real, &error))?;
    if file.metadata()?.is_file() {
        Ok(file)
    } else {
        Err(failure(
            real,
            &io::Error::other("it is not an ordinary file"),
        ))
    }
}

/// The names in a folder, each with whether it is a folder too.
pub(crate) fn list(real: &Path) -> io::Result<Vec<(OsString, bool)>> {
    system::list(real).map_err(|error| failure(real, &error))
}

pub(crate) fn create_folder(real: &Path) -> io::Result<()> {
    system::create_folder(real).map_err(|error| failure(real, &error))
}

fn failure(real: &Path, error: &io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("{}: {error}", real.display()))
}

/// Each step is opened from the one before, and none may be a link.
#[cfg(unix)]
mod system {
    use std::ffi::OsStr;
    use std::os::fd::OwnedFd;
    use std::os::unix::ffi::OsStrExt;

    use rustix::fs::{AtFlags, CWD, Dir, FileType, Mode, OFlags, mkdirat, openat, unlinkat};

    use super::{File, OsString, Path, Purpose, io};

    #[cfg(target_os = "linux")]
    const TRAVERSE: OFlags = OFlags::PATH;
    #[cfg(not(target_os = "linux"))]
    const TRAVERSE: OFlags = OFlags::RDONLY;
    const ALWAYS: OFlags = OFlags::NOFOLLOW
        .union(OFlags::CLOEXEC)
        .union(OFlags::NONBLOCK)
        .union(OFlags::NOCTTY);

    fn parent_and_name(real: &Path) -> io::Result<(OwnedFd, &OsStr)> {
        let flags = TRAVERSE | OFlags::DIRECTORY | ALWAYS;
        let mut steps = real.parent().into_iter().flatten().skip(1);
        let parent = steps.try_fold(openat(CWD, "/", flags, Mode::empty())?, |folder, step| {
            openat(folder, step, flags, Mode::empty())
        })?;
        Ok((parent, real.file_name().unwrap_or(".".as_ref())))
    }

    pub(super) fn open(real: &Path, purpose: Purpose) -> io::Result<File> {
        let flags = [
            OFlags::RDONLY,
            OFlags::RDWR,
            OFlags::WRONLY | OFlags::CREATE,
        ][purpose as usize];
        let (parent, name) = parent_and_name(real)?;
        Ok(openat(parent, name, flags | ALWAYS, Mode::from(0o666))?.into())
    }

    pub(super) fn list(real: &Path) -> io::Result<Vec<(OsString, bool)>> {
        let entries = Dir::new(open(real, Purpose::Read)?)?.collect::<Result<Vec<_>, _>>()?;
        let named = entries.iter().map(|entry| {
            (
                OsStr::from_bytes(entry.file_name().to_bytes()).to_owned(),
                entry.file_type() == FileType::Directory,
            )
        });
        Ok(named
            .filter(|(name, _)| name != "." && name != "..")
            .collect())
    }

    pub(super) fn create_folder(real: &Path) -> io::Result<()> {
        let (parent, name) = parent_and_name(real)?;
        Ok(mkdirat(parent, name, Mode::from(0o777))?)
    }

    pub(super) fn remove(real: &Path) -> io::Result<()> {
        let (parent, name) = parent_and_name(real)?;
        Ok(unlinkat(parent, name, AtFlags::empty())?)
    }
}

/// Each folder on the way is held open so that it cannot be renamed or removed, and none may be a
/// link.
#[cfg(windows)]
mod system {
    use std::fs::{self, OpenOptions};
    use std::os::windows::fs::OpenOptionsExt;

    use super::{File, OsString, Path, Purpose, io};

    const SHARE_READ_AND_WRITE: u32 = 3;
    const FOLDERS_TOO_AND_NO_LINKS: u32 = 0x0200_0000 | 0x0020_0000;

    fn held(path: &Path, options: &mut OpenOptions) -> io::Result<File> {
        let file = options
            .share_mode(SHARE_READ_AND_WRITE)
            .custom_flags(FOLDERS_TOO_AND_NO_LINKS)
            .open(path)?;
        if file.metadata()?.is_symlink() {
            Err(io::Error::other("it has become a link"))
        } else {
            Ok(file)
        }
    }

    fn hold_ancestors(real: &Path) -> io::Result<Vec<File>> {
        let folders: Vec<&Path> = real.ancestors().skip(1).collect();
        folders
            .into_iter()
            .rev()
            .map(|folder| held(folder, File::options().read(true)))
            .collect()
    }

    pub(super) fn open(real: &Path, purpose: Purpose) -> io::Result<File> {
        let _ancestors = hold_ancestors(real)?;
        let mut options = File::options();
        held(
            real,
            options
                .read(purpose != Purpose::Write)
                .write(purpose != Purpose::Read)
                .create(purpose == Purpose::Write),
        )
    }

    pub(super) fn list(real: &Path) -> io::Result<Vec<(OsString, bool)>> {
        let _ancestors = hold_ancestors(&real.join("any"))?;
        fs::read_dir(real)?
            .map(|entry| {
                entry.and_then(|entry| Ok((entry.file_name(), entry.file_type()?.is_dir())))
            })
            .collect()
    }

    pub(super) fn create_folder(real: &Path) -> io::Result<()> {
        hold_ancestors(real).and_then(|_ancestors| fs::create_dir(real))
    }

    pub(super) fn remove(real: &Path) -> io::Result<()> {
        hold_ancestors(real).and_then(|_ancestors| fs::remove_file(real))
    }
}
