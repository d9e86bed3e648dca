//! What a line does.

use std::path::PathBuf;

use crate::concern::Concern;
use crate::precedence::precedence;
use crate::remotes::RemoteUse;

/// What a line does, as far as its text and the scripts that it runs tell.
#[derive(Debug, Clone, Default)]
pub struct Effects {
    /// Every simple command, in order.
    pub commands: Vec<Invocation>,
    /// The paths that it names.
    pub paths: Vec<PathUse>,
    /// The hosts that it needs, each perhaps with a port; or a preset of registries, such as
    /// `@npm`.
    pub hosts: Vec<String>,
    /// Its risks and needs.
    pub findings: Vec<Finding>,
    /// What it would destroy. The caller asks git whether any of that is unsaved work.
    pub losses: Vec<Loss>,
    /// The worktrees and clones that it makes.
    pub checkouts: Vec<Checkout>,
    /// Its uses of git's and `gh`'s logins, where they can be told.
    pub remotes: Vec<RemoteUse>,
    /// It has something beyond lists and pipes of literal commands: an assignment, a substitution,
    /// a variable other than `HOME`, a loop, a function, or a wrapper that is not harmless.
    pub is_compound: bool,
}

/// A new worktree or clone.
#[derive(Debug, Clone)]
pub struct Checkout {
    /// Where it is made.
    pub folder: PathBuf,
    /// A folder of the repository that it comes from; `None` if that is on another machine.
    pub source: Option<PathBuf>,
    /// What is checked out.
    pub revision: String,
    /// It shares the hooks and settings of its source.
    pub is_worktree: bool,
}

/// One simple command.
#[derive(Debug, Clone, Default)]
pub struct Invocation {
    /// Its words as written, behind harmless wrappers only: what an allow rule has to match.
    pub literal: Vec<String>,
    /// The same without git's `-C FOLDER`, which is judged as a `cd` is. An allow rule may match
    /// these too.
    pub without_folder: Option<Vec<String>>,
    /// Whether the literal words are all known, and no variable such as `PATH` was changed to make
    /// them run other code.
    pub is_allowable: bool,
    /// Its words behind each wrapper, with the program's bare name: what a deny or ask rule may
    /// match.
    pub spellings: Vec<Vec<String>>,
    /// How many words of the last spelling are known, if not all are.
    pub known_words: Option<usize>,
    /// What kind of command it is.
    pub role: Role,
    /// Where it runs, if that is one known folder.
    pub folder: Option<PathBuf>,
    /// It has an unquoted wildcard.
    pub has_pattern: bool,
    /// It stands in a script file or in another language's code, not in the line itself.
    pub in_script: bool,
}

/// What kind of command an invocation is.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Role {
    /// Anything may happen.
    #[default]
    Other,
    /// It only moves to another folder.
    ChangesFolder,
    /// It only reads the paths listed for it, and prints.
    Reader,
    /// It only makes the folders listed for it.
    MakesFolders,
    /// One of the listed safe forms of `git` and `gh`, on the repository of its folder.
    SafeGit(Tier),
    /// As `Shape(Tier::Read)`, needing no network, and perhaps showing files of the working tree.
    GitReader,
}

/// How much a safe form of `git` or `gh` changes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tier {
    /// It changes nothing but git's record of the remotes.
    Read,
    /// It adds to the local repository.
    LocalWrite,
    /// It adds to the remote repository or the forge.
    RemoteWrite,
}

// `shell.auto_approve` allows one tier and all that rank below it.
precedence! { Tier: Self::Read => 0, Self::LocalWrite => 1, Self::RemoteWrite => 2 }

/// What is done to a path.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Touch {
    /// It looks like a path, in the arguments of a program that is not known.
    Mention,
    /// It becomes the working directory.
    Enter,
    /// It is read or listed.
    Read,
    /// It is created or changed.
    Write,
    /// It is removed, moved away, or has its owner or mode changed with all beneath it.
    Destroy,
}

/// A path that a line names.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PathUse {
    /// Absolute, with links and `..` left as written. For a pattern, the folder before its first
    /// wildcard.
    pub path: PathBuf,
    /// The shell pattern that picks names beneath `path`.
    pub pattern: Option<String>,
    /// What is done to it.
    pub touch: Touch,
    /// What lies beneath it is touched too.
    pub is_recursive: bool,
    /// The shell opens it, not the program.
    pub is_redirect: bool,
    /// The index of the command; `None` for the redirect of a group or of no command.
    pub command: Option<usize>,
    /// As [`Invocation::in_script`].
    pub in_script: bool,
}

/// A concern about a line.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Finding {
    /// The risk or need.
    pub concern: Concern,
    /// The path, host or word that it is about.
    pub detail: Option<String>,
    /// The index of the command.
    pub command: Option<usize>,
    /// As [`Invocation::in_script`].
    pub in_script: bool,
}

/// Something that a line would destroy.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Loss {
    /// Files and folders: `path`, or what a glob picks beneath it.
    Files {
        /// Absolute, as written.
        path: PathBuf,
        /// A glob in which `**` crosses folders.
        pattern: Option<String>,
    },
    /// The changes to tracked files.
    Changes {
        /// Where git runs.
        folder: PathBuf,
        /// Git's pathspecs; none for the whole tree.
        paths: Vec<String>,
        /// Staged changes go too.
        staged: bool,
    },
    /// Untracked files.
    Untracked {
        /// Where git runs.
        folder: PathBuf,
        /// Git's pathspecs; none for all beneath the folder.
        paths: Vec<String>,
        /// Ignored files go too.
        ignored: bool,
    },
    /// The commits that only one branch has.
    Commits {
        /// Where git runs.
        folder: PathBuf,
        /// The branch, or `HEAD`.
        branch: String,
        /// Where the branch is moved to; `None` if it is deleted.
        kept: Option<String>,
    },
    /// The stashes.
    Stashes {
        /// Where git runs.
        folder: PathBuf,
    },
    /// Something that cannot be looked at beforehand.
    Unknown,
}
