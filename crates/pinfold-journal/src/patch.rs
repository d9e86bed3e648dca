//! The net change of some steps, as a patch that `git apply` takes.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use similar::{Algorithm, ChangeTag};

use crate::changes::has_moved;
use crate::git;
use crate::net::{History, Net, Source};
use crate::state::{Content, FileId, State};
use crate::store::Step;

const MAX_FILE: u64 = 64 << 20;
/// After this, the diff of one file is still right, but may be longer than it need be.
const DIFF_TIMEOUT: Duration = Duration::from_secs(2);
const LINK: u32 = 0o120_000;

/// One side of a file's patch.
#[derive(PartialEq)]
struct Side {
    mode: u32,
    content: Vec<u8>,
}

impl Step {
    /// Writes the net change of these steps, which are of one project and in order, with paths from
    /// `top`. Git's own files are left out. Returns the other paths that are, each with the cause.
    pub fn write_patch(
        steps: &[Self],
        top: &Path,
        out: &mut dyn Write,
    ) -> io::Result<Vec<(PathBuf, &'static str)>> {
        let net = Net::of(steps)?;
        let (names, mut left_out, mut renamed) = (net.last_names(), Vec::new(), HashSet::new());
        let name_of = |path: &OsStr| {
            let inside = Path::new(path).strip_prefix(top).ok()?;
            Some(
                inside
                    .iter()
                    .map(OsStr::as_encoded_bytes)
                    .collect::<Vec<_>>()
                    .join(&b'/'),
            )
        };
        let shown = || {
            net.paths
                .iter()
                .filter(|(path, _)| !git::is_internal(path.as_ref()))
        };
        for (from, history) in shown().filter(|(_, history)| history.after().is_absent()) {
            let before = &history.first().before;
            if let Some(&to) = before.file().and_then(|file| names.get(&file.id))
                && net.paths[to].first().before.is_absent()
                && has_moved(before, net.paths[to].after())
                && !git::is_internal(to.as_ref())
                && let (Some(old), Some(new)) = (name_of(from), name_of(to))
                && renamed.insert(to)
            {
                renamed.insert(from);
                writeln!(
                    out,
                    "diff --git {} {}\nsimilarity index 100%",
                    quoted("a/", &old),
                    quoted("b/", &new)
                )?;
                writeln!(
                    out,
                    "rename from {}\nrename to {}",
                    quoted("", &old),
                    quoted("", &new)
                )?;
            }
        }
        for (path, history) in shown().filter(|(path, _)| !renamed.contains(path.as_os_str())) {
            match (name_of(path), sides(&net, &names, path.as_ref(), history)) {
                (_, Ok((old, new))) if old == new => {}
                (None, _) => left_out.push((path.into(), "it is outside the project")),
                (_, Err(cause)) => left_out.push((path.into(), cause)),
                (Some(name), Ok((Some(old), Some(new))))
                    if (old.mode == LINK) != (new.mode == LINK) =>
                {
                    write_file(&name, Some(&old), None, out)?;
                    write_file(&name, None, Some(&new), out)?;
                }
                (Some(name), Ok((old, new))) => write_file(&name, old.as_ref(), new.as_ref(), out)?,
            }
        }
        Ok(left_out)
    }
}

fn sides(
    net: &Net,
    names: &HashMap<FileId, &OsStr>,
    path: &Path,
    history: &History,
) -> Result<(Option<Side>, Option<Side>), &'static str> {
    let (first, after) = (history.first(), history.after());
    // What the steps left at a path is there still, or a later step has kept it.
    let left_at = |path: &Path| {
        let history = net.paths.get(path.as_os_str())?;
        let file = history.after().file()?;
        let is_there = State::at(path)
            .with_digest(path)
            .file()
            .is_some_and(|present| present.has_content_of(file));
        if is_there {
            Content::at(path, file.size).ok()
        } else {
            net.image_after(history)
        }
    };
    let old = side(&first.before, "its old content was not kept", || {
        let file = first.before.file()?;
        let content = match net.source(file, first.first) {
            Source::Image(kept) => kept.content().ok(),
            Source::Itself => left_at(names.get(&file.id)?.as_ref()),
            Source::Lost => None,
        };
        net.without_appended(file, first.first, path, content?).ok()
    })?;
    Ok((old, side(after, "it has changed since", || left_at(path))?))
}

/// `None` for what git does not track, such as a folder.
fn side(
    state: &State,
    if_missing: &'static str,
    content: impl FnOnce() -> Option<Content>,
) -> Result<Option<Side>, &'static str> {
    match state {
        State::File(file) if file.size > MAX_FILE => Err("it is larger than 64 MiB"),
        State::File(file) => {
            let content = content()
                .and_then(|content| content.read(0, content.size).ok())
                .ok_or(if_missing)?;
            Ok(Some(Side {
                mode: if file.mode & 0o100 == 0 {
                    0o100_644
                } else {
                    0o100_755
                },
                content,
            }))
        }
        State::Link { target, .. } => Ok(Some(Side {
            mode: LINK,
            content: target.as_encoded_bytes().into(),
        })),
        State::Rebuilt { .. } | State::Unknown => Err(if_missing),
        State::Absent | State::Folder { .. } | State::Pipe { .. } | State::Special => Ok(None),
    }
}

