//! Chooses the reader for a policy file.

use std::path::Path;

use super::json::{Node, with_root};
use super::{copilot, invisible, native, path_scope, rule_list};
use crate::error::PolicyError;
use crate::layer::Layer;
use crate::origin::Source;

/// Room for some 30,000 rules.
pub(crate) const MAX_SIZE: usize = 1 << 20;
pub(crate) const TOO_LARGE: &str = "the policy is larger than 1 MiB";
pub(crate) const NOT_UTF_8: &str = "the text is not UTF-8: save the file as UTF-8";

/// A format that a policy can be written in.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    /// Pinfold's own TOML.
    Toml,
    /// A path scope file, or Copilot's settings.
    Json,
    /// One `Kind(argument)` rule a line.
    RuleList,
}

impl Format {
    /// The format that a file's extension stands for.
    pub fn of(file: &Path) -> Self {
        match file
            .extension()
            .map(|extension| extension.to_ascii_lowercase())
        {
            Some(extension) if extension == "toml" => Self::Toml,
            Some(extension) if extension == "json" || extension == "jsonc" => Self::Json,
            _ => Self::RuleList,
        }
    }

    /// Parses `text` as the statements of `source`.
    pub fn parse(self, text: &str, source: Source) -> Result<Layer, PolicyError> {
        let text = without_bom(text);
        let mut layer = Layer::new(source);
        let parsed = match self {
            _ if text.len() > MAX_SIZE => Err(PolicyError::new(TOO_LARGE)),
            _ if text.contains('\0') => Err(PolicyError::new(NOT_UTF_8).at_line(Some(1))),
            Self::Toml => native::read(text, &mut layer),
            Self::Json => read_json(text, &mut layer),
            Self::RuleList => rule_list::read(text, &mut layer),
        };
        parsed.map_err(|error| invisible::explain(error, text).in_file(layer.source.file()))?;
        Ok(layer)
    }
}

/// `text` without its byte order mark.
pub fn without_bom(text: &str) -> &str {
    text.strip_prefix('\u{feff}').unwrap_or(text)
}

fn read_json(text: &str, layer: &mut Layer) -> Result<(), PolicyError> {
    with_root(text, |root| {
        if root.get("allowed_roots")?.is_some() || root.get("exclusions")?.is_some() {
            path_scope::read(root, layer)
        } else if let Some(sandbox) = root.get("sandbox")?
            && !root
                .get("permissions")?
                .is_some_and(|block| is_claude(&block))
        {
            copilot::read(&sandbox, layer)
        } else if root.get("permissions")?.is_some() {
            Err(PolicyError::new(
                "Claude Code settings are not read as they are: convert them with `pinfold policy import`",
            ))
        } else {
            Err(PolicyError::new(
                "this is neither a path scope (`allowed_roots`) nor Copilot settings (`sandbox`)",
            ))
        }
    })
}

/// Whether a `permissions` value has Claude Code's lists.
pub(super) fn is_claude(permissions: &Node<'_>) -> bool {
    [
        "allow",
        "ask",
        "deny",
        "additionalDirectories",
        "defaultMode",
    ]
    .iter()
    .any(|list| matches!(permissions.get(list), Ok(Some(_))))
}
