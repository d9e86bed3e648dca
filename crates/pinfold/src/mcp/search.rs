//! The tools that search beneath a folder. Each hit is judged.

use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;

use globset::{GlobBuilder, GlobMatcher};
use pinfold_engine::text::inert;
use regex::bytes::RegexBuilder;

use super::error::ToolError;
use super::files::{MAX_RESULT, findings, read_whole};
use super::tool::{Effect, Task, Tool};
use crate::pinned::{self, Purpose};

const MAX_LINE: usize = 500;
const FOLDER: (&str, &str, &str) = (
    "path?",
    "string",
    "Where to search; the default is the project",
);

pub(super) const TOOLS: &[Tool] = &[
    Tool {
        name: "glob_files",
        description: "Find files by name. Folders that git ignores are skipped.",
        parameters: &[
            (
                "pattern",
                "string",
                "A glob from that folder, such as **/*.rs",
            ),
            FOLDER,
        ],
        effect: Effect::Reads,
        run: glob_files,
    },
    Tool {
        name: "grep_files",
        description: "Find lines by a regular expression. Folders that git ignores and binary files are skipped.",
        parameters: &[
            ("pattern", "string", "A regular expression"),
            FOLDER,
            (
                "glob?",
                "string",
                "Only files whose name or path matches this",
            ),
            (
                "ignore_case?",
                "boolean",
                "Take capitals from A to Z for small letters",
            ),
        ],
        effect: Effect::Reads,
        run: grep_files,
    },
];

fn matcher(pattern: &str) -> Result<GlobMatcher, ToolError> {
    if Path::new(pattern).has_root()
        || pattern.starts_with('~')
        || pattern.split('/').any(|step| step == "..")
    {
        return Err(ToolError::GlobLeavesFolder);
    }
    Ok(GlobBuilder::new(pattern.trim_start_matches("./"))
        .literal_separator(true)
        .build()?
        .compile_matcher())
}

/// The files beneath `root` that match and may be shown, in order, and the number of those that may
/// not.
fn files(task: &Task<'_>, root: &Path, wanted: &GlobMatcher) -> (Vec<PathBuf>, usize) {
    let ignoring = ignore::WalkBuilder::new(root)
        .hidden(false)
        .filter_entry(|entry| entry.file_name() != ".git")
        .build();
    let folders = ignoring
        .flatten()
        .filter(|entry| entry.file_type().is_some_and(|kind| kind.is_dir()));
    let (mut found, mut withheld) = (Vec::new(), 0);
    for folder in folders.take_while(|_| !task.is_cancelled.load(Ordering::Relaxed)) {
        let names = pinned::list(folder.path())
            .unwrap_or_default()
            .into_iter()
            .filter(|(_, is_folder)| !is_folder);
        for path in names
            .map(|(name, _)| folder.path().join(name))
            .filter(|path| wanted.is_match(path.strip_prefix(root).unwrap_or(path)))
        {
            let real = pinfold_policy::resolve(
                folder.path(),
                Path::new(path.file_name().unwrap_or_default()),
            )
            .map(|found| found.real);
            if task.may_show(root, &path) && real.is_ok_and(|real| task.may_show(root, &real)) {
                found.push(path);
            } else {
                withheld += 1;
            }
        }
    }
    found.sort_unstable();
    (found, withheld)
}

fn shown(task: &Task<'_>, path: &Path) -> String {
    inert(
        path.strip_prefix(&task.engine.context().project)
            .unwrap_or(path)
            .display(),
    )
}

fn glob_files(task: &Task<'_>) -> Result<String, ToolError> {
    let wanted = matcher(task.text("pattern"))?;
    let (found, withheld) = files(task, &task.readable("glob_files")?, &wanted);
    Ok(findings(
        found.iter().map(|path| shown(task, path)).collect(),
        withheld,
        "matches",
    ))
}

/// A withheld file is counted whatever it holds, since the count would otherwise tell of its
/// content.
fn grep_files(task: &Task<'_>) -> Result<String, ToolError> {
    // Unicode's tables are not built in, so a pattern that needs them, as `\w` does, is matched by
    // bytes.
    let mut builder = RegexBuilder::new(task.text("pattern"));
    builder.case_insensitive(task.input["ignore_case"] == true);
    let pattern = builder
        .build()
        .or_else(|_| builder.unicode(false).build())?;
    let glob = task.input["glob"].as_str().unwrap_or("*");
    let wanted = matcher(&if glob.contains('/') {
        glob.into()
    } else {
        format!("**/{glob}")
    })?;
    let root = task.readable("grep_files")?;
    let (paths, withheld) = if root.is_dir() {
        files(task, &root, &wanted)
    } else {
        (root.metadata().map(|_| vec![root])?, 0)
    };
    let (mut lines, mut size) = (Vec::new(), 0);
    for path in paths {
        let Ok(mut file) = pinned::open(&path, Purpose::Read) else {
            continue;
        };
        let bytes = read_whole(&mut file).unwrap_or_default();
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
        let numbered = bytes
            .split_inclusive(|byte| *byte == b'\n')
            .map(<[u8]>::trim_ascii_end)
            .zip(1..);
        let is_text = !bytes.contains(&0);
        for (line, number) in numbered.filter(|(line, _)| is_text && pattern.is_match(line)) {
            let line = format!(
                "{}:{number}:{}",
                shown(task, &path),
                String::from_utf8_lossy(&line[..line.len().min(MAX_LINE)])
            );
            size += line.len();
            lines.push(line);
            if size > MAX_RESULT {
                return Ok(findings(lines, withheld, "files"));
            }
        }
    }
    Ok(findings(lines, withheld, "files"))
}
