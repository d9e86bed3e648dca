//! Loading and building a policy.

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use pinfold_policy::formats::Format;
use pinfold_policy::{HostContext, Layer, Rights, Secret, Setting, Source, StepRestrictions, sources};

use crate::call::Call;
use crate::command::Command;
use crate::decision::Decision;
use crate::grants::{Grant, Grants};
use crate::resolved::{Request, Resolved};

/// Why a policy cannot be used. It displays as `file:line: cause`.
#[derive(Debug, Clone, thiserror::Error)]
#[error(transparent)]
pub struct PolicyError(#[from] pinfold_policy::PolicyError);

impl PolicyError {
    /// The file at fault, if the policy came from one.
    pub fn file(&self) -> Option<&Path> {
        self.0.file()
    }

    /// The line at fault, counted from 1.
    pub fn line(&self) -> Option<usize> {
        self.0.line()
    }
}

/// A composed policy for one project. It never changes, and a clone shares it, so it is cheap to hand to threads.
#[derive(Clone)]
pub struct Policy(pub(crate) Arc<pinfold_policy::Policy>, Option<bool>, Arc<Grants>);

/// Names the sources, and not what they say: a rule or an operation can hold a credential.
impl fmt::Debug for Policy {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sources: Vec<&Source> = self.0.layers.iter().map(|layer| &layer.source).collect();
        out.debug_struct("Policy")
            .field("project", &self.0.context.project)
            .field("profiles", &self.0.profiles.all())
            .field("sources", &sources)
            .finish_non_exhaustive()
    }
}

impl Policy {
    /// The policy that the `pinfold` command would use in `project`.
    pub fn load(project: impl AsRef<Path>) -> Result<Self, PolicyError> {
        Self::builder().project(project).load()
    }

    /// Starts a policy of the caller's own.
    pub fn builder() -> PolicyBuilder {
        PolicyBuilder::default()
    }

    /// Decides a call. It looks at the file system to resolve the call's paths, and for a line that deletes or
    /// resets, asks git what would be lost. In strict mode it may ask the classifier. It runs nothing of the call's,
    /// and records nothing.
    pub fn decide(&self, call: &Call) -> Decision {
        self.decide_advised(&self.resolve(call))
    }

    pub(crate) fn decide_advised(&self, call: &Resolved) -> Decision {
        let decision = self.decide_resolved(call);
        if let Request::Shell(line) = &call.0 { crate::classifier::advise(&self.0, line, decision) } else { decision }
    }

    /// The first half of [`decide`](Self::decide): gathers the facts about a call.
    pub fn resolve(&self, call: &Call) -> Resolved {
        Resolved::of(call, &self.0, self.1)
    }

    /// The second half of [`decide`](Self::decide), which does no I/O, and so asks no classifier.
    pub fn decide_resolved(&self, call: &Resolved) -> Decision {
        let decision = crate::decide::decide(&self.0, &call.0);
        if let Request::Shell(line) = &call.0 { self.2.apply(&self.0, line, decision) } else { decision }
    }

    /// A command to run under this policy.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        Command::new(self.clone(), program.as_ref())
    }

    /// The same policy, deciding as on a machine that has a sandbox, or has none. Commands still run confined.
    #[must_use]
    pub fn assume_sandbox(self, has_sandbox: bool) -> Self {
        Self(self.0, Some(has_sandbox), self.2)
    }

    /// The same sources and one more, composed anew.
    pub(crate) fn with(&self, layer: Layer) -> Result<Self, PolicyError> {
        self.recomposed([layer], self.0.context.clone())
    }

    /// The narrower policy for a step of preparation.
    pub(crate) fn restricted(
        &self,
        restrictions: &StepRestrictions,
        command: Vec<OsString>,
    ) -> Result<Self, PolicyError> {
        Ok(Self(self.0.restricted(restrictions, command)?.into(), self.1, Arc::default()))
    }

    pub(crate) fn recomposed(
        &self,
        more: impl IntoIterator<Item = Layer>,
        context: HostContext,
    ) -> Result<Self, PolicyError> {
        let layers = self.0.layers.iter().cloned().chain(more).collect();
        Ok(Self(pinfold_policy::Policy::compose(layers, context)?.into(), self.1, self.2.clone()))
    }

    /// What the person should be told before this policy is used, such as that a project's file does not count.
    pub fn warnings(&self) -> impl Iterator<Item = &str> {
        self.0.notes.iter().filter(|note| note.id.starts_with("trust-")).map(|note| note.text.as_str())
    }
}

/// A statement made through the builder.
#[derive(Debug, Clone)]
enum Statement {
    Profile(String),
    Mode(String),
    Rule(String),
    Place(String, Rights),
    Denied(String),
    Host(String),
}

/// Builds a [`Policy`]. Paths, rules and names are written as in a policy file. The system's managed policies always
/// apply.
///
/// ```
/// use pinfold::{Call, Policy, Verdict};
///
/// let policy = Policy::builder().profile("restricted-unattended").read_only("./src").build()?;
/// assert_eq!(policy.decide(&Call::read("src/lib.rs")).verdict(), Verdict::Allow);
/// assert_eq!(policy.decide(&Call::edit("src/lib.rs")).verdict(), Verdict::Deny);
///
/// let error = Policy::builder().toml("version = 1\nrules = ['Raed(x)']").build().unwrap_err();
/// assert_eq!(error.line(), Some(2));
/// # Ok::<(), pinfold::PolicyError>(())
/// ```
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct PolicyBuilder {
    project: Option<PathBuf>,
    /// Those of the project, if the caller has them already.
    context: Option<HostContext>,
    file: Option<PathBuf>,
    texts: Secret<Vec<String>>,
    managed: Vec<PathBuf>,
    statements: Secret<Vec<Statement>>,
    command: Vec<OsString>,
    session: Option<String>,
    /// `None` unless the session is running.
    grants: Option<Grants>,
}

