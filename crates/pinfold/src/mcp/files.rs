//! The tools that act on one file or folder.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use pinfold_engine::call::MAX_CALL;
use pinfold_policy::Access;
use serde_json::{Value, json};

use super::error::ToolError;
use super::tool::{Effect, Task, Tool};
use crate::Verdict;
use crate::pinned::{self, Purpose};

/// The most text that one call returns.
pub(super) const MAX_RESULT: usize = 256 << 10;

const PATH: (&str, &str, &str) = ("path", "string", "Absolute, or from the project's folder");

pub(super) const TOOLS: &[Tool] = &[
    Tool {
        name: "read_file",
        description: "Read a text file.",
        parameters: &[
            PATH,
            ("offset?", "integer", "The first line, counted from 1"),
            ("limit?", "integer", "The most lines"),
        ],
        effect: Effect::Reads,
        run: read_file,
    },
    Tool {
        name: "list_directory",
        description: "List a folder. The names of folders end in a slash.",
        parameters: &[("path?", PATH.1, PATH.2)],
        effect: Effect::Reads,
        run: list_directory,
    },
    Tool {
        name: "write_file",
        description: "Create or replace a file, and the folders above it.",
        parameters: &[PATH, ("content", "string", "The whole text")],
        effect: Effect::Writes,
        run: write_file,
    },
    Tool {
        name: "edit_file",
        description: "Replace exact text in a file.",
        parameters: &[
            PATH,
            (
                "old_string",
                "string",
                "Text that stands in the file exactly once",
            ),
            ("new_string", "string", "What takes its place"),
            ("replace_all?", "boolean", "Replace it wherever it stands"),
        ],
        effect: Effect::Writes,
        run: edit_file,
    },
    Tool {
        name: "create_directory",
        description: "Create a folder, and those above it.",
        parameters: &[PATH],
        effect: Effect::Writes,
        run: create_directory,
    },
];

impl Task<'_> {
    fn admit_paths(&self, tool: &str, input: Value) -> Result<Vec<PathBuf>, ToolError> {
        pinned::admit_paths(&self.engine, tool, input, &|call| self.admit(call))
    }

    /// The real path of `path`, or of the project if that is left out, if it may be read.
    pub(super) fn readable(&self, tool: &str) -> Result<PathBuf, ToolError> {
        let path = self.input["path"]
            .as_str()
            .filter(|path| !path.is_empty())
            .unwrap_or(".");
        Ok(self
            .admit_paths(tool, json!({"path": path}))?
            .swap_remove(0))
    }

    fn writable(&self, tool: &str) -> Result<PathBuf, ToolError> {
        let input = json!({"path": self.input["path"], "content": self.input["content"]});
        pinned::admit_write(&self.engine, tool, input, &|call| self.admit(call))
    }

    /// Whether something that was found beneath `root` may be shown. An approval of the root covers
    /// what it asked about.
    pub(super) fn may_show(&self, root: &Path, real: &Path) -> bool {
        let judge = |path| {
            self.engine
                .policy()
                .composed()
                .files
                .judge_real(Access::Read, path, None)
        };
        let (own, outer) = (judge(real), judge(root));
        let uncovered = self
            .engine
            .policy()
            .composed()
            .profiles
            .uncovered(pinfold_policy::Kind::Read);
        match (own.verdict(uncovered), outer.verdict(uncovered)) {
            (Verdict::Ask, Verdict::Ask) => {
                (own.matched, own.origin) == (outer.matched, outer.origin)
            }
            (verdict, _) => verdict == Verdict::Allow,
        }
    }
}

pub(super) fn read_whole(file: &mut File) -> Result<Vec<u8>, ToolError> {
    let mut bytes = Vec::new();
    match file.take(MAX_CALL as u64 + 1).read_to_end(&mut bytes)? {
        size if size > MAX_CALL => Err(ToolError::FileTooLarge),
        _ => Ok(bytes),
    }
}

/// Cuts a result to size, and says so.
pub(super) fn cut(mut text: String, advice: &str) -> String {
    if text.len() > MAX_RESULT {
        text.truncate(text.floor_char_boundary(MAX_RESULT));
        text += &format!("\n[Cut at 256 KiB. {advice}]");
    }
    text
}

