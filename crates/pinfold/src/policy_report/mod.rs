//! A policy as the commands and the page describe it.

mod credentials;
mod effective;
mod findings;
mod mode;

pub(crate) use self::credentials::credentials;
pub(crate) use self::effective::{describe, print, print_head, profile_name, sources};
pub(crate) use self::findings::{findings, warn_of_mistakes};
