//! The `legacy` and `restricted-unattended` profiles, which judge one plain command by its leading
//! words.

use std::sync::Arc;

use pinfold_policy::{Kind, Policy, Verdict, command_words};

use crate::decide::combine::{ruled, stated};
use crate::decision::{Code, Decision, ReasonId};

const METACHARACTERS: [char; 8] = [';', '|', '&', '`', '>', '<', '\r', '\n'];
/// Variables that change which code a command runs. A final `_` stands for any ending.
const STEERING_VARIABLES: &str = "PATH LD_ DYLD_ GIT_CONFIG GIT_CONFIG_ BASH_ENV ENV GIT_EXTERNAL_DIFF GIT_PROXY_COMMAND \
    GIT_SSH_COMMAND GIT_ASKPASS PAGER GIT_PAGER EDITOR VISUAL BROWSER";

/// The decision of a policy that refuses every shell call.
pub(crate) fn refused_outright(policy: &Policy) -> Option<Decision> {
    let origin = policy.shell_denied()?;
    let decision = stated(
        Verdict::Deny,
        Code::ShellScopeDenied,
        ReasonId::ShellDenied,
        format!("Every shell call is denied by {origin}."),
    );
    Some(Decision {
        origin: Some(origin.clone()),
        scope_rule: Some("shell-scope"),
        ..decision
    })
}

pub(super) fn decide(policy: &Policy, line: &Arc<str>) -> Decision {
    if line.contains(METACHARACTERS) || line.contains("$(") {
        let text = "The profile refuses a line with any of ; | & ` > < $( or a line break: run one plain command at a time.";
        return stated(
            Verdict::Deny,
            Code::ShellMetacharacter,
            ReasonId::ShellMetacharacter,
            text,
        );
    }
    if let Some(name) = steering_variable(line) {
        return stated(
            Verdict::Deny,
            Code::ShellEnvironment,
            ReasonId::ShellEnvironment,
            format!("Setting {name} changes which code runs."),
        );
    }
    ruled(
        Kind::Shell,
        line,
        &policy.calls.command(command_words(line)),
        policy.profiles.uncovered(Kind::Shell),
    )
}

fn steering_variable(line: &str) -> Option<&str> {
    let leading = command_words(line).take_while(|word| {
        word.contains('=') || word.starts_with('-') || ["env", "export"].contains(word)
    });
    leading
        .filter_map(|word| Some(word.split_once('=')?.0))
        .find(|name| {
            let name = name.to_ascii_uppercase();
            STEERING_VARIABLES
                .split_whitespace()
                .any(|known| name == known || (known.ends_with('_') && name.starts_with(known)))
        })
}
