//! What the commands share: their flags, their exit statuses, and opening the engine.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use pinfold_engine::ledger::{EventKind, Filter};
use pinfold_engine::policy::Options;
use pinfold_engine::session::parse_id;
use pinfold_policy::HostContext;

use crate::terminal::complain;
use crate::{Engine, Policy, PolicyBuilder, PolicyError, Verdict};

/// Bad usage or a bad policy.
pub(crate) const USAGE: u8 = 2;
pub(crate) const NEEDS_APPROVAL: u8 = 75;
pub(crate) const DENIED: u8 = 77;
/// Pinfold's own failure, in the commands whose status is otherwise another program's.
pub(crate) const OWN_FAILURE: u8 = 125;

/// Before a name of `mcp wrap --set-env`, this makes the variable that holds its value.
pub(crate) const SERVER_VARIABLE: &str = "PINFOLD_SERVER_";

// The flags that choose a policy. A doc comment here would replace each subcommand's own line in
// its help.
#[derive(Args, Clone)]
#[command(next_help_heading = "Policy")]
pub(crate) struct Common {
    /// Use this policy in place of yours: TOML, a path scope or Copilot settings (.json), or a rule
    /// list
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// Add a managed policy, which can only narrow; repeatable
    #[arg(long, value_name = "FILE")]
    managed: Vec<PathBuf>,
    /// standard, legacy, restricted-unattended or open
    #[arg(long, value_name = "NAME")]
    profile: Option<String>,
    /// The shell mode: auto, ask or guarded-yolo
    #[arg(long, value_name = "NAME")]
    pub(crate) mode: Option<String>,
    /// The project [default: the working directory]
    #[arg(long, value_name = "DIR")]
    pub(crate) project: Option<PathBuf>,
    /// Share loopback, processes, /tmp and grants with the other commands of this session
    #[arg(long, value_name = "ID", value_parser = parse_id)]
    session: Option<String>,
}

impl Common {
    pub(crate) fn options(&self) -> Options {
        let Self {
            policy,
            managed,
            profile,
            mode,
            project,
            session,
        } = self.clone();
        Options {
            policy,
            managed,
            profile,
            mode,
            project,
            session,
            denies: Vec::new(),
        }
    }

    /// The policy's builder, with the grants of the session if that is running.
    pub(crate) fn builder(&self) -> Result<PolicyBuilder, crate::Error> {
        let options = self.options();
        match options.session {
            Some(_) => Engine::builder(options.context()?, &options),
            None => Ok(options.builder()),
        }
    }

    pub(crate) fn engine(&self, via: &str) -> Result<Engine, crate::Error> {
        Engine::open(&self.options(), via).map(warned)
    }
}

/// The flags that stand for these options.
pub(crate) fn to_flags(options: &Options) -> Vec<String> {
    let text = |path: &PathBuf| path.to_string_lossy().into_owned();
    let single = [
        ("--policy", options.policy.as_ref().map(text)),
        ("--profile", options.profile.clone()),
        ("--mode", options.mode.clone()),
        ("--project", options.project.as_ref().map(text)),
        ("--session", options.session.clone()),
    ];
    let all = single.into_iter().chain(
        options
            .managed
            .iter()
            .map(|file| ("--managed", Some(text(file)))),
    );
    all.filter_map(|(flag, value)| Some([flag.into(), value?]))
        .flatten()
        .collect()
}

#[derive(Args)]
pub(crate) struct FilterFlags {
    /// Only this verdict
    #[arg(long, value_parser = one_of(&[("allow", Verdict::Allow), ("ask", Verdict::Ask), ("deny", Verdict::Deny)]))]
    verdict: Option<Verdict>,
    /// Only this kind of record
    #[arg(long, value_parser = one_of(EVENT_KINDS))]
    event: Option<EventKind>,
    /// Only records whose command or target holds this text
    #[arg(long, value_name = "TEXT")]
    grep: Option<String>,
    /// Only records of this last stretch of time, such as 2h
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    since: Option<Duration>,
}

const EVENT_KINDS: &[(&str, EventKind)] = &[
    ("decision", EventKind::Decision),
    ("answer", EventKind::Answer),
    ("block", EventKind::Block),
    ("request", EventKind::Request),
];

impl FilterFlags {
    pub(crate) fn filter(&self) -> Filter {
        Filter {
            verdict: self.verdict,
            event: self.event,
            grep: self.grep.clone(),
            since: self.since,
            ..Filter::default()
        }
    }
}

fn one_of<T: Copy + Send + Sync + 'static>(
    values: &'static [(&str, T)],
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(values.iter().map(|(name, _)| *name)).try_map(|name| {
        values
            .iter()
            .find(|(known, _)| *known == name)
            .map(|(_, value)| *value)
            .ok_or("no such value")
    })
}

fn warn(policy: &Policy) {
    policy
        .warnings()
        .for_each(|warning| complain(format_args!("WARNING: {warning}")));
}

/// Loads the policy, and passes its warnings on to the person.
pub(crate) fn load(builder: PolicyBuilder) -> Result<Policy, PolicyError> {
    builder.load().inspect(warn)
}

/// Passes the warnings of the engine's policy on to the person.
pub(crate) fn warned(engine: Engine) -> Engine {
    warn(engine.policy());
    engine
}

/// This process's context, where no project matters.
pub(crate) fn own_context() -> Result<HostContext, PolicyError> {
    Ok(HostContext::of_process(Some("/".as_ref()))?)
}

pub(crate) fn state_folder() -> Result<PathBuf, PolicyError> {
    Ok(own_context()?.state_folder())
}
