//! The model that every format is read into: one source's statements, not yet tied to a machine.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::access::{Access, Rights};
use crate::amounts::Amount;
use crate::credential::StatedCredential;
use crate::declared::{Classifier, Operation};
use crate::error::PolicyError;
use crate::host::HostPattern;
use crate::note::{Note, NoteId};
use crate::origin::{Origin, Source, Stated};
use crate::path_pattern::PathPattern;
use crate::presets::AllowedHost;
use crate::profile::Profile;
use crate::remote_access::RemoteAccess;
use crate::ring::AgentTable;
use crate::rule::{Kind, Rule, Subject};
use crate::ruling::Verdict;
use crate::settings::{Setting, SettingValue};

/// A kind of call, as `pinfold check` and a `[[test]]` table name it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[expect(
    missing_docs,
    reason = "each is named after its key in the policy file"
)]
pub enum CallKind {
    Read,
    Write,
    Edit,
    Shell,
    Url,
    Mcp,
    Tool,
}

impl CallKind {
    /// The key in a `[[test]]` table.
    pub fn name(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Write => "write",
            Self::Edit => "edit",
            Self::Shell => "shell",
            Self::Url => "url",
            Self::Mcp => "mcp",
            Self::Tool => "tool",
        }
    }
}

/// A verdict that a policy expects of itself. Its origin's text is the subject.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Expectation {
    /// The kind of call.
    pub kind: CallKind,
    /// The verdict expected.
    pub verdict: Verdict,
}

/// A place that the person has opened for one command.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Approval {
    /// Its real path.
    #[serde(with = "crate::stored_path")]
    pub path: PathBuf,
    /// A shell pattern that picks names beneath it.
    pub pattern: Option<String>,
    /// What lies beneath it is meant too. If not, a folder is only listed.
    pub is_recursive: bool,
    /// Writing includes reading.
    pub access: Access,
}

/// Everything that one source states.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Layer {
    /// Whose statements these are.
    pub source: Source,
    /// The profile that it names.
    pub profile: Option<Stated<Profile>>,
    /// The profile of its format, which applies when it is the user's source and nothing names
    /// another.
    pub default_profile: Profile,
    /// `Kind(argument)` rules.
    pub rules: Vec<Stated<Rule>>,
    /// The kinds of its rules, including those of allow rules that were dropped when its trust
    /// lapsed.
    pub kinds: Vec<Kind>,
    /// Granted places. In a managed source they are ceilings.
    pub places: Vec<Stated<(PathPattern, Rights)>>,
    /// The `[filesystem]` grant lists that it has. An empty one counts: in a managed source it
    /// forbids all such grants.
    pub lists: Vec<Rights>,
    /// Paths denied for reading and writing.
    pub denied: Vec<Stated<PathPattern>>,
    /// Settings, each with its value.
    pub settings: Vec<Stated<(Setting, SettingValue)>>,
    /// Sizes and times, each with its value.
    pub amounts: Vec<Stated<(Amount, u64)>>,
    /// Variables to pass to a confined command, although they look like secrets.
    pub pass_variables: Vec<Stated<()>>,
    /// Variables to keep from a confined command.
    pub remove_variables: Vec<Stated<()>>,
    /// The `[network]` table.
    pub network: NetworkLists,
    /// Set by a path scope file that refuses every shell call.
    pub shell_denied: Option<Stated<()>>,
    /// `shell.trusted`. In a managed source it is a ceiling.
    pub trusted: Option<Vec<Stated<()>>>,
    /// The `[classifier]` table.
    #[serde(with = "exact_threshold")]
    pub classifier: Option<Stated<Classifier>>,
    /// The `[operations]` table.
    pub operations: Vec<Stated<Operation>>,
    /// The `[agent.NAME]` tables. The text of an origin is the name.
    pub agents: Vec<Stated<AgentTable>>,
    /// The words of `approvals.notify`.
    pub notify: Option<Vec<Stated<()>>>,
    /// The `[[credential]]` tables. In a managed source they are a ceiling.
    pub credentials: Option<Vec<Stated<StatedCredential>>>,
    /// `git.protected_branches`.
    pub protected_branches: Option<Vec<Stated<()>>>,
    /// What the command at hand may use the person's git and `gh` logins for.
    pub remote: RemoteAccess,
    /// What the person has approved for the command at hand.
    pub approvals: Vec<Approval>,
    /// The verdicts that `policy test` checks.
    pub expectations: Vec<Stated<Expectation>>,
    /// What the file says that has no effect here.
    pub notes: Vec<Note>,
}

