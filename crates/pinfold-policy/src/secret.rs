//! Keeping secrets out of debug output and error messages.

use std::fmt;
use std::ops::{Deref, DerefMut};

use serde::{Deserialize, Serialize};

/// A value that may hold a secret. `{:?}` does not show it, so a type that has one can derive
/// `Debug`.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Secret<T>(pub T);

impl<T> fmt::Debug for Secret<T> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("<hidden>")
    }
}

impl<T> Deref for Secret<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T> DerefMut for Secret<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.0
    }
}

/// `text` without the user name and password of any address in it.
pub(crate) fn without_logins(text: &str) -> String {
    let mut parts: Vec<String> = text.split("://").map(Into::into).collect();
    for part in &mut parts[1..] {
        let authority = part.split(['/', ' ']).next().unwrap_or_default();
        if let Some(at) = authority.rfind('@') {
            part.replace_range(..at, "***");
        }
    }
    parts.join("://")
}
