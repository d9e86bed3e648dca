//! Ties the path rules and places of every source to real folders.

use std::path::Path;
use std::sync::Arc;

use crate::access::{Access, Rights};
use crate::active_credentials;
use crate::automatic::Collector;
use crate::credential::CredentialSource;
use crate::error::PolicyError;
use crate::files::{Entry, Role};
use crate::layer::{Approval, Layer, rules_in_force};
use crate::note::NoteId;
use crate::origin::{Origin, Stated};
use crate::path_pattern::PathPattern;
use crate::resolve::{lexical, resolve};
use crate::rule::{Kind, Subject};
use crate::ruling::Verdict;

pub(crate) fn stated_entries(
    layers: &[Layer],
    collector: &mut Collector<'_>,
) -> Result<(), PolicyError> {
    for Stated {
        value: rule,
        origin,
    } in rules_in_force(layers)
    {
        let Subject::Path(pattern) = &rule.subject else {
            continue;
        };
        let rights = if rule.kind == Kind::Read {
            Rights::READ
        } else {
            Rights::WRITE
        };
        let role = match rule.verdict {
            Verdict::Allow => Role::Allow(rights),
            Verdict::Ask => Role::Ask(rights),
            Verdict::Deny => Role::Deny(rights),
        };
        add(collector, role, pattern, origin)?;
    }
    for (source, origin) in active_credentials::sources(layers) {
        if let CredentialSource::File(file) = source {
            let pattern = PathPattern::parse(file).map_err(|cause| origin.error(cause))?;
            add(collector, Role::Deny(Rights::BOTH), &pattern, origin)?;
        }
    }
    for layer in layers {
        let managed = layer.source.is_managed();
        for Stated {
            value: (pattern, rights),
            origin,
        } in &layer.places
        {
            add(
                collector,
                if managed {
                    Role::Ceiling(*rights)
                } else {
                    Role::Place(*rights)
                },
                pattern,
                origin,
            )?;
        }
        collector.entries.extend(
            layer
                .approvals
                .iter()
                .flat_map(|approval| approved(approval, layer.origin("the approval", None))),
        );
        for denied in &layer.denied {
            add(
                collector,
                Role::Deny(Rights::BOTH),
                &denied.value,
                &denied.origin,
            )?;
        }
        if !managed {
            continue;
        }
        for &rights in &layer.lists {
            let list = layer.origin(
                if rights.write {
                    "filesystem.read_write"
                } else {
                    "filesystem.read_only"
                },
                None,
            );
            collector.entries.push(Entry::new(
                Role::CeilingList(rights),
                "/".into(),
                Vec::new(),
                list,
            ));
        }
    }
    Ok(())
}

fn add(
    collector: &mut Collector<'_>,
    role: Role,
    pattern: &PathPattern,
    origin: &Arc<Origin>,
) -> Result<(), PolicyError> {
    let entry = |root| Entry::new(role, root, pattern.tail.clone(), origin.clone());
    let restricts = matches!(role, Role::Deny(_) | Role::Ask(_));
    if pattern.matches_anywhere && restricts {
        collector.entries.push(Entry {
            matches_anywhere: true,
            ..entry("/".into())
        });
        return Ok(());
    }
    let project: &Path = &collector.context.project;
    let written = collector.context.expand_home(&pattern.root);
    let resolution = resolve(project, &written).map_err(|error| origin.error(error))?;
    if restricts {
        // The links on the way are covered too. Otherwise, replacing one would make the path escape
        // its rule.
        collector.entries.extend(
            resolution
                .spellings
                .into_iter()
                .chain([resolution.real])
                .map(entry),
        );
    } else if let Some(link) = collector.untrusted_link_out(&resolution) {
        let (link, real) = (link.display(), resolution.real.display());
        let text = format!(
            "stops at the link {link}: a grant does not follow a link out. Grant {real} itself."
        );
        collector
            .notes
            .push(origin.note(NoteId::LinkNotFollowed, text));
        collector.entries.push(entry(lexical(project, &written)));
    } else {
        collector.links.extend(resolution.links);
        collector.entries.push(entry(resolution.real));
    }
    Ok(())
}

/// The entries of an approval. With a pattern, the folder may be listed and only the matching names
/// are opened.
fn approved(approval: &Approval, origin: Arc<Origin>) -> Vec<Entry> {
    let role = Role::Approved(if approval.access == Access::Read {
        Rights::READ
    } else {
        Rights::BOTH
    });
    let pattern = approval
        .pattern
        .as_deref()
        .filter(|pattern| !pattern.contains('['))
        .and_then(|pattern| PathPattern::parse(pattern).ok());
    match pattern.filter(|pattern| pattern.root.as_os_str().is_empty() && !pattern.matches_anywhere)
    {
        Some(pattern) => vec![
            Entry::new(
                Role::Approved(Rights::READ),
                approval.path.clone(),
                Vec::new(),
                origin.clone(),
            ),
            Entry::new(
                role,
                approval.path.clone(),
                pattern.with_subtree().tail,
                origin,
            ),
        ],
        None if !approval.is_recursive => {
            vec![Entry::new(role, approval.path.clone(), Vec::new(), origin)]
        }
        None => vec![Entry::subtree(role, approval.path.clone(), origin)],
    }
}
