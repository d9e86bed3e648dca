//! What a line asks of remote repositories and forges. The caller looks up what the names stand for.

use std::path::PathBuf;

/// One command's use of the person's git or `gh` login.
#[derive(Debug, Clone)]
pub struct RemoteUse {
    /// What it asks for.
    pub request: RemoteRequest,
    /// Where it runs, if that is one known folder.
    pub folder: Option<PathBuf>,
    /// The branch that is checked out by then.
    pub branch: Branch,
    /// The index of the command.
    pub command: Option<usize>,
    /// As [`Invocation::in_script`](crate::Invocation::in_script).
    pub in_script: bool,
}

/// What is asked for. A remote is a name or an address; `None` stands for git's default.
#[derive(Debug, Clone)]
#[expect(missing_docs, reason = "the variants explain their fields")]
pub enum RemoteRequest {
    /// A fetch from one remote.
    Fetch(Option<String>),
    /// A fetch from every remote.
    FetchAll,
    /// A fetch from an address that the line names, perhaps with submodules that are not known yet.
    Address {
        address: String,
        has_submodules: bool,
    },
    /// A fetch from the folder's submodules.
    Submodules { is_recursive: bool },
    /// A push of these refspecs, in which a `*` stands for what is not known.
    Push {
        remote: Option<String>,
        refspecs: Vec<String>,
        has_tags: bool,
    },
    /// A request of `gh`. The repository is written `[HOST/]OWNER/NAME`.
    Forge {
        host: Option<String>,
        repository: Option<String>,
        action: ForgeAction,
    },
}

/// How far a `gh` command goes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ForgeAction {
    /// It only reads.
    Read,
    /// It reads, and clones the repository.
    Clone,
    /// It opens or comments on an issue or a pull request.
    Post,
    /// It changes its repository in any other way.
    Change,
}

/// The branch that a line has moved to.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Branch {
    /// The one that it started on.
    #[default]
    Unchanged,
    /// This one.
    Named(String),
    /// This one, unless it is the name of a file.
    Perhaps(String),
    /// Any.
    Unknown,
}
