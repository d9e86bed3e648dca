//! Profiles: what is granted unasked, and what happens to a call that nothing covers.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::precedence::precedence;
use crate::rule::Kind;
use crate::ruling::Verdict;

/// The defaults that a policy starts from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Profile {
    /// No automatic grants; whatever no rule allows is denied, and nothing ever asks.
    RestrictedUnattended,
    /// No automatic grants; a call that nothing covers is denied if its kind is covered.
    Legacy,
    /// That of a path scope file: files outside its roots are denied, and other calls are not
    /// judged.
    PathScope,
    /// Automatic grants and protected paths; a call that nothing covers asks.
    Standard,
    /// Whatever no rule stops is allowed.
    Open,
}

/// Tools that only keep an agent's own notes, or talk to the person. The first two need no person.
const BOOKKEEPING: &[&str] = &[
    "manage_todo_list",
    "search_tools",
    "ask_user",
    "askuserquestion",
    "enterplanmode",
    "exitplanmode",
    "report_intent",
    "request_user_input",
    "think",
    "todoread",
    "todowrite",
    "toolsearch",
    "update_plan",
    "update_todo",
    "write_todos",
];

impl Profile {
    /// The profiles that a policy file or a flag can name.
    pub(crate) const NAMED: [Self; 5] = [
        Self::Standard,
        Self::Legacy,
        Self::RestrictedUnattended,
        Self::Open,
        Self::PathScope,
    ];

    /// The name used in policy files and reports.
    pub fn name(self) -> &'static str {
        match self {
            Self::Standard => "standard",
            Self::Legacy => "legacy",
            Self::RestrictedUnattended => "restricted-unattended",
            Self::Open => "open",
            Self::PathScope => "path-scope",
        }
    }

    pub(crate) fn uncovered(self, kind: Kind, has_rules: bool) -> Verdict {
        match (self, kind) {
            (Self::Standard, _) => Verdict::Ask,
            (Self::RestrictedUnattended, _) => Verdict::Deny,
            (Self::Legacy | Self::PathScope, Kind::Read | Kind::Write)
            | (Self::Legacy, Kind::Shell) => Verdict::Deny,
            (Self::Legacy, _) if has_rules => Verdict::Deny,
            (Self::Legacy | Self::PathScope | Self::Open, _) => Verdict::Allow,
        }
    }

    pub(crate) fn passes(self, tool: &str) -> bool {
        let passed = match self {
            Self::Standard => BOOKKEEPING,
            Self::RestrictedUnattended => &BOOKKEEPING[..2],
            _ => &[],
        };
        passed.iter().any(|name| name.eq_ignore_ascii_case(tool))
    }
}

// From the strictest to the most permissive.
precedence! { Profile:
    Self::RestrictedUnattended => 0,
    Self::Legacy => 1,
    Self::PathScope => 2,
    Self::Standard => 3,
    Self::Open => 4,
}

impl FromStr for Profile {
    type Err = String;

    /// Letter case, `-` and `_` do not matter.
    fn from_str(name: &str) -> Result<Self, String> {
        let bare = |name: &str| name.trim().replace(['-', '_'], "").to_ascii_lowercase();
        let found = Self::NAMED
            .into_iter()
            .find(|profile| bare(profile.name()) == bare(name));
        found.ok_or_else(|| {
            format!(
                "the profile must be one of {}",
                Self::NAMED.map(Self::name).join(", ")
            )
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_strictest_profile_comes_first() {
        use Profile::*;
        assert!(
            [RestrictedUnattended, Legacy, PathScope, Standard, Open]
                .is_sorted_by(|one, next| one < next)
        );
    }
}
