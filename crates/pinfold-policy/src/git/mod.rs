//! What a policy needs to know of git. Nothing here runs git, or anything that a repository names.

mod config;
mod harmless;
mod part;
mod remote;
mod repository;

pub(crate) use self::config::read_small;
pub use self::config::{Config, Pair, parse_config};
pub use self::harmless::{harmful_change, harmful_change_except};
pub use self::part::{
    Part, completes_git_folder, holds_git_metadata, is_sample_hook, is_submodule_folder,
};
pub use self::remote::{Remote, Transport, host_of, without_login};
pub(crate) use self::repository::subfolders;
pub use self::repository::{Folders, Repository};
