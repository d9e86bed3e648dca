//! Git's and Git LFS's requests, for the repositories that the line's verdict covered.

mod https;
mod lfs;
mod push;
pub(crate) mod shim;
mod ssh;

use pinfold_policy::{RemoteAccess, RepositoryAccess};
use tokio::sync::OnceCell;

pub(crate) use self::https::{route, uncovered};
pub(crate) use self::lfs::serve_hidden;
#[cfg(fuzzing)]
pub(crate) use self::{push::fuzz as fuzz_push, ssh::fuzz as fuzz_ssh};
use crate::exchange::Exchange;
use crate::message::{Login, Stop};
use crate::programs::output_of;

/// What has been found out about each of the command's repositories.
pub(crate) struct Repositories(Vec<Known>);

#[derive(Default)]
struct Known {
    /// The headers that the person's settings add to every request.
    preset: OnceCell<Login>,
    /// What the person's helper has given, once the server has asked.
    login: OnceCell<Option<Login>>,
    /// The remote's default branch, as a reference. An error if the remote would not say.
    default_branch: OnceCell<Result<Option<String>, String>>,
}

impl Repositories {
    pub(crate) fn new(exchange: &Exchange) -> Self {
        Self(
            exchange
                .routes
                .repositories
                .iter()
                .map(|_| Known::default())
                .collect(),
        )
    }
}

/// Fails if the person's `ssh` command or credential helper is a file that the agent can change.
async fn check_programs(exchange: &Exchange) -> Result<(), Stop> {
    let keys = r"^(core\.(sshcommand|askpass)|credential\.(.*\.)?helper)$";
    let listing = exchange
        .programs
        .git(&["config", "-z", "--get-regexp", keys]);
    let settings = output_of(listing, "").await.unwrap_or_default();
    let values = settings
        .split('\0')
        .filter_map(|pair| Some(pair.split_once('\n')?.1));
    let variables = ["GIT_SSH_COMMAND", "GIT_SSH", "GIT_ASKPASS", "SSH_ASKPASS"]
        .into_iter()
        .filter_map(|name| exchange.policy.context.variable(name)?.to_str());
    match exchange.policy.writable_file_in(values.chain(variables)) {
        Some(file) => Err(Stop::failed(format!(
            "Your ssh command or credential helper names {}, which the agent can change. Move that file, or make it read-only in the policy.",
            file.display()
        ))),
        None => Ok(()),
    }
}

fn wanting(access: RepositoryAccess) -> Option<RemoteAccess> {
    Some(RemoteAccess {
        repositories: vec![access],
        ..RemoteAccess::default()
    })
}

fn not_covered(address: String) -> Stop {
    Stop::Refused(
        format!("This line may not use your credentials for {address}."),
        wanting(RepositoryAccess::fetching(address)),
    )
}

/// Which references a push is for is not known yet. So a retry could only tell that, and offering
/// one would take a second question.
fn only_fetching(address: &str) -> Stop {
    Stop::refused(format!(
        "This line may fetch from {address}, and not push to it. Run `git push` as a command of the line itself."
    ))
}
