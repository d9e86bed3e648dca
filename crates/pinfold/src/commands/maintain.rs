//! The commands that change what is stored: `policy set`, `clear`, `allow`, `ask`, `deny` and
//! `import`, and `trust`.

use std::io::{self, Write};
use std::path::PathBuf;

use clap::Args;
use pinfold_engine::policy::{Options, PolicyText};
use pinfold_policy::formats::{self, Format};
use pinfold_policy::sources::{self, PolicyFile};
use pinfold_policy::{Note, Verdict};

use super::error::{CommandError, Exit};
use crate::Policy;
use crate::args::Common;
use crate::terminal::{complain, print_difference, say};

#[derive(Args)]
pub(crate) struct Set {
    /// The new policy. One in another format is converted, as by `policy import`
    file: PathBuf,
    /// Show the difference, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    common: Common,
}

#[derive(Args)]
pub(crate) struct Clear {
    /// Show the difference, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    common: Common,
}

#[derive(Args)]
pub(crate) struct Add {
    /// The rule, such as 'Shell(make test)' or 'Read(**/.env)'
    rule: String,
    /// Show the difference, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    common: Common,
}

#[derive(Args)]
pub(crate) struct Import {
    /// The file to convert; it is not changed
    file: PathBuf,
    #[command(flatten)]
    common: Common,
}

#[derive(Args)]
pub(crate) struct Trust {
    /// Forget the project's policy, and the denies that were kept from it
    #[arg(long)]
    revoke: bool,
    #[command(flatten)]
    common: Common,
}

fn report_losses(losses: &[Note]) {
    losses
        .iter()
        .for_each(|loss| complain(format_args!("not carried over: {}", loss.text)));
}

impl Set {
    pub(crate) fn run(self) -> Exit {
        let file = self.common.options().own_file()?;
        let mut text = sources::read_text(&self.file)?;
        let mut validated_as = &self.file;
        if Format::of(&self.file) != Format::of(&file) {
            let losses;
            (text, losses) = formats::import(&self.file, &text)?;
            report_losses(&losses);
            validated_as = &file;
        }
        crate::policy_report::warn_of_mistakes(
            self.common
                .options()
                .with_text(validated_as, &text)?
                .composed(),
        );
        if self.dry_run {
            print_difference(&file, &sources::read_text(&file).unwrap_or_default(), &text)?;
        } else {
            PolicyFile::lock(&file)?.replace(&text)?;
            say(format_args!("Saved {}.", file.display()))?;
        }
        Ok(0)
    }
}

impl Clear {
    pub(crate) fn run(self) -> Exit {
        let file = self.common.options().own_file()?;
        if !file.is_symlink() && !file.exists() {
            say(format_args!("There is no {}.", file.display()))?;
        } else if self.dry_run {
            print_difference(&file, &sources::read_text(&file)?, "")?;
        } else {
            std::fs::remove_file(&file)
                .map_err(|error| CommandError::Remove(file.clone(), error))?;
            say(format_args!(
                "Removed {}. The standard profile applies, narrowed by any managed policy.",
                file.display()
            ))?;
        }
        Ok(0)
    }
}

impl Add {
    pub(crate) fn run(self, verdict: Verdict) -> Exit {
        let mark = match verdict {
            Verdict::Allow => "",
            Verdict::Ask => "?",
            Verdict::Deny => "!",
        };
        let bare = self
            .rule
            .trim()
            .strip_prefix(mark)
            .unwrap_or(self.rule.trim());
        if bare.starts_with(['!', '?']) {
            return Err(CommandError::MarkedRule(bare.into()));
        }
        let rule = format!("{mark}{bare}");
        let options = self.common.options();
        let file = options.own_file()?;
        let policy = if self.dry_run {
            preview(&rule, &options)?
        } else {
            options.add_rule(&rule)?
        };
        match &policy {
            None => say(format_args!("{} already has {rule}.", file.display()))?,
            Some(_) if self.dry_run => {}
            Some(_) => say(format_args!("Added {rule} to {}.", file.display()))?,
        }
        let Some(policy) = policy else { return Ok(0) };
        let about_it = format!("`{rule}`");
        crate::policy_report::findings(policy.composed())
            .iter()
            .filter(|finding| finding.text.starts_with(&about_it))
            .for_each(|finding| complain(&finding.text));
        Ok(0)
    }
}

/// Prints what adding a rule would change, and returns the policy that would come of it.
fn preview(rule: &str, options: &Options) -> Result<Option<Policy>, CommandError> {
    let old = PolicyText::read(options)?;
    let Some(new) = old.with_rule(rule)? else {
        return Ok(None);
    };
    let policy = options.with_text(&old.file, &new)?;
    print_difference(&old.file, old.text.as_deref().unwrap_or_default(), &new)?;
    Ok(Some(policy))
}

impl Import {
    pub(crate) fn run(self) -> Exit {
        let (text, losses) = formats::import(&self.file, &sources::read_text(&self.file)?)?;
        io::stdout().write_all(text.as_bytes())?;
        report_losses(&losses);
        Ok(0)
    }
}

impl Trust {
    pub(crate) fn run(self) -> Exit {
        let context = self.common.options().context()?;
        if self.revoke {
            let forgotten = sources::revoke(&context)?;
            forgotten
                .iter()
                .try_for_each(|file| say(format_args!("{} no longer counts.", file.display())))?;
            return Ok(if forgotten.is_empty() {
                say("Nothing is trusted here.")
            } else {
                Ok(())
            }
            .map(|()| 0)?);
        }
        for (file, text) in sources::trust(&context)? {
            say(format_args!(
                "Trusted {}, for as long as it reads:",
                file.display()
            ))?;
            text.replace('\t', "    ")
                .lines()
                .try_for_each(|line| say(format_args!("  {line}")))?;
        }
        // The user's own file may be broken, which is no reason to fail here.
        if let Ok(policy) = self.common.options().builder().load() {
            crate::policy_report::warn_of_mistakes(policy.composed());
        }
        Ok(0)
    }
}