impl PolicyBuilder {
    /// The project. The default is the working directory.
    pub fn project(mut self, folder: impl AsRef<Path>) -> Self {
        self.project = Some(folder.as_ref().into());
        self
    }

    /// A policy file in any of the formats, in place of the user's.
    pub fn file(mut self, file: impl AsRef<Path>) -> Self {
        self.file = Some(file.as_ref().into());
        self
    }

    /// Adds the text of a TOML policy.
    pub fn toml(mut self, text: impl Into<String>) -> Self {
        self.texts.push(text.into());
        self
    }

    /// Adds a managed file, which can only narrow.
    pub fn managed(mut self, file: impl AsRef<Path>) -> Self {
        self.managed.push(file.as_ref().into());
        self
    }

    fn with(mut self, statement: Statement) -> Self {
        self.statements.push(statement);
        self
    }

    /// The profile, in place of the one that a file names.
    pub fn profile(self, name: impl Into<String>) -> Self {
        self.with(Statement::Profile(name.into()))
    }

    /// The shell mode, in place of the one that a file names.
    pub fn mode(self, name: impl Into<String>) -> Self {
        self.with(Statement::Mode(name.into()))
    }

    /// Adds a rule, such as `!Read(**/.env)`.
    pub fn rule(self, rule: impl Into<String>) -> Self {
        self.with(Statement::Rule(rule.into()))
    }

    /// Grants reading and writing beneath a path.
    pub fn read_write(self, place: impl Into<String>) -> Self {
        self.with(Statement::Place(place.into(), Rights::BOTH))
    }

    /// Grants reading beneath a path, and refuses writing there.
    pub fn read_only(self, place: impl Into<String>) -> Self {
        self.with(Statement::Place(place.into(), Rights::READ))
    }

    /// Denies reading and writing beneath a path or a glob.
    pub fn deny(self, place: impl Into<String>) -> Self {
        self.with(Statement::Denied(place.into()))
    }

    /// Lets confined commands connect to a host, written as in `network.allow`.
    pub fn allow_host(self, host: impl Into<String>) -> Self {
        self.with(Statement::Host(host.into()))
    }

    /// The command that tool grants are chosen for.
    pub(crate) fn for_command(self, command: Vec<OsString>) -> Self {
        Self { command, ..self }
    }

    pub(crate) fn amid(self, context: HostContext) -> Self {
        Self { context: Some(context), ..self }
    }

    /// The session that calls belong to, and its grants if it is running.
    pub(crate) fn in_session(self, id: &str, grants: Option<Grants>) -> Self {
        let names_mode = self.statements.iter().any(|statement| matches!(statement, Statement::Mode(_)));
        let is_yolo = !names_mode && grants.as_ref().is_some_and(|grants| grants.has(Grant::GuardedYolo));
        let builder = Self { session: Some(id.into()), grants, ..self };
        if is_yolo { builder.mode(Grant::GuardedYolo.name()) } else { builder }
    }

    /// Composes what was given, without the user's or the project's file.
    pub fn build(self) -> Result<Policy, PolicyError> {
        self.compose(|file, _| {
            Ok(file.map(|file| sources::read_layer(file, Source::User)).into_iter().collect::<Result<_, _>>()?)
        })
    }

    /// Composes what was given with the user's file and the project's trusted one.
    pub fn load(self) -> Result<Policy, PolicyError> {
        self.compose(|file, context| {
            Ok(sources::user_layer(file, context)?.into_iter().chain(sources::project_layers(context)?).collect())
        })
    }

    pub(crate) fn compose(
        self,
        files: impl FnOnce(Option<&Path>, &HostContext) -> Result<Vec<Layer>, PolicyError>,
    ) -> Result<Policy, PolicyError> {
        let context = HostContext {
            command: self.command,
            session: self.session,
            ..self.context.map_or_else(|| HostContext::of_process(self.project.as_deref()), Ok)?
        };
        let mut layers = sources::managed_layers(&self.managed)?;
        layers.extend(files(self.file.as_deref(), &context)?);
        for text in self.texts.iter() {
            layers.push(Format::Toml.parse(text, Source::Inline)?);
        }
        let mut inline = Layer::new(Source::Inline);
        for statement in self.statements.iter() {
            match statement {
                Statement::Profile(name) => inline.set_profile(name, None),
                Statement::Mode(name) => inline.set(Setting::ShellMode, name, None),
                Statement::Rule(rule) => inline.add_rule(rule, None),
                Statement::Place(place, rights) => inline.add_place(place, *rights, None),
                Statement::Host(host) => inline.allow_host(host, None),
                Statement::Denied(place) => inline.add_denied(place, None),
            }?;
        }
        layers.extend((!self.statements.is_empty()).then_some(inline));
        let policy = pinfold_policy::Policy::compose(layers, context)?;
        // A session that is running shows that there is a sandbox.
        let has_sandbox = self
            .grants
            .as_ref()
            .map(|grants| !grants.has(Grant::NoSandbox) || Grant::NoSandbox.obstacle(&policy).is_some());
        Ok(Policy(policy.into(), has_sandbox, self.grants.unwrap_or_default().into()))
    }
}
