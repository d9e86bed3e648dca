//! The commands that change what is stored: `policy set`, `clear`, `allow`, `ask`, `deny` and `import`, and `trust`.

use std::io::{self, Write};
use std::path::PathBuf;

use clap::Args;
use pinfold_policy::formats::{self, Format};
use pinfold_policy::sources::{self, PolicyFile};
use pinfold_policy::{Note, Verdict};

use super::{Common, Exit, review};
use crate::terminal::{complain, print_difference, say};

#[derive(Args)]
pub(super) struct Set {
    /// The new policy. One in another format is converted, as by `policy import`
    file: PathBuf,
    /// Show the difference, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    common: Common,
}

#[derive(Args)]
pub(super) struct Clear {
    /// Show the difference, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    common: Common,
}

#[derive(Args)]
pub(super) struct Add {
    /// The rule, such as 'Shell(make test)' or 'Read(**/.env)'
    rule: String,
    /// Show the difference, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    common: Common,
}

#[derive(Args)]
pub(super) struct Import {
    /// The file to convert; it is not changed
    file: PathBuf,
    #[command(flatten)]
    common: Common,
}

#[derive(Args)]
pub(super) struct Trust {
    /// Forget the project's policy, and the denies that were kept from it
    #[arg(long)]
    revoke: bool,
    #[command(flatten)]
    common: Common,
}

fn report_losses(losses: &[Note]) {
    losses.iter().for_each(|loss| complain(format_args!("not carried over: {}", loss.text)));
}

impl Set {
    pub(super) fn run(self) -> Exit {
        let file = self.common.own_file()?;
        let mut text = sources::read_text(&self.file)?;
        let mut validated_as = &self.file;
        if Format::of(&self.file) != Format::of(&file) {
            let losses;
            (text, losses) = formats::import(&self.file, &text)?;
            report_losses(&losses);
            validated_as = &file;
        }
        review::warn_of_mistakes(&self.common.with_text(validated_as, &text)?.0);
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
    pub(super) fn run(self) -> Exit {
        let file = self.common.own_file()?;
        if !file.is_symlink() && !file.exists() {
            say(format_args!("There is no {}.", file.display()))?;
        } else if self.dry_run {
            print_difference(&file, &sources::read_text(&file)?, "")?;
        } else {
            std::fs::remove_file(&file).map_err(|error| format!("cannot remove {}: {error}", file.display()))?;
            say(format_args!(
                "Removed {}. The standard profile applies, narrowed by any managed policy.",
                file.display()
            ))?;
        }
        Ok(0)
    }
}

impl Add {
    pub(super) fn run(self, verdict: Verdict) -> Exit {
        let mark = ["", "?", "!"][verdict as usize];
        let bare = self.rule.trim().strip_prefix(mark).unwrap_or(self.rule.trim());
        if bare.starts_with(['!', '?']) {
            return Err(
                format!("`{bare}` has a mark of its own: leave it out, or use the command that it stands for").into()
            );
        }
        let rule = format!("{mark}{bare}");
        let file = self.common.own_file()?;
        let Some(policy) = self.common.add_rule(&rule, self.dry_run)? else {
            return Ok(say(format_args!("{} already has {rule}.", file.display())).map(|()| 0)?);
        };
        if !self.dry_run {
            say(format_args!("Added {rule} to {}.", file.display()))?;
        }
        let about_it = format!("`{rule}`");
        review::findings(&policy.0)
            .iter()
            .filter(|finding| finding.text.starts_with(&about_it))
            .for_each(|finding| complain(&finding.text));
        Ok(0)
    }
}

impl Import {
    pub(super) fn run(self) -> Exit {
        let (text, losses) = formats::import(&self.file, &sources::read_text(&self.file)?)?;
        io::stdout().write_all(text.as_bytes())?;
        report_losses(&losses);
        Ok(0)
    }
}

impl Trust {
    pub(super) fn run(self) -> Exit {
        let context = self.common.context()?;
        if self.revoke {
            let forgotten = sources::revoke(&context)?;
            forgotten.iter().try_for_each(|file| say(format_args!("{} no longer counts.", file.display())))?;
            return Ok(if forgotten.is_empty() { say("Nothing is trusted here.") } else { Ok(()) }.map(|()| 0)?);
        }
        for (file, text) in sources::trust(&context)? {
            say(format_args!("Trusted {}, for as long as it reads:", file.display()))?;
            text.replace('\t', "    ").lines().try_for_each(|line| say(format_args!("  {line}")))?;
        }
        // The user's own file may be broken, which is no reason to fail here.
        if let Ok(policy) = self.common.builder().load() {
            review::warn_of_mistakes(&policy.0);
        }
        Ok(0)
    }
}
