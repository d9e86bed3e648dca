//! Git's configuration syntax.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use super::remote::without_login;
use crate::context::HostContext;
use crate::environment::has_address_with_password;
use crate::secret::Secret;

/// Far above any real configuration.
const MAX_SIZE: u64 = 4 << 20;
/// Far above any real nest of includes.
const MAX_FILES: usize = 256;

/// One setting. The section and the name are in lower case; a subsection keeps its case.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Pair {
    /// `section.name` or `section.subsection.name`.
    pub key: String,
    /// The value; `true` for a name that stands alone.
    pub value: String,
}

impl Pair {
    fn holds_credential(&self) -> bool {
        let name = self.key.rsplit('.').next().unwrap_or_default();
        let has_user = |text: &str| {
            text.split_once("https://").is_some_and(|(_, rest)| {
                rest.split('/')
                    .next()
                    .is_some_and(|host| host.contains('@'))
            })
        };
        ["extraheader", "token", "password", "smtppass", "secret"]
            .iter()
            .any(|word| name.contains(word))
            || [&self.key, &self.value].iter().any(|text| {
                has_user(text) || has_address_with_password(text) || text.contains("password=")
            })
    }

    fn to_text(&self) -> String {
        let quoted = |text: &str| {
            format!(
                "\"{}\"",
                text.replace('\\', "\\\\")
                    .replace('"', "\\\"")
                    .replace('\n', "\\n")
            )
        };
        let (section, name) = self.key.rsplit_once('.').unwrap_or_default();
        let header = section
            .split_once('.')
            .map_or(section.into(), |(section, subsection)| {
                format!("{section} {}", quoted(subsection))
            });
        format!("[{header}]\n\t{name} = {}\n", quoted(&self.value))
    }
}

/// The settings of some files, and of every file that they include under any condition.
#[derive(Debug, Clone, Default)]
pub struct Config {
    /// Each with the index of its file.
    pairs: Secret<Vec<(usize, Pair)>>,
    /// The files looked for, whether or not they exist.
    pub files: Vec<PathBuf>,
    /// Those that are past a limit or do not parse. Git may find settings in them that are not
    /// here.
    pub(crate) unread: Vec<PathBuf>,
}

impl Config {
    /// The files of the user's own configuration, whether or not they exist.
    pub fn user_files(context: &HostContext) -> Vec<PathBuf> {
        let usual = [
            context
                .relocatable("XDG_CONFIG_HOME", ".config")
                .join("git/config"),
            context.home.join(".gitconfig"),
        ];
        let moved = context
            .path_variable("GIT_CONFIG_GLOBAL")
            .filter(|file| !file.starts_with("/dev"));
        usual.into_iter().chain(moved.map(Path::to_owned)).collect()
    }

    pub(crate) fn of_user(context: &HostContext) -> Self {
        let mut config = Self::default();
        Self::user_files(context)
            .iter()
            .for_each(|file| config.read(file, context));
        config
    }

    /// Adds a file's settings. One that is missing adds none.
    pub(crate) fn read(&mut self, file: &Path, context: &HostContext) {
        if self.files.iter().any(|known| known == file) {
            return;
        }
        if self.files.len() >= MAX_FILES {
            return self.unread.push(file.to_owned());
        }
        let index = self.files.len();
        self.files.push(file.to_owned());
        let Some(pairs) = read_small(file).and_then(|text| parse_config(&without_oddities(&text)))
        else {
            if file.is_file() && fs::File::open(file).is_ok() {
                self.unread.push(file.to_owned());
            }
            return;
        };
        for pair in pairs {
            if pair.key == "include.path"
                || (pair.key.starts_with("includeif.") && pair.key.ends_with(".path"))
            {
                self.read(
                    &file
                        .with_file_name("")
                        .join(context.expand_home(pair.value.as_ref())),
                    context,
                );
            }
            self.pairs.push((index, pair));
        }
    }

    /// The other settings of one of the files, as text, if some of its settings hold a credential.
    pub(crate) fn without_credentials(&self, file: &Path) -> Option<String> {
        let own = self
            .pairs
            .iter()
            .filter(|(index, _)| self.files[*index] == file)
            .map(|(_, pair)| pair);
        let (secret, plain): (Vec<&Pair>, Vec<&Pair>) =
            own.partition(|pair| pair.holds_credential());
        // Git must still rewrite an address as it does outside. The broker adds the login.
        let rewrites = secret.iter().filter(|pair| pair.key.ends_with("insteadof"));
        let rewrites = rewrites.map(|pair| Pair {
            key: without_login(&pair.key),
            value: pair.value.clone(),
        });
        let rewrites: Vec<Pair> = rewrites.filter(|pair| !pair.holds_credential()).collect();
        (!secret.is_empty()).then(|| {
            plain
                .into_iter()
                .chain(&rewrites)
                .map(Pair::to_text)
                .collect()
        })
    }

    pub(crate) fn values<'a>(&'a self, key: &'a str) -> impl Iterator<Item = &'a str> {
        self.pairs
            .iter()
            .filter(move |(_, pair)| pair.key == key)
            .map(|(_, pair)| pair.value.as_str())
    }
}

