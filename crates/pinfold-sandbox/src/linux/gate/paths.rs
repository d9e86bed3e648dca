//! Resolves a path that a caller passed to the real path that it means.

use std::ffi::{OsStr, OsString};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use pinfold_policy::{Resolution, Target, resolve_with};
use rustix::fs::{CWD, Mode, OFlags, ResolveFlags, Stat, fstat, lstat, openat2};
use rustix::io::{Errno, Result};
use rustix::process::Pid;

use super::caller::{Caller, CallerFile, name_of, read_link};
use crate::linux::sys::procfs::ancestors;

/// A path as a caller wrote it.
pub(super) struct WrittenPath {
    pub(super) base: PathBuf,
    pub(super) text: PathBuf,
}

/// What a call that needs an existing file is aimed at.
pub(super) enum Object {
    /// A path, and whether a link at its end is followed.
    Path(WrittenPath, bool),
    Open(CallerFile),
}

/// Where a path leads.
pub(super) enum Destination {
    /// To a name, with the error that the kernel would have met on the way there, if any.
    Name(Target, Option<Errno>),
    /// To a descriptor, by way of `/proc`.
    Open(CallerFile),
}

/// A name in a folder, to be created, moved or removed.
pub(super) struct Entry {
    pub(super) target: Target,
    folder: Result<OwnedFd>,
    /// With its final slash, if it had one, so that the kernel insists on a folder.
    pub(super) name: OsString,
}

/// An existing file, held open so that it cannot be swapped.
pub(super) struct OpenFile {
    pub(super) file: OwnedFd,
    pub(super) flags: OFlags,
    pub(super) status: Stat,
    /// `None` for a pipe, a deleted file, or one that is out of view.
    pub(super) target: Option<Target>,
}

/// Opens a real path. A link anywhere on it is an error, so what is opened is what was judged.
pub(super) fn open_real(real: &Path, flags: OFlags, mode: Mode) -> Result<OwnedFd> {
    openat2(
        CWD,
        real,
        flags | OFlags::CLOEXEC,
        mode,
        ResolveFlags::NO_SYMLINKS,
    )
}

pub(super) fn locate(real: &Path) -> Result<OwnedFd> {
    open_real(real, OFlags::PATH | OFlags::NOFOLLOW, Mode::empty())
}

pub(super) fn target_at(real: PathBuf) -> Target {
    Target::new(Resolution {
        real,
        ..Resolution::default()
    })
}

pub(super) fn is_same(one: &Stat, other: &Stat) -> bool {
    (one.st_dev, one.st_ino) == (other.st_dev, other.st_ino)
}

/// The process that a path in `/proc` is about, and the rest of the path.
pub(super) fn process_of(real: &Path) -> Option<(Pid, &Path)> {
    let mut steps = real.strip_prefix("/proc").ok()?.iter();
    let process = Pid::from_raw(
        steps
            .next()?
            .to_str()?
            .parse()
            .ok()
            .filter(|number| *number > 0)?,
    )?;
    Some((process, steps.as_path()))
}

/// Whether a process is none of the command's: init itself, a neighbour in the session, or one of
/// the host's. The kernel would let the gate at everything of theirs, so it must never open their
/// files for a caller.
pub(super) fn is_foreign(process: Pid) -> bool {
    // An id that is not in use counts as foreign, since init's next thread may get it.
    !ancestors(process).any(|ancestor| ancestor == rustix::process::getpid())
}

impl WrittenPath {
    pub(super) fn new(caller: &Caller, folder: i32, text: OsString) -> Result<Self> {
        if text.is_empty() {
            return Err(Errno::NOENT);
        }
        let text = PathBuf::from(text);
        Ok(Self {
            base: if text.is_absolute() {
                PathBuf::new()
            } else {
                caller.base(folder)?
            },
            text,
        })
    }

    fn last_step(&self) -> &[u8] {
        self.text
            .as_os_str()
            .as_bytes()
            .rsplit(|&byte| byte == b'/')
            .find(|step| !step.is_empty())
            .unwrap_or(b".")
    }

