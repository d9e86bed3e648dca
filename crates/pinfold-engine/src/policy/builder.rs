//! Loading and building a policy.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use pinfold_policy::formats::Format;
use pinfold_policy::{
    ActiveProfiles, HostContext, Layer, Profile, Rights, Secret, Setting, Source, sources,
};

use super::composed::{Policy, PolicyError};
use super::grants::Grants;
use super::registries::ProjectRegistries;

impl Policy {
    /// The policy that the `pinfold` command would use in `project`.
    pub fn load(project: impl AsRef<Path>) -> Result<Self, PolicyError> {
        Self::builder().project(project).load()
    }

    /// Starts a policy of the caller's own.
    pub fn builder() -> PolicyBuilder {
        PolicyBuilder::default()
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

/// Builds a [`Policy`]. Paths, rules and names are written as in a policy file. The system's
/// managed policies always apply.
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
    /// What the person has answered "always" to in this project counts too.
    uses_answers: bool,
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
    #[doc(hidden)]
    pub fn for_command(self, command: Vec<OsString>) -> Self {
        Self { command, ..self }
    }

    pub(crate) fn with_context(self, context: HostContext) -> Self {
        Self {
            context: Some(context),
            ..self
        }
    }

    /// The session that calls belong to, and its grants if it is running.
    pub(crate) fn in_session(self, id: &str, grants: Option<Grants>) -> Self {
        Self {
            session: Some(id.into()),
            grants,
            ..self
        }
    }

    /// Composes what was given, without the user's or the project's file.
    pub fn build(self) -> Result<Policy, PolicyError> {
        self.compose(|file, _| {
            Ok(file
                .map(|file| sources::read_layer(file, Source::User))
                .into_iter()
                .collect::<Result<_, _>>()?)
        })
    }

    /// Composes what was given with the user's file and the project's trusted one.
    pub fn load(mut self) -> Result<Policy, PolicyError> {
        self.uses_answers = true;
        self.compose(|file, context| {
            Ok(sources::user_layer(file, context)?
                .into_iter()
                .chain(sources::project_layers(context)?)
                .collect())
        })
    }

    pub(crate) fn compose(
        self,
        files: impl FnOnce(Option<&Path>, &HostContext) -> Result<Vec<Layer>, PolicyError>,
    ) -> Result<Policy, PolicyError> {
        let mut context = HostContext {
            command: self.command,
            session: self.session,
            ..self
                .context
                .map_or_else(|| HostContext::of_process(self.project.as_deref()), Ok)?
        };
        if context.ring.is_none() {
            context.ring = crate::ring::find(&context).map_err(pinfold_policy::PolicyError::new)?;
        }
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
        if !self.statements.is_empty() {
            layers.push(inline);
        }
        if self.uses_answers
            && let Some(registries) = ProjectRegistries::of(&context).layer()?
        {
            // The answer was given under `standard`, and must not loosen a stricter profile.
            let profiles = ActiveProfiles::compose(&layers, &mut Vec::new());
            if profiles.all().iter().all(|each| *each == Profile::Standard) {
                layers.push(registries);
            }
        }
        Policy::compose(layers, context, self.grants)
    }
}
