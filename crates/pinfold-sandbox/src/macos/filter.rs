//! A set of paths as a Seatbelt filter. Whatever a name holds, it stays data.

use std::path::Path;

use pinfold_policy::{PathSet, Segment, fold, forms_of};

use crate::outcome::SandboxError;

/// The profile's reader refuses a string of about 1,000 bytes.
const MAX_PIECE: usize = 120;
/// Letters beyond ASCII that the file system takes for these.
const LOOK_ALIKES: [(&str, &str); 7] = [
    ("ss", "ß|ẞ"),
    ("st", "ﬅ|ﬆ"),
    ("ff", "ﬀ"),
    ("fi", "ﬁ"),
    ("fl", "ﬂ"),
    ("s", "ſ"),
    ("k", "\u{212a}"),
];

/// Writes filters.
pub(super) struct Filters<'a> {
    /// Folders that exist and cannot be renamed, so that the kernel gives their paths in just this
    /// spelling.
    pub(super) anchors: Vec<&'a Path>,
}

impl Filters<'_> {
    pub(super) fn of(&self, formula: &PathSet<'_>) -> Result<String, SandboxError> {
        let each = |parts: &[PathSet<'_>]| {
            parts
                .iter()
                .map(|part| self.of(part))
                .collect::<Result<Vec<_>, _>>()
        };
        Ok(match formula {
            PathSet::All(parts) if parts.is_empty() => r#"(subpath "/")"#.into(),
            PathSet::Any(parts) if parts.is_empty() => r#"(require-not (subpath "/"))"#.into(),
            PathSet::All(parts) => format!("(require-all {})", each(parts)?.join(" ")),
            PathSet::Any(parts) => format!("(require-any\n  {})", each(parts)?.join("\n  ")),
            PathSet::Not(inner) => format!("(require-not {})", self.of(inner)?),
            PathSet::Paths {
                root,
                tail,
                is_limit,
            } => self.paths(root, tail, *is_limit)?,
        })
    }

    /// A limit spells out every letter case, since a name that is being created reaches the kernel
    /// as it was typed.
    fn paths(&self, root: &Path, tail: &[Segment], is_limit: bool) -> Result<String, SandboxError> {
        let anchors = self
            .anchors
            .iter()
            .copied()
            .filter(|anchor| root.starts_with(anchor));
        let exact = if is_limit {
            anchors.max().unwrap_or("/".as_ref())
        } else {
            root
        };
        match tail {
            [] if exact == root => return Ok(format!("(literal {})", path_string(root)?)),
            [Segment::AnyDepth] if exact == root => {
                return Ok(format!("(subpath {})", path_string(root)?));
            }
            _ => {}
        }
        let mut regex = String::from("^");
        for (depth, name) in root.iter().enumerate().skip(1) {
            let folds = depth >= exact.iter().count();
            regex += &format!("/{}", literal(text(name.as_encoded_bytes())?, folds));
        }
        for (index, segment) in tail.iter().enumerate() {
            regex += &match segment {
                Segment::AnyDepth if index + 1 == tail.len() => {
                    return Ok(format!("(regex {})", string(&(regex + "(/|$)"))));
                }
                Segment::AnyDepth => "(/[^/]+)*".into(),
                Segment::Literal(name) => format!("/{}", literal(text(name)?, is_limit)),
                Segment::Wild(name) => format!("/{}", wild(text(name)?, is_limit)),
            };
        }
        Ok(format!("(regex {})", string(&(regex + "$"))))
    }
}

/// Whether the kernel counts bytes or characters is not documented, so beyond ASCII `?` takes too
/// much for a limit and too little for a grant.
fn wild(name: &str, is_limit: bool) -> String {
    let one = if is_limit { "[^/][^ -~]*" } else { "[ -.0-~]" };
    let run = |run: &str| {
        run.split('?')
            .map(|plain| literal(plain, is_limit))
            .collect::<Vec<_>>()
            .join(one)
    };
    if name.trim_matches('*').is_empty() {
        "[^/]+".into()
    } else {
        name.split('*').map(run).collect::<Vec<_>>().join("[^/]*")
    }
}

fn literal(name: &str, folds: bool) -> String {
    if !folds {
        return escaped(name);
    }
    let (folded, mut regex) = (fold(name), String::new());
    let mut rest = folded.as_str();
    while let Some(first) = rest.chars().next() {
        let alike = LOOK_ALIKES
            .iter()
            .find(|(letters, _)| rest.starts_with(letters));
        let (letters, after) =
            rest.split_at(alike.map_or(first.len_utf8(), |(letters, _)| letters.len()));
        regex += &match alike {
            Some((_, others)) if letters.len() > 1 => {
                format!(
                    "({}{}|{others})",
                    literal(&letters[..1], true),
                    literal(&letters[1..], true)
                )
            }
            Some((_, others)) => format!("({}|{others})", either_case(first)),
            None => either_case(first),
        };
        rest = after;
    }
    // Folding can change a letter into one whose forms do not lead back to it.
    if name.is_ascii() {
        regex
    } else {
        format!("({}|{regex})", escaped(name))
    }
}

fn either_case(letter: char) -> String {
    match letter {
        'a'..='z' => format!("[{}{letter}]", letter.to_ascii_uppercase()),
        _ if letter.is_ascii() => escaped(&letter.to_string()),
        _ => format!(
            "({})",
            forms_of(letter)
                .iter()
                .map(|form| escaped(form))
                .collect::<Vec<_>>()
                .join("|")
        ),
    }
}

fn escaped(text: &str) -> String {
    text.chars()
        .flat_map(|each| {
            r"\.+*?()[]{}|^$"
                .contains(each)
                .then_some('\\')
                .into_iter()
                .chain([each])
        })
        .collect()
}

/// A name that a profile cannot hold is an error, since any other spelling would be a rule about
/// another path.
fn text(name: &[u8]) -> Result<&str, SandboxError> {
    str::from_utf8(name)
        .ok()
        .filter(|text| !text.contains(char::is_control))
        .ok_or_else(|| {
            let name = String::from_utf8_lossy(name);
            SandboxError::new(format_args!(
                "the name {name:?} cannot stand in a Seatbelt profile"
            ))
            .with_fix("Rename it, so that it is UTF-8 with no control character.")
        })
}

pub(super) fn path_string(path: &Path) -> Result<String, SandboxError> {
    text(path.as_os_str().as_encoded_bytes()).map(string)
}

fn string(text: &str) -> String {
    let quoted = |piece: &[char]| {
        format!(
            "\"{}\"",
            String::from_iter(piece)
                .replace('\\', r"\\")
                .replace('"', "\\\"")
        )
    };
    let pieces: Vec<String> = text
        .chars()
        .collect::<Vec<_>>()
        .chunks(MAX_PIECE)
        .map(quoted)
        .collect();
    if let [whole] = &pieces[..] {
        whole.clone()
    } else {
        format!("(string-append {})", pieces.join(" "))
    }
}
