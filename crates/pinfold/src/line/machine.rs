//! This machine, as the analysis of a line may see it.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use pinfold_policy::{Access, MatchKind, Policy, SCRATCH, Target};
use pinfold_shell::{MAX_SCRIPT_SIZE, Machine, is_binary, is_credential};

/// Enough to tell a script from a compiled program, of which no more is read.
const FIRST_READ: u64 = 4096;

pub(super) struct Host<'a>(pub(super) &'a Policy);

/// The top of the checkout that holds a real path.
pub(super) fn checkout_top(real: &Path) -> Option<PathBuf> {
    real.ancestors().find(|folder| folder.join(".git").exists()).map(Path::to_owned)
}

impl Machine for Host<'_> {
    fn home(&self) -> &Path {
        &self.0.context.home
    }

    /// What a confined command does not get must not show in a message either.
    fn variable(&self, name: &str) -> Option<&str> {
        match name {
            "TMPDIR" => Some(SCRATCH),
            _ => self.0.context.variable(name).filter(|_| !self.0.removes_variable(name.as_ref()))?.to_str(),
        }
    }

    fn is_folder(&self, path: &Path) -> bool {
        path == Path::new(SCRATCH) || (path.is_dir() && !self.is_scratch(path))
    }

    fn is_scratch(&self, path: &Path) -> bool {
        super::is_scratch(path, self.0)
    }

    fn read(&self, path: &Path) -> Option<String> {
        let target = Target::resolve("/".as_ref(), path).ok()?;
        let matched = self.0.files.judge(Access::Read, &target).matched;
        let may_read = matched == MatchKind::Granted || (matched < MatchKind::Granted && !is_credential(target.real()));
        if !may_read || !target.real().is_file() {
            return None;
        }
        let (file, mut bytes) = (File::open(target.real()).ok()?, Vec::new());
        (&file).take(FIRST_READ).read_to_end(&mut bytes).ok()?;
        if !is_binary(&bytes) {
            file.take(MAX_SCRIPT_SIZE as u64).read_to_end(&mut bytes).ok()?;
        }
        Some(String::from_utf8_lossy(&bytes).into_owned())
    }

    fn checkout_top(&self, folder: &Path) -> Option<PathBuf> {
        checkout_top(folder)
    }

    fn is_origin(&self, name: &str) -> bool {
        self.0.repository.as_ref().is_some_and(|repository| repository.is_origin(name))
    }

    fn has_remote(&self, name: &str) -> bool {
        self.0.repository.as_ref().is_some_and(|repository| repository.has_remote(name))
    }
}
