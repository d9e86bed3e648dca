//! The model that every format is read into: one source's statements, not yet tied to a machine.

use std::borrow::Cow;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::declared::{Classifier, Operation};
use crate::error::PolicyError;
use crate::files::{Access, PathPattern, Rights};
use crate::network::{Allowance, NetworkLists};
use crate::profile::Profile;
use crate::rule::{Kind, Rule, Subject};
use crate::ruling::Verdict;
use crate::settings::Setting;

/// Where a statement came from. Among equal statements, the earliest kind here is the one that is named.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Source {
    /// An administrator's file, which can only narrow.
    Managed(#[serde(with = "crate::stored_path")] Arc<Path>),
    /// The user's file.
    User(#[serde(with = "crate::stored_path")] Arc<Path>),
    /// The project's file, once trusted.
    Project(#[serde(with = "crate::stored_path")] Arc<Path>),
    /// A flag, or a program that builds its policy.
    Inline,
    /// The project and its repository.
    WorkingDirectory,
    /// Toolchains and caches.
    DevTools,
    /// Protected paths, credentials and the runtime base.
    BuiltIn,
}

impl Source {
    /// The file, for the sources that are one.
    pub fn file(&self) -> Option<&Path> {
        match self {
            Self::Managed(file) | Self::User(file) | Self::Project(file) => Some(file),
            _ => None,
        }
    }

    /// Whether this source can only narrow.
    pub fn is_managed(&self) -> bool {
        matches!(self, Self::Managed(_))
    }

    /// Whether Pinfold made the statement by itself.
    pub fn is_automatic(&self) -> bool {
        matches!(self, Self::WorkingDirectory | Self::DevTools | Self::BuiltIn)
    }

    /// The stable name of this kind of source.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Managed(_) => "managed",
            Self::User(_) => "user",
            Self::Project(_) => "project",
            Self::Inline => "inline",
            Self::WorkingDirectory => "working_directory",
            Self::DevTools => "dev_tools",
            Self::BuiltIn => "built_in",
        }
    }
}

/// A statement as it was written, and where.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Origin {
    /// Who made it.
    pub source: Source,
    /// The rule or place as written; for an automatic entry, what it is for.
    pub text: String,
    /// The line in the source's file.
    pub line: Option<usize>,
}

impl Origin {
    pub(crate) fn automatic(source: Source, text: impl Into<String>) -> Arc<Self> {
        Arc::new(Self { source, text: text.into(), line: None })
    }

    pub(crate) fn error(&self, cause: impl fmt::Display) -> PolicyError {
        PolicyError::new(format_args!("`{}`: {cause}", self.text)).at_line(self.line).in_file(self.source.file())
    }

    /// A note about this statement.
    pub fn note(&self, id: &'static str, text: impl fmt::Display) -> Note {
        Note { id: id.into(), text: format!("{self} {text}"), source: self.source.file().map(Path::to_owned) }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.source.file(), self.line) {
            (Some(file), Some(line)) => write!(out, "`{}` ({}:{line})", self.text, file.display()),
            (Some(file), None) => write!(out, "`{}` ({})", self.text, file.display()),
            (None, _) if self.source.is_automatic() => out.write_str(&self.text),
            (None, _) => write!(out, "`{}`", self.text),
        }
    }
}

/// A parsed value with its origin.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Stated<T> {
    /// What was said.
    pub value: T,
    /// Where, and in which words.
    #[serde(with = "shared")]
    pub origin: Arc<Origin>,
}

/// Something that the person should know about a policy, such as a setting that has no effect.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Note {
    /// The stable name of this kind of note.
    pub id: Cow<'static, str>,
    /// One or two sentences.
    pub text: String,
    /// The file that it is about.
    #[serde(serialize_with = "lossy")]
    pub source: Option<PathBuf>,
}

fn lossy<S: serde::Serializer>(path: &Option<PathBuf>, out: S) -> Result<S::Ok, S::Error> {
    path.as_deref().map(Path::to_string_lossy).serialize(out)
}

