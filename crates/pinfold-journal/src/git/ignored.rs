//! Which folders git ignores.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::{Checkout, read_regular};

const MAX_IGNORE_FILE: u64 = 1 << 20;

/// The ignore files that have been read, by their folders. They count as they were then: a command
/// that deletes everything often starts with these.
#[derive(Default)]
pub(crate) struct IgnoreFiles(HashMap<PathBuf, (Vec<u8>, Option<Gitignore>)>);

fn compile(folder: &Path, text: &[u8]) -> Gitignore {
    let mut builder = GitignoreBuilder::new(folder);
    for line in String::from_utf8_lossy(text)
        .trim_start_matches('\u{feff}')
        .lines()
    {
        // Git passes over a line that it cannot use, too.
        let _ = builder.add_line(None, line);
    }
    builder.build().unwrap_or_else(|_| Gitignore::empty())
}

impl IgnoreFiles {
    /// Reads the folder's `.gitignore`, unless that is known. An empty one is about to be filled.
    pub(crate) fn read(&mut self, folder: &Path) {
        if !self.0.contains_key(folder)
            && let Some(text) = read_regular(&folder.join(".gitignore"), MAX_IGNORE_FILE)
            && !text.is_empty()
        {
            self.0.insert(folder.into(), (text, None));
        }
    }

    /// Whether git ignores what is in `folder`. No ignore file above `top` counts.
    pub(crate) fn ignore(
        &mut self,
        folder: &Path,
        top: &Path,
        checkout: Option<&Checkout>,
    ) -> bool {
        let verdict = |rules: &Gitignore| {
            let matched =
                (rules.path() != folder).then(|| rules.matched_path_or_any_parents(folder, true));
            match matched.filter(|matched| !matched.is_none()) {
                Some(matched) => Some(matched.is_ignore()),
                // `*` in the folder's own file, or `folder/*` with no exception.
                None => (rules.num_whitelists() == 0
                    && rules.matched(folder.join("any"), false).is_ignore())
                .then_some(true),
            }
        };
        for above in folder
            .ancestors()
            .take_while(|above| above.starts_with(top))
        {
            self.read(above);
            if let Some((text, rules)) = self.0.get_mut(above)
                && let Some(is_ignored) = verdict(rules.get_or_insert_with(|| compile(above, text)))
            {
                return is_ignored;
            }
        }
        let Some(checkout) = checkout else {
            return false;
        };
        let excludes = read_regular(&checkout.common.join("info/exclude"), MAX_IGNORE_FILE);
        verdict(&compile(top, &excludes.unwrap_or_default()))
            .or_else(|| verdict(&GitignoreBuilder::new(top).build_global().0))
            .unwrap_or(false)
    }
}
