//! The settings of a client that only an administrator can change.

use std::path::{Path, PathBuf};

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::CstRootNode;
use pinfold_policy::formats::without_bom;

use super::error::SettingsError;

pub(super) struct Managed {
    pub(super) folder: &'static str,
    /// The file in it that has the hook. Any other has the same name as for a user.
    pub(super) hook_file: &'static str,
    /// Another file in it, and what that has to say for the hook to hold.
    pub(super) switch: Option<(&'static str, Switch)>,
    /// How a user or a project can still get past the hook.
    pub(super) gaps: &'static [&'static str],
    /// The items of `unseen` that start like this no longer apply.
    pub(super) closes: Option<&'static str>,
}

#[derive(Clone, Copy)]
pub(super) enum Switch {
    /// This key of this table is true. `uninstall` leaves that, since other hooks may need it.
    On(&'static str, &'static str),
    /// This list names the hook's file.
    Lists(&'static str),
}

impl Managed {
    pub(super) fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        Path::new(self.folder).join(name)
    }
}

impl Switch {
    /// The file's new text. `hook_file` is what a list is to name.
    pub(super) fn edited(
        self,
        file: &Path,
        old: Option<&str>,
        hook_file: &Path,
        installs: bool,
    ) -> Result<Option<String>, SettingsError> {
        let text = old.map(without_bom).unwrap_or_default();
        let new = match self {
            _ if !installs && old.is_none() => return Ok(None),
            Self::On(..) if !installs => text.into(),
            Self::On(table, key) if file.extension().is_some_and(|ending| ending == "toml") => {
                let mut document: toml_edit::DocumentMut = text.parse()?;
                let table = document.entry(table).or_insert(toml_edit::table());
                let table = table
                    .as_table_like_mut()
                    .ok_or(SettingsError::NotAnObject)?;
                if table.get(key).and_then(toml_edit::Item::as_bool) == Some(true) {
                    return Ok(old.map(Into::into));
                }
                table.insert(key, toml_edit::value(true));
                document.to_string()
            }
            _ => {
                let root = CstRootNode::parse(text, &ParseOptions::default())?;
                self.edit_json(&root, hook_file, installs)
                    .ok_or(SettingsError::NotAnObject)?;
                root.to_string()
            }
        };
        Ok(if new == text {
            old.map(Into::into)
        } else {
            Some(new)
        })
    }

    fn edit_json(self, root: &CstRootNode, hook_file: &Path, installs: bool) -> Option<()> {
        let top = root.object_value_or_create()?;
        match self {
            Self::On(table, key) => {
                let table = top.object_value_or_create(table)?;
                match table.get(key) {
                    Some(member) => member.set_value(true.into()),
                    None => _ = table.append(key, true.into()),
                }
            }
            Self::Lists(name) => {
                let (list, address) = (
                    top.array_value_or_create(name)?,
                    format!("file://{}", hook_file.display()),
                );
                let present = list
                    .elements()
                    .into_iter()
                    .find(|item| item.to_serde_value().is_some_and(|item| item == address));
                match (present, installs) {
                    (Some(item), false) => item.remove(),
                    (None, true) => _ = list.append(address.into()),
                    _ => {}
                }
            }
        }
        Some(())
    }
}
