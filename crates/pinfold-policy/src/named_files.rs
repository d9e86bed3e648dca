//! The files that a command of the person's own plainly names.

use std::path::{Path, PathBuf};

use crate::{Access, Policy, Target};

impl Policy {
    /// Relative paths start in the home folder, as such commands do.
    pub fn files_named_in(&self, command: &str) -> Vec<PathBuf> {
        let is_separator = |each: char| each.is_whitespace() || "'\"`;|&()<>=!".contains(each);
        // The whole text, or a quoted part, may be a path with a space in it.
        let words = command
            .split(is_separator)
            .chain(command.split(['\'', '"']));
        words
            .filter(|word| word.contains('/'))
            .map(|word| word.replacen("${HOME}", "~", 1).replacen("$HOME", "~", 1))
            .map(|word| self.context.expand_home(word.as_ref()))
            .filter(|path| path.is_absolute() || self.context.home.join(path).exists())
            .collect()
    }

    /// A file that one of these commands names, and that the agent can write. Running the command
    /// would then run the agent's code on the host.
    pub fn writable_file_in<'a>(
        &self,
        commands: impl IntoIterator<Item = &'a str>,
    ) -> Option<PathBuf> {
        let is_writable = |name: &Path| {
            self.files
                .judge_real(Access::Write, name, None)
                .is_granted()
        };
        let mut files = commands
            .into_iter()
            .flat_map(|command| self.files_named_in(command));
        files.find(|file| {
            Target::resolve(&self.context.home, file).is_ok_and(|target| {
                is_writable(target.real())
                    || target.spellings().iter().any(|name| is_writable(name))
            })
        })
    }
}
