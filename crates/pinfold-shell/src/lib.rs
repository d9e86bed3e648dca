//! From a command line to its effects: programs, paths, hosts, scope and harm. It knows no policy, and runs nothing.
//!
//! The line is parsed, lowered at once into a small tree of our own, and walked with its working directory and simple
//! variables followed. What each program does with its arguments is in the tables of `programs`.

#![forbid(unsafe_code)]

mod argument;
mod concern;
mod effects;
mod expand;
mod foreign;
mod lower;
mod lower_word;
mod options;
mod places;
mod programs;
mod state;
mod syntax;
mod walk;

use std::path::{Path, PathBuf};

pub use concern::{Concern, Harm, Reach};
pub use effects::{Effects, Finding, Invocation, Loss, PathUse, Role, Tier, Touch};
pub use foreign::analyse_foreign;
pub use lower::parses;
pub use places::{CREDENTIAL_PATTERNS, Landmarks, is_credential};
pub use programs::unversioned;

/// The longest line, or script, that is analysed.
pub const MAX_SIZE: usize = 256 << 10;
/// The largest script in another language that is searched, in bytes. Bundles are large.
pub const MAX_SCRIPT_SIZE: usize = 16 << 20;
/// How deeply commands can nest in substitutions, groups, `sh -c`, functions and the like.
pub const MAX_DEPTH: usize = 32;
/// How many scripts deep the scripts that a line runs are read.
pub const MAX_SCRIPT_DEPTH: usize = 3;
/// How many commands a line can have, with its loops unrolled and its scripts read.
pub const MAX_COMMANDS: usize = 5000;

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
    /// The text of the file at this absolute path, up to a little more than [`MAX_SCRIPT_SIZE`], if the line may read it.
    fn read(&self, path: &Path) -> Option<String>;
    /// The top of the git checkout that holds this folder.
    fn checkout_top(&self, folder: &Path) -> Option<PathBuf>;
    /// Whether the project's repository has a remote of this name.
    fn has_remote(&self, name: &str) -> bool;
    /// Whether `owner/name` is the repository that the project's `origin` names.
    fn is_origin(&self, name: &str) -> bool;
}

/// The effects of `line`, run in the absolute folder `cwd`.
pub fn analyse(line: &str, cwd: &Path, machine: &dyn Machine) -> Effects {
    walk::Walker::new(machine, cwd).analyse(line)
}

/// Whether a file that starts so is a compiled program. A shell runs a file whose NULs all come after its first line.
pub fn is_binary(start: &[u8]) -> bool {
    start.iter().take_while(|&&byte| byte != b'\n').any(|&byte| byte == 0)
}