/// A regular file's whole content. A repository can hold a FIFO or a huge file under any name.
pub(crate) fn read_small(file: &Path) -> Option<Vec<u8>> {
    let size = fs::metadata(file).ok().filter(fs::Metadata::is_file)?.len();
    let mut content = Vec::with_capacity(size.min(MAX_SIZE) as usize + 1);
    fs::File::open(file)
        .ok()?
        .take(MAX_SIZE + 1)
        .read_to_end(&mut content)
        .ok()?;
    (content.len() as u64 <= MAX_SIZE).then_some(content)
}

/// Without the oddities that git reads and `parse_config` refuses: a lone CR, which is white space,
/// a key before any section, and a backslash at the very end.
fn without_oddities(content: &[u8]) -> Vec<u8> {
    let text = String::from_utf8_lossy(content)
        .replace("\r\n", "\n")
        .replace('\r', " ");
    format!("[none]\n{}\n", text.trim_start_matches('\u{feff}')).into_bytes()
}

/// Parses as git does. `None` if git would refuse the text, or might read it another way.
pub fn parse_config(content: &[u8]) -> Option<Vec<Pair>> {
    let text = String::from_utf8_lossy(content).replace("\r\n", "\n");
    if text.contains(['\0', '\r']) {
        return None;
    }
    let mut rest = text.strip_prefix('\u{feff}').unwrap_or(&text);
    let mut section = None;
    let mut pairs = Vec::new();
    loop {
        rest = rest.trim_start_matches([' ', '\t', '\n']);
        match rest.chars().next() {
            None => return Some(pairs),
            Some('#' | ';') => rest = rest.split_once('\n').map_or("", |(_, next)| next),
            Some('[') => section = Some(take_section(&mut rest)?),
            Some(first) if first.is_ascii_alphabetic() => {
                let key = format!("{}.{}", section.as_ref()?, take_name(&mut rest, "-"));
                pairs.push(Pair {
                    key,
                    value: take_value(&mut rest)?,
                });
            }
            Some(_) => return None,
        }
    }
}

fn take_name(rest: &mut &str, also: &str) -> String {
    let name;
    (name, *rest) = rest.split_at(
        rest.find(|c: char| !c.is_ascii_alphanumeric() && !also.contains(c))
            .unwrap_or(rest.len()),
    );
    name.to_ascii_lowercase()
}

fn take_section(rest: &mut &str) -> Option<String> {
    *rest = &rest[1..];
    let mut section = take_name(rest, "-.");
    if rest.starts_with([' ', '\t']) {
        let mut characters = rest
            .trim_start_matches([' ', '\t'])
            .strip_prefix('"')?
            .chars();
        section.push('.');
        loop {
            match characters.next().filter(|&c| c != '\n')? {
                '"' => break,
                '\\' => section.push(characters.next().filter(|&c| c != '\n')?),
                other => section.push(other),
            }
        }
        *rest = characters.as_str();
    }
    *rest = rest.strip_prefix(']')?;
    Some(section)
}

fn take_value(rest: &mut &str) -> Option<String> {
    *rest = rest.trim_start_matches([' ', '\t']);
    if rest.is_empty() || rest.starts_with('\n') {
        return Some("true".into());
    }
    let mut characters = rest.strip_prefix('=')?.chars();
    let (mut value, mut kept) = (String::new(), 0);
    let (mut quoted, mut in_comment) = (false, false);
    while let Some(character) = characters.next().filter(|&c| c != '\n') {
        match character {
            _ if in_comment => continue,
            '#' | ';' if !quoted => {
                in_comment = true;
                continue;
            }
            ' ' | '\t' if !quoted => {
                if !value.is_empty() {
                    value.push(character);
                }
                continue;
            }
            '"' => quoted = !quoted,
            '\\' => match characters.next()? {
                '\n' => {}
                'n' => value.push('\n'),
                't' => value.push('\t'),
                'b' => value.push('\u{8}'),
                plain @ ('\\' | '"') => value.push(plain),
                _ => return None,
            },
            other => value.push(other),
        }
        kept = value.len();
    }
    *rest = characters.as_str();
    value.truncate(kept);
    (!quoted).then_some(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(text: &str) -> Option<Vec<String>> {
        Some(
            parse_config(text.as_bytes())?
                .into_iter()
                .map(|pair| format!("{}={}", pair.key, pair.value))
                .collect(),
        )
    }

    #[test]
    fn no_setting_hides_behind_a_header_a_comment_or_a_continued_line() {
        let text = "\u{feff}[Core] hooksPath = \"a #b\" c ; d\\\r\n\tbare\n[branch \"X\\\"]\"]merge=a\\\nb\n[a.B]c=";
        assert_eq!(
            parsed(text).unwrap(),
            [
                "core.hookspath=a #b c",
                "core.bare=true",
                "branch.X\"].merge=ab",
                "a.b.c="
            ]
        );
    }

    #[test]
    fn text_that_git_might_read_another_way_is_refused() {
        for text in [
            "a=b",
            "[a]\nb=\"c",
            "[a]\nb=\\x",
            "[a \"b\"c]",
            "[a]\nb=c\rd=e",
            "[a \"\0\"]",
            "[a]\nb c",
        ] {
            assert_eq!(parsed(text), None, "{text:?}");
        }
    }
}
