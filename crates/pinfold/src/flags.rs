//! The flags that choose a policy and a session, and what they lead to.

use std::error::Error;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Args;
use pinfold_policy::formats::{self, Format};
use pinfold_policy::sources::{self, PolicyFile};
use pinfold_policy::{HostContext, Source};
use pinfold_sandbox::Session;
use serde::{Deserialize, Serialize};

use crate::grants::Grants;
use crate::terminal::{complain, print_difference};
use crate::{Policy, PolicyBuilder, PolicyError};

pub(crate) type Fallible<T> = Result<T, Box<dyn Error>>;

const IDLE_VARIABLE: &str = "PINFOLD_SESSION_IDLE";
const DEFAULT_IDLE: Duration = Duration::from_secs(2 * 60 * 60);
const MAX_ID: usize = 200;

// The flags that choose a policy. A doc comment here would replace each subcommand's own line in its help.
#[derive(Args, Default, Clone, Serialize, Deserialize)]
#[command(next_help_heading = "Policy")]
pub(crate) struct Common {
    /// Use this policy in place of yours: TOML, a path scope or Copilot settings (.json), or a rule list
    #[arg(long, value_name = "FILE")]
    pub(crate) policy: Option<PathBuf>,
    /// Add a managed policy, which can only narrow; repeatable
    #[arg(long, value_name = "FILE")]
    pub(crate) managed: Vec<PathBuf>,
    /// standard, legacy, restricted-unattended or open
    #[arg(long, value_name = "NAME")]
    pub(crate) profile: Option<String>,
    /// The shell mode: auto, ask or guarded-yolo
    #[arg(long, value_name = "NAME")]
    pub(crate) mode: Option<String>,
    /// The project [default: the working directory]
    #[arg(long, value_name = "DIR")]
    pub(crate) project: Option<PathBuf>,
    /// Share loopback, processes, /tmp and grants with the other commands of this session
    #[arg(long, value_name = "ID", value_parser = parse_id)]
    pub(crate) session: Option<String>,
    /// Deny rules that an agent client has of its own.
    #[arg(skip)]
    pub(crate) denies: Vec<String>,
}

/// Loads the policy, and passes its warnings on to the person.
pub(crate) fn load(builder: PolicyBuilder) -> Result<Policy, PolicyError> {
    let policy = builder.load()?;
    policy.warnings().for_each(|warning| complain(format_args!("WARNING: {warning}")));
    Ok(policy)
}

impl Common {
    pub(crate) fn builder(&self) -> PolicyBuilder {
        let mut builder = self.managed.iter().fold(Policy::builder(), PolicyBuilder::managed);
        builder = self.policy.iter().fold(builder, PolicyBuilder::file);
        builder = self.profile.iter().fold(builder, PolicyBuilder::profile);
        builder = self.mode.iter().fold(builder, PolicyBuilder::mode);
        builder = self.denies.iter().fold(builder, PolicyBuilder::rule);
        self.project.iter().fold(builder, PolicyBuilder::project)
    }

    /// The same flags, meaning the same from any folder.
    pub(crate) fn anchored(mut self) -> Fallible<Self> {
        for path in self.managed.iter_mut().chain(&mut self.policy).chain(&mut self.project) {
            *path = std::path::absolute(&*path)?;
        }
        Ok(self)
    }

    /// The flags as the words of a command.
    pub(crate) fn words(&self) -> Vec<String> {
        let text = |path: &PathBuf| path.to_string_lossy().into_owned();
        let single = [
            ("--policy", self.policy.as_ref().map(text)),
            ("--profile", self.profile.clone()),
            ("--mode", self.mode.clone()),
            ("--project", self.project.as_ref().map(text)),
            ("--session", self.session.clone()),
        ];
        let all = single.into_iter().chain(self.managed.iter().map(|file| ("--managed", Some(text(file)))));
        all.filter_map(|(flag, value)| Some([flag.into(), value?])).flatten().collect()
    }

    pub(crate) fn context(&self) -> Result<HostContext, PolicyError> {
        Ok(HostContext::of_process(self.project.as_deref())?)
    }

