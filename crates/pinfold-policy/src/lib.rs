//! Policy sources and formats, their composition, and what a policy says of a path, URL, command or
//! tool.
//!
//! A file is parsed into a [`Layer`]. [`Policy::compose`] joins the layers with the automatic
//! grants of the [`HostContext`]. Every question to the composed policy is pure and is answered by
//! a [`Ruling`].

#![forbid(unsafe_code)]

mod access;
mod active_credentials;
mod active_profiles;
mod active_settings;
mod address;
mod amounts;
mod automatic;
mod calls;
mod clients;
mod context;
mod credential;
mod declared;
mod digest;
mod environment;
mod error;
mod files;
pub mod formats;
pub mod git;
mod glob;
mod host;
mod layer;
mod lint;
mod matcher;
mod mistakes;
mod named_files;
mod network;
mod note;
mod npmrc;
mod origin;
mod path_pattern;
mod platform;
mod policy;
mod policy_digest;
mod precedence;
mod presets;
mod profile;
mod registry_logins;
mod remote_access;
mod resolve;
mod restrictions;
mod ring;
mod rule;
mod ruling;
#[cfg(target_os = "linux")]
mod scratch;
mod secret;
mod settings;
pub mod sources;
mod stated_paths;
pub mod stored_path;

pub use access::{Access, Rights};
pub use active_credentials::Credential;
pub use active_profiles::ActiveProfiles;
pub use active_settings::{ActiveSetting, Settings};
pub use address::Address;
pub use amounts::{ActiveAmount, Amount};
pub use automatic::{AGENT_OUTPUT, Cache, PreparedCache, RUNTIME_BASE, SANDBOX_MARKER, SCRATCH};
pub use calls::CallRules;
pub use context::HostContext;
pub use credential::CredentialSource;
pub use declared::{Classifier, Operation};
pub use digest::{hash_of, hash_of_text};
pub use environment::{is_secret_name, is_secret_value};
pub use error::PolicyError;
pub use files::{Entry, FilePolicy, PathSet, Reach, Role, Target};
pub use glob::{Segment, wild_matches};
pub use host::{HostPattern, is_private, normal_host};
pub use layer::{Approval, CallKind, Expectation, Layer, NetworkLists};
pub use lint::lint;
pub use mistakes::mistakes;
pub use network::NetworkPolicy;
pub use note::{Note, NoteId};
pub use origin::{Origin, Source, Stated};
pub use path_pattern::PathPattern;
pub use platform::{Platform, fold, forms_of, real_path};
pub use policy::{Policy, Snapshot};
pub use presets::{AllowedHost, Registries};
pub use profile::Profile;
pub use registry_logins::{RegistryLogin, RegistrySecret, netrc_login, registry_logins};
pub use remote_access::{ForgeAccess, ForgeChange, RemoteAccess, RepositoryAccess};
pub use resolve::{Resolution, is_within, lexical, resolve, resolve_with};
pub use restrictions::StepRestrictions;
pub use ring::{AgentTable, CLIENT_FILES, Ring};
pub use rule::{Kind, Rule, Subject, command_words};
pub use ruling::{MatchKind, Ruling, Verdict};
#[cfg(target_os = "linux")]
pub use scratch::{file_tool_mark, scratch_parent, session_tmp};
pub use secret::Secret;
pub use settings::{AutoApprove, Setting, SettingValue, ShellMode};
