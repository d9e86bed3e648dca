//! The settings that are a size, a time or a count.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::origin::{Origin, Stated};

/// A setting whose value is a number of bytes, milliseconds or processes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[expect(
    missing_docs,
    reason = "each is named after its key in the policy file"
)]
pub enum Amount {
    UndoMaxSize,
    UndoKeep,
    Memory,
    Processes,
    FileSize,
    Time,
    ApprovalWait,
    LedgerMaxSize,
    LedgerKeep,
}

impl Amount {
    /// Every amount, in the order of the policy file.
    pub const ALL: [Self; 9] = [
        Self::UndoMaxSize,
        Self::UndoKeep,
        Self::Memory,
        Self::Processes,
        Self::FileSize,
        Self::Time,
        Self::ApprovalWait,
        Self::LedgerMaxSize,
        Self::LedgerKeep,
    ];

    /// The key, with its table.
    pub fn name(self) -> &'static str {
        match self {
            Self::UndoMaxSize => "undo.max_size",
            Self::UndoKeep => "undo.keep",
            Self::Memory => "limits.memory",
            Self::Processes => "limits.processes",
            Self::FileSize => "limits.file_size",
            Self::Time => "limits.time",
            Self::ApprovalWait => "approvals.wait",
            Self::LedgerMaxSize => "ledger.max_size",
            Self::LedgerKeep => "ledger.keep",
        }
    }

    pub(crate) fn is_the_ledgers(self) -> bool {
        matches!(self, Self::LedgerMaxSize | Self::LedgerKeep)
    }

    fn default_value(self) -> (u64, &'static str) {
        match self {
            Self::UndoMaxSize => (2 << 30, "2GiB"),
            Self::UndoKeep => (14 * 24 * 60 * 60 * 1000, "14d"),
            // Threads count, and a parallel build on a large machine has some thousand.
            Self::Processes => (8192, "8192"),
            Self::LedgerMaxSize => (1 << 30, "1GiB"),
            Self::Memory | Self::FileSize | Self::Time | Self::LedgerKeep => (u64::MAX, "none"),
            Self::ApprovalWait => (5 * 60 * 1000, "5m"),
        }
    }

    /// The error is the cause alone.
    pub(crate) fn parse(self, text: &str) -> Result<u64, String> {
        let (number, example) = match self {
            Self::UndoMaxSize | Self::Memory | Self::FileSize | Self::LedgerMaxSize => (
                text.parse::<bytesize::ByteSize>().ok().map(|size| size.0),
                "a size, such as 500MiB",
            ),
            Self::UndoKeep | Self::Time | Self::ApprovalWait | Self::LedgerKeep => {
                let time = humantime::parse_duration(text)
                    .or_else(|_| humantime::parse_duration(&text.to_lowercase()));
                (
                    time.ok().and_then(|time| time.as_millis().try_into().ok()),
                    "a time, such as 30m",
                )
            }
            Self::Processes => (text.parse().ok(), "a whole number"),
        };
        number
            .filter(|number| *number > 0 || self == Self::ApprovalWait)
            .ok_or_else(|| format!("the value must be {example}, and more than nothing"))
    }
}

/// The value that an amount ends up with.
#[derive(Debug, Clone, Copy)]
pub struct ActiveAmount<'a> {
    /// In bytes, milliseconds or processes.
    pub value: u64,
    /// As it was written.
    pub text: &'a str,
    /// The statement that set it; `None` for the default.
    pub origin: Option<&'a Arc<Origin>>,
}

impl<'a> ActiveAmount<'a> {
    /// A managed value is a ceiling on the user's, or on the default. For the ledger it is the
    /// value, since a user could otherwise shorten what is kept of their own doings.
    pub(crate) fn among(
        stated: impl Iterator<Item = &'a Stated<(Amount, u64)>>,
        amount: Amount,
    ) -> Self {
        let all = stated
            .filter(|each| each.value.0 == amount)
            .map(|each| Self {
                value: each.value.1,
                text: each
                    .origin
                    .text
                    .split_once(" = ")
                    .map_or("", |(_, text)| text),
                origin: Some(&each.origin),
            });
        let mut all: Vec<Self> = all.collect();
        if amount.is_the_ledgers() && all.iter().any(Self::is_locked) {
            all.retain(Self::is_locked);
        } else if all.iter().all(Self::is_locked) {
            let (value, text) = amount.default_value();
            all.push(Self {
                value,
                text,
                origin: None,
            });
        }
        all.sort_by_key(|each| (each.value, each.origin));
        all[0]
    }

    /// The value, unless it is the default.
    pub fn stated(&self) -> Option<u64> {
        self.origin.map(|_| self.value)
    }

    /// Whether a managed source has set it.
    pub fn is_locked(&self) -> bool {
        self.origin.is_some_and(|origin| origin.source.is_managed())
    }
}