impl Layer {
    /// A source that states nothing.
    pub fn new(source: Source) -> Self {
        Self {
            source,
            profile: None,
            default_profile: Profile::Standard,
            rules: Vec::new(),
            kinds: Vec::new(),
            places: Vec::new(),
            lists: Vec::new(),
            denied: Vec::new(),
            settings: Vec::new(),
            amounts: Vec::new(),
            pass_variables: Vec::new(),
            remove_variables: Vec::new(),
            network: NetworkLists::default(),
            shell_denied: None,
            trusted: None,
            classifier: None,
            operations: Vec::new(),
            agents: Vec::new(),
            notify: None,
            credentials: None,
            protected_branches: None,
            remote: RemoteAccess::default(),
            approvals: Vec::new(),
            expectations: Vec::new(),
            notes: Vec::new(),
        }
    }

    /// The origin of `text` in this source.
    pub fn origin(&self, text: &str, line: Option<usize>) -> Arc<Origin> {
        Arc::new(Origin {
            source: self.source.clone(),
            text: text.trim().to_owned(),
            line,
        })
    }

    pub(crate) fn state<T>(
        &self,
        text: &str,
        line: Option<usize>,
        parse: impl FnOnce(&str) -> Result<T, String>,
    ) -> Result<Stated<T>, PolicyError> {
        let origin = self.origin(text, line);
        let value = parse(&origin.text).map_err(|cause| origin.error(cause))?;
        Ok(Stated { value, origin })
    }

    /// Adds a `Kind(argument)` rule.
    pub fn add_rule(&mut self, text: &str, line: Option<usize>) -> Result<(), PolicyError> {
        let rule = self.state(text, line, Rule::parse)?;
        if !self.kinds.contains(&rule.value.kind) {
            self.kinds.push(rule.value.kind);
        }
        self.rules.push(rule);
        Ok(())
    }

    /// Adds a granted place.
    pub fn add_place(
        &mut self,
        text: &str,
        rights: Rights,
        line: Option<usize>,
    ) -> Result<(), PolicyError> {
        self.places
            .push(self.state(text, line, |text| Ok((PathPattern::place(text)?, rights)))?);
        Ok(())
    }

    /// Adds a denied place, which covers its subtree.
    pub fn add_denied(&mut self, text: &str, line: Option<usize>) -> Result<(), PolicyError> {
        self.denied.push(self.state(text, line, |text| {
            Ok(PathPattern::parse(text)?.with_subtree())
        })?);
        Ok(())
    }

    /// Adds an entry of `network.allow`.
    pub fn allow_host(&mut self, text: &str, line: Option<usize>) -> Result<(), PolicyError> {
        let entry = self.state(text, line, AllowedHost::parse)?;
        self.network.allow.get_or_insert_default().push(entry);
        Ok(())
    }

    /// Denies `name` at any depth beneath a real folder. A `*` or `?` in the path of the folder is
    /// no wildcard.
    pub fn deny_beneath(&mut self, folder: &Path, name: &str) -> Result<(), PolicyError> {
        let in_folder = |text: &str| {
            Ok(PathPattern {
                root: folder.into(),
                matches_anywhere: false,
                ..PathPattern::parse(text)?.with_subtree()
            })
        };
        self.denied
            .push(self.state(&format!("**/{name}"), None, in_folder)?);
        Ok(())
    }

    /// Ties the relative paths to `folder`, in place of the project.
    pub(crate) fn based_at(mut self, folder: &Path) -> Self {
        let rules = self
            .rules
            .iter_mut()
            .filter_map(|rule| match &mut rule.value.subject {
                Subject::Path(pattern) => Some(pattern),
                Subject::Steps(_) => None,
            });
        let places = self.places.iter_mut().map(|place| &mut place.value.0);
        for pattern in rules
            .chain(places)
            .chain(self.denied.iter_mut().map(|denied| &mut denied.value))
        {
            if !pattern.root.starts_with("~") {
                pattern.root = folder.join(&pattern.root);
            }
        }
        self
    }

