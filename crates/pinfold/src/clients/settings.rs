//! Reading a client's settings. One that is missing or broken says nothing, here as to the client.

use std::fs;
use std::path::{Path, PathBuf};

use jsonc_parser::ParseOptions;
use pinfold_policy::HostContext;
use pinfold_policy::formats::without_bom;
use serde_json::Value;

/// A file's text, whatever its size and with any stray bytes, as a client reads it.
pub(crate) fn text_of(file: &Path) -> String {
    // A FIFO in its place would keep a hook waiting.
    let bytes = if file.is_file() {
        fs::read(file).unwrap_or_default()
    } else {
        Vec::new()
    };
    without_bom(&String::from_utf8_lossy(&bytes)).into()
}

/// A TOML or JSON file, by its name.
pub(super) fn read(file: &Path) -> Value {
    parse(
        &text_of(file),
        file.extension().is_some_and(|ending| ending == "toml"),
    )
}

pub(crate) fn parse(text: &str, is_toml: bool) -> Value {
    match is_toml {
        _ if text.is_empty() => Value::Null,
        true => toml::from_str(text).unwrap_or_default(),
        false => {
            jsonc_parser::parse_to_serde_value(text, &ParseOptions::default()).unwrap_or_default()
        }
    }
}

/// The texts of a list, or a single one.
pub(crate) fn texts(value: &Value) -> impl Iterator<Item = &str> {
    value
        .as_array()
        .map_or(std::slice::from_ref(value), Vec::as_slice)
        .iter()
        .filter_map(Value::as_str)
}

/// The keys of one table in each of these files.
pub(super) fn keys(files: impl IntoIterator<Item = PathBuf>, table: &str) -> Vec<String> {
    let keys_in = |file: PathBuf| {
        read(&file)[table]
            .as_object()
            .map(|table| table.keys().cloned().collect::<Vec<_>>())
    };
    files.into_iter().filter_map(keys_in).flatten().collect()
}

pub(super) fn files_in(folder: &Path, ending: &str) -> Vec<PathBuf> {
    let files = fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path());
    files
        .filter(|file| file.extension().is_some_and(|own| own == ending))
        .collect()
}

/// These names in each folder from the top of the project's repository down to the project.
pub(crate) fn in_project(context: &HostContext, names: &[&str]) -> Vec<PathBuf> {
    let folders = context.project.ancestors();
    let top = folders
        .take_while(|folder| *folder != context.home)
        .position(|folder| folder.join(".git").exists());
    let mut folders: Vec<&Path> = folders.take(top.unwrap_or(0) + 1).collect();
    folders.reverse();
    folders
        .into_iter()
        .flat_map(|folder| names.iter().map(|name| folder.join(name)))
        .collect()
}

/// A sentence for each file in which the setting at `pointer` has this value.
pub(super) fn switched(files: &[PathBuf], pointer: &str, value: bool, effect: &str) -> Vec<String> {
    let name = pointer[1..].replace('/', ".");
    let setting = files
        .iter()
        .filter(|file| read(file).pointer(pointer) == Some(&value.into()));
    setting
        .map(|file| {
            format!(
                "{} sets `{name}` to {value}, which {effect}.",
                file.display()
            )
        })
        .collect()
}

pub(super) const TURNS_OFF: &str = "turns the hook off";
