//! A policy that is ready to be asked.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use pinfold_policy::{HostContext, Layer, NoteId, Source};

use super::grants::{Grant, Grants};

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

/// A composed policy for one project. It never changes, and a clone shares it, so it is cheap to
/// hand to threads.
#[derive(Clone)]
pub struct Policy {
    composed: Arc<pinfold_policy::Policy>,
    /// Whether to decide as if there were a sandbox, in place of finding out.
    pub(crate) has_sandbox: Option<bool>,
    pub(crate) grants: Arc<Grants>,
}

/// Names the sources, and not what they say: a rule or an operation can hold a credential.
impl fmt::Debug for Policy {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sources: Vec<&Source> = self
            .composed()
            .layers
            .iter()
            .map(|layer| &layer.source)
            .collect();
        out.debug_struct("Policy")
            .field("project", &self.composed().context.project)
            .field("profiles", &self.composed().profiles.all())
            .field("sources", &sources)
            .finish_non_exhaustive()
    }
}

impl Policy {
    /// The policy that holds in the sandbox around this process.
    #[doc(hidden)]
    pub fn in_force(snapshot: pinfold_policy::Snapshot) -> Result<Self, PolicyError> {
        Ok(Self {
            composed: snapshot.compose()?.into(),
            has_sandbox: Some(true),
            grants: Arc::default(),
        })
    }

    /// `grants`: those of the session, if it is running.
    pub(super) fn compose(
        mut layers: Vec<Layer>,
        context: HostContext,
        grants: Option<Grants>,
    ) -> Result<Self, PolicyError> {
        layers.extend(grants.as_ref().and_then(|grants| grants.layer(&layers)));
        let composed = pinfold_policy::Policy::compose(layers, context)?;
        // A session that is running shows that there is a sandbox, unless the person has opted out
        // of it.
        let opts_out = |grants: &Grants| {
            grants.has(Grant::NoSandbox) && Grant::NoSandbox.obstacle(&composed).is_none()
        };
        let has_sandbox = grants.as_ref().map(|grants| !opts_out(grants));
        Ok(Self {
            composed: composed.into(),
            has_sandbox,
            grants: grants.unwrap_or_default().into(),
        })
    }

    /// The same policy, deciding as on a machine that has a sandbox, or has none. Commands still
    /// run confined.
    #[must_use]
    pub fn assume_sandbox(self, has_sandbox: bool) -> Self {
        Self {
            has_sandbox: Some(has_sandbox),
            ..self
        }
    }

    /// What the person should be told before this policy is used, such as that a project's file
    /// does not count.
    pub fn warnings(&self) -> impl Iterator<Item = &str> {
        self.composed
            .notes
            .iter()
            .filter(|note| matches!(note.id, NoteId::TrustMissing | NoteId::TrustOutdated))
            .map(|note| note.text.as_str())
    }

    #[doc(hidden)]
    pub fn composed(&self) -> &pinfold_policy::Policy {
        &self.composed
    }

    /// The same sources and one more, composed anew.
    #[doc(hidden)]
    pub fn with(&self, layer: Layer) -> Result<Self, PolicyError> {
        let layers = self
            .composed
            .layers
            .iter()
            .cloned()
            .chain([layer])
            .collect();
        let composed = pinfold_policy::Policy::compose(layers, self.composed.context.clone())?;
        Ok(Self {
            composed: composed.into(),
            ..self.clone()
        })
    }

    /// The same sources in a session, with its grants if it is running.
    pub(crate) fn in_session(&self, id: &str, grants: Option<Grants>) -> Result<Self, PolicyError> {
        let context = HostContext {
            session: Some(id.into()),
            ..self.composed.context.clone()
        };
        let policy = Self::compose(self.composed.layers.clone(), context, grants)?;
        Ok(Self {
            has_sandbox: self.has_sandbox.or(policy.has_sandbox),
            ..policy
        })
    }
}