/// A name as git writes it.
fn quoted(prefix: &str, name: &[u8]) -> String {
    let escaped = |&byte: &u8| match byte {
        b'"' | b'\\' => format!("\\{}", byte as char),
        b' '..=b'~' => (byte as char).to_string(),
        _ => format!("\\{byte:03o}"),
    };
    let text: String = name.iter().map(escaped).collect();
    if text.contains(['\\', ' ']) {
        format!("\"{prefix}{text}\"")
    } else {
        format!("{prefix}{text}")
    }
}

fn write_file(
    name: &[u8],
    old: Option<&Side>,
    new: Option<&Side>,
    out: &mut dyn Write,
) -> io::Result<()> {
    let (a, b) = (quoted("a/", name), quoted("b/", name));
    writeln!(out, "diff --git {a} {b}")?;
    match (old, new) {
        (None, Some(new)) => writeln!(out, "new file mode {:o}", new.mode)?,
        (Some(old), None) => writeln!(out, "deleted file mode {:o}", old.mode)?,
        (Some(old), Some(new)) if old.mode != new.mode => {
            writeln!(out, "old mode {:o}\nnew mode {:o}", old.mode, new.mode)?
        }
        _ => {}
    }
    let [from, to] = [old, new].map(|side| side.map_or(&[][..], |side| &side.content));
    if from == to {
        return Ok(());
    }
    let [old_name, new_name] = [old, new].map(|side| {
        side.map_or([0; 20], |side| git::blob_name(&side.content))
            .map(|byte| format!("{byte:02x}"))
            .concat()
    });
    let same_mode = old
        .zip(new)
        .filter(|(old, new)| old.mode == new.mode)
        .map(|(old, _)| format!(" {:o}", old.mode));
    writeln!(
        out,
        "index {old_name}..{new_name}{}",
        same_mode.unwrap_or_default()
    )?;
    if from.contains(&0) || to.contains(&0) {
        writeln!(out, "GIT binary patch")?;
        return [to, from]
            .into_iter()
            .try_for_each(|content| write_literal(content, out));
    }
    let [a, b] = [(old, a), (new, b)]
        .map(|(side, name)| side.map_or(Cow::from("/dev/null"), |_| name.into()));
    writeln!(out, "--- {a}\n+++ {b}")?;
    write_hunks(from, to, out)
}

/// Lines end at a line feed alone, as git's do.
fn write_hunks(from: &[u8], to: &[u8], out: &mut dyn Write) -> io::Result<()> {
    let [old, new] = [from, to].map(|text| {
        text.split_inclusive(|&byte| byte == b'\n')
            .collect::<Vec<_>>()
    });
    let edits = similar::capture_diff_slices_deadline(
        Algorithm::Myers,
        &old,
        &new,
        Some(Instant::now() + DIFF_TIMEOUT),
    );
    for hunk in similar::group_diff_ops(edits, 3) {
        writeln!(out, "{}", similar::udiff::UnifiedHunkHeader::new(&hunk))?;
        for line in hunk.iter().flat_map(|edit| edit.iter_changes(&old, &new)) {
            out.write_all(match line.tag() {
                ChangeTag::Equal => b" ",
                ChangeTag::Delete => b"-",
                ChangeTag::Insert => b"+",
            })?;
            out.write_all(line.value())?;
            if !line.value().ends_with(b"\n") {
                out.write_all(b"\n\\ No newline at end of file\n")?;
            }
        }
    }
    Ok(())
}

/// The content deflated, in git's Base85. A letter gives the number of bytes in each line.
fn write_literal(content: &[u8], out: &mut dyn Write) -> io::Result<()> {
    const DIGITS: &[u8; 85] =
        b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";
    writeln!(out, "literal {}", content.len())?;
    for bytes in miniz_oxide::deflate::compress_to_vec_zlib(content, 3).chunks(52) {
        let mut line = vec![DIGITS[9 + bytes.len()]];
        for group in bytes.chunks(4) {
            let number = u32::from_be_bytes(std::array::from_fn(|index| {
                group.get(index).copied().unwrap_or(0)
            }));
            line.extend(
                (0..5)
                    .rev()
                    .map(|place| DIGITS[(number / 85_u32.pow(place) % 85) as usize]),
            );
        }
        line.push(b'\n');
        out.write_all(&line)?;
    }
    writeln!(out)
}
