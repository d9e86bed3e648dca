//! `pinfold install` and `uninstall`.

use clap::Args;
use pinfold_engine::policy::Options;
use pinfold_policy::HostContext;
use pinfold_policy::sources::{MANAGED_FOLDER, PolicyFile, read_if_present};

use super::error::{CommandError, Exit};
use crate::args::{Common, USAGE, load};
use crate::clients::program::{Program, create_public_folder, is_roots, set_mode};
use crate::clients::{self, CLIENTS, Client, ClientError, Invocation};
use crate::terminal::{complain, print_difference, say};

/// What `--managed` stands for without a file.
const FOR_ALL_USERS: &str = "-";

#[derive(Args)]
#[command(mut_arg("managed", |managed| managed.num_args(0..=1).default_missing_value(FOR_ALL_USERS).help(
    "Alone: use the administrator's settings, for all users. With FILE: add a managed policy"
)))]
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

/// What the arguments ask for.
struct Job {
    clients: Vec<&'static Client>,
    dry_run: bool,
    is_managed: bool,
    options: Options,
    context: HostContext,
    program: Program,
}

impl Install {
    fn job(self) -> Result<Job, CommandError> {
        let (mut options, mut clients, mut is_managed) =
            (self.common.options(), self.clients, false);
        for file in std::mem::take(&mut options.managed) {
            // In `--managed claude`, the client has been taken for the flag's file.
            let client = CLIENTS
                .into_iter()
                .find(|client| file.as_os_str() == client.name && !file.is_file());
            if client.is_some() || file.as_os_str() == FOR_ALL_USERS {
                clients.extend(client);
                is_managed = true;
            } else if !file.exists() && file.extension().is_none() {
                return Err(ClientError::NeitherClientNorFile(file).into());
            } else {
                options.managed.push(file);
            }
        }
        if options
            .mode
            .as_ref()
            .is_some_and(|mode| mode.contains("yolo"))
        {
            return Err(ClientError::YoloNotSaved.into());
        } else if is_managed && !cfg!(unix) {
            return Err(ClientError::NoManagedSettings.into());
        }
        let mut files = options
            .policy
            .iter()
            .chain(&options.managed)
            .filter(|_| is_managed);
        if let Some(file) =
            files.find(|file| !std::path::absolute(file).is_ok_and(|file| is_roots(&file)))
        {
            return Err(ClientError::NotRoots(file.clone()).into());
        }
        let context = options.context()?;
        Ok(Job {
            clients,
            dry_run: self.dry_run,
            is_managed,
            options: options.absolute()?,
            program: Program::of(&context, is_managed)?,
            context,
        })
    }

    pub(crate) fn install(self) -> Exit {
        self.job()?.install()
    }

    pub(crate) fn uninstall(self) -> Exit {
        self.job()?.uninstall()
    }
}

impl Job {
    /// Goes on after a client that fails, so that one broken file does not leave the others as they
    /// were.
    fn for_each_client(&self, work: impl Fn(&Client) -> Result<(), ClientError>) -> u8 {
        let mut chosen = self.clients.clone();
        if chosen.is_empty() {
            chosen.extend(
                CLIENTS
                    .into_iter()
                    // A user may get a client later.
                    .filter(|client| self.is_managed || client.is_present(&self.context)),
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

    fn install(self) -> Exit {
        if let Err(error) = load(self.options.builder()) {
            complain(format_args!(
                "WARNING: every call is blocked until the policy is mended: {error}"
            ));
        }
        let has_managed_policy = pinfold_policy::sources::managed_layers(&self.options.managed)
            .is_ok_and(|layers| !layers.is_empty());
        if self.is_managed && !has_managed_policy {
            complain(format_args!(
                "WARNING: there is no managed policy in {MANAGED_FOLDER}, so each user's own policy decides."
            ));
        }
        Ok(self.for_each_client(|client| {
            if !self.is_managed && client.has_managed_hook(&self.context) {
                return Ok(say(format_args!(
                    "{}: already installed, by the administrator.",
                    client.title
                ))?);
            }
            let is_copied = !self.dry_run && self.program.is_stale();
            if is_copied {
                let file = self.program.path.clone();
                self.program
                    .refresh()
                    .map_err(|cause| ClientError::Write { file, cause })?;
                say(format_args!(
                    "Copied Pinfold to {}.",
                    self.program.path.display()
                ))?;
            }
            let has_changed = self.edit(client, true)?;
            if self.dry_run {
                return Ok(());
            }
            let state = if has_changed {
                "installed"
            } else {
                "already installed"
            };
            say(format_args!("{}: {state}.", client.title))?;
            let protection = client.protection(&self.context)?;
            for problem in &protection.problems {
                say(format_args!("  NOT PROTECTED: {problem}"))?;
            }
            protection
                .cautions()
                .try_for_each(|caution| say(format_args!("  {caution}")))?;
            if has_changed && !self.is_managed {
                say(format_args!("  {}", client.next_step))?;
            }
            Ok(())
        }))
    }

    fn uninstall(self) -> Exit {
        Ok(self.for_each_client(|client| {
            let has_changed = self.edit(client, false)?;
            if !self.dry_run {
                let state = if client.has_managed_hook(&self.context) {
                    "protected only by the administrator's settings"
                } else if has_changed && self.is_managed {
                    "no longer managed"
                } else if has_changed {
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
    fn edit(&self, client: &Client, installs: bool) -> Result<bool, ClientError> {
        let invocation =
            Invocation::new(client, &self.program.path, &self.options, self.is_managed)?;
        let mut config_files = client.config_files(&self.context, &invocation);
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
                let failure = |cause| ClientError::Write {
                    file: file.clone(),
                    cause,
                };
                if self.is_managed {
                    create_public_folder(&file.with_file_name("")).map_err(failure)?;
                }
                let locked = PolicyFile::lock(file)?;
                match plan()?.0 {
                    Some(text) if self.is_managed && old.is_none() => {
                        locked.replace(&text)?;
                        set_mode(file, 0o644).map_err(failure)?
                    }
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
