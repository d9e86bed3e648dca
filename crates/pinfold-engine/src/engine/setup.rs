//! Opening an engine, and its first step: resolving and deciding a call.

use std::ffi::OsString;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use pinfold_policy::HostContext;
use pinfold_sandbox::Session;

use super::error::Error;
use crate::approval::{ApprovalKey, Pending};
use crate::call::Call;
use crate::decision::Decision;
use crate::ledger::Ledger;
use crate::policy::{Options, Policy, PolicyBuilder};
use crate::request::{Fact, Request, Resolved};
use crate::{exec, session};

/// Judges calls by one policy, gets them approved, records them and runs command lines. Threads can
/// share one.
///
/// ```no_run
/// use pinfold::{Answer, Engine, Question, RunOptions};
///
/// let engine = Engine::load(".")?;
/// let mut decline = |_: &Question| Answer::No;
/// let outcome = engine.shell("cargo test", &RunOptions::new().capture(1 << 20), &mut decline)?;
/// println!("{}", String::from_utf8_lossy(outcome.stdout()));
/// # Ok::<(), pinfold::Error>(())
/// ```
pub struct Engine {
    pub(super) options: Options,
    pub(super) policy: Policy,
    pub(super) source: PolicySource,
    pub(super) via: String,
    pub(super) process: Process,
    pub(super) calls_person: bool,
}

/// Where the policy for the next call comes from.
pub(super) enum PolicySource {
    /// It is the one that was just read from the user's files, since the engine lives for one call.
    JustRead,
    /// The user's files and the session's grants are read anew.
    Files,
    /// It is the caller's, with the rules that "always" has added. The session's grants are read
    /// anew.
    Caller(Mutex<Policy>),
}

/// Which process runs an engine's commands.
pub(super) enum Process {
    Helper,
    /// This one, which has one thread, and has joined the session if there is one.
    Own(Option<Session>),
}

impl std::fmt::Debug for Engine {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_struct("Engine")
            .field("policy", &self.policy)
            .field("via", &self.via)
            .finish_non_exhaustive()
    }
}

/// A call with its decision.
#[derive(Debug)]
#[must_use]
pub struct Evaluation {
    pub(super) policy: Policy,
    pub(super) call: Call,
    pub(super) resolved: Resolved,
    pub(super) decision: Decision,
}

impl Evaluation {
    /// The call.
    pub fn call(&self) -> &Call {
        &self.call
    }

    /// What the policy says of it.
    pub fn decision(&self) -> &Decision {
        &self.decision
    }

    #[doc(hidden)]
    pub fn request(&self) -> &Request {
        &self.resolved.request
    }

    /// Decides the same call anew, knowing these things too.
    #[doc(hidden)]
    pub fn knowing(mut self, facts: impl IntoIterator<Item = Fact>) -> Self {
        let known = self.resolved.facts.len();
        self.resolved.facts.extend(facts);
        if self.resolved.facts.len() > known {
            self.decision = self.policy.decide_resolved(&self.resolved);
        }
        self
    }

    /// Has the person approve this, which holds the call's input and more, in place of that input.
    #[doc(hidden)]
    pub fn showing(self, content: serde_json::Value) -> Self {
        Self {
            call: self.call.with_input(content),
            ..self
        }
    }

    pub(super) fn key(&self) -> ApprovalKey {
        ApprovalKey::of_call(
            &self.policy.composed().context.project,
            &self.call,
            self.request(),
            &self.decision,
        )
    }
}

impl Engine {
    /// An engine with the policy that the `pinfold` command would use in `project`. It is read anew
    /// for each call, and "always" saves rules to the user's policy file.
    pub fn load(project: impl AsRef<Path>) -> Result<Self, Error> {
        let options = Options {
            project: Some(project.as_ref().into()),
            ..Options::default()
        };
        Ok(Self {
            source: PolicySource::Files,
            ..Self::open(&options, "library")?
        })
    }

    /// An engine with a policy of the caller's own. "Always" lasts as long as the engine.
    pub fn new(policy: Policy) -> Self {
        Self {
            source: PolicySource::Caller(policy.clone().into()),
            ..Self::of(Options::default(), policy, "library")
        }
    }

    /// Sets the name under which the ledger and `pinfold approve` show this engine's calls.
    #[must_use]
    pub fn named(self, name: impl Into<String>) -> Self {
        Self {
            via: name.into(),
            ..self
        }
    }

    /// The policy that it was made with.
    pub fn policy(&self) -> &Policy {
        &self.policy
    }

