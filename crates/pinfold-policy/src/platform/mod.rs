//! How operating systems differ in their places and in the spelling of a path.

mod names;
mod places;
mod windows;

use std::borrow::Cow;
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub use self::names::{fold, forms_of};

/// Where macOS mounts the volume that also shows at `/Users`, `/private` and the like.
const DATA_VOLUME: &str = "/System/Volumes/Data";

/// The operating system that a policy is composed for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Platform {
    /// Linux, and any other Unix.
    Linux,
    /// macOS.
    MacOs,
    /// Windows.
    Windows,
}

impl Platform {
    /// The one that this program is built for.
    pub const HOST: Self = match (cfg!(windows), cfg!(target_os = "macos")) {
        (true, _) => Self::Windows,
        (_, true) => Self::MacOs,
        _ => Self::Linux,
    };

    /// Whether its usual file system takes names that differ in letter case for one name.
    pub fn folds_names(self) -> bool {
        self != Self::Linux
    }

    pub(crate) fn is_separator(self, byte: u8) -> bool {
        byte == b'/' || (self == Self::Windows && byte == b'\\')
    }

    /// A path or a pattern with `/` between its names.
    pub(crate) fn slashed(self, text: &str) -> Cow<'_, str> {
        if self == Self::Windows {
            windows::slashed(text).into()
        } else {
            text.into()
        }
    }

    /// `path`, as seen from `cwd`, in its plain spelling. It is an error if it reaches a file other
    /// than by its name, as by an inode number or a stream.
    pub(crate) fn plain_path<'a>(self, cwd: &Path, path: &'a Path) -> io::Result<Cow<'a, Path>> {
        let is_by_number = |step: &std::ffi::OsStr| {
            [".vol", ".file", ".nofollow", ".resolve", "..namedfork"]
                .iter()
                .any(|name| step.eq_ignore_ascii_case(name))
        };
        match self {
            Self::Windows => windows::absolute(&cwd.to_string_lossy(), &path.to_string_lossy())
                .map(|text| PathBuf::from(text).into())
                .map_err(io::Error::other),
            Self::MacOs if cwd.iter().chain(path).any(is_by_number) => Err(io::Error::other(
                "it names a file by its number or its fork",
            )),
            _ => Ok(path.into()),
        }
    }

    /// A path that has no link in it, with the part that exists spelled as the disk has it: in its
    /// own letter case, and not by a short name or another mount.
    pub(crate) fn on_disk(self, real: PathBuf) -> PathBuf {
        if !self.folds_names() {
            return real;
        }
        let spelled = |known: &Path| {
            let rest = real.strip_prefix(known).ok()?;
            Some(
                self.usual(known.canonicalize().ok()?)
                    .components()
                    .chain(rest.components())
                    .collect(),
            )
        };
        real.ancestors()
            .find_map(spelled)
            .unwrap_or_else(|| real.clone())
    }

    /// The usual spelling of what the system gives as a real path.
    fn usual(self, real: PathBuf) -> PathBuf {
        match (self, real.to_str()) {
            (Self::Windows, Some(text)) => windows::slashed(text).replace('/', "\\").into(),
            (Self::MacOs, _) => match real.strip_prefix(DATA_VOLUME) {
                Ok(rest)
                    if rest
                        .iter()
                        .next()
                        .is_some_and(|top| Path::new("/").join(top).exists()) =>
                {
                    Path::new("/").join(rest)
                }
                _ => real,
            },
            _ => real,
        }
    }
}

/// `Path::canonicalize`, in the spelling that a policy judges.
pub fn real_path(path: &Path) -> io::Result<PathBuf> {
    path.canonicalize().map(|real| Platform::HOST.usual(real))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn macos_refuses_a_file_that_is_named_by_number_or_fork() {
        let is_taken = |path: &str| {
            Platform::MacOs
                .plain_path("/Users/me".as_ref(), path.as_ref())
                .is_ok()
        };
        assert!(is_taken("notes/.volume") && is_taken("/etc/hosts"));
        assert!(
            !is_taken("/.vol/16777220/12")
                && !is_taken("../../.VOL/1/2")
                && !is_taken(".env/..namedfork/data")
        );
    }

    #[test]
    #[cfg(unix)]
    fn the_data_volume_of_macos_is_judged_where_it_shows() {
        assert_eq!(
            Platform::MacOs.usual("/System/Volumes/Data/usr/local".into()),
            Path::new("/usr/local")
        );
        let unshown = Path::new("/System/Volumes/Data/no-such-top/x");
        assert_eq!(Platform::MacOs.usual(unshown.into()), unshown);
    }

    #[test]
    fn windows_real_paths_lose_their_verbatim_mark() {
        let usual = |text: &str| Platform::Windows.usual(text.into()).into_os_string();
        assert_eq!(usual(r"\\?\C:\Users\me"), r"C:\Users\me");
        assert_eq!(usual(r"\\?\UNC\server\share\a"), r"\\server\share\a");
    }
}