/// A verdict that a policy expects of itself. Its origin's text is the subject.
#[derive(Debug, Clone)]
pub struct Expectation {
    /// The kind of call, as `pinfold check` names it.
    pub kind: &'static str,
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
    /// The profile of its format, which applies when it is the user's source and nothing names another.
    pub default_profile: Profile,
    /// `Kind(argument)` rules.
    pub rules: Vec<Stated<Rule>>,
    /// The kinds that it has, or once had, a rule of.
    pub kinds: Vec<Kind>,
    /// Granted places. In a managed source they are ceilings.
    pub places: Vec<Stated<(PathPattern, Rights)>>,
    /// The kinds of grant that it has a list for, even an empty one.
    pub lists: Vec<Rights>,
    /// Paths denied for reading and writing.
    pub denied: Vec<Stated<PathPattern>>,
    /// Switches, each with the rank of its value.
    pub settings: Vec<Stated<(Setting, usize)>>,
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
    /// What the person has approved for the command at hand.
    pub approvals: Vec<Approval>,
    /// The verdicts that `policy test` checks. A snapshot leaves them out.
    #[serde(skip)]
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
            pass_variables: Vec::new(),
            remove_variables: Vec::new(),
            network: NetworkLists::default(),
            shell_denied: None,
            trusted: None,
            classifier: None,
            operations: Vec::new(),
            approvals: Vec::new(),
            expectations: Vec::new(),
            notes: Vec::new(),
        }
    }

    /// The origin of `text` in this source.
    pub fn origin(&self, text: &str, line: Option<usize>) -> Arc<Origin> {
        Arc::new(Origin { source: self.source.clone(), text: text.trim().to_owned(), line })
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
        self.kinds.extend(Some(rule.value.kind).filter(|kind| !self.kinds.contains(kind)));
        self.rules.push(rule);
        Ok(())
    }

    /// Adds a granted place.
    pub fn add_place(&mut self, text: &str, rights: Rights, line: Option<usize>) -> Result<(), PolicyError> {
        self.places.push(self.state(text, line, |text| Ok((PathPattern::place(text)?, rights)))?);
        Ok(())
    }

    /// Adds a denied place, which covers its subtree.
    pub fn add_denied(&mut self, text: &str, line: Option<usize>) -> Result<(), PolicyError> {
        self.denied.push(self.state(text, line, |text| Ok(PathPattern::parse(text)?.with_subtree()))?);
        Ok(())
    }

    /// Adds an entry of `network.allow`.
    pub fn allow_host(&mut self, text: &str, line: Option<usize>) -> Result<(), PolicyError> {
        let entry = self.state(text, line, Allowance::parse)?;
        self.network.allow.get_or_insert_default().push(entry);
        Ok(())
    }

    /// Denies a name at any depth beneath a real folder, whose own name is taken as it is.
    pub fn deny_beneath(&mut self, folder: &Path, name: &str) -> Result<(), PolicyError> {
        let in_folder = |text: &str| {
            Ok(PathPattern { root: folder.into(), floats: false, ..PathPattern::parse(text)?.with_subtree() })
        };
        self.denied.push(self.state(&format!("**/{name}"), None, in_folder)?);
        Ok(())
    }

    /// Ties the relative paths to `folder`, in place of the project.
    pub(crate) fn based_at(mut self, folder: &Path) -> Self {
        let rules = self.rules.iter_mut().filter_map(|rule| match &mut rule.value.subject {
            Subject::Path(pattern) => Some(pattern),
            Subject::Steps(_) => None,
        });
        let places = self.places.iter_mut().map(|place| &mut place.value.0);
        for pattern in rules.chain(places).chain(self.denied.iter_mut().map(|denied| &mut denied.value)) {
            if !pattern.root.starts_with("~") {
                pattern.root = folder.join(&pattern.root);
            }
        }
        self
    }

    /// Only what narrows. A read-only place stays as a deny of writing.
    pub(crate) fn without_grants(mut self) -> Self {
        self.rules.retain(|rule| rule.value.verdict != Verdict::Allow);
        for Stated { value: (pattern, rights), origin } in
            self.places.drain(..).filter(|place| place.value.1 != Rights::BOTH)
        {
            let kind = if rights.read { Kind::Write } else { Kind::Read };
            self.rules
                .push(Stated { value: Rule { verdict: Verdict::Deny, kind, subject: Subject::Path(pattern) }, origin });
        }
        let Self { source, profile, rules, kinds, denied, settings, remove_variables, network, shell_denied, .. } =
            self;
        let network = NetworkLists { deny: network.deny, ..NetworkLists::default() };
        let rest = Self { classifier: self.classifier, ..Self::new(source) };
        Self { profile, rules, kinds, denied, settings, remove_variables, network, shell_denied, ..rest }
    }

    /// Each statement, with what kind it is.
    pub(crate) fn statements(&self) -> Vec<String> {
        fn texts<'a, T>(kind: &'a str, stated: &'a [Stated<T>]) -> impl Iterator<Item = String> + 'a {
            stated.iter().map(move |each| format!("{kind} {}", each.origin.text))
        }
        let all = (texts("rule", &self.rules).chain(texts("deny", &self.denied)).chain(texts("set", &self.settings)))
            .chain(texts("pass", &self.pass_variables).chain(texts("remove", &self.remove_variables)))
            .chain(texts("no host", &self.network.deny))
            .chain(self.network.allow.iter().flat_map(|list| texts("host", list).chain(["hosts".into()])))
            .chain(self.network.publish.iter().flat_map(|list| texts("port", list).chain(["ports".into()])))
            .chain(self.network.unix_sockets.iter().flat_map(|list| texts("socket", list).chain(["sockets".into()])))
            .chain(self.trusted.iter().flat_map(|list| texts("trust", list).chain(["trusted".into()])))
            .chain(self.classifier.iter().map(|classifier| format!("{:?}", classifier.value)))
            .chain(self.operations.iter().map(|each| format!("{} {:?}", each.origin.text, each.value)))
            .chain(self.places.iter().map(|place| format!("{:?} {}", place.value.1, place.origin.text)))
            .chain(
                self.lists
                    .iter()
                    .map(|rights| format!("{rights:?}"))
                    .chain(self.shell_denied.iter().map(|_| "no shell".into())),
            );
        all.map(|statement| format!("{} {statement}", self.source.kind())).collect()
    }

    /// Names the profile.
    pub fn set_profile(&mut self, name: &str, line: Option<usize>) -> Result<(), PolicyError> {
        self.profile = Some(self.state(name, line, str::parse)?);
        Ok(())
    }

    /// Sets a switch to the value of that name.
    pub fn set(&mut self, setting: Setting, value: &str, line: Option<usize>) -> Result<(), PolicyError> {
        let text = format!("{} = {}", setting.name(), value.trim());
        self.settings.push(self.state(&text, line, |_| Ok((setting, setting.rank(value)?)))?);
        Ok(())
    }
}

/// Stores the value behind an `Arc`.
mod shared {
    use super::*;

    pub(super) fn serialize<S: serde::Serializer>(origin: &Origin, out: S) -> Result<S::Ok, S::Error> {
        origin.serialize(out)
    }

    pub(super) fn deserialize<'de, D: serde::Deserializer<'de>>(input: D) -> Result<Arc<Origin>, D::Error> {
        Origin::deserialize(input).map(Arc::new)
    }
}

/// Stores the bits of the threshold too: serde_json may round a long decimal, which would change the policy's digest.
mod exact_threshold {
    use super::*;

    type Table = Option<Stated<Classifier>>;

    pub(super) fn serialize<S: serde::Serializer>(table: &Table, out: S) -> Result<S::Ok, S::Error> {
        table.as_ref().map(|table| (table, table.value.deny_threshold.to_bits())).serialize(out)
    }

    pub(super) fn deserialize<'de, D: serde::Deserializer<'de>>(input: D) -> Result<Table, D::Error> {
        Ok(Option::<(Stated<Classifier>, u64)>::deserialize(input)?.map(|(mut table, bits)| {
            table.value.deny_threshold = f64::from_bits(bits);
            table
        }))
    }
}
