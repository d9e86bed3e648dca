//! Reading and writing.

use serde::{Deserialize, Serialize};

/// What is done to a path.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Access {
    /// Reading a file or listing a folder.
    Read,
    /// Creating, changing, moving or removing.
    Write,
}

/// A set of accesses.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rights {
    /// Reading is in the set.
    pub read: bool,
    /// Writing is in the set.
    pub write: bool,
}

impl Rights {
    /// Reading alone.
    pub const READ: Self = Self {
        read: true,
        write: false,
    };
    /// Writing alone.
    pub const WRITE: Self = Self {
        read: false,
        write: true,
    };
    /// Reading and writing.
    pub const BOTH: Self = Self {
        read: true,
        write: true,
    };

    /// Whether `access` is in the set.
    pub fn has(self, access: Access) -> bool {
        match access {
            Access::Read => self.read,
            Access::Write => self.write,
        }
    }
}

impl From<Access> for Rights {
    fn from(access: Access) -> Self {
        Self {
            read: access == Access::Read,
            write: access == Access::Write,
        }
    }
}