    /// Whether it ends in `.` or `..`, or is the root.
    pub(super) fn ends_in_dots(&self) -> bool {
        matches!(self.last_step(), b"." | b"..")
    }

    /// Whether it can only mean a folder, and so follows a link at its end.
    pub(super) fn means_folder(&self) -> bool {
        self.text.as_os_str().as_bytes().ends_with(b"/") || self.ends_in_dots()
    }

    /// The real path, assuming that it has no link in it, which the caller must check by opening
    /// it. That is the usual case.
    pub(super) fn lexical(&self) -> Option<PathBuf> {
        let mut real =
            PathBuf::with_capacity(self.base.as_os_str().len() + self.text.as_os_str().len() + 1);
        if self.base.parent().is_some() {
            real.as_mut_os_string().push(&self.base);
        }
        for step in self.text.as_os_str().as_bytes().split(|&byte| byte == b'/') {
            match step {
                b".." => return None,
                b"" | b"." => {}
                name => real
                    .as_mut_os_string()
                    .extend([OsStr::new("/"), OsStr::from_bytes(name)]),
            }
        }
        let is_per_process = [b"/proc".as_slice(), b"/dev"]
            .iter()
            .any(|tree| real.as_os_str().as_bytes().starts_with(tree));
        (!is_per_process && !real.as_os_str().is_empty()).then_some(real)
    }

    /// Follows the path step by step, as the kernel would for this caller.
    pub(super) fn follow(&self, caller: &Caller, follows_last: bool) -> Result<Destination> {
        // The walk below would resolve `file/..`, which the kernel refuses.
        let goes_up = self.text.iter().any(|step| step == "..")
            && !self.text.starts_with("/proc")
            && !self.text.starts_with("/dev");
        let mut walk_error = None;
        if goes_up && lstat(self.base.join(&self.text)).err() == Some(Errno::NOTDIR) {
            walk_error = Some(Errno::NOTDIR);
        }
        let mut opened = None;
        let resolution = resolve_with(&self.base, &self.text, |step, is_last| {
            if is_last && !follows_last {
                return None;
            }
            let link = match descriptor_at(step) {
                Some(file) if is_last => {
                    opened = Some(file);
                    return None;
                }
                Some(file) => file
                    .and_then(|borrowed| name_of(&borrowed.file))
                    .and_then(|name| {
                        if name.is_absolute() {
                            Ok(name)
                        } else {
                            Err(Errno::NOTDIR)
                        }
                    }),
                None if step == Path::new("/proc/self") => {
                    caller.process().map(|process| process.to_string().into())
                }
                None if step == Path::new("/proc/thread-self") => caller
                    .process()
                    .map(|process| format!("{process}/task/{}", caller.thread).into()),
                None => read_link(CWD, step).and_then(|target| match process_of(step) {
                    Some((process, _)) if is_foreign(process) => {
                        walk_error = Some(Errno::ACCESS);
                        Err(Errno::ACCESS)
                    }
                    _ => Ok(target),
                }),
            };
            // `EINVAL` only says that the step is no link.
            if let Err(errno) = link
                && !is_last
                && errno != Errno::INVAL
            {
                walk_error.get_or_insert(errno);
            }
            link.ok()
        });
        let resolution = resolution.ok_or(Errno::LOOP)?;
        Ok(match opened {
            Some(file) => Destination::Open(walk_error.map_or(file, Err)?),
            None => Destination::Name(Target::new(resolution), walk_error),
        })
    }

