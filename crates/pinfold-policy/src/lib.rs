//! Policy sources and formats, their composition, and what a policy says of a path, URL, command or tool.
//!
//! A file is parsed into a [`Layer`]. [`Policy::compose`] joins the layers with the automatic grants of the
//! [`HostContext`]. Every question to the composed policy is pure and is answered by a [`Ruling`].

#![forbid(unsafe_code)]

mod address;
mod automatic;
mod calls;
mod context;
mod declared;
mod digest;
mod environment;
mod error;
mod files;
pub mod formats;
pub mod git;
mod glob;
mod layer;
mod lint;
mod matcher;
mod mistakes;
mod network;
mod platform;
mod policy;
mod profile;
mod resolve;
mod restrictions;
mod rule;
mod ruling;
mod secret;
mod settings;
pub mod sources;
pub mod stored_path;

pub use address::Address;
pub use automatic::{Cache, Loan, RUNTIME_BASE, SCRATCH};
pub use calls::{CallRules, command_words};
pub use context::HostContext;
pub use declared::{Classifier, Operation};
pub use digest::hash_of;
pub use environment::{is_secret_name, is_secret_value};
pub use error::PolicyError;
pub use files::{Access, Entry, FilePolicy, Formula, PathPattern, Reach, Rights, Role, Target};
pub use glob::{Segment, wild_matches};
pub use layer::{Approval, Expectation, Layer, Note, Origin, Source, Stated};
pub use lint::lint;
pub use mistakes::mistakes;
pub use network::{Allowance, HostPattern, NetworkLists, NetworkPolicy, Registries, is_private, normal_host};
pub use platform::{Platform, fold, forms_of, real_path};
pub use policy::{Policy, Snapshot};
pub use profile::{ActiveProfiles, Profile};
pub use resolve::{Resolution, is_within, lexical, resolve, resolve_with};
pub use restrictions::StepRestrictions;
pub use rule::{Kind, Rule, Subject};
pub use ruling::{MatchKind, Ruling, Verdict};
pub use secret::Secret;
pub use settings::{AutoApprove, Chosen, Setting, Settings, ShellMode};
