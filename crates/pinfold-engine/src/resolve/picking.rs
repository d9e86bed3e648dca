//! Whether a shell pattern reaches a file or folder.

use std::fs;
use std::path::Path;

use pinfold_policy::wild_matches;

/// After looking at this many names, the answer is yes.
const MAX_NAMES: usize = 50_000;

/// Whether deleting `root`, or what `pattern` picks beneath it, takes `path` or anything in it.
pub(super) fn picks(root: &Path, pattern: Option<&str>, path: &Path) -> bool {
    let (Some(pattern), Ok(rest)) = (pattern, path.strip_prefix(root)) else {
        return path.starts_with(root) || root.starts_with(path);
    };
    let steps: Vec<String> = pattern
        .split('/')
        .filter(|step| !step.is_empty())
        .map(without_classes)
        .collect();
    let mut reached = vec![0];
    for name in rest {
        reached = advance(&steps, &reached, name.as_encoded_bytes());
        if reached.contains(&steps.len()) {
            return true;
        }
    }
    let (mut pending, mut looked_at) = (vec![(path.to_owned(), reached)], 0);
    while let Some((folder, reached)) = pending.pop() {
        for entry in fs::read_dir(folder)
            .into_iter()
            .flatten()
            .flatten()
            .take_while(|_| !reached.is_empty())
        {
            let next = advance(&steps, &reached, entry.file_name().as_encoded_bytes());
            looked_at += 1;
            if next.contains(&steps.len()) || looked_at > MAX_NAMES {
                return true;
            }
            pending.extend(
                entry
                    .file_type()
                    .is_ok_and(|kind| kind.is_dir())
                    .then(|| (entry.path(), next)),
            );
        }
    }
    false
}

/// How many steps can have been matched after one more name. Only `find` gives a `**`, and it sees
/// hidden names.
fn advance(steps: &[String], reached: &[usize], name: &[u8]) -> Vec<usize> {
    let is_any_depth = |at: usize| steps.get(at).is_some_and(|step| step == "**");
    let mut next: Vec<usize> = reached
        .iter()
        .flat_map(|&at| at..=at + usize::from(is_any_depth(at)))
        .filter_map(|at| {
            let step = steps.get(at)?;
            let is_visible = !name.starts_with(b".")
                || step.starts_with('.')
                || steps.iter().any(|step| step == "**");
            if is_any_depth(at) {
                Some(at)
            } else {
                (is_visible && wild_matches(step.as_bytes(), name)).then_some(at + 1)
            }
        })
        .collect();
    next.sort_unstable();
    next.dedup();
    next
}

/// A step with `?` for each `[class]`, which picks at least as much.
fn without_classes(step: &str) -> String {
    match step
        .split_once('[')
        .and_then(|(before, rest)| Some((before, rest.split_once(']')?.1)))
    {
        Some((before, after)) => {
            format!("{before}?{}", if after.contains(']') { "*" } else { after })
        }
        None => step.into(),
    }
}
