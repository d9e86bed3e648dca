//! `pinfold install` and `uninstall`.

use clap::Args;
use pinfold_policy::HostContext;
use pinfold_policy::sources::{PolicyFile, read_if_present};

use super::error::Exit;
use crate::args::{Common, USAGE, load};
use crate::clients::{self, CLIENTS, Client, ClientError, Invocation};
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
    /// Goes on after a client that fails, so that one broken file does not leave the others as they
    /// were.
    fn for_each_client(
        &self,
        context: &HostContext,
        work: impl Fn(&Client) -> Result<(), ClientError>,
    ) -> u8 {
        let mut chosen = self.clients.clone();
        if chosen.is_empty() {
            chosen.extend(
                CLIENTS
                    .into_iter()
                    .filter(|client| client.is_present(context)),
            );
        }
        if chosen.is_empty() {
            let names = CLIENTS.map(|client| client.name).join(", ");
            complain(format_args!(
                "no agent client was found: name one of {names}"
            ));
            return USAGE;
        }
        let mut status = 0;
        for client in chosen {
            if let Err(error) = work(client) {
                complain(error);
                status = USAGE;
            }
        }
        status
    }

    pub(crate) fn install(self) -> Exit {
        let context = self.common.options().context()?;
        if let Err(error) = load(self.common.options().builder()) {
            complain(format_args!(
                "WARNING: every call is blocked until the policy is mended: {error}"
            ));
        }
        Ok(self.for_each_client(&context, |client| {
            let has_changed = self.edit(client, &context, true)?;
            if self.dry_run {
                return Ok(());
            }
            let state = if has_changed {
                "installed"
            } else {
                "already installed"
            };
            say(format_args!("{}: {state}.", client.title))?;
            for problem in client.protection(&context)?.problems {
                say(format_args!("  NOT PROTECTED: {problem}"))?;
            }
            if has_changed {
                say(format_args!("  {}", client.next_step))?;
            }
            Ok(())
        }))
    }

    pub(crate) fn uninstall(self) -> Exit {
        let context = self.common.options().context()?;
        Ok(self.for_each_client(&context, |client| {
            let has_changed = self.edit(client, &context, false)?;
            if !self.dry_run {
                let state = if has_changed {
                    "no longer protected"
                } else {
                    "was not installed"
                };
                say(format_args!("{}: {state}.", client.title))?;
            }
            Ok(())
        }))
    }

    /// Returns whether anything had to change. The hook is installed first and removed last, so
    /// that the client's allow rules are never there without it.
    fn edit(
        &self,
        client: &Client,
        context: &HostContext,
        installs: bool,
    ) -> Result<bool, ClientError> {
        if self
            .common
            .mode
            .as_ref()
            .is_some_and(|mode| mode.contains("yolo"))
        {
            return Err(ClientError::YoloNotSaved);
        }
        let invocation = Invocation::new(client, context, &self.common.options().absolute()?)?;
        let mut config_files = client.config_files(context, &invocation);
        if !installs {
            config_files.reverse();
        }
        let mut has_changed = false;
        for config in config_files {
            let file = &config.file;
            let plan = || -> Result<_, ClientError> {
                let old = read_if_present(file)?;
                let new = config.edited(old.as_deref(), &invocation, installs);
                Ok((
                    new.map_err(|cause| ClientError::Settings {
                        file: file.clone(),
                        cause,
                    })?,
                    old,
                ))
            };
            let (new, old) = plan()?;
            has_changed |= new != old;
            if new != old && self.dry_run {
                print_difference(file, &old.unwrap_or_default(), &new.unwrap_or_default())?;
            } else if new != old {
                let locked = PolicyFile::lock(file)?;
                match plan()?.0 {
                    Some(text) => locked.replace(&text)?,
                    None if file.is_symlink()
                        && file.extension().is_some_and(|ending| ending == "json") =>
                    {
                        locked.replace("{}\n")?
                    }
                    None => std::fs::remove_file(file).map_err(|cause| ClientError::Remove {
                        file: file.clone(),
                        cause,
                    })?,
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
