//! A client's settings as a text that can be changed. JSON keeps its order, which OpenCode's rules
//! depend on.

use std::path::Path;

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::CstRootNode;
use serde_json::{Value, json};

use crate::clients::{cst_value, settings};

pub(super) struct Document {
    pub(super) text: String,
    is_toml: bool,
}

impl Document {
    pub(super) fn is_one(file: &Path) -> bool {
        file.extension().is_some_and(|ending| {
            ["json", "jsonc", "toml"]
                .iter()
                .any(|known| ending == *known)
        })
    }

    /// A missing file is an empty one.
    pub(super) fn read(file: &Path) -> Self {
        Self {
            text: settings::text_of(file),
            is_toml: file.extension().is_some_and(|ending| ending == "toml"),
        }
    }

    pub(super) fn of_json(text: &str) -> Self {
        Self {
            text: text.into(),
            is_toml: false,
        }
    }

    /// `Null` if it does not parse.
    pub(super) fn value(&self) -> Value {
        settings::parse(&self.text, self.is_toml)
    }

    /// Sets the value that these keys lead to. A text that does not parse is left for the client to
    /// complain about.
    pub(super) fn set(&mut self, keys: &[impl AsRef<str>], value: &Value) {
        let changed = if self.is_toml {
            self.as_toml_with(keys, value)
        } else {
            self.as_json_with(keys, value)
        };
        self.text = changed.unwrap_or_else(|| self.text.clone());
    }

    fn as_toml_with(&self, keys: &[impl AsRef<str>], value: &Value) -> Option<String> {
        let mut top = if self.text.trim().is_empty() {
            json!({})
        } else {
            self.value()
        };
        let mut place = &mut top;
        for key in keys {
            place = place
                .as_object_mut()?
                .entry(key.as_ref())
                .or_insert(json!({}));
        }
        *place = value.clone();
        toml::to_string(&top).ok()
    }

    fn as_json_with(&self, keys: &[impl AsRef<str>], value: &Value) -> Option<String> {
        let (last, above) = keys.split_last()?;
        let root = CstRootNode::parse(&self.text, &ParseOptions::default()).ok()?;
        let mut object = root.object_value_or_create()?;
        for key in above {
            object = object.object_value_or_create(key.as_ref())?;
        }
        match object.get(last.as_ref()) {
            Some(member) => member.set_value(cst_value(value)),
            None => _ = object.append(last.as_ref(), cst_value(value)),
        }
        Some(root.to_string())
    }
}