    /// The user's file, or the one named in its place.
    pub(crate) fn own_file(&self) -> Result<PathBuf, PolicyError> {
        self.policy.clone().map_or_else(|| Ok(sources::user_file(&self.context()?)), Ok)
    }

    /// Adds a rule to the user's file, or only prints the difference. Returns the new policy; `None` if the file has
    /// the rule already.
    pub(crate) fn add_rule(&self, rule: &str, dry_run: bool) -> Fallible<Option<Policy>> {
        pinfold_policy::Rule::parse(rule).map_err(|cause| format!("`{rule}`: {cause}"))?;
        let file = self.own_file()?;
        let locked = (!dry_run).then(|| PolicyFile::lock(&file)).transpose()?;
        let old = sources::read_if_present(&file)?;
        let Some(new) = formats::with_rule(&file, old.as_deref(), rule)? else { return Ok(None) };
        let policy = self.with_text(&file, &new)?;
        match locked {
            None => print_difference(&file, old.as_deref().unwrap_or_default(), &new)?,
            Some(locked) => locked.replace(&new)?,
        }
        Ok(Some(policy))
    }

    /// The policy as it would be if the user's `file` held `text`.
    pub(crate) fn with_text(&self, file: &Path, text: &str) -> Result<Policy, PolicyError> {
        let layer = Format::of(file).parse(text, Source::User(file.into()))?;
        self.builder().compose(|_, _| Ok(vec![layer]))
    }

    /// The builder, with the grants of the session if that is running. Starts nothing.
    pub(crate) fn peeking(&self) -> Fallible<PolicyBuilder> {
        if self.session.is_some() { self.peeking_amid(self.context()?) } else { Ok(self.builder()) }
    }

    /// As `peeking`, for a caller that has the surroundings already.
    pub(crate) fn peeking_amid(&self, context: HostContext) -> Fallible<PolicyBuilder> {
        let (state, builder) = (context.state_folder(), self.builder().amid(context));
        let Some(id) = &self.session else { return Ok(builder) };
        Ok(builder.in_session(id, Session::find(&state, id)?.as_ref().map(grants_of)))
    }

    /// The policy for a command, and the session that it is to run in. Where no sandbox starts, there is none.
    pub(crate) fn joining(&self, command: &[OsString]) -> Fallible<(Policy, Option<Session>)> {
        let builder = self.builder().for_command(command.into());
        let Some(id) = &self.session else { return Ok((load(builder)?, None)) };
        let session = match open(id) {
            // Inside a sandbox, the keepers' sockets are out of reach.
            Err(_) if !pinfold_sandbox::is_available() || std::env::var_os(pinfold_sandbox::MARKER).is_some() => None,
            opened => Some(opened?),
        };
        Ok((load(builder.in_session(id, session.as_ref().map(grants_of)))?, session))
    }
}

pub(crate) fn parse_id(id: &str) -> Result<String, String> {
    if (1..=MAX_ID).contains(&id.len()) {
        Ok(id.into())
    } else {
        Err(format!("a session's id has 1 to {MAX_ID} bytes"))
    }
}

/// Those of this process, where no project matters.
pub(crate) fn own_context() -> Fallible<HostContext> {
    Ok(HostContext::of_process(Some("/".as_ref()))?)
}

pub(crate) fn state_folder() -> Fallible<PathBuf> {
    Ok(own_context()?.state_folder())
}

pub(crate) fn open(id: &str) -> Fallible<Session> {
    let idle = std::env::var(IDLE_VARIABLE).ok().filter(|time| !time.is_empty());
    let idle = idle.map(|time| humantime::parse_duration(&time).map_err(|error| format!("{IDLE_VARIABLE}: {error}")));
    Ok(Session::open(&state_folder()?, id, idle.transpose()?.unwrap_or(DEFAULT_IDLE))?)
}

pub(crate) fn grants_of(session: &Session) -> Grants {
    Grants(session.description.grants.clone())
}

/// Has the keeper hold a grant.
pub(crate) fn hold(session: &Session, grant: &str) -> Fallible<()> {
    Ok(session.set(grant, true)?.then_some(()).ok_or("the session holds as many grants as it can")?)
}