    /// The name that the path ends in, not followed.
    pub(super) fn slot(&self, caller: &Caller) -> Result<Entry> {
        let folder_of = |real: &Path| {
            open_real(
                real.parent().unwrap_or(real),
                OFlags::PATH | OFlags::DIRECTORY,
                Mode::empty(),
            )
        };
        let fast = self
            .lexical()
            .and_then(|real| Some((folder_of(&real).ok()?, real)));
        let (target, folder) = match fast {
            Some((folder, real)) => (target_at(real), Ok(folder)),
            None => {
                let Destination::Name(target, walk_error) = self.follow(caller, false)? else {
                    return Err(Errno::PERM);
                };
                let folder = walk_error.map_or_else(|| folder_of(target.real()), Err);
                (target, folder)
            }
        };
        let mut name = OsStr::from_bytes(self.last_step()).to_owned();
        if self.means_folder() {
            name.push("/");
        }
        Ok(Entry {
            target,
            folder,
            name,
        })
    }
}

/// A copy of the descriptor that `/proc/PID/fd/N` or `/proc/PID/task/TID/fd/N` stands for.
fn descriptor_at(step: &Path) -> Option<Result<CallerFile>> {
    let (process, rest) = process_of(step)?;
    let number = rest.file_name()?.to_str()?.parse().ok()?;
    let folder = rest.parent().filter(|folder| folder.ends_with("fd"))?;
    if folder != Path::new("fd") && !(folder.starts_with("task") && folder.iter().count() == 3) {
        return None;
    }
    if is_foreign(process) {
        return Some(lstat(format!("/proc/{process}")).and(Err(Errno::ACCESS)));
    }
    Some(Caller::new(process).descriptor(number).map_err(|errno| {
        if errno == Errno::PERM {
            Errno::ACCESS
        } else {
            Errno::NOENT
        }
    }))
}

impl Entry {
    pub(super) fn folder(&self) -> Result<&OwnedFd> {
        self.folder.as_ref().map_err(|errno| *errno)
    }

    pub(super) fn real(&self) -> &Path {
        self.target.real()
    }

    /// What is there now.
    pub(super) fn status(&self) -> Result<Stat> {
        rustix::fs::statat(
            self.folder()?,
            self.real().file_name().ok_or(Errno::BUSY)?,
            rustix::fs::AtFlags::SYMLINK_NOFOLLOW,
        )
    }
}

impl OpenFile {
    /// A caller's open file. It has a name only if that name still leads to it.
    pub(super) fn of(file: impl Into<CallerFile>) -> Result<Self> {
        let CallerFile { file, flags } = file.into();
        let status = fstat(&file)?;
        let name = name_of(&file)?;
        let leads_here = name.is_absolute()
            && locate(&name)
                .and_then(fstat)
                .is_ok_and(|found| is_same(&found, &status));
        Ok(Self {
            file,
            flags,
            status,
            target: leads_here.then(|| target_at(name)),
        })
    }

    /// Whether the caller's descriptor already gives what `wanted` asks for.
    pub(super) fn is_open_for(&self, wanted: OFlags) -> bool {
        let held = self.flags & OFlags::ACCMODE;
        !self.flags.contains(OFlags::PATH)
            && (held == OFlags::RDWR || held == wanted & OFlags::ACCMODE)
    }

