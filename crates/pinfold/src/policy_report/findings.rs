//! What is wrong with a policy's rules.

use pinfold_engine::request::tools::{Capability, capability};
use pinfold_policy::{Kind, Note, NoteId, Policy};

use crate::terminal::complain;

/// What is wrong with the policy's rules.
pub(crate) fn findings(policy: &Policy) -> Vec<Note> {
    pinfold_policy::lint(policy)
        .into_iter()
        .chain(misfiled(policy))
        .collect()
}

/// The rules that cannot match what they plainly aim at.
pub(crate) fn mistakes(policy: &Policy) -> Vec<Note> {
    pinfold_policy::mistakes(policy)
        .into_iter()
        .chain(misfiled(policy))
        .collect()
}

pub(crate) fn warn_of_mistakes(policy: &Policy) {
    mistakes(policy)
        .iter()
        .for_each(|mistake| complain(format_args!("WARNING: {}", mistake.text)));
}

fn misfiled(policy: &Policy) -> impl Iterator<Item = Note> {
    policy
        .rules()
        .filter(|rule| rule.value.kind == Kind::Tool)
        .filter_map(|rule| {
            let name = rule
                .origin
                .text
                .split_once('(')?
                .1
                .trim_end_matches(')')
                .trim()
                .trim_end_matches(":*");
            let kind = match capability(name)? {
                Capability::Read | Capability::Search | Capability::Glob => "Read",
                Capability::Write | Capability::Edit | Capability::Patch => "Write",
                Capability::Shell | Capability::ForeignShell => "Shell",
                Capability::Fetch => "Url",
                Capability::Delegate => return None,
            };
            Some(rule.origin.note(
                NoteId::NeverMatches,
                format_args!("never matches: {kind} rules judge that tool."),
            ))
        })
}