    /// Keeps only the statements that restrict. A read-only place becomes a deny of writing.
    pub(crate) fn without_grants(mut self) -> Self {
        self.rules
            .retain(|rule| rule.value.verdict != Verdict::Allow);
        for Stated {
            value: (pattern, rights),
            origin,
        } in self
            .places
            .drain(..)
            .filter(|place| place.value.1 != Rights::BOTH)
        {
            let kind = if rights.read { Kind::Write } else { Kind::Read };
            self.rules.push(Stated {
                value: Rule {
                    verdict: Verdict::Deny,
                    kind,
                    subject: Subject::Path(pattern),
                },
                origin,
            });
        }
        let Self {
            source,
            profile,
            rules,
            kinds,
            denied,
            settings,
            remove_variables,
            network,
            shell_denied,
            ..
        } = self;
        let network = NetworkLists {
            deny: network.deny,
            ..NetworkLists::default()
        };
        let rest = Self {
            classifier: self.classifier,
            protected_branches: self.protected_branches,
            ..Self::new(source)
        };
        Self {
            profile,
            rules,
            kinds,
            denied,
            settings,
            remove_variables,
            network,
            shell_denied,
            ..rest
        }
    }

    /// Names the profile.
    pub fn set_profile(&mut self, name: &str, line: Option<usize>) -> Result<(), PolicyError> {
        self.profile = Some(self.state(name, line, str::parse)?);
        Ok(())
    }

    /// Sets a size or a time.
    pub fn set_amount(
        &mut self,
        amount: Amount,
        value: &str,
        line: Option<usize>,
    ) -> Result<(), PolicyError> {
        let text = format!("{} = {}", amount.name(), value.trim());
        let stated = self.state(&text, line, |_| Ok((amount, amount.parse(value.trim())?)))?;
        if matches!(self.source, Source::Project(_))
            && (amount.is_the_ledgers() || matches!(amount, Amount::UndoMaxSize | Amount::UndoKeep))
        {
            self.notes.push(stated.origin.note(
                NoteId::Ignored,
                "is ignored: all projects share one journal and one ledger.",
            ));
        } else {
            self.amounts.push(stated);
        }
        Ok(())
    }

    /// Sets a setting to the value of that name.
    pub fn set(
        &mut self,
        setting: Setting,
        value: &str,
        line: Option<usize>,
    ) -> Result<(), PolicyError> {
        let text = format!("{} = {}", setting.name(), value.trim());
        self.settings
            .push(self.state(&text, line, |_| Ok((setting, setting.parse(value)?)))?);
        Ok(())
    }
}

/// Stores the bits of the threshold too: serde_json may round a long decimal, which would change
/// the policy's digest.
mod exact_threshold {
    use super::*;

    type Table = Option<Stated<Classifier>>;

    pub(super) fn serialize<S: serde::Serializer>(
        table: &Table,
        out: S,
    ) -> Result<S::Ok, S::Error> {
        table
            .as_ref()
            .map(|table| (table, table.value.deny_threshold.to_bits()))
            .serialize(out)
    }

    pub(super) fn deserialize<'de, D: serde::Deserializer<'de>>(
        input: D,
    ) -> Result<Table, D::Error> {
        Ok(
            Option::<(Stated<Classifier>, u64)>::deserialize(input)?.map(|(mut table, bits)| {
                table.value.deny_threshold = f64::from_bits(bits);
                table
            }),
        )
    }
}

/// The `[network]` table of one source. In a managed one, each list but `deny` is a ceiling.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[expect(
    missing_docs,
    reason = "each is named after its key in the policy file"
)]
pub struct NetworkLists {
    pub allow: Option<Vec<Stated<AllowedHost>>>,
    pub deny: Vec<Stated<HostPattern>>,
    pub publish: Option<Vec<Stated<u16>>>,
    pub unix_sockets: Option<Vec<Stated<PathBuf>>>,
    /// The hosts in `allow` come from a command that no person has seen, so none of them may be
    /// private.
    pub is_unreviewed: bool,
}

pub(crate) fn rules_in_force(layers: &[Layer]) -> impl Iterator<Item = &Stated<Rule>> {
    let rules = layers.iter().flat_map(|layer| &layer.rules);
    rules.filter(|rule| rule.value.verdict != Verdict::Allow || !rule.origin.source.is_managed())
}