    /// Whether it is a pipe, a socket or a file in memory, which belongs to nobody but its holders.
    pub(super) fn is_anonymous(&self) -> bool {
        name_of(&self.file).is_ok_and(|name| {
            !name.is_absolute()
                || (self.status.st_nlink == 0
                    && name.as_os_str().as_bytes().starts_with(b"/memfd:"))
        })
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;

    use super::*;
    use crate::ScratchDir;

    fn written(base: impl AsRef<Path>, text: &str) -> WrittenPath {
        WrittenPath {
            base: base.as_ref().into(),
            text: text.into(),
        }
    }

    fn this_process() -> Caller {
        Caller::new(rustix::process::getpid())
    }

    /// A folder with `real/deep/`, `file`, and the links `link`, `dangling` and `loop`.
    fn tree() -> ScratchDir {
        let top = ScratchDir::new().unwrap();
        fs::create_dir_all(top.path().join("real/deep")).unwrap();
        fs::write(top.path().join("file"), "").unwrap();
        for (name, target) in [
            ("link", "real/deep"),
            ("dangling", "real/new"),
            ("loop", "loop"),
        ] {
            symlink(target, top.path().join(name)).unwrap();
        }
        top
    }

    #[test]
    fn the_fast_path_drops_dots_and_slashes_and_declines_what_needs_a_walk() {
        let lexical = |base, text| written(base, text).lexical().map(PathBuf::into_os_string);
        assert_eq!(lexical("/a", "./b//c/").unwrap(), "/a/b/c");
        assert_eq!(lexical("/", "b").unwrap(), "/b");
        for (base, text) in [
            ("/a", "b/../c"),
            ("", "/proc/self/fd/1"),
            ("/dev", "stdin"),
            ("", "/"),
        ] {
            assert_eq!(lexical(base, text), None, "{text}");
        }
    }

    #[test]
    fn a_final_slash_or_dot_means_a_folder() {
        let kinds = ["a", "a..", "a/", "a/.", "a/../", "/"].map(|text| written("/", text));
        assert_eq!(
            kinds.each_ref().map(WrittenPath::means_folder),
            [false, false, true, true, true, true]
        );
        assert_eq!(
            kinds.each_ref().map(WrittenPath::ends_in_dots),
            [false, false, false, true, true, true]
        );
    }

    #[test]
    fn a_path_leads_where_the_kernel_would_end_up_and_keeps_its_error() {
        let top = tree();
        for (text, follows_last, real, error) in [
            ("link", true, "real/deep", None),
            ("link", false, "link", None),
            ("link/../x", false, "real/x", None),
            ("dangling", true, "real/new", None),
            ("missing/x", true, "missing/x", Some(Errno::NOENT)),
            ("file/../real", true, "real", Some(Errno::NOTDIR)),
        ] {
            let Ok(Destination::Name(target, found)) =
                written(top.path(), text).follow(&this_process(), follows_last)
            else {
                panic!("{text} leads to no name")
            };
            assert_eq!(
                (target.real(), found),
                (&*top.path().join(real), error),
                "{text}"
            );
        }
        assert_eq!(
            written(top.path(), "loop")
                .follow(&this_process(), true)
                .err(),
            Some(Errno::LOOP)
        );
    }

    #[test]
    fn an_entry_follows_the_links_above_it_but_not_its_own() {
        let top = tree();
        let entry = |text| written(top.path(), text).slot(&this_process()).unwrap();
        assert_eq!(entry("link/new/").real(), top.path().join("real/deep/new"));
        assert_eq!(entry("link/new/").name, "new/");
        assert_eq!(entry("link").real(), top.path().join("link"));
        assert_eq!(entry("missing/new").folder().err(), Some(Errno::NOENT));
    }

    #[test]
    fn a_judged_path_is_never_opened_through_a_link() {
        let top = tree();
        assert!(locate(&top.path().join("real/deep/.")).is_ok());
        assert_eq!(locate(&top.path().join("link/.")).err(), Some(Errno::LOOP));
    }

    #[test]
    fn an_open_file_loses_its_name_when_another_takes_it() {
        let top = tree();
        let path = top.path().join("file");
        let file = fs::File::open(&path).unwrap();
        let name = || {
            OpenFile::of(OwnedFd::from(file.try_clone().unwrap()))
                .unwrap()
                .target
                .map(|target| target.real().to_owned())
        };
        assert_eq!(name().as_ref(), Some(&path));
        fs::remove_file(&path).unwrap();
        fs::write(top.path().join("file (deleted)"), "").unwrap();
        assert_eq!(name(), None);
    }

    #[test]
    fn the_descriptors_of_a_process_that_is_not_the_commands_are_closed() {
        let mut child = std::process::Command::new("cat")
            .stdin(std::process::Stdio::piped())
            .spawn()
            .unwrap();
        let input_of = |process: u32| {
            written("", &format!("/proc/{process}/fd/0")).follow(&this_process(), true)
        };
        assert!(matches!(input_of(child.id()), Ok(Destination::Open(_))));
        assert_eq!(input_of(std::process::id()).err(), Some(Errno::ACCESS));
        child.wait().unwrap();
    }
}
