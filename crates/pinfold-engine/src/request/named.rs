//! Names for messages.

use std::sync::Arc;

use pinfold_policy::Target;

/// A subject, with its name for messages.
#[derive(Debug, Clone)]
pub struct Named<T> {
    pub subject: T,
    pub name: Arc<str>,
}

impl Named<Target> {
    pub fn of(target: Target) -> Self {
        Self {
            name: target.real().to_string_lossy().into(),
            subject: target,
        }
    }
}
