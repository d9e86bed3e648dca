//! What the person's settings lead to outside the client's folder. A guard hook that the client
//! cannot read would let every call pass, and say nothing.

use std::fs;
use std::path::{Path, PathBuf};

use pinfold_policy::{Access, MatchKind, Policy};
use serde_json::Value;

use super::document::Document;
use super::folders::{Mirror, listed};
use crate::program_code::code_of;

/// The settings under which clients have commands of the person's.
const COMMAND_KEYS: &str = "hooks statusLine fileSuggestion notify apiKeyHelper awsAuthRefresh awsCredentialExport otelHeadersHelper";
/// How far into a folder of settings links are looked for.
const MAX_DEPTH: usize = 3;

/// The targets of links among the settings, and the code of their commands.
pub(super) fn from_settings(mirror: &Mirror, policy: &Policy) -> Vec<PathBuf> {
    let names = listed(
        &[mirror.table.config, mirror.table.mixed].join(" "),
        &mirror.real,
    );
    let mut pending: Vec<_> = names
        .iter()
        .map(|name| (mirror.source(name, &policy.context), 0))
        .collect();
    let mut found = Vec::new();
    while let Some((path, depth)) = pending.pop() {
        if path.is_symlink() {
            found.extend(path.canonicalize());
        } else if depth < MAX_DEPTH && !path.ends_with("node_modules") {
            let entries = fs::read_dir(&path).into_iter().flatten().flatten();
            pending.extend(entries.map(|entry| (entry.path(), depth + 1)));
        }
        // Deeper down lie plugins, whose settings are not the person's.
        if depth <= 1 && Document::is_one(&path) {
            let settings = Document::read(&path).value();
            for key in COMMAND_KEYS.split_whitespace() {
                add_code(&settings[key], policy, &mut found);
            }
        }
    }
    let is_uncovered = |path: &Path| {
        policy.files.judge_real(Access::Read, path, None).matched == MatchKind::Uncovered
    };
    found.retain(|path| is_uncovered(path) && !policy.context.home.starts_with(path));
    found
}

fn add_code(setting: &Value, policy: &Policy, found: &mut Vec<PathBuf>) {
    match setting {
        Value::Array(items) => items.iter().for_each(|item| add_code(item, policy, found)),
        Value::Object(members) => members
            .values()
            .for_each(|member| add_code(member, policy, found)),
        Value::String(command) => {
            let program = command.split_whitespace().next().map(PathBuf::from);
            for file in policy.files_named_in(command).into_iter().chain(program) {
                for code in code_of(&[file.into()], policy) {
                    // A script often loads what lies beside it.
                    found.extend(code.parent().filter(|_| code.is_file()).map(PathBuf::from));
                    found.push(code);
                }
            }
        }
        _ => {}
    }
}
