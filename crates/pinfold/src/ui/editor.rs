//! The policy as the page shows and changes it.

use pinfold_engine::ledger::Filter;
use pinfold_engine::policy::{PolicyText, SaveError};
use pinfold_policy::formats::{self, Format};
use pinfold_policy::{Policy, Source};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Api, PageError};
use crate::learn::{History, Proposal};

#[derive(Deserialize)]
pub(super) struct Change {
    /// The id of the text that the person saw.
    revision: String,
    #[serde(flatten)]
    edit: Edit,
}

#[derive(Deserialize)]
#[serde(tag = "edit", rename_all = "lowercase")]
enum Edit {
    Replace(Draft),
    Add { key: String, value: String },
    Remove { key: String, value: String },
    Set { key: String, value: String },
}

#[derive(Deserialize)]
pub(super) struct Draft {
    text: String,
}

/// The entries of every list, from the user's file and from those that the page cannot change.
fn entries(policy: &Policy) -> Vec<Value> {
    let mut entries = Vec::new();
    for layer in policy
        .layers
        .iter()
        .filter(|layer| layer.source != Source::Inline)
    {
        let (source, file) = (
            layer.source.kind(),
            layer.source.file().map(|file| file.to_string_lossy()),
        );
        for (key, texts) in layer.written_lists() {
            entries.extend(
                texts
                    .iter()
                    .map(|text| json!({"key": key, "text": text, "source": source, "file": file})),
            );
        }
    }
    entries
}

impl Api {
    /// A policy that does not load still has its text, which the editor needs.
    pub(super) fn policy(&self) -> Result<Value, PageError> {
        let revision = PolicyText::read(&self.options)?;
        let loaded = crate::Engine::builder(self.context.clone(), &self.options)?.load();
        let effective = loaded.as_ref().ok().map(|policy| {
            let mut effective = crate::policy_report::describe(policy.composed());
            effective["entries"] = entries(policy.composed()).into();
            effective
        });
        Ok(json!({
            "home": self.context.home.to_string_lossy(),
            "project": self.context.project.to_string_lossy(),
            "file": revision.file.to_string_lossy(),
            "revision": revision.id(),
            "text": revision.text,
            "schema": (revision.format() == Format::Toml).then(formats::schema),
            "effective": effective,
            "error": loaded.err().map(|error| error.to_string()),
        }))
    }

    pub(super) fn change(
        &self,
        Change {
            revision: seen,
            edit,
        }: Change,
    ) -> Result<Value, PageError> {
        let revision = PolicyText::read(&self.options)?;
        if revision.id() != seen {
            return Err(SaveError::Changed(revision.file).into());
        }
        let (format, old) = (revision.format(), revision.text.as_deref());
        let new = match edit {
            Edit::Replace(draft) => draft.text,
            Edit::Add { key, value } => format.with_entry(old, &key, value.trim())?,
            Edit::Remove { key, value } => format.without_entry(old, &key, &value)?,
            Edit::Set { key, value } => format.with_switch(old, &key, &value)?,
        };
        revision.replace(&self.options, &new)?;
        Ok(json!({"revision": PolicyText { text: Some(new), ..revision }.id()}))
    }

    pub(super) fn validate(&self, draft: &Draft) -> Result<Value, PageError> {
        let policy = self
            .options
            .with_text(&self.options.own_file()?, &draft.text)?;
        let stated = policy
            .composed()
            .notes
            .iter()
            .filter(|note| note.source.is_some())
            .cloned();
        Ok(crate::policy_report::findings(policy.composed())
            .into_iter()
            .chain(stated)
            .map(|note| note.text)
            .collect())
    }

    pub(super) fn learn(&self) -> Result<Value, PageError> {
        let (revision, policy) = (
            PolicyText::read(&self.options)?,
            self.options.builder().load()?,
        );
        let proposal = Proposal::of(
            &History::recorded(&self.options, &policy, &Filter::default())?,
            &policy,
        );
        Ok(
            json!({"revision": revision.id(), "text": proposal.applied_to(&revision)?, "explanation": proposal.explanation()}),
        )
    }
}
