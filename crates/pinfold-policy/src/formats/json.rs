//! JSON with comments, read so that every value knows its line.

use jsonc_parser::ast::{ObjectProp, Value};
use jsonc_parser::common::Ranged;
use jsonc_parser::{CollectOptions, ParseOptions, parse_to_ast};

use super::lines::Lines;
use crate::error::PolicyError;

/// A value, with the keys that lead to it.
#[derive(Clone)]
pub(super) struct Node<'a> {
    value: &'a Value<'a>,
    lines: &'a Lines,
    pub(super) name: String,
}

pub(super) fn with_root<T>(
    text: &str,
    read: impl FnOnce(&Node<'_>) -> Result<T, PolicyError>,
) -> Result<T, PolicyError> {
    let options = ParseOptions {
        allow_missing_commas: false,
        ..ParseOptions::default()
    };
    let parsed = parse_to_ast(text, &CollectOptions::default(), &options)
        .map_err(|error| PolicyError::new(error.kind()).at_line(Some(error.line_display())))?;
    let value = parsed
        .value
        .ok_or_else(|| PolicyError::new("the file is empty"))?;
    read(&Node {
        value: &value,
        lines: &Lines::of(text),
        name: String::new(),
    })
}

impl<'a> Node<'a> {
    pub(super) fn line(&self) -> Option<usize> {
        Some(self.lines.at(self.value.start()))
    }

    pub(super) fn error(&self, cause: &str) -> PolicyError {
        let name = if self.name.is_empty() {
            "the file".to_owned()
        } else {
            format!("`{}`", self.name)
        };
        PolicyError::new(format_args!("{name} {cause}")).at_line(self.line())
    }

    /// The members of an object, by key. A key that stands twice is ambiguous.
    pub(super) fn members(&self) -> Result<Vec<(&'a str, Self)>, PolicyError> {
        let object = self
            .value
            .as_object()
            .ok_or_else(|| self.error("must be an object"))?;
        let dot = if self.name.is_empty() { "" } else { "." };
        let member = |property: &'a ObjectProp<'a>| {
            let key = property.name.as_str();
            (
                key,
                Self {
                    value: &property.value,
                    lines: self.lines,
                    name: format!("{}{dot}{key}", self.name),
                },
            )
        };
        let mut members: Vec<_> = object.properties.iter().map(member).collect();
        // Such a key looks like a known one, and would be passed over.
        if let Some((_, member)) = members
            .iter()
            .find(|(key, _)| super::invisible::describe(key).is_some())
        {
            return Err(member.error("has a character in its name that cannot be seen"));
        }
        members.sort_by_key(|(key, _)| *key);
        match members.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            Some(pair) => Err(pair[1].1.error("stands twice")),
            None => Ok(members),
        }
    }

    pub(super) fn get(&self, key: &str) -> Result<Option<Self>, PolicyError> {
        Ok(self
            .members()?
            .into_iter()
            .find(|(name, _)| *name == key)
            .map(|(_, member)| member))
    }

    pub(super) fn require(&self, key: &str) -> Result<Self, PolicyError> {
        self.get(key)?
            .ok_or_else(|| self.error(&format!("needs `{key}`")))
    }

    pub(super) fn items(&self) -> Result<Vec<Self>, PolicyError> {
        let array = self
            .value
            .as_array()
            .ok_or_else(|| self.error("must be a list"))?;
        let item = |(index, value)| Self {
            value,
            lines: self.lines,
            name: format!("{}[{index}]", self.name),
        };
        Ok(array.elements.iter().enumerate().map(item).collect())
    }

    pub(super) fn text(&self) -> Result<&'a str, PolicyError> {
        Ok(self
            .value
            .as_string_lit()
            .ok_or_else(|| self.error("must be a string"))?
            .value
            .trim())
    }

    pub(super) fn switch(&self) -> Result<bool, PolicyError> {
        Ok(self
            .value
            .as_boolean_lit()
            .ok_or_else(|| self.error("must be true or false"))?
            .value)
    }

    pub(super) fn number(&self) -> Option<f64> {
        self.value.as_number_lit()?.value.parse().ok()
    }
}
