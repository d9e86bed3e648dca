//! Lines for PowerShell or cmd. They are read as bash would read them, which finds programs, paths
//! and harm, but proves nothing.

use std::path::Path;

use crate::concern::Concern;
use crate::effects::{Effects, Finding};
use crate::machine::Machine;
use crate::walk::analyse;

/// As [`analyse`], for a line that PowerShell or cmd may run. It always needs the host, and an
/// allow rule can match only one plain command, which every shell splits into the same words.
pub fn analyse_foreign(line: &str, cwd: &Path, machine: &dyn Machine) -> Effects {
    let is_plain = line
        .trim()
        .chars()
        .all(|each| each.is_ascii_alphanumeric() || r" -_./\:=".contains(each));
    let slashed = line.replace('\\', "/");
    let mut effects = analyse(
        &slashed
            .split(' ')
            .map(with_drive)
            .collect::<Vec<_>>()
            .join(" "),
        cwd,
        machine,
    );
    effects.is_compound = true;
    effects
        .commands
        .iter_mut()
        .for_each(|command| command.is_allowable &= is_plain);
    let command = if is_plain && !effects.commands.is_empty() {
        Some(0)
    } else {
        None
    };
    effects.findings.push(Finding {
        concern: Concern::ForeignShell,
        detail: None,
        command,
        in_script: false,
    });
    effects
}

/// Git's bash writes `C:/Users` as `/c/Users`.
fn with_drive(word: &str) -> String {
    match word.as_bytes() {
        [b'/', drive, b'/', ..] if drive.is_ascii_alphabetic() => {
            format!("{}:{}", char::from(*drive), &word[2..])
        }
        _ => word.into(),
    }
}