/// Lines of findings, and a last one on how many are withheld.
pub(super) fn findings(mut lines: Vec<String>, withheld: usize, what: &str) -> String {
    if lines.is_empty() {
        lines.push("Nothing found.".into());
    }
    let text = cut(lines.join("\n"), "Ask for less.");
    if withheld == 0 {
        text
    } else {
        format!("{text}\n[{withheld} {what} withheld by the policy]")
    }
}

fn read_file(task: &Task<'_>) -> Result<String, ToolError> {
    let bytes = read_whole(&mut pinned::open(
        &task.readable("read_file")?,
        Purpose::Read,
    )?)?;
    let number = |name: &str| task.input[name].as_u64().map(|number| number as usize);
    let text = String::from_utf8_lossy(&bytes);
    let lines = text
        .split_inclusive('\n')
        .skip(number("offset").unwrap_or(1).saturating_sub(1));
    Ok(cut(
        lines.take(number("limit").unwrap_or(usize::MAX)).collect(),
        "Read on with `offset`.",
    ))
}

fn list_directory(task: &Task<'_>) -> Result<String, ToolError> {
    let folder = task.readable("list_directory")?;
    let mut entries = pinned::list(&folder)?;
    entries.sort();
    // A rule for the folder alone lets it be listed, so only what a rule stops is withheld.
    let is_stopped = |path: &Path| {
        task.engine
            .policy()
            .composed()
            .files
            .judge_real(Access::Read, path, None)
            .verdict(Verdict::Allow)
            == Verdict::Deny
    };
    let withheld = entries
        .extract_if(.., |(name, _)| is_stopped(&folder.join(name)))
        .count();
    let lines = entries.iter().map(|(name, is_folder)| {
        format!(
            "{}{}",
            pinfold_engine::text::inert(name.display()),
            if *is_folder { "/" } else { "" }
        )
    });
    Ok(findings(lines.collect(), withheld, "entries"))
}

fn write_file(task: &Task<'_>) -> Result<String, ToolError> {
    if task.text("path").ends_with('/') {
        return Err(ToolError::PathIsFolder);
    }
    let (path, content) = (task.writable("write_file")?, task.text("content"));
    pinned::overwrite(pinned::open(&path, Purpose::Write)?, content.as_bytes())?;
    Ok(format!(
        "Wrote {} bytes to {}.",
        content.len(),
        path.display()
    ))
}

fn edit_file(task: &Task<'_>) -> Result<String, ToolError> {
    let (old, new, everywhere) = (
        task.text("old_string"),
        task.text("new_string"),
        task.input["replace_all"] == true,
    );
    let input = json!({"path": task.input["path"], "old_string": old, "new_string": new, "replace_all": everywhere});
    let path = task.admit_paths("edit_file", input)?.swap_remove(0);
    let mut file = pinned::open(&path, Purpose::Edit)?;
    let text = String::from_utf8(read_whole(&mut file)?).map_err(|_| ToolError::NotUtf8)?;
    // A model writes plain line ends, whatever the file has.
    let in_files_style = |own: &str| {
        if text.contains("\r\n")
            && !old.contains('\r')
            && !(old.contains('\n') && text.contains(old))
        {
            own.replace('\n', "\r\n")
        } else {
            own.into()
        }
    };
    let (old, new) = (in_files_style(old), in_files_style(new));
    match text.matches(&old).count() {
        _ if old.is_empty() => Err(ToolError::OldStringEmpty),
        0 => Err(ToolError::OldStringMissing),
        count if count > 1 && !everywhere => Err(ToolError::OldStringRepeated(count)),
        count if count * new.len() > MAX_CALL => Err(ToolError::EditTooLarge),
        count => {
            pinned::overwrite(file, text.replace(&old, &new).as_bytes())?;
            Ok(format!(
                "Made {count} replacement(s) in {}.",
                path.display()
            ))
        }
    }
}

fn create_directory(task: &Task<'_>) -> Result<String, ToolError> {
    let path = task.writable("create_directory")?;
    match pinned::create_folder(&path) {
        Err(_) if path.is_dir() => Ok(format!("{} exists already.", path.display())),
        Err(error) => Err(error.into()),
        Ok(()) => Ok(format!("Created {}.", path.display())),
    }
}
