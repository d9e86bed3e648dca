//! Which package managers a project uses.

use serde_json::Value;

use super::declaration::{Declaration, OWN_FILE};
use super::managers::{self, ECOSYSTEMS, Ecosystem, MANAGERS, Manager, NODE};
use super::tree::{Problem, Tree};
use super::versions;

const MAX_MANIFEST: u64 = 4 << 20;
const MAX_LOCKFILE: u64 = 64 << 20;

pub(super) struct Choice {
    pub(super) manager: &'static Manager,
    pub(super) lockfile: &'static str,
    /// The version that `packageManager` names, as it is written.
    pub(super) pin: Option<String>,
    /// The content of `package.json`; null in other ecosystems.
    pub(super) package: Value,
}

pub(super) fn choose(
    tree: &Tree<'_>,
    declaration: Option<&Declaration>,
) -> Result<Vec<Choice>, Problem> {
    if let Some(names) = declaration.and_then(|declaration| declaration.managers.as_ref()) {
        let named = names.iter().filter_map(|name| managers::named(name));
        return named
            .map(|manager| choose_within(tree, manager.ecosystem, Some(manager.program)))
            .collect();
    }
    let counts = |ecosystem: &&Ecosystem| declaration.is_none() || **ecosystem == NODE;
    let found: Vec<_> = ECOSYSTEMS
        .into_iter()
        .filter(|each| tree.first(each.marker_files).is_some())
        .filter(counts)
        .collect();
    match found[..] {
        [] if declaration.is_some() => Ok(Vec::new()),
        [] => Err(format!(
            "No package manager is recognised here. Name the folder of a nested project, or declare the set-up in \
             {OWN_FILE}; `version = 1` alone says that none is needed."
        )),
        [ecosystem] => Ok(vec![choose_within(tree, ecosystem, None)?]),
        _ => Err(format!(
            "There are several ecosystems here: {}. List those to install as `managers` in {OWN_FILE}.",
            found
                .iter()
                .map(|each| each.name)
                .collect::<Vec<_>>()
                .join(", ")
        )),
    }
}

fn choose_within(
    tree: &Tree<'_>,
    ecosystem: &Ecosystem,
    declared: Option<&str>,
) -> Result<Choice, Problem> {
    let manifest = ecosystem.manifest;
    if !(tree.has(manifest) || (manifest == "go.mod" && tree.has("go.work"))) {
        return Err(format!(
            "A {} project needs {manifest}, which is missing.",
            ecosystem.name
        ));
    }
    if let Some(lockfile) = tree.first(ecosystem.unsupported_lockfiles) {
        return Err(format!(
            "{lockfile} belongs to another manager. Remove it, or declare the set-up in {OWN_FILE}."
        ));
    }
    let package: Value = match *ecosystem == NODE {
        true => pinfold_engine::call::parse_object(
            tree.text(manifest, MAX_MANIFEST)?
                .unwrap_or_default()
                .as_bytes(),
        )
        .map_err(|cause| format!("{manifest} is not valid: {cause}."))?,
        false => Value::Null,
    };
    let rows = || {
        MANAGERS
            .iter()
            .filter(|manager| manager.ecosystem == ecosystem && manager.name == manager.program)
    };
    let pin = package.get("packageManager").map(|pin| {
        let is_exact = |(name, version): &(&str, &str)| {
            rows().any(|manager| manager.name == *name)
                && versions::exact(version).is_some()
                && version.chars().all(|each| each.is_ascii_alphanumeric() || ".+-".contains(each))
        };
        pin.as_str().and_then(|pin| pin.trim().split_once('@')).filter(is_exact).ok_or_else(|| {
            format!(
                "packageManager is {pin}. It must be npm, pnpm, yarn or bun at an exact version, as in pnpm@10.4.1."
            )
        })
    });
    let pin = pin.transpose()?;
    let wanted = || {
        rows().filter(|row| {
            pin.map(|(name, _)| name)
                .into_iter()
                .chain(declared)
                .all(|name| name == row.name)
        })
    };
    let locked: Vec<_> = wanted()
        .filter_map(|manager| Some((manager, tree.first(manager.lockfiles)?)))
        .collect();
    let (mut manager, lockfile) = match (&locked[..], wanted().next()) {
        ([one], _) => *one,
        (_, None) => {
            return Err(format!(
                "packageManager and {OWN_FILE} name different managers. Make them agree."
            ));
        }
        ([], Some(usual)) => {
            return Err(format!(
                "There is no lockfile to install from. Make one, as with `{}`.",
                usual.locks_with
            ));
        }
        (several, _) => {
            let names = several
                .iter()
                .map(|(_, lockfile)| *lockfile)
                .collect::<Vec<_>>()
                .join(", ");
            return Err(format!(
                "There are several lockfiles: {names}. Keep one, or set packageManager in {manifest}."
            ));
        }
    };
    if manager.name == "yarn" {
        let text = tree.text(lockfile, MAX_LOCKFILE)?.unwrap_or_default();
        match pin.and_then(|(_, version)| versions::exact(version)) {
            Some(version) if version.major >= 2 => {
                manager = managers::named("yarn-modern").unwrap_or(manager)
            }
            _ if text.lines().any(|line| line.trim() == "__metadata:") => {
                return Err("yarn.lock is of Yarn 2 or later. Set packageManager to the exact version of that.".into());
            }
            _ => {}
        }
    }
    Ok(Choice {
        manager,
        lockfile,
        pin: pin.map(|(_, version)| version.into()),
        package: package.clone(),
    })
}
