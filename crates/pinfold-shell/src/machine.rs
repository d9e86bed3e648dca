//! The questions that the analysis asks about the machine.

use std::path::{Path, PathBuf};

/// What the analysis may ask about the machine. It asks only when a line calls for it.
pub trait Machine {
    /// The home folder.
    fn home(&self) -> &Path;
    /// The value that a variable has when the line starts.
    fn variable(&self, name: &str) -> Option<&str>;
    /// Whether the line will find a folder at this absolute path.
    fn is_folder(&self, path: &Path) -> bool;
    /// Whether this absolute path is in the scratch space that ends with the sandbox.
    fn is_scratch(&self, path: &Path) -> bool;
    /// The text of the file at this absolute path, up to a little more than
    /// [`MAX_SCRIPT_SIZE`](crate::MAX_SCRIPT_SIZE), if the line may read it.
    fn read(&self, path: &Path) -> Option<String>;
    /// The top of the git checkout that holds this folder.
    fn checkout_top(&self, folder: &Path) -> Option<PathBuf>;
    /// Whether the project's repository has a remote of this name.
    fn has_remote(&self, name: &str) -> bool;
    /// Whether `owner/name` is the repository that the project's `origin` names.
    fn is_origin(&self, name: &str) -> bool;
    /// The texts of those scripts of the folder's `package.json` that `names` lists.
    fn package_scripts(&self, _folder: &Path, _names: &str) -> Vec<String> {
        Vec::new()
    }
    /// What is known of the project's repository, if this folder is in its checkout.
    fn repository(&self, _folder: &Path) -> Option<Repository> {
        None
    }
}

/// What the commands that set up checkouts and hooks depend on.
#[derive(Debug, Clone)]
pub struct Repository {
    /// The top of the checkout.
    pub top: PathBuf,
    /// The `hooks` folder in its git folder.
    pub hooks: PathBuf,
    /// Its own `core.hooksPath`.
    pub hooks_path: Option<String>,
    /// The addresses of its submodules.
    pub submodules: Vec<String>,
}

/// Whether a file that starts so is a compiled program. A shell runs a file whose NULs all come
/// after its first line.
pub fn is_binary(start: &[u8]) -> bool {
    start
        .iter()
        .take_while(|&&byte| byte != b'\n')
        .any(|&byte| byte == 0)
}
