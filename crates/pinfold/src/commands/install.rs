//! `pinfold install` and `uninstall`.

use std::path::Path;

use clap::Args;
use pinfold_policy::HostContext;
use pinfold_policy::sources::{PolicyFile, read_if_present};

use crate::args::Fallible;
use crate::args::{Common, Exit, USAGE, load};
use crate::clients::{self, CLIENTS, Client, Invocation};
use crate::terminal::{complain, print_difference, say};

#[derive(Args)]
pub(crate) struct Install {
    /// The clients [default: all that are present]
    #[arg(value_name = "CLIENT", value_parser = clients::parse_name())]
    clients: Vec<&'static Client>,
    /// Show the differences, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    common: Common,
}

impl Install {
    fn chosen(&self, context: &HostContext) -> Fallible<Vec<&'static Client>> {
        let present = || CLIENTS.into_iter().filter(|client| client.is_present(context)).collect();
        let chosen: Vec<_> = if self.clients.is_empty() { present() } else { self.clients.clone() };
        let none =
            || format!("no agent client was found: name one of {}", CLIENTS.map(|client| client.name).join(", "));
        Ok(Some(chosen).filter(|chosen| !chosen.is_empty()).ok_or_else(none)?)
    }

    /// Goes on after a client that fails, so that one broken file does not leave the others as they were.
    fn for_each_client(&self, context: &HostContext, work: impl Fn(&Client) -> Fallible<()>) -> Exit {
        let failures = self.chosen(context)?.into_iter().filter_map(|client| work(client).err());
        Ok(if failures.map(complain).count() > 0 { USAGE } else { 0 })
    }

    pub(crate) fn install(self) -> Exit {
        let context = self.common.options().context()?;
        if let Err(error) = load(self.common.options().builder()) {
            complain(format_args!("WARNING: every call is blocked until the policy is mended: {error}"));
        }
        self.for_each_client(&context, |client| {
            let has_changed = self.edit(client, &context, true)?;
            if !self.dry_run {
                say(format_args!(
                    "{}: {}.",
                    client.title,
                    if has_changed { "installed" } else { "already installed" }
                ))?;
                let problems = client.protection(&context)?.problems;
                let steps = problems.iter().map(|problem| format!("NOT PROTECTED: {problem}"));
                steps
                    .chain(has_changed.then(|| client.next_step.into()))
                    .try_for_each(|step| say(format_args!("  {step}")))?;
            }
            Ok(())
        })
    }

    pub(crate) fn uninstall(self) -> Exit {
        let context = self.common.options().context()?;
        self.for_each_client(&context, |client| {
            let has_changed = self.edit(client, &context, false)?;
            if !self.dry_run {
                say(format_args!(
                    "{}: {}.",
                    client.title,
                    if has_changed { "no longer protected" } else { "was not installed" }
                ))?;
            }
            Ok(())
        })
    }

    /// Tells whether anything had to change. The hook is the first to come and the last to go, so that what a client is
    /// told to allow is never there without it.
    fn edit(&self, client: &Client, context: &HostContext, installs: bool) -> Fallible<bool> {
        if self.common.mode.as_ref().is_some_and(|mode| mode.contains("yolo")) {
            return Err("guarded-yolo is never saved: grant it with `pinfold session allow`".into());
        }
        let invocation = Invocation::new(client, context, &self.common.options().absolute()?)?;
        let mut parts = client.parts(context, &invocation);
        if !installs {
            parts.reverse();
        }
        let mut has_changed = false;
        for part in parts {
            let file: &Path = &part.file;
            let plan = || -> Fallible<_> {
                let old = read_if_present(file)?;
                let new = part.edited(old.as_deref(), &invocation, installs);
                Ok((new.map_err(|cause| format!("{} was left as it is: {cause}", file.display()))?, old))
            };
            let (new, old) = plan()?;
            has_changed |= new != old;
            if new != old && self.dry_run {
                print_difference(file, &old.unwrap_or_default(), &new.unwrap_or_default())?;
            } else if new != old {
                let locked = PolicyFile::lock(file)?;
                match plan()?.0 {
                    Some(text) => locked.replace(&text)?,
                    None if file.is_symlink() && file.extension().is_some_and(|ending| ending == "json") => {
                        locked.replace("{}\n")?
                    }
                    None => std::fs::remove_file(file)
                        .map_err(|error| format!("cannot remove {}: {error}", file.display()))?,
                }
                say(format_args!("Changed {}.", file.display()))?;
            }
        }
        if self.dry_run && !has_changed {
            say(format_args!("{}: nothing would change.", client.title))?;
        }
        Ok(has_changed)
    }
}
