//! Changing the user's policy file.

use std::path::{Path, PathBuf};

use pinfold_policy::formats::{self, Format};
use pinfold_policy::sources::{self, PolicyFile};
use pinfold_policy::{Rule, Source, hash_of};

use super::composed::{Policy, PolicyError};
use super::options::Options;

/// Why the user's policy file was not changed.
#[derive(Debug, thiserror::Error)]
pub enum SaveError {
    /// Somebody else was faster.
    #[error("{} has changed since it was read, so nothing was saved", .0.display())]
    Changed(PathBuf),
    /// The new text is not a policy, or the file cannot be used.
    #[error(transparent)]
    Policy(#[from] PolicyError),
}

/// The user's policy file as it was read, so that replacing it cannot undo a change made since.
pub struct PolicyText {
    /// Its path.
    pub file: PathBuf,
    /// `None` if there is no such file yet.
    pub text: Option<String>,
}

impl PolicyText {
    /// Reads the file that these options name.
    pub fn read(options: &Options) -> Result<Self, PolicyError> {
        let file = options.own_file()?;
        Ok(Self {
            text: sources::read_if_present(&file)?,
            file,
        })
    }

    /// The format that its name stands for.
    pub fn format(&self) -> Format {
        Format::of(&self.file)
    }

    /// Differs whenever the content does.
    pub fn id(&self) -> String {
        self.text
            .as_ref()
            .map_or_else(String::new, |text| hash_of(text.as_bytes()))
    }

    /// The text with one more rule; `None` if it has that rule already.
    pub fn with_rule(&self, rule: &str) -> Result<Option<String>, PolicyError> {
        Rule::parse(rule)
            .map_err(|cause| pinfold_policy::PolicyError::new(format_args!("`{rule}`: {cause}")))?;
        Ok(formats::with_rule(&self.file, self.text.as_deref(), rule)?)
    }

    /// Validates `new`, then publishes it, unless the file has changed.
    pub fn replace(&self, options: &Options, new: &str) -> Result<(), SaveError> {
        options.with_text(&self.file, new)?;
        let locked = PolicyFile::lock(&self.file).map_err(PolicyError::from)?;
        if Self::read(options)?.text != self.text {
            return Err(SaveError::Changed(self.file.clone()));
        }
        Ok(locked.replace(new).map_err(PolicyError::from)?)
    }
}

impl Options {
    /// The user's file, or the one named in its place.
    pub fn own_file(&self) -> Result<PathBuf, PolicyError> {
        match &self.policy {
            Some(file) => Ok(file.clone()),
            None => Ok(sources::user_file(&self.context()?)),
        }
    }

    /// The policy as it would be if the user's `file` held `text`.
    pub fn with_text(&self, file: &Path, text: &str) -> Result<Policy, PolicyError> {
        let layer = Format::of(file).parse(text, Source::User(file.into()))?;
        self.builder().compose(|_, _| Ok(vec![layer]))
    }

    /// Adds a rule to the user's file. Returns the new policy; `None` if the file has the rule
    /// already.
    pub fn add_rule(&self, rule: &str) -> Result<Option<Policy>, PolicyError> {
        let locked = PolicyFile::lock(&self.own_file()?)?;
        let old = PolicyText::read(self)?;
        let Some(new) = old.with_rule(rule)? else {
            return Ok(None);
        };
        let policy = self.with_text(&old.file, &new)?;
        locked.replace(&new)?;
        Ok(Some(policy))
    }
}