    /// The ledger that it writes to.
    pub fn ledger(&self) -> Ledger {
        Ledger::of(self.context())
    }

    /// Resolves and decides a call. Nothing is recorded or run. If the policy has become unusable,
    /// the call is denied.
    pub fn evaluate(&self, call: Call) -> Evaluation {
        let (resolved, policy) = match self.current_policy() {
            Ok(policy) => (policy.resolve_with_classifier(&call), policy),
            Err(error) => (
                Resolved::invalid(&format!("The policy cannot be used: {error}")),
                self.policy.clone(),
            ),
        };
        let decision = policy.decide_resolved(&resolved);
        tracing::debug!(
            tool = call.tool_name(),
            verdict = %decision.verdict(),
            code = ?decision.code(),
            run = ?decision.run(),
            source = ?decision.source(),
            reasons = ?crate::mask::Mask::of(policy.composed()).apply(&decision.explanation()),
            "the call is decided"
        );
        Evaluation {
            policy,
            call,
            resolved,
            decision,
        }
    }

    fn current_policy(&self) -> Result<Policy, Error> {
        match &self.source {
            PolicySource::JustRead => Ok(self.policy.clone()),
            PolicySource::Files => {
                Ok(Self::builder(self.context().clone(), &self.options)?.load()?)
            }
            PolicySource::Caller(policy) => {
                let policy = policy
                    .lock()
                    .unwrap_or_else(PoisonError::into_inner)
                    .clone();
                match &self.options.session {
                    Some(id) => Ok(policy.in_session(
                        id,
                        session::find_grants(&self.context().state_folder(), id)?,
                    )?),
                    None => Ok(policy),
                }
            }
        }
    }

    #[doc(hidden)]
    pub fn of(options: Options, policy: Policy, via: &str) -> Self {
        let context = &policy.composed().context;
        tracing::debug!(
            ?policy,
            session = context.session,
            via,
            "the policy is composed"
        );
        let options = Options {
            project: Some(context.project.clone()),
            session: context.session.clone(),
            ..options
        };
        Self {
            options,
            policy,
            source: PolicySource::JustRead,
            via: via.into(),
            process: Process::Helper,
            calls_person: false,
        }
    }
}

/// For Pinfold's own front ends. `via` names the client or server that calls come through.
#[doc(hidden)]
impl Engine {
    /// With the policy as it is now, and the grants of the session if that is running. Starts
    /// nothing.
    pub fn open(options: &Options, via: &str) -> Result<Self, Error> {
        Self::open_in(options.context()?, options, via)
    }

    /// As `open`, for a caller that has the context already.
    pub fn open_in(context: HostContext, options: &Options, via: &str) -> Result<Self, Error> {
        Ok(Self::of(
            options.clone().absolute()?,
            Self::builder(context, options)?.load()?,
            via,
        ))
    }

    /// The builder of the policy that `open` would have.
    pub fn builder(context: HostContext, options: &Options) -> Result<PolicyBuilder, Error> {
        let state = context.state_folder();
        let builder = options.builder().with_context(context);
        match &options.session {
            Some(id) => Ok(builder.in_session(id, session::find_grants(&state, id)?)),
            None => Ok(builder),
        }
    }

    /// For a process with one thread, which runs `command` itself and ends with it. Starts the
    /// session if need be.
    pub fn standing_in_for(
        command: Vec<OsString>,
        options: &Options,
        via: &str,
    ) -> Result<Self, Error> {
        let (context, mut joined) = (options.context()?, None);
        let mut builder = options.builder().for_command(command);
        if let Some(id) = &options.session {
            joined = session::open_for_command(&context.state_folder(), id)?;
            builder = builder.in_session(id, joined.as_ref().map(session::grants_of));
        }
        let policy = builder.with_context(context).load()?;
        Ok(Self {
            process: Process::Own(joined),
            ..Self::of(options.clone().absolute()?, policy, via)
        })
    }

    /// As `standing_in_for`, for a command line.
    pub fn standing_in_for_line(line: &str, options: &Options, via: &str) -> Result<Self, Error> {
        Self::standing_in_for(
            vec![exec::shell().into(), "-c".into(), line.into()],
            options,
            via,
        )
    }

    pub fn options(&self) -> &Options {
        &self.options
    }

    pub fn via(&self) -> &str {
        &self.via
    }

    pub fn context(&self) -> &HostContext {
        &self.policy.composed().context
    }

    pub fn pending(&self) -> Pending {
        Pending::of(self.context())
    }
}
