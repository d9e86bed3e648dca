//! The `apply_patch` format: which files a patch touches.

const ADD: &str = "*** Add File:";
const MOVE: &str = "*** Move to:";
const HEADERS: [&str; 4] = [ADD, "*** Update File:", "*** Delete File:", MOVE];

/// Every path that a patch names, and whether it only adds files. Clients take an indented header
/// for one, so this does.
pub fn paths(patch: &str) -> (Vec<&str>, bool) {
    let lines = patch
        .split(['\n', '\r'])
        .map(|line| line.trim_matches(|each: char| each.is_whitespace() || each == '\u{feff}'));
    let named: Vec<(&str, &str)> = lines
        .filter_map(|line| {
            HEADERS
                .iter()
                .find_map(|header| Some((*header, line.strip_prefix(header)?.trim())))
        })
        .collect();
    (
        named.iter().map(|(_, path)| *path).collect(),
        !named.is_empty() && named.iter().all(|(header, _)| *header == ADD),
    )
}

/// The patch with other paths. `replacement` gets each path, and whether the patch creates it.
pub(super) fn with_paths(
    patch: &str,
    replacement: impl Fn(&str, bool) -> Option<String>,
) -> String {
    let replaced = |line: &str| {
        let header = HEADERS
            .into_iter()
            .find(|header| line.starts_with(header))?;
        let path = replacement(line[header.len()..].trim(), [ADD, MOVE].contains(&header))?;
        Some(format!("{header} {path}{}", &line[line.trim_end().len()..]))
    };
    patch
        .split_inclusive('\n')
        .map(|line| replaced(line).unwrap_or_else(|| line.into()))
        .collect()
}

/// A shell line that is nothing but `[cd FOLDER &&] apply_patch` with a here-document.
#[derive(Debug, PartialEq)]
pub struct PatchLine<'a> {
    pub folder: Option<&'a str>,
    pub patch: &'a str,
    delimiter: &'a str,
}

impl<'a> PatchLine<'a> {
    pub fn parse(line: &'a str) -> Option<Self> {
        let (head, body) = line.trim().split_once('\n')?;
        let (command, delimiter) = head.split_once("<<")?;
        let (folder, program) = match command.split_once("&&") {
            Some((cd, program)) => (
                Some(
                    word(cd.strip_prefix("cd ")?, "/._-+@ ")
                        .filter(|folder| !folder.starts_with('-'))?,
                ),
                program,
            ),
            None => (None, command),
        };
        let delimiter = word(delimiter, "_")?;
        let (patch, end) = body.rsplit_once('\n')?;
        let is_whole = end == delimiter && patch.split('\n').all(|line| line != delimiter);
        (is_whole && ["apply_patch", "applypatch"].contains(&program.trim())).then_some(Self {
            folder,
            patch,
            delimiter,
        })
    }

    /// The line with all of its text quoted, so that a shell would expand none of it.
    pub fn quoted(&self) -> String {
        let cd = self
            .folder
            .map(|folder| format!("cd '{folder}' && "))
            .unwrap_or_default();
        format!(
            "{cd}apply_patch <<'{0}'\n{1}\n{0}",
            self.delimiter, self.patch
        )
    }
}

/// One word of letters, digits and `others`, without its quotes.
fn word<'a>(text: &'a str, others: &str) -> Option<&'a str> {
    let text = text.trim();
    let quoted = ['\'', '"']
        .iter()
        .find_map(|quote| text.strip_prefix(*quote)?.strip_suffix(*quote));
    let word = quoted.or((!text.contains(' ')).then_some(text))?;
    (!word.is_empty()
        && word
            .chars()
            .all(|each| each.is_alphanumeric() || others.contains(each)))
    .then_some(word)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_header_names_a_path() {
        let patch = "*** Begin Patch\r\n*** Update File: a\r\n*** Move to: b \n  *** Delete File: c\n+*** Add File: d\n";
        assert_eq!(paths(patch), (vec!["a", "b", "c"], false));
        assert_eq!(paths("*** Add File: a b\n+x"), (vec!["a b"], true));
    }

    #[test]
    fn a_line_that_does_anything_else_is_no_patch_line() {
        let line = PatchLine::parse("cd sub && apply_patch <<EOF\n+$(x)\nEOF\n").unwrap();
        assert_eq!(line.quoted(), "cd 'sub' && apply_patch <<'EOF'\n+$(x)\nEOF");
        for line in [
            "apply_patch <<EOF\nx\nEOF\nid\nEOF",
            "apply_patch <<EOF; id\nx\nEOF",
            "id; apply_patch <<EOF\nx\nEOF",
            "cd $(id) && apply_patch <<EOF\nx\nEOF",
            "apply_patch <<EOF\nx\nEOF\nid",
        ] {
            assert_eq!(PatchLine::parse(line), None, "{line}");
        }
    }
}
