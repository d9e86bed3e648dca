//! A path scope file: `allowed_roots`, `exclusions` and `shell_scope`.

use super::json::Node;
use crate::access::Rights;
use crate::error::PolicyError;
use crate::layer::Layer;
use crate::origin::Stated;
use crate::path_pattern::PathPattern;
use crate::profile::Profile;

const MAX_ENTRIES: usize = 128;

pub(super) fn read(root: &Node<'_>, layer: &mut Layer) -> Result<(), PolicyError> {
    layer.default_profile = Profile::PathScope;
    layer.lists = vec![Rights::BOTH, Rights::READ];
    only_keys(
        root,
        &[
            "version",
            "allowed_roots",
            "exclusions",
            "shell_scope",
            "$schema",
        ],
    )?;
    let version = root.require("version")?;
    if version.number() != Some(1.0) {
        return Err(version.error("must be 1"));
    }
    for entry in bounded(&root.require("allowed_roots")?)? {
        only_keys(&entry, &["path", "access"])?;
        let path = entry.require("path")?;
        add_root(layer, &path, rights(&entry.require("access")?)?)?;
    }
    for exclusion in bounded(&root.require("exclusions")?)? {
        layer.denied.push(layer.state(
            path_text(&exclusion)?,
            exclusion.line(),
            PathPattern::parse,
        )?);
    }
    if let Some(scope) = root.get("shell_scope")? {
        match scope.text()?.to_ascii_lowercase().as_str() {
            "unscoped" => {}
            "deny" => {
                layer.shell_denied = Some(Stated {
                    value: (),
                    origin: layer.origin("shell_scope: deny", scope.line()),
                })
            }
            _ => return Err(scope.error("must be `unscoped` or `deny`")),
        }
    }
    Ok(())
}

/// A root that is listed twice has the access of both entries.
fn add_root(layer: &mut Layer, path: &Node<'_>, rights: Rights) -> Result<(), PolicyError> {
    let place = layer.state(path_text(path)?, path.line(), |text| {
        Ok((PathPattern::place(text)?, rights))
    })?;
    match layer
        .places
        .iter_mut()
        .find(|known| known.value.0 == place.value.0)
    {
        Some(known) if known.value.1 != rights => known.value.1 = Rights::BOTH,
        Some(_) => {}
        None => layer.places.push(place),
    }
    Ok(())
}

/// A misspelt `shell_scope` would otherwise leave the shell open without a word.
fn only_keys(object: &Node<'_>, known: &[&str]) -> Result<(), PolicyError> {
    match object
        .members()?
        .iter()
        .find(|(key, _)| !known.contains(key))
    {
        Some((_, unknown)) => Err(unknown.error(&format!(
            "is an unknown key: the keys here are {}",
            known.join(", ")
        ))),
        None => Ok(()),
    }
}

fn bounded<'a>(list: &Node<'a>) -> Result<Vec<Node<'a>>, PolicyError> {
    let items = list.items()?;
    if items.len() > MAX_ENTRIES {
        Err(list.error(&format!("may have at most {MAX_ENTRIES} entries")))
    } else {
        Ok(items)
    }
}

fn path_text<'a>(path: &Node<'a>) -> Result<&'a str, PolicyError> {
    match path.text()? {
        "" => Err(path.error("is empty")),
        text if text.contains("..") => Err(path.error("may not contain `..`")),
        text => Ok(text),
    }
}

fn rights(access: &Node<'_>) -> Result<Rights, PolicyError> {
    let mut rights = Rights {
        read: false,
        write: false,
    };
    for item in access.items()? {
        match item.text()?.to_ascii_lowercase().as_str() {
            "read" => rights.read = true,
            "write" => rights.write = true,
            _ => return Err(item.error("must be `read` or `write`")),
        }
    }
    if rights.read || rights.write {
        Ok(rights)
    } else {
        Err(access.error("is empty"))
    }
}
